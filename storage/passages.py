"""The full-text index of a pool: a file of its own, which is rebuilt when missing or damaged."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from echo_node.storage.database import Database, Schema, Table
from echo_node.storage.keywords import any_of
from echo_node.storage.tokens import separated

NAME_WEIGHT = 3.0

_SEARCH = Schema(
    application_id=0x50474353,  # "PGCS"
    cure="It is only a cache: `echo-node pool groom` drops it.",
    migrations=(
        """
        CREATE TABLE files (number INTEGER PRIMARY KEY, path TEXT UNIQUE, version BLOB);
        CREATE TABLE passages (
            number INTEGER PRIMARY KEY, path TEXT, symbol TEXT, first INTEGER, last INTEGER
        );
        CREATE INDEX passages_by_place ON passages (path, symbol);
        CREATE VIRTUAL TABLE file_words USING fts5(name, text, tokenize = 'porter unicode61');
        CREATE VIRTUAL TABLE passage_words USING fts5(name, text, tokenize = 'porter unicode61');
        """,
        # Words are now found inside Chinese and Japanese text, so every file is indexed again.
        """
        DELETE FROM files; DELETE FROM passages; DELETE FROM file_words; DELETE FROM passage_words;
        """,
    ),
)


class Passage(NamedTuple):
    path: str
    symbol: str  # Empty for text outside any symbol.
    first_line: int
    last_line: int


class PassageIndex(Table):
    def __init__(self, path: Path, *, in_memory: bool = False) -> None:
        super().__init__(Database(path, _SEARCH, in_memory=in_memory))

    def close(self) -> None:
        self.database.close()

    def versions(self) -> dict[str, bytes]:
        return dict(self._run("SELECT path, version FROM files"))

    def add(
        self, path: str, version: bytes, name: str, passages: Sequence[tuple[Passage, str, str]]
    ) -> None:
        """Index a file's passages, each given with the words of its name and of its text."""
        self._run("INSERT INTO files (path, version) VALUES (?, ?)", path, version)
        self._add_words("file_words", name, "\n".join(text for _, _, text in passages))
        for passage, *words in passages:
            self._run("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", *passage)
            self._add_words("passage_words", *words)

    def _add_words(self, table: str, *words: str) -> None:
        insert = f"INSERT INTO {table} (rowid, name, text) VALUES (last_insert_rowid(), ?, ?)"
        self._run(insert, *map(separated, words))

    def remove(self, path: str) -> None:
        for table, words in (("files", "file_words"), ("passages", "passage_words")):
            rows = f"FROM {table} WHERE path = ?"
            self._run(f"DELETE FROM {words} WHERE rowid IN (SELECT number {rows})", path)
            self._run(f"DELETE {rows}", path)

    def find(self, path: str, symbol: str | None) -> Passage | None:
        """Return a symbol's passage or, with no symbol, the file's first."""
        select = """SELECT path, symbol, first, last FROM passages
            WHERE path = ?1 AND (?2 IS NULL OR symbol = ?2) ORDER BY first"""
        row = self._run(select, path, symbol).fetchone()
        return Passage(*row) if row else None

    def best_files(self, terms: Sequence[str], count: int) -> dict[str, float]:
        return {row[1]: row[-1] for row in self._best("files", "file_words", terms, count)}

    def best_passages(self, terms: Sequence[str], count: int) -> dict[Passage, float]:
        rows = self._best("passages", "passage_words", terms, count)
        return {Passage(*row[1:-1]): row[-1] for row in rows}

    def coverage(self, terms: Sequence[str], passages: Sequence[Passage]) -> float:
        """Return the greatest share of the terms that one passage has, in itself or in its path.

        Rare terms count for more.
        """
        numbered = """SELECT passages.number, files.number FROM passages JOIN files USING (path)
            WHERE (path, symbol, first, last) = (?, ?, ?, ?)"""
        in_text = "FROM passage_words WHERE passage_words MATCH ?1"
        having = f"""SELECT 1 {in_text} AND rowid = ?2
            UNION ALL SELECT 1 FROM file_words WHERE name MATCH ?1 AND rowid = ?3"""
        (size,), total = self._column("SELECT count(*) FROM passages"), 0.0
        shares = {numbers: 0.0 for each in passages for numbers in self._run(numbered, *each)}
        for match in (any_of([term]) for term in terms):
            (frequency,) = self._column(f"SELECT count(*) {in_text}", match)
            total += (weight := math.log(1 + size / (1 + frequency)))
            for numbers in shares:
                shares[numbers] += weight * bool(self._value(having, match, *numbers))
        return max(shares.values(), default=0) / (total or 1)

    def _best(self, table: str, words: str, terms: Sequence[str], count: int) -> list[Any]:
        select = f"""SELECT {table}.*, score FROM (
                SELECT rowid AS found, -bm25({words}, {NAME_WEIGHT}, 1.0) AS score FROM {words}
                WHERE {words} MATCH ? ORDER BY score DESC LIMIT ?
            ) JOIN {table} ON number = found ORDER BY score DESC"""
        return self._run(select, any_of(terms), count).fetchall() if terms else []
