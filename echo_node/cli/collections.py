"""Following, reading and searching collections."""

from collections.abc import Sequence
from pathlib import Path

import click

from echo_node.base import stdin
from echo_node.base.clock import age
from echo_node.base.errors import EchoError
from echo_node.base.permissions import GREEN, ORANGE, ORANGE_CONTENT, RED_TRUST, Colour, Permission
from echo_node.base.printable import counted, one_line
from echo_node.cli import ranges
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.connection import connect, warn_without_model
from echo_node.cli.output import at_terminal, confirm, fields, note, say, table, warn, yes_option
from echo_node.cli.skills import suspect_option
from echo_node.control import collection_views as views
from echo_node.control import collection_wording as wording

SHORT_ID = 8
SHOWN_CHARACTERS = 300
NONE_YET = "None. `echo-node follow LINK` follows one, and `collection create NAME` makes one."
STRANGERS_TEXT = Permission(Colour.ORANGE, "It shows what strangers wrote, which is for people.")

name_argument = click.argument("name")
undo_option = click.option("--undo", is_flag=True, help="Stop doing so.")

collection = group(
    "collection", Section.COLLECTIONS, "Publish and read signed lists of tips, skills and packs."
)


def _show_followed(found: views.Collection) -> None:
    entries = wording.count(found["entries"])
    if found["own"]:
        return say(f"{found['name']} is this node's own, and has {entries}.")
    say(f"Following {found['name']}, by {one_line(found['publisher'])}: {entries}.")
    note(f"Its id is {found['id'][:16]}. `echo-node collection show {found['name']}` lists them.")
    if found["kinds"].get("tip"):
        note("`search` finds its tips, and `feed` has those that match your subscriptions.")
    if not found["trusted"]:
        note("Agents get nothing of it until you keep a tip, or run `echo-node collection trust`.")
    return None


@command(
    Section.COLLECTIONS, ORANGE_CONTENT, _show_followed, flag_permissions={"--trust": RED_TRUST}
)
@click.argument("source", nargs=-1, required=True, metavar="LINK_FOLDER_OR_URL")
@click.option("--trust", is_flag=True, help="Give its tips to agents, and use its packs.")
@click.option("--mirror", is_flag=True, help="Serve it to other followers.")
@click.option("--as", "name", metavar="NAME", help="Its name on this node.")
def follow(
    source: tuple[str, ...], trust: bool, mirror: bool, name: str | None
) -> views.Collection:
    """Follow a collection, by its link, its folder or its web address.

    A LINK of `-` is read from standard input.
    """
    text, client = stdin.text() if source == ("-",) else " ".join(source), connect()
    if at_terminal():
        note("Reading the collection…")
    if wording.is_folder(text):
        return client.follow(path=Path(text).expanduser(), name=name, trust=trust, mirror=mirror)
    return client.follow(text, name=name, trust=trust, mirror=mirror)


@command(Section.COLLECTIONS, ORANGE, "No longer following {name}. The tips that you kept stay.")
@name_argument
def unfollow(name: str) -> views.Collection:
    """Stop following a collection, and erase it from this node."""
    return connect().unfollow(name)


def _show_collections(found: list[views.Collection]) -> None:
    rows = (
        (
            c["name"],
            c["id"][:SHORT_ID],
            f"{c['entries']:,}",
            wording.role(c),
            "see below" if c["problem"] else wording.state(c),
        )
        for c in found
    )
    table(("Name", "Id", "Entries", "Role", "State"), rows, NONE_YET)
    for each in found:
        if each["problem"]:
            say(one_line(f"{each['name']}: {each['problem']}"), "yellow")


@command(collection, GREEN, _show_collections)
def list_() -> list[views.Collection]:
    """List your own collections, and those that you follow."""
    return connect().collections()


def _show_entries(entries: Sequence[views.Entry], empty: str) -> None:
    rows = (
        (
            *(entry["id"][:SHORT_ID], age(entry["created"]), entry["kind"], entry["licence"] or ""),
            one_line(wording.gist(entry), SHOWN_CHARACTERS),
        )
        for entry in entries
    )
    table(("Id", "Age", "Kind", "Licence", "Entry"), rows, empty)


def show_entry(entry: views.Entry) -> None:
    if entry["text"]:
        say(entry["text"] + "\n")
    fields(("Id", entry["id"]), *wording.entry_facts(entry))


