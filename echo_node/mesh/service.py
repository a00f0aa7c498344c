"""What a person does with the mesh: invite, join, revoke, leave, and see who is there."""

import logging
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

import attrs
import trio

from echo_node.base.clock import iso, now_ms
from echo_node.base.errors import EchoError
from echo_node.config import Config
from echo_node.control import views
from echo_node.control.api import Api, serves
from echo_node.control.events import EventName
from echo_node.ledger.ledger import Ledger
from echo_node.mesh import local_network
from echo_node.mesh.adapter.connections import Connection, Handler
from echo_node.mesh.adapter.streams import LinkError
from echo_node.mesh.aftermath import Aftermath
from echo_node.mesh.directory import Directory
from echo_node.mesh.leaving import Leaver
from echo_node.mesh.listeners import Listeners
from echo_node.mesh.presence import Presence
from echo_node.mesh.reach_inviter import reach_inviter
from echo_node.mesh.receiver import RecordReceiver
from echo_node.mesh.revoking import Revoker
from echo_node.mesh.session import MeshContext, MeshSession
from echo_node.mesh.traffic import Meter
from echo_node.protocol.addresses import Address, address_fields
from echo_node.protocol.keys import peer_id
from echo_node.protocol.membership import Member, Membership
from echo_node.protocol.restating import readmitted
from echo_node.protocol.tickets import SECRET_BYTES, Ticket
from echo_node.protocol.wire import Fault, ProtocolError
from echo_node.runtime.events import Events
from echo_node.runtime.store import Store
from echo_node.storage.peers import PeerTables

logger = logging.getLogger(__name__)

MAX_TICKET_LIFETIME_S = 30 * 24 * 3600
FIRST_CONNECTION_S = 5  # How long `join` waits, so that `peers` looks right straight after it.


