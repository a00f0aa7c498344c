"""A mesh of three real nodes and a stranger, on loopback and in a scratch folder."""

import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from itertools import cycle

import click

from echo_node.base.home import Home
from echo_node.base.permissions import ORANGE
from echo_node.base.printable import counted, one_line
from echo_node.cli.command import Output, Section, command
from echo_node.cli.output import at_terminal, note, say, warn
from echo_node.control import Client, EchoError, views
from echo_node.scratch import shop
from echo_node.scratch.nodes import scratch_homes, start_nodes, wait_for

SUBJECTS = {
    "laptop": "postgres migrations and locks",
    "studio": "flaky tests",
    "vm": "docker images and builds",
}
STRANGER, STRANGERS_SUBJECT, COLLECTION = "stranger", "database locks", "postgres"
MODEL_PATIENCE_S = 600

Matches = queue.Queue[tuple[str, views.Event]]


@command(Section.EXPLORE, ORANGE)
@click.option("--tui", "with_tui", is_flag=True, help="Then look around them in the TUI.")
def demo(with_tui: bool) -> Output:
    """Watch tips spread, a stranger follow, and an agent pause, on throw-away nodes."""
    if with_tui and not at_terminal():
        raise EchoError("The TUI needs a terminal. Leave out --tui.")
    note("Starting four nodes on loopback. The first run downloads a 90 MB model.")
    with stage() as (nodes, homes, published):
        feeds = {name: [tip["text"] for tip in nodes[name].feed()] for name in SUBJECTS}
        followed = [entry["text"] for entry in nodes[STRANGER].entries(COLLECTION)]
        if with_tui:
            from echo_node.tui.app import EchoApp

            EchoApp(homes["laptop"].path).run()
        resync = nodes["vm"].resync("checkout")
        say(f"\n{resync['scene']}\n")
        say(f"Having seen that, checkout is {nodes['vm'].why('checkout')['state']} again.", "green")
    counts = ", ".join(f"{name} {len(feed)}" for name, feed in feeds.items())
    return Output(
        {"tips": published, "feeds": feeds, "followed": followed, "resync": resync},
        f"\nEach member holds all {counted(published, 'tip')}. In their feeds: {counts}.",
        "The nodes and their folder are gone. Start your own with `echo-node up`.",
    )


@contextmanager
def stage() -> Iterator[tuple[dict[str, Client], dict[str, Home], int]]:
    """Run the demo until an agent is paused, then yield the nodes, their homes and a tip count."""
    with scratch_homes((*SUBJECTS, STRANGER)) as homes, ExitStack() as stack:
        start_nodes(homes)
        nodes = {name: stack.enter_context(Client(home.path)) for name, home in homes.items()}
        _pair(members := {name: nodes[name] for name in SUBJECTS})
        matches: Matches = queue.Queue()
        for name, node in members.items():
            node.subscribe(SUBJECTS[name])
            say(f"{name} subscribes to “{SUBJECTS[name]}”.")
            _listen(name, stack.enter_context(Client(homes[name].path)), matches)
        say()
        published = _publish(members, matches)
        _go_public(nodes["laptop"], nodes[STRANGER])
        _disturb(nodes, homes)
        yield nodes, homes, published


def _pair(nodes: dict[str, Client]) -> None:
    founder, *others = nodes
    for name in others:
        nodes[name].join(nodes[founder].invite()["ticket"])
        say(f"{name} joins with a ticket from {founder}.")
    wait_for(
        "the model",
        lambda: all(node.status()["model"]["state"] != "loading" for node in nodes.values()),
        MODEL_PATIENCE_S,
    )
    if problem := nodes[founder].status()["model"]["problem"]:
        warn(problem)


def _listen(name: str, client: Client, matches: Matches) -> None:
    events = client.watch()
    next(events)

    def forward() -> None:
        with suppress(EchoError):
            for event in events:
                if event["event"] == "match":
                    matches.put((name, event))

    threading.Thread(target=forward, daemon=True).start()


def _publish(nodes: dict[str, Client], matches: Matches) -> int:
    lines = resources.files("echo_node.cli").joinpath("demo.md").read_text("utf-8").splitlines()
    texts = [line.removeprefix("- ") for line in lines if line.startswith("- ")]
    published: list[views.AddedTip] = []
    for text, author in zip(texts, cycle(nodes), strict=False):
        published.append(nodes[author].add_tip(text))
        say(f"{author:>6} writes: {one_line(text, 64)}")
        wait_for(
            "the tip", lambda: {n.status()["tips"] for n in nodes.values()} == {len(published)}
        )
        with suppress(queue.Empty):
            while True:
                name, event = matches.get(timeout=0.1)
                say(f"{'':15}→ in the feed of {name} ({event['score']:.2f})", "green")
    return len(published)


def _go_public(laptop: Client, stranger: Client) -> None:
    """Publish one feed as a collection, which a node outside the mesh follows by its link."""

    def is_followed(tip: views.Tip) -> bool:
        return any(entry["hash"] == tip["id"] for entry in stranger.entries(COLLECTION))

    def is_embedded() -> bool:
        model = stranger.status()["model"]
        return not model["pending"] or model["state"] == "unavailable"

    *tips, last = laptop.feed()
    link = laptop.create_collection(COLLECTION, licence="CC-BY-4.0")["link"]
    for tip in tips:
        laptop.add_entry(COLLECTION, tip=tip["id"])
    say(f"\nlaptop puts {counted(len(tips), 'tip')} in a collection, and hands out its link.")
    stranger.subscribe(STRANGERS_SUBJECT)
    stranger.follow(link)
    say(f"A stranger, who is no member, follows it and subscribes to “{STRANGERS_SUBJECT}”.")
    laptop.add_entry(COLLECTION, tip=last["id"])
    say(f"laptop   adds: {one_line(last['text'], 64)}")
    wait_for("the stranger", lambda: is_followed(last) and is_embedded())
    held, found = len(stranger.tips(everything=True)), len(stranger.feed())
    say(f"{'':15}→ the stranger has those {held} tips and no other, {found} in its feed", "green")


def _disturb(nodes: dict[str, Client], homes: dict[str, Home]) -> None:
    """Two clones of one repository: agents work in one, and the other gets a breaking edit."""
    folder = homes["laptop"].path.parent
    laptop, vm = folder / "shop-on-laptop", folder / "shop-on-vm"
    shop.create(laptop, vm)
    for name, root in (("laptop", laptop), ("vm", vm)):
        shop.have_mapped(root, homes[name], nodes[name])
    say()
    for name, file in (("checkout", "app.py"), ("styling", "page.py")):
        nodes["vm"].start_agent(name, focus=[file], repo=vm)
        say(f"On vm, the agent {name} works on {file}.")
    shop.break_connect(laptop)
    say("On laptop, someone gives db.py's connect() a new parameter, and commits nothing.")
    wait_for("the pause", lambda: any(a["state"] == "paused" for a in nodes["vm"].agents()))
    say(" and ".join(f"{a['name']} is {a['state']}" for a in nodes["vm"].agents()) + ".", "yellow")
