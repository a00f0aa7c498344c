"""The kinds of element in a pool, and typed access to them. An element's key is `kind:subject`."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar, cast

import msgspec

from echo_node.base.errors import EchoError
from echo_node.base.text import decode
from echo_node.languages import facts
from echo_node.languages.paths import root_of
from echo_node.languages.registry import is_prose
from echo_node.pool.store.name_index import SEARCHES, NameIndex, filed_key, named_key
from echo_node.storage.lookups import INNER_USES, InnerUses, Rows, SymbolRow
from echo_node.storage.objects import StoredObject
from echo_node.storage.pillars import PoolStore

T = TypeVar("T")
Inputs = dict[str, bytes | None]
Answers = dict[Hashable, tuple[Any, Inputs]]

# Stands for the mere existence of a file. It is no element, but receipts name it as an input.
EXISTS = "exists:"
STEM = "stem:"  # Likewise, for a file of that name with any suffix.
PRESENT = hashlib.sha256(EXISTS.encode()).digest()
MAX_CACHED = 20_000


class PoolDamaged(EchoError):
    def __init__(self, what: str) -> None:
        super().__init__(f"The pool is damaged: {what}. `echo-node pool groom` repairs it.")
        self.what = what

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return PoolDamaged, (self.what,)  # It may come from a worker process.


class Kind(Generic[T]):
    def __init__(self, name: str, form: type[T]) -> None:
        self.name = name
        self._prefix = f"{name}:"
        self._decoder = None if form is bytes else msgspec.json.Decoder(form)

    def key(self, subject: str = "") -> str:
        return self._prefix + subject

    def decode(self, content: bytes) -> T:
        return self._decoder.decode(content) if self._decoder else cast(T, content)


def encode(value: object) -> bytes:
    return value if isinstance(value, bytes) else msgspec.json.encode(value)


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def split_key(key: str) -> tuple[str, str]:
    kind, _, subject = key.partition(":")
    return kind, subject


def stem_key(path: str) -> str | None:
    dot = path.find(".", path.rfind("/") + 1)
    return STEM + path[:dot] if dot >= 0 else None


class Summary(facts.Fact, frozen=True):
    text: str
    headline: str = ""
    files: int = 1
    symbols: int = 0
    languages: tuple[tuple[str, int], ...] = ()  # With their numbers of files, most first.
    warnings: tuple[str, ...] = ()


class ComponentMember(facts.Fact, frozen=True, array_like=True):
    path: str
    users_inside: int
    users_outside: int


class Component(facts.Fact, frozen=True):
    members: tuple[ComponentMember, ...]  # The most used first.
    uses: tuple[str, ...] = ()


class Placement(facts.Fact, frozen=True):
    component: str
    position: str  # gateway, core, leaf or member
    text: str


class ImportedPack(facts.Fact, frozen=True):
    hash: str
    version: str
    signer: str
    commit: str | None
    overlays: tuple[str, ...] = ()
    time_ms: int = 0  # When it was made. An earlier release did not note that.
    synced: bool = False  # `pack sync` docked it, and so may replace or remove it.


# An imported pack, whose own elements have paths under `name:`.
DOCKED = Kind("docked", ImportedPack)

# Observed in the working tree.
SOURCE = Kind("source", bytes)
LISTING = Kind("listing", facts.Listing)
LANDMARKS = Kind("landmarks", facts.Landmarks)

# Derived, each with a receipt.
OUTLINE = Kind("outline", facts.Outline)
SURFACE = Kind("surface", facts.Surface)
LAYOUT = Kind("layout", facts.Layout)
PROVIDERS = Kind("providers", list[str])  # The roots of the packs that provide `family/name`.
PACKAGE = Kind("package", facts.Package)
# Of a module that passes on all that others export: the files that export each name, nearest first.
STARRED = Kind("starred", dict[str, list[str]])
LINKS = Kind("links", facts.Links)
NEEDS = Kind("needs", list[str])  # The files that a file's links lead to.
USERS = Kind(INNER_USES, InnerUses)  # Of a pack's file. It is made on import.
SUMMARY = Kind("summary", Summary)  # Of a file, of `folder/`, or of the repository as "/".
COMPONENTS = Kind("components", dict[str, str])  # Each file's component.
COMPONENT = Kind("component", Component)
PLACE = Kind("place", Placement)

_FIXED_IN_PACKS = {EXISTS, *(k.key() for k in (SOURCE, LISTING, OUTLINE, SURFACE, LAYOUT, SUMMARY))}
# No function that is given to `TrackedReader.shared` reads these, so its answers outlast them.
_UNSHARED = tuple(kind.key() for kind in (STARRED, LINKS, NEEDS, SUMMARY, PLACE))


def _cache(cache: dict[Any, T], key: Hashable, value: T) -> T:
    if len(cache) >= MAX_CACHED:
        cache.clear()
    cache[key] = value
    return value


def rows_of(key: str, value: object) -> Rows:
    """Return the rows by which the lookup tables repeat an outline or a file's links."""
    path = split_key(key)[1]
    if isinstance(value, facts.Outline):
        symbols = value.symbols
        return {"symbols": {(facts.last_name(s.name), path, s.name, s.kind) for s in symbols}}
    if not isinstance(value, facts.Links):
        return {}
    edge, pack = "link" if is_prose(path) else "import", root_of(path)
    files = {(to, "", path, "", edge, 0) for to in value.imports}
    listed = (use for use in value.uses if not (pack and use.to_path.startswith(pack)))
    uses = {(u.to_path, u.to_symbol, path, u.symbol, u.kind, u.line) for u in listed}
    # A possible use leads to no file, and its row says only that this file has some.
    uses |= {("", each.name, path, "", "possible", 0) for each in value.possible}
    outside = () if pack else value.externals
    externals = {(e.package, e.name, path, e.symbol, e.standard) for e in outside}
    return {"uses": files | uses, "externals": externals}


