"""The callback by which long work reports its progress."""

from collections.abc import Callable, Collection, Iterator

# Its arguments are the name of the stage, the number of items done, and their total.
Progress = Callable[[str, int, int], None]

# With this variable set, a command reports its progress on stderr, for the TUI that runs it.
LINES_VARIABLE = "_ECHO_NODE_PROGRESS"
_SEPARATOR = "\x1e"  # No message has it, since control characters are printed as escapes.


def as_line(what: str, done: int, total: int) -> str:
    return _SEPARATOR.join(["", " ".join(what.split()), str(done), str(total)])


def from_line(line: str) -> tuple[str, int, int] | None:
    match line.split(_SEPARATOR):
        case ["", what, done, total] if done.isdecimal() and total.isdecimal():
            return what, int(done), int(total)
    return None


def quietly(what: str, done: int, total: int) -> None:
    """The `Progress` for work that nobody watches."""


def counting(items: Collection[str], what: str, progress: Progress) -> Iterator[str]:
    """Yield the items, and report before each how many are done."""
    for done, item in enumerate(items):
        progress(what, done, len(items))
        yield item
