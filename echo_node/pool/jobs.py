"""What a node runs in its worker processes, so that parsing cannot stall or crash the node.

These never wait for a pool's lock, which would take up a worker. They raise `PoolBusy` instead.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from echo_node.base.errors import EchoError
from echo_node.base.files import is_gone
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.maintenance.drift import Suspects
from echo_node.pool.maintenance.update import has_stale_components, update
from echo_node.pool.overlays import vectors
from echo_node.pool.overlays.kinds import PATTERNS
from echo_node.pool.store import recent
from echo_node.pool.store.pool import Pool, PoolBusy, PoolLocation
from echo_node.runtime.workers import collect_garbage_rarely

MAX_FILES_EMBEDDED_ALONE = 100  # For more, it pays to look in the other worktrees' pools.


class Refreshed(NamedTuple):
    revision: tuple[int, str]  # It differs whenever anyone changed the pool, or a branch moved.
    has_stale_components: bool
    index_lock: Path | None  # Git's, if it exists.


def prepare() -> None:
    """Start a worker. Merely finding this function imports what the jobs need."""
    collect_garbage_rarely()


def _open(root: Path, *, create: bool = False) -> Pool:
    def refuse() -> None:
        raise PoolBusy(pool.location.folder)

    pool = Pool(PoolLocation(root, prefer_git_folder=create), create=create)
    pool.on_wait = refuse
    return pool


def refresh(root: Path, suspects: Suspects | None, create: bool, is_worktree: bool) -> Refreshed:
    if is_gone(root / ".git" if is_worktree else root) or not root.is_dir():
        raise EchoError("The folder is gone. If for good, run `echo-node repos forget` on it.")
    with _open(root, create=create) as pool:
        if suspects is None or suspects.paths:
            with pool.alone():
                pass  # Another writer may yet commit a file that has since gone, unseen by us.
        update(pool, suspects=suspects, in_haste=True)
        location = pool.location
        lock = location.git_folder() / "index.lock" if location.in_git else None
        return Refreshed(
            revision=(pool.revision(), location.branches()),
            has_stale_components=has_stale_components(pool),
            index_lock=lock if lock and lock.exists() else None,
        )


def cluster(root: Path) -> None:
    """Make the components that `refresh` has left stale."""
    with _open(root) as pool:
        with pool.database.reading():
            head = pool.store.head()
        update(pool, suspects=Suspects((), head))


def gists_to_embed(root: Path, model: str, since: str | None) -> tuple[list[str], str | None]:
    """Return the gists that lack a vector, and a mark. Given one, read only what changed since."""
    with _open(root) as pool:
        manage_overlays.generate(pool, PATTERNS.name)
        with pool.database.snapshot():
            mark, files = recent.mark(pool.database), recent.changed_since(pool.database, since)
        if files is None or len(files) > MAX_FILES_EMBEDDED_ALONE:
            return vectors.missing(pool, model), mark
        return vectors.missing_in(pool, model, sorted(files)), mark


def store_vectors(root: Path, model: str, made: Mapping[str, bytes]) -> None:
    with _open(root) as pool:
        vectors.store(pool, model, made)
