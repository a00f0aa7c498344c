import getpass
import json
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from echo_node.selftest.privacy import without_private_data
from tests.support.lab import COMMAND, PATIENCE_S, eventually, write_files


@pytest.fixture
def host(lab, tmp_path):
    """A machine without a node, on which the self-test must leave no file and no process."""
    host, scratch = lab.machine("host", model=True), tmp_path / "scratch"
    scratch.mkdir()
    host.env["TMPDIR"] = str(scratch)
    yield host
    assert not list(scratch.iterdir())
    assert not host.home.path.exists()
    environments = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
    assert not [each for each in environments if each.get("TMPDIR") == str(scratch)]


def test_no_step_fails_here(host):
    report = host.json("doctor", "--self-test")
    unproven = {each["step"] for each in report["steps"] if each["state"] != "ok"}
    assert report["passed"]
    assert unproven <= {"search by meaning", "define a service"}  # A machine may lack their means.
    assert "missing" not in report["versions"].values()


def test_a_failure_is_told_without_private_data_and_the_other_steps_go_on(host, tmp_path):
    broken = {
        "faiss.py": "raise ImportError(f'{__file__} is for another processor')",
        "systemctl": "",
        "systemd-analyze": '#!/bin/sh\necho "$2:7: Unknown key" >&2',
    }
    for file in write_files(tmp_path / "Dan's secret", broken).iterdir():
        file.chmod(0o700)
    host.env |= {"PYTHONPATH": str(file.parent), "PATH": str(file.parent)}
    done = host.run("doctor", "--self-test", "--json")
    first, *between, last = (report := json.loads(done.stdout))["steps"]
    assert done.returncode == 1
    assert (first["state"], last["state"]) == ("failed", "failed")
    assert "…/faiss.py is for another processor" in str(report["logs"]["first"])
    assert last["detail"].endswith(".service:7: Unknown key")
    assert {each["state"] for each in between} == {"skipped"}
    assert "secret" not in done.stdout


@pytest.mark.slow
def test_interrupted_again_and_again_it_still_cleans_up(host, tmp_path):
    command = [*COMMAND, "doctor", "--self-test"]
    with subprocess.Popen(command, env=host.env, stdout=subprocess.PIPE) as process:
        eventually(lambda: list(tmp_path.glob("scratch/*/first/node.stderr")))
        eventually(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
        assert not process.communicate(timeout=PATIENCE_S)[0]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("/Users/Dan Smith/src/shop/db.py: gone", "…/db.py: gone"),
        ("cannot open '/mnt/acme/lib.so'", "cannot open '…/lib.so'"),
        ("10.1.2.3 port 7437: no answer", "[address] port 7437: no answer"),
        ("on fd7a:115c::1 and ::1", "on [address] and [address]"),
        ("12D3KooWBtg3aaRMjxwedh83aGiUkwSxDwUZkzuJcfaqUmo7R3pq left", "[id] left"),
        ("through http://dan:secret@proxy.acme:80/", "through [url]"),
        ("dan on Dans-Mac, or dans-mac.acme.example", "[user] on [host], or [host]"),
        ("a dangling db.py::connect at 10:20:30", "a dangling db.py::connect at 10:20:30"),
    ],
)
def test_what_names_a_person_or_a_machine_is_taken_out(monkeypatch, message, shown):
    monkeypatch.setattr(Path, "home", lambda: Path("/Users/Dan Smith"))
    monkeypatch.setattr(getpass, "getuser", lambda: "dan")
    monkeypatch.setattr(socket, "gethostname", lambda: "dans-mac.acme.example")
    assert without_private_data(message) == shown
