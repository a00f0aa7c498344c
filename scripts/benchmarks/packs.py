"""Moving a large pack, and importing Django's."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

import click
import psutil
import trio

from benchmarks.support import DJANGO, report, report_against, repository_of, scratch_lab, timed
from echo_node.ledger.key_file import KeyFile
from echo_node.mesh.adapter.connections import Connection, Handshaker
from echo_node.mesh.adapter.streams import Stream
from echo_node.packs.format.container import PackFile
from echo_node.protocol.keys import Identity
from tests.support.lab import COMMAND, eventually, make_repository
from tests.support.packs import padded

MEGABYTES = 200
PIECE = bytes(1_000_000)


@click.command()
def packs() -> None:
    """Django's pack against indexing it, and a 200 MB pack against a raw libp2p stream."""
    with scratch_lab() as lab:
        for name in ("ada", "bo"):
            lab.machine(name, model=True).configure(
                "[pools]\nvectors = false\n[packs]\ncopies_mb = 0\n"
            )
        ada, bo = lab.mesh("ada", "bo", model=True)
        django, file = repository_of(lab, "django", DJANGO), lab.folder / "django.cogx"
        indexing = timed([*COMMAND, "genesis"], django, ada.env)
        indexing += timed([*COMMAND, "overlay", "generate", "structural_patterns"], django, ada.env)
        ada.says("cogx", "export", "--name", "django", "-o", file, cwd=django)
        ada.says("cogx", "publish", file)
        app = make_repository(lab.folder / "app", {"app.py": "from django.db import models\n"})
        bo.says("genesis", cwd=app)
        eventually(lambda: bo.json("cogx", "list"))
        importing = timed([*COMMAND, "cogx", "import", "django"], app, bo.env)
        report("Django's pack", f"{file.stat().st_size / 1e6:.1f} MB")
        detail = f"{importing:.1f} s against {indexing:.1f} s"
        report_against(
            "Import against mapping and embedding", detail, importing / indexing, most=0.1
        )

        large = padded(PackFile(file), MEGABYTES, KeyFile(ada.home.key).load(None))
        pack_hash = ada.json("cogx", "publish", large.path)["hash"]
        eventually(lambda: len(bo.json("cogx", "list")) == 2)
        nodes = [psutil.Process(machine.process.pid) for machine in (ada, bo)]
        idle, added = [node.memory_info().rss for node in nodes], 0
        with bo.client() as client, ThreadPoolExecutor(1) as thread:
            began = time.perf_counter()
            fetch = thread.submit(client.fetch_pack, pack_hash)
            while not wait([fetch], 0.05).done:
                added = max(
                    added, *(n.memory_info().rss - i for n, i in zip(nodes, idle, strict=True))
                )
            rate = fetch.result().stat().st_size / 1e6 / (time.perf_counter() - began)
        raw = trio.run(_raw_rate)
        detail = f"{rate:.0f} MB/s against {raw:.0f} MB/s"
        report_against("Transfer against a raw stream", detail, rate / raw, least=0.6)
        report_against("Memory that it adds to either node", "MB", added / 1e6, most=150)


async def _connection(socket: trio.SocketStream, *, outbound: bool) -> Connection:
    connection = await Handshaker(Identity(os.urandom(32))).shake(socket, outbound=outbound)
    connection.trust()
    return connection


async def _raw_rate() -> float:
    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    sender = [sys.executable, "-m", __name__, str(listener.socket.getsockname()[1])]
    async with listener, trio.open_nursery() as nursery:
        nursery.start_soon(trio.run_process, sender)
        connection = await _connection(await listener.accept(), outbound=False)
        nursery.start_soon(connection.run, dict)
        began, stream = time.perf_counter(), await connection.open_stream("/raw")
        for _ in range(MEGABYTES):
            await stream.read(len(PIECE))
        seconds = time.perf_counter() - began
        connection.close()
    return MEGABYTES / seconds


async def _send(port: int) -> None:
    async def pour(connection: Connection, stream: Stream) -> None:
        for _ in range(MEGABYTES):
            await stream.write(PIECE)

    connection = await _connection(await trio.open_tcp_stream("127.0.0.1", port), outbound=True)
    await connection.run(lambda: {"/raw": pour})


if __name__ == "__main__":
    trio.run(_send, int(sys.argv[1]))
