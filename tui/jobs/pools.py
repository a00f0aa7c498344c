"""Mapping a repository, and asking its pool a question."""

import asyncio
import os
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from echo_node.base.boundary import Boundary
from echo_node.base.errors import EchoError
from echo_node.base.printable import counted
from echo_node.control.wording import tally
from echo_node.tui import looks
from echo_node.tui.forms import Form, entry, repository_pick
from echo_node.tui.state import AppState

MAPPING = "The pool is a map of the code, in the folder .open_cognition. The node keeps it fresh."
NO_MODEL = "No language model is set up, so here is the code that bears on the question."
NOTHING = "Nothing in the pool fits. Try other words."


class MapRepository(Form):
    VERB, WORKING = "maps", "Reading"

    def __init__(self, state: AppState) -> None:
        is_new = state.here not in state.mapped
        self._folder = entry("~/code/shop", (is_new and state.here) or "")
        super().__init__(state, "Map a repository", {"Folder": self._folder}, MAPPING)

    def _checked_folder(self) -> str:
        if not (typed := self._folder.value.strip()):
            raise EchoError("Type the path of a repository.")
        folder = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111
        if not os.path.isdir(folder):  # noqa: PTH112
            raise EchoError(f"{folder} is no folder. Type the path of a repository.")
        if objection := Boundary(self.state.home).objection(folder):
            raise EchoError(f"{objection} Press esc and {self.state.keys['space']} to go there.")
        return str(folder)

    async def carry_out(self) -> None:
        made, notes = await self.run_command(await asyncio.to_thread(self._checked_folder), ["map"])
        counts = f"{counted(made['files'], 'file')} and {counted(made['symbols'], 'symbol')}"
        unread = f" Not understood: {', '.join(made['unread'])}." * bool(made["unread"])
        languages = f" ({tally(made['languages'])})" * bool(made["files"])
        self.tell(f"Mapped {counts}{languages}.{unread}\n{notes}".strip())


class AskPool(Form):
    VERB, WORKING = "asks", "Searching"

    def __init__(self, state: AppState, roots: list[str]) -> None:
        self._question = entry("How is a session's cookie signed?")
        self._repository = repository_pick(roots)
        super().__init__(
            state, "Ask the pool", {"Question": self._question, "In": self._repository}
        )

    async def carry_out(self) -> RenderableType:
        if not (question := self._question.value.strip()):
            raise EchoError("Type a question, or a few words.")
        found, notes = await self.run_command(self._repository.value, ["ask"], question)
        if found["answer"] is not None:
            return looks.stacked(_answer(found), looks.hint(notes))
        if found["model"]:  # Its notes say which check the answer failed.
            return looks.stacked(looks.prose(notes, looks.WARNING), _context(found["context"]))
        if not found["context"]:
            return looks.stacked(looks.prose(NOTHING), looks.hint(notes))
        return looks.stacked(looks.hint(NO_MODEL), _context(found["context"]), looks.hint(notes))


def _answer(found: dict[str, Any]) -> RenderableType:
    sources = [(f"[{each['number']}]", _cited(each)) for each in found["citations"]]
    checked = f"Written by {found['model']}, and checked against these sources:"
    return looks.stacked(
        looks.prose(found["answer"]),
        looks.hint(checked) if found["model"] and sources else None,
        looks.facts(*sources),
    )


def _cited(source: dict[str, Any]) -> str:
    if source["tip"]:
        return f"the tip {source['tip'][:8]}"
    lines = ", lines {}-{}".format(*source["lines"]) if source["lines"] else ""
    guess: str = ", as a model read it" * source["inferred"]
    return looks.target(source["path"], source["symbol"]) + lines + guess


def _context(text: str) -> Text:
    shown = looks.prose(text)
    shown.highlight_regex(r"(?m)^\[\d+\] .*$", looks.ACCENT)
    return shown
