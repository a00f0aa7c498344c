"""Importing a pack into a pool, and taking it out again. Each is one transaction."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.progress import Progress, counting, quietly
from echo_node.control import views
from echo_node.languages import paths
from echo_node.packs import naming
from echo_node.packs.format import contents
from echo_node.packs.format.container import PackFile
from echo_node.packs.format.contents import ElementItem, ObjectItem, VectorItem
from echo_node.packs.format.unpacking import Unpacked, unpack
from echo_node.pool import registry
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.maintenance.update import building, figures
from echo_node.pool.overlays import vectors
from echo_node.pool.overlays.kinds import FINDINGS, REPORT
from echo_node.pool.steps import derive, docking
from echo_node.pool.steps.docking import OpenFile
from echo_node.pool.store.build import Build
from echo_node.pool.store.elements import (
    DOCKED,
    SOURCE,
    Elements,
    ImportedPack,
    PoolDamaged,
    digest,
    split_key,
)
from echo_node.pool.store.pool import Pool, PoolLocation
from echo_node.protocol.keys import peer_id
from echo_node.storage.database import StoreError

MAX_PACKS = 5000


class Imported(NamedTuple):
    docked: dict[str, views.Docked]
    failed: dict[str, EchoError]  # What the pool held under these names is as it was.


def references(elements: Elements) -> Counter[str]:
    """Count the references that lead into each pack, from the repository and from other packs."""
    counts = Counter[str]()
    for root, _, symbols, files in elements.store.lookups.crossings():
        if root == paths.root_of(root):
            counts[root[:-1]] += symbols or files
    return counts


def references_into(elements: Elements, name: str) -> int:
    return references(elements)[name]


def import_pack(pool: Pool, pack: PackFile, name: str, progress: Progress) -> views.Docked:
    """Put a pack in the pool under `name`. The caller has checked that its signer is trusted."""
    docked, failed = import_packs(pool, {name: pack}, (), progress)
    if failed:
        raise failed[name]
    return docked[name]


def import_packs(
    pool: Pool,
    packs: Mapping[str, PackFile],
    remove: Collection[str],
    progress: Progress,
    *,
    synced: bool = False,
) -> Imported:
    """Put packs in the pool under these names and take others out, all in one transaction.

    A name that is in both is replaced, whoever signed the pack that has it now. A pack that is
    refused does not stop the others. The caller has checked that the signers are trusted.
    """
    hashes, failed, open_files = dict[str, str](), dict[str, EchoError](), list[OpenFile]()
    neighbours, each_one = _neighbours(pool), progress if len(packs) == 1 else quietly
    with _changing_packs(pool, progress) as build:
        for name in {*remove}.intersection(build.elements.subjects(DOCKED)) - packs.keys():
            derive.remove_pack(build, name)
        for name in counting(list(packs), "Importing", progress):
            pack = packs[name]
            try:
                pack_hash = pack.checked_hash().hex()
                naming.require_valid(name)
                if not pack.manifest.overlay:
                    if name not in remove:
                        _require_signer(build.elements, name, peer_id(pack.manifest.signer))
                    _require_room(build.elements, name)
                    with build.store.bundles.writing(name, neighbours) as keep:
                        unpacked = unpack(pack, name, keep, each_one)
                    open_files += _add(build, pack, name, unpacked, synced=synced)
            except (StoreError, PoolDamaged):
                raise
            except EchoError as error:
                failed[name] = error
                continue
            if pack.manifest.overlay:  # It can fail half way, so that undoes the transaction.
                _import_overlay(pool, build, pack, name)
            hashes[name] = pack_hash
        docking.dock(build, open_files)
    with pool.reading() as elements:
        counts = references(elements)
    docked = {
        name: views.Docked(
            name=name, version=packs[name].manifest.version, hash=found, docked=counts[name]
        )
        for name, found in hashes.items()
    }
    return Imported(docked, failed)


@contextmanager
def _changing_packs(pool: Pool, progress: Progress) -> Iterator[Build]:
    try:
        with building(pool, progress) as build:
            yield build
    finally:
        with suppress(StoreError):
            pool.sweep_bundles()


def _neighbours(pool: Pool) -> list[Path]:
    """Return the folders of this machine's other pools, which may hold the same packs."""
    folders = []
    for root in {*pool.location.siblings(), *registry.roots(Home())} - {pool.root}:
        with suppress(EchoError, OSError):
            folders.append(PoolLocation(root).folder)
    return [pool.location.folder, *folders]


def _require_signer(elements: Elements, name: str, signer: str) -> None:
    old = elements.get(DOCKED, name)
    if old and not old.synced and old.signer != signer:
        raise EchoError(
            f"This pool has a pack {name} from another signer, {old.signer}. Remove it with "
            f"`echo-node pack remove {name}`, or import this one with `--as OTHER-NAME`."
        )


def _require_room(elements: Elements, name: str) -> None:
    if not elements.hash(DOCKED.key(name)) and len(elements.subjects(DOCKED)) >= MAX_PACKS:
        raise EchoError(f"A pool holds {MAX_PACKS:,} packs. Remove one first.")


