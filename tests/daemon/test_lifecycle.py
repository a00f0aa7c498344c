import json
import os
import pty
import signal
import socket
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from echo_node.base import version_check
from echo_node.config.settings import SETTINGS
from echo_node.control import EchoError
from echo_node.daemon import logs
from tests.support.lab import COMMAND, eventually


@pytest.mark.slow
def test_a_lost_database_is_noticed_until_the_node_is_back_in_its_mesh(lab):
    ada, bo = lab.mesh("ada", "bo")
    ada.json("tip", "add", "Pin the toolchain.")
    assert (bo.status()["problem"], bo.stop()) == (None, 0)
    bo.home.database.unlink()
    bo.start().stop()
    assert "database was lost" in bo.start().run("status").stderr
    bo.json("join", ada.json("invite")["ticket"])
    assert (eventually(bo.texts), bo.status()["problem"]) == ({"Pin the toolchain."}, None)


def test_a_restart_with_bad_settings_leaves_the_node_running(lab):
    (ada,) = lab.start("ada")
    ada.configure("[repository_ids]\nmetrics.port = 1\n")
    assert "further up" in ada.refusal("restart")
    assert ada.status()["pid"] == ada.process.pid


@pytest.mark.slow
def test_up_status_logs_down(lab):
    ada = lab.machine("ada")
    assert "echo-node up" in ada.refusal("status")
    started = ada.json("up", "--name", "Ada's Mac", "--port", ada.port)
    assert started["addrs"] == [f"/ip4/127.0.0.1/tcp/{ada.port}"]
    assert ada.json("up")["pid"] == started["pid"]
    assert "Ada's Mac" in ada.says()
    assert "listens on" in ada.says("logs")
    for path, mode in ((ada.home.path, 0o700), (ada.home.socket, 0o600), (ada.home.key, 0o600)):
        assert stat.S_IMODE(path.stat().st_mode) == mode

    assert ada.json("down") == {"stopped": True, "space": "default"}
    assert ada.json("logs", "-n", 1)[0].endswith("Stopped")
    assert ada.json("down") == {"stopped": False, "space": "default"}
    again = ada.json("up")
    assert [again[key] for key in ("name", "addrs", "peer_id")] == [
        started[key] for key in ("name", "addrs", "peer_id")
    ]


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_node_cleanly_while_its_model_loads(lab, signum):
    ada = lab.machine("ada", model=True).start()
    ada.process.send_signal(signum)
    assert ada.process.wait() == 0
    assert not ada.home.socket.exists()


def test_what_was_reported_survives_a_kill(lab):
    (ada,) = lab.start("ada")
    ada.json("sub", "add", "quokka")
    read = ada.json("tip", "add", "A quokka that was read.")
    unread = ada.json("tip", "add", "A quokka that was not.")
    with ada.client() as client:
        client.mark([unread["id"]], unread=True)
    ada.kill()
    feed = ada.start().json("feed")
    assert {tip["id"]: tip["unread"] for tip in feed} == {read["id"]: False, unread["id"]: True}


def test_a_home_may_have_a_long_path(lab):
    (ada,) = lab.start("a" * 120)
    assert len(str(ada.home.socket)) > 108
    assert ada.json("status")["tips"] == 0


