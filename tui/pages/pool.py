"""The page that shows watched repositories as a tree, with each part's impact and provenance."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from echo_node.base.printable import counted
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.pages.page import Page
from echo_node.tui.state import AppState

NONE = "No repository is mapped.\n\nRun `echo-node map` in one. The node then keeps it up to date."
SOURCE_LINES = 12
SECTION_ROWS = 12


class _TreeRow(NamedTuple):
    root: str
    problem: str | None  # Why its repository is not up to date.
    branch: views.Branch
    depth: int = 0
    parent: str | None = None

    @property
    def id(self) -> str:
        return f"{self.root}\n{self.branch['key']}"


class PoolPage(Page[_TreeRow]):
    PAGE = "pool"
    LIST_TITLE = "Pool"
    EVENTS = (EventName.POOL,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "unfold", "Unfold", id="unfold", tooltip="Show what is inside"),
        Binding("left,h", "fold", "Fold", id="fold", tooltip="Hide it, or go up"),
        Binding("z", "guesses", "Guesses", id="guesses", tooltip="Show or fold away the guesses"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._unfolded: set[str] = set()
        self._shows_guesses = False

    async def fetch(self) -> None:
        def walk(node: Client, row: _TreeRow) -> Iterator[_TreeRow]:
            yield row
            if row.id in self._unfolded and not row.problem:
                for branch in node.branches(row.root, row.branch["key"]):
                    yield from walk(node, _TreeRow(row.root, None, branch, row.depth + 1, row.id))

        def read(node: Client) -> Iterator[_TreeRow]:
            for each in node.repositories():
                top = views.Branch(key="", name=Path(each["path"]).name, kind="repository", size=1)
                yield from walk(node, _TreeRow(each["path"], each["problem"], top))

        self.rows.show(await self.ask(lambda node: {row.id: row for row in read(node)}))

    def row(self, row: _TreeRow) -> Text:
        branch = row.branch
        mark = "▾" if row.id in self._unfolded else "▸" if branch["size"] else " "
        style = {"repository": looks.STRONG, "component": looks.ACCENT}.get(branch["kind"], "")
        note = counted(branch["size"], "file") if branch["kind"] == "component" else branch["kind"]
        return looks.line(
            f"{'  ' * row.depth}{mark} ",
            (branch["name"], style),
            (f" {note}" * (note not in ("file", "repository")), looks.MUTED),
        )

    async def describe(self) -> RenderableType:
        if not (row := self.rows.chosen):
            return looks.hint(NONE)
        if row.problem:
            return looks.prose(f"{row.root} is not up to date: {row.problem}", looks.WARNING)
        found = await self.ask(lambda node: node.describe(row.root, row.branch["key"]))
        work = None if row.depth else await self.ask(lambda node: node.handoff(row.root))
        lines, guesses = found["text"].split("\n"), found["guesses"]
        if work:
            guesses = [
                f"{g['path']}::{g['symbol']} may be part of “{g['task']}”" for g in work["guesses"]
            ]
        hotspots = work["hotspots"] if work else []
        sections = {
            "Hotspots": [(looks.gauge(h["heat"]), f"{h['path']}, {h['state']}") for h in hotspots],
            "Most used": [(f"by {each['users']}", each["path"]) for each in found["busiest"]],
            "Blast radius, by depth": [(str(a["depth"]), a["target"]) for a in found["affected"]],
            "Possible uses": [(str(a["depth"]), a["target"]) for a in found.get("possible", [])],
            "Tests to run": [("", path) for path in found["tests"]],
            "Provenance": [(_verdict(each), each["element"]) for each in found["provenance"]],
        }
        title = row.branch["name"] if row.branch["kind"] == "component" else row.branch["key"]
        text = "\n".join(lines[:SOURCE_LINES] + ["…"] * (len(lines) > SOURCE_LINES))
        return looks.stacked(
            looks.line((title or row.root, looks.STRONG)),
            looks.code(text) if "::" in row.branch["key"] else looks.prose(text),
            looks.hint(found["place"]),
            *(_section(heading, rows) for heading, rows in sections.items()),
            self._guesses(guesses),
        )

    def _guesses(self, guesses: list[str]) -> RenderableType | None:
        if self._shows_guesses or not guesses:
            return _section("▾ Guesses, which are no facts", [("?", guess) for guess in guesses])
        return looks.hint(f"▸ Guesses: {len(guesses)}. Press z to see them.")

    def on_rows_opened(self) -> None:
        if self.rows.key in self._unfolded:
            self.action_fold()
        else:
            self.action_unfold()

    def action_unfold(self) -> None:
        if (row := self.rows.chosen) and row.branch["size"]:
            self._unfolded.add(row.id)
            self.outdate()

    def action_fold(self) -> None:
        if row := self.rows.chosen:
            folded = row.id if row.id in self._unfolded else row.parent or row.id
            self._unfolded.discard(folded)
            self.rows.show(self.rows.values, folded)
            self.outdate()

    def action_guesses(self) -> None:
        self._shows_guesses = not self._shows_guesses
        self.show_detail()


def _section(title: str, rows: list[tuple[str, str]]) -> Group | None:
    if len(rows) > SECTION_ROWS:
        rows = [*rows[: SECTION_ROWS - 1], ("", f"and {len(rows) - SECTION_ROWS + 1} more")]
    return Group(looks.line((title, looks.ACCENT)), looks.facts(*rows)) if rows else None


def _verdict(step: views.Derivation) -> str:
    return step["verdict"] + ("" if step["fidelity"] is None else f" {step['fidelity']:.2f}")
