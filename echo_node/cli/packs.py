"""Packs on the mesh, and in the pool around the working folder."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from echo_node.base.permissions import GREEN, ORANGE, ORANGE_CONTENT, RED_TRUST
from echo_node.base.printable import one_line
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.connection import connect
from echo_node.cli.output import confirm, note, stages, table, warn, yes_option
from echo_node.cli.workspace import Workspace, fresh_pool, settings
from echo_node.control import Client, views
from echo_node.control.wording import versioned
from echo_node.languages import paths
from echo_node.languages.registry import language_of
from echo_node.packs import importing, sources
from echo_node.packs.format.container import PackFile
from echo_node.pool.steps.derive import OVERLAYS
from echo_node.pool.store.elements import DOCKED

NO_PACKS = "None. Make one with `echo-node pack export --name NAME`."
NO_MATCH = "Nothing found. `echo-node pack list` shows all."

cogx = group("cogx", Section.POOL, "Add maps of your dependencies, and share maps of your own.")


def obtain(text: str) -> PackFile:
    """Open, download or fetch the pack that a person names. It lasts until the command ends."""
    with stages() as progress:
        if sources.is_on_mesh(text):
            client = connect()
            return sources.fetch(client, client.pack(text), progress)
        return click.get_current_context().with_resource(sources.opened(text, progress))


def _show_packs(packs: Sequence[views.Pack], empty: str = NO_PACKS) -> None:
    headings = "Pack", "Hash", "From", "Symbols", "Fidelity", "Licence", "Imported", "Verified"
    rows = (
        (
            versioned(p) + " *" * bool(p["subscriptions"]),
            p["hash"][:8],
            p["signer_name"][:16] + " (untrusted)" * (not p["trusted"]),
            f"{p['proof']['symbols']:,}",
            f"{p['proof']['fidelity']:.2f}",
            *(p["licence"] or "", p["imported"], p["verified"]),
            f"{p['online']} of {len(p['holders'])}",
            ", ".join(p["holders"]),
        )
        for p in packs
    )
    table((*headings, "Online", "Held by"), rows, empty)
    if any(pack["subscriptions"] for pack in packs):
        note("* matches one of your subscriptions.")


@command(cogx, ORANGE_CONTENT)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def publish(file: Path) -> Output:
    """Offer a pack to the mesh."""
    pack = connect().publish_pack(file)
    hint = f"Members get it with `echo-node pack import {pack['name']}`."
    return Output(pack, f"Published {pack['name']}@{one_line(pack['version'])}.", hint)


@command(cogx, ORANGE_CONTENT)
@click.argument("pack")
@yes_option
def withdraw(pack: str, yes: bool) -> Output:
    """Stop offering a pack. Nodes delete their copies, and pools keep what they imported."""
    client = connect()
    confirm(f"Withdraw {pack}, and have every node delete its copy?", yes)
    found = client.withdraw_pack(pack)
    return Output(found, f"Withdrew {found['name']}@{one_line(found['version'])}.")


@command(cogx, ORANGE)
@click.argument("pack")
def drop(pack: str) -> Output:
    """Delete this node's copy of a pack, to free its space. It is not copied here again."""
    found = connect().drop_pack(pack)
    holders = one_line(", ".join(found["holders"])) or "nobody"
    return Output(found, f"Dropped {found['name']}, which {holders} still holds.")


def untrusted_packs(client: Client) -> str:
    """Point to the followed collections whose packs are not used."""
    followed = [] if client.outdated() else client.collections()
    unused = [c for c in followed if c["kinds"].get("pack") and not (c["own"] or c["trusted"])]
    names = ", ".join(each["name"] for each in unused)
    return names and f"There are packs in {names} too. `echo-node collection trust` uses them."


@command(cogx, GREEN)
def list_() -> Output:
    """List the packs that the mesh and trusted collections offer."""
    packs = (client := connect()).packs()
    return Output(packs, lambda: _show_packs(packs), untrusted_packs(client))


