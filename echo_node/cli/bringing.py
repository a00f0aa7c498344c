"""Asking whether to bring this node's tips and packs into the mesh that it joins."""

from collections.abc import Sequence

import click

from echo_node.base.printable import counted, one_line
from echo_node.cli.output import note, will_ask
from echo_node.control import Client
from echo_node.control.wording import versioned

SHOWN = 10
QUESTION = "Bring [a]ll, or [n]one and keep the tips private?"


def ask(client: Client, ticket: str) -> bool:
    """Show what a join would publish, and ask. With nobody to ask, all is brought."""
    if not (will_ask(yes=False) and _would_move(client, ticket)):
        return True
    tips = [
        one_line(tip["text"], 90)
        for tip in client.tips(everything=True)
        if tip["state"] in ("active", "stale", "superseded") and not tip.get("private")
    ]
    packs = [one_line(versioned(pack)) for pack in client.packs() if not pack.get("collection")]
    skills = [
        each["name"] for each in client.skills() if each["version"] and not each["collection"]
    ]
    if not (tips or packs or skills):
        return True
    answer, limit = "l", SHOWN
    while answer == "l":
        note("Every member of that mesh would get:")
        _list(tips, "tip", limit)
        _list(packs, "pack", limit)
        _list(skills, "skill", limit)
        more = " [l] lists them all" * (max(len(tips), len(packs), len(skills)) > limit)
        answers = click.Choice("anl" if more else "an", case_sensitive=False)
        answer = click.prompt(QUESTION + more, type=answers, show_choices=False, err=True)
        limit = len(tips) + len(packs) + len(skills)
    return answer == "a"


def _would_move(client: Client, ticket: str) -> bool:
    """A member's ticket moves nothing, and a node that has peers is refused."""
    from echo_node.protocol.tickets import Ticket

    status = client.status()
    return not status["peers"] and Ticket.decode(ticket).mesh.hex() != status["mesh"]


def _list(items: Sequence[str], noun: str, limit: int) -> None:
    if items:
        note(f"{counted(len(items), noun)}:")
    for item in items[:limit]:
        note(f"  {item}")
    if len(items) > limit:
        note(f"  And {len(items) - limit:,} more.")
