"""A pool's tables beside the pillars. All can be rebuilt from the pillars or the working tree."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import msgspec

from echo_node.storage.database import Database, Table, slots

Rows = dict[str, Set[tuple[object, ...]]]  # By table.

# The uses of a pack's file by the same pack are the same in every pool. So they are no rows of
# `uses` but an element, which pools share: by symbol, each user's path, symbol, kind and line.
INNER_USES = "users"
InnerUses = dict[str, list[tuple[str, str, str, int]]]
MAX_DECODED = 64

_KEYS = {
    "symbols": ("last_name", "path", "name"),
    "uses": ("to_path", "to_symbol", "path", "symbol"),
    "externals": ("package", "name", "path", "symbol", "standard"),
}


class SymbolRow(NamedTuple):
    path: str
    name: str
    kind: str


class UseRow(NamedTuple):
    to_path: str
    to_symbol: str  # Empty where a whole file is imported.
    path: str
    symbol: str
    kind: str
    line: int


class ExternalRow(NamedTuple):
    package: str
    name: str
    path: str
    symbol: str
    standard: bool


class Lookups(Table):
    def __init__(
        self,
        database: Database,
        hash_of: Callable[[str], bytes | None],
        content: Callable[[bytes], bytes | None],
    ) -> None:
        super().__init__(database)
        self._hash_of = hash_of
        self._inner_uses = lru_cache(MAX_DECODED)(
            lambda found: msgspec.json.decode(content(found) or b"{}", type=InnerUses)
        )

    def replace(self, old: Rows, new: Rows) -> None:
        for table, rows in new.items():
            key = _KEYS[table]
            if gone := (before := old.get(table, frozenset())) - rows:
                where = " AND ".join(f"{column} = ?" for column in key)
                keys = (row[: len(key)] for row in gone)
                self._run_many(f"DELETE FROM {table} WHERE {where}", keys)
            if added := list(rows - before):
                self._run_many(f"REPLACE INTO {table} VALUES ({slots(added[0])})", added)

    def rows(self) -> Rows:
        return {table: set(self._run(f"SELECT * FROM {table}")) for table in _KEYS}

    def clear(self) -> None:
        for table in _KEYS:
            self._run(f"DELETE FROM {table}")

    def symbols_named(self, last_name: str) -> list[SymbolRow]:
        select = "SELECT path, name, kind FROM symbols WHERE last_name = ?"
        return [SymbolRow(*row) for row in self._run(select, last_name)]

    def symbols(self) -> list[SymbolRow]:
        return [SymbolRow(*row) for row in self._run("SELECT path, name, kind FROM symbols")]

    def symbols_with(self, words: Sequence[str]) -> list[SymbolRow]:
        """Return those with each word in their name or path, and one in their name."""
        each = " AND ".join(["instr(lower(path || ' ' || name), lower(?))"] * len(words))
        some = " OR ".join(["instr(lower(name), lower(?))"] * len(words))
        select = f"SELECT path, name, kind FROM symbols WHERE ({some}) AND {each}"
        return [SymbolRow(*row) for row in self._run(select, *words, *words)]

    def kind(self, path: str, name: str) -> str | None:
        select = "SELECT kind FROM symbols WHERE last_name = ? AND path = ? AND name = ?"
        return self._value(select, name.rpartition(".")[2], path, name)

    def symbol_names(self) -> list[str]:
        return self._column("SELECT DISTINCT last_name FROM symbols")

    def users(self, path: str, symbol: str | None = None) -> list[UseRow]:
        """Return the uses of one symbol or, with none given, of the file and everything in it."""
        if symbol is None:
            rows = self._run("SELECT * FROM uses WHERE to_path = ?", path)
        else:
            rows = self._run("SELECT * FROM uses WHERE to_path = ? AND to_symbol = ?", path, symbol)
        found = [UseRow(*row) for row in rows]
        if ":" in path and (inner := self._hash_of(f"{INNER_USES}:{path}")):
            by_symbol = self._inner_uses(inner)
            for name in by_symbol if symbol is None else by_symbol.keys() & {symbol}:
                found += (UseRow(path, name, *row) for row in by_symbol[name])
            found.sort()
        return found

    def crossings(self) -> list[tuple[str, str, int, int]]:
        """Count the uses that lead from outside to a path that starts with `name:`.

        Each row has that start, the using file, and its numbers of symbols used and files imported.
        """
        start = "substr(to_path, 1, instr(to_path, ':'))"
        select = f"""SELECT {start}, path, sum(to_symbol != '' AND kind != 'reexport'),
            sum(to_symbol = '') FROM uses INDEXED BY crossings
            WHERE instr(to_path, ':') AND {start} != substr(path, 1, instr(to_path, ':'))
            GROUP BY 1, 2"""
        return self._run(select).fetchall()

    def edges(self, kind: str) -> list[tuple[str, str]]:
        select = "SELECT path, to_path FROM uses WHERE to_symbol = '' AND kind = ? ORDER BY 1, 2"
        return self._run(select, kind).fetchall()

    def externals(self) -> list[ExternalRow]:
        return [ExternalRow(*row) for row in self._run("SELECT * FROM externals")]

    def packages_imported(self) -> list[str]:
        """Return the outside packages that the repository's own files import."""
        select = """SELECT DISTINCT package FROM externals
            WHERE NOT standard AND NOT instr(path, ':')"""
        return [package for (package,) in self._run(select)]

    # What the files looked like when they were last read.

    def stamps(self) -> dict[str, str]:
        return dict(self._run("SELECT path, stamp FROM stamps WHERE stamp IS NOT NULL"))

    def stamps_under(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the stamps of these paths, and of the files in those that are folders."""
        select = """SELECT path, stamp FROM stamps WHERE stamp IS NOT NULL
            AND (path = ?1 OR path > ?1 || '/' AND path < ?1 || '0')"""  # `0` follows `/`.
        return {found: stamp for path in paths for found, stamp in self._run(select, path)}

    def unsettled(self) -> list[str]:
        """Return the files that were read so soon after a change that no stamp was kept."""
        return self._column("SELECT path FROM stamps WHERE stamp = ''")

    def count_stamps(self) -> int:
        return self._number("SELECT count(*) FROM stamps")

    def set_stamp(self, path: str, stamp: str, skipped: str | None) -> None:
        self._run("REPLACE INTO stamps VALUES (?, ?, ?)", path, stamp, skipped)

    def remove_stamp(self, path: str) -> None:
        self._run("DELETE FROM stamps WHERE path = ?", path)

    def set_skipped(self, reasons: Mapping[str, str]) -> None:
        """Replace the list of paths that were skipped without being read."""
        self._run("DELETE FROM stamps WHERE stamp IS NULL")
        self._run_many("REPLACE INTO stamps VALUES (?, NULL, ?)", reasons.items())

    def skipped_unread(self) -> dict[str, str]:
        return dict(self._run("SELECT path, skipped FROM stamps WHERE stamp IS NULL"))

    def skipped(self) -> dict[str, str]:
        return dict(self._run("SELECT path, skipped FROM stamps WHERE skipped IS NOT NULL"))

    # Vectors, by the hash of a model's name and a text.

    def vector(self, key: bytes) -> bytes | None:
        return self._value("SELECT vector FROM vectors WHERE key = ?", key)

    def vector_keys(self) -> set[bytes]:
        return set(self._column("SELECT key FROM vectors"))

    def add_vectors(self, vectors: Mapping[bytes, bytes]) -> None:
        self._run_many("REPLACE INTO vectors VALUES (?, ?)", vectors.items())

    def drop_vectors(self, keys: Iterable[bytes]) -> None:
        self._run_many("DELETE FROM vectors WHERE key = ?", ((key,) for key in keys))
