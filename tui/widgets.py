"""The lists and the detail pane that pages have. They only show what they are handed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, ClassVar, Generic, TypeVar

from rich.cells import set_cell_size
from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from echo_node.base.printable import one_line

T = TypeVar("T")

CURSOR = "▌"  # Marks the chosen row for those who cannot see its colour.
# The most lines of a wrapped row while the list is full: in a low list, and in a tall one.
FEW_LINES, MANY_LINES, TALL = 2, 3, 20
MIN_ROOM = 10
MAX_WRAPPED = 1000  # Rows that are kept for drawing again.


@dataclass
class _RowsMessage(Message):
    rows: "Rows[Any]"

    @property
    def control(self) -> "Rows[Any]":
        return self.rows


class Rows(ScrollView, Generic[T], can_focus=True):
    """A list of values that draws only those in view. OptionList measures all on each change."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("home,g", "move(-1000000)", "First", show=False),
        Binding("end,G", "move(1000000)", "Last", show=False),
        Binding("enter", "open", "Open", show=False),
    ]

    class Moved(_RowsMessage):
        pass

    class Opened(_RowsMessage):
        pass

    def __init__(self, row_of: Callable[[T], Text], title: str = "", *, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
        self.values: Mapping[str, T] = {}
        self._row_of = row_of
        self._keys: list[str] = []
        self._cursor = 0
        self._titles = title, ""

    @property
    def key(self) -> str | None:
        return self._keys[self._cursor] if self._keys else None

    @property
    def chosen(self) -> T | None:
        return self.values.get(self.key or "")

    @property
    def is_at_end(self) -> bool:
        return self._cursor == len(self._keys) - 1

    def entitle(self, title: str, subtitle: str = "") -> None:
        if self._titles != (title, subtitle):
            self._titles = title, subtitle
            self.border_title, self.border_subtitle = Content(one_line(title)), Content(subtitle)

    def show(self, rows: Mapping[str, T], choose: str | None = None) -> None:
        """Replace the rows. The cursor follows its row, or keeps its position if that is gone."""
        chosen, before = choose or self.key, self._cursor
        self.values, self._keys = rows, list(rows)
        last = max(len(rows) - 1, 0)
        self._cursor = self._keys.index(chosen) if chosen and chosen in rows else min(before, last)
        self._measure()
        if self._cursor != before:
            self.call_after_refresh(self._reveal)
        self.refresh()

    def rewind(self) -> None:
        self._keys, self._cursor = [], 0
        self.scroll_home(animate=False)

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False, immediate=True)

    def action_move(self, by: int) -> None:
        self._refresh_row(self._cursor)
        self._cursor = max(min(self._cursor + by, len(self._keys) - 1), 0)
        self._reveal()
        self._refresh_row(self._cursor)
        self.post_message(self.Moved(self))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.scrollable_content_region.height)

    def action_open(self) -> None:
        self.post_message(self.Opened(self))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (place := self._place_at(offset.y)) < len(self._keys):
            if place == self._cursor:
                self.action_open()
            self.action_move(place - self._cursor)

    def _place_at(self, y: int) -> int:
        return y + self.scroll_offset.y

    def _refresh_row(self, place: int) -> None:
        self.refresh_line(place)

    def _measure(self) -> None:
        self.virtual_size = Size(0, len(self._keys))

    def render_line(self, y: int) -> Strip:
        place, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        plain = self.visual_style.rich_style
        if place >= len(self._keys):
            return Strip.blank(width, plain)
        is_chosen = place == self._cursor
        style = self.get_component_rich_style("rows--cursor") if is_chosen else plain
        row = self._row_of(self.values[self._keys[place]])
        text = Text.assemble(CURSOR if is_chosen else " ", row)
        text.truncate(width, overflow="ellipsis", pad=True)
        return Strip(text.render(self.app.console)).apply_style(style)