@command(cogx, GREEN, lambda packs: _show_packs(packs, NO_MATCH))
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
def search(text: tuple[str, ...]) -> list[views.ScoredPack]:
    """Find packs by what they are about."""
    return connect().search_packs(" ".join(text))


def _show_signers(found: list[str]) -> None:
    table(("Trusted signers outside the mesh",), zip(found), "Only members are trusted.")


@command(cogx, RED_TRUST, _show_signers)
@click.argument("signer", required=False)
def trust(signer: str | None) -> list[str]:
    """Accept packs from a signer outside the mesh. Without SIGNER, list the trusted ones."""
    return connect().trust(signer)


@command(cogx, ORANGE, "That signer is no longer trusted.")
@click.argument("signer")
def untrust(signer: str) -> list[str]:
    """Accept no more packs from a signer. What was imported stays."""
    return connect().trust(signer, trusted=False)


@command(cogx, ORANGE_CONTENT)
@click.argument("pack")
@click.option("--as", "alias", metavar="NAME", help="Its name in this pool.")
def import_(pack: str, alias: str | None) -> Output:
    """Add a pack to this repository's pool, in place of an older version.

    PACK is a name, name@version, a hash, a file, or an HTTP(S) address.
    """
    client, pool = connect(), fresh_pool()
    source = pack if sources.is_on_mesh(pack) else obtain(pack)
    with stages() as progress:
        write = partial(importing.import_pack, pool, progress=progress)
        file, imported = sources.import_trusted(client, source, write, progress, alias)
    name = imported["name"]
    if overlay := file.manifest.overlay:
        text = f"Imported the overlay {overlay if overlay in OVERLAYS else name}."
        return Output(imported, text, "`echo-node overlay list` shows it.")
    from echo_node.dependencies import pins

    if mismatch := pins.mismatch(pool.location, file.manifest, name):
        warn(one_line(mismatch, 500))
    text = one_line("Imported {name}@{version}. References docked: {docked:,}.".format(**imported))
    return Output(imported, text, f"See what uses it with `echo-node impact {name}:`.")


def _show_imported(found: list[Json]) -> None:
    rows = ((versioned(p), p["hash"][:8], p["docked"]) for p in found)
    empty = "None. `echo-node pack sync` docks one for each dependency."
    table(("Pack", "Hash", "References"), rows, empty)


@command(cogx, GREEN, _show_imported)
def docked() -> list[Json]:
    """List the packs in this repository's pool."""
    elements = Workspace().elements
    references = importing.references(elements)
    return [
        {
            "name": name,
            "version": p.version,
            "hash": p.hash,
            "signer": p.signer,
            "docked": references[name],
        }
        for name in elements.subjects(DOCKED)
        if (p := elements.get(DOCKED, name))
    ]


@command(cogx, ORANGE, "Removed {name}.")
@click.argument("name")
def remove(name: str) -> Json:
    """Take a pack out of this repository's pool."""
    importing.remove(fresh_pool(), name, settings().model)
    return {"name": name}


def _show_suggestions(found: list[Json]) -> None:
    rows = ((versioned(p), p["hash"][:8], p["references"], p["signer_name"]) for p in found)
    empty = "The mesh offers none of what this imports."
    table(("Pack", "Hash", "References", "From"), rows, empty)


@command(cogx, GREEN, _show_suggestions)
def suggest() -> list[Json]:
    """List the mesh's packs that provide what this repository imports."""
    packs, wanted = connect().packs(), Counter[str]()
    for row in Workspace().elements.store.lookups.externals():
        if not row.standard and not paths.root_of(row.path) and (language := language_of(row.path)):
            wanted[f"{language.family}:{row.package}"] += 1
    found: list[Json] = []
    for pack in packs:
        prefixes = tuple(f"{name}/" for name in pack["provides"])
        if count := sum(n for name, n in wanted.items() if f"{name}/".startswith(prefixes)):
            found.append({**pack, "references": count})
    return sorted(found, key=lambda pack: -pack["references"])
