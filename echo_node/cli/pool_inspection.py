"""Looking into a pool, checking it and repairing it."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.permissions import GREEN, ORANGE, YELLOW
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.output import fields, note, say, stages, table, warn
from echo_node.cli.pool import figure_fields
from echo_node.cli.workspace import Workspace, open_pool, pool_location
from echo_node.control import pool_views, wording
from echo_node.languages import paths
from echo_node.pool.maintenance.repair import groom as groom_pool
from echo_node.pool.maintenance.verify import verify as verify_pool
from echo_node.pool.query import provenance
from echo_node.pool.store.elements import SOURCE, split_key

SHOWN = 10
SHORT_HASH = 10

pgc = group("pgc", Section.POOL, "Look into a repository's map, verify it and repair it.")


def _few(lines: Sequence[str], everything: bool = False) -> str:
    shown = list(lines if everything else lines[:SHOWN])
    return "\n".join(shown + [f"and {len(lines) - len(shown):,} more"] * (len(lines) > len(shown)))


def _show_status(found: pool_views.PoolStatus, *, everything: bool) -> None:
    skipped = "\n".join(f"{path} ({why})" for path, why in found["skipped_files"].items())
    kinds = Counter(split_key(each["element"])[0] for each in found["stale"])
    causes = [f"{each['element']}, since it read {each['because']}" for each in found["stale"]]
    tally = [f"at most {wording.tally(kinds)}"] if kinds else []
    broken = [f"{path}: {', '.join(names)}" for path, names in found["broken"].items()]
    fields(
        ("Repository", found["path"]),
        *figure_fields(found),
        ("Root", found["root"]),
        ("Skipped files", skipped * everything),
        ("References", f"{found['resolved']:,} resolved, {found['unresolved']:,} not"),
        ("Possible uses", f"{found['possible']:,} of the unresolved" * bool(found["possible"])),
        ("Syntax errors", _few(found["syntax_errors"], everything)),
        ("Broken imports", _few([one_line(line, 200) for line in broken], everything)),
        ("Added", _few(found["added"], everything)),
        ("Modified", _few(found["modified"], everything)),
        ("Deleted", _few(found["deleted"], everything)),
        ("Stale", _few(tally + causes, everything)),
        ("Stale overlays", _few([s["element"] for s in found["stale_overlays"]], everything)),
    )
    note("Up to date." if found["up_to_date"] else "`echo-node update` brings it up to date.")


@command(pgc, GREEN, _show_status)
@click.option("--all", "everything", is_flag=True, help="List every file and stale element.")
def status() -> pool_views.PoolStatus:
    """Show what is stale and why, without updating."""
    return provenance.status(open_pool())


def _show_target(found: pool_views.Shown) -> None:
    known, overlays = found["facts"], dict(found["overlays"])
    lineage, prose = overlays.pop("lineage_patterns", {}), found.get("inferred")
    insights = [f"{c['warning']} It {c['reason']}." for c in overlays.pop("insights", ())]
    pairs = [
        ("Path", found["path"] + f":{known.get('line')}" * ("line" in known)),
        ("Hash", found["hash"]),
        ("Interface", known.get("interface", "")),
        ("Body", known.get("body", "")),
        ("Place", known.get("place", "")),
        ("Inferred by a model", "(stale) " * prose["stale"] + prose["text"] if prose else ""),
        ("Imports", _few(known.get("imports", ()))),
        ("Broken", _few(known.get("broken", ()))),
        ("Uses", _few(known.get("uses", ()))),
        ("Role (a guess)", overlays.pop("structural_patterns", {}).get("role", "")),
        ("Descends from", _few(lineage.get("ancestors", ()))),
        ("Insights", _few(insights)),
    ]
    if (read := found.get("structure")) and not read["stale"]:
        defined = (d for d in read["definitions"] if found["symbol"] in (None, d["name"]))
        pairs += [
            ("Defines (inferred)", _few([f"line {d['line']}: {d['name']}" for d in defined])),
            ("Imports (inferred)", _few([each["name"] for each in read["imports"]])),
        ]
    for name, findings in overlays.items():
        lines = [f"line {f['line']}: {f['message']}" + " (stale)" * f["stale"] for f in findings]
        pairs.append((name, _few(lines)))
    say(found["text"] + "\n")
    fields(*pairs)


@command(pgc, GREEN, _show_target)
@click.argument("target", default=".")
def show(target: str) -> pool_views.Shown | Output:
    """Show what the pool knows of a TARGET, an element's key or a hash."""
    workspace = Workspace()
    try:
        return provenance.show(workspace.elements, workspace.find(target, or_inferred=True))
    except EchoError:
        if not (raw := provenance.show_object(workspace.elements, target)):
            raise
        return Output(raw, lambda: say(raw["text"]))


