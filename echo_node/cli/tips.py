"""Writing, reading and finding tips."""

from collections.abc import Iterator
from pathlib import Path

import click

from echo_node.base import stdin
from echo_node.base.clock import age
from echo_node.base.permissions import GREEN, ORANGE_CONTENT, RED_QUARANTINE, YELLOW
from echo_node.base.printable import one_line
from echo_node.cli import ranges
from echo_node.cli.command import Output, Section, command, group
from echo_node.cli.connection import connect, warn_without_model
from echo_node.cli.output import confirm, fields, say, table, yes_option
from echo_node.control import views, wording

SHORT_ID = 8
SHOWN_CHARACTERS = 300
NO_TIPS = 'No tips. Write one with `echo-node tip add "…"`, or `echo-node tip import AGENTS.md`.'
STATE = f"{{id:.{SHORT_ID}}} is {{state}}."
RELEASE_HINT = f"Other nodes quarantine it until `echo-node tip release {{id:.{SHORT_ID}}}` there."

id_argument = click.argument("tip_id", metavar="ID")
tag_option = click.option(
    "--tag", "-t", "tags", multiple=True, help="A label for it. May be repeated."
)
scope_option = click.option(
    "--repo", is_flag=True, help="It applies only to the repository you are in."
)
anchor_option = click.option(
    "--anchor",
    "anchors",
    multiple=True,
    metavar="TARGET",
    help="Code that it is about. The tip goes stale wherever that differs.",
)
command_option = click.option(
    "--when-command",
    multiple=True,
    metavar="WORDS",
    help="Agents get it just before a command that starts with these words, such as 'npm install'.",
)
path_option = click.option(
    "--when-path",
    multiple=True,
    metavar="GLOB",
    help="Agents get it with a file that matches, such as 'migrations/**'.",
)
suspect_option = click.option(
    "--allow-suspect",
    is_flag=True,
    help="Publish it though it looks like an injection. Other nodes quarantine it until released.",
)
private_option = click.option(
    "--private", is_flag=True, help="Keep it on this node, for you and your agents."
)
here_option = click.option("--repo", is_flag=True, help="Leave out other repositories' tips.")

tip = group("tip", Section.TIPS, "Write, list, import and correct tips.")


def gist(tip: views.Tip) -> str:
    scope = f"({tip['scope']['name']}) " if tip["scope"] else ""
    state = "" if tip["state"] == "active" else f"<{tip['state']}> "
    policy = "<by policy> " if tip["policy"] else ""
    marks = "".join(f"<{mark}> " for mark in wording.marks(tip))
    if tip["state"] == "followed":
        state = f"<followed in {tip['collection']}> "
    return state + marks + policy + scope + one_line(tip["text"], SHOWN_CHARACTERS)


def _given(text: str) -> str:
    return stdin.text() if text == "-" else text


def _here(repo: bool) -> Path | None:
    return Path.cwd() if repo else None


@command(tip, ORANGE_CONTENT)
@click.argument("text")
@tag_option
@anchor_option
@command_option
@path_option
@scope_option
@suspect_option
@private_option
def add(
    text: str,
    tags: tuple[str, ...],
    anchors: tuple[str, ...],
    repo: bool,
    when_command: tuple[str, ...],
    when_path: tuple[str, ...],
    allow_suspect: bool,
    private: bool,
) -> Output:
    """Publish a tip to the mesh, or keep it private.

    A TEXT of `-` is read from standard input.
    """
    client, place = connect(), _here(repo or bool(anchors))
    added = client.add_tip(
        _given(text),
        tags=tags,
        repo=place,
        anchors=anchors,
        when_command=when_command,
        when_path=when_path,
        allow_suspect=allow_suspect,
        private=private,
    )
    if private:
        start = "You already have this private tip:" if added["duplicate"] else "Kept as private:"
        return Output(added, f"{start} {added['id'][:SHORT_ID]}.")
    start = "The mesh already has this tip:" if added["duplicate"] else "Published"
    hint = (
        RELEASE_HINT.format_map(added)
        if allow_suspect and client.tip(added["id"])["suspect"]
        else ""
    )
    return Output(added, f"{start} {added['id'][:SHORT_ID]}.", hint)


@command(tip, YELLOW, STATE)
@click.argument("text")
@tag_option
@anchor_option
@command_option
@path_option
@scope_option
def propose(
    text: str,
    tags: tuple[str, ...],
    anchors: tuple[str, ...],
    repo: bool,
    when_command: tuple[str, ...],
    when_path: tuple[str, ...],
) -> views.Tip:
    """Submit a tip as an agent would. It stays here until it is kept."""
    place = _here(repo or bool(anchors))
    return connect().propose_tip(
        _given(text),
        tags=tags,
        repo=place,
        anchors=anchors,
        when_command=when_command,
        when_path=when_path,
    )


def _show_kept(kept: views.Tip) -> None:
    say(STATE.format_map(kept) + " It is private." * bool(kept.get("private")))


@command(tip, ORANGE_CONTENT, _show_kept)
@id_argument
@click.option("--text", help="Other words for it.")
@click.option("--global", "everywhere", is_flag=True, help="It applies to every repository.")
@suspect_option
@private_option
def keep(
    tip_id: str, text: str | None, everywhere: bool, allow_suspect: bool, private: bool
) -> views.Tip:
    """Publish a proposed or a followed tip."""
    return connect().keep(
        tip_id, text=text, everywhere=everywhere, allow_suspect=allow_suspect, private=private
    )


