"""Working out what must change in the mesh, now that some files have been read again.

Methods block, and go through `Store`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from echo_node.base.files import is_gone
from echo_node.protocol.limits import MAX_SOURCES, MAX_TRIGGER_BYTES
from echo_node.protocol.payloads import Scope, Triggers
from echo_node.storage.tips import TipRow, TipState
from echo_node.tips.drafts import Candidate
from echo_node.tips.files import places
from echo_node.tips.imports import rewording
from echo_node.tips.imports.history import History, Seen
from echo_node.tips.imports.inheritance import Inheritance
from echo_node.tips.imports.report import Findings, widest
from echo_node.tips.projection import TipProjection, body_of

Holders = dict[str, Seen]  # The files that hold one tip.


@dataclass(slots=True)
class Plan:
    """Tips are named by their ids in hex."""

    signed: list[Candidate] = field(default_factory=list)  # Whether new or restated.
    added: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # A person has retracted these.
    gone: dict[str, TipRow] = field(default_factory=dict)
    heirs: dict[str, str] = field(default_factory=dict)  # Of those that have gone.
    private: set[str] = field(default_factory=set)  # Those of the added that stay here.


class Planner:
    def __init__(
        self,
        projection: TipProjection,
        found: Findings,
        scope: Scope | None,
        history: History,
        force: bool,
    ) -> None:
        self._tips, self._found, self._history = projection.tips, found, history
        self._inheritance = Inheritance(projection, found, scope, history)
        self._force, self._retired = force, set(history.retired)
        self._plan = Plan()
        self._arrived: list[str] = []  # New in the files, if not in the mesh.

    def plan(self, target: str, private: bool) -> Plan:
        """Return the changes, and bring the history up to date as if they were made."""
        history, rules = self._history, self._found.rules
        history.files |= self._inheritance.imported_elsewhere()
        before = history.holders()
        # A file that is no more has lost its rules, if we came for it or found one of them moved.
        known = {*history.targets.get(target, ()), *(s for i in rules for s in before.get(i, ()))}
        missing = {source for source in known if not self._exists(source)}
        history.record(target, self._found.files(history.files), missing)
        after = history.holders()
        for tip_id in {**rules, **before}:
            old, new = before.get(tip_id, {}), after.get(tip_id, {})
            if tip_id in rules:
                self._present(tip_id, old, new)
            elif old.keys() - new.keys() and (tip := self._tips.get(bytes.fromhex(tip_id))):
                self._removed(tip, old, new)
        for tip, heir in self._inheritance.cut_differently(self._plan.added):
            self._plan.gone[tip.id.hex()], self._plan.heirs[tip.id.hex()] = tip, heir
        plan = self._plan
        unpaired = {i: tip.text for i, tip in plan.gone.items() if i not in plan.heirs}
        plan.heirs |= rewording.pair(unpaired, self._found.texts(self._arrived))
        history.retired = [each for each in (*history.retired, *plan.gone) if each not in rules]
        self._keep_private(before, private)
        return plan

    def _keep_private(self, before: Mapping[str, Holders], is_asked: bool) -> None:
        """A file that has had a private tip gives only private ones, even when it is watched."""
        plan, rules = self._plan, self._found.rules
        held = ((self._tips.get(bytes.fromhex(i)), files) for i, files in before.items())
        guarded = {source for tip, files in held if tip and tip.private for source in files}
        heirs = {heir for old, heir in plan.heirs.items() if plan.gone[old].private}
        for tip_id in plan.added:
            places = rules[tip_id]
            is_guarded = any(each.source in guarded or each.candidate.private for each in places)
            if is_asked or is_guarded or tip_id in heirs:
                plan.private.add(tip_id)
        plan.signed = [
            replace(each, private=True) if is_asked or each.tip.id.hex() in plan.private else each
            for each in plan.signed
        ]
        for old, heir in list(plan.heirs.items()):  # Members would lack a private replacement.
            known = self._tips.get(bytes.fromhex(heir))
            if not plan.gone[old].private and (heir in plan.private or (known and known.private)):
                del plan.heirs[old]

    def _exists(self, source: str) -> bool:
        return not is_gone((self._found.gathered.root or Path()) / Path(source).expanduser())

    def _present(self, tip_id: str, old: Holders, new: Holders) -> None:
        """Plan for a rule that is in the files. What an import retired, an import may revive."""
        tip = self._tips.get(bytes.fromhex(tip_id))
        state = tip.state if tip else TipState.ABSENT
        may_revive = self._force or tip_id in self._retired
        if state is TipState.RETRACTED and not may_revive:
            self._plan.skipped.append(tip_id)
        elif state is not TipState.SUPERSEDED or may_revive:
            if not old:
                self._arrived.append(tip_id)
            if state is not TipState.ACTIVE:
                self._plan.added.append(tip_id)
            if state is not TipState.ACTIVE or old != new:
                self._sign(
                    self._found.rules[tip_id][0].candidate, _sources(tip, old, new), old, new
                )

    def _removed(self, tip: TipRow, old: Holders, new: Holders) -> None:
        """Plan for a tip that a file has lost. It goes once no file has it."""
        if tip.state is not TipState.ACTIVE:
            if any(heir.hex() in self._found.rules for heir in tip.replaced_by):
                self._history.retired.append(tip.id.hex())  # Another node made this change first.
        elif sources := _sources(tip, old, new):
            self._sign(Candidate(body_of(tip)), sources, old, new)
        else:
            self._plan.gone[tip.id.hex()] = tip

    def _sign(self, candidate: Candidate, sources: list[str], old: Holders, new: Holders) -> None:
        """Add what all of a tip's files say. If none gives it paths, it keeps its own."""
        tip = replace(candidate.tip, sources=tuple(sources))
        paths = tuple(places.fitted(widest([seen.paths for seen in new.values()])))
        fit = all(len(path.encode()) <= MAX_TRIGGER_BYTES for path in paths)
        if new and fit and any(seen.paths for seen in (*old.values(), *new.values())):
            tip = replace(
                tip, triggers=Triggers(tip.triggers.commands if tip.triggers else (), paths)
            )
        self._plan.signed.append(replace(candidate, tip=tip))


def _sources(tip: TipRow | None, old: Holders, new: Holders) -> list[str]:
    """Return the files that hold a tip now, with those that only other nodes have imported."""
    return sorted({*(tip.sources if tip else ())}.difference(old).union(new))[:MAX_SOURCES]