def try_out(build: Build, pack: PackFile, name: str, progress: Progress) -> None:
    """Import and link a pack in a transaction that will be rolled back."""
    unpacked = unpack(pack, name, build.store.add_object, progress)
    docking.dock(build, _add(build, pack, name, unpacked._replace(vectors={})))
    derive.relink(build, progress)


def _add(
    build: Build, pack: PackFile, name: str, unpacked: Unpacked, *, synced: bool = False
) -> list[OpenFile]:
    """Add a pack's elements, replacing any pack of that name, but for its open files' links."""
    manifest, (outputs, values, open_files, made) = pack.manifest, unpacked
    subjects = (split_key(key)[1] for key in outputs if key.startswith(FINDINGS.key()))
    overlays = tuple(sorted({subject.partition("/")[0] for subject in subjects}))
    pack_hash, signer = pack.checked_hash().hex(), peer_id(manifest.signer)
    imported = ImportedPack(
        pack_hash, manifest.version, signer, manifest.commit, overlays, manifest.time_ms, synced
    )
    is_replacing = build.elements.hash(DOCKED.key(name))
    docking.unlink(build, name)
    build.observe(DOCKED.key(name), imported)
    inputs = {DOCKED.key(name): build.elements.hash(DOCKED.key(name))}
    build.adopt(derive.IMPORT_GOAL, name, inputs, outputs, values, docking.AS_READ)
    if is_replacing:
        derive.forget_history(build, name)
    for found in (found for file in open_files for found in file.shipped.values()):
        build.store.drop_if_unused(found)
    if manifest.model and made:
        _keep_vectors(build, made, manifest.model, f"{name}:")
    return open_files


def _keep_vectors(build: Build, made: dict[bytes, bytes], model: str, root: str) -> None:
    """Store the vectors of the pack's own symbols. A vector that was made here is not replaced."""
    keys = {vectors.key_of(model, gist) for gist in vectors.gists(build.elements, root).values()}
    lookups = build.store.lookups
    lookups.add_vectors({key: made[key] for key in keys & made.keys() if not lookups.vector(key)})


def _import_overlay(pool: Pool, build: Build, pack: PackFile, name: str) -> None:
    """Add a pack that holds only an overlay to this repository's own, if their files agree."""
    manifest, elements = pack.manifest, build.elements
    assert manifest.overlay
    theirs, report, made = dict[str, bytes](), b"", {}
    for part in contents.parts_of(pack):
        if isinstance(part, ElementItem):
            theirs[part.key] = part.hash
        elif isinstance(part, ObjectItem) and part.hash == theirs.get(REPORT.key(manifest.overlay)):
            report = part.content
        elif isinstance(part, VectorItem):
            made[part.key] = part.vector
    sources = (key for key in theirs if key.startswith(SOURCE.key()))
    differing = [split_key(key)[1] for key in sources if elements.hash(key) != theirs[key]]
    if differing and figures(elements)["root"] != manifest.root.hex():
        raise EchoError(
            f"This overlay is about commit {manifest.commit}, and {differing[0]} differs here. "
            "Check that commit out, then import it again."
        )
    if manifest.overlay in derive.OVERLAYS:
        manage_overlays.enable(build, manifest.overlay)
        build.run(derive.OVERLAYS[manifest.overlay], build.take_due(manifest.overlay))
        _keep_vectors(build, made, manifest.model or "", "")
    else:
        _claim_name(pool, elements, name, manifest.signer, digest(report))
        manage_overlays.anchor(build, name, report, partial=True)


def _claim_name(pool: Pool, elements: Elements, name: str, signer: bytes, report: bytes) -> None:
    """Refuse to replace an overlay, unless it came from the same signer and is unchanged since."""
    origin, held = f"overlay origin {name}", elements.hash(REPORT.key(name))
    if held and held != report and pool.database.get(origin) != signer + held:
        raise EchoError(
            f"This pool has an overlay {name} that did not come from this signer, and it was kept. "
            f"Import this one with `--as OTHER-NAME`, or first run `echo-node overlay rm {name}`."
        )
    if held != report:
        pool.database.set(origin, signer + report)


def remove(pool: Pool, name: str, model: str) -> None:
    with _changing_packs(pool, quietly) as build:
        elements = build.elements
        if not elements.hash(DOCKED.key(name)):
            command = "overlay rm" if elements.hash(REPORT.key(name)) else "pack docked"
            raise EchoError(f"This pool has no pack {name!r}. See `echo-node {command}`.")
        gists = vectors.gists(elements)
        theirs = {gist for (path, _), gist in gists.items() if paths.root_of(path) == f"{name}:"}
        others = {gist for (path, _), gist in gists.items() if paths.root_of(path) != f"{name}:"}
        build.store.lookups.drop_vectors(vectors.key_of(model, gist) for gist in theirs - others)
        derive.remove_pack(build, name)
