"""Starting and stopping the node: by hand, or as a service that starts at login."""

import gc
import os
import sys
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import LOOPBACK_VARIABLE, Home, given_home, loopback_only
from echo_node.base.permissions import GREEN, ORANGE, ORANGE_GUARDS
from echo_node.cli import permissions, ranges
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.connection import connect, every_home, warn_of_channels
from echo_node.cli.node import show_status
from echo_node.cli.output import at_terminal, fields, note, say, warn
from echo_node.launch import background, supervisors
from echo_node.launch.program import own_command
from echo_node.spaces import ports

T = TypeVar("T")

# A service gets none of a shell's environment, so we copy these variables into it. They say where
# Git, Python and the model are, and hold no secret.
KEPT_VARIABLES = ("PATH", "ECHO_NODE_PYTHON", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")

_AFTERWARDS = {
    "systemd": "It runs while you are logged in. For always, run `loginctl enable-linger`.",
    "launchd": "If macOS asks, allow Python on the local network. If it denies that without "
    "asking, `echo-node peers` says so and gives the cure.",
}

name_option = click.option("--name", help="What other members call this machine. Remembered.")
port_option = click.option(
    "--port", type=ranges.whole(1, 65535), metavar="PORT", help="The TCP port. Remembered."
)
all_option = click.option("--all", "everywhere", is_flag=True, help="The node of every space.")

service = group(
    "service", Section.UPKEEP, "Start the node at login, and again after a crash.", ORANGE_GUARDS
)


@command(Section.NODE, ORANGE, lambda _: None)
@name_option
@port_option
@click.option("--quiet", is_flag=True, help="Log to the file only.")
def run(name: str | None, port: int | None, quiet: bool) -> Iterator[Json]:
    """Run the node in the foreground, until SIGINT or SIGTERM."""
    from echo_node.daemon import foreground

    flags = {k: v for k, v in {"name": name, "network.port": port}.items() if v is not None}
    foreground.run(Home(), flags, permissions.table, console=not quiet)
    yield {"stopped": True}
    # A model may still be loading on a thread, whose native code aborts if Python winds down.
    sys.stdout.flush()
    os._exit(0)


@command(Section.NODE, ORANGE)
@name_option
@port_option
@all_option
def up(name: str | None, port: int | None, everywhere: bool) -> Iterator[Output]:
    """Start the node in the background."""

    def start(home: Home) -> Output:
        if not background.start(home, flags):
            note(f"The node{_of(home)} was already running.")
            if flags:
                warn("To change its name or port, give the same options to `echo-node restart`.")
        else:
            warn_of_channels(home)
        return _status_of(home)

    flags = _flags(name, port, everywhere)
    yield from _here_or_everywhere(start, everywhere)


@command(Section.NODE, ORANGE_GUARDS)
@all_option
def down(everywhere: bool) -> Iterator[Output]:
    """Stop the node."""

    def stop(home: Home) -> Output:
        stopped = background.stop(home)
        text = f"Stopped the node{_of(home)}." if home.has_spaces() else "Stopped."
        result = {"stopped": stopped, "space": home.space}
        return Output(result, text if stopped else f"No node{_of(home)} was running.")

    yield from _here_or_everywhere(stop, everywhere)


@command(Section.NODE, ORANGE_GUARDS)
@name_option
@port_option
@all_option
def restart(name: str | None, port: int | None, everywhere: bool) -> Iterator[Output]:
    """Restart the node, as after an upgrade or a change of settings."""

    def again(home: Home) -> Output:
        if port:
            ports.require_own(home, port)  # Before stopping a node that works.
        background.restart(home, flags)
        warn_of_channels(home)
        return _status_of(home)

    flags = _flags(name, port, everywhere)
    yield from _here_or_everywhere(again, everywhere)


def _of(home: Home) -> str:
    return f" of {home.space}" * home.has_spaces()


def _status_of(home: Home) -> Output:
    status = connect(home).status()
    return Output(status, partial(show_status, status))


def _here_or_everywhere(act: Callable[[Home], Output], everywhere: bool) -> Iterator[Output]:
    if not everywhere:
        yield act(Home())
        return
    if click.get_current_context().find_root().params.get("space"):
        raise click.UsageError("Give either --space or --all.")
    done, failures = _for_each(given_home().all(), act)
    yield Output([each.value for each in done], partial(_show_all, done))
    _fail_with(failures)


def _for_each(homes: list[Home], act: Callable[[Home], T]) -> tuple[list[T], list[str]]:
    """Return the results and the failures, since one space's trouble must not hold up the rest."""
    done, failures = [], []
    for home in homes:
        try:
            done.append(act(home))
        except EchoError as error:
            failures.append(f"In the space {home.space}: " * home.has_spaces() + str(error))
    return done, failures


def _fail_with(failures: list[str]) -> None:
    if failures:
        raise EchoError("\n".join(failures))


def _show_all(outputs: list[Output]) -> None:
    for number, (_, text, _) in enumerate(outputs):
        if not callable(text):
            say(text)
            continue
        if number:
            say()
        text()


def _flags(name: str | None, port: int | None, everywhere: bool) -> list[str]:
    if port and everywhere:
        raise click.UsageError("Each space needs a port of its own, so --port and --all conflict.")
    given = {"--name": name, "--port": port}
    return [f"{flag}={value}" for flag, value in given.items() if value is not None]


@command(Section.EXPLORE, ORANGE, json=False)
def tui() -> None:
    """Open the feed, starting the node if need be."""
    if not at_terminal():
        raise EchoError("The TUI needs a terminal. In a script, use `echo-node feed` or `watch`.")
    home: Home | None = Home()
    while home:  # Each space gets a new app, so that no draft crosses over.
        if not background.answers(home):
            note(f"Starting the node{_of(home)}…")
            background.start(home)
        connect(home).close()
        from echo_node.tui.app import EchoApp

        gc.freeze()  # Drawing makes many short-lived objects, and each full collection stutters.
        gc.set_threshold(50_000)
        home = EchoApp(home.path).run()


def _job(home: Home) -> supervisors.Job:
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    environment |= home.variables()
    if loopback_only() or background.loopback_variables(home):
        environment[LOOPBACK_VARIABLE] = "1"
    return supervisors.Job([*own_command("service"), "run", "--quiet"], environment)


@command(service, ORANGE_GUARDS)
def install() -> Iterator[Output]:
    """Hand the node of each space over to systemd or launchd, and start it."""
    homes = every_home()
    supervisor = supervisors.available(homes[0])
    supervisor.require_session()
    _fail_with(_for_each(homes, _install)[1])
    yield from _report(homes)
    note(_AFTERWARDS[supervisor.name])


def _install(home: Home) -> None:
    supervisors.available(home).install(_job(home))
    background.stop(home)
    try:
        background.start(home)
    except EchoError as error:
        raise EchoError(
            f"The service is installed, but the node did not start. {error}\n"
            f"Once that is mended, run {home.command('up')}."
        ) from None
    warn_of_channels(home)


@command(service, ORANGE_GUARDS)
def uninstall() -> Iterator[Output]:
    """Stop the node of each space and remove its service. The homes stay."""
    done, failures = _for_each(homes := every_home(), _uninstall)
    if removed := [each["removed"] for each in done if each["removed"]]:
        start = "`echo-node up --all`" if len(homes) > 1 else homes[0].command("up")
        text = f"Removed {', '.join(removed)}. {start} starts the node without it."
        yield Output({"removed": removed[0], "spaces": done}, text)
    elif not failures:
        yield Output({"removed": None, "spaces": done}, "No service was installed.")
    _fail_with(failures)


def _uninstall(home: Home) -> Json:
    if supervisor := supervisors.installed(home):
        background.stop(home)
        supervisor.uninstall()
    return {"space": home.space, "removed": supervisor and str(supervisor.file)}


@command(service, GREEN)
def status() -> Iterator[Output]:
    """Show the service of each space. Exits 1 unless each is running its node."""
    is_running = yield from _report(every_home())
    if not is_running:
        sys.exit(1)


def _problem(home: Home, supervisor: supervisors.Supervisor | None) -> str | None:
    if supervisor is None:
        install = home.command("service install")
        return f"No service is installed. {install} starts the node at login."
    try:
        supervisor.require_session()
        if problem := background.missing_program(supervisor):
            return problem
    except EchoError as error:
        return str(error)
    if owner := home.owner():
        restart = home.command("restart")
        by_hand = f"The node was started outside the service. {restart} hands it over."
        return None if owner == supervisor.pid() else by_hand
    stopped = f"The node is not running. {home.command('up')} starts it."
    return f"{background.stderr_tail(home)}\n{stopped}".strip()


def _state(home: Home) -> Json:
    supervisor = supervisors.installed(home)
    problem = _problem(home, supervisor)
    return {
        "installed": supervisor is not None,
        "supervisor": supervisor and supervisor.name,
        "file": supervisor and str(supervisor.file),
        "running": not problem,
        "pid": None if problem else home.owner(),
        "problem": problem,
    }


def _report(homes: list[Home]) -> Generator[Output, None, bool]:
    """Yield the services' states, and return whether each is running its node."""
    states = {home: _state(home) for home in homes}
    listed = [{"space": home.space, **state} for home, state in states.items()]
    shown = [Output(None, partial(_show, *pair)) for pair in states.items() if pair[1]["installed"]]
    yield Output(states[homes[0]] | {"spaces": listed}, partial(_show_all, shown))
    for home, state in states.items():
        if state["problem"]:
            warn(f"In the space {home.space}: " * home.has_spaces() + state["problem"])
    return all(state["running"] for state in listed)


def _show(home: Home, state: Json) -> None:
    fields(
        ("Space", home.space if home.has_spaces() else ""),
        ("Service", f"{Path(state['file']).stem}, under {state['supervisor']}"),
        ("File", state["file"]),
        ("State", f"running as process {state['pid']}" if state["pid"] else "not running the node"),
    )