@command(pgc, GREEN)
@click.argument("path", required=False)
@ranges.option("--limit", "-n", default=20, help="How many to show.")
def log(path: str | None, limit: int) -> Output:
    """List the newest receipts, or the states of one PATH."""
    workspace = Workspace()
    store = workspace.elements.store
    if path is None:
        receipts = [provenance.receipt_view(each) for each in store.newest_receipts(limit)]
        rows = (
            (r["id"][:SHORT_HASH], r["time"][:19], r["goal"], f"{r['fidelity']:.2f}", r["subject"])
            for r in receipts
        )
        headings = "Receipt", "Time (UTC)", "Goal", "Fidelity", "Subject"
        return Output(receipts, lambda: table(headings, rows, "The pool is empty."))
    was_there = path.isprintable() and store.history(SOURCE.key(path))
    states = provenance.log(workspace.elements, path if was_there else workspace.find(path).path)
    lines = (
        (s["hash"][:SHORT_HASH], s["time"][:19], (s["commit"] or "")[:SHORT_HASH], s["status"])
        for s in states[:limit]
    )
    return Output(states[:limit], lambda: table(("Hash", "Time (UTC)", "HEAD", "State"), lines, ""))


def _show_chain(chain: list[pool_views.Element]) -> None:
    for element in chain:
        stale = " (stale)" * (element["status"] == "stale")
        say(f"{element['element']}  {element['hash'][:SHORT_HASH]}{stale}", bold=True)
        say(_derivation(element["receipt"], {each["element"] for each in chain}))


@command(pgc, GREEN, _show_chain)
@click.argument("path")
def why(path: str) -> list[pool_views.Element]:
    """Show the chain of receipts from a PATH's summary down to its bytes."""
    workspace = Workspace()
    return provenance.why(workspace.elements, workspace.find(path).path)


def _derivation(receipt: pool_views.Receipt | None, shown: set[str]) -> str:
    if receipt is None:
        return "  observed"
    inputs = [each["element"] for each in receipt["inputs"] if each["element"] in shown][:SHOWN]
    others = len(receipt["inputs"]) - len(inputs)
    remark = f" ({receipt['note']})" if receipt["note"] else ""
    return (
        f"  goal    {receipt['objective'] or receipt['goal']}\n"
        f"  inputs  {', '.join(inputs + [f'{others:,} from elsewhere'] * bool(others))}\n"
        f"  oracle  {receipt['verdict']}, fidelity {receipt['fidelity']:.2f}{remark}"
    )


@command(pgc, GREEN)
@click.option("--links", is_flag=True, help="Markdown's links, in place of imports.")
def edges(links: bool) -> Output:
    """List the imports between the repository's files."""
    pairs = Workspace().elements.store.lookups.edges("link" if links else "import")
    pairs = [pair for pair in pairs if not any(map(paths.root_of, pair))]
    found = [{"from": source, "to": target} for source, target in pairs]
    return Output(found, lambda: table(("From", "To"), pairs, "No file imports another."))


def _show_verified(found: pool_views.Verified) -> None:
    if found["ok"]:
        say(f"Sound: {found['objects']:,} objects and {found['receipts']:,} receipts.")
    else:
        table(("Check", "Problem"), ((p["check"], p["detail"]) for p in found["problems"]), "")


@command(pgc, GREEN, _show_verified)
def verify() -> Iterator[pool_views.Verified]:
    """Check the pool for damage. Exits 1 if there is any."""
    found = verify_pool(pool_location())
    yield found
    if not found["ok"]:
        sys.exit(f"The pool is damaged. `{found['repair']}` repairs it.")


@command(pgc, YELLOW)
def groom() -> Iterator[Output]:
    """Repair the pool, drop what is unreachable, and compact it."""
    with stages() as progress:
        found = groom_pool(pool_location(), progress)
    yield Output(
        found,
        f"Repaired {counted(found['repaired'], 'problem')} and dropped "
        f"{counted(found['dropped'], 'object')}. The pool went from "
        f"{found['bytes_before'] / 1e6:.1f} to {found['bytes_after'] / 1e6:.1f} MB.",
    )
    if found["lost"]:
        warn(f"These could not be recovered, so add them again: {', '.join(found['lost'])}.")


@command(pgc, ORANGE)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def checkout(folder: Path) -> Output:
    """Write the pool's tables into DIR as plain files."""
    from echo_node.pool.query.dump import checkout as write_out

    counts = write_out(Workspace().elements, folder)
    pairs = [(f"{folder / name}/", counted(count, "file")) for name, count in counts.items()]
    return Output(counts, lambda: fields(*pairs))
