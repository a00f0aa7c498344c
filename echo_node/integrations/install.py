"""What `setup` asks of an integration: the edits that put echo-node in, or take it out again."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from echo_node import integrations
from echo_node.base.errors import EchoError
from echo_node.base.files import writing_durably
from echo_node.base.home import given_home
from echo_node.launch.program import own_command

OUR_HOOK = re.compile(rf"echo[-_]node'? hook ({'|'.join(integrations.NAMES)})\b")


class Edit(NamedTuple):
    path: Path
    before: str
    after: str
    is_program: bool = False
    caution: str | None = None  # What the person should know before agreeing to it.
    is_ours: bool = False  # The file holds nothing else, so it is deleted rather than left empty.


class Installer(ABC):
    title: str  # What people call the agent.
    afterwards = ""  # What is left for the person to do or know after `setup`.

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def edits(self, *, remove: bool) -> list[Edit]:
        """Read every file and write none, so that a malformed one leaves all of them untouched."""

    def is_installed(self) -> bool:
        """Say whether `setup` without an argument should offer it."""
        return False

    def is_outdated(self) -> bool:
        """Say whether the hooks that are wired are those of an earlier release."""
        return False

    def is_wired(self) -> bool | None:
        """Say whether the user's settings have our hook, or None if it is set up per repository."""
        return None

    def skills_folder(self, repository: Path | None) -> Path | None:
        """Say where it looks for the user's skills, or a repository's. Most share one place."""
        return (repository or Path.home()) / ".agents/skills"

    def hook_command(self) -> str:
        options = ["--home", home] if (home := own_home()) else []
        return shlex.join([*own_command("agent"), "hook", self.name, *options])


def installers() -> dict[str, Installer]:
    names = integrations.having("settings")
    return {name: integrations.load(name, "settings").Setup(name) for name in names}


def plan(agent: str, *, remove: bool) -> list[Edit]:
    return [edit for edit in installers()[agent].edits(remove=remove) if edit.before != edit.after]


def apply(agent: str, *, remove: bool) -> None:
    """It plans afresh, since the agent may have changed its settings while a person was asked."""
    for edit in plan(agent, remove=remove):
        if edit.is_ours and not edit.after:
            edit.path.unlink()
            with suppress(OSError):  # A skill has a folder of its own.
                edit.path.parent.rmdir()
        else:
            _rewrite(edit.path.resolve(), edit.after, is_program=edit.is_program)


def _rewrite(file: Path, text: str, *, is_program: bool) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    mode = file.stat().st_mode & 0o777 if file.exists() else 0o600
    with writing_durably(file, mode | 0o100 if is_program else mode) as output:
        output.write(text.encode())


def own_home() -> str | None:
    """Return the home that this shell sets, if any, since an agent will not have its variables.

    It is never a space's, since the hooks of the first home serve all of them.
    """
    return str(given_home().first().path) if os.environ.get("ECHO_NODE_HOME") else None


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.exists() else ""
    except UnicodeError:
        raise EchoError(f"{path} is not UTF-8, so nothing was changed. Save it as UTF-8.") from None
