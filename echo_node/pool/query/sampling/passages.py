"""Cutting files into passages, and keeping their full-text index in step with the pool."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from echo_node.base.errors import EchoError
from echo_node.base.progress import Progress, counting
from echo_node.base.text import spaced
from echo_node.languages import paths
from echo_node.pool.overlays import structure
from echo_node.pool.store.elements import DOCKED, OUTLINE, SOURCE, Elements, digest
from echo_node.pool.store.pool import Pool
from echo_node.storage.database import StoreDamaged
from echo_node.storage.passages import Passage, PassageIndex

SEARCH_DATABASE = "search.db"
LOOSE_LINES = 60  # Text outside any symbol is cut into pieces of this many lines.
MAX_PLAIN_LINES = 2000

# Found by their paths alone: their words would drown those of the code.
_DATA = (".po", ".pot", ".svg", ".csv", ".tsv", ".snap")
_LOCK_FILES = (".lock", "-lock.json", "-lock.yaml", ".sum")


def cut(elements: Elements, path: str) -> Iterator[tuple[Passage, str]]:
    """Cut a file into passages. Each line belongs to the innermost symbol around it."""
    symbols = elements.symbols(path)
    lines = [] if path.endswith(_DATA + _LOCK_FILES) else elements.text(path).split("\n")
    owners: list[str | int] = [number // LOOSE_LINES for number in range(len(lines))]
    for symbol in symbols:
        if not lines:  # A pack may come without its sources.
            place = Passage(path, symbol.name, symbol.first_line, symbol.last_line)
            yield place, f"{symbol.signature}\n{symbol.doc}"
        elif symbol.kind != "field":
            for number in range(symbol.first_line - 1, min(symbol.last_line, len(lines))):
                owners[number] = symbol.name
    guessed = structure.current(elements, path).definitions
    for each in guessed:
        for number in range(each.first_line - 1, min(each.last_line, len(lines))):
            owners[number] = each.name
    parts = defaultdict[str | int, list[int]](list)
    for number, owner in enumerate(owners if symbols or guessed else owners[:MAX_PLAIN_LINES]):
        if lines[number].strip():
            parts[owner].append(number)
    for owner, numbers in parts.items():
        name = owner if isinstance(owner, str) else ""
        text = "\n".join(lines[n] for n in numbers)
        yield Passage(path, name, numbers[0] + 1, numbers[-1] + 1), text


@contextmanager
def passage_index(
    pool: Pool, elements: Elements, root: str, progress: Progress
) -> Iterator[PassageIndex]:
    """Open the index of the files under a root. Each has its own, so that packs sway no ranking."""
    file = pool.location.folder / _name_of(root)
    if not pool.in_memory:
        kept = tuple(_name_of(f"{name}:") for name in elements.subjects(DOCKED))
        for other in file.parent.glob(f"{SEARCH_DATABASE}.*"):
            if not other.name.startswith(kept):
                other.unlink(missing_ok=True)
    try:
        index = _synchronised(pool, file, elements, root, progress)
    except StoreDamaged:
        _drop(file)
        index = _synchronised(pool, file, elements, root, progress)
    try:
        with closing(index), index.database.snapshot():
            yield index
    except StoreDamaged as error:  # In a part that only a search reads.
        _drop(file)
        raise EchoError(
            f"{file} seems damaged ({error.__cause__}), and was dropped. Ask again to rebuild it. "
            "If this comes back, run `echo-node pool verify`."
        ) from error


def _name_of(root: str) -> str:
    return SEARCH_DATABASE + f".{digest(root.encode()).hex()[:16]}" * bool(root)


def _drop(file: Path) -> None:
    for part in file.parent.glob(f"{file.name}*"):
        part.unlink()


def _synchronised(
    pool: Pool, file: Path, elements: Elements, root: str, progress: Progress
) -> PassageIndex:
    with pool.opening():
        index = PassageIndex(file, in_memory=pool.in_memory)
    origin, sources = pool.origin(), elements.store.hashes(SOURCE.key(root))
    versions = {}
    for key, found in elements.store.hashes(OUTLINE.key(root)).items():
        if paths.root_of(path := key.removeprefix(OUTLINE.key())) == root:
            versions[path] = origin + found + sources.get(SOURCE.key(path), b"")
    for path in versions.keys() & elements.subjects(structure.STRUCTURE):
        versions[path] += structure.current_hash(elements, path) or b""
    try:
        with index.database.transaction():
            held = index.versions()
            for path in held:
                if held[path] != versions.get(path):
                    index.remove(path)
            due = [path for path in versions if held.get(path) != versions[path]]
            for path in counting(due, "Indexing words", progress):
                texts = [(p, spaced(p.symbol), spaced(text)) for p, text in cut(elements, path)]
                index.add(path, versions[path], spaced(path), texts)
    except BaseException:
        index.close()
        raise
    return index
