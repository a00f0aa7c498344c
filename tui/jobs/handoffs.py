"""Handing the work in a repository over to the next agent on another machine."""

from rich.console import RenderableType

from echo_node.control import wording
from echo_node.tui import looks
from echo_node.tui.forms import Form, Pick, entry, repository_pick
from echo_node.tui.state import AppState

ABOUT = "The next agent that starts in this repository there gets the text below."


class HandOff(Form):
    VERB, WORKING, SHOWS_FIRST = "sends", "Sending", True

    def __init__(self, state: AppState, roots: list[str], members: dict[str, str]) -> None:
        self._note = entry("What to add in your own words")
        self._member, self._repository = Pick(members), repository_pick(roots)
        fields = {"Note": self._note, "To": self._member, "Work in": self._repository}
        super().__init__(state, "Hand off", fields, ABOUT)

    async def preview(self) -> RenderableType:
        root = self._repository.value
        text = wording.handoff_text(await self.state.link.ask(lambda node: node.handoff(root)))
        shown = looks.prose(text)
        shown.highlight_regex(r"(?m)^#+ .*$", looks.ACCENT)
        return shown

    async def carry_out(self) -> None:
        root, member, note = self._repository.value, self._member.value, self._note.value
        sent = await self.state.link.ask(lambda node: node.send_handoff(root, member, note=note))
        self.tell(f"The next agent that starts in this repository on {sent['recipient']} gets it.")
        if (pushing := sent["handoff"] and sent["handoff"]["pushing"]) and not pushing["pushed"]:
            self.tell(f"A handoff carries no code. Pushed: {wording.pushing_text(pushing)}.")
