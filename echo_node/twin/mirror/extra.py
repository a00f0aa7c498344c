"""Finding the Python that has the extra `twin`, and running a job in it."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from echo_node.base import extras
from echo_node.base.errors import EchoError
from echo_node.runtime.workers import Worker, WorkerDied
from echo_node.twin.mirror import jobs

T = TypeVar("T")

NEEDED = "The Mirror needs torch, PEFT and TRL, which take 2 GB, or more with CUDA."


def find_python() -> Path:
    """Under scripts/echo-node it is in an environment of its own, which follows its lock file."""
    if not (script := os.environ.get("ECHO_NODE_SCRIPT")):
        if all(map(find_spec, ("trl", "peft", "fastapi"))):
            return Path(sys.executable)
        raise EchoError(f"{NEEDED} Run `{extras.install_command('twin')}`.")
    installer, folder = Path(script).with_name("extra"), Path(script).parents[1] / ".venv-torch"
    if not (folder / "twin.stamp").exists() or subprocess.run([installer, "twin"]).returncode:
        raise EchoError(f"{NEEDED} Run `{installer} twin`.")
    return folder / "bin/python"


def call(python: Path, job: Callable[..., T], *arguments: object) -> T:
    with closing(Worker(python, prepare=jobs.prepare)) as worker:
        try:
            return worker.call(job, *arguments)
        except WorkerDied:
            raise EchoError(
                "The model's process ended, perhaps for lack of memory. Free some and run the "
                "command again, or train with a smaller --model."
            ) from None
