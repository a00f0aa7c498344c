"""Getting a pack for each dependency: the docked one, one from the mesh, or one mapped here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.home import Home
from echo_node.base.progress import Progress
from echo_node.dependencies import caches, imports, mapping
from echo_node.dependencies.dependency import CARGO, GO, Dependency, Origin
from echo_node.dependencies.offers import Offers
from echo_node.dependencies.state import Held
from echo_node.packs.format import contents
from echo_node.packs.format.container import PackFile
from echo_node.pool.store.elements import ImportedPack
from echo_node.runtime.workers import Crew, WorkerDied

Source = Literal["kept", "mesh", "installed"]

FETCHED_TOGETHER = 24
_INSTALL = {CARGO: "Run `cargo fetch`", GO: "Run `go mod download`"}


@dataclass(slots=True)
class Plan:
    """What becomes of one dependency."""

    dependency: Dependency
    name: str  # Of its pack in the pool.
    docked: ImportedPack | None  # What the pool has under that name now.
    held: Held | None  # What is known of that pack, and then of the one that replaces it.
    source: Source | None = None
    pack: PackFile | None = None  # To be docked.
    mapped: PackFile | None = None  # Made on this machine, and not on the mesh.
    missing: str = ""
    is_awaited: bool = False  # A copy or a pack of it may yet appear.
    may_pass: bool = False  # Another try may succeed though nothing has changed.
    notes: list[str] = field(default_factory=list)

    def take(self, source: Source, pack: PackFile, held: Held) -> None:
        self.source, self.pack, self.held = source, pack, held
        self.missing, self.is_awaited = "", False

    def fail(self, why: str) -> None:
        self.source, self.mapped, self.missing, self.may_pass = None, None, why, True


_Fetch = tuple[Plan, str | None]  # With the root of its copy, if it has one.


class Obtainer:
    def __init__(
        self, home: Home, offers: Offers, crew: Crew, progress: Progress, *, publish: bool
    ) -> None:
        self._home, self._offers, self._crew, self._progress = home, offers, crew, progress
        self._publish = publish
        self._done = self._total = 0

    def settle(self, plans: Sequence[Plan]) -> None:
        """Give each plan its source, or the reason why it has none."""
        self._total += len(plans)
        unsettled = [plan for plan in plans if not self._is_settled_at_once(plan)]
        self._done += len(plans) - len(unsettled)
        jobs = dict(self._jobs(unsettled))
        to_fetch: list[_Fetch] = [(plan, None) for plan in unsettled if plan.name not in jobs]
        to_fetch += self._run(jobs.values(), plans)
        self._fetch(to_fetch)
        # A copy that matched an offer is mapped after all if that could not be fetched.
        failed = [plan for plan, root in to_fetch if root and not plan.source]
        self._done -= len(failed)
        for plan in failed:
            plan.missing, plan.is_awaited = "", False
        self._run([jobs[plan.name]._replace(known_roots=()) for plan in failed], failed)

    def _fetch(self, wanted: Sequence[_Fetch]) -> None:
        for start in range(0, len(wanted), FETCHED_TOGETHER):
            some = wanted[start : start + FETCHED_TOGETHER]
            offers = (self._offers.fitting(plan.dependency, root)[:1] for plan, root in some)
            self._offers.fetch_ahead(chain.from_iterable(offers))
            for plan, root in some:
                self._from_mesh(plan, root)
                self._advance(plan)

    def _advance(self, plan: Plan) -> None:
        self._done += 1
        self._progress(f"Dependencies ({plan.name})", self._done, self._total)

    def _is_settled_at_once(self, plan: Plan) -> bool:
        wanted, docked, held = plan.dependency, plan.docked, plan.held
        if docked and not docked.synced:
            if wanted.has_version(docked.version):
                plan.source = "kept"
            else:
                plan.missing = (
                    f"You imported {docked.version}, which stays. Run `echo-node pack remove "
                    f"{plan.name}` to have it follow the project."
                )
        elif wanted.origin is Origin.ALIAS:
            plan.missing = "It is an alias of another package, and a pack cannot be linked as one."
        elif (
            held
            and self._may_stay(plan)
            and not (held.is_local or (held.was_fresh and wanted.copy))
        ):
            plan.source = "kept"
        return bool(plan.source or plan.missing)

    def _may_stay(self, plan: Plan) -> bool:
        """Whether the docked pack will do, provided that the files are still the same."""
        wanted, docked, held = plan.dependency, plan.docked, plan.held
        if not (docked and held) or held.is_local == (wanted.origin is Origin.REGISTRY):
            return False
        if held.is_local or not wanted.has_version(docked.version):
            return held.is_local
        is_offered = any(pack["root"] == held.root for pack in self._offers.fitting(wanted))
        return is_offered or not (self._publish and (wanted.copy or caches.copy_of(wanted)))

    def _jobs(self, plans: Sequence[Plan]) -> Iterator[tuple[str, mapping.Job]]:
        for plan in plans:
            wanted = plan.dependency
            if copy := wanted.copy or caches.copy_of(wanted):
                roots = {pack["root"] for pack in self._offers.fitting(wanted)}
                if plan.held and self._may_stay(plan):
                    roots.add(plan.held.root)
                yield plan.name, mapping.Job(self._home.path, wanted, copy, roots)

    def _run(self, jobs: Iterable[mapping.Job], plans: Sequence[Plan]) -> list[_Fetch]:
        """Map the copies. Return those that were left, as the mesh has a pack of the same files."""
        by_key, offered = {plan.dependency.key: plan for plan in plans}, list[_Fetch]()
        for job, outcome in self._crew.map(mapping.run, jobs):
            plan = by_key[job.dependency.key]
            if isinstance(outcome, WorkerDied):
                outcome = mapping.Outcome(
                    problem="Mapping it was killed. Is memory short?", may_pass=True
                )
            if outcome.problem:
                self._from_mesh(plan, None)
                plan.missing, plan.is_awaited = "" if plan.source else outcome.problem, False
                plan.may_pass = outcome.may_pass
            elif outcome.pack:
                self._take_mapped(plan, PackFile(outcome.pack), outcome)
            elif plan.held and plan.held.root == outcome.root and self._may_stay(plan):
                plan.source, plan.held.was_fresh = "kept", outcome.was_fresh
            else:
                offered.append((plan, outcome.root))
                continue
            self._advance(plan)
        return offered

    def _take_mapped(self, plan: Plan, pack: PackFile, outcome: mapping.Outcome) -> None:
        wanted, before, plan.mapped = plan.dependency, plan.held, pack
        is_local = wanted.origin is not Origin.REGISTRY
        is_same = before and (before.root, before.is_local) == (outcome.root, is_local)
        if is_same and plan.docked and plan.docked.version == pack.manifest.version:
            plan.source = "kept"  # It was mapped only to be published.
        else:
            held = Held(*wanted.key, outcome.root, outcome.imported, is_local, outcome.was_fresh)
            plan.take("installed", pack, held)

    def _from_mesh(self, plan: Plan, root: str | None) -> None:
        """Take the best offer that can be had. Given a root, only one of these very files."""
        wanted = plan.dependency
        plan.missing = self._why_none(wanted)
        plan.is_awaited = wanted.origin is Origin.REGISTRY and bool(wanted.version)
        for offered in self._offers.fitting(wanted, root):
            try:
                pack = self._offers.fetch(offered)
                contents.require_our_schemes(pack)
                plan.take("mesh", pack, Held(*wanted.key, offered["root"], imports.of_pack(pack)))
                if collection := offered.get("collection"):
                    plan.notes.append(f"It comes from the collection {collection}.")
                return
            except NodeNotRunning:
                raise
            except (EchoError, OSError) as error:
                plan.missing, plan.may_pass = str(error), True

    def _why_none(self, wanted: Dependency) -> str:
        install = _INSTALL.get(wanted.ecosystem, "Install it")
        if wanted.origin is not Origin.REGISTRY:
            return f"It comes from {wanted.origin.value}, and no copy was found here."
        if not wanted.version:
            return f"It is not installed, and {wanted.stated_in.name} gives no exact version."
        if not self._offers.client:
            return f"It is not installed. {install}, or run `echo-node up` to ask the mesh."
        offered = self._offers.of_any_version(wanted)
        if stranger := next((p for p in offered if wanted.has_version(p["version"])), None):
            return (
                f"It is not installed, and its pack's signer {stranger['signer']} is not trusted."
            )
        others = ", ".join(sorted({pack["version"] for pack in offered})[:3])
        has = f"only {others}" if others else "no pack of it"
        return f"It is not installed, and the mesh has {has}. {install}."
