"""Listening on each fitting address of this machine, as addresses come and go."""

import errno
import ipaddress
import logging
import socket
import time
from collections.abc import Awaitable, Callable

import attrs
import ifaddr
import trio

from echo_node.base.errors import EchoError
from echo_node.protocol.addresses import DEFAULT_PORT, Address

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
POLL_S = 3
SLEPT_S = 30  # A poll that comes this late means that the machine was asleep.
PORTS_TO_TRY = 100


class PortTaken(EchoError):
    def __init__(self, address: Address) -> None:
        super().__init__(
            f"Port {address.port} on {address.host} is taken. Stop the program that has it, "
            "or choose another with `echo-node up --port PORT`."
        )


def fitting(host: str, *, public: bool) -> bool:
    """Return whether to listen on an address: LAN and VPN ones always, public ones on request.

    Tailscale's 100.64/10 counts as a VPN, since it is not global.
    """
    ip = ipaddress.ip_address(host)
    scoped = ip.version == 6 and ip.is_link_local  # Useless without an interface's name.
    return not (ip.is_loopback or ip.is_unspecified or scoped) and (public or not ip.is_global)


def _interface_hosts() -> list[str]:
    ips = (ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips)
    return [ip if isinstance(ip, str) else ip[0] for ip in ips]


@attrs.define(eq=False, slots=False)
class Listeners:
    _serve: Callable[[trio.SocketStream], Awaitable[None]]
    _on_change: Callable[[bool], None]  # Called on a change, with whether the machine has woken.
    _wanted_port: int | None
    _loopback: bool
    _public: bool

    def __attrs_post_init__(self) -> None:
        self._open: dict[str, trio.SocketListener] = {}
        self._failing: set[str] = set()
        self.port = 0

    @property
    def hosts(self) -> list[str]:
        return list(self._open)

    @property
    def addresses(self) -> list[Address]:
        """The addresses to announce. Loopback is among them only when there is no other."""
        hosts = sorted((host for host in self._open if host != LOOPBACK), key=lambda h: ":" in h)
        return [Address(host, self.port) for host in hosts or [LOOPBACK]]

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        try:
            await self._claim_port()
            async with trio.open_nursery() as nursery:
                for listener in self._open.values():
                    nursery.start_soon(self._accept, listener, nursery)
                task_status.started()
                while True:
                    before = time.time()  # The wall clock: trio's stands still during sleep.
                    await trio.sleep(POLL_S)
                    woke = time.time() - before > SLEPT_S
                    if await self._follow_interfaces(nursery) or woke:
                        self._on_change(woke)
        finally:
            self._close_all()

    async def _wanted_hosts(self) -> list[str]:
        hosts = [] if self._loopback else await trio.to_thread.run_sync(_interface_hosts)
        return [LOOPBACK, *dict.fromkeys(h for h in hosts if fitting(h, public=self._public))]

    async def _claim_port(self) -> None:
        hosts = await self._wanted_hosts()
        free_choice = range(DEFAULT_PORT, DEFAULT_PORT + PORTS_TO_TRY)
        ports = [self._wanted_port] if self._wanted_port else free_choice
        for self.port in ports:
            try:
                for host in hosts:
                    await self._bind(host)
                return
            except PortTaken:
                self._close_all()
                if self.port == ports[-1]:
                    raise

    async def _follow_interfaces(self, nursery: trio.Nursery) -> bool:
        before, wanted = self.hosts, await self._wanted_hosts()
        for host in set(before) - set(wanted):
            self._open.pop(host).socket.close()
        for host in set(wanted) - set(before):
            try:
                if listener := await self._bind(host):
                    nursery.start_soon(self._accept, listener, nursery)
            except PortTaken as error:
                self._complain(host, error)
        if changed := self.hosts != before:
            logger.info("Now listening on %s", ", ".join(map(str, self.addresses)))
        return changed

    async def _bind(self, host: str) -> trio.SocketListener | None:
        """Listen on a host, or return None if it is unusable, as in IPv6's duplicate detection."""
        sock = trio.socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            await sock.bind((host, self.port))
            sock.listen()
        except OSError as error:
            sock.close()
            if error.errno == errno.EADDRINUSE:
                raise PortTaken(Address(host, self.port)) from None
            if host == LOOPBACK:
                raise EchoError(
                    f"Cannot listen on port {self.port}: {error.strerror}. "
                    "Choose another with `echo-node up --port PORT`."
                ) from None
            self._complain(host, error)
            return None
        self._failing.discard(host)
        self._open[host] = trio.SocketListener(sock)
        return self._open[host]

    def _complain(self, host: str, error: Exception) -> None:
        if host not in self._failing:
            self._failing.add(host)
            logger.warning("Cannot listen on %s for now: %s", host, error)

    async def _accept(self, listener: trio.SocketListener, nursery: trio.Nursery) -> None:
        while listener.socket.fileno() >= 0:
            try:
                nursery.start_soon(self._serve, await listener.accept())
            except (trio.ClosedResourceError, OSError) as error:  # Such as too many open files.
                logger.debug("Accepting a connection failed: %s", error)
                await trio.sleep(0.1)

    def _close_all(self) -> None:
        while self._open:
            self._open.popitem()[1].socket.close()