@pytest.mark.slow
def test_a_second_node_on_one_home_or_one_port_is_refused(lab):
    (ada,) = lab.start("ada")
    assert f"already running on {ada.home.path} (process {ada.process.pid})" in ada.refusal("run")
    for command in ("run", "up"):
        (message,) = lab.machine("bo").refusal(command, "--port", ada.port).splitlines()
        assert f"Port {ada.port} on 127.0.0.1 is taken" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[network]\nprot = 1", "Did you mean `network.port`?"),
        ('[network]\nport = "high"', "a number from 1 to 65535"),
        ('[network]\npeers = ["a b"]', "is not an address"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_gets_one_message(lab, text, message):
    ada = lab.machine("ada")
    ada.configure(text)
    (line,) = ada.refusal("up").splitlines()
    assert message in line
    assert str(ada.home.config) in line


def test_a_newer_or_damaged_store_is_refused_untouched(lab):
    ada = lab.machine("ada")
    with closing(sqlite3.connect(ada.home.database)) as database:
        database.execute("PRAGMA user_version = 999")
    for content, cure in ((ada.home.database.read_bytes(), "Upgrade"), (b"?" * 9000, "Restore")):
        ada.home.database.write_bytes(content)
        assert cure in ada.refusal("run")
        assert ada.home.database.read_bytes() == content


def test_the_control_socket_survives_nonsense(lab):
    (ada,) = lab.start("ada")
    with socket.socket(socket.AF_UNIX) as raw, ada.home.socket_address() as address:
        raw.connect(address)
        raw.sendall(b'\xff\n{"method": "dance", "params": {}}\n')
        with raw.makefile() as lines:
            _, garbled, unknown = (json.loads(next(lines)) for _ in range(3))
    assert "one line of JSON" in garbled["error"]
    assert "echo-node restart" in unknown["error"]
    with ada.client() as client:
        with pytest.raises(EchoError, match="No tip's id"):
            client.tip("'; DROP TABLE tips")
        assert client.status()["tips"] == 0


def test_after_an_upgrade_a_command_offers_a_restart(lab):
    ada = lab.machine("ada")
    older = "import echo_node.cli as cli, echo_node as e; e.__version__ = '0.0.1'; cli.main()"
    ada.process = subprocess.Popen([COMMAND[0], "-c", older, "run", "--quiet"], env=ada.env)
    eventually(lambda: ada.run("status").returncode == 0)
    assert "Run `echo-node restart`" in ada.run("peers").stderr

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    subprocess.run([*COMMAND, "peers"], env=ada.env, stdin=terminal, stdout=terminal, check=True)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert ada.process.wait() == 0
    assert ada.status()["version"] == version_check.installed()["version"]


def test_newer_files_outdate_a_node_only_in_the_same_installation():
    current = version_check.installed()
    earlier = current | {"modified": current["modified"] - 1}
    assert version_check.is_older(earlier, current)
    assert not version_check.is_older(earlier | {"path": "/elsewhere"}, current)
    assert not version_check.is_older(earlier | {"version": "999.0"}, current)


def test_the_log_rotates_and_holds_no_control_characters(tmp_path):
    code = (
        "import logging, pathlib; from echo_node.daemon import logs; logs.MAX_FILE_BYTES = 1000\n"
        "with logs.logging_to(pathlib.Path('log'), 'info', console=False):\n"
        "    for n in range(500): logging.getLogger('echo_node').info('%d \\x1b[2J', n)"
    )
    subprocess.run([COMMAND[0], "-c", code], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("log*"))) == 1 + logs.OLD_FILES
    assert (tmp_path / "log").read_text().endswith("499 \\x1b[2J\n")


@pytest.mark.slow
def test_the_demo_delivers_by_subject_and_leaves_nothing(lab, tmp_path):
    host, scratch = lab.machine("host"), tmp_path / "scratch"
    scratch.mkdir()
    host.env["TMPDIR"] = str(scratch)
    result = host.json("demo")
    assert result["tips"] >= 24
    assert any("lock_timeout" in text for text in result["feeds"]["laptop"])
    assert not any("lock_timeout" in text for text in result["feeds"]["vm"])
    (change,) = result["resync"]["changes"]
    assert (change["after"], change["node"]) == ("def connect(url, timeout)", "laptop")
    assert not list(scratch.iterdir())
    environments = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
    assert not [each for each in environments if each.get("TMPDIR") == str(scratch)]


def test_the_manual_has_every_setting():
    manual = (Path(__file__).parents[2] / "docs/reference/node.md").read_text()
    assert [key for key in SETTINGS if f"\n| `{key}` |" not in manual] == []
