"""Work for a language model: answers and summaries, and the count of its use."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, YELLOW
from echo_node.base.printable import counted, encodable, printable
from echo_node.cli import ranges
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.output import fields, note, say, stages, table, warn
from echo_node.cli.script_host import Terminal, limit_options, sound_program, trusted_sources
from echo_node.cli.workspace import fresh_pool, settings
from echo_node.llm.endpoint import Endpoint, ModelError
from echo_node.llm.model import NO_MODEL, LanguageModel, is_configured, open_use, today
from echo_node.llm.structure.overlay import StructureReader
from echo_node.llm.summaries import Summariser
from echo_node.pool.overlays import inferred, structure
from echo_node.pool.overlays.kinds import REPORT
from echo_node.pool.query import targets
from echo_node.pool.query.targets import Target
from echo_node.pool.store.pool import Pool
from echo_node.script.answers import answer_of, asking
from echo_node.script.interpreter import Limits
from echo_node.storage.model_use import DailyUse

SHOWN_DAYS = 7

model = group("model", Section.MODELS, "See which language model is used, and how much.")


def _show_answer(found: Json) -> None:
    if found["answer"] is None and not (found["context"] or found["model"]):
        return note("Nothing in the pool fits. Try other words, or a larger --budget.")
    if found["answer"] is None:
        say(found["context"])
        return None if found["model"] else note("That is the context alone, with no answer.")
    say(found["answer"] + "\n" * bool(found["citations"]))
    for citation in found["citations"]:
        say(f"[{citation['number']}] {_cited(citation)}", "cyan")
    remarks = []
    if found["model"]:
        fidelity = f", with fidelity {found['fidelity']:.2f}" if found["fidelity"] else ""
        remarks.append(f"Inferred by {found['model']}{fidelity}.")
    if found["utilization"] is not None:
        remarks.append(f"Context utilisation: {found['utilization']:.2f}.")
    if found["model"]:
        remarks.append(f"It took {counted(found['tokens'], 'token')}.")
    return note(" ".join(remarks)) if remarks else None


def _cited(citation: Json) -> str:
    if citation["tip"]:
        return f"the tip {citation['tip'][:8]}"
    lines = ", lines {}-{}".format(*citation["lines"]) if citation["lines"] else ""
    kind = f", an inferred {'name' if citation['lines'] else 'summary'}" * citation["inferred"]
    return f"{Target(citation['path'], citation['symbol'])} ({citation['hash'][:10]}{lines}{kind})"


@command(Section.MODELS, YELLOW, _show_answer)
@click.argument("words", nargs=-1, required=True, metavar="QUESTION")
@click.option(
    "--budget",
    type=ranges.whole(1, 10**6),
    metavar="TOKENS",
    help="For the context. Default: two thirds of model.context_tokens.",
)
@limit_options
def ask(words: tuple[str, ...], budget: int | None, **limits: int) -> Iterator[Json]:
    """Answer a question about this repository, with citations.

    Without a language model, it prints the context that one would be given.
    """
    if not (question := encodable(" ".join(words)).strip()):
        raise click.UsageError("The question is empty.")
    program, host = sound_program(trusted_sources()), Terminal("ask")
    found = answer_of(host.run(program, *asking(program, question), Limits(**limits), budget))
    yield {**found, "log": host.logged}
    if found["model"] and found["answer"] is None:
        failure = f"No answer from {found['model']} passed the checks, so there is only the context"
        cure = "Ask more narrowly, or use a larger model."
        sys.exit(printable(f"{failure}. {found['reason']} {cure}"))


def _generate(maker: Summariser | StructureReader, pool: Pool, only: str | None) -> Json:
    with pool.reading() as elements:
        path = targets.find_from(elements, only, pool.root, Path.cwd()).path if only else "/"
    try:
        with stages() as progress:
            maker.generate(Target(path), progress)
    except ModelError as error:
        kept = f"What is done is kept ({maker.counts['passed']:,} passed)"
        raise EchoError(f"{error} {kept}, and the same command goes on from there.") from None
    return {key: maker.counts[key] for key in ("passed", "failed", "current", "failed_before")}


def generate_summaries(only: str | None, *, retry: bool) -> Output:
    with LanguageModel(settings(), Home()) as llm:
        pool, program = fresh_pool(), sound_program(trusted_sources())
        tally = _generate(Summariser(pool, llm, program.definitions, retry=retry), pool, only)
    result = {"name": inferred.SUMMARIES, **tally, "tokens": llm.used.tokens}
    return Output(result, lambda: _show_tally(result))


def _show_tally(tally: Json) -> None:
    say(
        f"{tally['passed']:,} passed the checks, {tally['failed']:,} failed, and "
        f"{tally['current']:,} were up to date. It took {counted(tally['tokens'], 'token')}."
    )
    if failures := tally["failed"] + tally["failed_before"]:
        warn(
            f"Nothing is kept of {counted(failures, 'failure')}. `echo-node pool why PATH` gives "
            "the scores, and --retry tries again."
        )
    note("They are inferred. Read them with `echo-node overlay show summaries`.")


def generate_structure(only: str | None, *, retry: bool) -> Output:
    with LanguageModel(settings(), Home()) as llm:
        pool = fresh_pool()
        with pool.reading() as elements:
            if elements.hash(REPORT.key(structure.NAME)):
                raise EchoError(
                    "You added an overlay named structure. Add its report under another name, "
                    "and then run `echo-node overlay rm structure`."
                )
        tally = _generate(reader := StructureReader(pool, llm, retry=retry), pool, only)
    names = {key: reader.counts[key] for key in ("kept", "dropped")}
    result = {"name": structure.NAME, **tally, **names, "skipped": reader.skipped}
    result |= {"incomplete": reader.incomplete, "inferred": True, "tokens": llm.used.tokens}
    return Output(result, lambda: _show_structure_tally(result))


def _show_structure_tally(tally: Json) -> None:
    read, failures = tally["passed"] + tally["failed"], tally["incomplete"]
    for reason, count in Counter(tally["skipped"].values()).items():
        example = next(path for path, why in tally["skipped"].items() if why == reason)
        note(f"Left out {counted(count, 'file')} ({reason}), such as {example}.")
    if not (read or failures or tally["current"]):
        return say("There is no file to read. This is for code that no grammar here reads.")
    say(
        f"The model read {counted(read, 'file')}, with {tally['current']:,} up to date already. "
        f"Kept {counted(tally['kept'], 'name')}, and dropped {tally['dropped']:,} that did not "
        f"stand at their lines. It took {counted(tally['tokens'], 'token')}."
    )
    if failures:
        warn(
            f"All or part of {counted(len(failures), 'file')}, such as {failures[0]}, got no "
            "usable reply. `echo-node pool why PATH` gives the reason. --retry tries again, and a "
            "larger model may do better."
        )
    return note("The names are inferred. Read them with `echo-node overlay show structure`.")


@command(model, GREEN)
def status() -> Output:
    """Show the endpoint, and the tokens used each day. It sends nothing."""
    config = settings()
    endpoint = Endpoint(config) if is_configured(config) else None
    with closing(open_use(Home())) as use:
        days, replies = use.days(), use.replies()
    problem = None if endpoint else NO_MODEL
    try:
        if endpoint:
            endpoint.require_usable()
    except EchoError as error:
        problem = str(error)
    found = {
        "name": config.llm_name or None,
        "url": endpoint and endpoint.address,
        "local": endpoint and endpoint.is_local,
        "has_key": bool(endpoint and endpoint.has_key),
        "problem": problem,
        "daily_tokens": config.llm_daily_tokens,
        "today": days.get(today(), DailyUse())._asdict(),
        "days": [{"day": day, **each._asdict()} for day, each in days.items()],
        "cached_replies": replies,
    }
    return Output(found, lambda: _show_status(found, config.llm_key_variable))


def _show_status(found: Json, key_variable: str) -> None:
    if found["url"] is not None:
        where = "this machine" if found["local"] else "another machine"
        fields(
            ("Model", found["name"]),
            ("Endpoint", f"{found['url']}, for a model on {where}"),
            ("Key", f"{'from' if found['has_key'] else 'none in'} {key_variable}"),
            ("Today", f"{found['today']['tokens']:,} of {found['daily_tokens']:,} tokens"),
            ("Cached replies", f"{found['cached_replies']:,}"),
        )
    if days := found["days"][:SHOWN_DAYS]:
        say()
        rows = ((day["day"], *(f"{day[name]:,}" for name in DailyUse._fields)) for day in days)
        table(("Day (UTC)", "Requests", "Tokens", "From cache", "Passed", "Failed"), rows, "")
    if found["problem"]:
        warn(found["problem"])


@command(model, YELLOW, "Cached replies dropped: {dropped:,}.")
def forget() -> Json:
    """Empty the cache of replies. The count of use stays."""
    with closing(open_use(Home())) as use:
        return {"dropped": use.forget_replies()}
