"""Agents on the mesh: starting, focusing and resyncing them, and their approvals."""

from pathlib import Path

import click

from echo_node.base.clock import age
from echo_node.base.permissions import GREEN, ORANGE, ORANGE_GUARDS, RED_TRUST, YELLOW
from echo_node.base.printable import one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.connection import connect
from echo_node.cli.output import fields, note, say, table
from echo_node.control import views
from echo_node.control.wording import byline

task_option = click.option("--task", help="What it is doing. Other members see this.")
focus_option = click.option(
    "--focus",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="A file or symbol that it works with. May be repeated.",
)

agent = group("agent", Section.AGENTS, "See the agents on every machine, and resume paused ones.")


def _show_agent(found: views.StartedAgent) -> None:
    pairs = [("Agent", f"{found['name']} ({found['id']})"), ("State", found["state"])]
    tips = (f"{one_line(tip['text'], 200)} ({byline(tip)})" for tip in found["tips"])
    pairs += [("Focus", "\n".join(found["focus"])), ("Tips", "\n".join(tips))]
    fields(*pairs, ("Brief", found["brief"]))


@command(agent, YELLOW, _show_agent)
@click.argument("name")
@task_option
@focus_option
@ranges.threshold_option(1, "The disturbance that pauses it. Default: 0.7.")
def start(
    name: str, task: str | None, targets: tuple[str, ...], threshold: float | None
) -> views.StartedAgent:
    """Register an agent that has no hooks. It stays until stopped."""
    client = connect()
    return client.start_agent(name, task=task, focus=targets, repo=Path.cwd(), threshold=threshold)


@command(agent, YELLOW, _show_agent)
@click.argument("name")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@task_option
@click.option("--add", is_flag=True, help="Add to its focus, and do not replace it.")
def focus(name: str, targets: tuple[str, ...], task: str | None, add: bool) -> views.StartedAgent:
    """Set the files and symbols that an agent works with."""
    return connect().focus_agent(name, targets, repo=Path.cwd(), task=task, add=add)


def _show_agents(found: list[views.Agent]) -> None:
    rows = (
        (
            *(a["name"], a["node"], a["state"], f"{a['delta']:.2f}", a["repository"] or ""),
            a["task"] or ", ".join(a["focus"]),
        )
        for a in found
    )
    headings = "Agent", "Node", "State", "Delta", "Repository", "Working on"
    table(headings, rows, "None. `echo-node setup claude` connects one.")


@command(agent, GREEN, _show_agents)
def list_() -> list[views.Agent]:
    """List the agents on every machine."""
    return connect().agents()


def _show_disturbance(found: views.Why) -> None:
    line = "{name} is {state}: delta {delta:.2f}, and it pauses from {threshold:.2f}."
    say(line.format_map(found))
    rows = (
        (
            f"{c['weight']:.2f}",
            f"{c['severity']:.1f} {c['kind']}",
            f"{c['proximity']:.2f}",
            c["node"],
            " -> ".join([*c["through"], f"{c['path']}::{c['symbol']}".removesuffix("::")])
            + " (possibly)" * c.get("possible", False)
            + " (it edited this too)" * c["edited_too"],
        )
        for c in found["changes"]
    )
    table(("Weight", "Severity", "Proximity", "Node", "Symbol"), rows, "Nothing disturbs it.")
    if found["changes"]:
        note("delta = 1 - product of (1 - weight), and at most 0.69 unless a weight is 1.")


@command(agent, GREEN, _show_disturbance)
@click.argument("name")
def why(name: str) -> views.Why:
    """Show which changes affect an agent, and how much."""
    return connect().why(name)


@command(agent, GREEN, lambda found: say(found["scene"] or "Nothing has changed under it."))
@click.argument("name")
def resync(name: str) -> views.Resync:
    """Show what has changed under an agent, and let it run again."""
    return connect().resync(name)


@command(agent, ORANGE_GUARDS, "Stopped {name}.")
@click.argument("name")
def stop(name: str) -> views.Agent:
    """Forget an agent."""
    return connect().stop_agent(name)


def _show_rules(found: views.Rules) -> None:
    fields(("Mode", found["mode"]), ("Muted", ", ".join(found["muted"])))


@command(agent, ORANGE_GUARDS, _show_rules)
@click.argument("mode", required=False, type=click.Choice(["pause", "tell", "off"]))
@click.option(
    "--mute",
    multiple=True,
    metavar="BRANCH",
    help="Ignore this branch's changes. `*` matches any text.",
)
@click.option("--unmute", multiple=True, metavar="BRANCH", help="Undo --mute.")
def mode(mode: str | None, mute: tuple[str, ...], unmute: tuple[str, ...]) -> views.Rules:
    """Show or set whether changes pause this repository's agents."""
    return connect().rules(Path.cwd(), mode=mode, mute=mute, unmute=unmute)


def _show_decisions(found: list[views.Decision]) -> None:
    rows = ((age(d["time"]), d["agent"], d["colour"], d["action"], d["reason"]) for d in found)
    headings = "Age", "Agent", "Decision", "Action", "Reason"
    table(headings, rows, "No agent has asked for anything.")


@command(Section.AGENTS, GREEN, _show_decisions)
@ranges.option("--limit", "-n", default=100, help="How many to show.")
def audit(limit: int) -> list[views.Decision]:
    """List what agents asked of the node, and the gatekeeper's decisions."""
    return connect().audit(limit=limit)


@command(Section.AGENTS, RED_TRUST)
@click.argument("request_id", metavar="[ID]", required=False)
@click.option("--deny", is_flag=True, help="Turn it down.")
def approve(request_id: str | None, deny: bool) -> Output:
    """List agents' commands that wait for you, or allow one."""
    if request_id:
        answered = connect().approve(request_id, approved=not deny)
        approved = f"The next try by {answered['agent']} goes through."
        return Output(answered, "It is turned down." if deny else approved)
    found = connect().requests()
    rows = ((r["id"][:8], age(r["time"]), r["agent"], r["command"]) for r in found)
    return Output(found, lambda: table(("Id", "Age", "Agent", "Command"), rows, "Nothing waits."))


@command(Section.AGENTS, ORANGE, json=False)
@click.argument("dialect", metavar="AGENT")
def hook(dialect: str) -> None:
    """What a coding agent calls at each step. `setup` wires it in."""


@command(Section.AGENTS, ORANGE, json=False)
def mcp() -> None:
    """Serve the node's tools over MCP on standard input and output."""
    from echo_node.integrations.mcp.server import serve

    serve(click.get_current_context().find_root().params.get("space"))
