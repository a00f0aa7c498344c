"""Writing files so that a crash or a power cut leaves either the old content or the new."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path

from echo_node.base.errors import EchoError

DRAFT_SUFFIX = ".draft"


@contextmanager
def writing_durably(path: Path, mode: int = 0o600) -> Iterator[BufferedWriter]:
    """Replace a file whole or not at all. By default only its owner can read it.

    Each writer fills its own temporary file (a draft), so the last of several to finish wins.
    """
    # `mkstemp` would ignore the umask. The name is cut so that it fits in 255 bytes.
    draft = path.with_name(f"{path.name[:50]}.{os.urandom(8).hex()}{DRAFT_SUFFIX}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        rename_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def is_gone(path: Path) -> bool:
    """Raise `OSError` if that cannot be told, which `Path.exists` hides from Python 3.14 on."""
    try:
        path.stat()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise
        return True
    return False


def require_folder_of(file: Path) -> None:
    if not file.parent.is_dir():
        raise EchoError(f"There is no folder {file.parent}. Make it first.")


def write_durably(path: Path, data: bytes) -> None:
    with writing_durably(path) as file:
        file.write(data)


def rename_durably(source: Path, target: Path) -> None:
    source.replace(target)
    sync(target.parent)


def sync(path: Path) -> None:
    """Make a file's content durable, or a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # Flushes a Mac's drive cache too.
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError:
            return  # Not every file system supports it.
