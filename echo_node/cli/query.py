"""Asking the pool for context."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial

import click

from echo_node.base import stdin
from echo_node.base.errors import EchoError
from echo_node.base.permissions import GREEN
from echo_node.cli import ranges
from echo_node.cli.command import Section, command
from echo_node.cli.output import note, say, stages
from echo_node.cli.workspace import VECTORS_MISSING, Workspace, optional_model, settings
from echo_node.control import Client, pool_views
from echo_node.control.views import Tip
from echo_node.control.wording import STALE_WARNING
from echo_node.pool.query.sampling.corpora import Corpora
from echo_node.pool.query.sampling.sampler import Sampler
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import DOCKED


def _show_context(found: pool_views.Context) -> None:
    for item in found["items"]:
        lines = ", lines {}-{}".format(*item["lines"]) if item["lines"] else ""
        way = "" if item["reached"] == "anchor" else f", {item['reached']}"
        way += ", from a pack: read, not verified" * ("pack" in item)
        way += ", name inferred by a model" * ("inferred" in item)
        say(f"{Target(item['path'], item['symbol'])} ({item['hash'][:10]}{lines}{way})", "cyan")
        say(item["text"] + "\n")
    for tip in found["tips"]:
        say(f"A tip (from {tip['author_name']}, tip {tip['id'][:8]})", "cyan")
        say(tip["text"] + "\n")
    if not found["items"]:
        return note("Nothing fits. Try other words, a pack's name, or a larger --budget.")
    return note(f"{found['tokens']:,} tokens.")


@command(Section.POOL, GREEN, _show_context)
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@ranges.option("--budget", default=2000, metavar="TOKENS", help="The most to print.")
@click.option("--pack", "packs", multiple=True, metavar="NAME", help="Answer from this pack alone.")
@click.option("--no-packs", is_flag=True, help="Quote no pack.")
def query(
    text: tuple[str, ...], budget: int, packs: tuple[str, ...], no_packs: bool
) -> Iterator[pool_views.Context]:
    """Gather the code, summaries and tips that a question is about.

    Imported packs answer when the question names them, or where your code leads.
    A TEXT of `-` reads one question a line from standard input.
    """
    if packs and no_packs:
        raise click.UsageError("--pack and --no-packs contradict each other. Give one of them.")
    workspace, config = Workspace(), settings()
    pool, elements = workspace.pool, workspace.elements
    if unknown := [name for name in packs if not elements.hash(DOCKED.key(name))]:
        raise EchoError(f"This pool has no pack {unknown[0]!r}. See `echo-node pack docked`.")
    stack = click.get_current_context().with_resource(ExitStack())
    corpora = Corpora(pool, elements, config.model, partial(optional_model, config), stages, stack)
    sampler = Sampler(elements, corpora, packs if packs or no_packs else None)
    for question in stdin.lines() if text == ("-",) else [" ".join(text)]:
        yield sampler.sample(question, budget, _tips(question, workspace))
    if corpora.lacks_vectors:
        note(VECTORS_MISSING)


def _tips(question: str, workspace: Workspace) -> list[pool_views.QuotedTip]:
    """Return the tips that bear on a question. There are none if no node is running."""
    with suppress(EchoError), Client() as client:
        return list(map(quoted, client.relevant_tips(question, repo=workspace.pool.root)))
    return []


def quoted(tip: Tip) -> pool_views.QuotedTip:
    text = f"({STALE_WARNING}) " * (tip["state"] == "stale") + tip["text"]
    return pool_views.QuotedTip(id=tip["id"], text=text, author_name=tip["author_name"])
