"""How the command line and the TUI put skills into words."""

from echo_node.base.clock import age
from echo_node.base.printable import counted, one_line, sized
from echo_node.control import skill_views as views

SHORT_HASH = 8
SPARED = (
    "{} has changes that are in no published version, so it is left as it is. Publish them with "
    "`echo-node skill add`, or move the folder away."
)
ACTIONS = {
    "add": "Install in",
    "update": "Update",
    "keep": "Already in",
    "adopt": "Take over",
    "spare": "Leave",
}


def pinned(skill: views.Skill) -> str:
    """Name this very version, so that what is installed is what was shown."""
    return f"{skill['reference'].partition('@')[0]}@{skill['hash']}"


def byline(skill: views.Skill) -> str:
    who = one_line(skill["author_name"])
    return f"version {skill['version']} ({skill['hash'][:SHORT_HASH]}), from {who}"


def state(skill: views.Skill) -> str:
    notes = ["followed"] * any(copy["follows"] for copy in skill["copies"])
    return ", ".join([skill["state"], *notes, *["contested"] * skill["contested"]])


def file_line(file: views.SkillFile) -> str:
    return f"{file['path']} ({sized(file['size'])}{', executable' * file['executable']})"


def copy_line(copy: views.Copy) -> str:
    problem = f". {copy['problem']}" if copy["problem"] else ""
    return f"{copy['path']} ({copy['state']}{', followed' * copy['follows']}){problem}"


def evidence(draft: views.DraftedSkill) -> list[str]:
    where = f" in {one_line(draft['repository'])}" if draft["repository"] else ""
    runs = (
        f"  {e['run'][:8]}, {age(e['time'])}: {one_line(e['task'], 100)}" for e in draft["evidence"]
    )
    return [f"These steps succeeded in {counted(len(draft['evidence']), 'run')}{where}:", *runs]
