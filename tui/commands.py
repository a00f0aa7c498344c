"""Running echo-node's commands about a pool, each in a child process.

Such work needs no node, and takes the parsers and a model, which would slow the screen down.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.progress import LINES_VARIABLE, Progress, from_line

MAX_NOTES = 100  # The last lines of stderr.
PATIENCE_S = 3  # A command that is stopped gets this long to clean up.


class Finished(NamedTuple):
    value: Any  # What `--json` gave.
    notes: str  # Its remarks and warnings.


class Commands:
    def __init__(self, home: Home) -> None:
        self._environment = home.variables() | {LINES_VARIABLE: "1", "PYTHONIOENCODING": "utf-8"}
        self._running: set[subprocess.Popen[str]] = set()

    async def run(
        self, folder: str, words: Sequence[str], typed: Sequence[str], progress: Progress
    ) -> Finished:
        """Run a command in a folder. Nothing that was `typed` can be taken for an option.

        One that ends without a result raises its message. Cancelling this stops the command.
        """
        command = [sys.executable, "-P", "-m", "echo_node", *words, "--json", "--", *typed]
        loop = asyncio.get_running_loop()
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(  # noqa: ASYNC220
                    command,
                    cwd=folder,
                    env=os.environ | self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    encoding="utf-8",
                    errors="replace",
                )
            except (OSError, ValueError) as error:
                raise EchoError(f"`echo-node {words[0]}` did not start: {error}.") from None
            self._running.add(process)
            try:
                notes = await asyncio.to_thread(
                    _follow, process, lambda step: loop.call_soon_threadsafe(progress, *step)
                )
            finally:
                self._running.discard(process)
                _stop(process)
            output.seek(0)
            try:
                return Finished(json.load(output), notes)
            except ValueError:
                ended = f"`echo-node {words[0]}` ended with status {process.returncode}. Try again."
                raise EchoError(notes or ended) from None

    def close(self) -> None:
        for process in self._running:
            _stop(process)


def _follow(
    process: subprocess.Popen[str], report: Callable[[tuple[str, int, int]], object]
) -> str:
    """Report a command's progress until it ends, and return its notes."""
    notes = deque[str](maxlen=MAX_NOTES)
    with process:
        for line in process.stderr or ():
            if step := from_line(line := line.rstrip("\n")):
                report(step)
            else:
                notes.append(line)
                report((line, 0, 0))  # It may say what the command is waiting for.
    return "\n".join(notes).strip()


def _stop(process: subprocess.Popen[str]) -> None:
    if process.returncode is None:
        process.send_signal(signal.SIGINT)
        timer = threading.Timer(PATIENCE_S, process.kill)
        timer.daemon = True
        timer.start()
