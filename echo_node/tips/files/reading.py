"""Reading a file of tips into rows, whatever its encoding and format."""

import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from echo_node.base.errors import EchoError
from echo_node.base.printable import unfenced
from echo_node.tips.files import csv_rows, format_of, json_rows, markdown_rows
from echo_node.tips.files.rows import Entry, Rejection, Row

MAX_FILE_BYTES = 256 * 1024 * 1024

READERS: dict[str, Callable[[str], Iterable[Entry]]] = {
    "jsonl": json_rows.read_lines,
    "json": json_rows.read_document,
    "csv": csv_rows.read,
    "markdown": markdown_rows.read,
}
NOT_TEXT = (
    "This is not a text file, or is cut short. Save it as CSV, JSON or Markdown in UTF-8, "
    "or name its encoding with `--encoding`."
)
INACTIVE = "This tip was {} where it was exported. `--force` adds it anyway."


def kind_of(path: Path, text: str, kind: str | None = None) -> str:
    """Return a file's format: the one given, or else by its name, or else by its content."""
    if kind := kind or format_of(path):
        return kind
    if "\0" in text:
        raise EchoError(f"{path}: {NOT_TEXT}")
    if re.match(r'\s*(\{|\[\s*[]{"])', text):
        return "json"
    return "csv" if csv_rows.find_header(text.split("\n")) else "markdown"


def entries(path: Path, text: str, kind: str, force: bool = False) -> list[Entry]:
    try:
        text = text if kind == "markdown" else unfenced(text)
        items: list[Entry] = list(READERS[kind](text)) if text.strip() else []
    except EchoError as error:
        raise EchoError(f"{path}: {error}") from None
    for place, item in enumerate(items):
        if isinstance(item, Row) and item.inactive_state and not force:
            items[place] = Rejection(item.line, INACTIVE.format(item.inactive_state))
    return items


def text_of(path: Path, encoding: str | None = None) -> str:
    """A path of `-` is standard input."""
    with sys.stdin.buffer if path == Path("-") else path.open("rb") as file:
        raw = file.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        raise EchoError(
            f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Split it, and import each part."
        )
    try:
        # Bytes that do not decode are kept, so that only their rows are rejected.
        text = raw.decode(encoding or json.detect_encoding(raw), "surrogateescape")
    except UnicodeError:
        raise EchoError(f"{path}: {NOT_TEXT}") from None
    return re.sub(r"\r+\n|\r", "\n", text.removeprefix("\ufeff"))
