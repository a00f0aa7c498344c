"""Asking Git about a repository, without running anything that the repository names."""

import io
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from echo_node.base.errors import EchoError

GIT_TIMEOUT_S = 120
MAX_NAMED_PATHS = 200  # For more paths, we have Git list every file, to keep the command short.

# A node that a Git hook started has these set, and Git would prefer them to the folder.
_MISLEADING = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
)
_CAUTION = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")


def git(folder: Path, *arguments: str, check: bool = False, stdin: bytes = b"") -> bytes:
    """Run Git and return its output. If it fails, return b"", or with `check` raise an error."""
    with git_running(folder, *arguments, check=check, stdin=stdin) as finish:
        return finish()


@contextmanager
def git_running(
    folder: Path, *arguments: str, check: bool = False, stdin: bytes = b""
) -> Iterator[Callable[[], bytes]]:
    """Start Git, and yield a function that waits for it and returns what `git` would."""

    def finish() -> bytes:
        with _explained():
            output, errors = process.communicate(stdin, GIT_TIMEOUT_S)
        if process.returncode and check:
            raise EchoError(f"Git cannot read {folder}: {errors.decode(errors='replace').strip()}")
        return b"" if process.returncode else output

    environment = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    with _explained():
        process = subprocess.Popen(
            ["git", "-C", folder, *_CAUTION, *arguments],
            env=environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    with process:
        try:
            yield finish
        finally:
            process.kill()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EchoError(f"Git did not run: {error}. Check that PATH has it.") from error


def is_worktree(folder: Path) -> bool:
    """Say whether a folder is the top of a Git working tree, without running Git.

    An empty `.git` does not count. Codex's sandbox leaves one in /tmp, and in other folders.
    """
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")  # noqa: PTH113


def worktree_around(path: Path) -> Path | None:
    return next(filter(is_worktree, (path, *path.parents)), None)


def git_lines(folder: Path, *arguments: str) -> list[str]:
    return git(folder, *arguments).decode(errors="replace").splitlines()


def git_fields(folder: Path, *arguments: str, check: bool = False, stdin: bytes = b"") -> list[str]:
    return fields_of(git(folder, *arguments, check=check, stdin=stdin))


def fields_of(output: bytes) -> list[str]:
    """Return the fields that a command with `-z` prints. Names keep their bytes, as in `os`."""
    return os.fsdecode(output).split("\0")[:-1]


def blobs(folder: Path, names: Sequence[str]) -> list[bytes | None]:
    """Read files by names such as `HEAD:README.md`, without filters. A missing one gives None."""
    request = "".join(f"{name}\n" for name in names).encode()
    replies, found = io.BytesIO(git(folder, "cat-file", "--batch", stdin=request)), []
    for _ in names:
        head = re.fullmatch(rb"\w+ (\w+) (\d+)\n", replies.readline())
        content = replies.read(int(head[2]) + 1)[:-1] if head else None
        found.append(content if head and head[1] == b"blob" else None)
    return found


def left_out(folder: Path, missing: Collection[str]) -> set[str]:
    """Return those of the `missing` tracked files that a sparse checkout leaves out."""
    if not missing:
        return set()
    named = missing if len(missing) <= MAX_NAMED_PATHS else ()
    entries = git_fields(folder, "--literal-pathspecs", "ls-files", "-t", "-z", "--", *named)
    return {entry[2:] for entry in entries if entry.startswith("S ")}.intersection(missing)
