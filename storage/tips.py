"""The table of tips: what the records add up to, with the private and the followed ones."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from echo_node.protocol.evidence import Anchor
from echo_node.protocol.payloads import Embedding, Provenance, Scope, Tip, Triggers
from echo_node.storage.contents import JOIN, Contents
from echo_node.storage.database import Database, Table, id_range, slots

_COLUMNS = (
    "id, state, created_ms, authors, unread, scope, model, checked, helped, harmed, renewed_ms, "
    "policy, replaced_by"
)
_SELECT = f"SELECT number, {_COLUMNS}, bytes FROM tips {JOIN}"
NO_TRIGGERS = Triggers()


class TipState(StrEnum):
    ACTIVE = "active"
    QUARANTINED = "quarantined"
    SUPERSEDED = "superseded"
    RETRACTED = "retracted"
    FOLLOWED = "followed"
    DISCARDED = "discarded"  # A followed tip that a person has turned down.
    ABSENT = "absent"  # No valid record carries it just now. Never shown.


INDEXED = TipState.ACTIVE, TipState.FOLLOWED


class TipRow(NamedTuple):
    id: bytes
    state: TipState
    created_ms: int
    authors: tuple[bytes, ...]  # Earliest first.
    unread: bool = True
    scope: Scope | None = None
    tags: tuple[str, ...] = ()
    text: str = ""
    embedding: Embedding | None = None
    checked: bool = False  # This node made the embedding, and did not just take it on trust.
    helped: int = 0
    harmed: int = 0
    renewed_ms: int = 0  # When it was last written, confirmed or found to help.
    policy: str | None = None
    anchors: tuple[tuple[Anchor, ...], ...] = ()  # The tip applies if any one set still matches.
    triggers: Triggers = NO_TRIGGERS
    sources: tuple[str, ...] = ()
    replaced_by: tuple[bytes, ...] = ()
    private: bool = False
    followed: bool = False  # Only a collection has it, whatever its state.
    trusted: bool = False  # A person has trusted that collection.
    origin: Provenance | None = None  # It stays once the tip is kept.
    number: int = 0  # Names the tip in the indexes.

    @property
    def is_indexed(self) -> bool:
        """Whether people find it by search and in their feeds."""
        return self.state in INDEXED

    @property
    def is_for_agents(self) -> bool:
        return self.state is TipState.ACTIVE or (self.state is TipState.FOLLOWED and self.trusted)

    def applies_to(self, scope: Scope | None) -> bool:
        return not (scope and self.scope) or self.scope.overlaps(scope)

    @property
    def is_published(self) -> bool:
        return bool(self.text) and not (self.private or self.followed)


class TipTable(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._contents = Contents(database)

    def next_number(self) -> int:
        return self._number("SELECT max(number) FROM tips") + 1

    def add(self, tips: Sequence[TipRow], payloads: Mapping[bytes, int | None]) -> None:
        """Store new tips, which are numbered from `next_number` on.

        A tip that says just what its one record does has no content of its own until it changes.
        `payloads` gives, by the id of each such tip, the place of that record's payload.
        """
        others = {tip.id: _content(tip) for tip in tips if tip.id not in payloads}
        places = dict(zip(others, self._contents.add_all(list(others.values())), strict=True))
        places |= payloads
        rows = [(tip.number, *_values(tip), places[tip.id]) for tip in tips]
        self._insert(f"tips (number, {_COLUMNS}, content)", rows)

    def put(self, tip: TipRow) -> None:
        """Change a stored tip, which then has content of its own."""
        values = _values(tip)
        update = f"UPDATE tips SET ({_COLUMNS}) = ({slots(values)}) WHERE number = ?"
        self._run(update, *values, tip.number)
        self._contents.replace("tips", tip.id, _content(tip))

    def get_each(self, tip_ids: Sequence[bytes]) -> dict[bytes, TipRow]:
        rows = self._among(f"{_SELECT} WHERE id IN ({{}})", tip_ids)
        return {tip.id: tip for tip in map(_tip, rows)}

    def get(self, tip_id: bytes) -> TipRow | None:
        return next(self._select("id = ?", tip_id), None)

    def numbered(self, numbers: Iterable[int]) -> list[TipRow]:
        return [tip for number in numbers for tip in self._select("number = ?", number)]

    def starting_with(self, prefix: str, limit: int) -> list[TipRow]:
        low, high = id_range(prefix)
        where = "id BETWEEN ? AND ? AND +state != ? LIMIT ?"
        return list(self._select(where, low, high, TipState.ABSENT, limit))

    def in_state(self, *states: TipState) -> Iterator[TipRow]:
        return self._select(f"+state IN ({slots(states)}) ORDER BY number", *states)

    def replaced(self) -> list[TipRow]:
        return list(self._select("replaced_by IS NOT NULL"))

    def newest_first(self, *states: TipState) -> list[int]:
        select = f"SELECT number FROM tips WHERE state IN ({slots(states)})"
        return self._column(f"{select} ORDER BY created_ms DESC, 1 DESC", *states)

    def ids(self) -> list[bytes]:
        return self._column("SELECT id FROM tips")

    def scopes(self) -> list[Scope]:
        select = "SELECT DISTINCT scope FROM tips WHERE scope IS NOT NULL"
        return list(map(_scope, self._column(select)))

    def native_scopes(self) -> list[Scope]:
        """Return the scopes that this mesh has named itself, and not taken from a collection."""

        def is_native(scope: Scope) -> bool:
            tips = self._select("scope = ?", json.dumps(scope.fields()))
            return any(not tip.origin for tip in tips)

        return list(filter(is_native, self.scopes()))

    def scoped_elsewhere(self, scope: Scope) -> set[int]:
        """Return the numbers of the tips that are scoped to a repository other than this one."""
        return self._scoped(known for known in self.scopes() if not known.overlaps(scope))

    def scoped_to(self, scope: Scope) -> set[int]:
        return self._scoped(filter(scope.overlaps, self.scopes()))

    def _scoped(self, scopes: Iterable[Scope]) -> set[int]:
        select = "SELECT number FROM tips WHERE scope = ?"
        return {n for scope in scopes for n in self._column(select, json.dumps(scope.fields()))}

    def set_unread(self, tip_ids: Iterable[bytes], unread: bool) -> None:
        rows = ((unread, tip_id) for tip_id in tip_ids)
        self._run_many("UPDATE tips SET unread = ? WHERE id = ?", rows)

    def mark_own_read(self, author: bytes) -> None:
        """Mark as read the tips that only this author has written, but for a policy's."""
        update = "UPDATE tips SET unread = 0 WHERE unread AND authors = ? AND policy IS NULL"
        self._run(update, author)

    def _select(self, where: str, *values: object) -> Iterator[TipRow]:
        return map(_tip, self._run(f"{_SELECT} WHERE {where}", *values))


