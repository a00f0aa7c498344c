"""Reaching a node at whichever of its addresses works."""

import os
import socket
from collections.abc import Sequence

import trio

from echo_node.base.errors import first
from echo_node.mesh import local_network
from echo_node.mesh.adapter.connections import Connection, Handshaker
from echo_node.mesh.adapter.streams import LinkError
from echo_node.protocol.addresses import Address

CONNECT_TIMEOUT_S = 5
HEAD_START_S = 0.05  # Each address is dialled this long before the next.
MAX_REPORTED_FAILURES = 4


async def dial(
    handshaker: Handshaker, addresses: Sequence[Address], expect: bytes | None, loopback: bool
) -> tuple[Connection, Address]:
    """Try all addresses at once, but shake hands on one at a time, so the peer sees only one."""
    one_handshake = trio.Lock()
    reached: list[tuple[Connection, Address]] = []
    failures: dict[Address, str] = {}

    async def attempt(address: Address, delay_s: float) -> None:
        await trio.sleep(delay_s)
        try:
            stream = await _connect(address, loopback)
            try:
                async with one_handshake:
                    connection = await handshaker.shake(stream, outbound=True, expect=expect)
                    reached.append((connection, address))
                    nursery.cancel_scope.cancel()
            except trio.Cancelled:
                stream.socket.close()
                raise
        except LinkError as error:
            failures[address] = f"{address.host} port {address.port}: {error}"

    async with trio.open_nursery() as nursery:
        for place, address in enumerate(addresses):
            nursery.start_soon(attempt, address, place * HEAD_START_S)
    if not reached:
        reasons = [failures[address] for address in addresses[:MAX_REPORTED_FAILURES]]
        raise LinkError("; ".join(reasons) or "no address is known")
    return reached[0]


async def _connect(address: Address, loopback: bool) -> trio.SocketStream:
    if loopback and not address.is_loopback:
        raise LinkError("not dialled, since ECHO_NODE_LOOPBACK is set")
    try:
        with trio.fail_after(CONNECT_TIMEOUT_S):
            return await trio.open_tcp_stream(address.host, address.port)
    except trio.TooSlowError:
        raise LinkError("no answer") from None
    except (socket.gaierror, UnicodeError):
        raise LinkError("unknown name") from None
    except OSError as error:
        raise LinkError(_reason(error, address)) from None


def _reason(error: BaseException, address: Address) -> str:
    """Return why a connection failed, from the first of the attempts that trio's error wraps."""
    cause = first(error.__cause__ or error)
    if not (number := getattr(cause, "errno", None)):
        return str(cause)
    reason = os.strerror(number).lower()
    return f"{reason} {doubt}" if (doubt := local_network.suspicion(address, number)) else reason
