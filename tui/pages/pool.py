"""The page of mapped repositories, where one browses, searches, asks and sees a change's impact."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from echo_node.base.printable import counted, one_line
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.jobs.pools import AskPool, MapRepository
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.state import AppState

NONE = (
    "No repository is mapped.\n\nPress {map} to map one. You can then search its symbols, ask "
    "about it, and see what a change would affect."
)
COMPONENTS = views.Branch(key="component//", name="components", kind="components", size=1)
ABOUT_COMPONENTS = "A component is a group of files that mostly use each other."
SOURCE_LINES = 40
SECTION_ROWS = 25
MOST_NAMES = 200  # Characters, of the symbols in one file that a change affects.
MOST_FOUND = 200  # The node sends no more.

_STYLES = {"repository": looks.STRONG, "folder": looks.ACCENT, "component": looks.ACCENT}
_VERDICTS = {"observed": "read", "passed": "checked", "partial": "partly checked"}


class _TreeRow(NamedTuple):
    root: str
    problem: str | None  # Why its repository is not up to date.
    branch: views.Branch
    depth: int = 0
    parent: str | None = None

    @property
    def id(self) -> str:
        return f"{self.root}\n{self.branch['key']}"


class PoolPage(SearchablePage[_TreeRow]):
    PAGE = "pool"
    LIST_TITLE = "Pool"
    SEARCH_HINT = "Part of a symbol's name"
    EVENTS = (EventName.POOL,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "slash",
            "search",
            "Symbols",
            id="symbols",
            tooltip="Search symbols, and see their impact",
        ),
        Binding("a", "ask", "Ask", id="ask", tooltip="Ask the pool a question"),
        Binding("m", "map", "Map", id="map", tooltip="Map a repository"),
        Binding("right,l", "unfold", "Unfold", id="unfold", tooltip="Show what is inside"),
        Binding("left,h", "fold", "Fold", id="fold", tooltip="Hide it, or go up"),
        Binding("z", "guesses", "Guesses", id="guesses", tooltip="Show or fold away the guesses"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._unfolded: set[str] = set()
        self._shows_guesses = False
        self._searched: str | None = None  # The repository in which symbols are searched.

    async def fetch(self) -> None:
        query, root = self.query_text, self._searched
        if query and root:
            found = await self.ask(lambda node: node._find_symbols(root, query))
            rows = [_TreeRow(root, None, branch) for branch in found]
            count = f"the first {MOST_FOUND}" if len(rows) == MOST_FOUND else f"{len(rows)} found"
            titles = f"Symbols in {Path(root).name}", count
        else:
            rows, titles = await self.ask(lambda node: list(self._tree(node))), ("Pool", "")
            self.state.mapped = [row.root for row in rows if not row.depth]
        if query == self.query_text:
            self.rows.show({row.id: row for row in rows}, self._row_to_choose(rows))
            self.rows.entitle(*titles)

    def _row_to_choose(self, rows: list[_TreeRow]) -> str | None:
        """After a search, go back to its repository. Else go to one that has just been mapped."""
        tops = (row for row in rows if row.branch["kind"] == "repository")
        if not self.rows.key:
            return next((row.id for row in tops if row.root == self._searched), None)
        return next((row.id for row in tops if row.id not in self.rows.values), None)

    def _tree(self, node: Client) -> Iterator[_TreeRow]:
        def walk(row: _TreeRow) -> Iterator[_TreeRow]:
            yield row
            if row.id in self._unfolded and not row.problem:
                branches = node.branches(row.root, row.branch["key"])
                for branch in [*branches, *[COMPONENTS] * (not row.depth)]:
                    yield from walk(_TreeRow(row.root, None, branch, row.depth + 1, row.id))

        for each in sorted(node.repositories(), key=lambda each: each["path"] != self.state.here):
            top = views.Branch(key="/", name=Path(each["path"]).name, kind="repository", size=1)
            yield from walk(_TreeRow(each["path"], each["problem"], top))

    def row(self, row: _TreeRow) -> Text:
        name, kind = row.branch["name"], row.branch["kind"]
        if not row.depth and kind != "repository":  # A search has found it.
            return looks.line(name, (f" {row.branch['key'].partition('::')[0]}", looks.MUTED))
        mark = "▾" if row.id in self._unfolded else "▸" if row.branch["size"] else " "
        note = f" {kind}" * (kind == "pack" or "::" in row.branch["key"])
        return looks.line(
            f"{' ' * row.depth}{mark} ",
            (name, _STYLES.get(kind, "")),
            (note, looks.MUTED),
            (" !" * bool(row.problem), looks.WARNING),
        )

    async def describe(self) -> RenderableType:
        if not (row := self.rows.chosen):
            no_match = "No symbol has these words in its name. Press esc and {ask} to ask instead."
            return looks.hint(self.with_keys(no_match if self.query_text else NONE))
        key, kind = row.branch["key"], row.branch["kind"]
        if row.problem:
            return looks.prose(f"{row.root} is not up to date: {row.problem}", looks.WARNING)
        if row.branch is COMPONENTS:
            return looks.hint(ABOUT_COMPONENTS)
        found = await self.ask(lambda node: node.describe(row.root, key))
        title, guesses, hotspots = key, found["guesses"], []
        if kind == "repository":
            work = await self.ask(lambda node: node.handoff(row.root))
            title = looks.tilde(row.root)
            guesses = [
                f"{g['path']}::{g['symbol']} may be part of “{g['task']}”" for g in work["guesses"]
            ]
            hotspots = [
                (looks.gauge(h["heat"]), f"{h['path']}, {h['state']}") for h in work["hotspots"]
            ]
        elif kind in ("component", "pack"):
            title = row.branch["name"] + f": {counted(row.branch['size'], 'file')}" * (
                kind != "pack"
            )
        lines = found["text"].split("\n")
        text = "\n".join(lines[:SOURCE_LINES] + ["…"] * (len(lines) > SOURCE_LINES))
        busiest = [(f"by {each['users']}", each["path"]) for each in found["busiest"]]
        made = [
            (_VERDICTS.get(s["verdict"], s["verdict"]), s["element"]) for s in found["provenance"]
        ]
        is_symbol, impact = "::" in key, _impact(found) if found["provenance"] else None
        return looks.stacked(
            looks.prose(title, looks.STRONG),
            looks.stacked(impact, looks.code(text)) if is_symbol else text and looks.bulleted(text),
            looks.hint(found["place"]),
            None if is_symbol else impact,
            looks.section("Being worked on", hotspots, SECTION_ROWS),
            looks.section("Most used files", busiest, SECTION_ROWS),
            self._guesses(guesses),
            None if is_symbol else looks.section("Where this comes from", made, SECTION_ROWS),
        )

    def _guesses(self, guesses: list[str]) -> RenderableType | None:
        if self._shows_guesses or not guesses:
            rows = [("?", guess) for guess in guesses]
            return looks.section("▾ Guesses, which are no facts", rows, SECTION_ROWS)
        return looks.hint(
            f"▸ Guesses: {len(guesses)}. " + self.with_keys("Press {guesses} to see them.")
        )

    def _roots(self) -> list[str]:
        return self.pools(row.root if (row := self.rows.chosen) else self._searched)

    def action_search(self) -> None:
        if roots := self._roots():
            self._searched = roots[0]
            super().action_search()

    def action_ask(self) -> None:
        if roots := self._roots():
            self.app.push_screen(AskPool(self.state, roots))

    def action_map(self) -> None:
        self.app.push_screen(MapRepository(self.state))

    def on_rows_opened(self) -> None:
        if self.rows.key in self._unfolded:
            self.action_fold()
        elif (row := self.rows.chosen) and not row.branch["size"]:
            self.detail.focus()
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


def _impact(found: views.Description) -> RenderableType:
    affected = found["affected"]
    files = {each["target"].partition("::")[0] for each in affected}
    reach = (
        f"A change would affect {counted(len(affected), 'place')} in {counted(len(files), 'file')}."
    )
    direct = _by_file(each for each in affected if each["depth"] == 1)
    further = _by_file(each for each in affected if each["depth"] > 1)
    tests = [looks.prose(path) for path in found["tests"]]
    return looks.stacked(
        looks.prose(reach if affected else "Nothing in the pool is known to use it."),
        looks.listed("Used directly in", direct, SECTION_ROWS),
        looks.listed("Tests to run", tests, SECTION_ROWS),
        looks.listed("Used through those in", further, SECTION_ROWS),
        looks.listed("Possibly used in", _by_file(found.get("possible", [])), SECTION_ROWS),
    )


def _by_file(users: Iterable[views.Dependent]) -> list[RenderableType]:
    symbols: dict[str, list[str]] = {}
    for user in users:
        path, _, name = user["target"].partition("::")
        symbols.setdefault(path, []).extend(filter(None, [name]))
    return [
        looks.remarked(path, one_line(", ".join(names), MOST_NAMES))
        for path, names in symbols.items()
    ]
