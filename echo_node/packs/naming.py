"""Choosing a pack by `name`, `name@version` or the start of its hash."""

import re
from collections.abc import Sequence

from packaging.version import VERSION_PATTERN, Version

from echo_node.base.errors import EchoError
from echo_node.control import views
from echo_node.protocol.manifests import NAME

MIN_HASH_CHARACTERS = 4

_VERSION = re.compile(VERSION_PATTERN, re.VERBOSE | re.IGNORECASE | re.ASCII)


def require_valid(name: str) -> None:
    if not NAME.fullmatch(name):
        raise EchoError(f"{name!r} cannot name a pack. Use letters, digits, `.`, `_` and `-`.")


def age_order(pack: views.Pack) -> tuple[Version, str]:
    """Order packs by the version that their own starts with, as in `v1.2-3-gf00d`, then by date."""
    found = _VERSION.match(pack["version"])
    is_numbered = found and "." in found["release"]  # A commit's hash may start with digits too.
    return Version(found[0] if found and is_numbered else "0.dev0"), pack["created"]


def fitting(packs: Sequence[views.Pack], text: str) -> list[views.Pack]:
    name, _, version = text.partition("@")
    found = [pack for pack in packs if pack["name"] == name and version in ("", pack["version"])]
    if not found and len(text) >= MIN_HASH_CHARACTERS:
        found = [pack for pack in packs if pack["hash"].startswith(text)]
    return found


def matching(packs: Sequence[views.Pack], text: str) -> list[views.Pack]:
    if not (found := fitting(packs, text)):
        name = text.partition("@")[0]
        others = ", ".join(pack["version"] for pack in packs if pack["name"] == name)
        cure = f"It has the versions {others}." if others else "`echo-node pack list` shows all."
        raise EchoError(f"The mesh offers no pack {text!r}, and there is no such file. {cure}")
    return found


def choose(packs: Sequence[views.Pack], text: str) -> views.Pack:
    """Return the newest version that fits, or raise if several signers or names do."""
    found = matching(packs, text)
    if all(pack["package"] and pack["trusted"] and not pack["dirty"] for pack in found):
        # Several members may have mapped one release. Where their files agree, any will do.
        newest = max(found, key=age_order)
        alike = [pack for pack in found if pack["version"] == newest["version"]]
        is_one_package = len({(pack["ecosystem"], pack["name"]) for pack in found}) == 1
        if is_one_package and len({pack["root"] for pack in alike}) == 1:
            return max(alike, key=lambda p: (p["online"] > 0, p["verified"], p["created"]))
    is_one_file = len({pack["hash"] for pack in found}) == 1
    if len({(pack["name"], pack["signer"]) for pack in found}) > 1 and not is_one_file:
        raise ambiguous(text, found)
    return max(found, key=age_order)


def ambiguous(text: str, packs: Sequence[views.Pack]) -> EchoError:
    lines = [f"  {p['hash'][:12]}  {p['name']}@{p['version']} by {p['signer_name']}" for p in packs]
    return EchoError("\n".join([f"Several packs fit {text!r}. Name one by its hash:", *lines]))
