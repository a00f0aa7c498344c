"""Having systemd or launchd start a home's node at login, and again after a crash.

The unit or plist file is the only record that a home has a service, and its name follows from the
home's path. Neither supervisor restarts a node that has exited with status 0.
"""

import hashlib
import os
import plistlib
import re
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple
from xml.parsers.expat import ExpatError

from echo_node.base.errors import EchoError
from echo_node.base.files import write_durably
from echo_node.base.home import Home
from echo_node.launch.polling import polls

COMMAND_TIMEOUT_S = 60
RETRY_S = 10
STOP_TIMEOUT_S = 30
RELEASE_TIMEOUT_S = 15

# systemd refuses a quote or a backslash in a program's path, so such a program runs through sh.
_PLAIN_PATH = re.compile(r"[\w/. -]+")
_THROUGH_SHELL = ["/bin/sh", "-c", 'exec "$@"', "sh"]


class Job(NamedTuple):
    command: Sequence[str]
    environment: Mapping[str, str]


class Supervisor(ABC):
    name: ClassVar[str]
    program: ClassVar[str]
    checker: ClassVar[tuple[str, ...]]  # The command that judges a definition's file.
    cure: ClassVar[str]
    file: Path  # The service's definition.

    def __init__(self, home: Home) -> None:
        self._home = home
        self.label = "echo-node"
        if not home.is_usual():
            self.label += f"-{hashlib.sha256(bytes(home.path.resolve())).hexdigest()[:8]}"

    @abstractmethod
    def definition(self, job: Job) -> bytes: ...

    @abstractmethod
    def _read(self, definition: bytes) -> Job: ...

    @abstractmethod
    def _enable(self) -> None: ...

    @abstractmethod
    def require_session(self) -> None:
        """Raise `EchoError` unless this user's supervisor answers."""

    @abstractmethod
    def start(self) -> None:
        """Start the node, without waiting until it is ready."""

    @abstractmethod
    def stop(self) -> None:
        """Stop the node until `start` or the next login. This may return before it has ended."""

    @abstractmethod
    def pid(self) -> int | None: ...

    def install(self, job: Job) -> None:
        if not "".join([*job.command, *job.environment.values()]).isprintable():
            raise EchoError("A service cannot hold a path with a control character. Rename it.")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        write_durably(self.file, self.definition(job))
        self._enable()

    def uninstall(self) -> None:
        self.file.unlink()

    def job(self) -> Job:
        try:
            return self._read(self.file.read_bytes())
        except (ValueError, LookupError, TypeError, ExpatError):
            raise EchoError(
                f"{self.file} cannot be read. `echo-node service install` writes it anew."
            ) from None

    def _ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=COMMAND_TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise EchoError(f"{self.program} did not run: {error}. {self.cure}") from None

    def _tell(self, *arguments: str) -> None:
        if (done := self._ask(*arguments)).returncode:
            reason = done.stderr.strip().partition("\n")[0].rstrip(".") or done.returncode
            raise EchoError(f"`{shlex.join(done.args)}` failed: {reason}. {self.cure}")


