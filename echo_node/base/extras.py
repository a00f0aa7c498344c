"""The command that adds an extra to this installation, which depends on what installed it."""

import json
import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path


def install_command(extra: str) -> str:
    """Never name echo-node without its source, or an index could supply a stranger's package."""
    ours, prefix = metadata.distribution("echo-node"), Path(sys.prefix)
    receipt, origin = prefix / "uv-receipt.toml", ours.read_text("direct_url.json")
    if receipt.exists() and origin:  # `uv tool upgrade` would drop what its receipt does not list.
        held = tomllib.loads(receipt.read_text())["tool"]["requirements"][0].get("extras", [])
        extras = ",".join(sorted({*held, extra}))
        return shlex.join(["uv", "tool", "install", f"echo-node[{extras}] @ {_source(origin)}"])
    if (prefix / "pipx_metadata.json").exists():
        installer = ["pipx", "inject", prefix.name]
    elif (ours.read_text("INSTALLER") or "").strip() == "uv":
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    pairs = (each.partition(";") for each in ours.requires or [])
    return shlex.join([*installer, *(name for name, _, when in pairs if f'"{extra}"' in when)])


def _source(origin: str) -> str:
    """Turn a record of `direct_url.json` back into an address that an installer takes."""
    record = json.loads(origin)
    if not (checkout := record.get("vcs_info")):
        return str(record["url"])
    address = f"{checkout['vcs']}+{record['url']}"
    return f"{address}@{wanted}" if (wanted := checkout.get("requested_revision")) else address
