"""Handing work over to another agent or machine."""

from pathlib import Path

import click

from echo_node.base.clock import age
from echo_node.base.permissions import GREEN, Colour, Permission
from echo_node.cli.command import Group, Output, Section, command
from echo_node.cli.connection import connect
from echo_node.cli.output import confirm, say, table, warn, will_ask, yes_option
from echo_node.control import views, wording

SENDS_PROMPTS = Permission(Colour.ORANGE, "It sends what a person has typed to another machine.")
FOR_ANOTHER = Permission(Colour.ORANGE, "A handoff that waits is for another agent.")


@command(Section.AGENTS, GREEN, cls=Group, flag_permissions={"--to": SENDS_PROMPTS})
@click.option("--to", metavar="NODE", help="Send it to the next agent that starts there.")
@click.option(
    "--note", metavar="TEXT", default="", help="With --to, what to add in your own words."
)
@yes_option
def handoff(to: str | None, note: str, yes: bool) -> Output:
    """Sum up the work here, for another agent or machine."""
    if note and not to:
        raise click.UsageError("--note goes with --to.")
    client = connect()
    if not to:
        return Output(found := client.handoff(Path.cwd()), wording.handoff_text(found))
    if will_ask(yes):
        say(wording.handoff_text(client.handoff(Path.cwd())) + "\n")
        confirm(f"Send this to {to}, without the secrets that screening knows?", yes)
    sent = client.send_handoff(Path.cwd(), to, note=note)
    if (pushing := sent["handoff"] and sent["handoff"]["pushing"]) and not pushing["pushed"]:
        warn(f"A handoff carries no code. Pushed: {wording.pushing_text(pushing)}.")
    said = f"The next agent that starts in this repository on {sent['recipient']} gets it."
    awake = any(peer["connected"] for peer in client.peers())
    hint = "No member is connected, so it leaves this machine once one is." * (not awake)
    return Output(sent, said, hint)


def _show_handoffs(found: list[views.PostedHandoff]) -> None:
    def about(work: views.Handoff | None) -> str:
        return f"{work['repository']} {wording.place_of(work)}" if work else "(encrypted)"

    rows = (
        (h["id"][:8], age(h["time"]), h["sender"], h["recipient"], about(h["handoff"]))
        for h in found
    )
    table(("Id", "Age", "From", "To", "Work"), rows, "No handoff waits for an agent.")


@command(handoff, FOR_ANOTHER, _show_handoffs)
def list_() -> list[views.PostedHandoff]:
    """List the handoffs to and from this node that no agent has taken."""
    return connect().handoffs()


@command(handoff, FOR_ANOTHER, "No agent gets it now, and every node erases it.")
@click.argument("handoff_id", metavar="ID")
def cancel(handoff_id: str) -> views.PostedHandoff:
    """Take back a handoff, or turn one down."""
    return connect().cancel_handoff(handoff_id)
