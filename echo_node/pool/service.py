"""Keeping a node's pools up to date while it runs."""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import TypeVar

import trio

from echo_node.base import clock
from echo_node.base.errors import EchoError, first
from echo_node.base.files import is_gone
from echo_node.base.home import Home
from echo_node.config import Config
from echo_node.control import views
from echo_node.control.api import Api, serves
from echo_node.control.events import EventName
from echo_node.embedding.embedder import Embedder
from echo_node.languages.paths import is_usable
from echo_node.pool import jobs, registry
from echo_node.pool.indexer import Indexer
from echo_node.pool.indexer import explained as explained
from echo_node.pool.store import scan
from echo_node.pool.store.pool import (
    NoPool,
    Pool,
    PoolLocation,
    find_root,
)
from echo_node.pool.vector_filler import VectorFiller
from echo_node.pool.watched import Watched
from echo_node.pool.watching.watcher import Watcher, watching
from echo_node.runtime.events import Broadcast, Events

logger = logging.getLogger(__name__)

T = TypeVar("T")
# It is given a pool's root, and may return the seconds after which to call it again.
UpdateListener = Callable[[Path], Awaitable[float | None]]

RESCAN_S = 300  # In case the system dropped a notice.
RETRY_S = 10
CLUSTER_AFTER_S = 20  # Without a look.
MAX_WRITTEN = 1000  # Paths given to `catch_up` that wait for a look. With more, all are looked at.

_ROOT = ""


