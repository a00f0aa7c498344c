"""Overlays: the built-in patterns, one's own reports, and insights."""

from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

import click
from msgspec.structs import asdict, replace

from echo_node.base.errors import EchoError
from echo_node.base.permissions import GREEN, ORANGE, YELLOW
from echo_node.base.printable import counted
from echo_node.base.text import decode, why_not_text
from echo_node.cli import ranges
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.output import fields, note, say, table, warn
from echo_node.cli.workspace import (
    VECTORS_MISSING,
    Workspace,
    embed_pool,
    fresh_pool,
    model,
    optional_model,
    settings,
)
from echo_node.control import pool_views
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.overlays import inferred, structure, vectors
from echo_node.pool.overlays.advisories import read_news
from echo_node.pool.overlays.kinds import LINEAGE, PATTERNS, Insight, SymbolLineage
from echo_node.pool.query.targets import Target
from echo_node.pool.store.pool import Pool

MAX_FILE_BYTES = 128 * 1024 * 1024
CONCERNING_COSINE = 0.55
MAX_SIMILAR = 5

overlay = group("overlay", Section.POOL, "Generate, add, list and remove layers of analysis.")
patterns = group(
    "patterns",
    Section.POOL,
    "See symbols' roles, look-alikes and lineage. Roles are guesses.",
    GREEN,
)
insight = group("insight", Section.POOL, "Bring in outside news, such as a security advisory.")


def _read(file: BinaryIO) -> bytes:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise EchoError(f"{file.name} is over {MAX_FILE_BYTES >> 20} MiB. Split it.")
    if why_not_text("", content) == "binary":
        raise EchoError(f"{file.name} is not text. Save it as UTF-8.")
    return content


def _generate(name: str) -> Pool:
    pool = fresh_pool()
    manage_overlays.generate(pool, name)
    return pool


@command(overlay, YELLOW)
@click.argument("name")
@click.option("--only", metavar="PATH", help="With a model: just this file or folder.")
@click.option("--retry", is_flag=True, help="With a model: try again those that failed.")
def generate(name: str, only: str | None, retry: bool) -> Output:
    """Make an overlay: structural_patterns, lineage_patterns, summaries or structure.

    Updates keep up the first two. The others need a language model, and running this again
    makes what is missing or stale. Structure is for languages that no grammar here reads.
    """
    if name == inferred.SUMMARIES:
        from echo_node.cli.models import generate_summaries

        return generate_summaries(only, retry=retry)
    if name == structure.NAME:
        from echo_node.cli.models import generate_structure

        return generate_structure(only, retry=retry)
    if only or retry:
        raise click.UsageError("--only and --retry are for summaries and structure.")
    pool = _generate(name)
    embedded = embed_pool(pool) if name == PATTERNS.name else 0
    (found,) = (o for o in manage_overlays.listing(Workspace(pool).elements) if o["name"] == name)
    vectors_made = f", with {counted(embedded, 'new vector')}" * (name == PATTERNS.name)
    text = f"{name} covers {counted(found['files'], 'file')}{vectors_made}."
    return Output({**found, "embedded": embedded}, text)


@command(overlay, YELLOW)
@click.argument("name")
@click.argument("file", type=click.File("rb"))
@click.option("--partial", is_flag=True, help="Take it even if it says that the tool failed.")
def add(name: str, file: BinaryIO, partial: bool) -> Iterator[Output]:
    """Anchor a tool's report, in SARIF or JSON, to the code."""
    count, unmatched = manage_overlays.add(fresh_pool(), name, _read(file), partial=partial)
    yield Output(
        {"name": name, "findings": count, "unmatched": unmatched},
        f"{name} has {counted(count, 'finding')}.",
        f"Read them with `echo-node overlay show {name}`.",
    )
    if unmatched:
        warn(f"Left out {len(unmatched):,} about no file in the pool, such as {unmatched[0]!r}.")


def _show_overlays(found: list[pool_views.Overlay]) -> None:
    rows = ((o["name"], o["files"], o["stale"]) for o in found)
    empty = "None. Try `echo-node overlay generate structural_patterns`."
    table(("Name", "Files", "Stale"), rows, empty)


