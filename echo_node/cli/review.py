"""Making proposals from the journal, and going through them."""

from collections.abc import Iterator

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE_CONTENT, YELLOW
from echo_node.base.printable import counted, one_line
from echo_node.cli import skill_drafts
from echo_node.cli.command import Output, Section, command
from echo_node.cli.connection import connect
from echo_node.cli.output import at_terminal, note, say, table, warn
from echo_node.cli.tips import SHORT_ID, gist
from echo_node.control import Client, views, wording
from echo_node.control.skill_views import DraftedSkill

NOTHING = "Nothing waits for review. `echo-node distill` looks for lessons in the journal."
RELEASING = (
    "See `echo-node tip list --all`. `tip release` lets out an honest tip, and "
    "`tip keep --allow-suspect` publishes an honest proposal."
)
QUESTION = "[k]eep, keep as [p]rivate, [e]dit, [d]iscard, [s]kip, [q]uit"
ANSWERS = click.Choice(["k", "p", "e", "d", "s", "q"], case_sensitive=False)


@command(Section.LEARNING, ORANGE_CONTENT)
def review() -> Output:
    """Keep, edit or discard the lessons that agents proposed."""
    client = connect()
    found, drafts = client.review(), client.skill_drafts()
    return Output({**found, "skills": drafts}, lambda: _go_through(client, found, drafts))


def _go_through(client: Client, found: views.Review, drafts: list[DraftedSkill]) -> None:
    """Show each proposal, draft and conflict. On a terminal, also ask what to do with it."""
    for number, proposal in enumerate(found["proposals"], 1):
        _show(proposal, f"{number} of {found['waiting']}")
        if at_terminal() and not _decide(client, proposal):
            return
    for draft in drafts:
        skill_drafts.show_draft(draft)
        if at_terminal() and not skill_drafts.decide(client, draft):
            return
    for conflict in found["conflicts"]:
        say("Conflict: members have replaced one tip in different ways.", "cyan")
        say(wording.quoted(conflict["tip"]))
        for number, rival in enumerate(conflict["rivals"], 1):
            say(f"  {number}. {wording.quoted(rival)} ({one_line(rival['author_name'])})")
        if at_terminal():
            _settle(client, conflict["rivals"])
    if not (found["proposals"] or found["conflicts"] or drafts):
        note(NOTHING)
    elif not at_terminal():
        for_skills = " For a skill, `skill keep` and `skill discard`." * bool(drafts)
        note(
            f"Decide with `echo-node tip keep`, `tip discard` and `tip supersede --by`.{for_skills}"
        )
    if found["quarantined"]:
        note(f"In quarantine: {len(found['quarantined'])}. {RELEASING}")


def _show(proposal: views.Proposal, place: str) -> None:
    origin = "a sample of what the policy published for" if proposal["policy"] else "from"
    say(f"{place} · {proposal['id'][:SHORT_ID]} · {origin} {one_line(proposal['agent'])}", "cyan")
    say(proposal["text"], bold=True)
    where = [proposal["scope"]["name"]] if proposal["scope"] else []
    if "inferred" in proposal["tags"]:
        say("A language model worded it, so it is marked as inferred.")
    if where := where + [anchor["target"] for anchor in proposal["anchors"]]:
        say(f"Applies to: {one_line(', '.join(where))}")
    say(
        "\n".join(
            [*wording.chain(proposal), *wording.opinions(proposal), *wording.doubts(proposal), ""]
        )
    )


def _decide(client: Client, proposal: views.Proposal) -> bool:
    """Ask what to do with a proposal, and do it. Return whether to go on to the next."""
    text = proposal["text"]
    while True:
        answer = click.prompt(QUESTION, type=ANSWERS, show_choices=False)
        try:
            if answer == "e":
                text = (click.edit(text) or text).strip()
                say(text, bold=True)
                continue
            if answer == "k" and text != proposal["text"] and proposal["policy"]:
                client.supersede(proposal["id"], text)
            elif answer in ("k", "p"):
                edited = None if text == proposal["text"] else text
                client.keep(proposal["id"], text=edited, private=answer == "p")
            elif answer == "d":
                client.discard(proposal["id"])
        except EchoError as error:
            warn(str(error))
            continue
        say()
        return bool(answer != "q")


def _settle(client: Client, rivals: list[views.Tip]) -> None:
    numbers = click.IntRange(0, len(rivals))
    choice = click.prompt("Which one stays (0 skips)", type=numbers, default=0)
    for number, rival in enumerate(rivals, 1):
        if choice not in (0, number):
            client.supersede(rival["id"], by=rivals[choice - 1]["id"])


def _show_lessons(found: list[views.Tip]) -> None:
    rows = ((tip["id"][:SHORT_ID], gist(tip)) for tip in found)
    empty = "No new lessons. `echo-node journal import` adds runs to learn from."
    table(("Id", "Tip"), rows, empty)
    if found:
        note("`echo-node review` shows their evidence.")


@command(Section.LEARNING, YELLOW, _show_lessons)
@click.option("--model", "with_model", is_flag=True, help="Have your language model word them.")
def distill(with_model: bool) -> Iterator[list[views.Tip]]:
    """Propose tips and skills from the agents' runs in the journal."""
    client = connect()
    yield _distill_with_model(client) if with_model else client.distill()
    if drafts := client.skill_drafts(refresh=True):
        note(f"`echo-node review` has {counted(len(drafts), 'drafted skill')}.")


def _distill_with_model(client: Client) -> list[views.Tip]:
    """Have the model reword each proposal. If its wording fails the checks, the plain one stays."""
    from echo_node.cli.workspace import settings
    from echo_node.llm.model import LanguageModel
    from echo_node.llm.rewording import reword

    config, home = settings(), Home()
    with LanguageModel(config, home):  # It refuses at once if there is none.
        found = client.distill(hold=True)
    try:
        for place, tip in enumerate(found):
            backing = (each for each in client.tip(tip["id"])["evidence"] if each["supports"])
            claims = next(backing)["claims"]
            seen = [(claim["observation"] or claim)["text"] for claim in claims[:1]]
            evidence = [*seen, *(claim["text"] for claim in claims)]
            is_ours = all(claim["source"] != "person" for claim in claims)  # Your words stay.
            may_reword = is_ours and tip["state"] == "proposed"
            if may_reword and (better := reword(config, home, tip["text"], evidence)):
                found[place] = client.reword(tip["id"], better.text, tags=["inferred"])
    except EchoError as error:
        warn(f"{error} The other proposals keep their plain words.")
    return found


def _show_autonomy(found: views.Autonomy) -> None:
    if not found["enabled"]:
        return note("It is off, so you review every proposal. See [autonomy] in config.toml.")
    rows = ((a["agent"], a["level"], a["streak"], a["needs"], a["note"]) for a in found["agents"])
    headings = "Agent", "Level", "Streak", "Next level", ""
    return table(headings, rows, "No agent has proposed a tip yet.")


@command(Section.LEARNING, GREEN, _show_autonomy)
def autonomy() -> views.Autonomy:
    """Show how far each agent is trusted to publish without review."""
    return connect().autonomy()
