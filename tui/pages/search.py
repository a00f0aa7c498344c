"""A page whose list can be searched as one types."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widgets import Input

from echo_node.tui.pages.page import Page, T
from echo_node.tui.state import AppState


class SearchablePage(Page[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search", id="search", tooltip="Search by meaning and by word"),
        Binding("escape", "end_search", "End search"),
    ]
    AUTO_FOCUS = "#rows"
    SEARCH_HINT = "Search. Enter goes to the results, and esc ends it."

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self.search = Input(placeholder=self.SEARCH_HINT, compact=True)
        self.search.display = False

    def body(self) -> ComposeResult:
        with Container(classes="split"):
            yield Vertical(self.search, self.rows, classes="list")
            yield self.detail

    @property
    def query_text(self) -> str:
        return self.search.value.strip()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "end_search" or self.search.display

    def action_search(self) -> None:
        self.search.display = True
        self.refresh_bindings()
        self.search.focus()

    def action_end_search(self) -> None:
        self.search.value, self.search.display = "", False
        self.refresh_bindings()
        self.rows.focus()

    def on_input_changed(self) -> None:
        self.rows.rewind()
        self.outdate()

    def on_key(self, event: events.Key) -> None:
        if event.key in ("up", "down") and self.search.has_focus:
            self.rows.action_move(1 if event.key == "down" else -1)

    def on_input_submitted(self) -> None:
        self.rows.focus()
