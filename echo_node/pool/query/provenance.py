"""Looking into a pool: what is stale, what an element holds, and how it came to be."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from echo_node.base import clock
from echo_node.base.errors import EchoError
from echo_node.base.text import decode
from echo_node.control import pool_views
from echo_node.languages import paths
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.maintenance.drift import drift
from echo_node.pool.maintenance.update import figures
from echo_node.pool.overlays import inferred, structure
from echo_node.pool.overlays.kinds import FINDINGS, LINEAGE, PATTERNS
from echo_node.pool.query import synopses
from echo_node.pool.query.targets import Target
from echo_node.pool.steps.components import UNLINKED
from echo_node.pool.steps.derive import IMPORT_GOAL, IMPORT_OBJECTIVE, OBJECTIVES
from echo_node.pool.store.elements import (
    COMPONENT,
    COMPONENTS,
    EXISTS,
    LINKS,
    LISTING,
    OUTLINE,
    PLACE,
    PRESENT,
    SOURCE,
    SUMMARY,
    Elements,
    digest,
    split_key,
    stem_key,
)
from echo_node.pool.store.pool import Pool
from echo_node.pool.store.scan import read
from echo_node.storage.pillars import IndexEntry, Receipt

MAX_CHAIN = 500

_ALWAYS_TRACED = {"component", "report", "insights", "docked", *inferred.DEFINITIONS}
_CLUSTERED = (COMPONENTS.name, COMPONENT.name)  # Stale only until the next update.


def status(pool: Pool) -> pool_views.PoolStatus:
    """Compare the pool with the working tree, without updating it."""
    change = drift(pool)
    with pool.reading() as elements:
        now: dict[str, bytes | None] = dict.fromkeys(change.gone)
        for path in change.touched:
            content = read(pool.root, path)
            now[path] = digest(content) if isinstance(content, bytes) else None
        before = {path: elements.hash(SOURCE.key(path)) for path in now}
        changed = sorted(path for path in now if now[path] != before[path])
        starts = {SOURCE.key(path): before[path] for path in changed}
        for path in changed:
            if not (now[path] and before[path]):
                listing = LISTING.key(paths.parent(path))
                starts |= {EXISTS + path: before[path] and PRESENT, listing: elements.hash(listing)}
        files = elements.local(LINKS)
        links = {path: elements.links(path) for path in files}
        outlines = {path: elements.get(OUTLINE, path) for path in files}
        return pool_views.PoolStatus(
            **figures(elements),
            path=str(pool.root),
            head=pool.store.head(),
            up_to_date=pool.is_native() and not changed,
            added=[path for path in changed if not before[path]],
            modified=[path for path in changed if before[path] and now[path]],
            deleted=[path for path in changed if not now[path]],
            stale=_closure(elements, starts),
            stale_overlays=[
                pool_views.Stale(element=key, because=_outdated_input(elements, key))
                for key in pool.store.stale()
                if not key.startswith(inferred.PASSING) and split_key(key)[0] not in _CLUSTERED
            ],
            skipped_files=pool.store.lookups.skipped(),
            syntax_errors=[path for path, found in outlines.items() if found and found.unparsed],
            broken={path: list(found.broken) for path, found in links.items() if found.broken},
            resolved=sum(len(found.uses) + len(found.externals) for found in links.values()),
            unresolved=sum(found.unresolved for found in links.values()),
            possible=sum(len(found.possible) for found in links.values()),
        )


def _outdated_input(elements: Elements, key: str) -> str:
    receipt = elements.store.receipt_of(key)
    return next(iter(elements.outdated(receipt.inputs if receipt else {})), "")


def _closure(elements: Elements, starts: dict[str, bytes | None]) -> list[pool_views.Stale]:
    stale, queue, seen = [], deque(starts.items()), set()
    while queue:
        key, found = queue.popleft()
        readers = elements.store.dependents(key, found)
        if key.startswith(EXISTS) and not found and (stem := stem_key(key.removeprefix(EXISTS))):
            readers += elements.store.dependents(stem, None)
        for work in readers:
            if work not in seen and (receipt := elements.store.current_receipt(*work)):
                seen.add(work)
                stale += [pool_views.Stale(element=made, because=key) for made in receipt.outputs]
                queue += receipt.outputs.items()
    return stale


def show(elements: Elements, target: Target) -> pool_views.Shown:
    path, name = target
    summary, place = elements.get(SUMMARY, path), elements.get(PLACE, path)
    found = elements.hash(SUMMARY.key(path) if target.is_folder else SOURCE.key(path))
    text, known = synopses.text(elements, path), dict[str, Any]()
    if place:
        component = place.component.removesuffix(UNLINKED) or "/"
        known = {"component": component, "place": synopses.place(elements, path)}
    if name and (symbol := elements.symbol(path, name)):
        text = "\n".join(elements.text(path).split("\n")[symbol.first_line - 1 : symbol.last_line])
        uses = (u for u in elements.links(path).uses if u.symbol == name and u.kind != "reexport")
        known |= to_builtins(replace(symbol, untyped="")) | {
            "uses": [f"{u.to_path}::{u.to_symbol}" for u in uses]
        }
    elif guessed := structure.definitions(elements, path, name):
        lines = elements.text(path).split("\n")
        text = "\n".join(lines[guessed[0].first_line - 1 : guessed[-1].last_line])
    elif target.is_folder and summary:
        known |= {"files": summary.files, "symbols": summary.symbols}
    else:
        links = elements.links(path)
        known["symbols"] = [symbol.name for symbol in elements.symbols(path)]
        known |= {"imports": links.imports, "broken": links.broken, "unresolved": links.unresolved}
    overlays = {} if target.is_folder else manage_overlays.about(elements, path, name)
    shown = pool_views.Shown(
        path=path, symbol=name, hash=(found or b"").hex(), text=text, facts=known, overlays=overlays
    )
    if not name and (prose := inferred.summary_view(elements, path)):
        shown["inferred"] = prose
    if read := structure.view(elements, path):
        shown["structure"] = read
    return shown


def show_object(elements: Elements, name: str) -> pool_views.Shown | None:
    """Look an object up by an element's key, or by the start of its hash."""
    found = [known] if name.isprintable() and (known := elements.store.hash_of(name)) else []
    if not found and len(name) >= 6:
        with suppress(ValueError):
            similar = elements.store.objects(bytes.fromhex(name[: len(name) // 2 * 2]))
            found = [each for each in similar if each.hex().startswith(name.lower())]
    if len(found) > 1:
        raise EchoError(f"Several objects have a hash like {name}. Give more of it.")
    if not found:
        return None
    text = decode(elements.store.content(found[0]) or b"")
    path, digits = split_key(name)[1], found[0].hex()
    return pool_views.Shown(path=path, symbol=None, hash=digits, text=text, facts={}, overlays={})


def receipt_view(receipt: Receipt) -> pool_views.Receipt:
    def listed(hashes: Mapping[str, bytes | None]) -> list[pool_views.Input]:
        return [pool_views.Input(element=k, hash=h.hex() if h else None) for k, h in hashes.items()]

    objectives = OBJECTIVES | {
        manage_overlays.ANCHOR_GOAL: manage_overlays.ANCHOR_OBJECTIVE,
        IMPORT_GOAL: IMPORT_OBJECTIVE,
        inferred.RUN_GOAL: inferred.RUN_OBJECTIVE,
        structure.GOAL: structure.OBJECTIVE,
    }
    is_models = receipt.goal.startswith(inferred.MODEL_GOAL)
    has_failed = any(key.startswith(inferred.FAILURE.key()) for key in receipt.outputs)
    return pool_views.Receipt(
        id=receipt.id.hex(),
        goal=receipt.goal,
        objective=inferred.MODEL_OBJECTIVE if is_models else objectives.get(receipt.goal, ""),
        subject=receipt.subject,
        inputs=listed(receipt.inputs),
        outputs=listed(receipt.outputs),
        verdict="failed" if has_failed else receipt.verdict,
        fidelity=receipt.fidelity,
        note=receipt.note,
        time=clock.iso(receipt.time_ms),
    )


def _entry_view(elements: Elements, entry: IndexEntry, current: bool = True) -> pool_views.Element:
    receipt = elements.store.receipt(entry.transform)
    return pool_views.Element(
        element=entry.element,
        hash=entry.hash.hex(),
        status="superseded" if not current else "stale" if entry.stale else "valid",
        time=clock.iso(entry.time_ms),
        commit=entry.head,
        receipt=receipt_view(receipt) if receipt else None,
    )


def why(elements: Elements, path: str) -> list[pool_views.Element]:
    """Return what is derived from a path, top first, with its inputs down to the path's sources."""
    prose = [kind.key(path) for kind in (inferred.REFINED, inferred.DRAFT, structure.STRUCTURE)]
    tops = [*prose, *map(inferred.FAILURE.key, prose)]
    tops += [kind.key(path) for kind in (PLACE, SUMMARY, PATTERNS, LINEAGE, LINKS)]
    tops += [FINDINGS.key(f"{name}/{path}") for name in manage_overlays.report_names(elements)]
    chain: dict[str, IndexEntry] = {}

    def descend(key: str) -> None:
        if key in chain or len(chain) >= MAX_CHAIN or not (entry := elements.store.entry(key)):
            return
        receipt = elements.store.receipt(entry.transform)
        for source in receipt.inputs if receipt else ():
            kind, subject = split_key(source)
            if kind in _ALWAYS_TRACED or Target(path).contains(subject, None):
                descend(source)
        chain[key] = entry

    for key in reversed(tops):
        descend(key)
    return [_entry_view(elements, entry) for entry in reversed(chain.values())]


def log(elements: Elements, path: str) -> list[pool_views.Element]:
    """Return the states of a file's source or a folder's summary, newest first."""
    key = SUMMARY.key(path) if path.endswith("/") else SOURCE.key(path)
    current = elements.store.entry(key)
    states = [_entry_view(elements, current)] if current else []
    for entry in elements.store.history(key):
        if states and states[-1]["hash"] == entry.hash.hex():
            states[-1]["commit"] = entry.head
        else:
            states.append(_entry_view(elements, entry, current=False))
    return states
