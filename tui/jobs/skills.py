"""Installing a skill, after showing it and where it would go."""

from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from echo_node.base.errors import EchoError
from echo_node.control import skill_views as views
from echo_node.control import skill_wording as wording
from echo_node.tui import looks
from echo_node.tui.forms import Form, Pick
from echo_node.tui.state import AppState

FOR_THE_USER = ""


_VERDICTS = {"passed": looks.GOOD, "suspect": looks.WARNING, "failed": looks.BAD}
_DIFF = {"+": looks.GOOD, "-": looks.BAD}


class InstallSkill(Form):
    VERB, WORKING, SHOWS_FIRST = "installs", "Installing", True

    def __init__(self, state: AppState, skill: views.Skill) -> None:
        places = {root: f"only {looks.repository(root)}" for root in state.repositories()}
        self._place = Pick({FOR_THE_USER: "your agents, in every repository"} | places)
        self._version = wording.pinned(skill)
        self._into: list[str] = []  # The folders of skills that have been shown.
        super().__init__(state, f"Install {skill['name']}", {"For": self._place})

    async def preview(self) -> RenderableType:
        words = ["skill", "install", "--dry-run", *["--repo"] * bool(root := self._place.value)]
        plan, _ = await self.run_command(root or "/", words, self._version)
        self._into = [str(Path(step["path"]).parent) for step in plan["steps"]]
        return looks.stacked(looks.prose(plan["objection"] or "", looks.BAD), _planned(plan))

    async def carry_out(self) -> None:
        done = await self.state.link.ask(lambda node: node.install_skill(self._version, self._into))
        if done["paths"]:
            self.tell(f"Installed {done['skill']['name']}. Agents find it when they next start.")
        if spared := [step["path"] for step in done["steps"] if step["action"] == "spare"]:
            raise EchoError("\n".join(map(wording.SPARED.format, spared)))


def _planned(plan: views.Installed) -> RenderableType:
    steps = [(wording.ACTIONS[step["action"]], looks.tilde(step["path"])) for step in plan["steps"]]
    diffs = dict.fromkeys(step["diff"] for step in plan["steps"] if step["action"] == "update")
    lines = (line for diff in diffs for line in diff.split("\n"))
    changes = Text("\n").join(looks.prose(line, _DIFF.get(line[:1], "")) for line in lines)
    return looks.stacked(changes, skill_in_full(plan["skill"], *steps))


def skill_in_full(skill: views.SkillDetail, *more: tuple[str, str]) -> RenderableType:
    doubts = [each for each in skill["verdicts"] if each["result"] != "passed"]
    findings = (
        looks.prose(
            f"{each['check']}: {each['result']}. {finding}", _VERDICTS.get(each["result"], "")
        )
        for each in doubts
        for finding in each["findings"] or [""]
    )
    known = looks.facts(
        ("Skill", f"{skill['name']}, {wording.byline(skill)}"),
        ("Files", ", ".join(map(wording.file_line, skill["files"]))),
        ("Tools", ", ".join(skill["tools"])),
        ("Checks", "" if doubts else "all passed"),
        *more,
    )
    return looks.stacked(
        Group(known, *findings), looks.prose(skill["text"].replace("\r\n", "\n").strip())
    )