@command(tip, RED_QUARANTINE, STATE)
@id_argument
@click.option("--undo", is_flag=True, help="Put it back in quarantine.")
@yes_option
def release(tip_id: str, undo: bool, yes: bool) -> views.Tip:
    """Let an honest tip out of quarantine, on this node."""
    client = connect()
    found = client.tip(tip_id)
    if not undo and found["suspect"] and found["reason"] and wording.is_held(found):
        confirm(wording.release_question(found), yes)
    return client.release(found["id"], undo=undo)


@command(tip, ORANGE_CONTENT, STATE)
@id_argument
def discard(tip_id: str) -> views.Tip:
    """Turn a proposed or a followed tip down."""
    return connect().discard(tip_id)


@command(tip, ORANGE_CONTENT, STATE)
@id_argument
def reopen(tip_id: str) -> views.Tip:
    """Undo a keep or a discard. The tip waits for review again."""
    return connect().reopen(tip_id)


@command(tip, ORANGE_CONTENT, lambda new: say(f"{new['id'][:SHORT_ID]} replaces it."))
@id_argument
@click.argument("text", required=False)
@click.option("--by", metavar="ID", help="A tip that exists, in place of TEXT.")
@suspect_option
def supersede(tip_id: str, text: str | None, by: str | None, allow_suspect: bool) -> views.Tip:
    """Replace a tip with a better one. Its text and history stay."""
    if (text is None) == (by is None):
        raise click.UsageError("Give either the new TEXT or --by.")
    return connect().supersede(tip_id, text and _given(text), by=by, allow_suspect=allow_suspect)


@command(tip, ORANGE_CONTENT, STATE)
@id_argument
@anchor_option
def confirm_(tip_id: str, anchors: tuple[str, ...]) -> views.Tip:
    """Say that a tip still holds, for the code as it is here now."""
    return connect().confirm(tip_id, anchors=anchors)


def _show_votes(found: views.TipDetail) -> None:
    say(f"Votes so far: {wording.votes(found)}.")


@command(tip, YELLOW, _show_votes)
@id_argument
def helped(tip_id: str) -> views.TipDetail:
    """Vote a tip up, on every node."""
    return connect().vote(tip_id, helped=True)


@command(tip, YELLOW, _show_votes)
@id_argument
def harmed(tip_id: str) -> views.TipDetail:
    """Vote a tip down, on every node."""
    return connect().vote(tip_id, helped=False)


def _show_tips(found: list[views.Tip], *, tag: str | None, private: bool) -> None:
    rows = ((t["id"][:SHORT_ID], age(t["created"]), t["author_name"], gist(t)) for t in found)
    empty = (
        "No tip has that tag. `echo-node tip list` shows all."
        if tag
        else f"{NO_TIPS} --all has any others."
    )
    if private and not tag:
        empty = 'No private tips. Write one with `echo-node tip add --private "…"`.'
    table(("Id", "Age", "From", "Tip"), rows, empty)


@command(tip, GREEN, _show_tips)
@click.option("--all", "everything", is_flag=True, help="Any state, followed tips included.")
@click.option("--tag", "-t", help="Only tips with this tag.")
@click.option("--limit", "-n", type=ranges.whole(), metavar="N", help="Only the newest N.")
@click.option("--private", is_flag=True, help="Only private tips.")
@here_option
def list_(
    everything: bool, tag: str | None, limit: int | None, private: bool, repo: bool
) -> list[views.Tip]:
    """List tips, newest first."""
    most = None if private else limit
    found = connect().tips(everything=everything, tag=tag, repo=_here(repo), limit=most)
    return [each for each in found if not private or each["private"]][:limit]


def _show_tip(found: views.TipDetail) -> None:
    if found["text"]:
        say(found["text"] + "\n")
    fields(("Id", found["id"]), ("State", found["state"]), *wording.facts(found))


@command(tip, GREEN, _show_tip)
@id_argument
def show(tip_id: str) -> views.TipDetail:
    """Show one tip in full, with its history."""
    return connect().tip(tip_id)


@command(tip, GREEN, lambda found: say("\n".join([found["text"], "", *wording.chain(found)])))
@id_argument
def why(tip_id: str) -> views.TipDetail:
    """Show where a tip comes from, and the evidence for it."""
    return connect().tip(tip_id)


def _show_matches(found: list[views.ScoredTip]) -> None:
    rows = ((t["id"][:SHORT_ID], f"{t['score']:.2f}", gist(t)) for t in found)
    table(("Id", "Score", "Tip"), rows, "Nothing found. `echo-node tip list` shows all.")


@command(Section.TIPS, GREEN, _show_matches)
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@ranges.results_option(most=1000)
@here_option
def search(query: tuple[str, ...], count: int, repo: bool) -> Iterator[list[views.ScoredTip]]:
    """Find tips by meaning and by word.

    A QUERY of `-` reads one query a line from standard input.
    """
    client = connect()
    for text in stdin.lines() if query == ("-",) else [" ".join(query)]:
        yield client.search(text, count=count, repo=_here(repo), untrusted=True)
    warn_without_model(client)
