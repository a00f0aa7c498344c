"""The journal of agents' runs."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

import click

from echo_node import integrations
from echo_node.base.clock import age
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE_CONTENT, YELLOW
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.connection import connect, warn_of_readers
from echo_node.cli.output import (
    at_terminal,
    confirm,
    fields,
    note,
    say,
    stages,
    table,
    warn,
    yes_option,
)
from echo_node.control import Client, views, wording

BATCH_CHARACTERS = 1_000_000
BATCH_RUNS = 100
NO_RUNS = "No runs. Try `echo-node journal import ~/.claude/projects`, or `echo-node setup claude`."
VOTE_QUESTION = "[+] helped, [-] harmed, [s]kip, [q]uit"
VOTE_ANSWERS = click.Choice(["+", "-", "s", "q"], case_sensitive=False)

here_option = click.option(
    "--repo", is_flag=True, help="Only the runs of the repository you are in."
)

journal = group(
    "journal",
    Section.LEARNING,
    "Import, read and forget agents' runs. They never leave this machine.",
)


def _show_imported(found: Json) -> None:
    say(f"Imported {counted(found['runs'], 'run')}; {found['duplicates']:,} were there already.")
    told = ("runs", "duplicates", "runs_not_understood", "calls_not_understood", "other_spaces")
    others = [(name, n) for name, n in found.items() if n and name not in told]
    if others:
        note(", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in others).capitalize())
    if runs := found["runs_not_understood"]:
        note(
            f"{counted(found['calls_not_understood'], 'tool call')} in {counted(runs, 'run')} could"
            " not be understood, so nothing is learnt from them. If the agent's format has changed,"
            " upgrade echo-node and import again."
        )
    if runs := found["other_spaces"]:
        cure = "Import again with `echo-node --space NAME` for each."
        note(f"Skipped {counted(runs, 'run')} of other spaces. {cure}")
    note("`echo-node distill` looks for lessons in them.")


@command(journal, ORANGE_CONTENT, _show_imported)
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Bring back runs that were forgotten.")
def import_(path: Path, force: bool) -> Json:
    """Read agents' transcripts and exports: a file, a folder, a zip or a database."""
    import msgspec

    from echo_node.integrations.transcripts import Tally, runs_in
    from echo_node.integrations.transcripts.spaces import SpaceFilter
    from echo_node.learning.runs import Run
    from echo_node.protocol.wire import batches

    def size(run: Run) -> int:
        return sum(len(t) for s in run.steps for t in (s.text, s.output, s.whole, *s.dropped))

    client, tally, outcomes = connect(), Tally(), Counter[str]()
    ours = SpaceFilter(Home())
    runs = filter(ours.admits, runs_in(path.expanduser(), tally))
    with stages() as progress:
        for batch in batches(runs, size, BATCH_CHARACTERS, BATCH_RUNS):
            outcomes.update(client._add_runs(msgspec.to_builtins(batch), force=force))
            progress("Reading runs", outcomes.total(), outcomes.total() + 1)
    if not (outcomes or tally.private_runs or ours.skipped):
        known = ", ".join(integrations.having("transcript"))
        raise EchoError(f"{path} holds no runs that can be read. Give transcripts of: {known}.")
    counts = {"runs": outcomes["new"], "duplicates": outcomes["duplicate"] + outcomes["updated"]}
    others = {"updated": outcomes["updated"], "forgotten": outcomes["forgotten"], **asdict(tally)}
    return counts | others | {"other_spaces": ours.skipped}


def _show_runs(runs: list[views.Run], empty: str = NO_RUNS) -> None:
    rows = (
        (
            *(run["id"][:8], age(run["time"]), run["agent"], run["repository"] or ""),
            f"{run['score']:.2f}" if run["finished"] else "open",
            "yes" * run["given_tips"],
            one_line(run["title"], 100),
        )
        for run in runs
    )
    table(("Id", "Age", "Agent", "Repository", "Score", "Tips", "Task"), rows, empty)


@command(journal, GREEN, _show_runs)
@click.option("--limit", "-n", type=ranges.whole(), metavar="N", help="Only the newest N.")
@here_option
def list_(limit: int | None, repo: bool) -> list[views.Run]:
    """List runs, newest first."""
    return connect().runs(repo=Path.cwd() if repo else None, limit=limit)


@command(journal, GREEN, lambda runs: _show_runs(runs, "No run has all of those words. Try fewer."))
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@ranges.results_option()
@here_option
def search(query: tuple[str, ...], count: int, repo: bool) -> list[views.Run]:
    """Find runs that have all of these words. Recent ones weigh more."""
    return connect().search_runs(" ".join(query), count=count, repo=Path.cwd() if repo else None)