class WrappedRows(Rows[T]):
    """A list whose rows take several lines, and as many as they need while the list has room.

    It scrolls by rows and not by lines, so only those in view are ever wrapped.
    """

    def __init__(self, row_of: Callable[[T], Text], indent: Callable[[], int], *, id: str) -> None:
        super().__init__(row_of, id=id)
        self._indent = indent  # The cells at the start of a row that its further lines leave free.
        self._most_lines = FEW_LINES
        self._wrapped: dict[str, list[Text]] = {}
        self._strips: dict[tuple[int, int, Style], Strip] = {}
        self._view: tuple[int, list[tuple[int, int]]] | None = None  # Its top row, and its lines.

    def on_resize(self) -> None:
        self._measure()
        self._reveal()

    def rewind(self) -> None:
        super().rewind()
        self._measure()

    def _measure(self) -> None:
        count, height = len(self._keys), self.size.height
        self._wrapped, self._strips, self._view = {}, {}, None
        self._most_lines = MANY_LINES if height >= TALL else FEW_LINES
        if count < height:
            needs = [len(self._whole(place)) for place in range(count)]
            for most in range(self._most_lines, max(needs, default=0) + 1):
                if sum(min(need, most) for need in needs) <= height:
                    self._most_lines = most
        last_top = self._top_for(count - 1) if count else 0
        self.virtual_size = Size(0, last_top + height if last_top else 0)

    def _whole(self, place: int) -> list[Text]:
        """Wrap a row. Its first line has the indent in it."""
        if (key := self._keys[place]) not in self._wrapped:
            if len(self._wrapped) >= MAX_WRAPPED:
                self._wrapped, self._strips = {}, {}
            row, indent = self._row_of(self.values[key]), self._indent()
            room = max(
                self.size.width - indent - 2, MIN_ROOM
            )  # Beside the cursor and the scroll bar.
            start, words = row.divide([len(set_cell_size(row.plain, indent))])
            first, *rest = words.wrap(self.app.console, room)
            self._wrapped[key] = [start + first, *(Text(" " * indent) + t for t in rest)]
        return self._wrapped[key]

    def _height(self, place: int) -> int:
        return min(len(self._whole(place)), self._most_lines)

    def _top_for(self, last: int) -> int:
        """Return the first row of the view that ends with this one."""
        top, used = last, self._height(last)
        while top and (used := used + self._height(top - 1)) <= self.size.height:
            top -= 1
        return top

    def _lines(self) -> list[tuple[int, int]]:
        """Return, for each line in view, its row and its number in that row."""
        top = self.scroll_offset.y
        if not self._view or self._view[0] != top:
            every = ((p, n) for p in range(top, len(self._keys)) for n in range(self._height(p)))
            self._view = top, list(islice(every, self.size.height))
        return self._view[1]

    def _place_at(self, y: int) -> int:
        return lines[y][0] if y < len(lines := self._lines()) else len(self._keys)

    def _refresh_row(self, place: int) -> None:
        for y, (each, _) in enumerate(self._lines()):
            if each == place:
                self.refresh(Region(0, y, self.size.width, 1))

    def _reveal(self) -> None:
        if self._keys:
            top = min(max(self.scroll_offset.y, self._top_for(self._cursor)), self._cursor)
            if top != self.scroll_offset.y:
                self.scroll_to(y=top, animate=False, force=True, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(len({place for place, _ in self._lines()}) - 1, 1))

    def render_line(self, y: int) -> Strip:
        width, plain = self.scrollable_content_region.width, self.visual_style.rich_style
        if y >= len(lines := self._lines()):
            return Strip.blank(width, plain)
        place, number = lines[y]
        is_chosen = place == self._cursor
        style = self.get_component_rich_style("rows--cursor") if is_chosen else plain
        if is_chosen or (place, number, style) not in self._strips:
            whole = self._whole(place)
            text = Text.assemble(CURSOR if is_chosen else " ", whole[number])
            text.rstrip()
            if number + 1 == self._most_lines < len(whole):
                text.append(" …")
            text.truncate(width, overflow="ellipsis", pad=True)
            strip = Strip(text.render(self.app.console)).apply_style(style)
            if is_chosen:
                return strip
            self._strips[place, number, style] = strip
        return self._strips[place, number, style].adjust_cell_length(width, style)


class Detail(ScrollView, can_focus=True):
    """A pane that wraps its own content. A Static would lay the page out at each cursor move."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._content: RenderableType = ""
        self._lines: list[list[Segment]] = []
        self._about: str | None = None

    def show(self, content: RenderableType, about: str | None = None) -> None:
        """Replace the content, and scroll to the top if it is `about` another row than before."""
        self._content = content
        self._wrap()
        if about != self._about and self.scroll_offset.y:
            self.scroll_home(animate=False)
        self._about = about

    def on_resize(self) -> None:
        self._wrap()

    def _wrap(self) -> None:
        console, (width, height) = self.app.console, self.size
        room = max(width - 1, 1)  # One column is for the scroll bar.
        options = console.options.update(width=room, highlight=False)
        lines = console.render_lines(self._content, options, pad=False)
        self.virtual_size = Size(0, len(lines) if len(lines) > height else 0)
        for y, (old, new) in enumerate(zip_longest(self._lines, lines)):
            if old != new:
                self.refresh_line(y)
        self._lines = lines

    def render_line(self, y: int) -> Strip:
        place = y + self.scroll_offset.y
        line = Strip(self._lines[place] if place < len(self._lines) else [])
        return line.adjust_cell_length(self.size.width).apply_style(self.visual_style.rich_style)