class Pools:
    def __init__(self, home: Home, config: Config, embedder: Embedder, events: Events) -> None:
        self._home = home
        self._config = config
        self._events = events
        self._watched: dict[Path, Watched] = {}
        self._indexer = Indexer()
        self._vectors = VectorFiller(embedder, self._indexer)
        self._registry_turn = trio.Lock()  # So that `_watched` follows the registry.
        self._looked = Broadcast()
        self._listeners: list[UpdateListener] = []

    def subscribe(self, listener: UpdateListener) -> None:
        """Await a listener after each change of a pool, before `catch_up` returns."""
        self._listeners.append(listener)

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._nursery:
            await self.repositories()
            task_status.started()
            await self._indexer.run()

    @serves(Api.repositories)
    async def repositories(self) -> list[views.Repository]:
        """Read the registry again, and list it. Commands call this after they have changed it."""
        async with self._registry_turn:
            roots = await trio.to_thread.run_sync(registry.roots, self._home)
            for root in self._watched.keys() - roots:
                self._watched.pop(root).scope.cancel()
                self._looked.notify()
            for root in roots:
                if root not in self._watched:
                    self._start(Watched(root))
            return [self._watched[root].view() for root in roots]

    def _start(self, watched: Watched) -> None:
        self._watched[watched.root] = watched
        self._nursery.start_soon(self._tend, watched)

    def report(self, root: Path, activity: str, fault: str | None) -> None:
        """Have `repos` and `doctor` show that an activity fails in a repository, until None."""
        if watched := self._watched.get(root):
            watched.report(activity, fault)

    async def watched_root(self, repo: str) -> Path:
        root = await trio.to_thread.run_sync(find_root, Path(repo))
        if root not in self.roots():
            raise EchoError(f"The node does not watch {root}. Run `echo-node map` there first.")
        return root

    def roots(self) -> Collection[Path]:
        return self._watched.keys()

    async def catch_up(self, root: Path, patience_s: float, paths: Collection[str] = ()) -> None:
        """Wait for a look at the tree that sees all that was written before now.

        It costs only as much as has changed. `paths`, from the root, are files known to have been
        written. They are looked at even where the file system sends no notices.
        """
        if watched := self._watched.get(root):
            watched.written.update(filter(is_usable, paths))
            if len(watched.written) > MAX_WRITTEN:
                watched.written = {_ROOT}
            begun = watched.looks_begun
            watched.changed.wake()
            with trio.move_on_after(patience_s):
                await self._looked.until(lambda: watched.looks_done > begun or watched.is_halted())

    async def adopt_worktree(self, root: Path) -> bool:
        """Watch a new worktree of a repository that we watch. Returns whether it is one.

        Its pool goes in its Git folder. Such worktrees are often removed within moments, and
        anything that we made inside one meanwhile would make `git worktree remove` fail.
        """

        def is_new_sibling(known: set[Path]) -> bool:
            if not (root / ".git").is_file() or known.isdisjoint(PoolLocation(root).siblings()):
                return False
            return not PoolLocation(root).database.exists()  # Else it was forgotten.

        def register() -> None:
            registry.add(self._home, root)
            with suppress(EchoError, OSError):  # The watcher will say why it has no pool.
                Pool(PoolLocation(root, prefer_git_folder=True), create=True).close()

        is_due = await trio.to_thread.run_sync(is_new_sibling, set(self._watched))
        async with self._registry_turn:
            if is_due and root not in self._watched:
                await trio.to_thread.run_sync(register)
                self._start(Watched(root, is_worktree=True))
            return root in self._watched

    async def work(self, job: Callable[..., T], *arguments: object) -> T:
        """Run a job in a worker process. Cancelling kills it, which rolls the job back."""
        return await self._indexer.work(job, *arguments)

    async def _tend(self, watched: Watched) -> None:
        with watched.scope:
            async with trio.open_nursery() as nursery:
                if self._config.pool_vectors:
                    nursery.start_soon(self._vectors.run, watched)
                await self._watch(watched)

    async def _watch(self, watched: Watched) -> None:
        """Keep one pool up to date. A failure is shown as its problem, and is tried again.

        The watches are then set up anew, since the folder may be another by that time.
        """
        create = False
        while True:
            looks = watched.looks_done
            try:
                registry.require_watchable(watched.root)
                watched.is_worktree |= await trio.Path(watched.root / ".git").is_file()
                await trio.to_thread.run_sync(registry.require_own, self._home, watched.root)
                await self._follow(watched, create=create)
                create = False
            except Exception as error:
                if watched.looks_done > looks and isinstance(first(error), EchoError):
                    create = False
                    continue  # The next attempt often succeeds.
                await self._forget_if_removed(watched)
                if watched.scope.cancel_called:
                    return
                self._set_problem(watched, error)
                watched.revision = None
                create = await self._wait_to_retry(watched, error)

    async def _forget_if_removed(self, watched: Watched) -> None:
        """Stop watching a worktree that is gone. Removing one is routine, and no problem."""
        with suppress(EchoError, OSError):
            dot_git = watched.root / ".git"
            if watched.is_worktree and await trio.to_thread.run_sync(is_gone, dot_git):
                await trio.to_thread.run_sync(registry.remove, self._home, watched.root)
                await self.repositories()

    async def _wait_to_retry(self, watched: Watched, error: Exception) -> bool:
        """Wait, and return whether to make the pool anew, as after `git clean -x`.

        A pool also goes when the whole folder is being removed, and then we must add nothing.
        """
        count = partial(scan.count_entries, watched.root)
        entries = partial(trio.to_thread.run_sync, count, abandon_on_cancel=True)
        before = await entries() if isinstance(first(error), NoPool) else 0
        await trio.sleep(RETRY_S)
        return before > 0 and await entries() >= before

    async def _follow(self, watched: Watched, *, create: bool) -> None:
        """Update the pool on each change, until that fails or the folder is replaced."""
        on_polling = partial(watched.report, "watching")
        watched.report("watching", None)
        locate = partial(PoolLocation, watched.root, prefer_git_folder=create)
        async with watching(await trio.to_thread.run_sync(locate), on_polling) as watcher:
            rescan_at = trio.current_time() + RESCAN_S
            while True:
                found = await self._refresh(watched, watcher, create=create)
                if watcher.is_outdated:
                    return
                create, left_s = False, max(0, rescan_at - trio.current_time())
                async with trio.open_nursery() as meanwhile:
                    if found.has_stale_components:
                        meanwhile.start_soon(self._cluster, watched)
                    await watcher.wait(watched.changed, min(left_s, watched.again_in_s or inf))
                    meanwhile.cancel_scope.cancel()
                if trio.current_time() >= rescan_at:
                    watched.written.add(_ROOT)
                    rescan_at = trio.current_time() + RESCAN_S

    async def _cluster(self, watched: Watched) -> None:
        """Renew stale components once all is quiet. That takes long, so any look cancels it."""
        await trio.sleep(CLUSTER_AFTER_S)
        try:
            await self._indexer.write(watched, jobs.cluster)
        except EchoError as error:
            watched.report("clustering", f"Its components are stale: {error}")
        else:
            watched.changed.wake()

    async def _refresh(self, watched: Watched, watcher: Watcher, *, create: bool) -> jobs.Refreshed:
        """Update the pool from the tree, and tell the listeners if it has changed."""
        watched.looks_begun += 1
        written, watched.written = watched.written, set()
        suspects = await watcher.take(written)
        found = await self._indexer.write(
            watched, jobs.refresh, suspects, create, watched.is_worktree
        )
        has_changed = found.revision != watched.revision
        if has_changed or watched.again_in_s:
            delays = [await listener(watched.root) for listener in self._listeners]
            watched.again_in_s = min(filter(None, delays), default=None)
        watched.revision = found.revision  # Only now, so that a call that failed is made again.
        if has_changed:
            watched.updated = clock.iso(clock.now_ms())
            self._events.emit(EventName.POOL, path=str(watched.root))
            watched.vectors_due.wake()
        if not found.has_stale_components:
            watched.report("clustering", None)
        self._report_lock(watched, found.index_lock if watched.again_in_s else None)
        watched.looks_done = watched.looks_begun
        self._set_problem(watched, None)
        return found

    def _report_lock(self, watched: Watched, lock: Path | None) -> None:
        """Name Git's lock once it has held back the listeners twice in a row."""
        fault = f"It waits for Git, which holds {lock}. If no Git is running, delete that file."
        watched.report("locked", fault if lock and watched.was_locked else None)
        watched.was_locked = bool(lock)

    def _set_problem(self, watched: Watched, error: Exception | None) -> None:
        problem = explained(error) if error else None
        if error and problem != watched.problem:
            bug = None if isinstance(first(error), EchoError | OSError) else error
            message = "The pool of %s is not up to date: %s"
            logger.warning(message, watched.root, problem, exc_info=bug)
        watched.problem = problem
        self._looked.notify()
