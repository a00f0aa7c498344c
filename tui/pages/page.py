"""The base of every page: tabs above, keys below, and a list with its detail that stays fresh."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Footer, Label

from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.printable import counted, one_line, printable
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.dialogs import Choice, Confirm, Editor, TipEditor
from echo_node.tui.forms import READING_S
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Detail, Rows

REST_S = 0.2  # The least time between two refreshes, however fast events come.
# Where the footer lacks room, it leaves out these keys first.
LESSER_KEYS = ("copy", "keep-tip", "publish", "endorse", "order", "confirm", "read-all", "theme")
WIDE = 140  # From so many columns, the detail is beside the list.
LEAST_LINES = 3  # Of a list that shrinks.
SETTLE_S = 0.05  # The detail is fetched only once the cursor has rested this long.

T = TypeVar("T")
Intent = Callable[[Client], str | None]  # A user's action. It returns the message to show.
TipIntent = Callable[[Client, str, bool], str | None]  # With whether to allow a suspect tip.
TextIntent = Callable[[Client, str], str | None]  # The same, given what the user has typed.


class _Tab(Label):
    def on_click(self, _: events.Click) -> None:
        self.app.switch_mode(self.name or "")


class Page(Screen[None], Generic[T]):
    """A page whose list holds values of type `T`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "app.help", "Help", id="help", tooltip="Show the keys"),
    ]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    PAGE: ClassVar[str]
    LIST_TITLE: ClassVar[str] = ""
    LIST_SHRINKS: ClassVar[bool] = False
    EVENTS: ClassVar[tuple[EventName, ...]]  # The page is fetched again after each of these.

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.state = state
        self.ask = state.link.ask
        self.rows, self.detail = self.make_rows(), Detail()
        self._tabs = [
            _Tab(name=name, classes="current" * (name == self.PAGE), markup=False)
            for name in state.page_keys
        ]
        self._status, self._banner = (Label(id=id, markup=False) for id in ("status", "banner"))
        self._outdated = asyncio.Event()
        self._corner = ""  # The status, when the bar has no room for it.

    def make_rows(self) -> Rows[T]:
        return Rows(self.row, self.LIST_TITLE, id="rows")

    def compose(self) -> ComposeResult:
        with Horizontal(id="bar"):
            yield from (*self._tabs, self._status)
        yield self._banner
        yield from self.body()
        yield Footer(compact=True, show_command_palette=False)

    def body(self) -> ComposeResult:
        yield Container(self.rows, self.detail, classes="split")

    async def fetch(self) -> None:
        """Ask the node, and fill the lists."""
        raise NotImplementedError

    def row(self, value: T, /) -> Text:
        raise NotImplementedError

    async def describe(self) -> RenderableType:
        """Return what the detail pane shows for the chosen row."""
        raise NotImplementedError

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        active_bindings, hidden, room = super().active_bindings, set(), self.app.size.width
        shown = {
            a.binding.id: a.binding for a in reversed(active_bindings.values()) if a.binding.show
        }
        declared = list(shown)[::-1]
        for name in sorted(declared, key=lambda n: (n not in ("help", "quit"), n in LESSER_KEYS)):
            room -= len(f"{self.app.get_key_display(shown[name])} {shown[name].description} ")
            if room < -1:
                hidden.add(name)
        return {
            key: active._replace(binding=replace(active.binding, show=False))
            if active.binding.id in hidden
            else active
            for key, active in active_bindings.items()
        }

    def on_resize(self) -> None:
        self.refresh_bindings()
        self._fit_list()
        self.show_state()

    def on_mount(self) -> None:
        self._keep_fresh()

    def on_screen_resume(self) -> None:
        self.show_state()
        self.outdate()

    def outdate(self) -> None:
        self._outdated.set()

    @work(group="fresh")
    async def _keep_fresh(self) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            if not self.is_active:  # A dialog covers the page, which is fetched when that closes.
                continue
            began = time.monotonic()
            with self._explained():
                await self.fetch()
                self._fit_list()
                await self._show_detail()
            await asyncio.sleep(max(REST_S, time.monotonic() - began))

    def _fit_list(self) -> None:
        """Give the detail under a short list the lines that the list does not need."""
        if self.LIST_SHRINKS:
            pane = next(iter(self.query(".list")), self.rows)  # That has the search field too.
            lines = max(len(self.rows.values), LEAST_LINES) + 2 + (pane is not self.rows)
            pane.styles.max_height = lines if self.app.size.width < WIDE else None

    def on_rows_moved(self) -> None:
        self.show_detail()

    @work(exclusive=True, group="detail")
    async def show_detail(self) -> None:
        await asyncio.sleep(SETTLE_S)
        with self._explained():
            await self._show_detail()

    async def _show_detail(self) -> None:
        about, content = self.rows.key, await self.describe()
        if about == self.rows.key:
            self.detail.show(content, about)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NodeNotRunning:
            pass  # The banner says so.
        except EchoError as error:
            self.detail.show(looks.prose(str(error), looks.WARNING))

    def show_state(self) -> None:
        status, banner = self.state.status, self._banner
        width, labels = self.app.size.width, self._tab_labels()
        for tab, label in zip(self._tabs, labels, strict=True):
            _say(tab, label)
        summary = _summary(status) if status else "connecting…"
        is_in_bar = len(summary) + 2 <= width - sum(map(len, labels))
        _say(self._status, summary * is_in_bar)
        if self._corner != (corner := summary * (not is_in_bar)):
            self._corner, self.detail.border_subtitle = corner, Content(corner)
        trouble = self.state.trouble or (status and _trouble(status))
        _say(banner, f"! {trouble}" if trouble else "")
        if banner.display != bool(trouble):
            banner.display = bool(trouble)

    def _tab_labels(self) -> list[str]:
        """Label the tabs in the roomiest way that fits. In the end, long names are cut."""
        counts = {"review": self.state.waiting, "agents": self.state.paused}

        def label(name: str, gap: str, longest: int) -> str:
            title = name.title() if name == self.PAGE else one_line(name.title(), longest)
            noun = " paused" * (name == "agents" and bool(gap))
            count = f"{gap}({counts[name]}{noun})" if counts.get(name) else ""
            words = f"{self.state.page_keys[name]} {title}{count}"
            return f"[{words}]" if name == self.PAGE else f" {words}{gap}"

        for gap, longest in ((" ", 11), ("", 11), ("", 8), ("", 6), ("", 5), ("", 4)):
            labels = [label(name, gap, longest) for name in self.state.page_keys]
            if sum(map(len, labels)) <= self.app.size.width:
                break
        return labels

    def with_keys(self, text: str) -> str:
        """Fill in the key of each `{id}`, which may have been moved, and of each `{page}`."""
        return text.format_map(self.state.page_keys | self.state.keys)

    def pools(self, first: str | None = None) -> list[str]:
        """List the mapped repositories. If there is none, say how to map one."""
        if not (roots := self.state.pools(first)):
            self.tell(self.with_keys("Map a repository first: press {pool}, and then {map}."))
        return roots

    def tell(self, message: str | None, severity: SeverityLevel = "information") -> None:
        if message:
            timeout = None if severity == "information" else READING_S
            self.notify(printable(message), severity=severity, timeout=timeout, markup=False)

    async def carry_out(self, intent: Intent) -> None:
        self.tell(await self.ask(intent))
        self.outdate()

    @contextmanager
    def telling_errors(self) -> Iterator[None]:
        try:
            yield
        except EchoError as error:
            self.tell(str(error), "error")

    @work(group="intents")
    async def act(self, intent: Intent) -> None:
        with self.telling_errors():
            await self.carry_out(intent)

    def confirm(self, title: str, question: str, intent: Intent) -> None:
        self.app.push_screen(Confirm(title, question, lambda: self.carry_out(intent)))

    def retract(self, tip: views.Tip, excerpt: str) -> None:
        where = "this node" if tip.get("private") else "every node"
        question = f"Erase this tip on {where}?\n\n{excerpt}"
        self.confirm("Retract", question, lambda node: f"It is {node.retract(tip['id'])['state']}.")

    @work(group="intents")
    async def in_own_collection(self, title: str, intent: TextIntent) -> None:
        """Ask which of one's own collections to use, and give `intent` its name."""

        def chosen(name: str) -> None:
            self.act(lambda node: intent(node, name))

        with self.telling_errors():
            if names := [c["name"] for c in await self.ask(Client.collections) if c["own"]]:
                self.app.push_screen(Choice(title, names, chosen))
            else:
                keys = "{collections}, and then {new-collection}"
                self.tell(self.with_keys(f"Start a collection first: press {keys}."))

    def edit(self, title: str, intent: TextIntent, example: str = "") -> None:
        def submit(typed: str) -> Awaitable[None]:
            return self.carry_out(lambda node: intent(node, typed))

        self.app.push_screen(Editor(title, self.state.drafts, title, submit, "", example))

    def edit_tip(self, title: str, intent: TipIntent, tip: views.Tip) -> None:
        """Ask for other words for a tip."""

        def submit(typed: str, allow_suspect: bool) -> Awaitable[None]:
            return self.carry_out(lambda node: intent(node, typed, allow_suspect))

        draft = title + tip["id"]
        self.app.push_screen(TipEditor(title, self.state.drafts, draft, submit, tip["text"]))

    @work(group="intents")
    async def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text := printable(text))
        if program := shutil.which("pbcopy"):  # Apple's Terminal ignores the escape code.
            copying = await asyncio.create_subprocess_exec(program, stdin=asyncio.subprocess.PIPE)
            await copying.communicate(text.encode())
        self.tell(f"Copied {what}.")


def _say(label: Label, text: str) -> None:
    """Update a label if it differs. The status keeps its size, so it skips the costly layout."""
    if label.content != (text := printable(text)):
        label.update(text, layout=label.id != "status")


def _summary(status: views.Status) -> str:
    members = [peer for peer in status["peers"] if peer["state"] == "active"]
    online = f"{sum(peer['connected'] for peer in members)} of {counted(len(members), 'peer')} up"
    parts = [
        one_line(status["name"], 16),
        counted(status["tips"], "tip"),
        *[online] * bool(members),
    ]
    return " · ".join(parts)


def _trouble(status: views.Status) -> str | None:
    if status["problem"]:
        return status["problem"]
    if status["model"]["state"] != "ready":
        return f"The model is {status['model']['state']}, so tips match by their words alone."
    return None