def _hides_scope(tip: TipRow) -> bool:
    """A stranger's scopes stay out of the column, or each hook would have to read them all."""
    return tip.followed and not tip.trusted


def _values(tip: TipRow) -> tuple[object, ...]:
    """Return the values of `_COLUMNS`. sqlite3 is slow to bind subclasses, such as bool."""
    scope = json.dumps(tip.scope.fields()) if tip.scope and not _hides_scope(tip) else None
    model = tip.embedding.model if tip.embedding else None
    return (
        *(tip.id, str(tip.state), tip.created_ms, b"".join(tip.authors), int(tip.unread), scope),
        *(model, int(tip.checked), tip.helped, tip.harmed, tip.renewed_ms, tip.policy),
        b"".join(tip.replaced_by) or None,
    )


def _content(tip: TipRow) -> bytes | None:
    vector = tip.embedding.vector if tip.embedding else None
    parts = tip.text, tip.tags, tip.anchors, vector, tip.triggers, tip.sources
    hidden = tip.scope if _hides_scope(tip) else None
    circle = tip.private, tip.followed, tip.trusted, tip.origin, hidden
    return msgspec.msgpack.encode(parts + circle * any(circle)) if tip.text else None


def _tip(row: tuple[Any, ...]) -> TipRow:
    number, tip_id, state, created_ms, keys, unread, scope, model, checked, *rest = row
    helped, harmed, renewed_ms, policy, replaced_by, content = rest
    parts = msgspec.msgpack.decode(content) if content else ("", (), (), None)
    if isinstance(parts, dict):
        said = stated(tip := Tip.parse(parts))
        vector = tip.embedding.vector if tip.embedding and model else None
    else:
        said, vector = _own(*parts), parts[3]
    if scope:
        said["scope"] = _scope(scope)
    return TipRow(
        id=tip_id,
        state=TipState(state),
        created_ms=created_ms,
        authors=_hashes(keys),
        unread=bool(unread),
        embedding=Embedding(model, vector) if vector else None,
        checked=bool(checked),
        helped=helped,
        harmed=harmed,
        renewed_ms=renewed_ms,
        replaced_by=_hashes(replaced_by or b""),
        number=number,
        **said | {"policy": policy},
    )


def stated(tip: Tip) -> dict[str, Any]:
    """Return the fields that a row takes from a tip as they are."""
    return {
        "text": tip.text,
        "scope": tip.scope,
        "tags": tuple(dict.fromkeys(tip.tags)),
        "policy": tip.policy,
        "anchors": (tip.anchors,) if tip.anchors else (),
        "triggers": tip.triggers or NO_TRIGGERS,
        "sources": tip.sources or (),
        "origin": tip.origin,
    }


def _own(text: str, tags: Any, anchors: Any, _vector: object, *later: Any) -> dict[str, Any]:
    """Return the fields that `_content` has encoded. Earlier releases wrote fewer."""
    triggers, sources = later[:2] or (None, ())
    private, followed, trusted, origin, hidden = later[2:] or (False, False, False, None, None)
    return {
        "text": text,
        "scope": hidden and Scope.parse(hidden),
        "tags": tuple(tags),
        "anchors": tuple(tuple(map(Anchor.parse, each)) for each in anchors),
        "triggers": Triggers.parse(triggers) if triggers else NO_TRIGGERS,
        "sources": tuple(sources),
        "origin": Provenance.parse(origin) if origin else None,
        "private": private,
        "followed": followed,
        "trusted": trusted,
    }


def _hashes(joined: bytes) -> tuple[bytes, ...]:
    return tuple(joined[at : at + 32] for at in range(0, len(joined), 32))


def _scope(stored: str) -> Scope:
    return Scope.parse(json.loads(stored))
