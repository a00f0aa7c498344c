"""The repositories that a home's node watches: one small file each, so that no lock is needed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from echo_node.base.boundary import Boundary
from echo_node.base.errors import EchoError
from echo_node.base.files import write_durably
from echo_node.base.home import Home
from echo_node.base.printable import encodable

MAX_REPOSITORIES = 256
NAME_LENGTH = 32


def _entry(home: Home, root: Path) -> Path:
    return home.repositories / hashlib.sha256(os.fsencode(root)).hexdigest()[:NAME_LENGTH]


def roots(home: Home) -> list[Path]:
    """Return the registered checkouts, skipping files not named by their hash, such as Finder's."""
    found = []
    for entry in home.repositories.glob("[0-9a-f]" * NAME_LENGTH):
        with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
            root = Path(os.fsdecode(entry.read_bytes()))
            if _entry(home, root) == entry:
                found.append(root)
    return sorted(found)


def can_be_watched(root: Path) -> bool:
    """Whether the checkout's name is UTF-8, which the node needs to store and announce it."""
    return encodable(str(root)) == str(root)


def require_watchable(root: Path) -> None:
    if not can_be_watched(root):
        raise EchoError("Its path is not UTF-8. Rename the folder, and run `echo-node map`.")


def require_own(home: Home, root: Path) -> None:
    """Only the node of a repository's space may watch it, since that node announces its changes."""
    if objection := Boundary(home).objection(root):
        raise EchoError(f"{objection} `echo-node space use {home.space}` there would change that.")


def add(home: Home, root: Path) -> bool:
    """Register a checkout for the node to watch. Return whether it is new."""
    require_watchable(root)
    require_own(home, root)
    if root in (known := roots(home)):
        return False
    if len(known) >= MAX_REPOSITORIES:
        raise EchoError(
            f"A node watches {MAX_REPOSITORIES} repositories at most. Drop one with "
            "`echo-node repos forget`."
        )
    home.create()
    home.repositories.mkdir(exist_ok=True)
    write_durably(_entry(home, root), os.fsencode(root))
    return True


def remove(home: Home, root: Path) -> None:
    try:
        _entry(home, root).unlink()
    except FileNotFoundError:
        raise EchoError(f"{root} is not watched. `echo-node repos` lists those that are.") from None
