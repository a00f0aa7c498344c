"""The page for review: proposals, drafted skills, conflicts, pending commands and quarantine."""

from typing import ClassVar, NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from echo_node.base.printable import counted
from echo_node.control import skill_wording, views, wording
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.control.skill_views import DraftedSkill
from echo_node.tui import looks
from echo_node.tui.pages.page import Page
from echo_node.tui.state import AppState

NOTHING = (
    "Nothing waits for you.\n\nAgents' proposals arrive here, and so do the lessons of their runs. "
    "`echo-node setup AGENT` connects an agent, and `echo-node journal import` reads past runs."
)
HONEST = "No agent gets it. If it is honest, press {keep} to let it out of quarantine."
UNDO = "Press {undo} to undo it."
NEVER = "It is never served, and cannot be let out of quarantine."


class _PendingCommand(NamedTuple):
    request: views.Request


class _Proposed(NamedTuple):
    tip: views.Proposal


class _Drafted(NamedTuple):
    skill: DraftedSkill


class _Rival(NamedTuple):
    tip: views.Tip
    conflict: views.Conflict


class _Quarantined(NamedTuple):
    tip: views.TipDetail


class _Released(NamedTuple):
    tip: views.Tip


_Item = _PendingCommand | _Proposed | _Drafted | _Rival | _Quarantined


