"""Connecting coding agents."""

import difflib

import click

from echo_node import integrations
from echo_node.base.errors import EchoError
from echo_node.base.home import Home, given_home
from echo_node.base.permissions import ORANGE_GUARDS
from echo_node.cli.command import Output, Section, command
from echo_node.cli.output import say, warn, will_ask, yes_option
from echo_node.control import Client
from echo_node.integrations import install
from echo_node.integrations.wired_homes import homes_in


@command(Section.AGENTS, ORANGE_GUARDS)
@click.argument("agent", required=False, type=click.Choice(integrations.having("settings")))
@click.option("--remove", is_flag=True, help="Take it out again.")
@click.option("--dry-run", is_flag=True, help="Only show the change.")
@click.option("--replace", is_flag=True, help="Take the hooks over from another home.")
@yes_option
def setup(agent: str | None, remove: bool, dry_run: bool, replace: bool, yes: bool) -> Output:
    """Connect coding agents to the node.

    An agent gets hooks, the MCP server and a `reflect` command. `git` gets a hook that warns before
    a commit. Without a name, it offers each agent that is installed. One setup serves every space.
    """
    installers = install.installers()
    names = [agent] if agent else [name for name, each in installers.items() if each.is_installed()]
    if not names:
        raise EchoError(
            "No coding agent was found on PATH or by its settings. Install one, or name it: "
            f"{', '.join(installers)}."
        )
    # Plan them all first, so that one malformed file leaves every file untouched.
    plans = {name: install.plan(name, remove=remove) for name in names}
    if not (remove or replace):
        spare_other_homes([edit for edits in plans.values() for edit in edits], dry_run)
    accepted = []
    for name, edits in plans.items():
        title = installers[name].title
        if not agent:
            say(f"{title}:" if edits else f"{title}: nothing to change.", bold=True)
        _show(edits)
        if edits and not dry_run and will_ask(yes):
            question = f"Make this change for {title}?"
            if not click.confirm(question, abort=bool(agent), err=True):
                continue
        accepted.append(name)
        if not dry_run:
            install.apply(name, remove=remove)
    changed = [installers[name] for name in accepted if plans[name]]
    left = _left_to_do(changed) if changed and not (dry_run or remove) else []
    result = {
        "changed": [str(edit.path) for name in accepted for edit in plans[name]],
        "written": bool(changed) and not dry_run,
        "agents": accepted,
        "left_to_do": left,
    }
    text = "Nothing to change." if agent and not changed else ""
    return Output(result, text, "\n- ".join(["What is left for you:", *left]) if left else "")


def spare_other_homes(edits: list[install.Edit], dry_run: bool = False) -> None:
    ours = given_home().first().path.resolve()
    for edit in edits:
        for other in map(Home, homes_in(edit.before) - homes_in(edit.after) - {ours}):
            if other.key.exists() and other.first().path != ours:
                objection = (
                    f"The hooks in {edit.path} serve the node in {other.path}, which would lose "
                    "them. For a second mesh, make a space there with `echo-node space add NAME`: "
                    f"one setup serves all spaces. --replace gives the hooks to {ours}."
                )
                if not dry_run:
                    raise EchoError(f"Nothing was changed. {objection}")
                warn(objection)


def _show(edits: list[install.Edit]) -> None:
    for path, before, after, *_ in edits:
        lines = difflib.unified_diff(
            before.splitlines(), after.splitlines(), str(path), str(path), n=0, lineterm=""
        )
        for line in lines:
            say(line, {"+": "green", "-": "red"}.get(line[:1]))
    for caution in filter(None, (edit.caution for edit in edits)):
        warn(caution)


def _left_to_do(changed: list[install.Installer]) -> list[str]:
    left = [each.afterwards for each in changed if each.afterwards]
    try:
        with Client() as node:
            has_pools = bool(node.repositories())
    except EchoError:
        left.append("Start the node with `echo-node up`, or `echo-node service install`.")
        has_pools = False
    if not has_pools:
        left.append("Run `echo-node map` in each repository that you work in.")
    if any(each.is_wired() for each in changed):
        left.append("Start a new session. `echo-node doctor` then says if the hooks fire.")
    return left
