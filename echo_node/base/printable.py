"""Making untrusted text safe for a terminal, and formatting counts and sizes."""

import re
from collections.abc import Sequence

# C0 and C1 controls, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_FENCED = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)


def printable(text: str) -> str:
    """Show control characters as escapes such as `\\x1b`. Line breaks stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", "    "))


def one_line(text: str, width: int | None = None) -> str:
    line = printable(re.sub(r"[ \t\r\n]+", " ", text).strip(" "))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON and arguments can carry but UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()


def unfenced(text: str) -> str:
    """Remove the code fence that a chat puts around a file. Lines keep their numbers."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int) -> str:
    """List the first few names, and count the rest."""
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return one_line(", ".join(names[:most]), 2000) + more


def sized(count: float) -> str:
    """Format a number of bytes, as in `12 MB`."""
    for unit in ("B", "KB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"
