"""A Python distribution: installed, as a wheel, or as a source archive."""

import base64
import csv
import hashlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from echo_node.languages import paths
from echo_node.languages.manifests import read_json, table
from echo_node.languages.python import NOT_PROVIDED
from echo_node.languages.python.project import licence_of
from echo_node.packs.releases.release import BadRelease, Contents, Release
from echo_node.packs.releases.trees import Archive, Folder, Tree, is_usable, text_of

INFO_SUFFIXES = (".dist-info", ".egg-info")

_SUFFIXES = (".py", ".pyi")
# Installers put scripts in these folders, and write the interpreter's path into them.
_NOT_MODULES = re.compile(r"(bin|Scripts|[^/]+\.(dist-info|data))/|__editable__")
# Other files in a folder of tests may be public, as those of `django.test` are.
_TEST_CASE = re.compile(r"(^|/)tests?/(.*/)?(test_[^/]*|[^/]*_test|conftest)\.pyi?$")
_INSTALLED_AT_ROOT = re.compile(r"^[^/]+\.data/(pure|plat)lib/")
_REQUIRED_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def installed(info: Path) -> Release:
    """Read the distribution that a `.dist-info` or `.egg-info` folder describes."""
    folder = Folder(info)
    metadata = text_of(folder, "METADATA") or text_of(folder, "PKG-INFO")
    origin = read_json(text_of(folder, "direct_url.json"))
    is_local = str(origin.get("url")).startswith("file:")
    is_editable = bool(table(origin, "dir_info").get("editable"))
    return _release(metadata, info, partial(_read_installed, info, is_editable), is_local=is_local)


def installed_paths(info: Path) -> dict[str, str]:
    """Return a distribution's modules under `site-packages`, each with its recorded hash or ""."""
    try:
        record = (info / "RECORD").read_text("utf-8-sig", "replace")
        rows = [[*row, ""] for row in csv.reader(record.splitlines()) if row]
    except FileNotFoundError:  # System packages have none.
        site, tops = Folder(info.parent), text_of(Folder(info), "top_level.txt").split()
        if not tops:
            raise BadRelease(f"{info} does not list its files. Install it again.") from None
        found = [path for top in filter(str.isidentifier, tops) for path in _under(site, top)]
        rows = [[path, ""] for path in found]
    except (OSError, csv.Error) as error:
        raise BadRelease(f"{info}/RECORD cannot be read: {error}. Install it again.") from None
    return {path: recorded for path, recorded, *_ in sorted(rows) if _is_module(path)}


def _under(tree: Tree, top: str) -> list[str]:
    modules = (top + suffix for suffix in _SUFFIXES)
    return [*tree.paths(top), *(path for path in modules if tree.read(path) != "missing")]


def _read_installed(info: Path, is_editable: bool) -> Contents:
    if is_editable:
        raise BadRelease(
            f"{info.name} is an editable install. Run `echo-node pack export` in its repository."
        )
    site, contents = Folder(info.parent), Contents()
    for path, recorded in installed_paths(info).items():
        contents.add(path, content := site.read(path))
        if content == "missing" or (isinstance(content, bytes) and _differs(content, recorded)):
            contents.altered.append(path)
    return contents


def _differs(content: bytes, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    if algorithm != "sha256":
        return False
    found = hashlib.sha256(content).digest()
    spellings = base64.urlsafe_b64encode(found).decode().rstrip("="), found.hex()
    return expected.rstrip("=") not in spellings  # Some wheels have it in hex.


def wheel(archive: Archive, metadata_path: str) -> Release:
    moved = {_INSTALLED_AT_ROOT.sub("", path): each for path, each in archive.files.items()}
    read = partial(_read_modules, Archive(archive.location, moved), list(moved))
    return _release(text_of(archive, metadata_path), archive.location, read)


def source_archive(archive: Archive) -> Release:
    """Read an sdist. Only its build would say for sure which files it installs."""
    metadata = text_of(archive, "PKG-INFO")
    name = canonicalize_name(parse_email(metadata)[0].get("name", "")).replace("-", "_")
    files = sorted(archive.paths(), key=lambda path: path.count("/"))
    listing = next((path for path in files if path.endswith(".egg-info/top_level.txt")), "")
    tops = text_of(archive, listing).split() or [name]
    for root in (paths.parent(paths.parent(listing)), "src", "lib", "python"):
        tree = archive.inside(root)
        if found := [path for top in tops for path in _under(tree, top)]:
            break
    else:
        tree = archive.inside("src" if any(map(_is_module, archive.paths("src"))) else "")
        found = [path for path in tree.paths() if _is_provided(path)]
    return _release(metadata, archive.location, partial(_read_modules, tree, found))


def checkout(folder: Path, name: str, version: str) -> Release:
    """Read a project's own folder, which an editable install or a path dependency leads to."""
    root = folder / "src" if (folder / "src").is_dir() else folder
    tops = [each.parent.name for each in root.glob("*/__init__.py")]
    tops += (each.stem for each in root.glob("*.py"))
    tree = Folder(root)
    found = tree.paths() if root != folder else [p for top in tops for p in _under(tree, top)]
    read = partial(_read_modules, tree, sorted(filter(_is_provided, found)))
    return Release("pypi", name, version, folder, read, is_local=True)


def _is_provided(path: str) -> bool:
    return re.split("[/.]", path)[0] not in NOT_PROVIDED | {"tests", "test"}


def _read_modules(tree: Tree, listed: list[str]) -> Contents:
    contents = Contents()
    for path in filter(_is_module, listed):
        contents.add(path, tree.read(path))
    return contents


def _is_module(path: str) -> bool:
    is_other = not path.endswith(_SUFFIXES) or _NOT_MODULES.match(path) or _TEST_CASE.search(path)
    return not is_other and is_usable(path)


def _release(
    metadata: str, location: Path, read: Callable[[], Contents], *, is_local: bool = False
) -> Release:
    fields, _ = parse_email(metadata)
    stated = fields.get("license_expression") or fields.get("license")
    required = filter(None, map(_REQUIRED_NAME.match, fields.get("requires_dist", ())))
    return Release(
        "pypi",
        fields.get("name", "").strip(),
        fields.get("version", "").strip(),
        location,
        read,
        licence=licence_of(stated, fields.get("classifiers")),
        description=fields.get("summary"),
        requires=tuple(sorted({canonicalize_name(found[0]) for found in required})),
        is_local=is_local,
    )
