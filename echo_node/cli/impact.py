"""Who is affected by a change, and what two parts of the code have in common."""

from collections import Counter, defaultdict

import click

from echo_node.base.permissions import GREEN
from echo_node.base.printable import counted
from echo_node.cli import ranges
from echo_node.cli.command import Section, command, group
from echo_node.cli.output import fields, note, say, table
from echo_node.cli.workspace import Workspace
from echo_node.control import pool_views
from echo_node.pool.query import impact as walks
from echo_node.pool.query import unread
from echo_node.pool.query.targets import Target

SHOWN = 15
SHOWN_POSSIBLE = 30
MAX_UNFOLDED = 40
INFERRED = " (inferred by a model)"

lattice = group("lattice", Section.POOL, "Find what two parts of the code have in common.", GREEN)


def _name(entry: pool_views.Affected | pool_views.Shared | pool_views.Join) -> str:
    return str(Target(entry["path"], entry["symbol"]))


def _show_radius(found: pool_views.BlastRadius, *, depth: int, mermaid: bool) -> None:
    if mermaid:
        return say(_flowchart(found))
    say(found["target"] + INFERRED * ("inferred" in found), bold=True)
    if found["unread"]:
        say(unread.caveat(found["unread"]))
    if not found["affected"]:
        note("Nothing in the pool is known to use it.")
        return _show_possible(found["possible"])
    say(_tree(found))
    files = {entry["path"] for entry in found["affected"]}
    say(f"\n{counted(len(found['affected']), 'place')} in {counted(len(files), 'file')}.")
    fields(("Tests to run", "\n".join(found["tests"]) or "none found"))
    if found["more"]:
        note(f"There are more beyond --depth {depth}.")
    return _show_possible(found["possible"])


def _show_possible(possible: list[pool_views.Affected]) -> None:
    if possible:
        say(f"\n{counted(len(possible), 'possible use')}, by a name that could not be resolved:")
        rows = (
            (_name(each), each["line"] or "", each["via"] + " (inferred)" * ("inferred" in each))
            for each in possible[:SHOWN_POSSIBLE]
        )
        table(("Where", "Line", "May mean"), rows, "")
    if len(possible) > SHOWN_POSSIBLE:
        say(f"--json has the other {len(possible) - SHOWN_POSSIBLE:,}.")


@command(Section.POOL, GREEN, _show_radius)
@click.argument("target")
@ranges.option("--depth", default=3, most=100, help="How many steps of use to follow.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
def blast_radius(target: str, depth: int) -> pool_views.BlastRadius:
    """Show who is affected if TARGET changes, and the tests to run.

    TARGET is a file, a folder, path::Symbol, path::Class.method, or a symbol's name. In a long
    list, a test file's uses are counted, and --json names each.
    """
    workspace = Workspace()
    return walks.blast_radius(workspace.elements, workspace.find(target, or_inferred=True), depth)


def _tree(found: pool_views.BlastRadius) -> str:
    children, lines = defaultdict[str, list[pool_views.Affected]](list), []
    for entry in found["affected"]:
        children[entry["via"]].append(entry)
    # Tests would bury the code in a large tree, so there each file of them gets one line.
    folded = set(found["tests"]) if len(found["affected"]) > MAX_UNFOLDED else set()

    def draw(parent: str, indent: str) -> None:
        entries = children.pop(parent, [])
        tests = Counter(e["path"] for e in entries if e["path"] in folded and is_leaf(e))
        rows = [(_row(e), _name(e)) for e in entries if tests[e["path"]] < 2 or not is_leaf(e)]
        rows += [(f"{path}  ({count} uses)", "") for path, count in tests.items() if count > 1]
        for number, (text, name) in enumerate(rows, 1):
            branch, stem = ("└─ ", "   ") if number == len(rows) else ("├─ ", "│  ")
            lines.append(indent + branch + text)
            draw(name, indent + stem)

    def is_leaf(entry: pool_views.Affected) -> bool:
        return _name(entry) not in children

    draw(found["target"], "")
    return "\n".join(lines)


def _row(entry: pool_views.Affected) -> str:
    line = f", line {entry['line']}" if entry["line"] else ""
    return f"{_name(entry)}  ({entry['kind']}{line})"


def _flowchart(found: pool_views.BlastRadius) -> str:
    ids = {name: n for n, name in enumerate([found["target"], *map(_name, found["affected"])])}
    lines = ["flowchart RL"]
    for name, number in ids.items():
        name += INFERRED * ("inferred" in found)
        label = "".join(c if c.isalnum() or c in "./:_- " else f"#{ord(c)};" for c in name)
        lines.append(f'  n{number}["{label}"]')
    lines += [f"  n{ids[_name(entry)]} --> n{ids[entry['via']]}" for entry in found["affected"]]
    return "\n".join(lines)


def _show_meet(found: pool_views.Meet) -> None:
    first = [each for each in reversed(found["shared"]) if each["first"]][:SHOWN]
    deepest = [each for each in found["shared"] if each not in first][:SHOWN]
    rows = [("they meet at", *e["depths"], _name(e)) for e in first]
    rows += [("deepest", *e["depths"], _name(e)) for e in deepest]
    table(("", "From A", "From B", "Dependency"), rows, "They share no dependency.")
    if rest := len(found["shared"]) - len(rows):
        note(f"--json has the other {rest:,}.")


@command(lattice, GREEN, _show_meet)
@click.argument("one", metavar="A")
@click.argument("other", metavar="B")
def meet(one: str, other: str) -> pool_views.Meet:
    """Show what both depend on: where they first meet, and the deepest."""
    workspace = Workspace()
    return walks.meet(workspace.elements, workspace.find(one), workspace.find(other))


def _show_join(found: pool_views.Join) -> None:
    say(f"The {found['kind']} {_name(found)}".removesuffix(" /"), bold=True)
    say(found["summary"])


@command(lattice, GREEN, _show_join)
@click.argument("one", metavar="A")
@click.argument("other", metavar="B")
def join(one: str, other: str) -> pool_views.Join:
    """Show the smallest class, file, component or folder that holds both."""
    workspace = Workspace()
    return walks.join(workspace.elements, workspace.find(one), workspace.find(other))
