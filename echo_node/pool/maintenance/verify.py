"""The structural oracle: does the pool hold what its hashes and receipts say?"""

from collections.abc import Iterator

from echo_node.control import pool_views
from echo_node.languages import paths
from echo_node.pool.overlays.inferred import DEFINITIONS, LESSONS
from echo_node.pool.overlays.kinds import ENABLED, INSIGHTS, REPORT
from echo_node.pool.steps import parse
from echo_node.pool.steps.link import LINK
from echo_node.pool.store.build import StepVerdict
from echo_node.pool.store.elements import (
    DOCKED,
    LANDMARKS,
    LINKS,
    LISTING,
    OUTLINE,
    SOURCE,
    Elements,
    PoolDamaged,
    TrackedReader,
    split_key,
)
from echo_node.pool.store.pool import Pool, PoolLocation
from echo_node.storage.database import StoreDamaged
from echo_node.storage.pillars import reads

MAX_PROBLEMS = 100
REPAIR = "echo-node pool groom"

OBSERVED = {kind.name for kind in (SOURCE, LISTING, LANDMARKS, DOCKED, ENABLED, REPORT, INSIGHTS)}
OBSERVED |= {*DEFINITIONS, LESSONS.name}


def verify(location: PoolLocation) -> pool_views.Verified:
    found = pool_views.Verified(ok=True, objects=0, receipts=0, problems=[], repair=None)
    try:
        with Pool(location) as pool, pool.reading() as elements:
            found["objects"], found["receipts"] = pool.store.sizes()
            for check, detail in _problems(pool, elements):
                if len(found["problems"]) < MAX_PROBLEMS:
                    found["problems"].append(pool_views.Problem(check=check, detail=detail))
    except StoreDamaged as error:
        found["problems"].append(pool_views.Problem(check="database", detail=str(error.__cause__)))
    if found["problems"]:
        found["ok"], found["repair"] = False, REPAIR
    return found


def _problems(pool: Pool, elements: Elements) -> Iterator[tuple[str, str]]:
    if faults := pool.database.faults():
        yield from (("database", fault) for fault in faults)
        return
    broken = [("hashes", detail) for detail in _hashes(elements)]
    yield from broken
    yield from _receipts(elements)
    if not broken and pool.is_native():  # Another release's facts are derived anew on first use.
        try:
            yield from (("grounding", detail) for detail in _grounding(elements))
        except PoolDamaged as damage:
            yield "grounding", damage.what


def _hashes(elements: Elements) -> Iterator[str]:
    store = elements.store
    sound = {found: store.content(found) is not None for found in store.objects()}
    yield from (f"object {found.hex()} was altered" for found, ok in sound.items() if not ok)
    for entry in (*store.entries(), *store.history()):
        if entry.hash not in sound:
            yield f"the content of {entry.element} is missing"


def _receipts(elements: Elements) -> Iterator[tuple[str, str]]:
    store = elements.store
    entries = {entry.element: entry for entry in store.entries()}
    made, expected = set(), set()
    for number, stored_id, is_current, receipt in store.receipts():
        name = f"`{receipt.goal}` of {receipt.subject or 'the repository'}"
        expected.update(reads(receipt.inputs, number))
        if receipt.id != stored_id:
            yield "receipts", f"the receipt for {name} was altered"
        elif is_current:
            for key, found in receipt.outputs.items():
                made.add(key)
                entry = entries.get(key)
                if not entry or (entry.hash, entry.transform) != (found, number):
                    yield "receipts", f"{key} is not what {name} made"
            outdated = elements.outdated(receipt.inputs)
            if outdated and not all(k in entries and entries[k].stale for k in receipt.outputs):
                yield "receipts", f"{name} read another {outdated[0]}, and is not marked stale"
    for key, entry in entries.items():
        if key not in made and (entry.transform or split_key(key)[0] not in OBSERVED):
            yield "receipts", f"{key} has no receipt"
    actual = set(store.reverse_deps())
    for rows, fault in ((expected - actual, "missing"), (actual - expected, "false")):
        yield from (("reverse index", f"a reader of {key} is {fault}") for _, key, _ in rows)


def ungrounded(elements: Elements, path: str, *, with_source: bool) -> Iterator[str]:
    """Yield the objections of the parsing and linking oracles to one file's facts."""
    outline, links = elements.get(OUTLINE, path), elements.get(LINKS, path)
    verdicts = [] if outline else [StepVerdict(0, "it has no outline")]
    if outline and with_source:
        verdicts.append(parse.check(outline, elements.text(path)))
    if links:
        verdicts.append(LINK.oracle(TrackedReader(elements), path, {LINKS.key(path): links}))
    return (f"{path}: {verdict.note}" for verdict in verdicts if not verdict.fidelity)


def _grounding(elements: Elements) -> Iterator[str]:
    tables = elements.store.lookups.rows()
    unexplained = {table: set(rows) for table, rows in tables.items()}
    for path in {*elements.subjects(SOURCE), *elements.subjects(OUTLINE)}:
        if not paths.root_of(path):  # A pack's claims are for `pack verify`.
            yield from ungrounded(elements, path, with_source=True)
        for key in (OUTLINE.key(path), LINKS.key(path)):
            for table, rows in elements.lookup_rows(key).items():
                unexplained[table] -= rows
                if not rows <= tables[table]:
                    yield f"the table of {table} lacks some of {path}"
    for table, rest in unexplained.items():
        if rest:
            yield f"the table of {table} has rows that no file explains"
