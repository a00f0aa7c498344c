"""Installing skills where agents look for them, updating them, and removing them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import click

from echo_node import integrations
from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.git import git_lines
from echo_node.base.permissions import ORANGE_GUARDS
from echo_node.cli.command import Output, command
from echo_node.cli.connection import connect
from echo_node.cli.output import note, say, warn, will_ask, yes_option
from echo_node.cli.skills import show_skill, show_verdicts, skill, skill_argument, suspect_option
from echo_node.control import Client
from echo_node.control import skill_views as views
from echo_node.control import skill_wording as wording

F = TypeVar("F", bound=Callable[..., object])

AGENTS = [name for name in integrations.having("settings") if name != "git"]
STAYS = "{} is yours, or has your edits, so it stays."

follow_option = click.option(
    "--follow/--no-follow", default=None, help="Take its updates without asking, if they pass."
)


def place_options(function: F) -> F:
    agent = click.option(
        "--agent",
        "agents",
        multiple=True,
        type=click.Choice(AGENTS),
        help="Only for this agent. May be repeated.",
    )
    repo = click.option("--repo", is_flag=True, help="For this repository, and not for the user.")
    return agent(repo(function))


def _folders(agents: Sequence[str], in_repository: bool) -> list[str]:
    from echo_node.integrations.install import installers

    top = git_lines(Path.cwd(), "rev-parse", "--show-toplevel") if in_repository else []
    if in_repository and not top:
        raise EchoError(
            "This folder is in no Git repository. Run this in one, or leave out --repo."
        )
    root = Path(top[0]).resolve() if top else None
    folders = [f.absolute() for name in agents if (f := installers()[name].skills_folder(root))]
    if stray := next((f for f in folders if root and not f.resolve().is_relative_to(root)), None):
        raise EchoError(f"{stray} is a link that leads out of the repository. Make it a folder.")
    return list(map(str, folders))


def _present() -> list[str]:
    from echo_node.integrations.install import installers

    return [name for name in AGENTS if installers()[name].is_installed()] or AGENTS


def _show_plan(plan: views.Installed) -> None:
    found, steps = plan["skill"], plan["steps"]
    if any(step["action"] == "add" for step in steps):
        show_skill(found)
    else:
        say(f"{found['name']}, {wording.byline(found)}", bold=True)
        show_verdicts(found)
    for diff in dict.fromkeys(step["diff"] for step in steps if step["action"] == "update"):
        say()
        for line in diff.split("\n"):
            say(line, {"+": "green", "-": "red"}.get(line[:1]))
    say()
    for step in steps:
        say(f"{wording.ACTIONS[step['action']]} {step['path']}")


def _agrees(question: str, yes: bool) -> bool:
    """A skill instructs agents, so without a terminal nothing but --yes is consent."""
    if not (yes or will_ask(yes)):
        raise EchoError("Nothing was changed. Read it first, and then add --yes.")
    return yes or click.confirm(question, err=True)


def _install(
    client: Client, name: str, into: list[str], follow: bool | None, allow_suspect: bool, yes: bool
) -> views.Installed | None:
    """Show a skill or its changes, ask, and install the very version that was shown."""
    plan = client.install_skill(name, into, allow_suspect=allow_suspect, dry_run=True)
    actions = {step["action"] for step in plan["steps"]}
    if changes := bool(follow or actions - {"keep", "spare"}):
        _show_plan(plan)
    if plan["objection"]:
        raise EchoError(plan["objection"])
    if changes and not _agrees("Go on?", yes):
        return None
    shown = wording.pinned(plan["skill"])
    done = client.install_skill(shown, into, follow=follow, allow_suspect=allow_suspect)
    if follow is None and _followed(plan) - _followed(done):
        note("It is no longer followed, since that would bring the newest version back.")
    return done


def _followed(state: views.Installed) -> set[str]:
    return {copy["path"] for copy in state["skill"]["copies"] if copy["follows"]}


def _spared(done: views.Installed) -> list[str]:
    return [
        wording.SPARED.format(step["path"]) for step in done["steps"] if step["action"] == "spare"
    ]


@command(skill, ORANGE_GUARDS)
@skill_argument
@place_options
@follow_option
@suspect_option
@click.option("--dry-run", is_flag=True, help="Only show it, and where it would go.")
@yes_option
def install(
    name: str,
    agents: Sequence[str],
    repo: bool,
    follow: bool | None,
    allow_suspect: bool,
    dry_run: bool,
    yes: bool,
) -> Iterator[Output]:
    """Show a skill, and put it where agents look.

    With no --agent, it is for each one that is installed here.
    """
    into = _folders(agents or _present(), repo)
    if dry_run:
        plan = connect().install_skill(name, into, allow_suspect=allow_suspect, dry_run=True)
        yield Output(plan, lambda: _show_plan(plan), plan["objection"] or "")
        return
    if not (done := _install(connect(), name, into, follow, allow_suspect, yes)):
        raise click.Abort
    if done["paths"]:
        said = f"{done['skill']['name']} is in {' and '.join(done['paths'])}."
        yield Output(done, said, "Agents find it when they next start.")
    if spared := _spared(done):
        raise EchoError("\n".join(spared))


@command(skill, ORANGE_GUARDS)
@click.argument("name", required=False)
@follow_option
@suspect_option
@yes_option
def update(
    name: str | None, follow: bool | None, allow_suspect: bool, yes: bool
) -> Iterator[Output]:
    """Show what has changed in installed skills, and update them."""
    client, result = connect(), {"paths": list[str](), "removed": [], "waiting": []}
    for each in _installed(client, name):
        try:
            _update(client, each, follow, allow_suspect, yes, result)
        except NodeNotRunning:
            raise
        except EchoError as error:
            warn(str(error))
            result["waiting"].append(each["name"])
    said = [
        *(f"Updated {e}." for e in result["paths"]),
        *(f"Removed {e}." for e in result["removed"]),
    ]
    yield Output(result, "\n".join(said) or "Nothing to update." * (not result["waiting"]))
    if waiting := ", ".join(dict.fromkeys(result["waiting"])):
        raise EchoError(f"Left unchanged, for the reasons above: {waiting}.")


def _installed(client: Client, name: str | None) -> list[views.Skill]:
    every = [each for each in client.skills() if each["copies"]]
    if name is None:
        return every
    if not (chosen := [each for each in every if name == each["name"]]):
        chosen = [each for each in every if name == each["reference"]]
        chosen = [each | {"contested": False} for each in chosen]
    if not chosen:
        raise EchoError(f"{name!r} is not installed. See `echo-node skill list`.")
    return chosen


def _update(
    client: Client,
    found: views.Skill,
    follow: bool | None,
    allow_suspect: bool,
    yes: bool,
    result: dict[str, list[str]],
) -> None:
    def folders_of(*states: str) -> list[str]:
        return [str(Path(c["path"]).parent) for c in found["copies"] if c["state"] in states]

    name = found["name"]
    if into := folders_of("retracted"):
        say(f"{name} has been retracted.", bold=True)
        if _agrees("Remove it?", yes):
            result["removed"] += (gone := client.remove_skill(name, into=into))["paths"]
            for path in gone["spared"]:
                note(STAYS.format(path))
    if not found["version"]:
        return note(f"{name} is no longer published.") if not into else None
    if found["contested"] and folders_of("outdated"):
        raise EchoError(
            f"Two members have changed {name} at the same time. For {wording.byline(found)}, run "
            f"`echo-node skill update {found['reference']}`."
        )
    into = folders_of("outdated", "edited", *["installed"] * (follow is not None))
    if into and (done := _install(client, found["reference"], into, follow, allow_suspect, yes)):
        result["paths"] += (step["path"] for step in done["steps"] if step["action"] == "update")
        # An edited copy is behind only if there is a version that it has not had.
        behind = any(c["state"] == "edited" and c["hash"] != found["hash"] for c in found["copies"])
        if behind:
            raise EchoError("\n".join(_spared(done)))
    return None


@command(skill, ORANGE_GUARDS)
@skill_argument
@place_options
def remove(name: str, agents: Sequence[str], repo: bool) -> Output:
    """Delete the installed copies of a skill, but for those that you made or edited."""
    into = _folders(agents or AGENTS, repo) if agents or repo else None
    done = connect().remove_skill(name, into=into)
    left = (STAYS.format(path) for path in done["spared"])
    return Output(done, "\n".join([*(f"Removed {path}." for path in done["paths"]), *left]))
