"""Importing watched files again when they change. The list of them outlives the node.

Files are polled. There are few, and polling survives what notifications do not: an editor that
replaces the file, a folder that is deleted and made again, and a disk that comes back.
"""

import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import attrs
import msgspec
import trio
from msgspec import Struct

from echo_node.base.boundary import Boundary
from echo_node.base.clock import iso, now_ms
from echo_node.base.errors import EchoError
from echo_node.base.git import git_lines, worktree_around
from echo_node.base.home import Home
from echo_node.base.printable import counted
from echo_node.control import views
from echo_node.control.api import Api, serves
from echo_node.runtime.events import Wakeup
from echo_node.runtime.store import Store
from echo_node.tips.files.gathering import Gathered, Target
from echo_node.tips.imports.importer import Importer
from echo_node.tips.imports.publishing import Options

logger = logging.getLogger(__name__)

MAX_WATCHES = 100
POLL_S = 1  # A file must also stay the same for this long, so that half of a save is not read.
RETRY_S = 30
SEARCH_S = 300  # For a rule file in a folder that had none.
_KEY = "imports-watched"

Stamps = dict[Path, tuple[int, int, int] | None]


class Watch(Struct, frozen=True):
    target: Target
    checkout: str | None  # The working tree that the files are in.
    branch: str | None  # The one that it was on when the watch began.


@dataclass(slots=True)
class _Progress:
    watch: Watch
    read: Stamps = field(default_factory=dict)  # The files as they were just before the last read.
    polled: Stamps = field(default_factory=dict)
    due: float = 0  # When to read them even if they look the same.
    imported: Gathered | None = None
    imported_ms: int | None = None
    problem: str | None = None


@attrs.define(slots=False)
class Imports:
    _home: Home
    _store: Store
    _importer: Importer

    def __attrs_post_init__(self) -> None:
        stored = self._store.database.get(_KEY)
        watches = msgspec.json.decode(stored, type=list[Watch]) if stored else []
        self._watches = {watch.target.path: _Progress(watch) for watch in watches}
        self._added = Wakeup()

    @serves(Api.import_tips)
    async def import_tips(
        self,
        path: str,
        repo: str | None = None,
        kind: str | None = None,
        encoding: str | None = None,
        memory: bool = False,
        force: bool = False,
        dry_run: bool = False,
        watch: bool = False,
        allow_suspect: bool = False,
        private: bool = False,
    ) -> views.Imported:
        path = await trio.to_thread.run_sync(_normal, path)
        target = Target(path, repo, kind, encoding, memory, private)
        if watch and target.path not in self._watches and len(self._watches) >= MAX_WATCHES:
            raise EchoError(f"{MAX_WATCHES} paths are watched. Stop one with `tip unwatch`.")
        gathered = await self._importer.read(target, force=force, unattended=watch)
        if not (watch and memory):
            await self._importer.require_something(target, gathered)
        result = await self._importer.sync(target, gathered, Options(dry_run, force, allow_suspect))
        if watch and not dry_run:
            progress = _Progress(await trio.to_thread.run_sync(_begin, target))
            _note(progress, gathered, result)
            self._watches[target.path] = progress
            await self._save()
            self._added.wake()
        return result

    @serves(Api.watched_files)
    async def watched(self) -> list[views.WatchedFile]:
        return [_view(progress) for progress in self._watches.values()]

    @serves(Api.unwatch_file)
    async def unwatch(self, path: str) -> views.WatchedFile:
        if not (progress := self._watches.pop(await trio.to_thread.run_sync(_normal, path), None)):
            raise EchoError(f"{path} is not watched. `echo-node tip watched` lists what is.")
        await self._save()
        return _view(progress)

    async def _save(self) -> None:
        stored = msgspec.json.encode([progress.watch for progress in self._watches.values()])
        await self._store.write(self._store.database.set, _KEY, stored)

    async def run(self) -> None:
        while True:
            for path in list(self._watches):
                if progress := self._watches.get(path):
                    await self._poll(progress)
            await self._added.wait(POLL_S if self._watches else math.inf)

    async def _poll(self, progress: _Progress) -> None:
        target = progress.watch.target
        stamps = await trio.to_thread.run_sync(_stamps, {Path(target.path), *progress.read})
        is_settled, progress.polled = stamps == progress.polled, stamps
        if not is_settled or (stamps == progress.read and trio.current_time() < progress.due):
            return
        progress.read = stamps
        try:
            gathered = await self._importer.read(target, force=False, unattended=True)
            await trio.to_thread.run_sync(_require_followed, progress.watch, self._home)
            # A file that is new to the list has no stamp, so it is read once more.
            progress.read = {path: stamps.get(path) for path in gathered.looked_at}
            if gathered != progress.imported:
                _note(progress, gathered, await self._importer.sync(target, gathered, Options()))
            progress.due = trio.current_time() + SEARCH_S
        except EchoError as error:
            if progress.problem != str(error):
                logger.warning("Not importing %s: %s", target.path, error)
            progress.problem, progress.imported = str(error), None
            progress.due = trio.current_time() + RETRY_S