class ReviewPage(Page[_Item]):
    PAGE = "review"
    LIST_TITLE = "Review"
    LIST_SHRINKS = True
    EVENTS = (EventName.REVIEW, EventName.TIPS, EventName.MODEL)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "a",
            "accept",
            "Keep",
            id="keep",
            tooltip="Keep or release the tip, or allow the command",
        ),
        Binding("p", "private", "Private", id="private", tooltip="Keep the tip on this node alone"),
        Binding("e", "edit", "Edit", id="reword", tooltip="Keep the tip in other words"),
        Binding("d", "discard", "Discard", id="discard", tooltip="Turn the tip or command down"),
        Binding("u", "undo", "Undo", id="undo", tooltip="Take back the last keep or discard"),
        Binding("l", "distill", "Learn", id="distill", tooltip="Look for lessons in the journal"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._decided: list[views.Tip | _Released] = []  # The undo stack.

    async def fetch(self) -> None:
        found, requests, drafts = await self.ask(
            lambda node: (node.review(), node.requests(), node.skill_drafts())
        )
        items: dict[str, _Item] = {
            **{f"action {each['id']}": _PendingCommand(each) for each in requests},
            **{f"proposal {each['id']}": _Proposed(each) for each in found["proposals"]},
            **{f"skill {each['id']}": _Drafted(each) for each in drafts},
            **{f"rival {t['id']}": _Rival(t, c) for c in found["conflicts"] for t in c["rivals"]},
            **{f"held {each['id']}": _Quarantined(each) for each in found["quarantined"]},
        }
        self.rows.show(items)
        self.rows.entitle("Review", counted(found["waiting"], "proposal"))

    def row(self, item: _Item) -> Text:
        match item:
            case _PendingCommand(request):
                return looks.line(_label("command", looks.WARNING), request["command"])
            case _Proposed(tip) if wording.is_disputed(tip):
                return looks.gist(tip, _label("disputed", looks.WARNING))
            case _Proposed(tip):
                style = {"supported": looks.GOOD, "contradicted": looks.BAD}.get(tip["belief"], "")
                return looks.gist(tip, _label("sample" if tip["policy"] else tip["belief"], style))
            case _Drafted(skill):
                return looks.line(_label("skill", ""), f"{skill['name']}: {skill['description']}")
            case _Rival(rival):
                return looks.gist(rival, _label("conflict", looks.WARNING))
            case _Quarantined(held):
                return looks.gist(held, _label("quarantined", looks.BAD))

    async def describe(self) -> RenderableType:
        match self.rows.chosen:
            case _PendingCommand(request):
                return looks.stacked(
                    looks.prose(request["command"], looks.STRONG),
                    looks.facts(("Agent", request["agent"]), ("Held", request["reason"])),
                    self._hint("Press {keep} to let its next try through, or {discard} to refuse."),
                )
            case _Proposed(tip):
                return looks.tip_in_full(tip, wording.doubts(tip), wording.opinions(tip))
            case _Drafted(skill):
                return looks.stacked(
                    looks.prose(skill["text"].strip()),
                    looks.prose("\n".join(skill_wording.evidence(skill))),
                    self._hint(
                        "Press {keep} to publish it, or {discard} to discard it. "
                        "`echo-node skill keep --edit` changes it first."
                    ),
                )
            case _Rival(tip, conflict):
                others = "\n".join(wording.quoted(t) for t in conflict["rivals"] if t != tip)
                return looks.stacked(
                    looks.tip_in_brief(tip),
                    looks.facts(("Replaces", wording.quoted(conflict["tip"])), ("So does", others)),
                    self._hint("Press {keep} to have this one supersede the others."),
                )
            case _Quarantined(tip):
                return looks.tip_in_full(tip, [self.with_keys(HONEST) if tip["suspect"] else NEVER])
        return looks.hint(NOTHING)

    def _hint(self, text: str) -> Text:
        return looks.hint(self.with_keys(text))

    def _decide(self, tip: views.Tip) -> str:
        self._decided.append(tip)
        return f"{'Kept' if tip['state'] == 'active' else 'Discarded'}. {self.with_keys(UNDO)}"

    def action_accept(self) -> None:
        def settle(node: Client, winner: views.Tip, rivals: list[views.Tip]) -> str:
            for rival in rivals:
                if rival != winner:
                    node.supersede(rival["id"], by=winner["id"])
            return "Settled."

        match self.rows.chosen:
            case _PendingCommand(request):
                command = request["command"].replace("\n", " ⏎ ")  # Blank lines can hide the rest.
                self.confirm(
                    "Allow",
                    f"Let {request['agent']} run this once?\n\n{' '.join(command.split())}",
                    lambda node: f"{node.approve(request['id'])['agent']} may try again.",
                )
            case _Proposed(tip):
                self.act(lambda node: self._decide(node.keep(tip["id"])))
            case _Drafted(skill):
                self.confirm(
                    "Publish",
                    f"Publish the skill {skill['name']} to the mesh?",
                    lambda node: f"{node.keep_skill(skill['id'])['name']} is on the Skills page.",
                )
            case _Quarantined(tip):
                self._let_out(tip)
            case _Rival(winner, conflict):
                self.act(lambda node: settle(node, winner, conflict["rivals"]))

    def action_private(self) -> None:
        if isinstance(item := self.rows.chosen, _Proposed):
            tip_id = item.tip["id"]
            self.act(lambda node: self._decide(node.keep(tip_id, private=True)))

    def _let_out(self, tip: views.TipDetail) -> None:
        def release(node: Client) -> str:
            node.release(tip["id"])
            self._decided.append(_Released(tip))
            return f"Released. {self.with_keys(UNDO)}"

        def keep(node: Client) -> str:
            return self._decide(node.keep(tip["id"], allow_suspect=True))

        if not tip["suspect"]:
            self.tell(NEVER, "error")
        elif wording.is_held(tip):
            self.confirm("Release", wording.release_question(tip), release)
        else:
            self.confirm("Keep", wording.release_question(tip), keep)

    def action_edit(self) -> None:
        def keep(node: Client, text: str, allow_suspect: bool) -> str:
            if tip["policy"]:
                new = node.supersede(tip["id"], text, allow_suspect=allow_suspect)
                return f"Replaced by {new['id'][:8]}."
            return self._decide(node.keep(tip["id"], text=text, allow_suspect=allow_suspect))

        if isinstance(item := self.rows.chosen, _Proposed):
            tip = item.tip
            self.edit_tip("Keep it in these words", keep, tip)

    def action_discard(self) -> None:
        match self.rows.chosen:
            case _PendingCommand(request):
                self.act(
                    lambda n: f"{n.approve(request['id'], approved=False)['agent']} is refused."
                )
            case _Drafted(skill):
                self.confirm(
                    "Discard",
                    f"Discard the skill {skill['name']} for good?",
                    lambda node: f"Discarded {node.discard_skill(skill['id'])['name']}.",
                )
            case _Proposed(tip) | _Quarantined(tip) if tip["history"]:  # It has been published.
                self.retract(tip, wording.quoted(tip))
            case _Proposed(tip) | _Quarantined(tip):
                self.act(lambda node: self._decide(node.discard(tip["id"])))

    def action_undo(self) -> None:
        def undo(node: Client) -> str:
            if isinstance(last, _Released):
                state = node.release(last.tip["id"], undo=True)["state"]
            else:
                state = node.reopen(last["id"])["state"]
            self._decided = [tip for tip in self._decided if tip is not last]
            return f"It is {state} again."

        if not self._decided:
            self.tell("There is nothing to undo.")
        elif not isinstance(last := self._decided[-1], _Released) and last["state"] == "active":
            where = "" if last.get("private") else " on every node"
            question = f"Retract this tip{where}, and review it again?"
            self.confirm("Undo", f"{question}\n\n{wording.quoted(last)}", undo)
        else:
            self.act(undo)

    def action_distill(self) -> None:
        self.act(lambda node: f"Found {counted(len(node.distill()), 'new lesson')}.")


def _label(text: str, style: str) -> tuple[str, str]:
    return looks.column(text, 12), style