class Elements:
    """The pool's current elements. It caches, so use it within one transaction."""

    def __init__(self, store: PoolStore, *, is_empty: bool = False) -> None:
        self.store = store
        self.name_index = NameIndex(
            lambda name: store.lookups.symbols_named(name), lambda: self.subjects(OUTLINE)
        )
        self._searches: dict[str, bytes | None] = {}
        self._knows_all = is_empty
        self._hashes: dict[str, bytes | None] = {}
        self._values: dict[str, Any] = {}
        self.answers: Answers = {}  # For `TrackedReader.shared`.

    def hash(self, key: str) -> bytes | None:
        if key not in self._hashes:
            if key.startswith(EXISTS):
                path = key.removeprefix(EXISTS)
                # A pack may lack its sources, but it has an outline of every file.
                kind = OUTLINE if ":" in path and root_of(path) else SOURCE
                return PRESENT if self.hash(kind.key(path)) else None
            if key.startswith(STEM):
                return PRESENT if self._has_stem(key.removeprefix(STEM)) else None
            if key.startswith(SEARCHES):
                return self._hash_of_search(key)
            if self._knows_all:
                return None
            self._hashes[key] = self.store.hash_of(key)
        return self._hashes[key]

    def _has_stem(self, stem: str) -> bool:
        folder, _, start = f"{stem}.".rpartition("/")
        names = (self.get(LISTING, folder) or facts.Listing()).files
        at = bisect_left(names, start)
        return at < len(names) and names[at].startswith(start)

    def _hash_of_search(self, key: str) -> bytes | None:
        if key not in self._searches:
            rows = self.name_index.search(key)
            self._searches[key] = digest(encode(rows)) if rows else None
        return self._searches[key]

    def get(self, kind: Kind[T], subject: str = "") -> T | None:
        key = kind.key(subject)
        known: T | None = self._values.get(key)
        if known is not None:
            return known
        if not (found := self.hash(key)):
            return None
        content = self.store.content(found)
        if content is None:
            raise PoolDamaged(f"the content of {key} is missing")
        try:
            value = kind.decode(content)
        except msgspec.DecodeError as error:
            raise PoolDamaged(f"{key} cannot be read ({error})") from None
        if kind is not SOURCE:
            _cache(self._values, key, value)
        return value

    def stored(self, key: str) -> StoredObject:
        """Return an element that exists, in the form in which it is sent to a worker."""
        if not (stored := self.store.stored(self.hash(key) or b"")):
            raise PoolDamaged(f"the content of {key} is missing")
        return stored

    def changed(self, key: str, new_hash: bytes | None, value: object = None) -> None:
        old_hash, self._hashes[key] = self._hashes.get(key), new_hash
        self._values.pop(key, None)
        if value is not None and not isinstance(value, bytes):
            _cache(self._values, key, value)
        if new_hash and new_hash == old_hash:
            return
        if key.startswith(OUTLINE.key()):
            self._searches.clear()
            self.name_index.changed(split_key(key)[1], exists=new_hash is not None)
        if not key.startswith(_UNSHARED):
            self.answers.clear()

    def subjects(self, kind: Kind[Any], start: str = "") -> list[str]:
        length = len(kind.key())
        return [key[length:] for key in self.store.hashes(kind.key(start))]

    def local(self, kind: Kind[Any]) -> list[str]:
        """Return the subjects of this kind that are the repository's own, and no pack's."""
        return [subject for subject in self.subjects(kind) if not root_of(subject)]

    def outdated(self, hashes: Mapping[str, bytes | None]) -> list[str]:
        """Return those of a receipt's inputs or outputs that now have another hash."""
        return [key for key, found in hashes.items() if self.hash(key) != found]

    def is_stale(self, key: str) -> bool:
        entry = self.store.entry(key)
        return bool(entry and entry.stale)

    def symlinks(self) -> dict[str, str]:
        return dict((self.get(LANDMARKS) or facts.Landmarks()).symlinks)

    def text(self, path: str) -> str:
        return decode(self.get(SOURCE, path) or b"")

    def symbols(self, path: str) -> tuple[facts.Symbol, ...]:
        outline = self.get(OUTLINE, path)
        return outline.symbols if outline else ()

    def symbol(self, path: str, name: str) -> facts.Symbol | None:
        return next((symbol for symbol in self.symbols(path) if symbol.name == name), None)

    def links(self, path: str) -> facts.Links:
        return self.get(LINKS, path) or facts.Links()

    def component_of(self, path: str) -> str | None:
        return (self.get(COMPONENTS, root_of(path)) or {}).get(path)

    def lookup_rows(self, key: str) -> Rows:
        """Return an element's `rows_of`. If it is gone, each of its tables has no rows."""
        kind, path = split_key(key)
        if kind == OUTLINE.name:
            return rows_of(key, self.get(OUTLINE, path) or facts.Outline("", 0))
        return rows_of(key, self.links(path)) if kind == LINKS.name else {}


