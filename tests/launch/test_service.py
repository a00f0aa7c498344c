"""`service`, with a scratch HOME and with nothing on PATH but a stand-in supervisor."""

import json
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.launch import background, supervisors
from tests.launch.supervisor import install_as
from tests.support.lab import eventually, write_files

PROGRAMS = ["systemctl", "launchctl"]


@pytest.fixture
def user(tmp_path, monkeypatch, lab):
    """Makes a user's folder on a system with this program. The lab ends before PATH is back."""

    def make(program):
        folder = tmp_path / "user"
        install_as(folder / "bin" / program)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setenv("PATH", str(folder / "bin"))
        monkeypatch.setenv("ECHO_NODE_MODEL_KEY", "not for files")
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "ECHO_NODE_SCRIPT"):
            monkeypatch.delenv(name, raising=False)
        return folder

    return make


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.slow
def test_a_service_runs_the_node_for_up_down_and_restart(user, lab, program):
    folder, ada = user(program), lab.machine('100% "Ada\'s" $HOME')
    ada.configure(f'[network]\nport = {ada.port}\n[embedding]\npath = "/no/model/here"\n')
    assert "service install" in ada.refusal("service", "status")
    service = ada.json("service", "install")
    assert service["pid"] == ada.status()["pid"] == int((folder / "pid").read_text())
    assert (folder / "enabled").exists()
    assert b"not for files" not in Path(service["file"]).read_bytes()

    restarted = ada.json("restart", *(["--name", "Ada"] if program == "systemctl" else []))
    assert ada.json("service", "status")["pid"] == restarted["pid"] != service["pid"]
    assert restarted["name"] == "Ada" or program == "launchctl"
    assert ada.json("down") == {"stopped": True, "space": "default"}
    assert not json.loads(ada.run("service", "status", "--json").stdout)["running"]

    ada.configure("nmae = 1")
    assert "no setting `nmae`" in ada.refusal("up")
    assert "no setting `nmae`" in ada.run("service", "status").stderr
    assert program == "systemctl" or not (folder / "loaded").exists()

    assert ada.json("service", "uninstall")["removed"] == service["file"]
    assert not Path(service["file"]).exists()
    assert ada.json("service", "uninstall") == {
        "removed": None,
        "spaces": [{"space": "default", "removed": None}],
    }


@pytest.mark.parametrize("program", PROGRAMS)
def test_without_a_session_nothing_is_installed_and_a_service_can_still_go(user, lab, program):
    folder, ada = user(program), lab.machine("ada")
    (folder / "no-session").touch()
    assert "No medium found" in ada.refusal("service", "install")
    assert not supervisors.installed(ada.home)

    with pytest.raises(EchoError):
        supervisors.available(ada.home).install(supervisors.Job(["/gone"], {}))
    assert ada.json("service", "uninstall")["removed"]


def test_a_service_whose_program_has_moved_names_the_cure(user, lab):
    user("systemctl")
    home = lab.machine("ada").home
    job = supervisors.Job(["/moved/echo-node", "run"], {"ECHO_NODE_LOOPBACK": "1"})
    supervisors.available(home).install(job)
    with pytest.raises(EchoError, match=r"/moved/echo-node, which is gone.*service install"):
        background.start(home)


ANALYZE = shutil.which("systemd-analyze")


@pytest.mark.parametrize("name", ["plain", "Dan's", 'a "b" \\c', "${HOME} $$ 100% a=b"])
def test_systemd_runs_a_program_whatever_its_path(user, lab, tmp_path, name):
    user("systemctl")
    program = write_files(tmp_path / name, {"run": '#!/bin/sh\necho "$@" > "$0.said"'}) / "run"
    program.chmod(0o700)
    job = supervisors.Job([str(program), "a", "b"], {"ECHO_NODE_LOOPBACK": "1"})
    home = lab.machine("ada").home
    supervisor = supervisors.available(home)
    supervisor.install(job)
    assert supervisor.job() == job
    if ANALYZE:
        verdict = subprocess.run([ANALYZE, "verify", supervisor.file], capture_output=True)
        assert supervisor.file.name.encode() not in verdict.stderr
    supervisor.start()
    said = program.with_suffix(".said")
    assert eventually(lambda: said.exists() and said.read_text()) == "a b\n"


def test_loopback_is_never_left_to_a_service_that_would_not_keep_to_it(user, lab):
    folder, ada = user("systemctl"), lab.machine("ada")
    supervisors.available(ada.home).install(supervisors.Job([sys.executable], {}))
    ada.configure("name = 1")
    assert "`name` cannot be 1" in ada.refusal("up")  # So a node was started, but not by it.
    assert not (folder / "pid").exists()


def test_each_home_has_its_own_service_and_a_clean_exit_is_final(user, tmp_path, monkeypatch):
    user("launchctl")
    monkeypatch.delenv("ECHO_NODE_HOME")
    usual, other = (supervisors.available(home) for home in (Home(), Home(tmp_path / "other")))
    assert usual.file.name == "echo-node.plist" != other.file.name
    usual.install(supervisors.Job(["/bin/echo-node"], {}))
    assert not supervisors.installed(Home(tmp_path / "other"))
    assert plistlib.loads(usual.file.read_bytes())["KeepAlive"] == {"SuccessfulExit": False}
    with pytest.raises(EchoError, match="control character"):
        other.install(supervisors.Job(["/bin/a\nb"], {}))
