"""A dialog of labelled fields for one job. It shows the job's progress, and then its result."""

import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label, TextArea
from textual.widgets.input import Selection

from echo_node.base.errors import EchoError
from echo_node.base.printable import one_line, printable
from echo_node.tui import looks
from echo_node.tui.commands import Finished
from echo_node.tui.dialogs import Dialog
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Detail

TICK_S = 0.25
READING_S = 8  # How long a job's outcome stays on the screen.
UNSEEN = "Nothing was done, since it is not shown yet. Read it, and then press enter."


class Pick(Widget, can_focus=True):
    """One of a few values, each with the words that stand for it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,space", "turn(1)"),
        Binding("left", "turn(-1)"),
        Binding("enter", "screen.submit"),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self.options, self.value = options, next(iter(options))

    def render(self) -> Text:
        words, count = one_line(self.options[self.value]), len(self.options)
        if count == 1:
            return Text(words)
        place = f"  {list(self.options).index(self.value) + 1} of {count}"
        return Text.assemble(
            ("◂ ", looks.ACCENT), words, (" ▸", looks.ACCENT), (place, looks.MUTED)
        )

    def action_turn(self, by: int) -> None:
        if not self.screen.has_class("busy"):
            values = list(self.options)
            self.value = values[(values.index(self.value) + by) % len(values)]
            self.refresh()
            self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_turn(1)


def entry(example: str, text: str = "") -> Input:
    """Make a line of text. Typing replaces a `text` that is offered."""
    return Input(text, example, select_on_focus=bool(text), compact=True)


def repository_pick(roots: Sequence[str]) -> Pick:
    return Pick({root: looks.repository(root) for root in roots})


class Form(Dialog):
    """What is typed stays in the app's drafts, so neither a refusal nor closing loses it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)", priority=True),  # Else keys typed ahead overtake it.
        Binding("shift+tab", "turn(-1)", priority=True),
        Binding("down", "step(1)"),
        Binding("up", "step(-1)"),
        Binding("pagedown", "leaf(1)", priority=True),
        Binding("pageup", "leaf(-1)", priority=True),
    ]
    VERB: ClassVar[str]  # What enter does.
    WORKING: ClassVar[str] = "Working"
    SHOWS_FIRST: ClassVar[bool] = False  # Enter does nothing until the `preview` is on the screen.
    REMEMBERS_PICKS: ClassVar[bool] = False  # Else each starts at what the page has chosen.

    def __init__(
        self,
        state: AppState,
        title: str,
        fields: Mapping[str, Widget],
        about: str = "",
        draft: str = "",
    ) -> None:
        self.state, self._draft, self._fields = state, title + draft, fields
        self._progress = Label(classes="progress", markup=False)
        self._result = Detail()
        self._stage, self._began = "", 0.0
        self._objection = UNSEEN if self.SHOWS_FIRST else None
        for label, field in fields.items():
            if (typed := state.drafts.get(f"{self._draft}/{label}")) is not None:
                self._restore(field, typed)
        rows = (
            Horizontal(Label(label), field, classes="field") if label else field
            for label, field in fields.items()
        )
        intro = [Label(about, classes="about", markup=False)] if about else []
        super().__init__(title, *rows, *intro, self._progress, after=[self._result])

    def _restore(self, field: Widget, draft: str) -> None:
        if isinstance(field, TextArea):
            field.text = draft
        elif isinstance(field, Input):
            field.set_reactive(Input.value, draft)
            field.set_reactive(Input.selection, Selection.cursor(len(draft)))
        elif isinstance(field, Pick) and self.REMEMBERS_PICKS and draft in field.options:
            field.value = draft

    async def carry_out(self) -> RenderableType | None:
        """Do the job. Return what to show of it, or None to close the dialog."""
        raise NotImplementedError

    async def preview(self) -> RenderableType:
        """Return what to show before the job is done. It is asked again when a pick changes."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_interval(TICK_S, self._show_progress)
        self._hint()
        self._look_ahead()

    def on_input_changed(self) -> None:
        self._save()

    def on_text_area_changed(self) -> None:
        self._save()

    def on_pick_changed(self) -> None:
        self._save()
        self._look_ahead()

    def _save(self) -> None:
        for label, field in self._fields.items():
            typed = field.text if isinstance(field, TextArea) else getattr(field, "value", "")
            self.state.drafts[f"{self._draft}/{label}"] = typed

    def _hint(self) -> None:
        keys = [f"enter {self.VERB}", *["tab next field"] * (len(self._fields) > 1)]
        keys += ["↑↓ scroll"] * self.has_class("tall")
        self.hint("esc stops" if self.has_class("busy") else " · ".join([*keys, "esc closes"]))

    def _show(self, content: RenderableType) -> None:
        self.add_class("tall")
        self._result.show(content, str(time.monotonic()))
        self._hint()

    @work(exclusive=True, group="preview")
    async def _look_ahead(self) -> None:
        if not self.SHOWS_FIRST:
            return
        self._objection = UNSEEN
        self.complain("")
        self._show(looks.hint("Looking…"))
        try:
            content = await self.preview()
        except EchoError as error:
            content, self._objection = "", str(error)
        else:
            self._objection = None
        self._show(content)
        self.complain(self._objection or "")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        if self._objection:
            self.complain(self._objection)
        elif not self.has_class("busy"):
            self.add_class("busy")
            self._stage, self._began = f"{self.WORKING}…", time.monotonic()
            self.complain("")
            self._hint()
            self._show_progress()
            self._submit()

    @work
    async def _submit(self) -> None:
        try:
            content = await self.carry_out()
        except EchoError as error:
            self.complain(str(error))
        else:
            if content is None:
                for label in self._fields:
                    self.state.drafts.pop(f"{self._draft}/{label}", None)
                self.dismiss()
                return
            self._show(content)
        self.remove_class("busy")
        self._hint()

    async def run_command(self, folder: str, words: Sequence[str], *typed: str) -> Finished:
        def advance(what: str, done: int, total: int) -> None:
            counts = f" {looks.gauge(done / total)} {done:,} of {total:,}" if total else ""
            self._stage = what + counts

        self.state.recent = folder
        return await self.state.commands.run(folder, words, typed, advance)

    def tell(self, message: str) -> None:
        self.notify(printable(message), timeout=READING_S, markup=False)

    def _show_progress(self) -> None:
        if self.has_class("busy"):
            seconds = time.monotonic() - self._began
            self._progress.update(printable(f"{seconds:3.0f} s  {self._stage}"), layout=False)

    def action_step(self, by: int) -> None:
        if self.has_class("tall"):
            self._result.scroll_relative(y=by, animate=False)
        else:
            self.action_turn(by)

    def action_turn(self, by: int) -> None:
        if by > 0:
            self.focus_next()
        else:
            self.focus_previous()

    def action_leaf(self, pages: int) -> None:
        self._result.scroll_relative(y=pages * (self._result.size.height - 1), animate=False)
