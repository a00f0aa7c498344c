"""Publishing skills, and looking at them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from echo_node.base.clock import age
from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.permissions import GREEN, ORANGE_CONTENT, Colour, Permission
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.connection import connect
from echo_node.cli.output import confirm, fields, note, say, table, warn, will_ask, yes_option
from echo_node.control import Client
from echo_node.control import skill_views as views
from echo_node.control import skill_wording as wording

MAX_FILES_LISTED = 30
UNREAD = Permission(Colour.ORANGE, "It prints instructions that no person may have read.")
COLOURS = {"passed": "green", "suspect": "yellow", "failed": "red"}

skill_argument = click.argument("name")
suspect_option = click.option(
    "--allow-suspect", is_flag=True, help="Take a skill though a check suspects it."
)

skill = group("skill", Section.COLLECTIONS, "Share skills, and install them for your agents.")


def show_verdicts(found: views.SkillDetail) -> None:
    for verdict in found["verdicts"]:
        say(f"{verdict['check']:<11}{verdict['result']}", COLOURS.get(verdict["result"]))
        for finding in verdict["findings"]:
            say(f"  {one_line(finding)}")


def show_skill(found: views.SkillDetail) -> None:
    files = [
        wording.file_line(each)
        for each in sorted(found["files"], key=lambda each: not each["executable"])
    ]
    if len(files) > MAX_FILES_LISTED:
        files[MAX_FILES_LISTED:] = [f"{len(files) - MAX_FILES_LISTED} more, which --json lists"]
    say(found["text"].replace("\r\n", "\n").rstrip() + "\n")
    if not click.get_current_context().params.get("as_json"):
        fields(
            ("Skill", f"{found['name']}, {wording.byline(found)}, {age(found['created'])}"),
            ("Files", "\n".join(files)),
            ("Tools", one_line(", ".join(found["tools"]))),
            ("Copies", "\n".join(map(wording.copy_line, found["copies"]))),
            (
                "Others",
                "\n".join(f"{v['reference']}: {wording.byline(v)}" for v in found["versions"]),
            ),
        )
    say()
    show_verdicts(found)


@command(skill, ORANGE_CONTENT)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--all", "each", is_flag=True, help="Every skill in FOLDER, such as ~/.claude/skills."
)
@click.option("--dry-run", is_flag=True, help="Only check it.")
@suspect_option
@yes_option
def add(
    folder: Path, each: bool, dry_run: bool, allow_suspect: bool, yes: bool
) -> Iterator[Output]:
    """Check a folder with a SKILL.md, and publish it or its next version."""
    client, folder = connect(), folder.parent if folder.name == "SKILL.md" else folder
    if each:
        yield from _add_all(client, folder, dry_run, allow_suspect, yes)
    elif dry_run:
        found = client.add_skill(folder, dry_run=True)
        yield Output(found, lambda: show_verdicts(found))
        _require_passed(found, allow_suspect)
    else:
        found = _add(client, folder, allow_suspect, yes)
        hint = f"On any member: `echo-node skill install {found['name']}`."
        yield Output(found, f"The mesh has {found['name']}, {wording.byline(found)}.", hint)


def _add(client: Client, folder: Path, allow_suspect: bool, yes: bool) -> views.SkillDetail:
    """Names are the whole mesh's, so a person may be about to replace a colleague's skill."""
    if will_ask(yes):
        new = client.add_skill(folder, dry_run=True)
        for old in new["versions"][:1]:
            if old["author"] != new["author"] and new["version"] > old["version"]:
                confirm(f"This replaces {old['name']}, {wording.byline(old)}. Go on?", yes)
    return client.add_skill(folder, allow_suspect=allow_suspect)


def _require_passed(found: views.SkillDetail, allow_suspect: bool) -> None:
    grave = {"failed", *["suspect"] * (not allow_suspect)}
    if checks := [each["check"] for each in found["verdicts"] if each["result"] in grave]:
        raise EchoError(f"It does not pass: {', '.join(checks)}. Mend what those checks name.")


def _add_all(
    client: Client, shelf: Path, dry_run: bool, allow_suspect: bool, yes: bool
) -> Iterator[Output]:
    added, refused = [], []
    if not (folders := sorted(each.parent for each in shelf.glob("[!.]*/SKILL.md"))):
        raise EchoError(f"No folder in {shelf} has a SKILL.md. For one skill, leave out --all.")
    for folder in folders:
        try:
            if dry_run:
                _require_passed(found := client.add_skill(folder, dry_run=True), allow_suspect)
            else:
                found = _add(client, folder, allow_suspect, yes)
            added.append({"name": found["name"], "hash": found["hash"]})
        except NodeNotRunning:
            raise
        except EchoError as error:
            refused.append({"path": str(folder), "reason": str(error)})
            warn(f"{folder}: {error}")
    verb = "would have" if dry_run else "has"
    yield Output(
        {"added": added, "refused": refused},
        f"The mesh {verb} {counted(len(added), 'skill')} from {shelf}.",
    )
    if refused:
        raise EchoError(f"It refuses {counted(len(refused), 'skill')}, for the reasons above.")


def _show_skills(found: Sequence[views.Skill]) -> None:
    rows = (
        (
            *(s["name"], s["version"] or "", s["hash"][: wording.SHORT_HASH], s["author_name"]),
            *(wording.state(s), one_line(s["description"], 100)),
        )
        for s in found
    )
    empty = "No skills. `echo-node skill add FOLDER` publishes one."
    table(("Skill", "Version", "Hash", "From", "State", "Description"), rows, empty)
    if any(each["state"] in ("outdated", "retracted") for each in found):
        note("`echo-node skill update` shows what has changed.")


@command(skill, GREEN, _show_skills)
def list_() -> list[views.Skill]:
    """List the skills of the mesh and of trusted collections."""
    return connect().skills()


@command(skill, UNREAD)
@skill_argument
@click.option("--file", metavar="PATH", help="Print only this file of it.")
def show(name: str, file: str | None) -> Output:
    """Show a skill, its files, and the verdict of each check."""
    found = connect().skill(name, file=file)
    return Output(found, found["text"] if file else lambda: show_skill(found))


@command(skill, GREEN)
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@ranges.results_option()
def search(text: tuple[str, ...], count: int) -> Output:
    """Find skills by their meaning."""
    found = connect().search_skills(" ".join(text), count=count)
    hint = "None is about that. `echo-node collection search` looks further." * (not found)
    return Output(found, (lambda: _show_skills(found)) if found else "", hint)


@command(skill, ORANGE_CONTENT)
@skill_argument
@yes_option
def retract(name: str, yes: bool) -> Output:
    """Have every node erase a skill, or one version as NAME@HASH."""
    confirm(f"Erase {name} on every node?", yes)
    found = connect().retract_skill(name)
    hint = "Followed copies go by themselves, and others with `echo-node skill update`."
    return Output(found, f"Retracted {name}.", hint)
