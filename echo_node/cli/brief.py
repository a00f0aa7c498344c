"""What an agent is told when it starts."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

from echo_node.base import stdin
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE_GUARDS, RED_TRUST
from echo_node.base.printable import one_line
from echo_node.cli import ranges
from echo_node.cli.agents import focus_option
from echo_node.cli.command import Group, Section, command
from echo_node.cli.connection import connect
from echo_node.cli.output import note, say, warn
from echo_node.config import preferences
from echo_node.config.preferences import MAX_CHARACTERS
from echo_node.control import Client, views


def _show_brief(found: views.Brief) -> None:
    if "handoff" in found:
        say(found["handoff"] + "\n")
    if found["text"]:
        say(found["text"])
        note(f"{found['tokens']:,} tokens.")
    else:
        note("There is nothing to tell yet. Try `echo-node brief edit` and `echo-node map`.")


@command(Section.LEARNING, GREEN, _show_brief, cls=Group)
@click.option("--task", help="What the work is about.")
@focus_option
@click.option(
    "--budget", type=ranges.whole(), metavar="TOKENS", help="The most to print. Default: 600."
)
def brief(task: str | None, targets: tuple[str, ...], budget: int | None) -> views.Brief:
    """Show what an agent is told when it starts here."""
    return connect().brief(Path.cwd(), task=task, focus=targets, budget=budget)


@command(brief, ORANGE_GUARDS, json=False)
def edit() -> None:
    """Edit your standing preferences, which your agents are given.

    It opens your editor. From a pipe, it takes the new text.
    """
    home = Home()
    home.create()
    old = preferences.read(home)
    text = click.edit(old, extension=".md") if sys.stdin.isatty() else stdin.text()
    if text is None:
        return note("Nothing was changed.")
    if (now := preferences.read(home)) != old:
        note("Another machine has changed them meanwhile. Its new lines are at the end.")
        arrived = (line for line in now.splitlines() if line not in old.splitlines())
        text = preferences.merged(text, "\n".join(arrived))
    preferences.write(home, text)
    with suppress(EchoError), Client() as node:  # A node that is down sees it when it starts.
        if problem := node.share_preferences()["problem"]:
            warn(problem)
    if len(text) > MAX_CHARACTERS:
        raise EchoError(
            f"It is saved, but only its first {MAX_CHARACTERS:,} characters count. Shorten it."
        )
    return say("Saved. `echo-node brief` shows what agents get.")


def _show_sharing(found: views.Sharing, *, members: tuple[str, ...], stop: bool) -> None:
    def names(members: list[views.Named]) -> str:
        return ", ".join(one_line(member["name"]) for member in members)

    if stop:
        say(f"Stopped sharing with {one_line(', '.join(members))}.")
    if found["shared"]:
        say(f"Your preferences are the same here and on {names(found['shared'])}.")
    if found["invited"]:
        accept = f"echo-node brief share {shlex.quote(connect().status()['name'])}"
        say(f"They are offered to {names(found['invited'])}. Accept there with `{accept}`.")
    for member in found["offered"]:
        name = shlex.quote(one_line(member["name"]))
        say(f"{name} offers its own. If that machine is yours: `echo-node brief share {name}`.")
    if not (found["shared"] or found["invited"] or found["offered"]):
        say("Your preferences stay on this machine. `echo-node brief share NODE...` shares them.")
    if found["problem"]:
        warn(found["problem"])


@command(brief, RED_TRUST, _show_sharing)
@click.argument("members", nargs=-1, metavar="[NODE]...")
@click.option("--stop", is_flag=True, help="Stop sharing with them. Each keeps what it has.")
def share(members: tuple[str, ...], stop: bool) -> views.Sharing:
    """Keep your preferences the same on your other machines. Both ends must name each other."""
    if stop and not members:
        raise click.UsageError("Name the members to stop sharing with.")
    client = connect()
    return client.share_preferences(stop=members) if stop else client.share_preferences(members)
