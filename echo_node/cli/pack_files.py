"""Making a pack, and checking one."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from echo_node.base.errors import EchoError
from echo_node.base.files import require_folder_of
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE, YELLOW
from echo_node.base.printable import counted, one_line, sized
from echo_node.cli.command import Json, Output, command
from echo_node.cli.connection import connect
from echo_node.cli.output import fields, note, say, stages, warn
from echo_node.cli.packs import cogx, obtain
from echo_node.cli.workspace import embed_pool, fresh_pool, settings
from echo_node.control import Client, views, wording
from echo_node.ledger.key_file import KeyFile
from echo_node.packs import export as exporting
from echo_node.packs import naming, sources
from echo_node.packs.audit import Audit
from echo_node.packs.describe import describe
from echo_node.packs.format.container import PackFile
from echo_node.packs.releases.finding import installed_around, release_at
from echo_node.packs.releases.mapping import map_release
from echo_node.packs.releases.release import Release
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.overlays.kinds import PATTERNS
from echo_node.repository import identity


def manifest_fields(pack: views.Manifest) -> list[tuple[str, str]]:
    proof = pack["proof"]
    holds = ", ".join(counted(int(proof[f"{noun}s"]), noun) for noun in ("file", "symbol"))
    holds += "" if pack["source"] else ", without their source"
    receipts = "{passed:,} passed, {partial:,} partial; fidelity {fidelity}".format_map(proof)
    pairs = [
        ("Pack", wording.versioned(pack)),
        ("About", pack["description"] or ""),
        ("Licence", pack["licence"] or "not stated"),
        ("Holds", f"the overlay {pack['overlay']} alone" if pack["overlay"] else holds),
        ("Provides", ", ".join(pack["provides"])),
        ("Vectors", f"{proof['vectors']:,} of {pack['model']}" if pack["model"] else "none"),
        ("Receipts", receipts),
        wording.origin(pack),
        ("Repository", ", ".join(pack["repository"])),
        ("Root", pack["root"]),
        ("Hash", f"{pack['hash']} ({sized(pack['size'])})"),
        ("Signer", pack["signer"]),
        ("Made", f"{pack['created'][:16]} UTC"),
    ]
    return [(label, one_line(value)) for label, value in pairs]


@command(cogx, ORANGE)
@click.argument("package", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="What others will import it as. A repository's pack needs one.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Default: NAME.cogx.",
)
@click.option("--version", help="The pack's version. Default: the project's own, or the Git tag.")
@click.option("--licence", "--license", help="Its licence. Default: the project's own.")
@click.option("--description", help="What it is about. Default: the project's own.")
@click.option("--no-source", is_flag=True, help="Signatures, docstrings and links only.")
@click.option("--no-vectors", is_flag=True, help="Do not wait for vectors that are lacking.")
@click.option("--overlay", metavar="NAME", help="This overlay alone.")
@click.option("--dirty", "allow_dirty", is_flag=True, help="Even with uncommitted changes.")
def export(
    package: Path | None, output: Path | None, no_source: bool, no_vectors: bool, **given: Any
) -> Output:
    """Write the pool, or a released package, as one signed file.

    PACKAGE is a wheel, a tarball or an installed copy. Inside an installed copy, it is that one.
    """
    release = release_at(package) if package else installed_around(Path.cwd())
    needs_pool = no_source or given["overlay"] or given["version"]
    if package and needs_pool:
        raise click.UsageError("--no-source, --overlay and --version do not go with PACKAGE.")
    if release:
        stated = {
            "name": release.pack_name,
            "version": release.version,
            "licence": release.licence,
            "description": release.description,
        }
        given |= {key: given[key] or value for key, value in stated.items()}
        if not needs_pool:
            release = replace(release, licence=given["licence"], description=given["description"])
            return _export_release(release, given["name"], output)
    if given["name"] is None:
        raise click.UsageError("Missing option '--name'.")
    return _export_pool(output, no_source, no_vectors, given)


def _output_for(name: str, output: Path | None) -> Path:
    naming.require_valid(name)
    output = output or Path(f"{name}.cogx")
    require_folder_of(output)
    if output.exists() and output.stat().st_size and output.suffix != ".cogx":
        raise EchoError(f"{output} exists and is no .cogx file. Name another with -o.")
    return output


def _export_release(release: Release, name: str, output: Path | None) -> Output:
    Home().create()  # It may be the first command on this machine.
    output, signer = _output_for(name, output), KeyFile(Home().key).load(None)
    with stages() as progress:
        mapped = map_release(release, output, signer, progress, name)
    for path, reason in mapped.skipped.items():
        note(one_line(f"Left out {path}: {reason}."))
    for path in mapped.masked:
        note(one_line(f"Overwrote what looks like a secret in the pack's copy of {path}."))
    for path in mapped.altered:
        warn(one_line(f"{path} has changed since it was installed."))
    return _exported(mapped.pack, [])


def _export_pool(output: Path | None, no_source: bool, no_vectors: bool, given: Json) -> Output:
    pool, config, ids = fresh_pool(), settings(), tuple[str, ...]()
    with suppress(EchoError):
        ids = identity.identify(pool.root, config.repository_ids).ids
    wanted = exporting.Wanted(repository=ids, model=config.model, source=not no_source, **given)
    exporting.is_dirty(pool, wanted)
    output = _output_for(wanted.name, output)
    if not no_vectors and wanted.overlay in (None, PATTERNS.name):
        manage_overlays.generate(pool, PATTERNS.name)
        try:
            embed_pool(pool)
        except EchoError as error:
            warn(f"{error} The pack will lack vectors.")
    signer = KeyFile(Home().key).load(None)
    with stages() as progress:
        pack, omitted = exporting.export(pool, wanted, output, signer, progress)
    for path, reason in omitted.items():
        warn(f"Left out {path}, which may hold a secret: {reason}.")
    return _exported(pack, list(omitted))


def _exported(pack: PackFile, omitted: list[str]) -> Output:
    described = describe(pack.manifest, pack.checked_hash())
    return Output(
        {**described, "path": str(pack.path), "omitted": omitted},
        lambda: fields(*manifest_fields(described)),
        f"Offer it to the mesh with `echo-node pack publish {pack.path}`.",
    )


@command(cogx, GREEN)
@click.argument("pack")
def inspect(pack: str) -> Output:
    """Show a pack's name, version, signer and contents. One on the mesh is not fetched."""
    if not sources.is_on_mesh(pack):
        file = obtain(pack)
        found = describe(file.manifest, file.checked_hash())
        return Output(found, lambda: fields(*manifest_fields(found)))
    offered = connect().pack(pack)
    signer = one_line(offered["signer_name"]) + " (not trusted)" * (not offered["trusted"])
    more = [
        ("Signed by", signer),
        ("Held by", one_line(wording.holders(offered))),
        ("Members", f"{offered['imported']} imported it, {offered['verified']} verified it"),
    ]
    return Output(offered, lambda: fields(*manifest_fields(offered), *more))


