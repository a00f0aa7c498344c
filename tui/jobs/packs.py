"""Syncing a repository's dependencies, and comparing two versions of one."""

import os
from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from textual.suggester import SuggestFromList

from echo_node.base.errors import EchoError
from echo_node.base.printable import counted
from echo_node.control import pool_views, views
from echo_node.control.pool_wording import SOURCES, upgrade_verdict
from echo_node.control.wording import tally, versioned
from echo_node.tui import looks
from echo_node.tui.forms import Form, Pick, entry, repository_pick
from echo_node.tui.state import AppState

SYNCING = "The pool gets a pack of each dependency, in the version in use."
COMPARING = "It shows what the upgrade would break, and changes nothing."
MAX_ROWS = 200  # Of breaks, and of a library's changes.

_CHANGES = {
    "breaking": "breaks callers",
    "removed": "removed",
    "may_break": "may break",
    "compatible": "compatible",
    "added": "added",
}


class SyncDependencies(Form):
    VERB, WORKING = "syncs", "Reading the lock files"

    def __init__(self, state: AppState, roots: list[str]) -> None:
        self._repository = repository_pick(roots)
        self._offer = Pick({"": "keep them on this machine", "--publish": "offer them to the mesh"})
        fields = {"Repository": self._repository, "New packs": self._offer}
        super().__init__(state, "Sync dependencies", fields, SYNCING)

    async def carry_out(self) -> RenderableType:
        words = ["pack", "sync", *filter(None, [self._offer.value])]
        found, notes = await self.run_command(self._repository.value, words)
        return looks.stacked(_synced(found), looks.prose(notes, looks.WARNING))


def _synced(found: pool_views.Synced) -> RenderableType:
    listed = sorted(found["dependencies"], key=lambda each: (not each["from"], -each["docked"]))
    table = Table(box=None, pad_edge=False, header_style=looks.MUTED)
    for heading in ("Dependency", "Version", "Pack", "Uses"):
        table.add_column(heading, overflow="fold", justify="right" if heading == "Uses" else "left")
    for each in listed:
        cells = each["name"], each["version"] or "", SOURCES[each["from"]], f"{each['docked']:,}"
        table.add_row(*map(looks.line, cells))
    notes = {e["name"]: " ".join(filter(None, [e["missing"], *e["notes"]])) for e in listed}
    remarks = [looks.remarked(name, note) for name, note in notes.items() if note]
    summary = tally(Counter(SOURCES[each["from"]] for each in listed))
    if not found["read"]:
        summary = "There is no environment, lock file or list of requirements here"
    known = looks.facts(
        ("Read", ", ".join(found["read"])),
        ("Undeclared", ", ".join(found["unknown"])),
        ("Removed", ", ".join(found["removed"])),
        ("Offered", ", ".join(found["published"])),
    )
    upgrades = (
        _uses("{pack} {old} to {new} ".format_map(each) + verb, rows)
        for each in found["upgrades"]
        for verb, rows in (("breaks", each["broken"]), ("may break", each["may_break"]))
    )
    headline = looks.prose(f"{summary or 'The code imports no dependency'}.", looks.STRONG)
    return looks.stacked(
        headline,
        *upgrades,
        table if listed else None,
        looks.listed("Notes", remarks, MAX_ROWS),
        known,
    )


class ComparePacks(Form):
    VERB, WORKING = "compares", "Comparing"

    def __init__(
        self,
        state: AppState,
        roots: list[str],
        offered: Sequence[views.Pack],
        new: views.Pack | None,
    ) -> None:
        self._old = entry("A dependency's name, or name@version", new["name"] if new else "")
        self._new = entry("name@version, a wheel or a tarball", versioned(new) if new else "")
        self._repository = repository_pick(roots)
        self._old.suggester = self._new.suggester = SuggestFromList(list(map(versioned, offered)))
        fields = {"From": self._old, "To": self._new, "In": self._repository}
        super().__init__(state, "Compare two packs", fields, COMPARING, new["hash"] if new else "")

    async def carry_out(self) -> RenderableType:
        versions = [os.path.expanduser(f.value.strip()) for f in (self._old, self._new)]  # noqa: ASYNC240, PTH111
        if not all(versions):
            raise EchoError("Name the version that you have, and the one that you want to try.")
        found, notes = await self.run_command(self._repository.value, ["pack", "diff"], *versions)
        return looks.stacked(_compared(found), looks.hint(notes))


def _compared(found: pool_views.PackDiff) -> RenderableType:
    style = looks.BAD if found["broken"] else looks.WARNING if found["may_break"] else looks.GOOD
    changes = [
        (words, looks.target(change["path"], change["symbol"]))
        for kind, words in _CHANGES.items()
        for change in found["changes"]
        if change["kind"] == kind
    ]
    return looks.stacked(
        looks.prose(upgrade_verdict(found), f"{looks.STRONG} {style}"),
        _uses("It breaks", found["broken"]),
        _uses("It may break", found["may_break"]),
        looks.section(f"The library's own {counted(len(changes), 'change')}", changes, MAX_ROWS),
    )


def _uses(title: str, uses: Sequence[pool_views.Breakage]) -> Group | None:
    items = [
        looks.remarked(
            looks.target(use["path"], use["symbol"]) + f", line {use['line']}" * bool(use["line"]),
            f"{use['uses']}: {use['reason']}",
        )
        for use in uses
    ]
    return looks.listed(f"{title} {counted(len(uses), 'use')}", items, MAX_ROWS)
