"""Whether hooks lose pauses under load, and whether their cost follows the mesh's activity."""

import ast
import json
import random
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click

from benchmarks.support import p95, report, report_against, repository_of, scratch_lab
from tests.support.lab import COMMAND, Lab, Machine, eventually, git, make_repository

AT_ONCE, ROUNDS = 30, 20
AGENTS, FILES_EACH, CHANGES = 50, 100, 1500
SAMPLES = 300
SAVE_EVERY_S = 2


def _hook(machine: Machine, root: Path, session: str, name: str, tool: str, **given: str) -> str:
    event = {"hook_event_name": name, "session_id": session, "cwd": str(root)}
    event |= {"tool_name": tool, "tool_input": given}
    return machine.says("hook", "claude", stdin=json.dumps(event))


@contextmanager
def _genesis_over_and_over(lab: Lab, root: Path) -> Iterator[None]:
    def repeat() -> None:
        while not stop.is_set():
            shutil.rmtree(root / ".open_cognition", ignore_errors=True)
            subprocess.run(
                [*COMMAND, "genesis"], cwd=root, env=env, capture_output=True, check=True
            )

    stop, env = threading.Event(), lab.machine("indexer").env
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def _lost_pauses(lab: Lab, big: Path) -> None:
    def edit(session: str) -> str:
        return _hook(ada, root, session, "PreToolUse", "Edit", file_path="app.py", new_string=name)

    (ada,), sessions = lab.start("ada"), [f"s{number}" for number in range(AT_ONCE)]
    files = {"db.py": "def connect(): ...\n", "app.py": "from db import connect\nconnect()\n"}
    root = make_repository(lab.folder / "shop", files)
    ada.says("genesis", cwd=root)
    ada.says("agent", "mode", cwd=root)
    for session in sessions:
        _hook(ada, root, session, "PostToolUse", "Read", file_path="app.py")
    late = lost = 0
    with (
        ada.client() as node,
        _genesis_over_and_over(lab, big),
        ThreadPoolExecutor(AT_ONCE) as pool,
    ):
        for number in range(ROUNDS):
            name = f"p{number}_"
            parameters = ", ".join(f"p{each}_" for each in range(number + 1))
            (root / "db.py").write_text(f"def connect({parameters}): ...\n")
            eventually(lambda: all(agent["state"] == "paused" for agent in node.agents()))
            said = dict(zip(sessions, pool.map(edit, sessions), strict=True))
            unshown = [session for session in sessions if name not in said[session]]
            late += len(unshown)
            lost += sum(name not in edit(session) for session in unshown)
    report(f"Hooks that gave up, of {ROUNDS} x {AT_ONCE} at once beside a mapping", str(late))
    report_against("Pauses that the next hook did not show either", "", lost, most=0)
    ada.stop()


def _with_other_bodies(text: str, mark: int) -> tuple[str, int]:
    """Add a statement to each function of a file. Returns the text, and how many there were."""
    tree, lines = ast.parse(text), text.splitlines(keepends=True)
    classes = [node.body for node in tree.body if isinstance(node, ast.ClassDef)]
    functions = [
        n for body in (tree.body, *classes) for n in body if isinstance(n, ast.FunctionDef)
    ]
    for function in sorted(functions, key=lambda each: -each.lineno):
        lines.insert(function.end_lineno, f"{' ' * function.body[0].col_offset}print({mark})\n")
    return "".join(lines), len(functions)


@contextmanager
def _saving(files: list[Path]) -> Iterator[None]:
    def repeat() -> None:
        chance = random.Random(1)
        while not stop.wait(SAVE_EVERY_S):
            file = chance.choice(files)
            file.write_text(_with_other_bodies(file.read_text(), 2)[0])

    stop = threading.Event()
    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _steps(machine: Machine, root: Path, session: str, path: str) -> Iterator[float]:
    for name, tool in (("PostToolUse", "Read"), ("PreToolUse", "Edit"), ("PostToolUse", "Edit")):
        began = time.perf_counter()
        _hook(machine, root, session, name, tool, file_path=path)
        yield time.perf_counter() - began


def _cost(lab: Lab, origin: Path) -> None:
    (idle,), (busy, peer) = lab.start("idle"), lab.mesh("busy", "peer")
    roots = {machine: lab.folder / f"clone{n}" for n, machine in enumerate((idle, busy, peer))}
    for machine, root in roots.items():
        git(origin, "clone", ".", root)
        machine.says("genesis", cwd=root)
        machine.says("agent", "mode", cwd=root)
    chance = random.Random(0)
    sources = sorted(path for path in origin.rglob("*.py") if "def " in path.read_text())
    paths = [str(path.relative_to(origin)) for path in sources]
    for number in range(AGENTS):
        command = f"cat {' '.join(chance.sample(paths, FILES_EACH))}"
        _hook(busy, roots[busy], f"s{number}", "PostToolUse", "Bash", command=command)
    changed, count = [], 0
    for path in chance.sample(paths, len(paths)):
        if count < CHANGES:
            text, functions = _with_other_bodies((origin / path).read_text(), 1)
            changed.append(roots[peer] / path)
            changed[-1].write_text(text)
            count += functions
    peer.says("agent", "mode", cwd=roots[peer])
    with busy.client() as node:
        eventually(lambda: all(agent["delta"] for agent in node.agents()))
    time.sleep(5)

    def measure(label: str) -> None:
        times: dict[Machine, list[float]] = {idle: [], busy: []}
        for _ in range(SAMPLES // 3):
            path, session = chance.choice(paths), f"s{chance.randrange(AGENTS)}"
            times[idle] += _steps(idle, roots[idle], "lone", path)
            times[busy] += _steps(busy, roots[busy], session, path)
        calm, loaded = p95(times[idle]), p95(times[busy])
        report(f"A hook's p95, idle and {label}", f"{calm * 1000:.0f} ms, {loaded * 1000:.0f} ms")
        report_against("Their ratio", "x", loaded / calm, most=2)

    measure(f"with {AGENTS} agents of {FILES_EACH} files and {count:,} changes")
    with _saving(changed):
        measure(f"the same while the peer saves every {SAVE_EVERY_S} s")


@click.command()
@click.argument("part", required=False, type=click.Choice(["losses", "cost"]))
def hooks(part: str | None) -> None:
    """Pauses that are lost under load, and a hook's time on a busy node against an idle one."""
    with scratch_lab() as lab:
        django = repository_of(lab, "django", "django==5.2.20")
        if part != "cost":
            _lost_pauses(lab, django)
        if part != "losses":
            _cost(lab, django)
