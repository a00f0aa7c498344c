"""The page of the journal's runs and the tips that each was given, where one votes on those."""

from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from echo_node.base.clock import age
from echo_node.base.printable import counted, one_line
from echo_node.control import views, wording
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Rows

MOST_RUNS = 500  # Search finds the rest.
NONE = (
    "The journal has no runs.\n\nRun `echo-node setup`, and your agents' runs appear here with the "
    "tips that they were given."
)

_STYLES = {
    "passed": looks.GOOD,
    "failed": looks.BAD,
    "refused": looks.WARNING,
    "corrected": looks.WARNING,
}


class RunsPage(SearchablePage[views.Run]):
    PAGE = "runs"
    EVENTS = (EventName.JOURNAL, EventName.TIPS)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,equals_sign", "vote(True)", "Helped", id="helped", tooltip="Vote the tip up"),
        Binding("minus", "vote(False)", "Harmed", id="harmed", tooltip="Vote the tip down"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._given = Rows[views.GivenTip](_given_row, "Tips given", id="given")
        self._given_to: str | None = None  # The run whose tips are listed.

    def body(self) -> ComposeResult:
        with Container(classes="split"):
            yield Vertical(self.search, self.rows, self._given, classes="list")
            yield self.detail

    async def fetch(self) -> None:
        def read(node: Client) -> list[views.Run]:
            return node.search_runs(query, count=MOST_RUNS) if query else node.runs(limit=MOST_RUNS)

        query = self.query_text
        found = await self.ask(read)
        self.rows.show({run["id"]: run for run in found})
        count = f"the first {MOST_RUNS}" if len(found) == MOST_RUNS else counted(len(found), "run")
        self.rows.entitle("Search" if query else "Runs", count)

    def row(self, run: views.Run) -> Text:
        return looks.line(
            ("●" if run["given_tips"] else " ", looks.ACCENT),
            (f"{age(run['time']):>4} ", looks.MUTED),
            (
                looks.column(run["agent"], 8) + looks.column(run["repository"] or "", 10),
                looks.MUTED,
            ),
            (f"score {run['score']:.2f} " if run["finished"] else "still open ", looks.MUTED),
            one_line(run["title"], looks.ROW_CHARACTERS),
        )

    async def describe(self) -> RenderableType:
        key = self.rows.key
        run = await self.ask(lambda node: node.run(key)) if key else None
        if key == self.rows.key:
            self._list_tips(run)
        if not run:
            return looks.hint("No run has all of these words." if self.query_text else NONE)
        if tip := self._given.chosen:
            return Group(
                looks.prose(wording.given_text(tip), looks.STRONG),
                looks.facts(*wording.given_facts(tip)),
            )
        parts = ", ".join(f"{name} {value:.2f}" for name, value in run["parts"].items())
        known = looks.facts(("Steps", f"{run['steps']:,}"), ("Score", parts))
        title = looks.prose(run["title"], looks.STRONG)
        return Group(title, known, looks.hint("It was given no tips."))

    def _list_tips(self, run: views.RunDetail | None) -> None:
        if self._given_to != (key := run["id"] if run else None):
            self._given_to = key
            self._given.rewind()
        self._given.show({f"{tip['step']} {tip['id']}": tip for tip in run["tips"]} if run else {})

    @on(Rows.Opened, "#rows")
    def _run_opened(self) -> None:
        self._given.focus()

    def action_vote(self, helped: bool) -> None:
        if (tip := self._given.chosen) and self._given_to == self.rows.key:
            self.act(lambda node: f"Votes: {wording.votes(node.vote(tip['id'], helped=helped))}.")


def _given_row(tip: views.GivenTip) -> Text:
    outcome = tip["then"][-1]["outcome"] if tip["then"] else "none"
    return looks.line(
        (looks.column(outcome if outcome in _STYLES else "", 9), _STYLES.get(outcome, "")),
        (f"[{tip['vote']}] " if tip["vote"] else "", looks.ACCENT),
        one_line(wording.given_text(tip), looks.ROW_CHARACTERS),
    )
