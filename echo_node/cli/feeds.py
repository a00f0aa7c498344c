"""Subscribing to subjects, and reading what matches."""

from collections.abc import Iterator
from contextlib import suppress

import click

from echo_node.base.clock import age
from echo_node.base.permissions import GREEN, ORANGE, YELLOW
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.connection import connect, warn_without_model
from echo_node.cli.output import note, say, table
from echo_node.cli.tips import SHORT_ID, gist
from echo_node.control import views

NO_SUBSCRIPTIONS = 'No subscriptions yet. Try: echo-node sub add "postgres migrations"'

sub = group("sub", Section.TIPS, "Subscribe to the subjects that your feed shows.")


@command(sub, YELLOW)
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@ranges.threshold_option(
    1.2, "Set the threshold, at 0.4 for example. Higher gives fewer and closer tips."
)
@click.option("--automatic", is_flag=True, help="Let the threshold follow the tips again.")
def add(text: tuple[str, ...], threshold: float | None, automatic: bool) -> Iterator[Output]:
    """Subscribe to a subject, or change its threshold."""
    client = connect()
    added = client.subscribe(" ".join(text), threshold=threshold, automatic=automatic)
    said = f"Subscribed to “{added['text']}”, which has {counted(added['tips'], 'tip')} so far."
    yield Output(added, said, f"Read them with `echo-node feed {added['id'][:SHORT_ID]}`.")
    warn_without_model(client)


def _threshold(subscription: views.Subscription) -> str:
    return f"{subscription['threshold']:g}" + " (automatic)" * subscription["automatic"]


def _show_subscriptions(found: list[views.Subscription]) -> None:
    rows = ((s["id"][:SHORT_ID], s["tips"], s["unread"], _threshold(s), s["text"]) for s in found)
    table(("Id", "Tips", "Unread", "Threshold", "Subject"), rows, NO_SUBSCRIPTIONS)


@command(sub, GREEN, _show_subscriptions)
def list_() -> list[views.Subscription]:
    """List subscriptions."""
    return connect().subscriptions()


@command(sub, ORANGE, "Unsubscribed from “{text}”.")
@click.argument("subscription", metavar="SUB_ID")
def rm(subscription: str) -> views.Subscription:
    """Remove a subscription, by id or by its words."""
    return connect().unsubscribe(subscription)


@command(Section.TIPS, GREEN)
@click.argument("subscription", metavar="[SUB_ID]", required=False)
@click.option("--unread", is_flag=True, help="Only tips that are not marked as read.")
@click.option("--newest", is_flag=True, help="Newest first.")
@click.option("--limit", "-n", type=ranges.whole(), metavar="N", help="Only the first N.")
@click.option("--mark-read", is_flag=True, help="Mark the tips shown as read.")
def feed(
    subscription: str | None, unread: bool, newest: bool, limit: int | None, mark_read: bool
) -> Iterator[Output]:
    """Show the tips that match your subscriptions, best first."""
    client = connect()
    found = client.feed(subscription, unread=unread, newest=newest, limit=limit)

    def show() -> None:
        if not found and not client.subscriptions():
            note(NO_SUBSCRIPTIONS)
            return
        rows = (
            ("*" * t["unread"], t["id"][:SHORT_ID], age(t["created"]), t["author_name"], gist(t))
            for t in found
        )
        empty = f"No {'unread ' * unread}tips match. `echo-node watch` shows them as they come."
        table(("", "Id", "Age", "From", "Tip"), rows, empty)
        if not mark_read and any(tip["unread"] for tip in found):
            note("* is unread. `--mark-read` clears the marks.")
        if packs := [pack["name"] for pack in client.packs() if pack["subscriptions"]]:
            note(f"Packs match too: {', '.join(sorted(set(packs)))}. See `echo-node pack list`.")
        if skills := [skill["name"] for skill in client.skills() if skill["subscriptions"]]:
            note(f"Skills match too: {', '.join(sorted(set(skills)))}. See `echo-node skill list`.")

    yield Output(found, show)
    if mark_read:
        client.mark(tip["id"] for tip in found)


def _show_event(event: views.Event) -> None:
    if event["event"] == "ready":
        note("Watching for tips that match your subscriptions. Ctrl-C stops.")
    elif event["event"] == "match":
        tip, subject = event["tip"], event["subject"]
        say(f"{subject} · {one_line(tip['author_name'])} · {tip['id'][:SHORT_ID]}", "cyan")
        say("  " + tip["text"].replace("\n", "\n  "))
    elif event["event"] == "pack":
        pack = event["pack"]
        say(one_line(f"{event['subject']} · {pack['signer_name']} · pack {pack['name']}"), "cyan")
        say("  " + one_line(pack["description"] or pack["version"]))
    elif event["event"] == "skill":
        skill = event["skill"]
        say(
            one_line(f"{event['subject']} · {skill['author_name']} · skill {skill['name']}"), "cyan"
        )
        say("  " + one_line(skill["description"]))


@command(Section.TIPS, GREEN, _show_event)
def watch() -> Iterator[views.Event]:
    """Print matching tips as they arrive."""
    client = connect()
    with suppress(KeyboardInterrupt):
        yield from client.watch()
