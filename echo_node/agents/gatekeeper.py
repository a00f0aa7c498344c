"""The gatekeeper, which looks up in a table whether an agent or a chat may run a command."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from echo_node.agents.audit import AuditLog
from echo_node.agents.invocations import invocations_in
from echo_node.base.home import HOME_VARIABLE, SPACE_VARIABLE, Home
from echo_node.base.permissions import ORANGE, Colour, Permissions
from echo_node.control import views
from echo_node.control.api import Api, serves

_OTHER_SPACE = "It names a space, and an agent keeps to that of its repository."


class GateVerdict(NamedTuple):
    colour: Colour
    action: str  # Without its arguments, which may hold anything.
    reason: str


def classify(words: Sequence[str], permissions: Permissions) -> GateVerdict:
    """Return the verdict on one run of echo-node, given the words after the program's name."""
    rest = list(words)
    while rest and rest[0].partition("=")[0] == "--space":
        del rest[: 1 if "=" in rest[0] else 2]
    verdict = _classify(rest, permissions)
    return verdict if len(rest) == len(words) else _in_a_named_space(verdict)


def _in_a_named_space(verdict: GateVerdict) -> GateVerdict:
    if verdict.colour >= Colour.ORANGE:
        return verdict
    return GateVerdict(Colour.ORANGE, verdict.action, _OTHER_SPACE)


def _classify(words: Sequence[str], permissions: Permissions) -> GateVerdict:
    names = [word for word in words[:2] if not word.startswith("-")]
    if list(words[len(names) :]) in (["--help"], ["-h"], ["--help-all"], ["--version"]):
        names = ["help"]
    elif len(names) == 1:  # A group's own options may come before its command.
        names += [word for word in words if f"{names[0]} {word}" in permissions][:1]
    for action in (" ".join(names), *names[:1]):
        # `repos` alone lists. A row of its own would also cover `repos $ANYTHING`.
        if permission := permissions.get("repos list" if names == ["repos"] else action):
            rows = [(action, permission)]
            # Any other word may be a variable that expands to a flag with a stricter permission.
            if set(words[len(action.split()) :]) - {"--json"}:
                rows += [row for row in permissions.items() if row[0].startswith(f"{action} --")]
            return max(GateVerdict(colour, name, reason) for name, (colour, reason) in rows)
    known = " ".join(name for name in names if re.fullmatch(r"[a-z-]{1,16}", name))
    return GateVerdict(ORANGE.colour, known, ORANGE.reason)


def _sets_a_space(command: str, home: Home | None) -> bool:
    """A space's home can hide behind a variable or a link, so any home counts where one exists."""
    text = re.sub(r"""['"\\]""", "", command)
    return SPACE_VARIABLE in text or bool(HOME_VARIABLE in text and home and home.has_spaces())


def verdicts_on(
    command: str, permissions: Permissions, home: Home | None = None
) -> Iterator[GateVerdict]:
    """Return a verdict for each run of echo-node in a shell command."""
    unreadable = GateVerdict(
        Colour.ORANGE, "", "The command mentions echo-node, and cannot be read."
    )
    verdicts = (
        unreadable if words is None else classify(words, permissions)
        for words in invocations_in(command)
    )
    return map(_in_a_named_space, verdicts) if _sets_a_space(command, home) else verdicts


class Gatekeeper:
    """Gives verdicts without waiting for the disk, since a hook that times out allows a command."""

    def __init__(self, log: AuditLog, permissions: Permissions) -> None:
        self._permissions = permissions
        self._log = log

    def on_command(
        self, agent: str, command: str, home: Home, is_approved: Callable[[str], bool]
    ) -> GateVerdict | None:
        """Log a shell command's verdicts and return the strictest, if it runs echo-node at all."""
        verdicts = list(verdicts_on(command, self._permissions, home))
        strictest = max(verdicts, default=None)
        if strictest and strictest.colour is Colour.ORANGE and is_approved(strictest.reason):
            verdicts = [
                GateVerdict(Colour.YELLOW, v.action, "A person approved it.") for v in verdicts
            ]
        for verdict in dict.fromkeys(verdicts):
            self._record(agent, verdict)
        return max(verdicts, default=None)

    @serves(Api.gate)
    async def ask(self, agent: str, action: str) -> views.Decision:
        """Decide on an action that an agent asks for outside a shell, as with an MCP tool."""
        return self._record(agent, classify(action.split(), self._permissions))

    def on_message(self, account: str, words: Sequence[str], *, is_offered: bool) -> GateVerdict:
        """Judge what a paired chat account asks for. A person is behind it, but red stays red."""
        verdict = classify(words, self._permissions)
        if verdict.colour is not Colour.RED and not is_offered:  # Its words may be anything.
            verdict = GateVerdict(Colour.GREEN, "help", "The message is no command of a chat.")
        elif verdict.colour is Colour.ORANGE:
            verdict = GateVerdict(Colour.YELLOW, verdict.action, "A paired account asked for it.")
        self._record(account, verdict)
        return verdict

    def on_answer(self, account: str, verb: str) -> None:
        """Log a paired account's dealing with held commands, which are never red.

        `approve` itself is red only so that an agent cannot answer its own request.
        """
        reason = f"A paired account sent `{verb}`, which reaches only orange commands."
        self._record(account, GateVerdict(Colour.YELLOW, "approve", reason))

    def on_pairing(self, account: str) -> None:
        reason = "It sent the code that a person made at the terminal."
        self._record(account, GateVerdict(Colour.YELLOW, "channel pair", reason))

    def on_unheard(self, account: str, reason: str) -> None:
        self._record(account, GateVerdict(Colour.RED, "", reason))

    def audit_problem(self) -> str | None:
        return self._log.problem

    def _record(self, agent: str, verdict: GateVerdict) -> views.Decision:
        return self._log.add(agent, verdict.action, verdict.colour.name.lower(), verdict.reason)

    @serves(Api.audit)
    async def audit(self, limit: int) -> list[views.Decision]:
        return await self._log.newest(limit)
