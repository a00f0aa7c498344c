"""The files in a folder or an archive. An archive is read into memory, and never unpacked."""

import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from echo_node.base.text import decode
from echo_node.languages import paths
from echo_node.packs.releases.release import MAX_RELEASE_BYTES, BadRelease
from echo_node.pool.store import scan

ZIP_SUFFIXES = (".whl", ".zip")
ARCHIVE_SUFFIXES = (*ZIP_SUFFIXES, ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar", ".crate")
MAX_UNPACKED_BYTES = 2 * 1024**3  # Of all that a tarball holds, since it cannot be skipped.
MAX_HEADER_BYTES = 64 * 1024

# What any ecosystem reads. An archive's other files are not kept.
_WANTED = (
    *(".py", ".pyi", "METADATA", "PKG-INFO", "top_level.txt", ".rs", ".toml", ".go", "go.mod"),
    *(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
    *("package.json", ".md"),
)
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


class Tree(Protocol):
    @property
    def location(self) -> Path: ...

    def paths(self, under: str = "") -> list[str]:
        """List the ordinary files, in order."""

    def read(self, path: str) -> bytes | str:
        """Return a file's bytes, or the reason why there are none."""


def text_of(tree: Tree, path: str) -> str:
    content = tree.read(path)
    return decode(content) if isinstance(content, bytes) else ""


def is_usable(path: str) -> bool:
    parts = path.split("/")
    is_ours = scan.NEVER_INDEXED.isdisjoint(parts) and len(parts) <= scan.MAX_DEPTH
    return is_ours and paths.is_usable(path)


@dataclass(frozen=True, slots=True)
class Folder:
    """Links to files are followed, since some installers link each file to their cache."""

    location: Path

    def paths(self, under: str = "") -> list[str]:
        found: list[str] = []
        for folder, folders, files in os.walk(self.location / under):
            folders[:] = set(folders) - scan.NEVER_INDEXED
            start = Path(folder).relative_to(self.location).as_posix()
            found += (f"{start}/{name}".removeprefix("./") for name in files)
            if len(found) > scan.MAX_FILES:
                raise BadRelease(f"{self.location} has more than {scan.MAX_FILES:,} files.")
        return sorted(filter(is_usable, found))

    def read(self, path: str) -> bytes | str:
        file = self.location / path
        try:
            if file.is_symlink() and file.resolve().name != file.name:
                return "a link to another file"
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                return "special"
            return file.read_bytes() if status.st_size <= scan.MAX_FILE_BYTES else "too large"
        except FileNotFoundError:
            return "missing"
        except (OSError, RuntimeError):
            return "unreadable"


@dataclass(frozen=True, slots=True)
class Archive:
    location: Path
    files: dict[str, bytes | str]

    def paths(self, under: str = "") -> list[str]:
        return sorted(path for path in self.files if paths.is_inside(path, under))

    def read(self, path: str) -> bytes | str:
        return self.files.get(path, "missing")

    def inside(self, folder: str) -> "Archive":
        moved = {path[len(folder) :].lstrip("/"): self.files[path] for path in self.paths(folder)}
        return Archive(self.location, moved)


def read_archive(file: Path) -> Archive:
    """Read an archive's code and manifests. Links, and paths that lead out, are passed over."""
    members = _zipped if file.name.lower().endswith(ZIP_SUFFIXES) else _tarred
    files, size = dict[str, bytes | str](), 0
    try:
        for count, (name, opener) in enumerate(members(file)):
            if count == scan.MAX_FILES:
                raise _too_large(file, f"{scan.MAX_FILES:,} files")
            path = name.removeprefix("./").removeprefix("node_modules/")  # As in Yarn's cache.
            if opener and path.endswith(_WANTED) and is_usable(path) and (member := opener()):
                with member:
                    content = member.read(scan.MAX_FILE_BYTES + 1)
                files[path] = content if len(content) <= scan.MAX_FILE_BYTES else "too large"
                if (size := size + len(content)) > MAX_RELEASE_BYTES:
                    raise _too_large(file, f"{MAX_RELEASE_BYTES >> 20} MiB of code")
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise BadRelease(f"{file} cannot be read: {cause}. Download it again.") from None
    return Archive(file, files)


_Members = Iterator[tuple[str, Callable[[], IO[bytes] | None] | None]]


def _zipped(file: Path) -> _Members:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            # The other methods are unpacked with no limit on the output.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("it is not compressed as packages are")
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            yield member.filename, None if is_link else partial(archive.open, member)


class _BoundedHeader(tarfile.TarInfo):
    """`tarfile` reads a long name or an extended header whole, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """This is `tarfile`'s hook for subclasses. Newer releases no longer call `frombuf`."""
        if self.size < 0 or (not self.isreg() and self.size > MAX_HEADER_BYTES):
            raise ValueError("a header in it is too long")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def _tarred(file: Path) -> _Members:
    with tarfile.open(file, tarinfo=_BoundedHeader) as archive:
        while member := archive.next():
            if member.offset_data + member.size > MAX_UNPACKED_BYTES:
                raise _too_large(file, f"{MAX_UNPACKED_BYTES >> 30} GiB")
            yield member.name, partial(archive.extractfile, member) if member.isfile() else None


def _too_large(file: Path, limit: str) -> BadRelease:
    return BadRelease(f"{file} holds more than {limit}. Install it, and name the installed copy.")
