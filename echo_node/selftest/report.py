"""Running the steps, and describing this machine."""

import platform
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import metadata
from pathlib import Path
from typing import Literal, TypedDict

from echo_node import __version__
from echo_node.base.errors import EchoError
from echo_node.base.git import git_lines
from echo_node.base.home import Home
from echo_node.base.printable import one_line
from echo_node.scratch.nodes import scratch_homes
from echo_node.selftest.privacy import without_private_data
from echo_node.selftest.steps import NODES, STEPS, Attempt, Skipped, Step, Trial

LIBRARIES = "trio", "cryptography", "faiss-cpu", "onnxruntime", "tree-sitter", "watchfiles"
MAX_DETAIL_CHARACTERS = 2000  # The end is kept, since a traceback has its cause there.
MAX_LOG_LINES = 15

State = Literal["ok", "failed", "skipped"]


class Outcome(TypedDict):
    step: str
    state: State
    seconds: float
    detail: str | None  # Why it failed or was skipped.


class Report(TypedDict):
    passed: bool
    system: str
    versions: dict[str, str]
    steps: list[Outcome]
    logs: dict[str, list[str]]  # After a failure, each node's last lines, since its home goes.


def run(on_start: Callable[[Step], object]) -> Report:
    outcomes: dict[Attempt, Outcome] = {}
    with scratch_homes(NODES) as homes, ExitStack() as clients:
        trial = Trial(homes, clients)
        for step in STEPS:
            on_start(step)
            unmet = [outcomes[each] for each in step.needs if outcomes[each]["state"] != "ok"]
            began = time.monotonic()
            state, detail = _skip(unmet[0]) if unmet else _try(step, trial)
            seconds = round(time.monotonic() - began, 2)
            outcomes[step.attempt] = Outcome(
                step=step.name, state=state, seconds=seconds, detail=detail and _shareable(detail)
            )
        steps = list(outcomes.values())
        passed = all(each["state"] != "failed" for each in steps)
        logs = {} if passed else {name: _end_of_log(home) for name, home in homes.items()}
    return Report(passed=passed, system=_system(), versions=_versions(), steps=steps, logs=logs)


def _skip(unmet: Outcome) -> tuple[State, str]:
    return "skipped", f"It needs the step “{unmet['step']}”."


def _try(step: Step, trial: Trial) -> tuple[State, str | None]:
    try:
        step.attempt(trial)
    except Skipped as reason:
        return "skipped", str(reason)
    except EchoError as error:
        return "failed", str(error)
    except Exception as error:  # A traceback would hold paths, and would end the other steps.
        return "failed", f"{type(error).__name__}: {error}"
    return "ok", None


def _end_of_log(home: Home) -> list[str]:
    files = (file for file in (home.log, home.stderr) if file.exists())
    lines = [line for file in files for line in file.read_text(errors="replace").splitlines()]
    return [_shareable(line) for line in lines[-MAX_LOG_LINES:]]


def _shareable(detail: str) -> str:
    detail = one_line(without_private_data(detail))
    return "…" * (len(detail) > MAX_DETAIL_CHARACTERS) + detail[-MAX_DETAIL_CHARACTERS:]


def _system() -> str:
    """A kernel's full release is left out, since one that was built at home can hold a name."""
    if macos := platform.mac_ver()[0]:
        return f"macOS {macos} on {platform.machine()}"
    name = platform.system()
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{name}, kernel {platform.release().partition('-')[0]}, on {platform.machine()}"


def _versions() -> dict[str, str]:
    found = {
        "echo-node": __version__,
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
        **dict.fromkeys(("Git", *LIBRARIES), "missing"),
    }
    with suppress(EchoError, IndexError):
        found["Git"] = git_lines(Path("/"), "version")[0].removeprefix("git version ")
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
