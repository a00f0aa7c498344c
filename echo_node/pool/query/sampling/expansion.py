"""Context around a matching passage: summaries above it, its uses and users, and overlays."""

from collections.abc import Iterator

from echo_node.control.pool_views import Item
from echo_node.languages import paths
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.overlays import inferred, structure
from echo_node.pool.overlays.kinds import CONCERNS, FINDINGS, LINEAGE, PATTERNS
from echo_node.pool.query import synopses
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import OUTLINE, PLACE, SOURCE, SUMMARY, Elements
from echo_node.storage.passages import Passage

NEIGHBOURS = 3  # In each direction.
# A neighbour's score, as a share of its anchor's.
SHARES = {"up": 0.5, "down": 0.5, "sideways": 0.45, "overlay": 0.9}


def _item(
    target: Target, found: bytes | None, text: str, level: str, reached: str, score: float
) -> Item:
    return Item(
        path=target.path,
        symbol=target.symbol or None,
        hash=(found or b"").hex(),
        text=text,
        lines=None,
        level=level,
        reached=reached,
        score=score,
    )


def quote(elements: Elements, passage: Passage, score: float) -> Item:
    """Return a passage's lines, or only its signature if it is in a pack without sources."""
    path, symbol, first, last = passage
    if not (found := elements.hash(SOURCE.key(path))):
        return next(_signature(elements, Target(path, symbol), "anchor", score))
    text = "\n".join(elements.text(path).split("\n")[first - 1 : last])
    item = _item(Target(path, symbol), found, text, "symbol" if symbol else "file", "anchor", score)
    item["lines"] = [first, last]
    if structure.definitions(elements, path, symbol):
        item["inferred"] = True
    return item


def _signature(elements: Elements, target: Target, reached: str, score: float) -> Iterator[Item]:
    if symbol := elements.symbol(target.path, target.symbol or ""):
        found = elements.hash(SOURCE.key(target.path)) or elements.hash(OUTLINE.key(target.path))
        text = f"{symbol.signature}\n{symbol.doc}".strip()
        yield _item(target, found, text, "symbol", reached, score)


def around(elements: Elements, anchor: Item, terms: set[str]) -> Iterator[Item]:
    path, score = anchor["path"], anchor["score"]
    name = None if "inferred" in anchor else anchor["symbol"]

    def note(key: str, text: str, level: str, reached: str, share: float, at: str = path) -> Item:
        target = Target(at, name if level == "symbol" else None)
        return _item(target, elements.hash(key), text, level, reached, score * share)

    up = SHARES["up"]
    if place := synopses.place(elements, path):
        yield note(PLACE.key(path), place, "component", "up", up)
    folders = list(paths.folders_above(path))
    levels = {path: "file", f"{folders[0]}/": "folder", f"{folders[-1]}/": "repository"}
    for steps, (subject, level) in enumerate(levels.items(), 1):
        if summary := synopses.text(elements, subject):
            yield note(SUMMARY.key(subject), summary, level, "up", up * 0.9**steps, subject)
        if (found := inferred.summary_of(elements, subject)) and not found[2]:
            key, text = found[0], f"Inferred by a model: {found[1].text}"
            yield note(key, text, level, inferred.SUMMARIES, up * 0.95**steps, subject)
    if name:
        used = [u for u in elements.links(path).uses if u.symbol == name and u.kind != "reexport"]
        users = [use for use in elements.store.lookups.users(path, name) if use.symbol]
        for reached, targets in (
            ("down", [Target(use.to_path, use.to_symbol) for use in used]),
            ("sideways", [Target(use.path, use.symbol) for use in users]),
        ):
            targets.sort(key=lambda target: -sum(term in str(target).lower() for term in terms))
            for target in targets[:NEIGHBOURS]:
                yield from _signature(elements, target, reached, score * SHARES[reached])
    for overlay, said in manage_overlays.about(elements, path, name).items():
        level, share = "symbol" if name else "file", SHARES["overlay"]
        if overlay == "insights":
            text = "\n".join(f"{each['warning']} It {each['reason']}." for each in said)
            yield note(CONCERNS.key(path), text, level, overlay, share)
        elif overlay == LINEAGE.name:
            if ancestors := said.get("ancestors"):
                text = f"Descends from {', '.join(ancestors)}."
                yield note(LINEAGE.key(path), text, level, overlay, up)
        elif overlay != PATTERNS.name:
            text = "\n".join(
                f"line {f['line']}: {f['rule']} {f['message']}" + " (stale)" * f["stale"]
                for f in said
            )
            yield note(FINDINGS.key(f"{overlay}/{path}"), text, level, overlay, share)
