"""The first run: a walk through setting up, in which each step asks and then runs a command."""

import os
import shlex
import shutil
import textwrap
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.git import worktree_around
from echo_node.base.home import Home
from echo_node.base.permissions import RED_TRUST
from echo_node.base.printable import counted, printable, some
from echo_node.cli.command import WITHOUT_HINTS, Section, command
from echo_node.cli.output import at_terminal, note, say
from echo_node.cli.root import load
from echo_node.cli.setup import spare_other_homes
from echo_node.control import Client
from echo_node.dependencies import inputs, state
from echo_node.integrations import install
from echo_node.launch import background, supervisors
from echo_node.pool import registry
from echo_node.pool.store.pool import PoolLocation
from echo_node.protocol.spelling import compact, unspelt
from echo_node.protocol.tickets import PREFIX
from echo_node.tips.files.places import is_rule_file

SHOWN_NAMES = 5
REFUSALS = "n", "no", "skip"


@command(Section.NODE, RED_TRUST, json=False)
def welcome() -> None:
    """Set this machine up, step by step, as the first run does.

    It asks before each step, and passes over those that are done. Run it again in each repository
    that you work in.
    """
    if not at_terminal():
        raise EchoError(
            "`welcome` asks questions, so it needs a terminal. In a script, run `up`, `join`, "
            "`service install`, `setup --yes`, `map`, `tip import .`, `pack sync` and `sub add`."
        )
    with suppress(ImportError):
        import readline  # noqa: F401  Without it, a Mac's terminal cuts a long ticket off.

    _tell("Welcome to echo-node. Answer n to skip a step. Ctrl-C stops.")
    note("Starting the node…")
    if not (home := Home()).key.exists():
        home.create()
        home.welcome_due.touch()
    background.start(home)
    home.welcome_due.unlink(missing_ok=True)
    try:
        _Walk().go()
        opens_feed = _agrees("\nThat is all. Open the feed?")
    except (click.Abort, KeyboardInterrupt):
        note("\nThe node is running. `echo-node welcome` goes on from here.")
        raise click.exceptions.Exit(1) from None
    if opens_feed:
        click.get_current_context().invoke(load("tui"))
    else:
        note("`echo-node` opens it later, and `echo-node --help` lists the everyday commands.")


class _Walk:
    def __init__(self) -> None:
        self._repository: Path | None = None

    def go(self) -> None:
        steps: dict[str, Callable[[], None]] = {
            "Mesh": _start_or_join,
            "Start at login": _start_at_login,
            "Coding agents": _connect_agents,
            "Repository": self._choose_and_map,
            "Rule files": lambda: self._in_repository(_import_rules),
            "Dependencies": lambda: self._in_repository(_sync),
            "Subscriptions": _subscribe,
        }
        for number, (title, step) in enumerate(steps.items(), 1):
            say(f"\n{number}/{len(steps)} {title}", bold=True)
            with _reporting_failure():
                step()

    def _choose_and_map(self) -> None:
        if not (root := _repository_at(Path.cwd()) or _ask_for_repository()):
            return
        self._repository = root
        self._in_repository(_map)

    def _in_repository(self, step: Callable[[Path], None]) -> None:
        if not self._repository:
            return _tell("Skipped, since no repository was chosen.")
        with chdir(self._repository):
            return step(self._repository)


def _start_or_join() -> None:
    with Client() as node:
        status = node.status()
    _tell(f"This machine is called {status['name']}. `echo-node restart --name NAME` changes that.")
    if peers := [peer["name"] for peer in status["peers"]]:
        return _tell(f"It is in a mesh with {some(peers, SHOWN_NAMES)}.")
    _tell("Your machines form a mesh. The first one starts it, and the others join with a ticket.")
    while ticket := _ask_for_ticket():
        with _reporting_failure():
            return _run("join", "--", ticket, shown="join TICKET")
    if _agrees("Make a ticket for your next machine?"):
        _run("invite")
    return None


def _ask_for_ticket() -> str:
    """A ticket may be pasted with its command, or in the several lines that a chat made of it."""
    ticket = _ask("Paste a ticket, or press Enter if this is the first machine")
    ticket = compact(ticket.rpartition("echo-node join")[2])
    while ticket.startswith(PREFIX) and unspelt(ticket.removeprefix(PREFIX)) is None:
        if not (rest := _ask("Paste the rest of it, or press Enter if that was all")):
            break
        ticket += compact(rest)
    return ticket


def _start_at_login() -> None:
    if supervisors.installed(Home()):
        return _tell("The node starts at login already.")
    try:
        supervisors.available(Home()).require_session()
    except EchoError:
        return _tell(
            "Skipped, since neither launchd nor systemd can be reached from here: `echo-node "
            "service install` says why. After a reboot, start the node with `echo-node up`."
        )
    if _agrees("Start the node at login, and again after a crash?"):
        _run("service", "install")
    return None


