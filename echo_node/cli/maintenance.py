"""Backing a home up, restoring it and checking it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from echo_node.base import assignments
from echo_node.base.errors import EchoError
from echo_node.base.files import require_folder_of, writing_durably
from echo_node.base.git import is_worktree
from echo_node.base.home import Home, chosen_home
from echo_node.base.permissions import GREEN, ORANGE_GUARDS, Colour, Permission
from echo_node.base.printable import counted, sized
from echo_node.cli.command import Json, Output, Section, command
from echo_node.cli.connection import every_home
from echo_node.cli.output import note, say, stages, warn
from echo_node.launch import background

EXIT_REPAIRABLE = 3
EXIT_NEEDS_A_PERSON = 4

SECRET = "It holds the node's private key: whoever reads it can act as this machine."
RED_KEY = Permission(Colour.RED, "A backup holds the node's private key.")


@command(Section.UPKEEP, RED_KEY)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: str, force: bool, as_json: bool) -> Iterator[Output]:
    """Write the home and its spaces to one file. Nodes may be running.

    A FILE that is a folder gets a file with a dated name, and `-` is standard output.
    """
    from echo_node.daemon import backups

    home, alone = every_home()[0], bool(chosen_home())
    if file == "-":
        if as_json or sys.stdout.isatty():
            raise click.UsageError("A FILE of `-` needs a pipe, and no --json.")
        with stages() as progress:
            backups.write(home, sys.stdout.buffer, progress, alone=alone)
        note(SECRET)
        return
    path = _destination(home, file, force)
    with writing_durably(path) as output, stages() as progress:
        made = backups.write(home, output, progress, alone=alone)
    size = path.stat().st_size
    text = f"Wrote {counted(made.files, 'file')} to {path} ({sized(size)})."
    text += f" It holds the nodes of: {', '.join(made.spaces)}." * home.has_spaces()
    yield Output({"path": str(path), "size": size, **made._asdict()}, text, SECRET)
    if path.stat().st_mode & 0o077:
        warn("This disk keeps no permissions, so other users can read the backup.")
    if any(map(is_worktree, path.parents)):
        warn("The backup lies in a Git repository. Do not commit it.")


def _destination(home: Home, name: str, force: bool) -> Path:
    file = Path(name).resolve()
    if file.is_dir() or name.endswith("/"):
        file /= f"echo-node-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz"
    if file.is_relative_to(home.first().path.resolve()):
        raise EchoError("A backup inside the home would be lost with it. Choose another folder.")
    require_folder_of(file)
    if file.exists() and not (force and file.is_file()):
        raise EchoError(f"{file} exists. Choose another name, or replace a file with --force.")
    return file


def _show_restored(made: Json) -> None:
    is_plain = list(made["spaces"]) == [assignments.DEFAULT]
    what = made["peer_id"] if is_plain else ", ".join(made["spaces"])
    say(f"Restored {what} as it was at {made['created'][:16]} UTC.")
    for kept in made["all_kept"]:
        _note_former_files(kept)
    note("It catches up from its peers. Never run the node that it was copied from too.")


@command(Section.UPKEEP, RED_KEY)
@click.argument("file", type=click.Path(allow_dash=True, dir_okay=False))
@click.option("--replace", is_flag=True, help="Set aside the node that the home has now.")
def restore(file: str, replace: bool) -> Iterator[Output]:
    """Make the home and its spaces what they were at a backup.

    A node that is running stops for a moment. A FILE of `-` is standard input.
    """
    from echo_node.daemon import backups, restoring

    home, alone = every_home()[0], bool(chosen_home())
    if alone or not home.has_spaces():  # Otherwise the backup says which homes it would replace.
        backups.require_room(home, replace)
    with (
        click.open_file(file, "rb") as source,
        backups.unpacked(home, source) as (staged, made),
        ExitStack() as pauses,
    ):
        pairs = restoring.pairs(home, staged, made, alone=alone, replace=replace)
        for warning in restoring.fit_settings(pairs, made):
            warn(warning)
        start = "`echo-node up --all`" if len(pairs) > 1 else pairs[0][1].command("up")
        hint = "" if all(target.owner() for _, target in pairs) else f"Start it with {start}."
        for _, target in pairs:
            pauses.enter_context(background.paused(target))
        kept = [str(k) for part, target in pairs if (k := backups.put_in_place(target, part))]
        result = {**made._asdict(), "kept": next(iter(kept), None), "all_kept": kept}
        if alone:
            peer = made.spaces.get(pairs[0][0].space, made.peer_id)
            result |= {"peer_id": peer, "spaces": {home.space: peer}}
        # This is printed inside the block, since the node may fail to start again.
        yield Output(result, lambda: _show_restored(result), hint)


def _note_former_files(kept: str | None) -> None:
    if kept:
        note(f"The former files are in {kept}. Delete that once all is well.")


def _show_findings(found: Json, *, repair: bool) -> None:
    if not found["findings"]:
        say("The key, the settings, every record and tip, and the packs are sound.")
    has_spaces = every_home()[0].has_spaces()
    for finding in found["findings"]:
        how = ("Repair made" if repair else "With --repair") if finding["automatic"] else "By hand"
        place = f"{finding['space']}, " * has_spaces
        say(f"{place}{finding['part']}: {finding['problem']}", bold=True)
        say(f"  {how}: {finding['repair']}")
    for kept in found["all_kept"]:
        _note_former_files(kept)


@command(Section.UPKEEP, GREEN, _show_findings, flag_permissions={"--repair": ORANGE_GUARDS})
@click.option("--repair", is_flag=True, help="Make the safe repairs. The node stops meanwhile.")
def check(repair: bool) -> Iterator[Json]:
    """Verify the home and its spaces, and say how to repair damage.

    Exits 0 if all is sound or was repaired, 3 if --repair would mend everything, 4 if something
    needs you, and 1 if the check could not be made.
    """
    from echo_node.daemon import folders

    homes = every_home()
    # A space that has never run has nothing to check.
    used = [home for home in homes if folders.has_node(home) or home.restoring.exists()]
    findings, kept = list(_check_assignments(homes[0].first())), []
    for home in used or homes[:1]:
        found, aside = _check(home, repair)
        findings += found
        kept += [str(aside)] if aside else []
    left = [finding for finding in findings if not finding["repaired"]]
    yield {
        "sound": not left,
        "findings": findings,
        "kept": next(iter(kept), None),
        "all_kept": kept,
    }
    if not all(finding["automatic"] for finding in left):
        warn(f"Found {counted(len(left), 'problem')}.")
        sys.exit(EXIT_NEEDS_A_PERSON)
    if left:
        warn(f"Found {counted(len(left), 'problem')}. Run `echo-node check --repair`.")
        sys.exit(EXIT_REPAIRABLE)


def _check(home: Home, repair: bool) -> tuple[list[Json], Path | None]:
    from echo_node.daemon.check import Check

    with stages() as progress:
        examination = Check(home, progress, repair=False)
        findings = examination.run()
        if repair and any(finding.automatic for finding in findings):
            examination = Check(home, progress, repair=True)
            with background.paused(home):  # Again, since the node has written meanwhile.
                findings = examination.run()
    listed = [
        {**finding._asdict(), "repaired": repair and finding.automatic, "space": home.space}
        for finding in findings
    ]
    return listed, examination.kept


def _check_assignments(first: Home) -> Iterator[Json]:
    try:
        if first.has_spaces():
            assignments.read(first.assignments)
    except EchoError as error:
        finding = {
            "part": "spaces",
            "problem": str(error),
            "repair": "Do that, or restore a backup.",
        }
        yield finding | {"automatic": False, "repaired": False, "space": first.space}
