"""Taking out of an error message whatever would identify a person, a machine or a mesh."""

import getpass
import re
import socket
from contextlib import suppress
from pathlib import Path

_URL = re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"]+")
# A path, but for its last part. A folder's name may have spaces, so this errs towards too much.
_FOLDERS = re.compile(r"(?<![\w.])/(?:[^\s/](?:[^/:\n\"]*[^\s/:\"])?/)+")
_IPV4 = r"\d+(\.\d+){3}"
_IPV6 = r"(?<![\w:])([\da-f:]*::[\da-f:]*|[\da-f]+(:[\da-f]+){7})(?!\w)"
_ADDRESS = re.compile(f"{_IPV4}|{_IPV6}", re.IGNORECASE)
_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{32,}")  # Peer ids, tickets and hashes.


def without_private_data(message: str) -> str:
    message = _URL.sub("[url]", message)
    message = _FOLDERS.sub("…/", message)
    message = _ADDRESS.sub("[address]", _KEY.sub("[id]", message))
    for name, label in _names().items():
        message = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", label, message, flags=re.I)
    return message


def _names() -> dict[str, str]:
    host = socket.gethostname()
    names = {host: "[host]", host.partition(".")[0]: "[host]", Path.home().name: "[user]"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names[getpass.getuser()] = "[user]"
    return {name: label for name, label in names.items() if name}
