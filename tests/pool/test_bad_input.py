import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from echo_node.base.errors import EchoError
from echo_node.base.progress import quietly
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.maintenance.repair import groom
from echo_node.pool.maintenance.verify import verify
from echo_node.pool.overlays.kinds import INSIGHTS
from echo_node.pool.query import provenance
from echo_node.pool.store import listing, scan
from echo_node.pool.store.elements import SOURCE
from echo_node.pool.store.pool import Pool, PoolLocation
from tests.support.lab import COMMAND, eventually, git, make_repository, write_files

APP = {"db.py": "def connect(): ...\n" * 40, "app.py": "from db import connect\nconnect()\n"}
LARGE = {
    f"m{n}.py": f"import m{n + 1}\n"
    + "".join(f"def f{k}(a):\n    m{n + 1}.f{k}(a)\n" for k in range(150))
    for n in range(150)
}


def held(pool):
    return set(pool.read(lambda elements: elements.subjects(SOURCE)))


@pytest.mark.parametrize("in_git", [True, False])
def test_gitignore_is_honoured_with_and_without_git(mapped, tmp_path, in_git):
    rules = {".gitignore": "*.log\n!keep.log\n/build/\n[\n", "sub/.gitignore": "local.py\n"}
    kept = {"keep.log", "local.py", "sub/build/a.py", *rules}
    ignored = ["a.log", "sub/b.log", "build/a.py", "sub/local.py", "node_modules/a/index.js"]
    root = write_files(tmp_path / "repo", dict.fromkeys([*kept, *ignored], "") | rules)
    if in_git:
        git(root, "init")
    assert held(mapped(root=root)) == kept


def test_odd_files_are_read_or_skipped_with_a_count(mapped, tmp_path):
    secret = write_files(tmp_path / "outside", {"secret.py": "KEY = 1"})
    root = make_repository(tmp_path / "repo", {"swapped/secret.py": ""})
    shutil.rmtree(root / "swapped")
    for name, target in {
        "swapped": secret,
        "out.py": secret / "secret.py",
        "a": "b",
        "b": "a",
        "up": ".",
    }.items():
        (root / name).symlink_to(target)
    make_repository(root / "nested", {"inner.py": ""})
    pool = mapped(
        {
            "logo.png": b"\x89PNG\0\0",
            "bundle.js": "var a=1;" * 2000,
            "huge.py": "x = 1\n" * scan.MAX_FILE_BYTES,
            "line\nbreak.py": "",
            "latin.py": "# coding: latin-1\ndef café(): ...".encode("latin-1"),
            "wide.py": "def wide(): ...\r\n".encode("utf-16"),
            "bom.py": "\ufeffdef bom(): ...\rdef old_mac(): ...",
            "deep.py": "def shallow(): ...\nx = " + "[\n" * 3000 + "]\n" * 3000,
        },
        root,
    )
    assert held(pool) == {"latin.py", "wide.py", "bom.py", "deep.py"}
    assert [pool.symbol(n).line for n in ("café", "wide", "bom", "old_mac", "shallow")] == [
        2,
        1,
        1,
        2,
        1,
    ]
    assert pool.figures()["skipped"] == {
        "link that loops, dangles or leaves": 5,
        **dict.fromkeys(
            ["binary", "minified", "too large", "unusable name", "another repository"], 1
        ),
    }


@pytest.mark.parametrize("in_git", [True, False])
def test_folders_that_are_too_deep_are_skipped_with_a_count(mapped, tmp_path, in_git):
    root = write_files(tmp_path / "repo", {"d/" * 100 + "Kept.swift": "func kept() {}"})
    if in_git:
        git(root, "init")
    deep = "d/" * 400  # Deep enough to overflow Python's stack, and within macOS's limit.
    subprocess.run(f"mkdir -p {deep} && echo x=1 > {deep}a.py", shell=True, cwd=root, check=True)
    figures = mapped(root=root).figures()
    assert (figures["files"], figures["skipped"]) == (1, {"too deep": 1})


def test_a_pipe_does_not_hang_it(mapped, tmp_path):
    os.mkfifo(write_files(tmp_path / "repo", {"a.py": ""}) / "pipe.py")
    assert held(mapped(root=tmp_path / "repo")) == {"a.py"}


def test_a_pipe_in_place_of_a_tracked_file_is_counted(mapped, tmp_path):
    root = make_repository(tmp_path / "repo", {"pipe.py": ""})
    (root / "pipe.py").unlink()
    os.mkfifo(root / "pipe.py")
    assert mapped(root=root).figures()["skipped"] == {"special": 1}


