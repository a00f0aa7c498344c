"""Finding out why something does not work."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import click

from echo_node.base.clock import age
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN
from echo_node.base.printable import counted
from echo_node.cli import self_test
from echo_node.cli.command import Output, Section, command
from echo_node.cli.connection import every_home
from echo_node.cli.output import say, table
from echo_node.control import Client, NodeNotRunning, collection_wording, views, wording
from echo_node.integrations import install
from echo_node.mesh import local_network
from echo_node.spaces import ports, records

MAX_CLOCK_ERROR_S = 120

_LOCAL_NETWORK = "network"
_LOST_COMMITS = (
    "Before 3.51.3, a rare fault can lose a count of the language model's use. Tips and pools are "
    "safe. A newer Python usually brings a newer SQLite."
)
_FORMAT_CHANGED = "The agent's format may have changed, so upgrade echo-node."
_OLD_JUDGE = (
    "Removals, renames and signatures pause agents both ways. But it neither sends nor hears "
    "additions, diffs, libraries' changes or the newer languages, and it causes needless pauses."
)
_OLD_RULES = (
    "An earlier release keeps purged text on its disk, can lose tips when it revokes or leaves, "
    "and needs an upgraded admin to confirm each departure."
)


Finding = tuple[str, Literal["ok", "note", "problem"], str]  # The check, its state, and a detail.


def _problem_or_ok(check: str, problem: str | None, fine: str, prefix: str = "") -> Finding:
    return check, "problem" if problem else "ok", prefix + (problem or fine)


def _examine(home: Home, client: Client, activity: views.HookActivity) -> Iterator[Finding]:
    status, diagnosis = client.status(), client.diagnosis()
    if client.outdated():
        yield "node", "problem", f"It runs older code. Run {home.command('restart')}."
    else:
        version = f"{status['name']}, version {status['version']}"
        yield _problem_or_ok("node", status["problem"], version)
    model = status["model"]
    yield _problem_or_ok("model", model["problem"], model["state"])

    yield from _examine_database(diagnosis)

    wrong = {n: s for n, s in diagnosis["clock_offsets_s"].items() if abs(s) > MAX_CLOCK_ERROR_S}
    for name, seconds in wrong.items():
        cause = f"That of {name} differs from ours by {abs(seconds):.0f} s"
        yield "clock", "problem", f"{cause}, so ages are shown wrong. Turn on network time on both."
    if not diagnosis["clock_offsets_s"]:
        yield "clock", "note", "There is no peer to compare it with."
    elif not wrong:
        yield "clock", "ok", "It agrees with the peers'."

    if status["state"] == "active":  # Otherwise no peer lets it in, and its own row has said why.
        yield from _examine_peers(status["peers"])
    yield from _examine_membership(status, diagnosis)
    if not status["peers"]:
        yield "peers", "note", f"None. {home.command('invite')} adds a machine."
    if not diagnosis["mdns"]:
        yield "mDNS", "note", "It is off, by the settings or by ECHO_NODE_LOOPBACK."
    elif problem := diagnosis.get("mdns_problem"):
        cure = "Another program may hold UDP port 5353. Or list members in `network.peers`."
        yield "mDNS", "problem", f"It is not working {problem}. {cure}"
    else:
        seen = diagnosis["mdns_sightings"]
        detail = f"It has seen {counted(seen, 'node')}. It does not cross a VPN."
        yield "mDNS", "ok" if seen else "note", detail

    for held in [] if client.outdated() else client.collections():
        state = collection_wording.state(held)
        yield _problem_or_ok("collections", held["problem"], state, f"{held['name']}: ")

    yield from () if client.outdated() else _examine_channels(home, client.channels())

    for each in (repositories := client.repositories()):
        yield _problem_or_ok("pools", each["problem"], "watched", f"{each['path']}: ")
    if not repositories:
        yield "pools", "note", "None. Run `echo-node map` in a repository."
    for root, name in activity["unindexed"].items():
        yield "pools", "problem", f"{name} works in {root}. Run `echo-node map` there."

    yield from () if client.outdated() else map(_examine_watch, client.watched_files())

    if unlogged := activity.get("audit_problem"):  # A node that runs older code has neither.
        yield "audit", "problem", unlogged
    if unsaved := activity.get("state_problem"):
        yield "agents", "problem", unsaved
    for name in activity.get("older_nodes", []):
        yield "agents", "note", f"Upgrade echo-node on {name}. {_OLD_JUDGE}"
    for name in activity.get("newer_nodes", []):
        cause = f"{name} announces changes that this release does not understand in full."
        yield "agents", "note", f"Upgrade echo-node on this machine. {cause}"


def _examine_peers(peers: list[views.Peer]) -> Iterator[Finding]:
    for peer in peers:
        problem = None if peer["connected"] else peer["problem"] or "not connected"
        way = f" through {peer['through']}" if peer.get("through") else ""
        yield _problem_or_ok("peers", problem, f"connected{way}", f"{peer['name']}: ")
    if cure := local_network.cure(peer["problem"] for peer in peers):
        yield _LOCAL_NETWORK, "note", cure


def _examine_watch(watch: views.WatchedFile) -> Finding:
    """A hindrance is only a note, since a watch waits by design on another branch."""
    hindrance = watch["problem"]
    return "rules", "note" if hindrance else "ok", f"{watch['path']}: {hindrance or 'watched'}"


def _examine_channels(home: Home, channels: list[views.ChannelStatus]) -> Iterator[Finding]:
    for each in channels:
        name = each["name"]
        yield _problem_or_ok("channels", each["problem"], each["state"], f"{name}: ")
        if each["kind"] != "apprise" and not each["accounts"]:
            cure = f"Run {home.command(f'channel pair {name}')}."
            yield "channels", "note", f"{name}: No account is paired, so it sends nothing. {cure}"
        if each["dropped"]:
            yield (
                "channels",
                "note",
                f"{name}: It has dropped {counted(each['dropped'], 'message')}.",
            )


def _examine_hooks(activities: list[views.HookActivity]) -> Iterator[Finding]:
    """One set of hooks serves all spaces, so a hook works if it has reached any of them."""
    for agent, installer in install.installers().items():
        if (is_wired := installer.is_wired()) is None:
            continue
        if fired := max(activity["fired"].get(agent, "") for activity in activities):
            yield agent, "ok", f"Its hook last fired at {fired[:16]} UTC ({age(fired)})."
            if installer.is_outdated():
                yield (
                    agent,
                    "note",
                    f"It lacks some hooks. Run `echo-node setup {agent}` again.",
                )
        elif is_wired:
            cure = f"Start a new session. {installer.afterwards}"
            yield agent, "problem", f"Its hook has never fired. {cure}"
        else:
            yield agent, "note", f"Not set up. If you use it, run `echo-node setup {agent}`."
    for each in (each for activity in activities for each in activity.get("unknown", [])):
        times = f"{counted(each['count'], 'time')}, last at {each['last'][:16]} UTC"
        yield each["agent"], "note", f"Its hook ignored {each['what']} ({times}). {_FORMAT_CHANGED}"


def _examine_database(diagnosis: views.Diagnosis) -> Iterator[Finding]:
    version = sqlite3.sqlite_version_info
    if version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45):
        yield "SQLite", "ok", sqlite3.sqlite_version
    else:
        yield "SQLite", "note", f"{sqlite3.sqlite_version}. {_LOST_COMMITS}"
    if diagnosis.get("erasure_waits"):
        detail = "Erased text stays in node.db while another program reads that file. Close it."
        yield "erasure", "problem", detail


def _examine_membership(status: views.Status, diagnosis: views.Diagnosis) -> Iterator[Finding]:
    """A node that still runs an earlier release gives none of these fields."""
    if outdated := [peer["name"] for peer in status["peers"] if peer.get("outdated")]:
        yield "members", "note", f"Upgrade echo-node on {', '.join(outdated)}. {_OLD_RULES}"
    for peer in status["peers"]:
        if peer.get("duplicated"):
            yield "members", "problem", wording.DUPLICATED.format(peer["name"])
    for name in diagnosis.get("readmitted", []):
        cause = f"{name} is a member, though an admin that has since gone revoked it."
        yield "members", "note", f"{cause} If it should be out, run `echo-node revoke {name}`."


def _examine_spaces(first: Home) -> Iterator[Finding]:
    try:
        rows, names = records.read(first), [home.space for home in first.all()]
        for row in rows:
            if row.space not in names:
                cause = f"{row.path} is assigned to {row.space}, which no longer exists."
                yield "spaces", "problem", f"{cause} Run `echo-node space use NAME` there."
            elif not Path(row.path).exists():
                cure = "If it has moved, run `space use` there. If not, `space forget PATH`."
                yield "spaces", "note", f"{row.path}, of {row.space}, is gone. {cure}"
        yield "spaces", "ok", f"Commands here go to {Home().space}."
    except EchoError as error:
        yield "spaces", "problem", str(error)


def _examine_home(home: Home, activities: list[views.HookActivity]) -> Iterator[Finding]:
    others = ports.of_others(home)
    for port in others.keys() & ports.recorded(home):
        cure = f"Change one of the two in {home.config}."
        yield "port", "problem", f"The space {others[port]} has port {port} too. {cure}"
    try:
        with Client(home.path) as client:
            activities.append(activity := client.hook_activity())
            yield from _examine(home, client, activity)
    except NodeNotRunning as error:
        yield "node", "problem", f"{error} If that fails, run `echo-node check`."


@command(Section.AGENTS, GREEN)
@click.option(
    "--self-test",
    "is_self_test",
    is_flag=True,
    help="Try two throw-away nodes instead, and print a report without private data.",
)
def doctor(is_self_test: bool) -> Iterator[Output]:
    """Find out why something does not work."""
    yield from self_test.run() if is_self_test else _examine_all()


def _show(rows: Sequence[tuple[str, str, str, str]], has_spaces: bool) -> None:
    """The Local Network's cure follows the table, which would break its commands into lines."""
    start = 0 if has_spaces else 1
    headings = ("Space", "Check", "State", "Detail")[start:]
    table(headings, (row[start:] for row in rows if row[1] != _LOCAL_NETWORK), "")
    for cure in {detail for _, check, _, detail in rows if check == _LOCAL_NETWORK}:
        say(f"\n{cure}", "yellow")


def _examine_all() -> Iterator[Output]:
    homes, activities = every_home(), list[views.HookActivity]()
    has_spaces = homes[0].has_spaces()
    rows = [(home.space, *each) for home in homes for each in _examine_home(home, activities)]
    rows += [("", *each) for each in (_examine_spaces(homes[0].first()) if has_spaces else ())]
    rows += [("", *each) for each in (_examine_hooks(activities) if activities else ())]
    listed = [
        {"check": check, "state": state, "detail": detail, "space": space or None}
        for space, check, state, detail in rows
    ]
    yield Output(listed, lambda: _show(rows, has_spaces))
    if problems := sum(state == "problem" for _, _, state, _ in rows):
        sys.exit(f"Found {counted(problems, 'problem')}.")
