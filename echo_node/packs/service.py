"""What a node does with packs: list, publish, withdraw, fetch, serve and trust them."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import attrs
import trio

from echo_node.base.errors import EchoError
from echo_node.base.files import writing_durably
from echo_node.control import views
from echo_node.control.api import Api, serves
from echo_node.control.events import EventName
from echo_node.ledger.ledger import Ledger
from echo_node.ledger.projection import Unsigned
from echo_node.mesh.service import Mesh
from echo_node.packs import naming, transfer
from echo_node.packs.describe import describe
from echo_node.packs.format.container import PackFile
from echo_node.packs.outside import OutsidePack, OutsidePacks
from echo_node.packs.projection import Listed, Listing, PackProjection
from echo_node.packs.verified import VerifiedPacks
from echo_node.protocol.keys import parse_peer_id, peer_id
from echo_node.protocol.messages import PACKS_PROTOCOL
from echo_node.protocol.payloads import Holding, Offer
from echo_node.runtime.events import Events
from echo_node.runtime.store import Store
from echo_node.storage.signers import Signers
from echo_node.tips.text_matcher import TextMatcher

logger = logging.getLogger(__name__)

PROGRESS_S = 0.2
REST_S = 1
MAX_DOWNLOADS = 8
LEAST_SEARCH_SCORE = 0.2

_HASH = re.compile("[0-9a-f]{64}")


@attrs.define(slots=False)
class Packs:
    _folder: Path
    _store: Store
    _ledger: Ledger
    _projection: PackProjection
    _signers: Signers
    _mesh: Mesh
    _name_of: Callable[[bytes], str]
    _text_matcher: TextMatcher
    _events: Events
    _outside: OutsidePacks

    def __attrs_post_init__(self) -> None:
        self._one_change = trio.Lock()  # A pack's file and our records of it change together.
        self._together = trio.CapacityLimiter(MAX_DOWNLOADS // 2)  # For all syncs.
        self._failures = Counter[bytes]()  # Of downloads, so that each claim gets its turn.
        self._downloads: dict[bytes, transfer.Download] = {}
        self.verified = VerifiedPacks(self._store.database)
        self._mesh.serve(PACKS_PROTOCOL, partial(transfer.serve, self._served))

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._nursery:
            await self._tidy()
            task_status.started()
            known = self._projection.listed
            while True:
                seen, fingerprint = self._projection.listed, self._ledger.fingerprint
                try:
                    await self._tidy()
                    before, known = known, await self._listed()
                    await self._react(before, known)
                except (EchoError, OSError) as error:
                    logger.warning("Cannot bring the packs up to date: %s", error)
                await self._until_news(seen, fingerprint)

    async def _until_news(self, listed: Listing, fingerprint: bytes) -> None:
        """Any record is a time to look for lost files, but only one about packs is urgent."""
        with trio.move_on_after(REST_S):
            await self._ledger.changed.until(lambda: self._projection.listed is not listed)
        await self._ledger.changed.until(
            lambda: self._ledger.fingerprint != fingerprint or self._projection.listed is not listed
        )

    async def _listed(self) -> Listing:
        """Return what is on offer, once any transaction that is under way has ended."""
        return await self._store.read(lambda: self._projection.listed)

    async def _tidy(self) -> None:
        """Delete the files of packs that are no longer on offer."""
        async with self._one_change:
            if unwanted := await self._store.read(self._projection.take_unwanted):
                await trio.to_thread.run_sync(self._delete, *unwanted)

    async def _react(self, before: Listing, listed: Listing) -> None:
        """Report the files that we have lost, and tell watchers of new packs."""
        own_key = self._ledger.identity.key
        files = await trio.to_thread.run_sync(lambda: {f.stem for f in self._folder.glob("*.cogx")})
        for pack_hash, (offer, *_) in (before | listed).items():
            own = offer.holdings.get(own_key)
            # Withdrawn, or lost with a restore or a repair.
            if own and own.held and pack_hash.hex() not in files:
                await self._store.write(self._report_lost, own)
        if before != listed:
            self._events.emit(EventName.PACKS)
        for view in [await self._view(listed[new][0]) for new in listed.keys() - before.keys()]:
            for subscription, score in await self._text_matcher.matching(_words(view)):
                self._events.emit(
                    EventName.PACK,
                    subscription=subscription.id.hex(),
                    subject=subscription.text,
                    score=round(score, 4),
                    pack=view,
                )

    def _report_lost(self, holding: Holding) -> None:
        is_member = self._ledger.identity.key in self._ledger.membership.active
        if is_member and not self._projection.file_of(holding.pack).exists():
            self._ledger.append(Unsigned(replace(holding, held=False)))

    def _delete(self, *pack_hashes: bytes) -> None:
        names = {pack_hash.hex() for pack_hash in pack_hashes}
        for file in self._folder.glob("*.*"):
            if file.name.partition(".")[0] in names:
                file.unlink(missing_ok=True)

    def _served(self, pack_hash: bytes) -> transfer.ChunkSource | None:
        if claims := self._projection.listed.get(pack_hash):
            return transfer.ChunkSource(claims[0].manifest, self._projection.file_of(pack_hash))
        return None

    # Looking.

    async def _view(self, listed: Listed) -> views.Pack:
        manifest, holdings, name = listed.manifest, listed.holdings.items(), self._name_of
        described = describe(manifest, listed.hash)
        is_member = manifest.signer in self._ledger.membership.members
        online = {self._ledger.identity.key, *self._mesh.connections()}
        matches = await self._text_matcher.matching(_words(described))
        return views.Pack(
            **described,
            signer_name=name(manifest.signer) if is_member else described["signer"],
            trusted=await self.trusts(manifest.signer),
            holders=sorted(map(name, listed.holders)),
            online=len(listed.holders & online),
            imported=sum(holding.imported for _, holding in holdings),
            verified=len(self._projection.verifiers(listed)),
            subscriptions=[subscription.id.hex() for subscription, _ in matches],
            collection=None,
        )

    @serves(Api.packs)
    async def listing(self) -> list[views.Pack]:
        return [*await self._on_mesh(), *await self._from_outside(trusted=True)]

    async def _on_mesh(self) -> list[views.Pack]:
        return await self._views(chain.from_iterable((await self._listed()).values()))

    async def _from_outside(self, *, trusted: bool) -> list[views.Pack]:
        """List the packs of the trusted collections, or of the others, that the mesh lacks."""
        listed = self._projection.listed
        packs = [p for p in self._outside.offered() if p.is_trusted == trusted]
        signers = {pack.manifest.signer for pack in packs if not trusted}
        known = {signer for signer in signers if await self.trusts(signer)}
        found = [p.view(p.manifest.signer in known) for p in packs if p.hash not in listed]
        found.sort(key=naming.age_order, reverse=True)
        return sorted(found, key=lambda pack: pack["name"])

    async def _views(self, claims: Iterable[Listed]) -> list[views.Pack]:
        found = [await self._view(claim) for claim in claims]
        found.sort(key=naming.age_order, reverse=True)
        return sorted(found, key=lambda pack: pack["name"])

    @serves(Api.search_packs)
    async def search(self, text: str) -> list[views.ScoredPack]:
        found = []
        for pack in await self.listing():
            score = round(await self._text_matcher.score(text, _words(pack)), 4)
            if score >= LEAST_SEARCH_SCORE:
                found.append(views.ScoredPack(**pack, score=score))
        return sorted(found, key=lambda pack: -pack["score"])

    @serves(Api.pack)
    async def find(self, pack: str) -> views.Pack:
        """A stranger can give a pack any name, so the nearest circle that has one decides."""
        candidates = await self._candidates(pack)
        for trusted in True, False:
            if not naming.fitting(candidates, pack):
                candidates += await self._from_outside(trusted=trusted)
        return naming.choose(candidates, pack)

    async def _candidates(self, pack: str) -> list[views.Pack]:
        """Return all packs, or only the one that a whole hash names: a sync asks for hundreds."""
        claims = _HASH.fullmatch(pack) and (await self._listed()).get(bytes.fromhex(pack))
        return await self._views(claims) if claims else await self._on_mesh()

    # Offering.

    async def _keep(self, path: str) -> tuple[PackFile, bytes]:
        """Check a file, and copy it into the home if its signer is trusted."""
        pack = await trio.to_thread.run_sync(PackFile, Path(path))
        await self.require_trust(peer_id(pack.manifest.signer))

        def copy() -> bytes:
            pack_hash = pack.checked_hash()
            self._folder.mkdir(exist_ok=True)
            if pack.path != (kept := self._projection.file_of(pack_hash)):
                with pack.path.open("rb") as source, writing_durably(kept) as target:
                    shutil.copyfileobj(source, target)
            return pack_hash

        return pack, await trio.to_thread.run_sync(copy)

    @serves(Api.publish_pack)
    async def publish(self, path: str) -> views.Pack:
        self._ledger.require_membership()

        def offer(pack: PackFile, pack_hash: bytes) -> None:
            self._projection.note_file(pack_hash)
            own_key, claims = self._ledger.identity.key, self._projection.listed.get(pack_hash, [])
            if not any(record.author == own_key for claim in claims for record in claim.offers):
                self._ledger.append(Unsigned(Offer(pack_hash, pack.manifest)))
            self._hold(pack_hash, held=True)

        async with self._one_change:
            pack, pack_hash = await self._keep(path)
            await self._store.write(offer, pack, pack_hash)
            return await self.find(pack_hash.hex())

    @serves(Api.withdraw_pack)
    async def withdraw(self, pack: str) -> views.Pack:
        def sign(found: views.Pack) -> list[str]:
            """Withdraw the offers that we may. Return the authors of the others, by name."""
            own_key = self._ledger.identity.key
            claims = self._projection.listed.get(_hash_of(found), [])
            offers = [o for c in claims if _is_about(found, c) for o in c.offers]
            is_admin = self._ledger.membership.is_admin(own_key)
            ours = [offer.id for offer in offers if is_admin or offer.author == own_key]
            self._projection.withdrawals.sign(ours)
            return [self._name_of(r.author) for r in offers if r.id not in ours]

        async with self._one_change:
            found = naming.matching(await self._on_mesh(), pack)
            own_id = peer_id(self._ledger.identity.key)
            if all(each["package"] for each in found):  # Others may have mapped the same release.
                found = [each for each in found if each["signer"] == own_id] or found
            if len(found) > 1:
                raise naming.ambiguous(pack, found)
            if others := await self._store.write(sign, found[0]):
                raise EchoError(
                    f"{others[0]} offers this pack. Withdraw it there, or on an admin's node."
                )
        await self._tidy()
        return found[0]

    def _hold(self, *pack_hashes: bytes, **changes: bool) -> None:
        """Sign a record of what this node has done with each pack, if anything has changed."""
        own_key, news = self._ledger.identity.key, []
        for pack_hash in pack_hashes:
            self._projection.note_file(pack_hash)
            claims = self._projection.listed.get(pack_hash)
            if claims and own_key in self._ledger.membership.active:
                old = claims[0].holdings.get(own_key) or Holding(pack_hash)
                if (new := replace(old, **changes)) != old:  # type: ignore[arg-type]
                    news.append(Unsigned(new))
        if news:
            self._ledger.append(*news)

    @serves(Api._report_fetched)
    async def report_fetched(self, packs: list[str]) -> None:
        def sign() -> None:
            offered = (each for each in self._projection.listed if each.hex() in wanted)
            held = [each for each in offered if self._projection.file_of(each).exists()]
            self._hold(*held, held=True, imported=True)

        wanted = set(packs)
        async with self._one_change:
            await self._store.write(sign)

    @serves(Api.report_pack)
    async def report(self, path: str, pack_hash: str, imported: bool, verified: bool) -> None:
        """Note that a command has imported or verified a file, and serve it if it is on offer."""
        news = {name: True for name, so in (("imported", imported), ("verified", verified)) if so}
        if verified and _HASH.fullmatch(pack_hash):
            await self._store.write(self.verified.add, pack_hash)
        async with self._one_change:
            if listed := next((h for h in await self._listed() if h.hex() == pack_hash), None):
                if Path(path) != self._projection.file_of(listed):
                    _, listed = await self._keep(path)
                await self._store.write(lambda: self._hold(listed, held=True, **news))
            elif self._projection.listed:
                await self._confirm_twins(Path(path))

    async def _confirm_twins(self, path: Path) -> None:
        """A release that was mapped here verifies others' packs of it, offered or not."""
        manifest = (await trio.to_thread.run_sync(PackFile, path)).manifest
        if manifest.signer == self._ledger.identity.key:
            for twin in self._projection.twins(manifest):
                if twin.manifest.signer != manifest.signer:
                    await self._store.write(partial(self._hold, twin.hash, verified=True))

    @serves(Api.drop_pack)
    async def drop(self, pack: str) -> views.Pack:
        def delete(pack_hash: bytes) -> None:
            for suffix in (".cogx", ".part"):
                self._projection.file_of(pack_hash).with_suffix(suffix).unlink(missing_ok=True)

        async with self._one_change:
            fitting = naming.matching(await self._candidates(pack), pack)
            held = [p for p in fitting if self._projection.file_of(_hash_of(p)).exists()]
            found = naming.choose(held or fitting, pack)
            self._folder.mkdir(exist_ok=True)
            self._drop_mark(pack_hash := _hash_of(found)).touch()
            if download := self._downloads.pop(pack_hash, None):
                await download.stop()
            await trio.to_thread.run_sync(delete, pack_hash)
            await self._store.write(lambda: self._hold(pack_hash, held=False))
            return await self.find(found["hash"])

    def _drop_mark(self, pack_hash: bytes) -> Path:
        return self._projection.file_of(pack_hash).with_suffix(".dropped")

    def was_dropped(self, pack_hash: bytes) -> bool:
        """Whether a person has dropped a pack. Then only a person fetches it again."""
        return self._drop_mark(pack_hash).exists()

    # Fetching.

    @serves(Api._fetch_pack)
    async def fetch(self, pack: str) -> views.Fetch:
        """Start a download if need be, and return its progress. Ask again until there is a path."""
        found = await self.find(pack)
        await trio.Path(self._drop_mark(_hash_of(found))).unlink(missing_ok=True)
        return await self._fetch(found)

    @serves(Api._fetch_packs)
    async def fetch_all(self, packs: list[str]) -> dict[str, views.Fetched]:
        async def fetch(pack: str) -> None:
            try:
                async with self._together:
                    found, path = await self.find(pack), None
                    await trio.Path(self._drop_mark(_hash_of(found))).unlink(missing_ok=True)
                    while not path:
                        path = (await self._fetch(found, is_announced=False))["path"]
                results[pack] = views.Fetched(path=path, problem=None)
            except (EchoError, OSError) as error:
                results[pack] = views.Fetched(path=None, problem=str(error))

        results: dict[str, views.Fetched] = {}
        async with trio.open_nursery() as nursery:
            for pack in packs:
                nursery.start_soon(fetch, pack)
        return results

    async def copy(self, pack_hash: bytes) -> None:
        """Fetch a pack for the other members' sake, unless it has been dropped here."""
        found = await self.find(pack_hash.hex())
        while not self.was_dropped(pack_hash) and not (await self._fetch(found))["path"]:
            pass

    async def _fetch(self, found: views.Pack, *, is_announced: bool = True) -> views.Fetch:
        if outside := next((p for p in self._outside.offered() if _is_of(found, p)), None):
            return await self._outside.fetch(outside)
        if not (claims := self._projection.listed.get(key := _hash_of(found))):
            raise EchoError(f"{found['name']} has just been withdrawn.")
        file, total = self._projection.file_of(key), found["size"]
        if key not in self._downloads:
            if sum(not each.ended.is_set() for each in self._downloads.values()) >= MAX_DOWNLOADS:
                raise EchoError(f"{MAX_DOWNLOADS} packs are being fetched. Try again after them.")
            claim = claims[self._failures[key] % len(claims)]
            source = transfer.ChunkSource(claim.manifest, file)
            self._downloads[key] = transfer.Download(key, source, claim.holders, self._mesh)
            self._nursery.start_soon(self._download, self._downloads[key])
        download = self._downloads[key]
        with trio.move_on_after(PROGRESS_S):
            await download.ended.wait()
        if not download.ended.is_set():
            return views.Fetch(done=download.done, total=total, path=None)
        if self._downloads.pop(key, None) and download.problem:
            self._failures[key] += 1
        if download.problem:
            if self._failures[key] % len(claims):
                return views.Fetch(done=0, total=total, path=None)
            holders = ", ".join(found["holders"]) or "nobody"
            raise EchoError(f"{download.problem} It was last held by {holders}.")
        if is_announced:
            async with self._one_change:
                await self._store.write(lambda: self._hold(key, held=file.exists()))
        return views.Fetch(done=total, total=total, path=str(file))

    async def _download(self, download: transfer.Download) -> None:
        await download.run()
        # A result that nobody asks for is dropped, or an old failure would end the next attempt.
        await trio.sleep(10 * PROGRESS_S)
        if self._downloads.get(download.pack_hash) is download:
            del self._downloads[download.pack_hash]

    # Trusting.

    async def trusts(self, signer: bytes) -> bool:
        is_member = self._projection.is_trusted_member(signer)
        return is_member or signer in await self._store.read(self._signers.all)

    @serves(Api.require_trust)
    async def require_trust(self, signer: str, pack: str | None = None) -> None:
        if await self.trusts(key := _key(signer)):
            return
        offers = [
            p for p in self._outside.offered() if (p.hash.hex(), p.manifest.signer) == (pack, key)
        ]
        if offers and not any(each.is_trusted for each in offers):
            name = offers[0].collection
            raise EchoError(
                f"The pack comes from {name}, which you follow but have not trusted. "
                f"`echo-node collection trust {name}` does that."
            )
        if not offers:
            raise EchoError(
                f"The pack is signed by {signer}, who is not a member. If you know that key to be "
                f"theirs, run `echo-node pack trust {signer}`."
            )

    @serves(Api.trust)
    async def trust(self, signer: str | None, trusted: bool) -> list[str]:
        """Trust a signer or stop doing so, if one is given. Return all trusted non-members."""
        if signer is not None:
            known = [peer_id(key) for key in await self._store.read(self._signers.all)]
            listed = (claim for claims in self._projection.listed.values() for claim in claims)
            known += [peer_id(claim.manifest.signer) for claim in listed]
            fitting = {each for each in known if signer and each.startswith(signer)}
            key = _key(fitting.pop() if len(fitting) == 1 else signer)
            await self._store.write(self._signers.set, key, trusted)
            if not trusted and await self.trusts(key):
                raise EchoError(
                    "That signer is a member, and so is trusted. `echo-node revoke` ends that."
                )
        return sorted(map(peer_id, await self._store.read(self._signers.all)))


def _hash_of(pack: views.Pack) -> bytes:
    return bytes.fromhex(pack["hash"])


def _key(signer: str) -> bytes:
    if not (key := parse_peer_id(signer)):
        raise EchoError(f"{signer!r} is no signer's id. `echo-node pack inspect` shows a pack's.")
    return key


def _is_of(view: views.Pack, pack: OutsidePack) -> bool:
    return (view["hash"], view["collection"]) == (pack.hash.hex(), pack.collection)


def _is_about(view: views.Pack, claim: Listed) -> bool:
    manifest = claim.manifest
    return (view["name"], view["signer"]) == (manifest.name, peer_id(manifest.signer))


def _words(pack: views.Manifest) -> str:
    names = (name.partition(":")[2] for name in pack["provides"][:5])
    return f"{' '.join(dict.fromkeys([pack['name'], *names]))}: {pack['description'] or ''}"