def _connect_agents() -> None:
    found = [each for each in install.installers().values() if each.is_installed()]
    if not found:
        _tell("None was found. Once you have installed one, run `echo-node setup`.")
    for installer in found:
        with _reporting_failure():
            _connect(installer)


def _connect(agent: install.Installer) -> None:
    if not (edits := install.plan(agent.name, remove=False)):
        return _tell(f"{agent.title} is connected already.")
    spare_other_homes(edits)
    _tell(f"To get tips and pauses, {agent.title} needs hooks and an MCP server, in:")
    for edit in edits:
        say(f"  {edit.path}")
    for caution in filter(None, (edit.caution for edit in edits)):
        _tell(caution, "yellow")
    if _agrees(f"Connect {agent.title}?"):
        _announce(f"setup {agent.name}")
        install.apply(agent.name, remove=False)
        _tell(agent.afterwards or "Connected. It takes effect in the next session.")
    return None


def _repository_at(folder: Path) -> Path | None:
    root = worktree_around(folder)
    return None if root == Path.home().resolve() else root  # A repository of dot files.


def _ask_for_repository() -> Path | None:
    while answer := _ask("Give the folder of a repository to map, or press Enter to skip"):
        spellings = [answer]
        with suppress(ValueError):  # A terminal quotes a folder that is dragged into it.
            spellings.append(" ".join(shlex.split(answer)))
        for folder in filter(os.path.isdir, map(os.path.expanduser, spellings)):
            if root := _repository_at(Path(folder).resolve()):
                return root
        _tell(f"{answer} is not in a Git repository.", "yellow")
    return None


def _is_mapped(root: Path) -> bool:
    return root.resolve() in registry.roots(Home())


def _map(root: Path) -> None:
    if _is_mapped(root):
        return _tell(f"{root} is mapped already.")
    _tell("With a map of the code, an agent is paused when a change breaks its work.")
    if _agrees(f"Map {root}?"):
        _run("map")
    return None


def _import_rules(root: Path) -> None:
    if not any(map(is_rule_file, PoolLocation(root).files())):
        return _tell("The repository has no AGENTS.md, CLAUDE.md or other rule file.")
    with Client() as node:
        if str(root.resolve()) in (each["path"] for each in node.watched_files()):
            return _tell("The node imports them already.")
        found = node.import_tips(root, repo=root, kind="markdown", dry_run=True)
    rules = counted(found["added"] + found["duplicates"], "rule")
    _tell(
        f"Found {rules} in {some(found['files'], SHOWN_NAMES)}. As tips, they reach every agent in "
        "this repository, on any machine, and follow your edits of the files."
    )
    if _agrees("Share them with the mesh?"):
        _run("tip", "import", ".", "--watch")
    return None


def _sync(root: Path) -> None:
    if not _is_mapped(root):
        return _tell("Skipped, since the repository is not mapped.")
    location = PoolLocation(root)
    if state.load(location).is_followed:
        return _tell("The node follows them already.")
    if not inputs.find(root, location.files()).names_any():
        return _tell("The repository has no lock file, list of requirements or environment.")
    _tell("With maps of the libraries too, an upgrade pauses the agents whose code it breaks.")
    if _agrees("Map the libraries that the code imports? Large ones take minutes."):
        _run("pack", "sync")
    return None


def _subscribe() -> None:
    with Client() as node:
        subjects = [each["text"] for each in node.subscriptions()]
    if subjects:
        return _tell(f"Your feed follows {some(subjects, SHOWN_NAMES)}.")
    _tell('Your feed shows the tips on subjects that you choose, such as "postgres migrations".')
    while subject := _ask("Give a subject, or press Enter to go on"):
        with _reporting_failure():
            _run("sub", "add", "--", subject, shown=f"sub add {shlex.quote(subject)}")
    return None


def _run(name: str, *arguments: str, shown: str = "") -> None:
    """Run a command as if it had been typed, and show it, so that the walk teaches the commands."""
    _announce(shown or shlex.join([name, *arguments]))
    parent, chosen = click.get_current_context().find_root(), load(name)
    parent.meta[WITHOUT_HINTS] = True  # The walk decides what comes next.
    with chosen.make_context(name, list(arguments), parent) as context:
        chosen.invoke(context)


def _announce(words: str) -> None:
    say(f"$ echo-node {words}", "cyan")


@contextmanager
def _reporting_failure() -> Iterator[None]:
    """One step's failure must not cost the others."""
    try:
        yield
    except (EchoError, OSError) as error:
        _tell(str(error), "yellow")
    except SystemExit as ending:  # The command has said why.
        if not ending.code:
            raise


def _tell(text: str, colour: str | None = None) -> None:
    width = shutil.get_terminal_size().columns - 1
    say(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False), colour)


def _ask(question: str) -> str:
    answer = str(click.prompt(question, default="", show_default=False)).strip()
    return "" if answer.lower() in REFUSALS else answer


def _agrees(question: str) -> bool:
    return click.confirm(printable(question), default=True)
