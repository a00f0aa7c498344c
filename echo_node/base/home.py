"""The home: the folder that holds a node's state, and the lock that keeps a second node out.

The first home can hold further ones, its spaces, and a repository's space decides which is used.
Every command imports this module, so it imports little.
"""

import fcntl
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from echo_node.base import assignments
from echo_node.base.assignments import DEFAULT
from echo_node.base.errors import EchoError

MAX_SOCKET_PATH_BYTES = 100  # macOS allows 104, Linux 108.
LOCK_PATIENCE_S = 1.0
LOOPBACK_VARIABLE = "ECHO_NODE_LOOPBACK"
HOME_VARIABLE = "ECHO_NODE_HOME"
SPACE_VARIABLE = "ECHO_NODE_SPACE"
SPACE_NAME = r"[a-z0-9][a-z0-9_-]{0,31}"

# The same folders as platformdirs gives, which is too slow for hooks to import.
_USUAL_DATA = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"


def loopback_only(environment: Mapping[str, str] = os.environ) -> bool:
    return environment.get(LOOPBACK_VARIABLE, "").lower() not in ("", "0", "false", "no")


def _data_folder() -> str:
    moved = "" if sys.platform == "darwin" else os.environ.get("XDG_DATA_HOME", "").strip()
    return moved or _USUAL_DATA


def usual_home() -> "Home":
    return Home(f"{_data_folder()}/echo-node")


def given_home() -> "Home":
    """Return the home that the environment names, before any space is chosen."""
    path = os.environ.get(HOME_VARIABLE)
    home = Home(path) if path else usual_home()
    real = Home(os.path.realpath(home.path))  # A link to a space is that space.
    return real if home.space == DEFAULT != real.space else home


def chosen_home() -> "Home | None":
    """Return the home of the space that `--space` or the environment insists on, if any."""
    given = given_home()
    if name := os.environ.get(SPACE_VARIABLE):
        return given.named(name)
    return None if given.space == DEFAULT else given


def home_for(folder: str | os.PathLike[str] = ".") -> "Home":
    return chosen_home() or given_home().around(Path(folder))


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """Without a path, it is the home of the space that applies to this process."""
        self.path: Path = Path(path).expanduser().absolute() if path else home_for().path
        self.key = self.path / "key"
        self.config = self.path / "config.toml"
        self.channel_tokens = self.path / "channels.env"
        self.database = self.path / "node.db"
        self.log = self.path / "node.log"
        self.stderr = self.path / "node.stderr"
        self.packs = self.path / "packs"
        self.skills = self.path / "skills"  # The bundles of those that the mesh offers.
        self.mapped = self.path / "mapped"  # Packs that were made of installed dependencies.
        self.collections = self.path / "collections"  # The files of their packs and skills.
        self.adapters = self.path / "adapters"  # What `twin train` has made.
        self.repositories = self.path / "repositories"
        self.socket = self.path / "control.sock"
        self.frozen = self.path / "frozen"  # A hook makes it if the node does not answer.
        self.restoring = self.path / "restoring"  # Exists while a restore is half done.
        self.welcome_due = self.path / "welcome-due"  # The first run has not reached a question.
        self.lock_file = self.path / "lock"
        self.spaces = self.path / "spaces"
        self.assignments = self.path / "spaces.json"
        self.space_mark = self.path / "is-space"  # Tells a space from any other folder.

    @property
    def space(self) -> str:
        is_space = self.path.parent.name == self.spaces.name and os.path.lexists(self.space_mark)
        return self.path.name if is_space else DEFAULT

    def first(self) -> "Home":
        return self if self.space == DEFAULT else Home(self.path.parents[1])

    def has_spaces(self) -> bool:
        first = self.first()
        return os.path.lexists(first.assignments) or len(first.all()) > 1

    def all(self) -> "list[Home]":
        """Return the first home, and then its spaces."""
        first = self.first()
        folders = sorted(first.spaces.glob("[!.]*")) if os.path.lexists(first.spaces) else []
        return [first, *(home for home in map(Home, folders) if home.space != DEFAULT)]

    def named(self, space: str) -> "Home":
        first = self.first()
        if space == DEFAULT:
            return first
        if re.fullmatch(SPACE_NAME, space) and (home := Home(first.spaces / space)).space == space:
            return home
        names = ", ".join(each.space for each in self.all())
        raise EchoError(
            f"There is no space {space!r} in {first.path}, which has: {names}. "
            "`echo-node space add NAME` makes one."
        )

    def assignment(self, folder: Path) -> assignments.Assignment | None:
        if not self.has_spaces():
            return None
        try:
            folder = folder.absolute()
        except FileNotFoundError:
            raise EchoError(
                "The working folder is gone, so its space is not known. Change to another."
            ) from None
        return assignments.find(assignments.read(self.first().assignments), folder)

    def around(self, folder: Path) -> "Home":
        """Return the home of a folder's space. If that is in doubt, no other stands in for it."""
        if not (found := self.assignment(folder)):
            return self.first()
        try:
            return self.named(found.space)
        except EchoError:
            raise EchoError(
                f"{found.path} is assigned to the space {found.space}, which no longer exists. "
                "Restore that space, or choose another there with `echo-node space use NAME`."
            ) from None

    def variables(self) -> dict[str, str]:
        """Return the environment that keeps a process to this home, wherever it runs."""
        return {HOME_VARIABLE: str(self.path), SPACE_VARIABLE: self.space}

    def command(self, words: str) -> str:
        """Quote a command for a message, in a form that reaches this home from any folder."""
        return f"`echo-node {f'--space {self.space} ' * self.has_spaces()}{words}`"

    def is_usual(self) -> bool:
        return self.path.resolve() == Path(_USUAL_DATA, "echo-node").expanduser().resolve()

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            raise EchoError(
                f"Cannot use {self.path} as the home: {error.strerror}. "
                "Set ECHO_NODE_HOME to a folder that you own."
            ) from error

    def lock(self) -> int:
        """Hold the home until the returned descriptor is closed or this process has ended."""
        self.create()
        descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + LOCK_PATIENCE_S  # `owner` holds the lock for an instant.
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise EchoError(
                    f"A node is already running on {self.path} (process {self.owner()}). Stop "
                    f"it with {self.command('down')}, or give this one its own ECHO_NODE_HOME."
                )
            time.sleep(0.05)
        os.ftruncate(descriptor, 0)
        os.write(descriptor, b"%d\n" % os.getpid())
        return descriptor

    @contextmanager
    def held(self) -> Iterator[None]:
        descriptor = self.lock()
        try:
            yield
        finally:
            os.close(descriptor)

    def owner(self) -> int | None:
        """Return the id of the process that holds the home's lock, if any does."""
        try:
            with self.lock_file.open() as file:
                if _try_lock(file.fileno(), fcntl.LOCK_SH):
                    return None
                return int(file.read() or 0) or None
        except (FileNotFoundError, NotADirectoryError):
            return None

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """Yield a name for the control socket that is short enough to bind or connect to."""
        if len(os.fsencode(self.socket)) <= MAX_SOCKET_PATH_BYTES:
            yield str(self.socket)
            return
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(dir="/tmp") as folder:  # TMPDIR may be too long itself.
            link = Path(folder, "home")
            link.symlink_to(self.path)
            yield str(link / self.socket.name)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
