"""A watched pool as a tree of folders or components, files and symbols, to browse and search."""

from collections.abc import Callable
from heapq import nsmallest
from typing import TypeVar

import trio

from echo_node.base.printable import encodable
from echo_node.control import pool_views, views
from echo_node.control.api import Api, serves
from echo_node.languages import facts, paths
from echo_node.languages.registry import is_test
from echo_node.pool.query import impact, provenance, synopses, targets
from echo_node.pool.query.targets import Target
from echo_node.pool.service import Pools
from echo_node.pool.steps.components import UNLINKED
from echo_node.pool.store.elements import COMPONENT, DOCKED, LISTING, OUTLINE, Elements
from echo_node.pool.store.pool import Pool, PoolLocation
from echo_node.storage.lookups import SymbolRow

T = TypeVar("T")

MAX_BRANCHES = 2000
MAX_AFFECTED = 5000
MAX_TEXT = 4000
DEPTH = 3
BUSIEST = 10
MAX_FOUND = 200
MAX_WORDS = 10  # Of a search.
COMPONENT_MARK = "component//"  # No path has two slashes together.
OTHER_FILES = "other files"


class Explorer:
    def __init__(self, pools: Pools) -> None:
        self._pools = pools

    async def _read(self, repo: str, look: Callable[[Elements, str], T], key: str) -> T:
        def read() -> T:
            with Pool(PoolLocation(root)) as pool, pool.reading() as elements:
                return look(elements, key)

        root = await self._pools.watched_root(repo)
        return await trio.to_thread.run_sync(read)

    @serves(Api.branches)
    async def branches(self, repo: str, key: str) -> list[views.Branch]:
        return (await self._read(repo, _branches, key))[:MAX_BRANCHES]

    @serves(Api.describe)
    async def describe(self, repo: str, key: str) -> views.Description:
        return await self._read(repo, _describe, key)

    @serves(Api._find_symbols)
    async def find_symbols(self, repo: str, text: str) -> list[views.Branch]:
        return await self._read(repo, _found, text)


def _found(elements: Elements, text: str) -> list[views.Branch]:
    """Find the symbols with every word in their names or paths, and some word in their names."""
    words = encodable(text).replace("::", " ").split()[:MAX_WORDS]

    lowered = [word.lower() for word in words]

    def rank(row: SymbolRow) -> tuple[object, ...]:
        name = facts.last_name(row.name).lower()
        is_aside = bool(paths.root_of(row.path)), row.kind == "section" or is_test(row.path)
        is_named = name in lowered or row.name.lower() in lowered or name == "".join(lowered)
        return not is_named, *is_aside, -sum(word in name for word in lowered), len(row.name), row

    rows = elements.store.lookups.symbols_with(words) if words else []
    return [
        views.Branch(key=str(Target(row.path, row.name)), name=row.name, kind=row.kind, size=0)
        for row in nsmallest(MAX_FOUND, rows, key=rank)
    ]


def _components(elements: Elements) -> dict[str, list[str]]:
    names = sorted(elements.subjects(COMPONENT), key=lambda name: (paths.root_of(name), name))
    found = {name: elements.get(COMPONENT, name) for name in filter(synopses.component_name, names)}
    files = {name: [m.path for m in each.members] for name, each in found.items() if each}
    others = sorted(set(elements.local(OUTLINE)).difference(*files.values()))
    return files | ({OTHER_FILES: others} if others else {})


def _branches(elements: Elements, key: str) -> list[views.Branch]:
    if key in ("", COMPONENT_MARK):
        return [
            views.Branch(
                key=COMPONENT_MARK + name, name=_label(name), kind="component", size=len(files)
            )
            for name, files in _components(elements).items()
        ]
    if key.startswith(COMPONENT_MARK):
        files = _components(elements).get(key.removeprefix(COMPONENT_MARK), [])[:MAX_BRANCHES]
        return [
            views.Branch(key=path, name=path, kind="file", size=len(_inside(elements, path, "")))
            for path in sorted(files)
        ]
    if key.endswith("/"):
        return _in_folder(elements, key[:-1])
    path, _, container = key.partition("::")
    return [
        views.Branch(
            key=str(Target(path, symbol.name)),
            name=facts.last_name(symbol.name),
            kind=symbol.kind,
            size=len(_inside(elements, path, symbol.name)),
        )
        for symbol in _inside(elements, path, container)
    ]


