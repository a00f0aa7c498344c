"""Scenarios of `kill -9`. One that comes after the work is done is not counted."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from echo_node.base.errors import NodeNotRunning
from echo_node.storage.database import Database
from echo_node.storage.schema import NODE
from echo_node.storage.tips import TipState, TipTable
from tests.faults.processes.disks import project
from tests.support.lab import COMMAND, eventually, make_repository

SYNCED_TIPS = 12_000  # So many that a kill comes before the last has arrived.


def _begin(box, *arguments, cwd=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(
        command, env=box.env, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def during_writes(world):
    before = len(world.acknowledged)
    for _ in range(kills := world.times(50)):
        box, written = world.dice.choice(world.boxes[1:]), set()
        killer = threading.Timer(world.dice.uniform(0.02, 0.25), box.kill)
        killer.start()
        with suppress(NodeNotRunning):
            while True:
                written |= world.write(box, world.dice.choice([1, 1, 1, 10]))
        killer.join()
        assert written <= _left_by_the_kill(box), "An acknowledged tip did not survive a kill."
        box.start()
    world.settle()
    return f"{kills} kills, amid {len(world.acknowledged) - before:,} acknowledged tips"


def _left_by_the_kill(box):
    """Read from a copy, so that the node finds its files as they were and no peer can help."""
    with TemporaryDirectory() as folder:
        for file in box.home.path.glob("node.db*"):
            shutil.copy(file, folder)
        with closing(Database(Path(folder, "node.db"), NODE)) as database:
            assert database.faults() == []
            return {tip.text for tip in TipTable(database).in_state(TipState.ACTIVE)}


def during_import(world):
    """The same file is imported again after each kill, until all of it is in."""
    kills, file, drafts = 0, world.folder / "tips.jsonl", []
    while kills < world.times(35) or drafts:
        if not drafts:
            box, drafts = world.dice.choice(world.boxes[1:]), world.drafts(1000)
            file.write_text("".join(json.dumps(draft) + "\n" for draft in drafts))
        with box.client() as client, _begin(box, "tip", "import", file) as command:
            count = client.status()["tips"]
            while command.poll() is None and client.status()["tips"] == count:
                time.sleep(0.005)
            if is_killed := kills < world.times(35) and command.poll() is None:
                time.sleep(world.dice.uniform(0, 0.1))
                box.kill()
            complaint = command.stderr.read()
        if is_killed:
            box.start()
        if command.returncode:
            assert is_killed and "The node has stopped" in complaint, complaint
            kills += 1
        else:
            world.acknowledged |= {draft["text"] for draft in drafts}
            drafts = []
    world.settle()
    return f"{kills} kills of the node in `tip import`, and {_pack_imports(world)} of `pack import`"


def _pack_imports(world):
    box, file = world.boxes[0], world.folder / "asyncio.cogx"
    library = project(world.folder / "library", "asyncio")
    app = make_repository(world.folder / "app", {"app.py": "from asyncio.tasks import sleep\n"})
    for repository in (library, app):
        box.says("genesis", cwd=repository)
        box.says("repos", "forget", cwd=repository)
    box.says("cogx", "export", "--name", "asyncio", "--no-vectors", "-o", file, cwd=library)

    def check(is_done):
        box.says("pgc", "verify", cwd=app)
        if docked := box.json("cogx", "docked", cwd=app):  # All of it, or none.
            assert box.json("blast-radius", "asyncio:asyncio/tasks.py::sleep", cwd=app)["affected"]
            box.says("cogx", "remove", "asyncio", cwd=app)
        assert docked or not is_done

    return _kill_command(world, world.times(15), box, app, ["cogx", "import", file], check)


def _kill_command(world, times, box, repository, arguments, check):
    """At any moment from its opening of the pool to its end. Its workers must go by themselves."""
    kills, length_s = 0, None
    while kills < times:
        with _begin(box, *arguments, cwd=repository) as command:
            while command.poll() is None and not _has_a_pool_open(command.pid):
                time.sleep(0.005)
            began = time.monotonic()
            with suppress(subprocess.TimeoutExpired):
                command.wait(length_s and world.dice.uniform(0, length_s))
            length_s, workers = length_s or time.monotonic() - began, []
            with suppress(psutil.Error):
                workers = psutil.Process(command.pid).children(recursive=True)
            command.kill()
            assert command.wait() in (0, -9), command.stderr.read()
        assert not psutil.wait_procs(workers, 30)[1], "A worker outlived its command."
        kills += command.returncode == -9
        check(command.returncode == 0)
    return kills


def _has_a_pool_open(pid):
    with suppress(psutil.Error):
        return any(file.path.endswith("pool.db") for file in psutil.Process(pid).open_files())
    return False


def during_sync(world):
    """A node goes back to an empty store, and is killed again and again as it catches up."""
    source, box = world.boxes[0], world.boxes[3]
    while len(world.acknowledged) < SYNCED_TIPS:
        world.write(source, 500)
    world.settle()
    total, kills, held = source.status()["tips"], 0, None
    while kills < world.times(50):
        if held is None:
            box.kill()
            for file in box.home.path.glob("node.db*"):
                file.unlink()
            box.start().json("join", source.json("invite")["ticket"])
            held = set()
        count = len(held)
        eventually(lambda count=count: box.status()["tips"] > count)
        held = box.texts()
        time.sleep(world.dice.uniform(0, 0.1))
        box.kill()
        after = _left_by_the_kill(box)
        box.start()
        assert after >= held, "A tip that was served did not survive a kill."
        kills += len(after) < total
        held = after if len(after) < total else None
    world.settle()
    return f"{kills} kills, while catching up on {total:,} tips"


def during_genesis(world):
    box, repository = world.boxes[0], project(world.folder / "mapped", "asyncio")
    root = box.json("genesis", cwd=repository)["root"]

    def start_over():
        box.run("repos", "forget", cwd=repository)
        shutil.rmtree(repository / ".open_cognition")

    def check(is_done):
        """Some runs start from the remains of several kills."""
        if is_done or world.dice.random() < 0.4:
            assert box.json("genesis", cwd=repository)["root"] == root
            box.says("pgc", "verify", cwd=repository)
            start_over()

    start_over()
    kills = _kill_command(world, world.times(50), box, repository, ["genesis"], check)
    check(True)
    return f"{kills} kills, and always the same root afterwards"
