"""One test for each way in which py-libp2p fails on its defaults."""

import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress

import pytest
import trio

from echo_node.base.errors import EchoError
from echo_node.mesh import dialer, sync
from echo_node.mesh.adapter import connections
from echo_node.mesh.adapter.connections import Handshaker
from echo_node.mesh.adapter.gossipsub import GOSSIPSUB_PROTOCOL, GossipSub
from echo_node.mesh.adapter.streams import LinkError
from echo_node.mesh.listeners import Listeners
from echo_node.protocol.addresses import Address
from echo_node.protocol.messages import JOIN_PROTOCOL
from tests.support.authors import Author
from tests.support.cluster import until
from tests.support.lab import free_port
from tests.support.visitor import Visitor, in_gossip_mesh, never_answer

ADA, BO = Author("ada").identity, Author("bo").identity


async def connect(nursery, ada_serves, bo_serves=None, streams=None):
    """Ada's and bo's ends of one connection."""
    ends = {}

    async def shake(identity, stream, handlers):
        ends[identity] = await Handshaker(identity).shake(stream, outbound=identity is BO)
        ends[identity].trust()
        nursery.start_soon(ends[identity].run, lambda: handlers)

    near, far = streams or await socket_pair()
    async with trio.open_nursery() as both:
        both.start_soon(shake, ADA, near, ada_serves)
        both.start_soon(shake, BO, far, bo_serves or {})
    return ends[ADA], ends[BO]


async def socket_pair():
    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    async with listener:
        far = await trio.open_tcp_stream(*listener.socket.getsockname())
        return await listener.accept(), far


async def echo(connection, stream):
    while True:
        await stream.write_frame(await stream.read_frame())


async def round_trip(connection, frame=b"ping"):
    async with await connection.open_stream("/echo") as stream:
        await stream.write_frame(frame)
        return await stream.read_frame()


class Gossiper:
    def __init__(self, identity):
        self.heard = []
        self.gate = trio.Event()
        self.gate.set()
        self.gossip = GossipSub(identity, "topic", self._hear)

    async def _hear(self, sender, message):
        await self.gate.wait()
        self.heard.append(message)
        return True


@asynccontextmanager
async def gossiping(ada, bo):
    async def talk(gossiper, end):
        with suppress(LinkError):
            await gossiper.gossip.talk(end)

    async with trio.open_nursery() as nursery:
        handlers = ({GOSSIPSUB_PROTOCOL: each.gossip.listen} for each in (ada, bo))
        for gossiper, end in zip((ada, bo), await connect(nursery, *handlers), strict=True):
            nursery.start_soon(talk, gossiper, end)
        await until(lambda: in_gossip_mesh(ada.gossip) and in_gossip_mesh(bo.gossip))
        yield
        nursery.cancel_scope.cancel()


async def gossiper(nursery, identity):
    made = Gossiper(identity)
    await nursery.start(made.gossip.run)
    return made


@pytest.mark.parametrize("protocol", ["/plaintext/2.0.0", "/secio/1.0.0", "/tls/1.0.0"])
async def test_only_noise_is_offered(cluster, protocol):
    ada = await cluster.start("ada")
    async with await trio.open_tcp_stream(*ada.address) as stream:
        await stream.send_all(
            b"\x13/multistream/1.0.0\n%c%b\n" % (len(protocol) + 1, protocol.encode())
        )
        reply = b""
        while reply.count(b"\n") < 2:
            reply += await stream.receive_some()
    assert reply == b"\x13/multistream/1.0.0\n\x03na\n"


async def test_a_burst_of_gossip_arrives_whole(nursery):
    ada, bo = await gossiper(nursery, ADA), await gossiper(nursery, BO)
    messages = [b"%d" % number for number in range(2000)]
    async with gossiping(ada, bo):
        for message in messages:
            await ada.gossip.publish(message)
        await until(lambda: len(bo.heard) == len(messages))
    assert bo.heard == messages


async def test_gossip_waits_in_a_queue_for_a_reader_that_pauses(nursery):
    ada, bo = await gossiper(nursery, ADA), await gossiper(nursery, BO)
    async with gossiping(ada, bo):
        bo.gate = trio.Event()
        for number in range(60):
            await ada.gossip.publish(bytes([number]) * 59_000)
        bo.gate.set()
        await until(lambda: len(bo.heard) == 60)


async def test_the_heartbeat_mends_the_gossip_mesh(nursery):
    ada, bo = await gossiper(nursery, ADA), await gossiper(nursery, BO)
    async with gossiping(ada, bo):
        for _ in range(3):  # More than the default of 120 s allows within a test's time.
            ada.gossip._router.mesh["topic"].clear()
            await until(lambda: in_gossip_mesh(ada.gossip))
        assert ada.gossip._router.heartbeat_interval == 1


async def test_gossip_after_a_restart_is_not_taken_for_a_repeat(nursery):
    bo = await gossiper(nursery, BO)
    for life in (1, 2):
        ada = await gossiper(nursery, ADA)
        async with gossiping(ada, bo):
            for _ in range(50):
                await ada.gossip.publish(b"news")
            await ada.gossip.publish(b"end %d" % life)
            await until(lambda life=life: b"end %d" % life in bo.heard)
    assert bo.heard.count(b"news") == 100


