"""The page of the skills that the mesh and trusted collections offer, where one installs them."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from echo_node.base.printable import counted
from echo_node.control import skill_views as views
from echo_node.control import skill_wording as wording
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.jobs.skills import InstallSkill, skill_in_full
from echo_node.tui.pages.search import SearchablePage

RESULTS = 50
NONE = (
    "The mesh offers no skills.\n\nA skill is a folder with a SKILL.md, which tells an agent how "
    "to do one job. `echo-node skill add FOLDER` shares one."
)

_STATES = {"available": looks.MUTED, "installed": looks.GOOD}


class SkillsPage(SearchablePage[views.Skill]):
    PAGE = "skills"
    LIST_SHRINKS = True
    EVENTS = (EventName.SKILLS, EventName.COLLECTIONS)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "install", "Install", id="install", tooltip="Install or update a skill"),
        Binding("x", "remove", "Remove", id="uninstall", tooltip="Delete the skill's copies here"),
    ]

    async def fetch(self) -> None:
        def read(node: Client) -> Sequence[views.Skill]:
            return node.search_skills(query, count=RESULTS) if query else node.skills()

        query = self.query_text
        found = await self.ask(read)
        self.rows.show({wording.pinned(skill): skill for skill in found})
        self.rows.entitle("Search" if query else "Skills", counted(len(found), "skill"))

    def row(self, skill: views.Skill) -> Text:
        return looks.line(
            looks.column(skill["name"], 22),
            (looks.column(skill["state"], 9), _STATES.get(skill["state"], looks.WARNING)),
            (looks.column(skill["collection"] or skill["author_name"], 10), looks.MUTED),
            skill["description"],
        )

    async def describe(self) -> RenderableType:
        if not (skill := self.rows.chosen):
            return looks.hint("No skill fits." if self.query_text else NONE)
        copies = "Copies", "\n".join(looks.tilde(wording.copy_line(c)) for c in skill["copies"])
        if not skill["version"]:
            return looks.stacked(looks.hint("It is no longer published."), looks.facts(copies))
        return skill_in_full(await self.ask(lambda node: node.skill(wording.pinned(skill))), copies)

    def action_install(self) -> None:
        if skill := self.rows.chosen:
            self.app.push_screen(InstallSkill(self.state, skill))

    def action_remove(self) -> None:
        def remove(node: Client) -> str:
            done = node.remove_skill(name)
            spared = f" Left {counted(len(done['spared']), 'folder')} that you made or edited."
            return f"Removed {counted(len(done['paths']), 'folder')}." + spared * bool(
                done["spared"]
            )

        if (skill := self.rows.chosen) and skill["copies"]:
            name = skill["name"]
            self.confirm("Remove", f"Delete the copies of {name} on this machine?", remove)
        elif skill:
            self.tell("It is not installed here.")
