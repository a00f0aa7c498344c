"""What the self-test tries. A step returns if it has passed, and otherwise raises."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.control import Client
from echo_node.embedding import onnx
from echo_node.launch import supervisors
from echo_node.launch.program import own_command
from echo_node.scratch import shop
from echo_node.scratch.nodes import PATIENCE_S, start_nodes, wait_for

NODES = "first", "second"
TIP = "Create Postgres indexes concurrently, or the migration locks the table."
QUERY = "database schema changes"  # It shares no word with the tip.
AGENT = "self-test"


class Skipped(Exception):
    """This machine lacks what the step needs, which is no fault."""


class Trial:
    """An edit on the first node pauses an agent on the second."""

    def __init__(self, homes: Mapping[str, Home], clients: ExitStack) -> None:
        self._homes, self._clients = homes, clients
        self._folder = homes["first"].path.parent
        self._edited, self._clone = self._folder / "shop", self._folder / "clone"

    def start(self) -> None:
        start_nodes(self._homes, {"HF_HUB_OFFLINE": "1"})
        self._first, self._second = (
            self._clients.enter_context(Client(self._homes[name].path)) for name in NODES
        )

    def pair(self) -> None:
        self._second.join(self._first.invite()["ticket"])
        wait_for("a connection", lambda: any(peer["connected"] for peer in self._first.peers()))

    def pass_tip(self) -> None:
        self._first.add_tip(TIP)
        wait_for("the tip", lambda: any(tip["text"] == TIP for tip in self._second.tips()))

    def search(self) -> None:
        if not onnx.is_cached():
            raise Skipped("The model is not downloaded yet. `echo-node up` fetches it.")
        wait_for("the model", lambda: self._second.status()["model"]["state"] != "loading")
        if problem := self._second.status()["model"]["problem"]:
            raise EchoError(problem)
        wait_for("a search to find the tip", lambda: self._second.search(QUERY))

    def map(self) -> None:
        shop.create(self._edited, self._clone)
        shop.have_mapped(self._edited, self._homes["first"], self._first)
        shop.have_mapped(self._clone, self._homes["second"], self._second)
        nodes = self._first, self._second
        wait_for("the pools", lambda: all(node.repositories()[0]["updated"] for node in nodes))

    def watch(self) -> None:
        """Asking for the list of repositories does not make a node look at their files."""
        before = _last_update(self._first)
        (self._edited / "cart.py").write_text("def total():\n    return 0\n")
        wait_for("the node to notice a new file", lambda: _last_update(self._first) != before)

    def pause(self) -> None:
        self._second.start_agent(AGENT, focus=["app.py"], repo=self._clone)
        shop.break_connect(self._edited)
        wait_for("the pause", lambda: self._second.why(AGENT)["state"] == "paused")

    def resync(self) -> None:
        if shop.BROKEN_SIGNATURE not in self._second.resync(AGENT)["scene"]:
            raise EchoError("The agent was not shown the change.")
        if self._second.why(AGENT)["state"] != "running":
            raise EchoError("The agent has seen the change, and is still paused.")

    def define_service(self) -> None:
        """The definition goes in the scratch folder, and no supervisor is told of it."""
        home, program = self._homes["first"], own_command("service")
        try:
            supervisor = supervisors.available(home)
        except EchoError:
            raise Skipped("This system has neither launchd nor systemd.") from None
        variables = {"PATH": os.environ.get("PATH", os.defpath), **home.variables()}
        _run([*program, "--version"], variables)  # A service has no more of an environment.
        file = self._folder / supervisor.file.name
        job = supervisors.Job([*program, "run", "--quiet"], variables)
        file.write_bytes(supervisor.definition(job))
        if not shutil.which(checker := supervisor.checker[0]):
            raise Skipped(f"There is no {checker} to judge the definition.")
        # systemd-analyze exits with 0 after a setting that it ignores, and warns of other units.
        warnings = _run([*supervisor.checker, str(file)], os.environ).splitlines()
        if ours := [line for line in warnings if file.name in line]:
            raise EchoError(" ".join(ours))


def _last_update(node: Client) -> str | None:
    """A node that has to poll a repository, for want of a watcher, reports that as a problem."""
    (repository,) = node.repositories()
    if repository["problem"]:
        raise EchoError(repository["problem"])
    return repository["updated"]


def _run(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Return what the command has printed on stderr."""
    done = subprocess.run(
        command, env=environment, capture_output=True, errors="replace", timeout=PATIENCE_S
    )
    if done.returncode:
        raise EchoError(f"{command[0]} exited with {done.returncode}: {done.stderr or done.stdout}")
    return done.stderr


Attempt = Callable[[Trial], None]


class Step(NamedTuple):
    name: str
    attempt: Attempt
    needs: tuple[Attempt, ...] = ()


STEPS = (
    Step("start two nodes", Trial.start),
    Step("pair them", Trial.pair, (Trial.start,)),
    Step("pass a tip", Trial.pass_tip, (Trial.pair,)),
    Step("search by meaning", Trial.search, (Trial.pass_tip,)),
    Step("map a repository", Trial.map, (Trial.start,)),
    Step("watch its files", Trial.watch, (Trial.map,)),
    Step("pause an agent", Trial.pause, (Trial.pair, Trial.watch)),
    Step("resync it", Trial.resync, (Trial.pause,)),
    Step("define a service", Trial.define_service),
)
