"""Writing a tip, with where it applies, what it is anchored to, when it comes and who gets it."""

import re
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from echo_node.base.errors import EchoError, SuspectTip
from echo_node.tui import looks
from echo_node.tui.dialogs import INSIST, Paragraph
from echo_node.tui.forms import Form, Pick, entry
from echo_node.tui.state import AppState

EVERYWHERE = ""
PRIVATE = "private"  # As a tag too, it keeps a tip on this node.
ABOUT = "Only the text is needed. Put ; between values. ctrl+j starts a line."
NO_SCOPE = "An anchor is code in one repository. Choose that under “Applies to”."

_TAGS = re.compile(r"(?:\s+#[^\W\d][\w-]*)+\s*$")


class WriteTip(Form):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+o", "insist")]
    VERB, WORKING, REMEMBERS_PICKS = "saves", "Saving", True

    def __init__(self, state: AppState, saved: Callable[[str], None]) -> None:
        self._saved = saved
        example = "A symptom and its cure. #tags go at the end."
        places = {root: looks.repository(root) for root in state.repositories()}
        self._text = Paragraph(placeholder=example, highlight_cursor_line=False)
        self._scope = Pick({EVERYWHERE: "every repository"} | places)
        self._anchors = entry("db.py::connect, whose change makes the tip stale")
        self._commands = entry("npm install, before which agents get the tip")
        self._paths = entry("migrations/**, with which agents get the tip")
        self._readers = Pick({"mesh": "the whole mesh", PRIVATE: "nobody: it stays on this node"})
        fields = {
            "": self._text,
            "Applies to": self._scope,
            "About the code": self._anchors,
            "Before a command": self._commands,
            "With the files": self._paths,
            "Shared with": self._readers,
        }
        super().__init__(state, "Write a tip", fields, ABOUT)
        self._suspect: str | None = None
        self._is_insisting = False

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    async def carry_out(self) -> None:
        typed, allow_suspect, self._is_insisting = self._text.text, self._is_insisting, False
        tags = re.findall(r"#(\S+)", found[0]) if (found := _TAGS.search(typed)) else []
        private = PRIVATE in (*tags, self._readers.value)
        anchors, commands, paths = map(_values, (self._anchors, self._commands, self._paths))
        if anchors and self._scope.value == EVERYWHERE:
            raise EchoError(NO_SCOPE)
        try:
            added = await self.state.link.ask(
                lambda node: node.add_tip(
                    _TAGS.sub("", typed),
                    tags=[tag for tag in tags if tag != PRIVATE],
                    repo=self._scope.value or None,
                    anchors=anchors,
                    when_command=commands,
                    when_path=paths,
                    allow_suspect=allow_suspect,
                    private=private,
                )
            )
        except SuspectTip as error:
            self._suspect = typed
            raise EchoError(f"{error.reason} {INSIST}") from None
        self._saved(added["id"])
        self.notify(self._outcome(private, added["duplicate"]), markup=False)

    def _outcome(self, is_private: bool, is_known: bool) -> str:
        state = self.state
        if is_private:
            return f"It stays on this node. Press {state.keys['publish']} to publish it."
        if is_known:
            return "The mesh already has this tip."
        if state.status and not state.status["peers"]:
            keys = f"{state.page_keys['mesh']} and then {state.keys['invite']}"
            return f"Published.\nTo invite a second machine,\npress {keys}."
        return "Published."

    def action_insist(self) -> None:
        if self._text.text == self._suspect and not self.has_class("busy"):
            self._is_insisting = True
            self.action_submit()


def _values(field: Input) -> list[str]:
    return [value for each in field.value.split(";") if (value := each.strip())]