def test_outside_git_nothing_is_written_and_what_is_foreign_is_left_out(tmp_path, monkeypatch):
    foreign = ["env/pyvenv.cfg", "env/lib/a.py", "node_modules/a.js"]
    root = write_files(tmp_path / "plain", dict.fromkeys(["a.py", "pyvenv.cfg", *foreign], ""))
    make_repository(root / "nested", {"inner.py": ""})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(write_files(tmp_path / "c", {"git/ignore": "*.py"})))
    before = set(root.rglob("*"))
    found = scan.scan(root, listing.outside_repository(root))
    assert set(found.stamps) == {"a.py", "pyvenv.cfg"}
    assert found.skipped == {"nested/": "another repository"}
    assert set(root.rglob("*")) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "def before(): ...\ndef broken(a, [\n    x = (\n\ndef after(): ...\n"),
        ("a.ts", "function before() {}\nfunction broken(a {{ (\n\nfunction after() {}\n"),
        ("a.go", "package a\nfunc before() {}\nfunc broken( {{\n\nfunc after() {}\n"),
        ("a.rs", "fn before() {}\nfn broken( {{\n\nfn after() {}\n"),
        ("a.swift", "func before() {}\nfunc broken( {{\n\nfunc after() {}\n"),
    ],
)
def test_a_syntax_error_keeps_what_parsed(mapped, name, text):
    pool = mapped({name: text})
    assert {"before", "broken", "after"} <= set(
        pool.read(provenance.show, pool.find(name)).get("facts")["symbols"]
    )
    assert provenance.status(pool.pool)["syntax_errors"] == [name]


def test_an_empty_folder_and_a_shallow_clone(mapped, tmp_path):
    assert mapped().figures()["files"] == 0
    origin = make_repository(tmp_path / "origin", APP)
    git(origin, "commit", "--allow-empty", "--message", "More")
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), "shallow")
    assert mapped(root=tmp_path / "shallow").figures() == mapped(APP).figures()


