"""The first run, answered on a real terminal."""

import os
import select
import shutil
import socket
import subprocess
import termios

import pytest

from tests.launch.supervisor import install_as
from tests.support.lab import COMMAND, PATIENCE_S, make_repository, write_files

SHOP = {
    "AGENTS.md": "# Rules\n\n- Always run the migrations before the integration tests.\n",
    "requirements.txt": "tiny==1.0\n",
    "app.py": "import tiny\n\ntiny.greet()\n",
}


class Person:
    def __init__(self, machine, folder, *arguments):
        self._keyboard, terminal = os.openpty()
        termios.tcsetwinsize(terminal, (50, 500))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        self.process = subprocess.Popen(
            [*COMMAND, *arguments], env=machine.env, cwd=folder, **streams
        )
        os.close(terminal)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)

    def reads(self, text):
        while text not in self._unread:
            assert select.select([self._keyboard], [], [], PATIENCE_S)[0], self._unread
            try:
                drawn = os.read(self._keyboard, 65536)
            except OSError:  # Linux's end of file.
                drawn = b""
            assert drawn, self._unread
            self._unread += drawn.decode(errors="replace")
        self._unread = self._unread.partition(text)[2]

    def answers(self, question, answer=""):
        self.reads(question)
        self.reads(": ")
        os.write(self._keyboard, f"{answer}\n".encode())


@pytest.fixture
def user(tmp_path, monkeypatch, lab):
    """A user's folder, with Claude Code's settings and a stand-in for systemd."""
    folder = write_files(tmp_path / "user", {".claude/settings.json": "{}"})
    install_as(folder / "bin/systemctl")
    (folder / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "ECHO_NODE_SCRIPT"):
        monkeypatch.delenv(variable, raising=False)
    yield folder
    lab.__exit__()


@pytest.mark.slow
def test_the_first_run_does_each_step_and_the_second_finds_them_done(user, lab):
    (ada,), bo = lab.start("ada"), lab.machine("bo")
    shop = make_repository(user / "shop", SHOP)
    with Person(bo, shop) as person:
        person.answers("Paste a ticket", "--no-ticket")
        person.reads("That is not a ticket")
        ticket = ada.json("invite")["ticket"]
        person.answers("Paste a ticket", f"echo-node join {ticket[:80]}\n{ticket[80:]}")
        for question in ("at login,", "Connect Claude Code?", "Map /", "Share them", "Map the lib"):
            person.answers(question)
        person.answers("Give a subject", "-fpic and linking")
        person.answers("Give a subject", "No")
        person.answers("Open the feed?", "n")
        person.reads("opens it later")
        assert person.process.wait() == 0
    assert [peer["name"] for peer in bo.json("peers")] == ["ada"]
    assert bo.json("service", "status")["running"]
    assert "hook claude" in (user / ".claude/settings.json").read_text()
    assert [each["path"] for each in bo.json("tip", "watched")] == [str(shop)]
    assert [each["text"] for each in bo.json("sub", "list")] == ["-fpic and linking"]

    with Person(bo, shop, "welcome") as person:
        for done in ("mesh with ada", "login already", "connected already", "mapped already"):
            person.reads(done)
        for done in ("imports them already", "follows them already", "feed follows"):
            person.reads(done)
        person.answers("Open the feed?")
        person.reads("Every tip")
    with Person(bo, shop) as person:
        person.reads("Every tip")


@pytest.mark.slow
def test_each_step_can_be_declined_and_one_that_fails_costs_no_other(user, lab):
    ada, shop = lab.machine("ada"), make_repository(user / "my shop", SHOP)
    write_files(user, {".codex/config.toml": "[unclosed"})
    ada.configure(f"{(settings := ada.home.config.read_text())}[network]\nport = {ada.port}\n")
    with socket.create_server(("127.0.0.1", ada.port)), Person(ada, user) as person:
        person.reads("is taken")
    ada.configure(settings)
    with Person(ada, user) as person:
        person.answers("Paste a ticket")
        person.answers("Make a ticket")
        person.reads("It works once")
        person.answers("at login,", "n")
        person.answers("Connect Claude Code?", "n")
        person.reads("config.toml")
        person.answers("folder of a repository", "~/nowhere")
        person.answers("folder of a repository", r"~/my\ shop")
        person.answers("Map /", "n")
        person.answers("Share them", "n")
        person.reads("is not mapped")
        person.answers("Give a subject", "\x04")
        person.reads("`echo-node welcome` goes on")
        assert person.process.wait() == 1
    assert (user / ".claude/settings.json").read_text() == "{}"
    assert not (user / ".config").exists() and not (shop / ".open_cognition").exists()
    assert "needs a terminal" in ada.refusal("welcome")


def test_joining_starts_the_node_of_a_new_machine_but_not_one_that_was_stopped(lab):
    (ada,), bo = lab.start("ada"), lab.machine("bo")
    assert "not a ticket" in bo.refusal("join", "nonsense") and not bo.home.key.exists()
    assert "echo-node welcome" in bo.run("join", ada.json("invite")["ticket"]).stderr
    assert [peer["name"] for peer in bo.json("peers")] == ["ada"]
    bo.says("down")
    assert "echo-node up" in bo.refusal("join", ada.json("invite")["ticket"])
