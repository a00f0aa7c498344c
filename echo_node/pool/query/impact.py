"""Walking the links: who is affected by a change, and what two elements have in common."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from echo_node.control import pool_views
from echo_node.languages import facts, paths
from echo_node.languages.registry import is_test, language_of
from echo_node.pool.overlays import structure
from echo_node.pool.query import inferred_uses, possible, synopses
from echo_node.pool.query.targets import Target
from echo_node.pool.query.unread import unread
from echo_node.pool.store.elements import COMPONENT, NEEDS, SUMMARY, Elements
from echo_node.storage.lookups import UseRow


def blast_radius(elements: Elements, target: Target, max_depth: int) -> pool_views.BlastRadius:
    affected: dict[Target, pool_views.Affected] = {}
    expanded, more = {target}, False
    # Each symbol that passes the change on, with the affected one that it stands for.
    frontier = [(target, target)]
    for depth in range(1, max_depth + 2):
        reached = []
        for source, via in frontier:
            for use in _users(elements, source):
                user = Target(use.path, use.symbol or None)
                is_target = user == target or (not target.symbol and target.contains(*user))
                if is_target or user in affected:
                    continue
                if more := depth > max_depth:
                    break
                affected[user] = pool_views.Affected(
                    path=use.path,
                    symbol=user.symbol,
                    depth=depth,
                    kind=use.kind,
                    line=use.line or None,
                    via=str(via),
                )
                reached += [(each, user) for each in _carriers(elements, user)]
            if more:
                break
        if depth == 1 and target.symbol:  # Code can use a class's members and never name it.
            reached += [(member, target) for member in target.symbols(elements)]
        frontier = list({s: (s, via) for s, via in reversed(reached) if s not in expanded}.values())
        frontier.reverse()
        expanded.update(source for source, _ in frontier)
        if not frontier:
            break
    found = sorted(affected.values(), key=lambda a: (a["depth"], a["path"], a["symbol"] or ""))
    tests = sorted({each.path for each in (target, *affected) if _is_test(each)})
    doubtful = [*_possible(elements, target, affected, max_depth), *_inferred(elements, target)]
    radius = pool_views.BlastRadius(
        target=str(target),
        affected=found,
        possible=doubtful,
        tests=tests,
        more=more,
        unread=unread(elements),
    )
    if structure.definitions(elements, *target):
        radius["inferred"] = True
    return radius


def _inferred(elements: Elements, target: Target) -> Iterator[pool_views.Affected]:
    for ((path, symbol), line), via in inferred_uses.users(elements, target):
        yield pool_views.Affected(
            path=path,
            symbol=symbol,
            depth=1,
            kind="possible",
            line=line,
            via=str(via),
            inferred=True,
        )


def _possible(
    elements: Elements, target: Target, affected: dict[Target, pool_views.Affected], max_depth: int
) -> Iterator[pool_views.Affected]:
    """Yield the possible uses of the target's names, the least ambiguous first.

    Those of an affected symbol's name follow, but only if no other symbol has that name.
    """
    is_unique = cache(lambda each: possible.is_unique(elements, each.path, each.symbol or ""))

    def is_telling(each: Target) -> bool:
        return possible.is_used(elements, each.path, each.symbol or "") and is_unique(each)

    inside = [
        each
        for path in target.files(elements)
        for each in Target(path, target.symbol).symbols(elements)
    ]
    sources = [(each, 1) for each in sorted(inside, key=lambda each: not is_unique(each))]
    further = sorted((entry["depth"] + 1, each) for each, entry in affected.items() if each.symbol)
    sources += ((each, depth) for depth, each in further if depth <= max_depth and is_telling(each))
    seen, asked = set[Target](), set[tuple[tuple[str, str], ...]]()
    for source, depth in sources:
        if (names := tuple(possible.names_of(source.path, source.symbol or ""))) in asked:
            continue
        asked.add(names)
        for path, use in possible.users(elements, source.path, source.symbol or ""):
            user = Target(path, use.symbol or None)
            is_known = user in affected and affected[user]["depth"] <= depth
            if not (is_known or user in seen or target.contains(*user)):
                seen.add(user)
                yield pool_views.Affected(
                    path=path,
                    symbol=user.symbol,
                    depth=depth,
                    kind="possible",
                    line=use.line,
                    via=str(source),
                )


def _users(elements: Elements, target: Target) -> list[UseRow]:
    lookups = elements.store.lookups
    if target.symbol:
        return [*lookups.users(target.path, target.symbol), *_dispatched(elements, target)]
    uses = [use for path in target.files(elements) for use in lookups.users(path)]
    return sorted(uses, key=lambda use: not use.line)


def _dispatched(elements: Elements, method: Target) -> Iterator[UseRow]:
    """Yield the calls of the methods that this one overrides, since they may end up here."""
    lookups, ancestry = elements.store.lookups, [method]
    for heir in ancestry:
        if lookups.kind(heir.path, heir.symbol or "") == "method":
            for use in elements.links(heir.path).uses:
                is_own = use.kind == "override" and use.symbol == heir.symbol
                if is_own and (base := Target(use.to_path, use.to_symbol)) not in ancestry:
                    ancestry.append(base)
    if facts.last_name(method.symbol or "") not in ("__init__", "__new__", "constructor", "init"):
        calls = (use for path, name in ancestry[1:] for use in lookups.users(path, name))
        yield from (use._replace(kind="dispatch") for use in calls if use.kind == "call")


def _carriers(elements: Elements, user: Target) -> Iterator[Target]:
    """Yield what passes a change on: a symbol, and a field's type. Module-level code does not."""
    if user.symbol:
        yield user
        if elements.store.lookups.kind(user.path, user.symbol) == "field":
            yield Target(user.path, facts.container_of(user.symbol))