def _show_verified(found: Json) -> None:
    if not found["ok"]:
        return
    say(f"{found['name']} is sound: its signature, chunks, objects and receipts agree.")
    if found["rederived"]:
        say("Its facts are what its source gives.")
    else:
        note("That shows it is whole, and not that it is true. --source PATH checks that.")
    if found["trusted"] is False:
        warn(f"Its signer, {found['signer']}, is not trusted here.")


@command(cogx, YELLOW, _show_verified)
@click.argument("pack")
@click.option(
    "--source",
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="A clone that has its commit, or a copy of its release, to derive the facts again from.",
)
def verify(pack: str, source: Path | None) -> Iterator[Json]:
    """Check that a pack is whole and signed, and with --source that it is true."""
    file = obtain(pack)
    found, audit, trusted = describe(file.manifest, file.checked_hash()), Audit(file), None
    with stages() as progress:
        false = audit.false_claims(source, progress) if source else []
    with suppress(EchoError), Client() as client:
        trusted = False
        if source and not false:
            client.report_pack(file.path, found["hash"], verified=True)
        client.require_trust(found["signer"], pack=found["hash"])
        trusted = True
    yield {**found, "ok": not false, "trusted": trusted, "rederived": bool(source), "false": false}
    if false:
        sys.exit(
            f"The pack is false: its source gives {counted(len(false), 'element')} otherwise, "
            f"such as {one_line(', '.join(false[:3]))}. Do not import it."
        )
