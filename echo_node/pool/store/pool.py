"""Finding, opening and locking a repository's pool."""

import errno
import fcntl
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import msgspec

from echo_node.base.errors import EchoError
from echo_node.base.git import git, git_lines, is_worktree
from echo_node.base.text import hash_of
from echo_node.languages import schemes
from echo_node.pool.store import listing, scan, spelling
from echo_node.pool.store.elements import Elements
from echo_node.pool.store.scan import POOL_FOLDER, Scan
from echo_node.storage.database import Database
from echo_node.storage.pillars import PoolStore
from echo_node.storage.pool_schema import POOL

DATABASE = "pool.db"
IN_GIT_FOLDER = "open_cognition"
# Raise it when a step after parsing reads other inputs. A pool of a derivation whose inputs a
# release does not follow keeps only its parses.
DERIVATION = b"3"
FOLLOWED_DERIVATIONS = b"2", DERIVATION
WORTH_BORROWING = 10  # For fewer files or vectors, opening a sibling's pool costs too much.
MAX_REMEMBERED = 1024  # Of Git's answers about where a pool is.


class NoPool(EchoError):
    pass


class PoolBusy(EchoError):
    """Another process is writing the pool, and the caller would rather not wait."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder


def find_root(folder: Path) -> Path:
    """Return the Git worktree around a folder, else the nearest folder with a pool, else itself."""
    folder = spelling.on_disk(folder)
    for above in (folder, *folder.parents):
        if is_worktree(above) or (above / POOL_FOLDER / DATABASE).exists():
            return above
    return folder


# A node opens a pool at each hook, so Git's answers are kept. The last argument of these two stands
# for what the answer depends on.


@lru_cache(MAX_REMEMBERED)
def _git_folder(root: Path, option: str, _dot_git: object) -> Path:
    return root / os.fsdecode(git(root, "rev-parse", option, check=True))[:-1]


@lru_cache(MAX_REMEMBERED)
def _tracks_a_pool(root: Path, _index: object) -> bool:
    named = f":(icase){POOL_FOLDER}", f":!{POOL_FOLDER}/.gitignore"
    return bool(git(root, "ls-files", "--", *named, check=True))


class PoolLocation:
    """Where a repository's pool is, whether or not it exists yet."""

    def __init__(self, root: Path, *, prefer_git_folder: bool = False) -> None:
        """With `prefer_git_folder`, a linked worktree's new pool goes into its Git folder."""
        self.root = root
        self.in_git = is_worktree(root)
        self.folder = root / POOL_FOLDER
        # A pool that was committed could say anything and is not ours to change, so use another.
        self.displaced = self.in_git and (self.folder.is_symlink() or self._is_tracked())
        if self.displaced:
            self.folder = self.git_folder() / IN_GIT_FOLDER
        elif (root / ".git").is_file() and not (self.folder / DATABASE).exists():
            other = self.git_folder() / IN_GIT_FOLDER
            if prefer_git_folder or (other / DATABASE).exists():
                self.folder = other
        self.database = self.folder / DATABASE

    def _is_tracked(self) -> bool:
        with suppress(EchoError):  # Listing the files will say why Git cannot read the repository.
            return _tracks_a_pool(self.root, scan.stamp_at(self.git_folder() / "index"))
        return False

    def git_folder(self) -> Path:
        dot_git = self.root / ".git"
        return dot_git.resolve() if dot_git.is_dir() else self._folder_of("--absolute-git-dir")

    def common_git_folder(self) -> Path:
        """Return the Git folder that all worktrees share, which holds the branches."""
        return self._folder_of("--git-common-dir")

    def _folder_of(self, option: str) -> Path:
        dot_git = self.root / ".git"
        return _git_folder(self.root, option, dot_git.is_dir() or scan.stamp_at(dot_git))

    def head(self) -> str | None:
        found = git_lines(self.root, "rev-parse", "--verify", "HEAD") if self.in_git else []
        return found[0] if found else None

    def branches(self) -> str:
        """Return a hash that changes when any branch is made, moved, deleted or checked out."""
        arguments = "for-each-ref", "--format=%(HEAD)%(objectname)%(refname)", "refs/heads"
        return hash_of(git(self.root, *arguments)) if self.in_git else ""

    def files(self, only: Collection[str] = ()) -> Iterator[str]:
        """List the files that Git does not ignore: all, or those at and under some paths."""
        list_files = listing.in_repository if self.in_git else listing.outside_repository
        return list_files(self.root, only)

    def scan(self) -> Scan:
        return scan.scan(self.root, self.files())

    def siblings(self) -> list[Path]:
        """Return the roots of the repository's other worktrees."""
        lines = git_lines(self.root, "worktree", "list", "--porcelain") if self.in_git else []
        roots = (Path(line[9:]) for line in lines if line.startswith("worktree "))
        return [root for root in roots if root != self.root and os.access(root, os.X_OK)]

    def is_writable(self) -> bool:
        """Whether this process may write the pool. A sandbox refuses only the attempt itself."""
        try:
            os.close(
                os.open(self.folder / ".gitignore", os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            )
        except OSError as error:
            return error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS)
        return os.access(self.folder, os.W_OK)

    def prepare(self, *, create: bool) -> None:
        inside = self.folder.iterdir() if self.folder.is_dir() else ()
        if self.folder.is_symlink() or any(path.is_symlink() for path in inside):
            raise EchoError(f"{self.folder} is or holds a link, so it is not trusted. Delete it.")
        if create:
            self.folder.mkdir(exist_ok=True)
        elif not self.database.exists():
            raise NoPool(f"{self.root} has no pool. Make one there with `echo-node map`.")
        if not (self.folder / ".gitignore").exists():
            (self.folder / ".gitignore").write_text("*\n")


