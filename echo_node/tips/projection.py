"""Keeping the tips, their indexes and their matches in step with the records.

Methods block, and go through `Store`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import attrgetter

import attrs

from echo_node.ledger.ledger import Ledger
from echo_node.ledger.projection import Carried, Move, Projection, Unsigned
from echo_node.protocol.evidence import Evidence
from echo_node.protocol.limits import MAX_EVIDENCE
from echo_node.protocol.payloads import Embedding, Retraction, Scope, Supersession, Tip, Vote
from echo_node.protocol.records import Record, Subject
from echo_node.protocol.tips import (
    latest_votes,
    replacements,
)
from echo_node.runtime.events import Signal
from echo_node.screening.hostility import is_suspect, quarantine_reason
from echo_node.storage.database import Database
from echo_node.storage.proposals import PUBLISHED, ProposalTable
from echo_node.storage.releases import Releases
from echo_node.storage.saved_indexes import SavedIndexes
from echo_node.storage.subscriptions import Match, SubscriptionRow, SubscriptionTables
from echo_node.storage.tips import INDEXED, TipRow, TipState, TipTable
from echo_node.tips.derivation import Derivation
from echo_node.tips.index import TipIndex
from echo_node.tips.local import LocalTips
from echo_node.tips.matcher import Matcher
from echo_node.tips.thresholds import Thresholds

SAME_COSINE = 0.999  # Honest back ends agree this well.
BATCH = 2000
OWN_TIPS_READ = "own tips are read"

# A subscription, a tip that newly matches it, and the score.
NewMatch = tuple[SubscriptionRow, TipRow, float]


@attrs.define(eq=False, slots=False)
class TipProjection(Projection):
    name = "tips"
    kinds = Tip.kind, Retraction.kind, Supersession.kind, Vote.kind
    role_dependent_kinds = (Retraction.kind,)  # An admin's retraction covers everyone's records.

    _database: Database
    _ledger: Ledger
    _model: str
    _known_dimensions: int = 0
    _saved: SavedIndexes | None = None

    def __attrs_post_init__(self) -> None:
        self.tips = TipTable(self._database)
        self.subscriptions = SubscriptionTables(self._database)
        self.proposals = ProposalTable(self._database)
        self.releases = Releases(self._database)
        self.local = LocalTips(self._database, self._ledger)
        self.derived = Signal[TipRow]()  # Fires inside the transaction that changes a row.
        # Fires on the event loop, after each commit that changed a tip.
        self.changed = Signal[list[NewMatch]]()
        self._ledger.add_projection(self)
        self._database.rebuild_on_rollback(self._load)

    def _load(self) -> None:
        if hasattr(self, "index"):
            self.index.keywords.close()
        stored = self._database.get(f"dimensions:{self._model}")
        dimensions = int(stored) if stored else self._known_dimensions
        self.index: TipIndex = self._restored(dimensions) or self._indexed(dimensions)
        self.subscriptions.forget_counts()
        self.derivation = Derivation(self._ledger, self.tips, self.local, self.releases, self.index)
        self.thresholds = Thresholds(self.subscriptions)
        self.load_subscriptions()

    def _indexed(self, dimensions: int) -> TipIndex:
        index, tips = TipIndex(self._model, dimensions), self.tips.in_state(*INDEXED)
        while some := list(islice(tips, BATCH)):
            index.add(some)
        return index

    def _restored(self, dimensions: int) -> TipIndex | None:
        saved, self._saved = self._saved, None
        restore = partial(TipIndex.restored, self._model, dimensions)
        return saved.restore(f"tips {self._model} {dimensions}", restore) if saved else None

    def upgrade(self) -> None:
        """Earlier releases stored one's own tips as unread."""
        if not self._database.get(OWN_TIPS_READ):
            self.tips.mark_own_read(self._ledger.identity.key)
            self.subscriptions.forget_counts()
            self._database.set(OWN_TIPS_READ, b"1")

    def dump(self) -> dict[str, Iterable[bytes]]:
        return {f"tips {self._model} {self.index.dimensions}": self.index.dump()}

    def load_subscriptions(self) -> None:
        self.matcher = Matcher(self.index, self.subscriptions.all())

    def set_dimensions(self, dimensions: int) -> None:
        if dimensions != self.index.dimensions:
            self._database.set(f"dimensions:{self._model}", b"%d" % dimensions)
            self._load()

    def apply(self, records: Sequence[Record]) -> None:
        self.refresh(record.subject.tip for record in records if record.subject)

    def refresh(self, tip_ids: Iterable[bytes]) -> None:
        self.update(dict.fromkeys(tip_ids))

    def rebuild(self) -> None:
        self.refresh(self.tips.ids())
        for number in self.matcher.subscriptions:
            self.thresholds.recount(self.matcher.subscriptions, number)

    def update(self, tips: Mapping[bytes, Embedding | None]) -> None:
        """Derive these tips again, each with the vector that this node has just made, if any."""
        changed, removed, added, lost = False, [], [], []
        for old, new in self._store_changes(tips):
            self.derived.emit(new)
            if new.state is TipState.RETRACTED:
                self.proposals.erase(new.id, *PUBLISHED)
            if old and self._indexed_alike(old, new):
                changed |= tips.get(new.id) is None
                continue
            changed = True
            if old and old.is_indexed:
                removed.append(old)
                lost += self.subscriptions.unmatch_tip(old.number)
            if new.is_indexed:
                added.append(new)
        if changed:
            self.index.remove(removed)
            self.index.add(added)
            matches = self.matcher.match_tips(added)
            self.subscriptions.add_matches(matches)
            self.thresholds.follow(self.matcher.subscriptions, matches, lost)
            matched = {match[:2] for match in lost}
            self.announce([match for match in matches if match[:2] not in matched], added)

    def _store_changes(
        self, tips: Mapping[bytes, Embedding | None]
    ) -> Iterator[tuple[TipRow | None, TipRow]]:
        """Derive tips and store their rows, by the batch. Yields each change, as old and new."""
        due, seen = list(tips), set(tips)
        while some := due[:BATCH]:
            del due[:BATCH]
            rows, free = self.tips.get_each(some), self.tips.next_number()
            changes, fresh, payloads = [], list[TipRow](), {}
            for tip_id, about in self._ledger.records.about_each(some).items():
                # Whether a replacement stands depends on what became of the tips that it replaced.
                for held in about:
                    if isinstance(body := held.record.body, Supersession) and body.by not in seen:
                        due.append(body.by)
                        seen.add(body.by)
                old, ours = rows.get(tip_id), tips.get(tip_id)
                number = old.number if old else free + len(fresh)
                is_new = len(about) == 1 and not (old or ours)
                if is_new and (new := self.derivation.restated(about[0], number)):
                    payloads[tip_id] = about[0].place
                else:
                    new = self.derivation.merged(tip_id, about, old, ours, number)
                if new and new != old:
                    changes.append((old, new))
                    (self.tips.put if old else fresh.append)(new)
            self.tips.add(fresh, payloads)
            yield from changes

    def announce(self, matches: Sequence[Match], tips: Iterable[TipRow]) -> None:
        by_number = {tip.number: tip for tip in tips}
        news = [
            (self.matcher.subscriptions[subscription], by_number[tip], score)
            for subscription, tip, score in sorted(matches, key=lambda match: match.tip)
            if self.matcher.subscriptions[subscription].admits(score)
        ]
        self._database.after_commit(partial(self.changed.emit, news))

    def _indexed_alike(self, old: TipRow, new: TipRow) -> bool:
        """Whether the index can stay as it is, as when the author's vector has proved right."""
        indexed = attrgetter("state", "trusted", "text", "tags", "triggers", "anchors")
        return (
            indexed(old) == indexed(new)
            and self.index.cosine(old.embedding, new.embedding) >= SAME_COSINE
        )

    def count(self) -> int:
        """Count the active tips. This needs no database, so the event loop may call it too."""
        return self.index.keywords.size - len(self.index.followed)

    def is_empty_for_agents(self) -> bool:
        return self.index.keywords.size == len(self.index.untrusted)

    def hidden_from_agents(self, scope: Scope | None) -> set[int]:
        """Return the numbers of other repositories' tips, and of untrusted collections'."""
        return self.scoped_elsewhere(scope) | self.index.untrusted

    def scoped_elsewhere(self, scope: Scope | None) -> set[int]:
        """Return the numbers of other repositories' tips. With no scope there are none."""
        return self.tips.scoped_elsewhere(scope) if scope else set()

    def records_about(self, tip_id: bytes) -> list[Record]:
        return self.derivation.records_about(tip_id)

    def heirs(self, tip_id: bytes) -> dict[bytes, list[bytes]]:
        return self.derivation.heirs(tip_id)

    def evidence(self, tip_id: bytes) -> list[Evidence]:
        """Return the evidence that a tip's authors have signed, leaving out hostile claims."""
        bodies = [record.body for record in self.records_about(tip_id)]
        if not any(isinstance(body, Tip) for body in bodies):
            bodies = [private.tip] if (private := self.local.private.get(tip_id)) else []
        found = dict.fromkeys(e for body in bodies if isinstance(body, Tip) for e in body.evidence)
        return [each for each in found if not any(quarantine_reason(c.text) for c in each.claims)]

    def carry(self, move: Move) -> Carried:
        """Take tips along, with what replaced them and our votes. Replaced ones are not counted."""
        entries, count = list[Unsigned](), 0
        own_key = self._ledger.identity.key
        carried = TipState.ACTIVE, TipState.SUPERSEDED, TipState.QUARANTINED, TipState.ABSENT
        for tip in [t for t in self.tips.in_state(*carried) if not (t.private or t.followed)]:
            about = self._ledger.records.about(tip.id)
            # Our own records count even if the mesh has purged them.
            own = [held.record for held in about if held.record.author == own_key]
            written = next((record for record in own if isinstance(record.body, Tip)), None)
            subject = Subject(tip.id, 0)
            is_accepted = tip.state in (TipState.ACTIVE, TipState.SUPERSEDED)
            if is_accepted and (written or move.include_others):
                evidence = tuple(self.evidence(tip.id)[:MAX_EVIDENCE])
                merged = replace(body_of(tip), evidence=evidence, policy=tip.policy)
                entries.append(Unsigned(merged, subject, tip.created_ms))
            elif written and written.body:
                entries.append(Unsigned(written.body, subject, written.time_ms))
            else:
                continue
            replaced_by = replacements(own) if tip.state is TipState.ABSENT else tip.replaced_by
            entries += (Unsigned(Supersession(by), subject) for by in replaced_by)
            count += not replaced_by
            votes = latest_votes(own).values()
            entries += (Unsigned(vote.body, subject, vote.time_ms) for vote in votes if vote.body)
        if not move.bring:
            self.local.keep_back(entries)
        return Carried(entries, count)


def body_of(tip: TipRow) -> Tip:
    """Restate a tip, with its newest anchors. Only a vector that this node made goes with it."""
    anchors = tip.anchors[0] if tip.anchors else ()
    body = Tip(tip.text, tip.tags, tip.scope, tip.embedding if tip.checked else None, anchors)
    return replace(
        body,
        triggers=tip.triggers or None,
        sources=tip.sources or None,
        suspect=is_suspect(tip.text) or None,
        origin=tip.origin,
    )
