"""What a person does with a collection of their own."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import attrs
from msgspec import structs

from echo_node.base.errors import EchoError
from echo_node.collections import items
from echo_node.collections.entry_views import EntryViews
from echo_node.collections.following import checked_url
from echo_node.collections.holdings import Holdings
from echo_node.collections.overview import Overview
from echo_node.collections.recovery import Recovery
from echo_node.collections.signing import Signer
from echo_node.control import collection_views as views
from echo_node.control.api import Api, serves
from echo_node.packs.verified import VerifiedPacks
from echo_node.protocol.addresses import DEFAULT_PORT, Address
from echo_node.protocol.collections import log
from echo_node.protocol.collections.bodies import About, Claim, Endorsement, Item, PackItem
from echo_node.protocol.collections.links import MAX_URLS
from echo_node.protocol.keys import SEED_BYTES, Identity, parse_peer_id
from echo_node.protocol.limits import MAX_ADDRESSES
from echo_node.runtime.store import Store
from echo_node.storage.collections import Collection, HeldEntry

T = TypeVar("T")

EXCERPT_BYTES = 300  # What an endorsement quotes of another's work.


@attrs.define(slots=False)
class Publishing:
    _node_name: str
    _port: Callable[[], int]
    _store: Store
    _holdings: Holdings
    _signer: Signer
    _recovery: Recovery
    _overview: Overview
    _views: EntryViews
    _verified: VerifiedPacks

    async def _change(self, collection: str, change: Callable[[bytes], T]) -> T:
        self._recovery.require_whole(key := self._holdings.own(collection).key)
        return await self._store.write(change, key)

    @serves(Api.create_collection)
    async def create(
        self, name: str, description: str | None, licence: str | None, publisher: str | None
    ) -> views.Collection:
        def create() -> None:
            items.require_no_secret(description, licence, publisher)
            self._holdings.add(Collection(identity.key, name, seed=identity.seed))
            about = About(name, publisher or self._node_name, description or None, licence or None)
            self._signer.append(identity.key, [about])

        identity = Identity(secrets.token_bytes(SEED_BYTES))
        await self._store.write(create)
        return await self._overview.view(identity.key)

    @serves(Api.edit_collection)
    async def edit(
        self,
        collection: str,
        description: str | None,
        licence: str | None,
        publisher: str | None,
        addresses: list[str] | None,
        mirrors: list[str] | None,
        urls: list[str] | None,
    ) -> views.Collection:
        def edit(key: bytes) -> bytes:
            items.require_no_secret(description, licence, publisher)
            old = self._holdings.entries.latest_about(key)
            new = replace(
                old,
                publisher=publisher or old.publisher,
                description=old.description if description is None else description or None,
                licence=old.licence if licence is None else licence or None,
            )
            self._signer.append(key, [new] if new != old else [])
            places = structs.replace(self._holdings.current(key).places, **given)
            self._holdings.update(key, places=places)
            return key

        places = {
            "addresses": _listed(addresses, partial(_address, self._port()), MAX_ADDRESSES),
            "mirrors": _listed(mirrors, partial(_address, DEFAULT_PORT), MAX_ADDRESSES),
            "urls": _listed(urls, checked_url, MAX_URLS),
        }
        given = {name: each for name, each in places.items() if each is not None}
        return await self._overview.view(await self._change(collection, edit))

    @serves(Api.delete_collection)
    async def delete(self, collection: str) -> views.Collection:
        view = await self._overview.view(key := self._holdings.own(collection).key)
        await self._store.write(self._holdings.forget, key)
        return view

    @serves(Api.remove_entries)
    async def remove(self, collection: str, entries: list[str]) -> list[views.Entry]:
        def remove(key: bytes) -> list[views.Entry]:
            found = self._named(key, entries)
            shown = list(map(self._views.view, found))
            self._signer.remove(key, found, for_good=True)
            return shown

        return await self._change(collection, remove)

    def _named(self, key: bytes, texts: Sequence[str]) -> list[HeldEntry]:
        found = [self._holdings.entry(each, [self._holdings.current(key)]) for each in texts]
        if not all(log.can_be_removed(held.entry) for held in found):
            raise EchoError("That entry is part of the collection's own history, and stays.")
        return list({held.entry.id: held for held in found}.values())

    @serves(Api.grant)
    async def grant(
        self, collection: str, buyer: str, entries: list[str], later: bool, note: str | None
    ) -> views.Granted:
        def grant(key: bytes) -> views.Granted:
            items.require_no_secret(note)
            sealed = self._named(key, entries) if entries else self._signer.sealed(key)
            if not all(held.secret for held in sealed) or not (sealed or later):
                raise EchoError("Only sealed entries need a grant. `collection show` marks them.")
            receipt = self._signer.grant(key, buyer_key or b"", sealed, later, note or None)
            return views.Granted(
                id=receipt.entry.id.hex(), buyer=buyer, entries=len(sealed), later=later
            )

        if not (buyer_key := parse_peer_id(buyer := buyer.strip())):
            raise EchoError(f"{buyer!r} is no peer id. `echo-node status` shows a node's own.")
        return await self._change(collection, grant)

    @serves(Api.endorse)
    async def endorse(self, collection: str, entry: str, note: str | None) -> views.Entry:
        def endorse(key: bytes) -> views.Entry:
            items.require_no_secret(note)
            followed = [each for each in self._holdings.by_key.values() if not each.seed]
            held = self._holdings.entry(entry, followed)
            said = self._endorsement(held, links.get(held.entry.collection), note or None)
            earlier = self._holdings.entries.about(held.entry.id, Endorsement.kind)
            ours = [each for each in earlier if each.entry.collection == key]
            if same := [each for each in ours if each.entry.body == said]:
                return self._views.view(same[0])
            self._signer.remove(key, ours, for_good=False)
            return self._views.view(self._signer.append(key, [said])[0])

        links = {key: self._overview.link_text(each) for key, each in self._holdings.by_key.items()}
        return await self._change(collection, endorse)

    def _endorsement(self, held: HeldEntry, link: str | None, note: str | None) -> Endorsement:
        item, content = held.entry.body, held.content()
        if not isinstance(item, Item) or not (content and held.subject):
            raise EchoError("Only a tip, a skill or a pack that is open to you can be endorsed.")
        if isinstance(item, PackItem) and held.subject not in self._verified:
            raise EchoError(
                "To endorse a pack says that you have derived its facts again. Do that first: "
                f"echo-node pack verify {held.subject.hex()[:12]} --source PATH"
            )
        # What was sold stays sealed.
        words = (
            item.description or f"A sealed {item.kind}" if item.seal else items.words_for(content)
        )
        return Endorsement(
            entry=held.entry.id,
            entry_kind=item.kind,
            creator=item.creator,
            creator_name=item.creator_name,
            claim=Claim.DERIVED if isinstance(item, PackItem) else Claim.HELPED,
            excerpt=items.excerpt(words, EXCERPT_BYTES),
            collection=held.entry.collection,
            name=self._holdings.entries.latest_about(held.entry.collection).name,
            link=link,
            note=note,
        )


def _address(default_port: int, text: str) -> Address:
    try:
        return Address.parse(text, default_port)
    except ValueError as error:
        raise EchoError(f"{error}.") from None


def _listed(
    texts: Sequence[str] | None, read: Callable[[str], object], most: int
) -> tuple[object, ...] | None:
    values = tuple(dict.fromkeys(read(text) for text in texts or () if text))
    if len(values) > most:
        raise EchoError(f"A link has room for {most} of these. Leave some out.")
    return None if texts is None else values
