"""The TUI in a real pseudo-terminal, on a full node that is being sent tips."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from statistics import median

import click

from benchmarks.support import fill, p95, report_against, scratch_lab
from tests.support.lab import COMMAND, PATIENCE_S, Machine

RATE = 200  # Tips a second.
KEYS = 200
SUBJECTS = ("database index", "git branch", "test timeout")


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def drain(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._descriptor], [], [], left)[0]:
                os.read(self._descriptor, 1 << 20)

    def until(self, text: str, key: str = "") -> float:
        """Seconds from the key until the text is drawn."""
        began, seen = time.perf_counter(), b""
        os.write(self._descriptor, key.encode())
        while text.encode() not in seen:
            assert select.select([self._descriptor], [], [], PATIENCE_S)[0], f"no {text!r}"
            seen += os.read(self._descriptor, 1 << 20)
        return time.perf_counter() - began


@contextmanager
def opened_tui(machine: Machine) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    env = machine.env | {"TERM": "xterm-256color", "COLUMNS": "200", "LINES": "50"}
    with subprocess.Popen(
        [*COMMAND, "tui"], env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as app:
        try:
            yield Terminal(ours)
        finally:
            app.kill()
            os.close(ours)
            os.close(theirs)


def send(machine: Machine, stop: threading.Event, sent: list[int]) -> None:
    """Ten batches a second, each of which matches a subscription."""
    began = time.monotonic()
    with machine.client() as client:
        for batch in count():
            if stop.wait(began + batch / 10 - time.monotonic()):
                return
            texts = (f"Give test {batch}.{n} a timeout." for n in range(RATE // 10))
            added = client.add_tips({"text": text} for text in texts)
            client.mark((each["id"] for each in added), unread=True)  # As a peer's would be.
            sent.append(len(added))


@click.command()
@click.option("--tips", default=100_000)
def tui(tips: int) -> None:
    """The first screen, and keys while tips pour in. Without the model, which embeds fewer."""
    with scratch_lab() as lab:
        machine = fill(lab.machine("ada"), tips).start()
        with machine.client() as client:
            ids = [each["id"] for each in client.tips()]
            for start in range(0, len(ids), 1000):
                client.mark(ids[start : start + 1000], unread=True)
        for subject in SUBJECTS:
            machine.json("sub", "add", subject)
        starts = []
        for _ in range(5):
            with opened_tui(machine) as terminal:
                starts.append(terminal.until("newest first"))
        report_against(f"First screen at {tips:,} tips, seconds", "", median(starts), most=1.5)

        stop, sent = threading.Event(), list[int]()
        with opened_tui(machine) as terminal:
            terminal.until("newest first")
            sender = threading.Thread(target=send, args=(machine, stop, sent))
            began, moves, letters = time.monotonic(), [], []
            sender.start()
            for _ in range(KEYS):
                terminal.drain(0.1)
                moves.append(terminal.until("▌", "j"))
            terminal.until("Write a tip", "w")
            for number in range(KEYS // 2):  # Each of these can only have come from its key.
                terminal.drain(0.1)
                letters.append(terminal.until(letter := chr(0x100 + number), letter))
            stop.set()
            sender.join()
        rate = sum(sent) / (time.monotonic() - began)
        for label, times in (("Moving", moves), ("Typing", letters)):
            detail = f"{rate:.0f} tips a second, median {median(times) * 1000:.0f}"
            report_against(f"{label}, p95 in ms", detail, p95(times) * 1000, most=50)
