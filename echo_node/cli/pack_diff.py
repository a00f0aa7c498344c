"""Trying an upgrade of a dependency."""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import click

from echo_node.base.errors import EchoError
from echo_node.base.permissions import YELLOW
from echo_node.base.printable import counted, one_line
from echo_node.cli.command import command
from echo_node.cli.output import note, say, stages, table, warn
from echo_node.cli.packs import cogx, obtain
from echo_node.cli.workspace import fresh_pool
from echo_node.control.pool_views import Breakage, PackDiff
from echo_node.control.pool_wording import upgrade_verdict
from echo_node.languages import paths
from echo_node.packs import upgrade
from echo_node.packs.format.container import PackFile
from echo_node.packs.releases.finding import is_archive, release_at
from echo_node.packs.releases.mapping import map_release
from echo_node.packs.releases.python import INFO_SUFFIXES
from echo_node.packs.releases.release import Ecosystem, pack_name
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import DOCKED
from echo_node.protocol.keys import Identity
from echo_node.protocol.manifests import NAME

_WORST_FIRST = ("breaking", "removed", "may_break", "compatible", "added")


def _show(found: PackDiff) -> None:
    yours = [row for row in found["broken"] if not paths.root_of(row["path"])]
    others = [row for row in found["broken"] if paths.root_of(row["path"])]
    colour = "red" if found["broken"] else "yellow" if found["may_break"] else "green"
    say(upgrade_verdict(found), colour, bold=True)
    for heading, rows in (("Breaks in your code", yours), ("Breaks in dependencies", others)):
        if rows:
            say()
            table((heading, "Line", "Why"), map(_row, rows), "")
    if found["may_break"]:
        say()
        table(("May break", "Line", "Why"), _by_cause(found["may_break"]), "")
    if click.get_current_context().params["changes"]:
        say()
        changes = sorted(found["changes"], key=lambda change: _WORST_FIRST.index(change["kind"]))
        listed = ((c["kind"], Target(c["path"], c["symbol"]), c["reason"]) for c in changes)
        table(("Change", "Symbol", "Why"), listed, "No interface differs.")
    elif found["changes"]:
        note(f"--changes lists the library's own {counted(len(found['changes']), 'change')}.")


def _row(row: Breakage, more: int = 0) -> tuple[object, ...]:
    where = str(Target(row["path"], row["symbol"])) + f" and {more:,} more" * bool(more)
    return where, row["line"] or "", f"{row['uses']}: {row['reason']}"


def _by_cause(rows: Sequence[Breakage]) -> Iterator[tuple[object, ...]]:
    """Yield one row for each cause in the repository, and one for each in every other pack."""
    groups = defaultdict[tuple[str, ...], list[Breakage]](list)
    for row in rows:
        groups[paths.root_of(row["path"]), row["uses"], row["reason"]].append(row)
    return (_row(first, len(rest)) for first, *rest in groups.values())


def _is_release(text: str) -> bool:
    """A bare name means the mesh's pack, even if a folder here happens to have that name."""
    is_folder = Path(text).is_dir() and ("/" in text or text.endswith(INFO_SUFFIXES))
    return is_folder or (is_archive(Path(text)) and "://" not in text)


def _version(text: str) -> PackFile:
    """Get the pack that a person names, or map a release into one that lasts for this command."""
    if not _is_release(text):
        pack = obtain(text)
        if pack.manifest.overlay:
            raise EchoError(f"{text} holds only an overlay. Name a version of the library itself.")
        return pack
    release, scratch = release_at(Path(text)), tempfile.TemporaryDirectory(prefix="echo-node-")
    output = Path(click.get_current_context().with_resource(scratch), "release.cogx")
    with stages() as progress:
        mapped = map_release(release, output, Identity(os.urandom(32)), progress)
    for path, reason in mapped.skipped.items():
        note(one_line(f"Left out of {release.version}: {path}: {reason}."))
    return mapped.pack


def _undocked(text: str) -> PackFile:
    try:
        return _version(text)
    except EchoError as error:
        if not NAME.fullmatch(text) or _is_release(text) or text.endswith(".cogx"):
            raise
        raise EchoError(
            f"The pool of {Path.cwd()} has no pack {text!r}. `echo-node pack sync` adds its "
            f"dependencies. {error}"
        ) from error


@command(cogx, YELLOW, _show)
@click.argument("old")
@click.argument("new")
@click.option("--changes", is_flag=True, help="List the library's own changes too.")
@click.option("--check", is_flag=True, help="Exit with 1 if anything can be shown to break.")
def diff(old: str, new: str, changes: bool, check: bool) -> Iterator[PackDiff]:
    """Show what an upgrade would break, in your code and in your other dependencies.

    OLD and NEW are each a pack, as for `import`, or a wheel, a tarball or an installed copy. OLD is
    usually the name of a pack in this pool. Nothing is changed.
    """
    pool = fresh_pool()
    spellings = (old, *(pack_name(ecosystem, old) for ecosystem in get_args(Ecosystem)))
    with pool.reading() as elements:
        name = next((each for each in spellings if elements.hash(DOCKED.key(each))), None)
    before, after = None if name else _undocked(old), _version(new)
    name = name or (before or after).manifest.name
    if after.manifest.name != name:
        warn(one_line(f"This tries {after.manifest.name} in the place of {name}."))
    with stages() as progress:
        found = upgrade.diff(pool, name, before, after, progress)
    yield found
    if check and found["broken"]:
        sys.exit(f"The upgrade would break {counted(len(found['broken']), 'use')}.")
