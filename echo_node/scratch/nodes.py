"""Real node processes that listen on loopback only, and leave nothing behind."""

import signal
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from echo_node.base.errors import EchoError
from echo_node.base.home import LOOPBACK_VARIABLE, Home
from echo_node.launch import background
from echo_node.launch.polling import polls

PATIENCE_S = 60

_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@contextmanager
def scratch_homes(names: Iterable[str]) -> Iterator[dict[str, Home]]:
    """Yield homes in one new folder. Afterwards, stop their nodes and delete it, even on Ctrl-C."""
    with _on_ending_signals(signal.default_int_handler):
        folder = TemporaryDirectory(prefix="echo-node-")
        homes = {name: Home(Path(folder.name, name).resolve()) for name in names}
        try:
            yield homes
        finally:
            with _on_ending_signals(lambda *_: None), folder, ThreadPoolExecutor() as threads:
                list(threads.map(background.stop, homes.values()))


@contextmanager
def _on_ending_signals(handler: Callable[..., object]) -> Iterator[None]:
    with ExitStack() as stack:
        for signum in _ENDING_SIGNALS:
            stack.callback(signal.signal, signum, signal.signal(signum, handler))
        yield


def start_nodes(homes: Mapping[str, Home], variables: Mapping[str, str] | None = None) -> None:
    def start(name: str, port: int) -> None:
        flags = [f"--name={name}", f"--port={port}"]
        background.start(homes[name], flags, {**(variables or {}), LOOPBACK_VARIABLE: "1"})

    # A further signal must not cut short the wait for these threads, or a node would start later.
    threads = ThreadPoolExecutor()
    try:
        list(threads.map(start, homes, _free_ports(len(homes))))
    finally:
        with _on_ending_signals(lambda *_: None):
            threads.shutdown()


def _free_ports(count: int) -> list[int]:
    """Find unused ports. The default ones are avoided, since the user's own node may want them."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def wait_for(what: str, holds: Callable[[], object], patience_s: float | None = None) -> None:
    patience_s = patience_s or PATIENCE_S
    if not any(holds() for _ in polls(patience_s, 0.02)):
        raise EchoError(f"Waited {patience_s} s in vain for {what}. If the machine is busy, retry.")