def _show_run(found: views.RunDetail) -> None:
    parts = ", ".join(f"{name} {value:.2f}" for name, value in found["parts"].items())
    fields(
        ("Task", found["title"]),
        ("Agent", found["agent"]),
        ("Folder", found["folder"] or ""),
        ("Time", found["time"][:16].replace("T", " ") + " UTC"),
        ("Score", f"{found['score']:.2f}\n{parts}"),
    )
    given = defaultdict[int, list[str]](list)
    for tip in found["tips"]:
        given[tip["step"]].append(tip["id"][:8])
    rows = (
        (number, step["kind"] + " failed" * step["failed"], _gist(step, given[number]))
        for number, step in enumerate(found["log"], 1)
    )
    table(("Step", "Kind", "What"), rows, "It has no steps.")
    for tip in found["tips"]:
        _show_given(tip)
    if any(map(_takes_votes, found["tips"])):
        note(f"\n`echo-node journal vote {found['id'][:8]}` asks which of these helped.")


def _show_given(tip: views.GivenTip) -> None:
    say(f"\nTip {tip['id'][:8]}", "cyan")
    say(wording.given_text(tip), bold=True)
    fields(*wording.given_facts(tip))


def _takes_votes(tip: views.GivenTip) -> bool:
    return tip["state"] in ("active", "superseded")


@command(journal, GREEN, _show_run)
@click.argument("run_id", metavar="ID")
def show(run_id: str) -> views.RunDetail:
    """Show a run's score and steps, and each tip that it was given: why, and what came next."""
    return connect().run(run_id)


@command(journal, YELLOW)
@click.argument("run_id", metavar="ID")
def vote(run_id: str) -> Output:
    """Go through the tips that a run was given, and say which helped."""
    client = connect()
    found = client.run(run_id)["tips"]
    return Output(found, lambda: _ask_votes(client, found))


def _ask_votes(client: Client, given: list[views.GivenTip]) -> None:
    """Show each tip. On a terminal, also ask for a vote, once however often it was given."""
    asked = set[str]()
    for tip in given:
        _show_given(tip)
        if at_terminal() and _takes_votes(tip) and tip["id"] not in asked:
            asked.add(tip["id"])
            answer = click.prompt(VOTE_QUESTION, "s", type=VOTE_ANSWERS, show_choices=False)
            if answer == "q":
                return
            if answer != "s":
                say(f"Votes: {wording.votes(client.vote(tip['id'], helped=answer == '+'))}.")
    if not given:
        note("This run was given no tips. `echo-node journal list` shows which were.")
    elif not at_terminal():
        note("\nVote with `echo-node tip helped ID` and `tip harmed ID`.")


def _gist(step: views.Step, tips: list[str]) -> str:
    said = [one_line(step["text"], 200), ", ".join(tips) or one_line(step["output"][-200:])]
    return " → ".join(filter(None, said))


@command(journal, ORANGE_CONTENT)
@click.argument("run_ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "everything", is_flag=True, help="Every run.")
@yes_option
def forget(run_ids: tuple[str, ...], everything: bool, yes: bool) -> Output:
    """Erase runs. Importing them again skips them."""
    if bool(run_ids) == everything:
        raise click.UsageError("Give either some IDs or --all.")
    client = connect()
    chosen = run_ids or [run["id"] for run in client.runs()]
    confirm(f"Erase {counted(len(chosen), 'run')}?", yes)
    found = client.forget_runs(chosen)
    warn_of_readers(client)
    _warn_of_adapters({run["id"] for run in found})
    return Output(found, f"Forgot {counted(len(found), 'run')}.")


def _warn_of_adapters(run_ids: set[str]) -> None:
    from echo_node.twin.mirror.adapters import adapters_in

    for adapter in adapters_in(Home()):
        if seen := run_ids.intersection(adapter.manifest.runs):
            warn(
                f"The adapter {adapter.folder.name} was trained on {len(seen):,} of these runs, "
                f"and may repeat what was said. Delete {adapter.folder}, and train again."
            )


def _mean(sample: views.Sample) -> str:
    runs = counted(sample["runs"], "run")
    return runs if sample["mean"] is None else f"{sample['mean']:.2f} over {runs}"


def _show_stats(found: views.JournalStats) -> None:
    if not found["runs"]:
        return note(NO_RUNS)
    fields(
        ("Mean", _mean(found)),
        ("Recent", f"{found['recent_mean']:.2f}, with a half-life of 7 days"),
        ("Given tips", _mean(found["with_tips"])),
        ("Given none", _mean(found["without_tips"])),
        ("By week", "\n".join(f"{week['week']}  {_mean(week)}" for week in found["trend"])),
    )
    note("Tips go to runs that are in trouble, so the comparison does not show what tips cause.\n")
    rows = (
        (
            r["id"][:8],
            r["repository"] or "",
            f"{r['score']:.2f}",
            f"{r['against_mean']:+.2f}",
            one_line(r["title"], 80),
        )
        for r in found["standings"]
    )
    return table(("Id", "Repository", "Score", "To its mean", "Task"), rows, "")


@command(journal, GREEN, _show_stats)
@click.option(
    "--limit", "-n", type=ranges.whole(), default=10, metavar="N", help="Runs to list. Default: 10."
)
@here_option
def stats(limit: int, repo: bool) -> views.JournalStats:
    """Show the trend of the scores, and how runs that were given tips compare."""
    return connect().journal_stats(repo=Path.cwd() if repo else None, limit=limit)