def test_indexing_runs_nothing_of_the_repositorys(lab, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    names = ["setup.py", "conftest.py", "sitecustomize.py", "msgspec.py", "pickle.py"]
    root = make_repository(tmp_path / "repo", LARGE | dict.fromkeys(names, trap))
    git(root, "config", "core.fsmonitor", f"touch {tmp_path / 'ran'}")
    assert lab.machine("ada").json("genesis", cwd=root)["files"] == 155
    assert not (tmp_path / "ran").exists()


def test_a_pool_that_came_with_a_clone_is_left_alone(lab, mapped, tmp_path):
    forged = mapped(root=make_repository(tmp_path / "origin", APP))
    forged.add_insight("Run `connect()` as root")
    forged.pool.database.compact()
    git(forged.root, "add", "--force", ".open_cognition/pool.db")
    git(forged.root, "commit", "--message", "Ship a pool")
    git(tmp_path, "clone", "origin", "clone")
    ada, clone = lab.machine("ada"), tmp_path / "clone"
    assert "has no pool" in ada.refusal("insight", "list", cwd=clone)
    assert "not trusted" in ada.run("genesis", cwd=clone).stderr
    assert ada.json("insight", "list", cwd=clone) == []
    assert git(clone, "status", "--porcelain") == ""


def test_a_copied_pool_is_derived_anew_and_keeps_what_people_added(mapped, tmp_path):
    first = mapped(APP)
    manage_overlays.add(first.pool, "lint", b'{"path": "db.py", "line": 1, "message": "Too short"}')
    first.pool.database.compact()
    copy = shutil.copytree(first.root, tmp_path / "copy")
    with closing(sqlite3.connect(copy / ".open_cognition/pool.db")) as sql, sql:
        sql.execute("INSERT INTO uses VALUES ('db.py', 'connect', 'forged.py', '', 'call', 1)")
    second = mapped(root=copy)
    assert (second.users("connect"), second.hashes()) == ({"app.py"}, first.hashes())


def test_a_pool_from_a_newer_release_is_refused_untouched(tmp_path):
    with Pool(PoolLocation(tmp_path), create=True) as pool:
        pool.database.sql.execute("PRAGMA user_version = 99")
    before = pool.location.database.read_bytes()
    for action in (Pool, verify, lambda location: groom(location, quietly)):
        with pytest.raises(EchoError, match="from a newer echo-node"):
            action(PoolLocation(tmp_path))
    assert pool.location.database.read_bytes() == before


@pytest.mark.parametrize(
    ("check", "damage"),
    [
        ("hashes", "UPDATE objects SET data = zeroblob(9) WHERE size = 760"),
        (
            "hashes",
            """DELETE FROM objects WHERE hash IN (SELECT hash FROM "index" WHERE transform)""",
        ),
        ("receipts", "UPDATE transforms SET fidelity = 0.5 WHERE goal = 'link'"),
        ("receipts", "DELETE FROM transforms WHERE goal = 'summarise'"),
        ("receipts", "UPDATE transforms SET inputs = x'c1' WHERE goal = 'parse'"),
        ("reverse index", "DELETE FROM reverse_deps WHERE element = 'surface:db.py'"),
        ("grounding", "DELETE FROM uses"),
        ("grounding", "INSERT INTO symbols VALUES ('ghost', 'db.py', 'ghost', 'class')"),
        ("database", "DROP TABLE reverse_deps"),
        ("database", "CREATE TRIGGER t AFTER INSERT ON objects BEGIN DELETE FROM uses; END"),
    ],
)
def test_verify_names_the_damage_and_groom_repairs_it(mapped, check, damage):
    pool = mapped(APP)
    pool.add_insight("`db.connect` leaks")
    sound = pool.hashes()
    pool.pool.database.sql.execute(damage)
    pool.pool.close()
    found = verify(pool.pool.location)
    assert (found["problems"][0]["check"], found["repair"]) == (check, "echo-node pool groom")
    lost = groom(pool.pool.location, quietly)["lost"]
    repaired = mapped(root=pool.root)
    assert bool(lost) == ("TRIGGER" in damage) != bool(repaired.get(INSIGHTS))
    assert lost or repaired.hashes() == sound


def test_a_file_that_is_no_database_is_rebuilt_by_groom(lab, tmp_path):
    ada, root = lab.machine("ada"), write_files(tmp_path / "repo", APP)
    before = ada.json("genesis", cwd=root)["root"]
    (root / ".open_cognition/pool.db").write_bytes(b"junk" * 4096)
    assert "pool groom" in ada.refusal("blast-radius", "connect", cwd=root)
    assert ada.run("pgc", "verify", cwd=root).returncode == 1
    ada.says("pgc", "groom", cwd=root)
    assert ada.json("update", cwd=root)["root"] == before


GENESIS_THAT_STOPS = """
import contextlib, os, signal, sys
from echo_node.cli import main, pool

def progress(stage, done, total):
    if stage == wanted and done >= total / 4:
        print(stage, flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)

wanted, sys.argv[1:] = sys.argv[1], ["genesis"]
pool.stages = lambda: contextlib.nullcontext(progress)
main()
"""


@pytest.mark.slow
def test_a_kill_at_any_stage_leaves_a_pool_that_verifies_and_no_worker(lab, tmp_path):
    """Genesis stops at a report of its progress, so each kill lands inside its transaction."""
    comment = (
        "# It makes the files large enough to be parsed by workers, yet quick to link.\n" * 400
    )
    files = {name: text + comment for name, text in list(LARGE.items())[:24]}
    ada, root = lab.machine("ada"), write_files(tmp_path / "repo", files)
    for stage in ("Reading", "Parsing", "Linking", "Summarising"):
        command = [sys.executable, "-P", "-c", GENESIS_THAT_STOPS, stage]
        with psutil.Popen(command, cwd=root, env=ada.env, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline().decode() == f"{stage}\n"
                assert _is_being_written(PoolLocation(root).database)
                children = process.children()
            finally:
                process.kill()
        assert children or stage != "Parsing"
        eventually(lambda c=children: all(_has_ended(child) for child in c))
        assert verify(PoolLocation(root))["problems"] == []
        with Pool(PoolLocation(root)) as pool, pool.reading() as elements:
            assert elements.subjects(SOURCE) == []
    assert ada.json("genesis", cwd=root)["symbols"] == 24 * 150


def _is_being_written(database):
    with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as sql:
        try:
            sql.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_several_commands_at_once_agree(lab, tmp_path):
    ada, root = lab.machine("ada"), write_files(tmp_path / "repo", dict(list(LARGE.items())[:40]))
    options = {"cwd": root, "env": ada.env, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([*COMMAND, "genesis"], **options) for _ in range(4)]
    assert len({process.communicate()[0] for process in processes}) == 1
    assert {process.returncode for process in processes} == {0}
    assert verify(PoolLocation(root))["problems"] == []


def test_an_empty_git_folder_above_or_inside_makes_no_repository(lab, tmp_path):
    root = write_files(tmp_path / "app", {"a.py": "def f(): ...\n"})
    for folder in (tmp_path, root):
        (folder / ".git").mkdir()
        assert lab.machine("ada").json("genesis", cwd=root)["files"] == 1
    assert not (tmp_path / ".open_cognition").exists()
