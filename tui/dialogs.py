"""Dialogs. One that sends something stays open, with what was typed, until the node accepts it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Static, TextArea

from echo_node.base.errors import EchoError, SuspectTip
from echo_node.base.printable import counted, one_line, printable
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.tui import looks
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Rows

TYPING_PAUSE_S = 0.1
THRESHOLD_STEP = 0.02
INSIST = "If it is honest, ctrl+o publishes it anyway. Other nodes quarantine it until released."

Submit = Callable[[str], Awaitable[object]]


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]
    HINT = "esc closes"

    def __init__(self, title: str, *body: Widget, after: Sequence[Widget] = ()) -> None:
        super().__init__()
        self._problem = Label(classes="problem", markup=False)
        self._box = box = Vertical(*body, self._problem, *after, classes="dialog")
        box.border_title, box.border_subtitle = Content(one_line(title)), self.HINT

    def compose(self) -> ComposeResult:
        yield self._box

    def hint(self, keys: str) -> None:
        self._box.border_subtitle = keys

    def complain(self, problem: str) -> None:
        self._problem.update(printable(problem))
        self._problem.display = bool(problem)

    def send(self, action: Callable[[], Awaitable[object]]) -> None:
        if not self.has_class("busy"):
            self.add_class("busy")
            self._send(action)

    @work
    async def _send(self, action: Callable[[], Awaitable[object]]) -> None:
        try:
            await action()
        except EchoError as error:
            self.complain(str(error))
            self.remove_class("busy")
        else:
            self.dismiss()


class Notice(Dialog):
    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title, VerticalScroll(Static(content)))


class Confirm(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree"), Binding("n", "dismiss")]
    HINT = "y agrees · n or esc does not"

    def __init__(self, title: str, question: str, action: Callable[[], Awaitable[object]]) -> None:
        text = VerticalScroll(Static(looks.prose(question)), classes="question")
        no = Button("No", id="no", action="screen.dismiss", compact=True)
        yes = Button("Yes", "error", id="yes", action="screen.agree", compact=True)
        super().__init__(title, text, Horizontal(no, yes, classes="buttons"))
        self._action = action

    def action_agree(self) -> None:
        self.send(self._action)


class Choice(Dialog):
    HINT = "enter chooses · esc cancels"

    def __init__(
        self, title: str, choices: list[str], chosen: Callable[[str], object], about: str = ""
    ) -> None:
        rows = Rows[str](looks.line, id="choices")
        rows.show({choice: choice for choice in choices})
        rows.styles.height = min(len(choices), 10)
        intro = [Label(printable(about), classes="intro", markup=False)] if about else []
        super().__init__(title, *intro, rows)
        self._chosen = chosen

    def on_rows_opened(self, event: Rows.Opened) -> None:
        self.dismiss()
        self._chosen(event.rows.key or "")


class Paragraph(TextArea):
    """A text area in which enter submits, and ctrl+j starts a new line."""

    async def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j"):
            event.stop().prevent_default()
            if event.key == "enter":
                await self.run_action("screen.submit")
            else:
                self.insert("\n")


class Editor(Dialog):
    """A text field. It saves what is typed in `drafts[name]`, so closing it loses nothing."""

    HINT = "enter sends · ctrl+j new line · esc closes"

    def __init__(
        self, title: str, drafts: dict[str, str], name: str, submit: Submit, text: str, example: str
    ) -> None:
        typed = drafts.get(name, printable(text))
        self._field = Paragraph(typed, placeholder=example, highlight_cursor_line=False)
        super().__init__(title, self._field)
        self._drafts, self._draft = drafts, name
        self._submit = submit

    def on_mount(self) -> None:
        self._field.move_cursor(self._field.document.end)

    def on_text_area_changed(self) -> None:
        self._drafts[self._draft] = self._field.text

    def action_submit(self) -> None:
        async def submit() -> None:
            await self._submit(self._field.text)
            self._drafts.pop(self._draft, None)

        self.send(submit)


class TipEditor(Editor):
    """An editor for a tip. If screening suspects the text, the person may `insist` on it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+o", "insist")]

    def __init__(
        self,
        title: str,
        drafts: dict[str, str],
        name: str,
        publish: Callable[[str, bool], Awaitable[object]],
        text: str,
    ) -> None:
        super().__init__(title, drafts, name, self._screened, text, "")
        self._publish = publish
        self._suspect: str | None = None
        self._is_insisting = False

    async def _screened(self, typed: str) -> None:
        allow_suspect, self._is_insisting = self._is_insisting, False
        try:
            await self._publish(typed, allow_suspect)
        except SuspectTip as error:
            self._suspect = typed
            raise EchoError(f"{error.reason} {INSIST}") from None

    def action_insist(self) -> None:
        if self._field.text == self._suspect and not self.has_class("busy"):
            self._is_insisting = True
            self.action_submit()


class SubscriptionEditor(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", f"nudge({THRESHOLD_STEP})"),
        Binding("down", f"nudge({-THRESHOLD_STEP})"),
        Binding("ctrl+r", "automate"),
    ]
    HINT = "↑ stricter · ↓ looser · ctrl+r automatic · enter saves · esc cancels"

    def __init__(
        self, state: AppState, old: views.Subscription | None, saved: Callable[[str], object]
    ) -> None:
        self._link = state.link
        self._drafts, self._draft = state.drafts, f"subscription {old['id'] if old else ''}"
        self._old = old
        self._saved = saved
        self._count = Label("Tips match by meaning. They appear here as you type.", id="count")
        self._matches = Static(id="preview")
        self._automatic = bool(old and old["automatic"])
        self._chosen = old["threshold"] if old and not self._automatic else None
        self._shown = old["threshold"] if old else None
        typed = self._drafts.get(self._draft, old["text"] if old else "")
        example = "A few words, such as: postgres migrations"
        self._field = Input(typed, example, select_on_focus=False, compact=True)
        title = "Change a subscription" if old else "Subscribe to a subject"
        super().__init__(title, self._field, self._count, self._matches)

    def on_input_changed(self) -> None:
        self._drafts[self._draft] = self._field.value
        self._preview()

    def action_nudge(self, by: float) -> None:
        if threshold := self._chosen or self._shown:
            self._chosen, self._automatic = round(max(threshold + by, THRESHOLD_STEP), 2), False
            self._preview()

    def action_automate(self) -> None:
        self._chosen, self._automatic = None, True
        self._preview()

    @work(exclusive=True, group="preview")
    async def _preview(self) -> None:
        await asyncio.sleep(TYPING_PAUSE_S)
        if not (text := self._field.value.strip()):
            return
        try:
            found = await self._link.ask(
                lambda n: n.preview(text, threshold=self._chosen, automatic=self._automatic)
            )
        except EchoError as error:
            self.complain(str(error))
            return
        self.complain("")
        self._shown = found["threshold"]
        threshold = f"Threshold {self._shown:.2f}" + ", automatic" * found["automatic"]
        self._count.update(f"{threshold} · {counted(found['count'], 'tip')} so far")
        lines = (looks.gist(tip, (f"{tip['score']:.2f} ", looks.MUTED)) for tip in found["tips"])
        self._matches.update(Text("\n").join(lines))

    def on_input_submitted(self) -> None:
        def save(node: Client) -> str:
            new = node.subscribe(
                self._field.value, threshold=self._chosen, automatic=self._automatic
            )
            if self._old and self._old["id"] != new["id"]:
                node.unsubscribe(self._old["id"])
            return new["id"]

        async def submit() -> None:
            self._saved(await self._link.ask(save))
            self._drafts.pop(self._draft, None)

        self.send(submit)
