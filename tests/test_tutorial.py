"""The tutorial's commands, run as they stand, give the output that it shows."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HOME

from echo_node.base.home import Home
from echo_node.launch import background
from tests.support.lab import PATIENCE_S, write_files

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
# Who types next, or else commands and perhaps their output.
PART = re.compile(r"\*\*On (?:the )?(\w+)|```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


class Terminal:
    """Each block gets a new shell, in the folder and with the variables that the last one left."""

    def __init__(self, user, name):
        self._state = user / f"{name}.state"
        self._state.write_text(f"cd '{user}'\n")
        self._env = {k: v for k, v in os.environ.items() if k.startswith(("HF_", "SSL_", "PYTHON"))}
        self._env |= {"HOME": str(user), "HF_HOME": HF_HOME, "ECHO_NODE_LOOPBACK": "1"}
        self._env["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"

    def run(self, block):
        script = f'. "$0"\n{block}\n{{ export -p; printf "cd %q\\n" "$PWD"; }} > "$0"'
        done = subprocess.run(
            ["bash", "-ec", script, self._state],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, block + done.stderr
        return done.stdout


def shows(output, expected):
    parts = (re.escape(" ".join(part.split())) for part in expected.split("…"))
    return re.search(".*".join(parts), " ".join(output.split()))


@pytest.fixture
def user(tmp_path):
    folder = write_files(tmp_path / "user", {".claude/settings.json": "{}"})
    yield folder
    for key in folder.rglob("key"):
        background.stop(Home(key.parent))


@pytest.mark.slow
def test_the_tutorial_works_word_for_word(user):
    terminals = {name: Terminal(user, name) for name in ("laptop", "vm")}
    ticket, compared = "", 0
    for who, block, expected in PART.findall(text := TUTORIAL.read_text("utf-8")):
        if who:
            typing = list(terminals.values()) if who == "both" else [terminals[who]]
            continue
        for terminal in typing:
            deadline = time.monotonic() + PATIENCE_S
            # A person types slowly enough for the mesh to keep up, or else looks again.
            while not shows(output := terminal.run(block.replace("TICKET", ticket)), expected):
                assert time.monotonic() < deadline, f"{block}gave:\n{output}"
            ticket = ticket or "".join(re.findall(r"(?m)^echo\w{100,}", output))
            compared += bool(expected)
    assert compared == text.count("```text") > 0
    assert "hook claude" in (user / ".claude/settings.json").read_text()