def _is_test(target: Target) -> bool:
    language = language_of(target.path)
    is_no_test = language and (language.is_prose or target.path.endswith(language.test_support))
    if is_no_test or target.is_folder or paths.root_of(target.path):
        return False
    return is_test(target.path) or (target.symbol or "").startswith(("tests.", "test."))


class _Dependencies:
    """The graph of uses: between symbols if both ends are symbols, and otherwise between files."""

    def __init__(self, elements: Elements, *, by_symbol: bool) -> None:
        self._elements = elements
        self._by_symbol = by_symbol
        self._files: dict[str, dict[str, list[Target]]] = {}

    def of(self, node: Target) -> list[Target]:
        if not self._by_symbol:
            return [Target(path) for path in self._elements.get(NEEDS, node.path) or ()]
        if node.path not in self._files:
            found = self._files[node.path] = defaultdict(list)
            for use in self._elements.links(node.path).uses:
                if use.kind != "reexport":
                    found[use.symbol].append(Target(use.to_path, use.to_symbol))
        return self._files[node.path].get(node.symbol or "", [])

    def depths(self, target: Target) -> dict[Target, int]:
        if self._by_symbol:
            queue = target.symbols(self._elements)
        else:
            queue = [Target(path) for path in target.files(self._elements)]
        depths = dict.fromkeys(queue, 0)
        for node in queue:
            for needed in self.of(node):
                if needed not in depths:
                    depths[needed] = depths[node] + 1
                    queue.append(needed)
        return depths


def meet(elements: Elements, one: Target, other: Target) -> pool_views.Meet:
    graph = _Dependencies(elements, by_symbol=bool(one.symbol and other.symbol))
    sides = graph.depths(one), graph.depths(other)
    shared = sides[0].keys() & sides[1].keys()
    entrances = [
        {n for node, d in side.items() if not d or node not in shared for n in graph.of(node)}
        | {node for node, depth in side.items() if not depth}
        for side in sides
    ]
    found = [
        pool_views.Shared(
            path=node.path,
            symbol=node.symbol,
            depths=[side[node] for side in sides],
            first=all(node in each for each in entrances),
        )
        for node in shared
    ]
    found.sort(key=lambda each: (-sum(each["depths"]), each["path"], each["symbol"] or ""))
    return pool_views.Meet(shared=found)


def join(elements: Elements, one: Target, other: Target) -> pool_views.Join:
    if one.path == other.path and not one.is_folder:
        name = one.symbol or ""
        while name and not Target(one.path, name).contains(*other):
            name = facts.container_of(name)
        if symbol := elements.symbol(one.path, name):
            text = f"{symbol.signature}\n{symbol.doc}".strip()
            return pool_views.Join(kind="symbol", path=one.path, symbol=name, files=1, summary=text)
        return _summarised(elements, "file", one.path)
    start = paths.child(one.path[:-1], "…") if one.is_folder else one.path
    holding = (f for f in paths.folders_above(start) if paths.is_inside(other.path.rstrip("/"), f))
    folder = next(holding, "")
    kind = "folder" if paths.name_of(folder) else "pack" if folder else "repository"
    smallest = _summarised(elements, kind, f"{folder}/")
    name = elements.component_of(one.path) or ""
    component = elements.get(COMPONENT, name) if name == elements.component_of(other.path) else None
    if (
        component
        and synopses.component_name(name)
        and (files := len(component.members)) < smallest["files"]
    ):
        text = "\n".join(f"- {member.path}" for member in component.members[:12])
        return pool_views.Join(kind="component", path=name, symbol=None, files=files, summary=text)
    return smallest


def _summarised(elements: Elements, kind: str, path: str) -> pool_views.Join:
    summary = elements.get(SUMMARY, path)
    files, text = summary.files if summary else 0, synopses.text(elements, path)
    return pool_views.Join(kind=kind, path=path, symbol=None, files=files, summary=text)