class Systemd(Supervisor):
    name = "systemd"
    program = "systemctl"
    checker = "systemd-analyze", "verify"
    cure = (
        "A service needs systemd's user session: log in directly, not through su or sudo. "
        "Where there is none, use `echo-node up`, after `service uninstall` if one is installed."
    )

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        self.file = Path(folder, "systemd/user", f"{self.label}.service")

    def definition(self, job: Job) -> bytes:
        command = job.command
        if not _PLAIN_PATH.fullmatch(command[0]):
            command = [*_THROUGH_SHELL, *command]
        lines = [
            "# Written by `echo-node service install`. Add settings with `systemctl --user edit`.",
            "[Unit]",
            "Description=echo-node",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            "Type=exec",
            f"ExecStart={' '.join(map(_quoted, command)).replace('$', '$$')}",
            *(f"Environment={_quoted('='.join(pair))}" for pair in job.environment.items()),
            f"StandardError=append:{str(self._home.stderr).replace('%', '%%')}",
            "Restart=on-failure",
            f"RestartSec={RETRY_S}",
            "KillMode=mixed",  # The node ends its own workers.
            f"TimeoutStopSec={STOP_TIMEOUT_S}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def _read(self, definition: bytes) -> Job:
        def words(key: str) -> list[str]:
            values = re.findall(f"^{key}=(.*)", definition.decode(), re.MULTILINE)
            return shlex.split(" ".join(values).replace("%%", "%"))

        command = [word.replace("$$", "$") for word in words("ExecStart")]
        start = len(_THROUGH_SHELL)
        program, *arguments = command[start:] if command[:start] == _THROUGH_SHELL else command
        return Job([program, *arguments], dict(pair.split("=", 1) for pair in words("Environment")))

    def _enable(self) -> None:
        self._tell("--user", "daemon-reload")
        self._tell("--user", "enable", self.file.name)

    def uninstall(self) -> None:
        with suppress(EchoError):  # A service must be removable even where systemd does not answer.
            self._tell("--user", "disable", self.file.name)
        super().uninstall()
        with suppress(EchoError):
            self._tell("--user", "daemon-reload")

    def require_session(self) -> None:
        self._tell("--user", "show", "--property=Version")

    def start(self) -> None:
        self._tell("--user", "start", self.file.name)

    def stop(self) -> None:
        self._tell("--user", "stop", self.file.name)

    def pid(self) -> int | None:
        return _number(r"MainPID=(\d+)", self._ask("--user", "show", self.file.name).stdout)


class Launchd(Supervisor):
    name = "launchd"
    program = "launchctl"
    checker = "plutil", "-lint"
    cure = (
        "A service needs you logged in at this Mac's screen, and allowed under Login Items in "
        "System Settings. Or do without: `echo-node service uninstall`, then `echo-node up`."
    )

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.file = Path.home() / f"Library/LaunchAgents/{self.label}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.label}"

    def definition(self, job: Job) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.label,
                "ProgramArguments": list(job.command),
                "EnvironmentVariables": dict(job.environment),
                "StandardErrorPath": str(self._home.stderr),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": RETRY_S,
                "ExitTimeOut": STOP_TIMEOUT_S,
                "ProcessType": "Interactive",  # Other types are throttled, and hooks wait for us.
            }
        )

    def _read(self, definition: bytes) -> Job:
        found = plistlib.loads(definition)
        program, *arguments = found["ProgramArguments"]
        return Job([program, *arguments], found["EnvironmentVariables"])

    def _enable(self) -> None:
        self._tell("enable", self._target)

    def _is_loaded(self) -> bool:
        return not self._ask("print", self._target).returncode

    def require_session(self) -> None:
        self._tell("print", self._domain)

    def start(self) -> None:
        if self._is_loaded():
            self._tell("kickstart", self._target)
            return
        self.require_session()
        # For some seconds after a bootout, launchd refuses to load the same label.
        bootstrap = "bootstrap", self._domain, str(self.file)
        if all(self._ask(*bootstrap).returncode for _ in polls(RELEASE_TIMEOUT_S, 0.5)):
            self._tell(*bootstrap)

    def stop(self) -> None:
        """Unload the job, since launchd would restart a loaded one that had been failing."""
        self._ask("bootout", self._target)  # This reports an error while the job is ending.
        if all(self._is_loaded() for _ in polls(STOP_TIMEOUT_S + RELEASE_TIMEOUT_S, 0.1)):
            raise EchoError(f"launchd does not let go of {self._target}. Log out and in again.")

    def pid(self) -> int | None:
        return _number(r"pid = (\d+)", self._ask("print", self._target).stdout)


def _quoted(word: str) -> str:
    return '"{}"'.format(re.sub(r'([\\"])', r"\\\1", word).replace("%", "%%"))


def _number(line: str, text: str) -> int | None:
    found = re.search(rf"^\s*{line}$", text, re.MULTILINE)
    return int(found[1]) or None if found else None


KINDS = (Launchd, Systemd)


def installed(home: Home) -> Supervisor | None:
    return next((each for each in (kind(home) for kind in KINDS) if each.file.is_file()), None)


def available(home: Home) -> Supervisor:
    """Return the supervisor whose program comes first on PATH."""
    for folder in os.get_exec_path():
        for kind in KINDS:
            if shutil.which(kind.program, path=folder):
                return kind(home)
    raise EchoError(
        "This system has neither launchctl nor systemctl. Have its own supervisor run "
        "`echo-node run --quiet`, or start the node with `echo-node up`."
    )