@attrs.define(eq=False, slots=False)
class Mesh:
    _config: Config
    _store: Store
    _ledger: Ledger
    _directory: Directory
    _presence: Presence
    _events: Events
    _loopback: bool

    def __attrs_post_init__(self) -> None:
        self._tables = PeerTables(self._store.database)
        self._one_move = trio.Lock()
        self._receiver = RecordReceiver(self._store, self._ledger)
        self._listeners = Listeners(
            self._accept,
            lambda woke: self._session.network_changed(woke),
            wanted_port=self._config.port,
            loopback=self._loopback,
            public=self._config.listen_public,
        )
        services = self._config, self._store, self._ledger, self._directory, self._presence
        self._context = MeshContext(*services, self._receiver, self._listeners, self._loopback)
        self._revoker, self._leaver = Revoker(self._context), Leaver(self._context)
        self._context.chores.extend([self._leaver.note_deliveries, Aftermath(self._context).run])
        self._begun = trio.Event()

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._nursery:
            await self._nursery.start(self._listeners.run)
            self._session: MeshSession = await self._nursery.start(MeshSession.run, self._context)
            self._nursery.start_soon(self._presence.write_behind.run)
            self._begun.set()
            task_status.started()
            while True:
                await self._context.peers_changed.next()
                self._events.emit(EventName.PEERS)

    async def _accept(self, stream: trio.SocketStream) -> None:
        await self._begun.wait()
        await self._session.connection_table.accept(stream)

    @asynccontextmanager
    async def _between_sessions(self) -> AsyncIterator[None]:
        await self._session.end()
        try:
            yield
        finally:
            await trio.lowlevel.checkpoint_if_cancelled()  # The node may be stopping.
            self._session = await self._nursery.start(MeshSession.run, self._context)

    def serve(self, protocol: str, handler: Handler) -> None:
        """Answer a feature's protocol. Only members can open it, and a removal closes it."""
        self._context.handlers[protocol] = handler

    def public_handlers(self) -> dict[str, Handler]:
        """Return the protocols that anyone may open. A feature adds its own while it serves any."""
        return self._context.public_handlers

    def connections(self) -> dict[bytes, Connection]:
        """Return the connections to the members that answer, by key."""
        return self._session.links.connections()

    def port(self) -> int:
        return self._listeners.port

    def addresses(self) -> list[Address]:
        return self._context.addresses()

    def dropped(self) -> dict[str, int]:
        """Count the input from peers that was dropped, by reason."""
        return {fault: self._receiver.dropped[fault] for fault in Fault}

    def meters(self) -> dict[bytes, Meter]:
        fingerprints = self._session.sync.fingerprints.items()
        in_sync = {key: theirs == self._ledger.fingerprint for key, theirs in fingerprints}
        return {key: Meter(*c.traffic(), in_sync.get(key)) for key, c in self.connections().items()}

    @serves(Api.diagnosis)
    async def diagnosis(self) -> views.Diagnosis:
        offsets = self._presence.clock_offsets_ms.items()
        return views.Diagnosis(
            clock_offsets_s={self._directory.name(key): offset / 1000 for key, offset in offsets},
            mdns=self._config.mdns and not self._loopback,
            mdns_sightings=self._directory.sightings(),
            mdns_problem=self._session.mdns.problem,
            readmitted=sorted(map(self._directory.name, readmitted(self._ledger.membership))),
            erasure_waits=self._store.database.scrub_is_blocked,
        )

    def rank(self, key: bytes) -> int | None:
        """Return an active admin's place in the order of seniority, from 1."""
        admins = [admin.key for admin in self._ledger.membership.admins()]
        return admins.index(key) + 1 if key in admins else None

    @serves(Api.peers)
    async def listing(self) -> list[views.Peer]:
        return self.peers()

    def peers(self) -> list[views.Peer]:
        """List every other member, past ones included."""
        members = self._ledger.membership.members.values()
        others = [self._view(m) for m in members if m.key != self._ledger.identity.key]
        return sorted(others, key=lambda peer: (peer["state"], peer["name"], peer["peer_id"]))

    def _view(self, member: Member) -> views.Peer:
        session = self._session
        link = session.links.by_key.get(member.key)
        rtt_s = link.rtt_s if link else None
        connection = None if rtt_s is None else session.connection_table.current.get(member.key)
        relay = connection.relay if connection else None
        neighbour = session.neighbours.by_key.get(member.key) if connection else None
        return views.Peer(
            name=self._directory.name(member.key),
            peer_id=peer_id(member.key),
            connected=rtt_s is not None,
            state=member.status,
            admin=member.admin,
            addrs=address_fields(self._directory.addresses(member.key)) if link else [],
            rtt_ms=None if rtt_s is None else round(rtt_s * 1000, 1),
            problem=session.links.problem(member.key) if link and rtt_s is None else None,
            rank=self.rank(member.key),
            outdated=bool(link) and self._directory.is_outdated(member.key),
            duplicated=bool(link) and self._directory.is_duplicated(member.key),
            through=self._directory.name(relay) if relay else None,
            sees_us_at=neighbour.report.seen_at if neighbour else None,
        )

    @serves(Api.invite)
    async def invite(
        self, admin: bool, addresses: Sequence[str], lifetime_s: float
    ) -> views.Invitation:
        if not 0 < lifetime_s <= MAX_TICKET_LIFETIME_S:
            raise EchoError("A ticket can last from a second to 30 days. Choose a time between.")
        try:
            extra = [Address.parse(text, self._listeners.port) for text in addresses]
        except ValueError as error:
            raise EchoError(f"{error}.") from None
        secret, expires_ms = secrets.token_bytes(SECRET_BYTES), now_ms() + round(lifetime_s * 1000)
        places = (*extra, *self._context.addresses())

        def issue() -> Ticket:
            self._ledger.require_membership()
            if admin:
                self._directory.require_admin("invite another admin")
            self._tables.invite(secret, admin, expires_ms, now_ms())
            return Ticket(self._ledger.membership.mesh, self._ledger.identity.key, places, secret)

        issued = await self._store.write(issue)
        relays = await self._session.passes.relays_for(secret, self._listeners.hosts)
        ticket = replace(issued, relays=relays).encode()
        addrs = address_fields(places)
        return views.Invitation(ticket=ticket, expires=iso(expires_ms), admin=admin, addrs=addrs)

    @serves(Api.join)
    async def join(self, ticket: str, bring: bool = True) -> views.Joined:
        return await self._join(Ticket.decode(ticket), bring)

    async def _join(self, ticket: Ticket, bring: bool) -> views.Joined:
        async with self._one_move:
            if ticket.inviter == self._ledger.identity.key:
                raise EchoError("This node made that ticket. Run `join` on the other machine.")
            if ticket.mesh == self._ledger.membership.mesh:
                self._ledger.require_membership()
                await self._rejoin(ticket)
                carried = Counter[str]()
            else:
                self._require_alone()
                membership, worked = await self._redeem(ticket)
                async with self._between_sessions():
                    carried = await self._store.write(
                        self._move_to, membership, ticket, worked, bring
                    )
        logger.info("Joined the mesh of %s", self._directory.name(ticket.inviter))
        with trio.move_on_after(FIRST_CONNECTION_S):
            await self._context.peers_changed.until(lambda: ticket.inviter in self.connections())
        return views.Joined(
            mesh=ticket.mesh.hex(),
            inviter=peer_id(ticket.inviter),
            inviter_name=self._directory.name(ticket.inviter),
            admin=self._ledger.membership.is_admin(self._ledger.identity.key),
            tips=carried["tips"] * bring,
            packs=carried["packs"] * bring,
            skills=carried["skills"] * bring,
            private=carried["tips"] * (not bring),
        )

    async def _rejoin(self, ticket: Ticket) -> None:
        """For a member, a ticket is a way to learn an address, or to become an admin."""
        membership, worked = await self._redeem(ticket)
        await self._store.write(self._ledger.receive, list(membership.records.values()))
        for key, address in worked.items():
            await self._directory.worked(key, address)

    async def _redeem(self, ticket: Ticket) -> tuple[Membership, dict[bytes, Address]]:
        protocol = self._session.join_protocol
        try:
            with protocol.joining(ticket.mesh):
                connection, worked = await reach_inviter(self._session, ticket)
                return await protocol.redeem(connection, ticket, self._config.name), worked
        except (LinkError, ProtocolError) as error:
            if cure := local_network.cure([str(error)]):
                advice = f"{cure}\nThis ticket still works."
            else:
                advice = (
                    "Check that its node runs and that no firewall blocks the port, then try this "
                    "ticket again. If you reach that machine by another address, make a ticket "
                    "there with `echo-node invite --address HOST`."
                )
            raise EchoError(f"Cannot reach the inviter ({error}). {advice}") from None

    def _move_to(
        self, membership: Membership, ticket: Ticket, worked: dict[bytes, Address], bring: bool
    ) -> Counter[str]:
        self._require_alone()
        self._tables.clear()
        for key, addresses in (*ticket.relays, (ticket.inviter, ticket.addresses)):
            self._tables.put_hints(key, [worked[key], *addresses] if key in worked else addresses)
        return self._ledger.join_mesh(membership, bring=bring)

    def _require_alone(self) -> None:
        self._ledger.require_membership()
        if len(self._ledger.membership.active) > 1:
            raise EchoError(
                "This node is already in a mesh with other members. "
                "Run `echo-node leave` first, then join with the same ticket."
            )

    @serves(Api.revoke)
    async def revoke(self, peer: str, purge: bool, force: bool = False) -> views.Revoked:
        async with self._one_move:
            return await self._revoker.revoke(self._session, peer, purge, force)

    @serves(Api.leave)
    async def leave(self, keep_all_tips: bool, force: bool = False) -> views.Left:
        async with self._one_move:
            old = self._ledger.identity.key
            told, lost = await self._leaver.say_goodbye(self._session, force)

            def found_new_mesh() -> Counter[str]:
                self._tables.clear()
                is_alone = self._ledger.membership.active == {old}
                return self._ledger.found_new_mesh(include_others=keep_all_tips or is_alone)

            async with self._between_sessions():
                carried = await self._store.write(found_new_mesh)
                await self._store.read(self._ledger.activate_staged_key)
        logger.info("Left the mesh, and took a new key")
        return views.Left(
            peer_id=peer_id(self._ledger.identity.key),
            old_peer_id=peer_id(old),
            told=told,
            tips=carried["tips"],
            packs=carried["packs"],
            skills=carried["skills"],
            undelivered=lost,
        )