@command(overlay, GREEN, _show_overlays)
def list_() -> list[pool_views.Overlay]:
    """List the pool's overlays."""
    return manage_overlays.listing(Workspace().elements)


@command(overlay, GREEN)
@click.argument("name")
def show(name: str) -> Output:
    """List the summaries, the structure, or the findings of an overlay that you added."""
    elements = Workspace().elements
    if name == inferred.SUMMARIES:
        prose = list(inferred.summaries(elements))
        return Output(prose, lambda: _show_summaries(prose))
    is_report = name in manage_overlays.report_names(elements)
    if manage_overlays.is_structure(elements, name) or (name == structure.NAME and not is_report):
        read = list(structure.views(elements))
        return Output(read, lambda: _show_structure(read))
    if not is_report:
        raise EchoError(
            f"You added no overlay {name!r}. `echo-node patterns` shows the built-in ones."
        )
    found = list(manage_overlays.findings(elements, name))
    rows = (
        (f"{f['path']}:{f['line']}", f["level"], f["rule"], "(stale) " * f["stale"] + f["message"])
        for f in found
    )
    return Output(found, lambda: table(("Place", "Level", "Rule", "Message"), rows, "None."))


def _show_summaries(found: list[pool_views.InferredSummary]) -> None:
    rows = ((s["path"], f"{s['fidelity']:.2f}", "(stale) " * s["stale"] + s["text"]) for s in found)
    empty = "None. `echo-node overlay generate summaries` has a language model write them."
    table(("Path", "Fidelity", "Inferred summary"), rows, empty)


def _show_structure(found: list[pool_views.InferredStructure]) -> None:
    rows = (
        (f"{s['path']}:{e['line']}", e.get("kind", "import"), "(stale) " * s["stale"] + e["name"])
        for s in found
        for e in sorted(s["imports"] + s["definitions"], key=lambda entry: entry["line"])
    )
    empty = "None. `echo-node overlay generate structure` has a language model read it."
    table(("Place", "Kind", "Inferred name"), rows, empty)


@command(overlay, ORANGE, "Removed {name}.")
@click.argument("name")
def rm(name: str) -> Json:
    """Remove an overlay."""
    manage_overlays.remove(fresh_pool(), name)
    return {"name": name}


def _show_roles(found: Json, *, role: str | None) -> None:
    def names(role: str) -> list[str]:
        return [f"{e['path']}::{e['symbol']}" for e in found["symbols"] if e["role"] == role]

    if role:
        table(("Symbol",), zip(names(role)), f"No symbol is a {role}.")
    else:
        rows = ((each, count, ", ".join(names(each)[:2])) for each, count in found["roles"].items())
        table(("Role", "Symbols", "Such as"), rows, "There are no symbols here.")


@command(patterns, GREEN, _show_roles)
@click.argument("target", default=".")
@click.option("--role", help="List the symbols that have this role.")
def analyze(target: str, role: str | None) -> Json:
    """Count the roles of the symbols in TARGET."""
    workspace = Workspace(_generate(PATTERNS.name))
    place = workspace.find(target)
    found = [
        {"path": path, "symbol": name, "role": pattern.role}
        for path in place.files(workspace.elements)
        for name, pattern in (workspace.elements.get(PATTERNS, path) or {}).items()
        if place.contains(path, name) and role in (None, pattern.role)
    ]
    return {"roles": dict(Counter(each["role"] for each in found).most_common()), "symbols": found}


def _symbol(workspace: Workspace, text: str) -> tuple[str, str]:
    path, name = workspace.find(text)
    if not name:
        raise EchoError(f"{text} is a path. Name a symbol in it, as in {path}::NAME.")
    return path, name


def _show_similar(found: list[Json]) -> None:
    rows = ((f"{e['score']:.2f}", e["role"], f"{e['path']}::{e['symbol']}") for e in found)
    table(("Score", "Role", "Symbol"), rows, "There are no others.")


