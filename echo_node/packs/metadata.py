"""What a repository says of itself: version, licence, description, and the names it provides."""

from collections.abc import Iterator

from echo_node.languages.registry import FAMILIES, is_test, language_of
from echo_node.pool.query import synopses
from echo_node.pool.store.elements import SOURCE, Elements, TrackedReader
from echo_node.protocol.manifests import MAX_PROVIDED, MAX_WORDS_BYTES


def stated(elements: Elements, key: str) -> str | None:
    """Return a value from the first top-level manifest that states it."""
    reader, files = TrackedReader(elements), elements.local(SOURCE)
    files = [path for path in files if path.count("/") <= 1]
    files.sort(key=lambda path: path.endswith(".py"))  # Code is the last resort.
    tables = (each.read_manifest(path, reader.text) for path in files for each in FAMILIES.values())
    values = (value.strip() for table in tables if isinstance(value := table.get(key), str))
    if key != "description":  # A licence's name may be followed by its whole text.
        values = (value.partition("\n")[0] for value in values)
    return next(filter(None, values), None)


def description(elements: Elements) -> str | None:
    return stated(elements, "description") or synopses.purpose(elements, "/") or None


def provides(elements: Elements) -> tuple[str, ...]:
    """Return the names by which other projects import this one, each as `family:name`."""
    names = sorted(set(_provided(elements)), key=lambda name: (len(name), name))
    return tuple(name for name in names if len(name.encode()) <= MAX_WORDS_BYTES)[:MAX_PROVIDED]


def _provided(elements: Elements) -> Iterator[str]:
    layout = TrackedReader(elements).layout()
    files = [(path, language_of(path)) for path in elements.local(SOURCE) if not is_test(path)]
    for family, language in FAMILIES.items():
        projects = [project for project in layout.projects if project.family == family]
        own = [path for path, each in files if each and each.family == family]
        yield from (f"{family}:{name}" for name in language.provides(projects, own))
