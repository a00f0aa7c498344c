"""Hosting a script in a command: finding its sources, and giving it the pool and the node."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import click

from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.git import is_worktree
from echo_node.base.home import Home
from echo_node.base.printable import printable
from echo_node.cli import permissions, ranges
from echo_node.cli.connection import connect
from echo_node.cli.output import note, say, stages, warn, will_ask
from echo_node.cli.query import quoted
from echo_node.cli.workspace import fresh_pool, optional_model, settings
from echo_node.control import Client, pool_views
from echo_node.pool.store.pool import PoolLocation, find_root
from echo_node.script import sources, tree, trust
from echo_node.script.interpreter import Limits, Variables
from echo_node.script.program import Program
from echo_node.script.runner import Runner, ScriptResult
from echo_node.script.session import ScriptSession
from echo_node.script.sources import REPOSITORY_FILE, ScriptSource

F = TypeVar("F", bound=Callable[..., Any])

MAX_PROBLEMS = 20
UNTRUSTED = (
    f"This repository's {REPOSITORY_FILE} is new or changed, and was left out. Read it, and then "
    "run `echo-node script trust`."
)


def limit_options(command: F) -> F:
    """Add an option for each field of `Limits`, which the command receives under that name."""
    limits = {"tokens": "tokens of the model", "seconds": "seconds", "steps": "steps of a script"}
    for name, unit in limits.items():
        default = getattr(Limits(), name)
        options = {"type": ranges.whole(1, 10**9), "default": default, "metavar": "N"}
        text = f"Stop after this many {unit}. Default: {default:,}."
        command = click.option(f"--max-{name}", name, help=text, **options)(command)
    return command


def root_here() -> Path:
    return find_root(Path.cwd())


def repository_source() -> ScriptSource | None:
    """Return the repository's COGX.md, or None if there is none or it holds no script."""
    path = root_here() / REPOSITORY_FILE
    source = sources.read(path, REPOSITORY_FILE) if path.is_file() else None
    return source if source and source.text.strip() else None


def trusted_sources() -> list[ScriptSource]:
    """Return COGX.md if it is trusted. One that is untrusted or unreadable is only remarked on."""
    try:
        source = repository_source()
    except EchoError as error:
        warn(f"{error} It was left out.")
        return []
    if source and not trust.is_trusted(Home(), root_here(), source):
        note(UNTRUSTED)
        return []
    return [source] if source else []


def sound_program(
    before: Sequence[ScriptSource], entry: ScriptSource | None = None, preset: Collection[str] = ()
) -> Program:
    program = Program(*before, *filter(None, [entry]))
    if problems := program.problems(entry, preset):
        raise EchoError("\n".join(map(str, problems[:MAX_PROBLEMS])))
    return program


class Terminal:
    """A script's host. Its connection and its pool close with the command."""

    def __init__(self, name: str, *, yes: bool = False) -> None:
        self._name, self._yes = name, yes
        self.logged: list[str] = []  # For `--json`.
        self.permissions = permissions.table
        self.notify = cache(warn)  # Each notice is shown once.
        self.pool = cache(fresh_pool)
        self.embedder = cache(lambda: optional_model(settings()))

    def run(
        self,
        program: Program,
        body: tree.Block,
        variables: Variables,
        limits: Limits,
        budget: int | None = None,
    ) -> ScriptResult:
        has_pool = PoolLocation(root_here()).database.exists()
        config = settings()
        with ScriptSession(self, config, Home(), program.definitions, limits, budget) as session:
            runner = Runner(program, session)
            return runner.run(self._name, body, variables, has_pool=has_pool)

    def log(self, text: str) -> None:
        self.logged.append(text)
        say(text)

    def permits(self, what: str) -> bool:
        if will_ask(self._yes):
            return click.confirm(printable(f"{what}. Go on?"), err=True)
        return self._yes

    def audit(self, action: str) -> None:
        with suppress(NodeNotRunning):
            if self._client:
                self._client.gate(f"script {self._name}", action)

    def relevant_tips(self, text: str, count: int) -> list[pool_views.QuotedTip]:
        with suppress(NodeNotRunning):
            if self._client:
                found = self._client.relevant_tips(text, count=count, repo=self._repository)
                return list(map(quoted, found))
        return []

    def propose_tip(self, text: str, tags: Sequence[str]) -> dict[str, Any]:
        return dict((self._client or connect()).propose_tip(text, tags=tags, repo=self._repository))

    def import_pack(self, name: str) -> None:
        from echo_node.packs.importing import import_pack
        from echo_node.packs.sources import import_trusted

        with stages() as progress:
            write = partial(import_pack, self.pool(), progress=progress)
            import_trusted(self._client or connect(), name, write, progress)

    @cached_property
    def _repository(self) -> Path | None:
        return root if is_worktree(root := root_here()) else None

    @cached_property
    def _client(self) -> Client | None:
        with suppress(NodeNotRunning):
            return click.get_current_context().with_resource(Client())
        return None
