"""`pack sync`: a pack of each dependency, in the version that the project uses."""

import os
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.home import Home
from echo_node.base.permissions import ORANGE_CONTENT
from echo_node.base.printable import counted, one_line, some
from echo_node.cli.command import Output, command
from echo_node.cli.connection import connect
from echo_node.cli.output import note, say, stages, table, warn
from echo_node.cli.packs import cogx, untrusted_packs
from echo_node.cli.workspace import fresh_pool
from echo_node.control.pool_views import Synced
from echo_node.control.pool_wording import SOURCES
from echo_node.control.wording import tally
from echo_node.dependencies import freshness, state
from echo_node.pool.overlays.distributions import site_packages
from echo_node.pool.query.targets import Target

SHOWN_BREAKS = 10
MAX_LISTED_MISSING = 5  # If all are missing, more rows would only repeat themselves.
_some = partial(some, most=20)


def _show(found: Synced) -> None:
    listed = sorted(found["dependencies"], key=lambda each: not each["from"])
    rows = (
        (
            each["name"],
            each["version"] or "",
            each["from"] or "missing",
            f"{each['docked']:,}",
            " ".join(filter(None, [each["missing"], *each["notes"]])),
        )
        for each in listed
    )
    empty = f"The code imports nothing that is named in {_some(found['read'])}."
    nothing = "There is no environment, lock file or list of requirements here."
    headings = (
        "Dependency",
        "Version",
        "From",
        "References",
        "Note" * any(e["missing"] or e["notes"] for e in listed),
    )
    is_all_missing = bool(listed) and not listed[0]["from"]
    if is_all_missing and len(listed) > MAX_LISTED_MISSING:
        names = _some([each["name"] for each in listed])
        say(f"None of these is installed or on the mesh: {names}. --json has each one's reason.")
    else:
        table(headings, rows, empty if found["read"] else nothing)
    if counts := Counter(SOURCES[each["from"]] for each in listed):
        say(f"\n{tally(counts)}. Read {_some(found['read'])}.")
    if found["unknown"]:
        say(f"Imported, but in no environment or lock file: {_some(found['unknown'])}.")
    if is_all_missing:
        note("Install them, or name their Python environment with --env, and run `pack sync`.")
    if found["removed"]:
        say(f"Removed, as the project no longer uses them: {_some(found['removed'])}.")
    if found["published"]:
        say(f"Published {counted(len(found['published']), 'pack')}.")
    for each in found["upgrades"]:
        broken, change = each["broken"], "{pack} {old} to {new}".format_map(each)
        if broken or each["may_break"]:
            doubtful = f", and may break {len(each['may_break']):,}" * bool(each["may_break"])
            say(f"\n{one_line(change)} breaks {counted(len(broken), 'use')}{doubtful}.", "yellow")
        for row in broken[:SHOWN_BREAKS]:
            say(
                "  "
                + one_line(f"{Target(row['path'], row['symbol'])}: {row['uses']}: {row['reason']}")
            )
        if len(broken) > SHOWN_BREAKS:
            say(f"  and {len(broken) - SHOWN_BREAKS:,} more.")


def _activated() -> str | None:
    """Return the Python environment of this shell. Conda's base is active in every shell."""
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    return os.environ.get("VIRTUAL_ENV") or (None if is_base else os.environ.get("CONDA_PREFIX"))


@command(cogx, ORANGE_CONTENT, _show)
@click.option(
    "--all/--imported",
    "everything",
    default=None,
    help="Take every dependency, or only what the code imports (the default). It is remembered.",
)
@click.option("--publish", is_flag=True, help="Offer the mesh what was mapped on this machine.")
@click.option(
    "--env",
    "environment",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A Python environment outside the repository. It is remembered.",
)
@click.option("--stop", is_flag=True, help="Stop following this repository. Its packs stay.")
def sync(
    everything: bool | None, publish: bool, environment: Path | None, stop: bool
) -> Synced | Output:
    """Add a pack of each dependency, in the version that the project uses.

    Each is kept, taken from the mesh, or mapped from its installed or cached copy. No package is
    run or downloaded. From then on the node syncs again when a lock file or an environment changes.
    """
    if environment and not site_packages(environment):
        raise EchoError(f"{environment} is no Python environment. Name the folder above its `bin`.")
    pool, client = fresh_pool(), None
    try:
        client = connect()
    except NodeNotRunning:
        if publish:
            raise
    with state.alone(pool.location, lambda: note("Waiting for another sync of this pool.")):
        last = state.load(pool.location)
        before = last.is_followed, last.everything, last.environment, last.activated
        last.is_followed = not stop
        last.everything = last.everything if everything is None else everything
        last.environment = str(environment) if environment else last.environment
        last.activated = _activated() or last.activated
        if before != (last.is_followed, last.everything, last.environment, last.activated):
            last.result = None
            state.save(pool.location, last)
        result = None if stop or publish else freshness.unchanged_result(pool, last, client)
        if not (result or stop):
            from echo_node.dependencies.syncing import Sync  # Slow to import.

            with stages() as progress:
                result = Sync(pool, last, Home(), client, progress).run(publish=publish)
    if client:
        with suppress(EchoError):  # `repos` shows why it does not watch this repository.
            client._synced(pool.root)
    if not result:
        return Output({"followed": False}, "This repository's dependencies are no longer followed.")
    for problem in result["problems"]:
        warn(problem)
    is_lacking = not all(each["from"] for each in result["dependencies"])
    if client and is_lacking and (hint := untrusted_packs(client)):
        note(hint)
    if not client:
        note("No node is running, so the mesh was not asked. `echo-node up` keeps the packs true.")
    return result