async def test_gossip_carries_no_signed_peer_record(nursery):
    ada, frames = await gossiper(nursery, ADA), []

    async def record(connection, stream):
        frames.append(await stream.read_frame())

    end, _ = await connect(nursery, {}, {GOSSIPSUB_PROTOCOL: record})
    async with trio.open_nursery() as talking:
        talking.start_soon(ada.gossip.talk, end)
        await until(lambda: frames)
        talking.cancel_scope.cancel()
    assert frames == [b"\n\t\x08\x01\x12\x05topic"]


async def test_a_node_accepts_connections_for_life_and_keeps_no_task_for_old_ones(cluster, nursery):
    ada, eve = await cluster.start("ada"), Visitor("eve", nursery)
    tasks = ada.mesh._session._nursery
    before = len(tasks.child_tasks)
    for _ in range(260):
        await eve.connect(ada)
        assert await eve.ask(JOIN_PROTOCOL, {}) == {"error": "unknown-request"}
        eve.connection.close()
    await until(lambda: len(tasks.child_tasks) == before)


async def test_an_error_in_a_handler_closes_that_connection_at_both_ends(nursery):
    async def fail(connection, stream):
        raise ZeroDivisionError

    _, broken = await connect(nursery, {"/fail": fail, "/echo": echo})
    with pytest.raises(LinkError):
        await (await broken.open_stream("/fail")).read(1)
    with pytest.raises(LinkError):
        await round_trip(broken)
    _, fresh = await connect(nursery, {"/echo": echo})
    assert await round_trip(fresh) == b"ping"


async def test_every_address_is_tried_and_a_failure_blocks_nobody(cluster):
    ada, bo = await cluster.start("ada"), await cluster.start("bo")
    dead, handshaker = Address("127.0.0.1", free_port()), Handshaker(Author("eve").identity)
    with pytest.raises(LinkError, match=r"connection refused.*a different node answers"):
        await dialer.dial(handshaker, [dead, bo.address], ada.key, loopback=True)
    connection, address = await dialer.dial(
        handshaker, [dead, bo.address, ada.address], ada.key, loopback=True
    )
    connection.close()
    assert address == ada.address


async def test_a_frozen_peer_stops_counting_as_connected(cluster, monkeypatch):
    monkeypatch.setattr(sync, "POLL_S", 0.2)
    monkeypatch.setattr(sync, "GRACE_S", 2)
    monkeypatch.setattr(sync, "ANSWER_TIMEOUT_S", 5)
    ada, bo = await cluster.mesh("ada", "bo")
    bo.mesh._session.sync._answer = never_answer
    await until(lambda: not ada.connected())
    assert "no answer" in ada.mesh.peers()[0]["problem"]


async def test_a_cancelled_write_leaves_the_connection_whole(nursery):
    async def drain(connection, stream):
        while True:
            await stream.read(1000)

    near, far = await socket_pair()
    far.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)  # So that frames go in pieces.
    _, bo = await connect(nursery, {"/drain": drain, "/echo": echo}, streams=(near, far))
    for turns in range(1, 30):
        async with await bo.open_stream("/drain") as stream, trio.open_nursery() as writing:
            writing.start_soon(stream.write, bytes(200_000))
            for _ in range(turns):
                await trio.lowlevel.checkpoint()
            writing.cancel_scope.cancel()
        assert await round_trip(bo) == b"ping"


@pytest.mark.slow
async def test_a_reader_may_stall_for_longer_than_yamux_would_wait(nursery):
    frame = bytes(range(256)) * 4000

    async def dawdle(connection, stream):
        await trio.sleep(7)
        whole = [await stream.read_frame() == frame for _ in range(20)]
        await stream.write_frame(bytes(whole))

    _, bo = await connect(nursery, {"/dawdle": dawdle})
    async with await bo.open_stream("/dawdle") as stream:
        for _ in range(20):  # More than yamux's largest window.
            await stream.write_frame(frame)
        assert await stream.read_frame() == bytes([True] * 20)


async def test_short_messages_are_not_answered_with_window_updates(nursery):
    heard = []

    async def listen(connection, stream):
        while True:
            heard.append(await stream.read_frame())

    ada, bo = await connect(nursery, {"/listen": listen})
    async with await bo.open_stream("/listen") as stream:
        _, sent = ada.traffic()
        for count in range(1, 6):
            await stream.write_frame(bytes(1500))
            await until(lambda count=count: len(heard) == count)
        assert ada.traffic()[1] == sent


async def test_a_message_may_trickle_in(nursery, monkeypatch):
    monkeypatch.setattr(connections, "RECEIVE_BYTES", 100)
    _, bo = await connect(nursery, {"/echo": echo})
    assert await round_trip(bo, bytes(60_000)) == bytes(60_000)


async def test_two_nodes_cannot_share_a_port(cluster):
    ada = await cluster.start("ada")
    second = Listeners(None, None, wanted_port=ada.address.port, loopback=True, public=False)
    with pytest.raises(EchoError, match=f"Port {ada.address.port} .* is taken"):
        await second.run()


def test_libp2p_logs_through_our_handlers():
    code = (
        "import logging, echo_node.mesh.adapter; logging.basicConfig(format='ours: %(message)s');"
        "logging.getLogger('libp2p.pubsub').warning('a warning')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert done.stderr == b"ours: a warning\n"
