"""Working out a tip's row from its records, or from its private or followed copy.

Methods block, and go through `Store`.
"""

from functools import partial

import attrs

from echo_node.ledger.ledger import Ledger
from echo_node.protocol.limits import MAX_TAGS
from echo_node.protocol.lineage import RecordStanding
from echo_node.protocol.payloads import Embedding, Retraction, Tip
from echo_node.protocol.records import Record
from echo_node.protocol.tips import (
    is_retracted,
    is_superseded,
    replacements,
    successors,
)
from echo_node.screening.hostility import is_suspect, quarantine_reason
from echo_node.storage.records import StoredRecord
from echo_node.storage.releases import Releases
from echo_node.storage.tips import NO_TRIGGERS, TipRow, TipState, TipTable, stated
from echo_node.tips import relevance
from echo_node.tips.index import TipIndex
from echo_node.tips.local import LocalTip, LocalTips

FITTING_COSINE = 0.9  # Between a claimed vector and ours. Honest back ends agree to 0.999.
MAX_ANCHOR_SETS = 8  # The newest.


@attrs.define(eq=False, slots=False)
class Derivation:
    _ledger: Ledger
    _tips: TipTable
    _local: LocalTips
    _releases: Releases
    _index: TipIndex

    def restated(self, held: StoredRecord, number: int) -> TipRow | None:
        """Return the row of a sound tip that has just this record, as nearly all new ones do.

        `merged` gives the same, after looking for much that such a tip cannot have.
        """
        record, tip = held.record, held.record.body
        is_live = held.standing is RecordStanding.VALID and not held.erased
        if not (isinstance(tip, Tip) and record.subject and is_live):
            return None
        if self._is_purged(record) or (not record.is_screened and quarantine_reason(tip.text)):
            return None
        time_ms, embedding = relevance.time_of(held), self._index.usable(tip.embedding)
        return TipRow(
            id=record.subject.tip,
            state=TipState.ACTIVE,
            created_ms=time_ms,
            authors=(record.author,),
            unread=self._is_news(record),
            embedding=embedding,
            checked=embedding is not None and record.author == self._ledger.identity.key,
            renewed_ms=time_ms,
            number=number,
            **stated(tip),
        )

    def merged(
        self,
        tip_id: bytes,
        about: list[StoredRecord],
        old: TipRow | None,
        ours: Embedding | None,
        number: int,
    ) -> TipRow | None:
        """Return a tip's row, and erase what is withdrawn. `ours` is a vector just made here."""
        asserted, withdrawn = self._apply_retractions(about, old)
        live = [held for held in valid_among(asserted) if held.record.body]
        source = live or valid_among(withdrawn)
        if not live and (private := self._local.find_private(tip_id)):
            return self._judge_local(private, old, ours, number)
        if not source:
            # A retraction from a mesh that we have left still keeps its tip from being imported.
            if old and old.state is TipState.RETRACTED:
                return old
            if old and tip_id in self._local.private:
                return TipRow(
                    tip_id,
                    TipState.RETRACTED,
                    old.created_ms,
                    old.authors,
                    old.unread,
                    number=number,
                )
            if followed := self._local.find_followed(tip_id):
                return self._judge_local(followed, old, ours, number)
            if old is None:
                return None
            return TipRow(tip_id, TipState.ABSENT, 0, (), old.unread, number=old.number)

        if old and old.state is not TipState.RETRACTED:
            unread = old.unread
        else:
            unread = all(self._is_news(held.record) for held in source)
        row = partial(
            TipRow,
            id=tip_id,
            created_ms=min(map(relevance.time_of, source)),
            authors=tuple(dict.fromkeys(held.record.author for held in source)),
            unread=unread,
            number=number,
        )
        if not live:
            self._releases.set(tip_id, False)
            return row(state=TipState.RETRACTED)
        bodies, valid = [_body(held) for held in live], valid_among(about)
        # Tags are not screened here, since any member could spoil another's tip by adding one.
        if quarantine_reason(bodies[0].text) and not self._is_excused(bodies[0]):
            state, embedding, checked = TipState.QUARANTINED, None, False
        else:
            signed_here = (_body(h) for h in live if h.record.author == self._ledger.identity.key)
            earlier = old.embedding if old and old.checked else None
            trusted = [ours, earlier, *(body.embedding for body in signed_here)]
            state, embedding, checked = self._judge_vectors(bodies, trusted)
        replaced_by = tuple(replacements([held.record for held in valid]))
        if state is TipState.ACTIVE and replaced_by and is_superseded(tip_id, self.heirs(tip_id)):
            state = TipState.SUPERSEDED
        helped, harmed, renewed_ms = relevance.tally(live, valid)
        anchors = tuple(dict.fromkeys(body.anchors for body in reversed(bodies) if body.anchors))
        triggers = [body.triggers for body in bodies if body.triggers is not None]
        sources = [body.sources for body in bodies if body.sources is not None]
        return row(
            state=state,
            text=bodies[0].text,
            scope=bodies[0].scope,
            tags=tuple(dict.fromkeys(tag for body in bodies for tag in body.tags))[:MAX_TAGS],
            embedding=embedding,
            checked=checked,
            helped=helped,
            harmed=harmed,
            renewed_ms=renewed_ms,
            policy=bodies[0].policy if all(body.policy for body in bodies) else None,
            anchors=anchors[:MAX_ANCHOR_SETS],
            triggers=triggers[-1] if triggers else NO_TRIGGERS,
            sources=sources[-1] if sources else (),
            replaced_by=replaced_by,
            origin=next((body.origin for body in bodies if body.origin), None),
        )

    def _judge_local(
        self, local: LocalTip, old: TipRow | None, ours: Embedding | None, number: int
    ) -> TipRow:
        """Screen a private or followed tip, and give it a vector if this node has made one."""
        body, row = local
        row = row._replace(unread=old.unread if old and old.text else row.followed, number=number)
        if row.state is not TipState.DISCARDED and quarantine_reason(text := screened_text(row)):
            is_overruled = body.suspect or row.id in self._releases
            if not (is_overruled and is_suspect(text)):
                return row._replace(state=TipState.QUARANTINED)
        earlier = old.embedding if old and old.checked else None
        embedding = self._first_usable([ours, earlier, body.embedding])
        return row._replace(embedding=embedding, checked=embedding is not None)

    def _is_news(self, record: Record) -> bool:
        """The owner has read what this node signed, unless a policy published it without review."""
        is_ours = record.author == self._ledger.identity.key
        return not is_ours or bool(isinstance(record.body, Tip) and record.body.policy)

    def _is_excused(self, tip: Tip) -> bool:
        """Whether this node's owner has overruled screening. Another member's flag never does."""
        return (tip.id in self._releases or self.is_flagged_here(tip.id)) and is_suspect(tip.text)

    def is_flagged_here(self, tip_id: bytes) -> bool:
        """Whether this node has published the tip although screening suspected it."""
        own_key = self._ledger.identity.key
        bodies = (each.body for each in self.records_about(tip_id) if each.author == own_key)
        return any(isinstance(body, Tip) and body.suspect for body in bodies)

    def records_about(self, tip_id: bytes) -> list[Record]:
        return [held.record for held in valid_among(self._ledger.records.about(tip_id))]

    def heirs(self, tip_id: bytes) -> dict[bytes, list[bytes]]:
        def replaced_by(each: bytes) -> list[bytes]:
            row = self._tips.get(each) if each in self._local.private else None
            if row and row.private:
                return list(row.replaced_by)
            return replacements(self.records_about(each))

        return successors(tip_id, replaced_by)

    def _judge_vectors(
        self, bodies: list[Tip], trusted: list[Embedding | None]
    ) -> tuple[TipState, Embedding | None, bool]:
        """Return the tip's state, the vector to use, and whether this node made that vector."""
        claims = [body.embedding for body in bodies]
        ours = self._first_usable(trusted)
        if ours is None:
            return TipState.ACTIVE, self._first_usable(claims), False
        # One honest record is enough, or a member could quarantine any tip by repeating it badly.
        honest = any(
            claim in (None, ours)
            or (claim and claim.model != self._index.model)
            or self._index.cosine(claim, ours) >= FITTING_COSINE
            for claim in claims
        )
        return TipState.ACTIVE if honest else TipState.QUARANTINED, ours, True

    def _first_usable(self, embeddings: list[Embedding | None]) -> Embedding | None:
        return next(filter(self._index.usable, embeddings), None)

    def _apply_retractions(
        self, about: list[StoredRecord], old: TipRow | None
    ) -> tuple[list[StoredRecord], list[StoredRecord]]:
        """Erase what is withdrawn or purged. Returns the tip records asserted, and withdrawn."""
        records, is_admin = self._ledger.records, self._ledger.membership.is_admin
        retractions = [h.record for h in valid_among(about) if h.record.kind == Retraction.kind]
        copies = [held for held in about if held.record.kind == Tip.kind]
        asserted, withdrawn = list[StoredRecord](), list[StoredRecord]()
        for held in sorted(copies, key=lambda held: (held.record.time_ms, held.record.id)):
            is_withdrawn = is_retracted(held.record, retractions, is_admin)
            (withdrawn if is_withdrawn else asserted).append(held)
            if is_withdrawn or self._is_purged(held.record):
                if not held.erased:
                    if old and copies[1:]:  # The row may stay as it is, but not share this payload.
                        self._tips.put(old)
                    records.erase(held.record.id)
            elif held.erased and held.standing is RecordStanding.VALID:
                # Its retractor was purged, or its purge was overturned. A peer may still have it.
                records.want_again(held.record.id)
        return asserted, withdrawn

    def _is_purged(self, record: Record) -> bool:
        """Our own tips are spared, so that we can take them along, or overturn the purge."""
        is_ours = record.author == self._ledger.identity.key
        return record.author in self._ledger.membership.purged and not is_ours


def screened_text(tip: TipRow) -> str:
    """All of a stranger's words are screened, since agents are shown them."""
    where = [tip.scope.name] if tip.scope else []
    others = (
        (*tip.tags, *tip.triggers.commands, *tip.triggers.paths, *where) if tip.followed else ()
    )
    return "\n".join([tip.text, *others])


def valid_among(records: list[StoredRecord]) -> list[StoredRecord]:
    return [held for held in records if held.standing is RecordStanding.VALID]


def _body(held: StoredRecord) -> Tip:
    assert isinstance(held.record.body, Tip)
    return held.record.body
