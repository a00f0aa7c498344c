"""Making and changing a collection of one's own."""

from pathlib import Path
from typing import Any, cast

import click

from echo_node.base.permissions import ORANGE_CONTENT, RED_TRUST
from echo_node.base.printable import counted
from echo_node.cli.collections import SHORT_ID, collection, name_argument, show_link
from echo_node.cli.command import Output, command
from echo_node.cli.connection import connect
from echo_node.cli.output import confirm, say, yes_option
from echo_node.cli.skills import suspect_option
from echo_node.control import Client
from echo_node.control import collection_views as views
from echo_node.control import collection_wording as wording
from echo_node.packs.sources import is_on_mesh

SKILL_FOLDERS = ".claude/skills", ".agents/skills"

description_option = click.option("--description", metavar="TEXT", help="What it is about.")
licence_option = click.option("--licence", "--license", metavar="L", help="Such as CC-BY-4.0.")
publisher_option = click.option(
    "--publisher", metavar="NAME", help="Who publishes it. Default: this node's name."
)
note_option = click.option("--note", metavar="TEXT", help="Anyone with the link can read it.")


def _show_created(found: views.Collection) -> None:
    name = found["name"]
    say(f"Created {name}. Fill it with `echo-node collection add {name} --tip ID`, or `--tag TAG`.")
    show_link(found)


@command(collection, ORANGE_CONTENT, _show_created)
@name_argument
@description_option
@licence_option
@publisher_option
def create(
    name: str, description: str | None, licence: str | None, publisher: str | None
) -> views.Collection:
    """Start a collection, which anyone with its link can follow."""
    return connect().create_collection(
        name, description=description, licence=licence, publisher=publisher
    )


@command(collection, ORANGE_CONTENT, show_link)
@name_argument
@description_option
@licence_option
@publisher_option
@click.option("--address", multiple=True, metavar="HOST[:PORT]", help="Where to reach this node.")
@click.option("--mirror", multiple=True, metavar="HOST[:PORT]", help="A node that mirrors it.")
@click.option("--url", multiple=True, metavar="URL", help="Where its exported files are.")
def edit(
    name: str,
    description: str | None,
    licence: str | None,
    publisher: str | None,
    address: tuple[str, ...],
    mirror: tuple[str, ...],
    url: tuple[str, ...],
) -> views.Collection:
    """Change a collection's description, or where its link leads.

    Each option replaces what was there, and an empty value clears it.
    """
    return connect().edit_collection(
        name,
        description=description,
        licence=licence,
        publisher=publisher,
        addresses=list(address) or None,
        mirrors=list(mirror) or None,
        urls=list(url) or None,
    )


@command(collection, ORANGE_CONTENT)
@name_argument
@click.option("--tip", metavar="ID", help="A tip, by its id.")
@click.option("--skill", metavar="NAME", help="A skill's folder, or its name.")
@click.option("--pack", metavar="PACK", help="A pack's name or hash, or its file.")
@click.option("--tag", "-t", help="Every tip with this tag, now and from now on.")
@click.option("--collection", "listed", metavar="NAME_OR_LINK", help="Another one, to recommend.")
@click.option("--sealed", is_flag=True, help="Encrypt it, so that only a grant opens it.")
@click.option("--price", metavar="TEXT", help="Such as '20 EUR'. The node moves no money.")
@click.option("--terms", metavar="TEXT", help="What a buyer agrees to.")
@click.option("--pay", metavar="TEXT", help="Where to pay, and how to send you a peer id.")
@description_option
@licence_option
@suspect_option
@yes_option
def add(
    name: str,
    tip: str | None,
    skill: str | None,
    pack: str | None,
    tag: str | None,
    listed: str | None,
    allow_suspect: bool,
    yes: bool,
    **options: Any,
) -> Output:
    """Add a tip, a skill, a pack, a tag's tips, or another collection."""
    if sum(each is not None for each in (tip, skill, pack, tag, listed)) != 1:
        raise click.UsageError("Give one of --tip, --skill, --pack, --tag and --collection.")
    client = connect()
    offering = cast(views.Offering, {key: options[key] for key in views.Offering.__annotations__})
    if tag is not None:
        return _add_tag(client, name, tag, offering, yes)
    if skill is not None and (path := _skill_folder(skill)):
        entry = client.add_entry(
            name, skill=True, path=path, offering=offering, allow_suspect=allow_suspect
        )
    elif skill is not None:
        entry = client.add_skill_entry(name, skill, offering=offering, allow_suspect=allow_suspect)
    elif pack is not None and not is_on_mesh(pack):
        entry = client.add_entry(name, path=pack, offering=offering)
    else:
        entry = client.add_entry(name, tip=tip, pack=pack, listed=listed, offering=offering)
    said = f"{entry['collection']} has the {entry['kind']}, as entry {entry['id'][:SHORT_ID]}."
    return Output(entry, said, _hint(entry))


