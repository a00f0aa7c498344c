"""Chat channels: their state, a test message, pairing, tokens, and waiting for an answer."""

from functools import partial

import click

from echo_node.base.clock import age
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE, RED_TRUST
from echo_node.base.printable import counted
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.connection import connect
from echo_node.cli.output import fields, say
from echo_node.control import views
from echo_node.launch.polling import polls

WAIT_S = 100  # Claude Code ends a command after 120.

channel = group(
    "channel", Section.AGENTS, "Get notices in a chat, and answer them there.", RED_TRUST
)
name_argument = click.argument("name")


def _label(account: views.ChatAccount) -> str:
    return "  ".join(dict.fromkeys([account["id"], account["name"]]))


def _show(found: views.ChannelStatus) -> None:
    topics = [each for each in found["send"] if each != "matches"]
    if "matches" in found["send"] and found["subscriptions"]:
        topics.append(f"matches of {', '.join(found['subscriptions'])}")
    accounts = "\n".join(map(_label, found["accounts"]))
    unpaired = f"none. Run `echo-node channel pair {found['name']}`." * (found["kind"] != "apprise")
    counts = [f"{found[key]:,} {key}" for key in ("sent", "waiting", "dropped", "ignored")]
    fields(
        ("Channel", f"{found['name']} ({found['service'] or found['kind']})"),
        ("State", found["state"]),
        ("Problem", found["problem"] or ""),
        ("Sends", ", ".join(topics) or "nothing unasked"),
        ("Paired", accounts or unpaired),
        ("Messages", ", ".join(counts if unpaired else counts[:-1])),
        ("Last sent", age(found["last_sent"]) if found["last_sent"] else ""),
    )


def _show_all(found: list[views.ChannelStatus]) -> None:
    for number, each in enumerate(found):
        if number:
            say()
        _show(each)


@command(channel, GREEN)
def list_() -> Output:
    """Show each channel's state, its queue and its paired accounts."""
    found = connect().channels()
    hint = f"No channels. Add one under [channels] in {Home().config}, and restart the node."
    return Output(found, partial(_show_all, found), "" if found else hint)


@command(channel, ORANGE, "Sent a test message through {name}.")
@name_argument
def test(name: str) -> views.ChannelStatus:
    """Send a test message now."""
    return connect().test_channel(name)


@command(channel, RED_TRUST)
@name_argument
def pair(name: str) -> Output:
    """Make a one-time code that pairs a Telegram or Matrix account."""
    made = connect().pair_channel(name)
    hint = "It works once, for ten minutes. Whoever sends it can publish tips and allow commands."
    return Output(made, made["instructions"], hint)


@command(channel, RED_TRUST, "{name} is no longer heard, and is sent nothing.")
@name_argument
@click.argument("account")
def unpair(name: str, account: str) -> views.ChatAccount:
    """Stop hearing an account, given by its id or its name."""
    return connect().unpair_channel(name, account)


@command(channel, RED_TRUST)
def save_tokens() -> Output:
    """Copy the channels' tokens from this shell to a private file."""
    from echo_node import config
    from echo_node.channels import tokens

    (home := Home()).create()
    if not (channels := config.load(home.config).channels):
        raise EchoError(f"{home.config} has no channels. Add one under [channels] first.")
    names = tokens.save(home, channels)
    text = f"Saved {counted(len(names), 'variable')} in {home.channel_tokens}, for you alone."
    result = {"path": str(home.channel_tokens), "variables": names}
    return Output(result, text, f"The node reads it at its next start: {home.command('restart')}.")


@command(channel, GREEN)
@click.argument("request_id", metavar="ID")
@ranges.option("--seconds", default=WAIT_S, most=3600, help="How long to wait.")
def wait(request_id: str, seconds: int) -> Output:
    """Wait until a held command is answered. Exits 1 unless it is allowed."""
    client = connect()
    for _ in polls(seconds, 0.25):
        match client._request_state(request_id):
            case "allowed":
                text = "The owner has allowed it. Run the very same command again now."
                return Output({"id": request_id, "state": "allowed"}, text)
            case "refused":
                raise EchoError("The owner has refused it. Do not run it.")
    raise EchoError("The owner has not answered yet. Wait again, or go on with other work.")