@contextmanager
def _locked(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_being_written(folder: Path) -> bool:
    """Whether some process holds the writers' lock of the pool in this folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
    return False


class Pool:
    def __init__(
        self, location: PoolLocation, *, create: bool = False, in_memory: bool = False
    ) -> None:
        """With `in_memory`, this is a private copy, for a process that may not write."""
        location.prepare(create=create)
        self.location, self.root, self.in_memory = location, location.root, in_memory
        self.on_wait: Callable[[], None] = lambda: None
        self.database = Database(
            location.database, POOL, migrating=self.opening, in_memory=in_memory
        )
        self.store = PoolStore(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def opening(self) -> AbstractContextManager[None]:
        """Take the lock for opening: only one process may create or migrate a database."""
        return _locked(self.location.folder / ".gitignore", lambda: None)

    def alone(self) -> AbstractContextManager[None]:
        """Take the writers' lock, after waiting for any other writer to finish."""
        return nullcontext() if self.in_memory else _locked(self.location.folder, self.on_wait)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Run the block as the only writer, in one transaction."""
        with self.alone(), self.database.transaction():
            self.store.begin()
            yield

    @contextmanager
    def reading(self) -> Iterator[Elements]:
        """Give a snapshot of the pool's elements, which later writes do not change."""
        with self.database.snapshot():
            yield Elements(self.store)

    def sweep_bundles(self) -> None:
        """Delete the files of packs that have gone. Call this outside a transaction."""
        if not self.in_memory:
            with self.alone(), self.database.reading():
                self.store.bundles.sweep()

    def origin(self) -> bytes:
        """Name the base scheme and this very folder. A copy of the pool has another origin."""
        return b"%d %d" % (schemes.BASE_SCHEME, self.location.folder.stat().st_ino)

    def mark_native(self) -> None:
        # One value holds both, so that a release which knows only the origin sees a difference.
        raised = schemes.raised_schemes()
        suffix = b"+" + msgspec.json.encode(raised) if raised else b""
        self.database.set("origin", self.origin() + suffix)
        self.database.set("derivation", DERIVATION)

    def raised_schemes(self) -> dict[str, int] | None:
        """Return the raised schemes that its facts were derived under. None if from elsewhere."""
        origin, _, raised = (self.database.get("origin") or b"").partition(b"+")
        with suppress(msgspec.DecodeError):
            if origin == self.origin():
                return msgspec.json.decode(raised or b"{}", type=dict[str, int])
        return None

    def revision(self) -> int:
        """Return a counter that rises whenever a fact changes or HEAD moves."""
        with self.database.reading():
            return int(self.database.get("revision") or 0)

    def is_native(self) -> bool:
        """Whether its facts were derived in this folder, by this release's parsers and steps."""
        is_derived_alike = self.database.get("derivation") in FOLLOWED_DERIVATIONS
        return is_derived_alike and self.raised_schemes() == schemes.raised_schemes()

    @contextmanager
    def sibling_stores(self, wanted: int) -> Iterator[list[PoolStore]]:
        """Open the other worktrees' pools, if the `wanted` items are enough to make it pay."""
        with ExitStack() as stack:
            found = []
            for root in self.location.siblings() if wanted >= WORTH_BORROWING else ():
                with suppress(EchoError, OSError):
                    other = stack.enter_context(Pool(PoolLocation(root)))
                    if other.is_native():
                        found.append(other.store)
            yield found