@command(patterns, GREEN, _show_similar)
@click.argument("symbol")
@ranges.results_option(most=10**9)
def similar(symbol: str, count: int) -> list[Json]:
    """Find the symbols that are closest in meaning."""
    pool, config = _generate(PATTERNS.name), settings()
    with pool.reading() as elements:
        is_empty = not vectors.Space(elements, config.model)
    if is_empty:
        embed_pool(pool)
    workspace = Workspace(pool)
    elements, own = workspace.elements, _symbol(workspace, symbol)
    space, facts = vectors.Space(elements, config.model), elements.symbol(*own)
    if (vector := space.vector(own)) is None:
        with model(config) as embed:
            (vector,) = embed([f"{own[1]} {facts and facts.doc}"])
    if space.pending:
        note(VECTORS_MISSING)
    return [
        {"path": path, "symbol": name, "role": roles[name].role, "score": round(cosine, 4)}
        for (path, name), cosine in space.nearest(vector, count + 1).items()
        if (path, name) != own and (roles := elements.get(PATTERNS, path))
    ][:count]


@command(patterns, GREEN)
@click.argument("symbol")
def lineage(symbol: str) -> Output:
    """Show a symbol's ancestors, types and dependencies."""
    workspace = Workspace(_generate(LINEAGE.name))
    path, name = _symbol(workspace, symbol)
    found = (workspace.elements.get(LINEAGE, path) or {}).get(name, SymbolLineage())
    parts = asdict(found)
    pairs = [("Symbol", str(Target(path, name)))]
    pairs += [(field.capitalize(), "\n".join(values)) for field, values in parts.items()]
    return Output({"path": path, "symbol": name, **parts}, lambda: fields(*pairs))


@command(insight, YELLOW, name="add")
@click.argument("file", type=click.File("rb"))
@click.option("--package", "packages", multiple=True, help="The package that it is about.")
def add_insight(file: BinaryIO, packages: tuple[str, ...]) -> Output:
    """Find the code that FILE concerns, and warn in its summaries.

    FILE is text, an advisory in JSON, or a list of advisories.
    """
    content, pool = decode(_read(file)), fresh_pool()
    news = read_news(content, packages, pool.root)
    names = manage_overlays.add_insights(pool, _with_similar_symbols(pool, news.insights))
    held = {each["id"]: each for each in manage_overlays.list_insights(Workspace(pool).elements)}
    found = [held[name] for name in names]
    if news.withdrawn:
        warn(f"Left out {len(news.withdrawn):,} that were withdrawn, such as {news.withdrawn[0]}.")
    which = names[0] if len(names) == 1 else "ID"
    hint = f"When it is dealt with: echo-node insight resolve {which}"
    return Output(found if news.is_list else found[0], lambda: _show_insights(found), hint)


def _with_similar_symbols(pool: Pool, insights: list[Insight]) -> list[Insight]:
    config = settings()
    with pool.reading() as elements:
        space = vectors.Space(elements, config.model)
    if not space:
        note("The pool has no vectors yet, so it is matched by packages and symbols alone.")
    if not space or not (embed := optional_model(config)):
        return insights
    nearest = (space.nearest(vector, MAX_SIMILAR) for vector in embed([i.text for i in insights]))
    return [
        replace(each, similar=tuple(p for p, cos in near.items() if cos >= CONCERNING_COSINE))
        for each, near in zip(insights, nearest, strict=True)
    ]


def _show_insights(found: list[pool_views.Insight]) -> None:
    for each in found:
        say(f"{each['id']}  {each['title']}", bold=True)
        rows = ((c["path"], c["reason"], ", ".join(c["symbols"])) for c in each["concerns"])
        empty = "It concerns no file yet. --package names its package."
        table(("File", "Why", "Symbols"), rows, empty)


@command(insight, GREEN, name="list")
def list_insights() -> Output:
    """List the open insights, with the files that they concern."""
    found = manage_overlays.list_insights(Workspace().elements)
    hint = "" if found else "None. Add one with `echo-node insight add FILE`."
    return Output(found, lambda: _show_insights(found), hint)


@command(insight, ORANGE, "Resolved {id}.")
@click.argument("insight_id", metavar="ID")
def resolve(insight_id: str) -> pool_views.Insight:
    """Take an insight's warning out of the summaries."""
    return manage_overlays.resolve_insight(fresh_pool(), insight_id)