def _hint(entry: views.Entry) -> str:
    if not entry["sealed"]:
        return ""
    blank = " Buyers see nothing of it, since it has no --description." * (not entry["description"])
    return f"`echo-node collection grant {entry['collection']} PEER_ID` opens it to a buyer.{blank}"


def _add_tag(client: Client, name: str, tag: str, offering: views.Offering, yes: bool) -> Output:
    tips = counted(sum(not each["private"] for each in client.tips(tag=tag)), "tip")
    later = "and each that any member tags so from now on"
    confirm(f"Give anyone with the link the mesh's {tips} with this tag, {later}?", yes)
    done = client.add_tag(name, tag, offering=offering)
    return Output(done, f"Added {counted(done['entries'], 'tip')}. More follow as they come.")


def _skill_folder(skill: str) -> Path | None:
    """Take a folder as it is, and look for a name where agents keep their skills."""
    bases = [Path.cwd(), *Path.cwd().parents, Path.home()]
    places = (base / folder / skill for base in bases for folder in SKILL_FOLDERS)
    return next((each.resolve() for each in [Path(skill), *places] if each.is_dir()), None)


@command(collection, ORANGE_CONTENT)
@name_argument
@click.argument("entries", nargs=-1, metavar="[ID...]")
@click.option("--tag", "-t", help="Stop adding this tag's tips, and remove them.")
@click.option("--keep", is_flag=True, help="With --tag, leave the tips that are there.")
def remove(name: str, entries: tuple[str, ...], tag: str | None, keep: bool) -> Output:
    """Remove entries, by their ids or their tips'. Followers erase them."""
    if bool(entries) == (tag is not None) or (keep and entries):
        raise click.UsageError("Give either the entries' ids, or --tag.")
    if tag is not None:
        done = connect().remove_tag(name, tag, keep=keep)
        return Output(done, f"Removed {counted(done['entries'], 'tip')}. No more are added.")
    removed = connect().remove_entries(name, entries)
    return Output(removed, f"Removed {wording.count(len(removed))}.")


def _show_granted(granted: views.Granted) -> None:
    later = ", and to all that come" if granted["later"] else ""
    say(f"That node has the keys to {wording.count(granted['entries'])}{later}.")
    say(f"The receipt is entry {granted['id'][:SHORT_ID]}.")


@command(collection, RED_TRUST, _show_granted)
@name_argument
@click.argument("peer_id")
@click.option(
    "--entry",
    "entries",
    multiple=True,
    metavar="ID",
    help="An entry to open. Default: all sealed ones.",
)
@click.option(
    "--later", is_flag=True, help="Also open future entries, until this grant is removed."
)
@note_option
def grant(
    name: str, peer_id: str, entries: tuple[str, ...], later: bool, note: str | None
) -> views.Granted:
    """Open sealed entries to one node. That cannot be taken back."""
    return connect().grant(name, peer_id, entries=entries, later=later, note=note)


@command(collection, ORANGE_CONTENT, "{collection} has the endorsement, as entry {id:.8}.")
@name_argument
@click.argument("entry")
@note_option
def endorse(name: str, entry: str, note: str | None) -> views.Entry:
    """Say in your collection that a followed tip helped, or that a pack is true.

    ENTRY is its id, or its tip's id or its pack's hash. A pack needs `pack verify --source` first.
    """
    return connect().endorse(name, entry, note=note)


@command(collection, RED_TRUST, "Deleted {name}. Its followers keep what they have.")
@name_argument
@yes_option
def delete(name: str, yes: bool) -> views.Collection:
    """Destroy a collection and its key. Followers keep their copies."""
    client = connect()
    found = client.collection(name)
    if found["own"]:
        confirm(f"Delete {found['name']}? Nothing in it could be added or removed again.", yes)
    return client.delete_collection(found["id"])