def _label(component: str) -> str:
    return component if component == OTHER_FILES else synopses.component_name(component) or ""


def _in_folder(elements: Elements, folder: str) -> list[views.Branch]:
    """List a folder. The repository's own has the imported packs too."""
    listing, found = elements.get(LISTING, folder) or facts.Listing(), []
    for name in sorted(listing.folders, key=lambda name: name.startswith(".")):
        inner = elements.get(LISTING, path := paths.child(folder, name)) or facts.Listing()
        size = len(inner.folders) + len(inner.files)
        found.append(views.Branch(key=f"{path}/", name=f"{name}/", kind="folder", size=size))
    for name in sorted(listing.files, key=lambda name: name.startswith("."))[:MAX_BRANCHES]:
        size = len(_inside(elements, path := paths.child(folder, name), ""))
        found.append(views.Branch(key=path, name=name, kind="file", size=size))
    for name in () if folder else elements.subjects(DOCKED):
        if pack := elements.get(DOCKED, name):
            label = f"{name}@{pack.version}"
            found.append(views.Branch(key=f"{name}:/", name=label, kind="pack", size=1))
    return found


def _inside(elements: Elements, path: str, container: str) -> list[facts.Symbol]:
    """A method whose type is defined in another file hangs from its own file."""
    symbols = elements.symbols(path)
    names = {symbol.name for symbol in symbols}
    owners = ((symbol, facts.container_of(symbol.name)) for symbol in symbols)
    return [symbol for symbol, owner in owners if (owner if owner in names else "") == container]


def _describe(elements: Elements, key: str) -> views.Description:
    is_component = key.startswith(COMPONENT_MARK)
    if key and not (is_component or key.endswith("/")):
        written = key if "::" in key or paths.root_of(key) else f"./{key}"
        return _describe_target(elements, targets.find(elements, written))
    folder = None if is_component else Target(key or "/")
    name = key.removeprefix(COMPONENT_MARK)
    names = (
        [name]
        if is_component
        else [n for n in elements.subjects(COMPONENT) if paths.root_of(n) == paths.root_of(key)]
    )
    components = [each for name in names if (each := elements.get(COMPONENT, name))]
    members = [member for each in components for member in each.members]
    members = [member for member in members if not folder or folder.contains(member.path, None)]
    busy = (views.Busy(path=m.path, users=m.users_inside + m.users_outside) for m in members)
    uses = filter(None, map(_label, components[0].uses if is_component and components else ()))
    return views.Description(
        text=synopses.text(elements, folder.path) if folder else "",
        place="\n".join(f"It uses the files {each}." for each in uses),
        busiest=sorted((b for b in busy if b["users"]), key=lambda b: -b["users"])[:BUSIEST],
        affected=[],
        possible=[],
        tests=[],
        provenance=[],
        guesses=[],
    )


def _dependent(each: pool_views.Affected) -> views.Dependent:
    return views.Dependent(target=str(Target(each["path"], each["symbol"])), depth=each["depth"])


def _describe_target(elements: Elements, target: Target) -> views.Description:
    shown, radius = provenance.show(elements, target), impact.blast_radius(elements, target, DEPTH)
    role = shown["overlays"].get("structural_patterns", {}).get("role")
    inferred = shown.get("inferred")
    prose = [f"A model says: {inferred['text']}"] if inferred and not inferred["stale"] else []
    possible = [each for each in radius["possible"] if "inferred" not in each]
    return views.Description(
        text=shown["text"][:MAX_TEXT],
        place="" if target.symbol else shown["facts"].get("place", ""),
        busiest=[],
        affected=list(map(_dependent, radius["affected"][:MAX_AFFECTED])),
        possible=list(map(_dependent, possible[:MAX_AFFECTED])),
        tests=radius["tests"][:MAX_AFFECTED],
        provenance=[
            views.Derivation(
                element=each["element"],
                hash=each["hash"],
                verdict=each["receipt"]["verdict"] if each["receipt"] else "observed",
                fidelity=each["receipt"]["fidelity"] if each["receipt"] else None,
            )
            for each in provenance.why(elements, target.path)[:MAX_AFFECTED]
            if not each["element"].endswith(UNLINKED)
        ],
        guesses=[*([f"Its role may be: {role}."] if role else []), *prose],
    )
