"""Showing the report of `doctor --self-test`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from echo_node.cli.command import Output
from echo_node.cli.output import fields, note, say, stages, table

if TYPE_CHECKING:
    from echo_node.selftest.report import Report


def run() -> Iterator[Output]:
    from echo_node.selftest import report, steps

    with stages() as advance:
        found = report.run(lambda s: advance(s.name, steps.STEPS.index(s), len(steps.STEPS)))
    yield Output(found, lambda: _show(found))
    if not found["passed"]:
        sys.exit("The self-test failed. Please put this report in a bug report.")
    note("\nNo step failed. The network between machines was not tried: `doctor` checks that.")


def _show(found: Report) -> None:
    fields(("System", found["system"]), *found["versions"].items())
    say()
    rows = (
        (each["step"], each["state"], each["detail"] or f"{each['seconds']:.1f} s")
        for each in found["steps"]
    )
    table(("Step", "State", "Detail"), rows, "")
    for name, lines in found["logs"].items():
        say("\n  ".join([f"\nThe end of the {name} node's log:", *lines]))
