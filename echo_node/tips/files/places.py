"""Where rule files live, which paths each is for, and how a tip's `sources` name it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from echo_node.protocol.limits import MAX_TRIGGERS

# These apply to the folder that they are in, and the others to the folder around their dot folder.
_BY_NAME = r"(?:AGENTS?(?:\.override)?|CLAUDE|GEMINI)\.md|\.(?:cursor|windsurf|cline)rules"
_IN_DOT_FOLDER = (
    r"\.claude/(?:CLAUDE|AGENTS|rules/.+)\.md|\.(?:cursor|windsurf)/rules/.+\.mdc?"
    r"|\.clinerules/.+\.md|\.github/(?:copilot-instructions|instructions/.+\.instructions)\.md"
)
_RULE_FILE = re.compile(rf"(?P<folder>(?:[^/]*/)*?)(?:{_IN_DOT_FOLDER}|{_BY_NAME})")


def is_rule_file(name: str) -> bool:
    return bool(_RULE_FILE.fullmatch(name))


def folder_for(name: str) -> str:
    """Return the folder that a nested rule file is for, with its closing slash, or else ""."""
    return found["folder"] if (found := _RULE_FILE.fullmatch(name)) else ""


def paths_for(name: str, globs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the globs that a file's rules are for, from the repository's root. None: all files."""
    folder = folder_for(name)
    if not globs:
        return (f"{folder}**",) if folder else ()
    return tuple(within(folder, glob.removeprefix("./")) for glob in globs)


def within(folder: str, glob: str) -> str:
    if not folder or glob.startswith(folder):
        return glob
    return folder + (glob.lstrip("/") if "/" in glob else f"**/{glob}")


def fitted(globs: Iterable[str]) -> list[str]:
    """Drop repeats. If there are more than a tip can hold, join them in braces, a few to each."""
    unique = list(dict.fromkeys(globs))
    if len(unique) <= MAX_TRIGGERS:
        return unique
    groups = (unique[start::MAX_TRIGGERS] for start in range(MAX_TRIGGERS))
    anywhere = ([glob if "/" in glob else f"**/{glob}" for glob in group] for group in groups)
    return [group[0] if len(group) == 1 else f"{{{','.join(group)}}}" for group in anywhere]


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def is_claude_memory(folder: Path) -> bool:
    return folder.name == "memory" and folder.parent.parent.name == "projects"


def source_of(file: Path, root: Path | None) -> str:
    """Name a file whose links are resolved: from the repository's root, or else from the home."""
    if is_claude_memory(file.parent):  # Its project's name is a path, with the user's name in it.
        return f"~/.claude/projects/*/memory/{file.name}"
    if root and file.is_relative_to(root):
        return file.relative_to(root).as_posix()
    home = Path.home().resolve()
    return f"~/{file.relative_to(home)}" if file.is_relative_to(home) else str(file)


def is_shared(source: str) -> bool:
    """Say whether a source is the same file on every machine, as those of a repository are."""
    return not source.startswith(("~/", "/"))
