"""Looking at the node. Scripts call `status` often, so this module imports little."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command
from echo_node.cli.connection import connect
from echo_node.cli.output import fields, note, say, warn
from echo_node.control import wording

if TYPE_CHECKING:
    from echo_node.control import views

FOLLOW_POLL_S = 0.2


def show_status(node: views.Status) -> None:
    model = node["model"]
    waiting = f"; {counted(model['pending'], 'tip')} to embed" if model["pending"] else ""
    peers = [
        f"{one_line(peer['name'])} ({'connected' if peer['connected'] else 'not connected'})"
        for peer in node["peers"]
    ]
    home, is_resting = Home(node["home"]), model["state"] == "ready" and not model.get("loaded", 1)
    fields(
        ("Space", home.space if home.has_spaces() else ""),
        ("Node", f"{node['name']}{_role(node)}"),
        ("Id", node["peer_id"]),
        ("Addresses", "\n".join(node["addrs"])),
        ("Peers", "\n".join(peers) or "none"),
        ("Tips", f"{node['tips']:,}"),
        (
            "Model",
            (model["problem"] or model["state"]) + ", and loaded on demand" * is_resting + waiting,
        ),
        ("Dropped", wording.tally(node["dropped"])),
        ("Home", node["home"]),
    )
    if node["problem"]:
        warn(node["problem"])
    elif not peers:
        note(f"{home.command('invite')} adds a machine. {home.command('welcome')} does the rest.")


def _role(node: views.Status) -> str:
    has_rivals = any(peer["admin"] for peer in node["peers"])
    if has_rivals and (rank := node.get("rank")):
        return f" (admin, rank {rank})"
    return " (admin)" if node["admin"] else ""


@command(Section.NODE, GREEN, show_status)
def status() -> views.Status:
    """Show the node's state. Exits 1 unless it is ready."""
    return connect().status()


@command(Section.NODE, GREEN, say)
@ranges.option("--lines", "-n", default=50, least=0, help="How many to show.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing new lines.")
def logs(lines: int, follow: bool) -> Iterator[Output | str]:
    """Show the end of the node's log."""
    path = (home := Home()).log
    if not path.exists():
        raise EchoError(f"There is no log at {path} yet. Start the node with {home.command('up')}.")
    source = _lines_of(path)
    last = deque(iter(source.__next__, None), lines)
    if not follow:
        yield Output(list(last), "\n".join(last))
        return
    with suppress(KeyboardInterrupt):
        yield from last
        while True:
            time.sleep(FOLLOW_POLL_S)
            yield from iter(source.__next__, None)


def _lines_of(log: Path) -> Iterator[str | None]:
    """Yield the log's lines for ever, across rotations, and None whenever there is no new one."""
    with suppress(FileNotFoundError):
        yield from log.with_name(f"{log.name}.1").read_text("utf-8", "replace").splitlines()
    while True:
        with log.open(encoding="utf-8", errors="replace") as file:
            inode, rotated = log.stat().st_ino, False
            while not rotated:
                with suppress(FileNotFoundError):
                    rotated = log.stat().st_ino != inode
                yield from (line.rstrip("\n") for line in file)
                yield None
