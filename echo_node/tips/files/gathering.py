"""Reading all that one import takes in: a file or a folder's rule files, and what they include."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from msgspec import Struct

from echo_node.base.errors import EchoError
from echo_node.base.git import git, git_fields, worktree_around
from echo_node.tips.files import claude_memory, front_matter, markdown_rows, places, reading
from echo_node.tips.files.includes import MAX_HOPS, includes_in
from echo_node.tips.files.rows import Entry, LeftOut, Rejection, Row

MAX_FILE_BYTES = 4 << 20
MAX_FILES = 1000
MAX_RULES = 5000  # They are signed in one transaction.
MAX_SEARCHED_FOLDERS = 10_000  # Outside a repository, where Git cannot list the files.

_INCLUDED_SUFFIXES = (".md", ".markdown", ".mdc", ".txt")
_CONFLICT = re.compile(r"^<{7} .*\n(?:.*\n)*?>{7} ", re.MULTILINE)
_ADD_ONLY = "`--no-sync` adds the tips of a single file, whatever its size."


class Target(Struct, frozen=True):
    """A file or a folder to import, and how to read it."""

    path: str
    repo: str | None = None  # A folder in the repository that the tips are for.
    kind: str | None = None
    encoding: str | None = None
    memory: bool = False  # It is Claude Code's memory.
    private: bool = False


@dataclass(slots=True)
class Gathered:
    root: Path | None
    files: dict[str, Path] = field(default_factory=dict)  # By source.
    entries: list[tuple[str, Entry]] = field(default_factory=list)  # Each with its source.
    # Whatever could change the result by changing: files, missing includes, and folders.
    looked_at: set[Path] = field(default_factory=set)


def gather(target: Target, *, force: bool = False, unattended: bool = False) -> Gathered:
    """If `unattended`, a link may not lead out of the repository, as a pull could make it do."""
    return _Gatherer(target, force).gather(unattended)


class _Gatherer:
    def __init__(self, target: Target, force: bool) -> None:
        self._target, self._force = target, force
        self._path = path = Path(target.path)
        self._root = worktree_around(Path(target.repo).resolve()) if target.repo else None
        self._checkout = worktree_around(path.parent.resolve() / path.name)
        self._boundary = self._checkout or (path if path.is_dir() else path.parent).resolve()
        self._found = Gathered(self._root, looked_at={path})
        self._done: set[tuple[Path, tuple[str, ...]]] = set()

    def gather(self, unattended: bool) -> Gathered:
        if self._path.is_dir():
            for file in self._rule_files():
                self._found.looked_at |= {file, file.parent}
                if self._is_outside(file):
                    self._note(file, LeftOut(1, "a link to a file elsewhere", file.name))
                else:
                    self._read(file, "markdown")
        elif self._path.is_file():
            if unattended and self._checkout and self._is_outside(self._path):
                raise EchoError(f"{self._path} leads out of its repository. Watch its target.")
            self._read(self._path, self._target.kind)
        if sum(isinstance(entry, Row) for _, entry in self._found.entries) > MAX_RULES:
            raise EchoError(f"{self._path} has over {MAX_RULES:,} tips. {_ADD_ONLY}")
        return self._found

    def _rule_files(self) -> list[Path]:
        folder = self._path.resolve()
        if self._target.memory:
            return sorted(filter(Path.is_file, folder.glob("*.md")))
        if self._checkout:
            names = git_fields(folder, "ls-files", "-coz", "--exclude-standard", check=True)
        else:
            walked = list(islice(os.walk(folder), MAX_SEARCHED_FOLDERS + 1))
            if len(walked) > MAX_SEARCHED_FOLDERS:
                raise EchoError(f"{folder} is too large to search. Name a folder or a file in it.")
            names = [f"{parent}/{name}" for parent, _, files in walked for name in files]
        files = {folder / name for name in names if places.is_rule_file(str(folder / name))}
        return sorted(filter(Path.is_file, files), key=lambda file: (len(file.parts), file))

    def _is_outside(self, file: Path) -> bool:
        return not file.resolve().is_relative_to(self._boundary)

    def _source(self, file: Path) -> str:
        return places.source_of(file, self._root)

    def _note(self, file: Path, *entries: Entry) -> None:
        source = self._source(file)
        self._found.entries += ((source, entry) for entry in entries)

    def _read(
        self, named: Path, kind: str | None, inherited: tuple[str, ...] = (), hops: int = 0
    ) -> None:
        file, place = named.resolve(), named.parent.resolve() / named.name
        is_ours = self._root is not None and place.is_relative_to(self._root)
        name = self._source(place) if is_ours else place.name
        if (key := (file, places.paths_for(name, ()) or inherited)) in self._done:
            return
        self._done.add(key)
        self._found.files[self._source(file)] = file
        self._found.looked_at.add(file)
        if len(self._found.files) > MAX_FILES:
            raise EchoError(f"{self._path} leads to over {MAX_FILES:,} files. Name a part of it.")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise EchoError(f"{file} is over {MAX_FILE_BYTES >> 20} MiB. {_ADD_ONLY}")
        text = reading.text_of(file, self._target.encoding)
        kind = reading.kind_of(named, text, kind)
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            self._note(file, Rejection(line, "A merge conflict starts here. Resolve it first."))
        elif self._target.memory:
            self._note(file, *claude_memory.read(text))
        elif kind != "markdown":
            self._note(file, *reading.entries(named, text, kind, self._force))
        else:
            self._note(file, *markdown_rows.read(text, name, inherited))
            front, body = front_matter.split(text)
            paths = places.paths_for(name, front.globs) or inherited
            for included in self._included(file, body, hops):
                self._read(included, "markdown", paths, hops + 1)

    def _included(self, file: Path, text: str, hops: int) -> Iterator[Path]:
        for line, name in includes_in(text):
            choices = [file.parent / Path(name).expanduser(), self._boundary / name]
            self._found.looked_at.update(choices)
            included = next(filter(os.path.isfile, choices), None)
            if reason := self._refusal(included or choices[0], hops):
                self._note(file, LeftOut(line, f"an include {reason}", f"@{name}"))
            elif included:
                yield included

    def _refusal(self, included: Path, hops: int) -> str | None:
        if included.suffix.lower() not in _INCLUDED_SUFFIXES:
            return "that is not Markdown"
        if self._is_outside(included):
            return f"from outside the {'repository' if self._checkout else 'folder'}"
        if not os.path.isfile(included):  # noqa: PTH113
            return "that is missing"
        if (real := included.resolve()).suffix.lower() not in _INCLUDED_SUFFIXES:
            return "that is not Markdown"
        if self._checkout and git(self._checkout, "check-ignore", "--", str(real)):
            return "that Git ignores"
        is_new = real not in self._found.files.values()
        return f"more than {MAX_HOPS} deep" if hops == MAX_HOPS and is_new else None