class TrackedReader:
    """One build step's view of the pool. It notes each read, found or not, as an input."""

    def __init__(self, elements: Elements) -> None:
        self.unrecorded = elements
        self.inputs: Inputs = {}
        self.answers = elements.answers

    def get(self, kind: Kind[T], subject: str = "") -> T | None:
        self.note(kind.key(subject))
        return self.unrecorded.get(kind, subject)

    def text(self, path: str) -> str:
        return decode(self.get(SOURCE, path) or b"")

    def listing(self, folder: str) -> facts.Listing | None:
        return self.get(LISTING, folder)

    def surface(self, path: str) -> facts.Surface | None:
        return self.get(SURFACE, path)

    def layout(self, root: str = "") -> facts.Layout:
        return self.get(LAYOUT, root) or facts.Layout()

    def providers(self, family: str, name: str) -> list[str]:
        return self.get(PROVIDERS, f"{family}/{name}") or []

    def symbols_named(self, family: str, root: str, name: str) -> list[SymbolRow]:
        return self._search(named_key(family, root, name))

    def files_named(self, family: str, root: str, name: str) -> list[str]:
        return [row.path for row in self._search(filed_key(family, root, name))]

    def _search(self, key: str) -> list[SymbolRow]:
        self.note(key)
        return self.unrecorded.name_index.search(key)

    def merge_packs(self) -> None:
        """Name each pack as one input in place of its facts, since they only change with it."""
        for key in [key for key in self.inputs if key.count(":") > 1]:
            kind, subject = split_key(key)
            if f"{kind}:" in _FIXED_IN_PACKS and (root := root_of(subject)):
                del self.inputs[key]
                self.note(DOCKED.key(root[:-1]))

    def exists(self, path: str) -> bool:
        """Whether a file exists. If none has its name with any suffix, that is the one input."""
        stem = None if ":" in path or self.unrecorded.hash(EXISTS + path) else stem_key(path)
        if stem and not self.note(stem):
            return False
        return self.note(EXISTS + path) is not None

    def shared(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Call a function that only reads, or take its answer and inputs from an earlier step."""
        if (known := self.answers.get(key := (function, arguments))) is None:
            outer, self.inputs = self.inputs, {}
            try:
                known = _cache(self.answers, key, (function(*arguments, self), self.inputs))
            finally:
                self.inputs = outer
        self.inputs.update(known[1])
        return cast(T, known[0])

    def note(self, key: str) -> bytes | None:
        if key not in self.inputs:
            self.inputs[key] = self.unrecorded.hash(key)
        return self.inputs[key]