def _note(progress: _Progress, gathered: Gathered, result: views.Imported) -> None:
    progress.imported, progress.imported_ms, progress.problem = gathered, now_ms(), None
    path, rejected = progress.watch.target.path, result["rejected"]
    if result["changes"]:
        logger.info("Imported %s: %s", path, counted(len(result["changes"]), "change"))
    if rejected:
        first = "{file}:{line}: {reason}".format_map(rejected[0])
        progress.problem = f"{len(rejected):,} rejected. {first}"
        logger.warning("Importing %s: %s", path, progress.problem)
    elif not gathered.files:
        progress.problem = "There is nothing to read yet."


def _view(progress: _Progress) -> views.WatchedFile:
    target, time_ms = progress.watch.target, progress.imported_ms
    return views.WatchedFile(
        path=target.path,
        repo=target.repo,
        memory=target.memory,
        imported=iso(time_ms) if time_ms else None,
        problem=progress.problem,
    )


def _normal(path: str) -> str:
    """Resolve a path, but for a link to a file, whose own name says what its rules are for."""
    named = Path(path)
    return str(named.resolve() if named.is_dir() else named.parent.resolve() / named.name)


def _stamps(paths: Iterable[Path]) -> Stamps:
    def stamp(path: Path) -> tuple[int, int, int] | None:
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size

    return {path: stamp(path) for path in paths}


def _begin(target: Target) -> Watch:
    checkout = None if target.memory else worktree_around(Path(target.path))
    if not checkout:
        return Watch(target, None, None)
    return Watch(target, str(checkout), _branch(checkout, "HEAD"))


def _branch(checkout: Path, name: str) -> str | None:
    return next(iter(git_lines(checkout, "symbolic-ref", "--quiet", "--short", name)), None)


def _require_followed(watch: Watch, node_home: Home) -> None:
    """Refuse to follow a look at another branch, whose rules may be old or a stranger's.

    Nor does a folder that has gone retire its rules: it may have moved, or be on another disk.
    """
    path = Path(watch.target.path)
    if objection := Boundary(node_home).objection(Path(watch.target.repo or path)):
        raise EchoError(f"{objection} `echo-node tip unwatch` forgets it.")
    home = Path(watch.checkout, ".git") if watch.checkout else path.parent
    if not os.path.exists(home) and not watch.target.memory:  # noqa: PTH110
        raise EchoError(f"{home} is gone. Its tips stay. `echo-node tip unwatch` forgets it.")
    if watch.checkout:
        checkout = Path(watch.checkout)
        default = _branch(checkout, "refs/remotes/origin/HEAD")
        followed = [default.removeprefix("origin/")] if default else ["main", "master"]
        if (branch := _branch(checkout, "HEAD")) not in (watch.branch, *followed):
            where = f"on the branch {branch}" if branch else "on no branch"
            raise EchoError(f"Paused while the checkout is {where}.")