@command(collection, STRANGERS_TEXT)
@name_argument
@click.argument("entry", required=False)
@click.option("--limit", "-n", type=ranges.whole(), metavar="N", help="Only the newest N entries.")
def show(name: str, entry: str | None, limit: int | None) -> Output:
    """Show a collection with its entries, or one ENTRY in full."""
    client = connect()
    if entry:
        one = client.entry(entry, collection=name)
        return Output(one, lambda: show_entry(one))
    found = client.collection(name)
    entries = client.entries(found["id"], limit=limit)

    def text() -> None:
        fields(("Name", found["name"]), *wording.facts(found))
        say()
        adding = f" Try `echo-node collection add {found['name']} --tip ID`." * found["own"]
        _show_entries(entries, f"It has no entries.{adding}")
        if any(each["locked"] for each in entries):
            note(f"`collection show {found['name']} ID` has a sealed entry's terms.")

    whole: Json = {**found, "entries": entries}
    return Output(whole, text)


@command(collection, GREEN)
@name_argument
def link(name: str) -> Output:
    """Print the link that others follow."""
    found = connect().collection(name)
    if not found["link"]:
        raise EchoError(f"This node has {name} from a folder. Ask its publisher for a link.")
    return Output(found, lambda: show_link(found))


def show_link(found: views.Collection) -> None:
    note("Anyone can run `echo-node follow` with this link:\n")
    say(found["link"] or "")
    if reach := wording.reach(found):
        warn(f"\n{reach}")


def _show_found(found: views.Found) -> None:
    if not found["entries"]:
        return note("Nothing found. `echo-node collection list` shows what you follow.")
    for entry in found["entries"]:
        where = entry["collection"] + ", which you do not follow" * (not entry["followed"])
        heading = f"{entry['id'][:SHORT_ID]} · {entry['score']:.2f} · {entry['kind']} in {where}"
        say(one_line(heading), "cyan")
        say(f"  {one_line(wording.gist(entry), SHOWN_CHARACTERS)}")
        say(f"  {one_line(entry['why'])}")
        if entry["link"]:
            say(f"  Its link: {one_line(entry['link'])}")
    rows = (
        (c["creator_name"], c["collection"], f"{c['score']:.2f}", ", ".join(c["endorsed_by"]))
        for c in found["creators"]
    )
    say()
    return table(("Creator", "In", "Score", "Endorsed by"), rows, "")


@command(collection, STRANGERS_TEXT, _show_found)
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@ranges.results_option(most=200)
def search(text: tuple[str, ...], count: int) -> views.Found:
    """Search by meaning all that you follow, and what it endorses."""
    client = connect()
    found = client.search_collections(" ".join(text), count=count)
    warn_without_model(client)
    return found


@command(collection, RED_TRUST)
@name_argument
@undo_option
@yes_option
def trust(name: str, undo: bool, yes: bool) -> Output:
    """Give a followed collection's tips to agents, and use its packs."""
    client = connect()
    if not undo:
        confirm(wording.trust_question(client.collection(name)), yes)
    found = client.set_following(name, trusted=not undo)
    return Output(found, f"{found['name']} is {'no longer ' * undo}trusted.")


@command(collection, ORANGE_CONTENT)
@name_argument
@undo_option
def mirror(name: str, undo: bool) -> Output:
    """Serve a followed collection to other followers."""
    found = connect().set_following(name, mirrored=not undo)
    hint = f"`echo-node collection link {found['name']}` gives a link that leads here too."
    return Output(
        found, f"This node {'no longer ' * undo}mirrors {found['name']}.", hint * (not undo)
    )


@command(collection, ORANGE_CONTENT)
@click.argument("entry")
@click.argument("path", type=click.Path(path_type=Path))
@suspect_option
def save(entry: str, path: Path, allow_suspect: bool) -> Output:
    """Write an entry's pack to a new file, or its skill to a new folder."""
    saved = connect().save_entry(entry, path, allow_suspect=allow_suspect)
    hint = "Read it before an agent does. Screening is no proof." * (saved["kind"] == "skill")
    return Output(saved, f"Wrote the {saved['kind']} to {path}.", hint)


@command(collection, ORANGE_CONTENT)
@name_argument
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--watch", is_flag=True, help="Have the node keep the folder up to date.")
def export(name: str, folder: Path, watch: bool) -> Output:
    """Write a collection as plain files, for a shared folder or any web host."""
    done = connect().export_collection(name, folder, watch=watch)
    if missing := done["missing_files"]:
        warn(f"It lacks {counted(missing, 'file')}, of which this node has no copy.")
    hint = "The node keeps it up to date." if watch else "`--watch` keeps it up to date."
    return Output(done, f"Wrote {wording.count(done['entries'])} to {folder}.", hint)
