"""One row of a file, whatever its format."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

from echo_node.control.views import Draft

# What people and other tools call each field. An earlier name wins over a later one.
NAMES = {
    "text": ("text", "tip", "lesson", "content", "body", "note", "rule", "memory"),
    "tags": ("tags", "tag", "labels"),
    "scope": ("scope",),
    "created": ("created",),
    "state": ("state",),
    "private": ("private",),
    "when_command": ("when_command",),
    "when_path": ("when_path",),
}
MAX_ROW_CHARACTERS = 100_000  # Far above a tip's own limit, which the node checks and explains.

TAG_SEPARATOR = re.compile("[,;|]")


class Row(NamedTuple):
    line: int
    draft: Draft
    inactive_state: str | None = None  # Where it was exported, if it was not in use there.


class Rejection(NamedTuple):
    line: int
    reason: str


class LeftOut(NamedTuple):
    """A part of a file that is no tip, and no mistake either."""

    line: int
    reason: str
    text: str  # Its start.


Entry = Row | Rejection | LeftOut


def plain_name(name: str) -> str:
    return name.strip().lower()


def to_row(line: int, value: object) -> Row | Rejection:
    """Make a row from a bare string, or from a mapping of field names to values."""
    if isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, Mapping):
        return Rejection(line, 'A row is a text, or an object such as {"text": "…", "tags": []}.')
    given = {plain_name(name): item for name, item in value.items()}
    found = {
        field: next((given[name] for name in names if name in given), None)
        for field, names in NAMES.items()
    }
    if not isinstance(found["text"], str):
        return Rejection(line, "The row has no `text`. Put the tip there, as a string.")
    draft = {
        "text": found["text"],
        "tags": _tags(found["tags"]),
        "scope": _scope(found["scope"]),
        "created": found["created"] if isinstance(found["created"], str) else "",
    }
    draft |= {key: _triggers(found[key]) for key in ("when_command", "when_path") if found[key]}
    if plain_name(str(found["private"])) in ("true", "yes", "1"):
        draft["private"] = True
    try:
        size = len(json.dumps(draft, ensure_ascii=False).encode().decode())
    except UnicodeEncodeError:
        return Rejection(line, "This is not UTF-8. Name the encoding, as in `--encoding cp1252`.")
    if size > MAX_ROW_CHARACTERS:
        return Rejection(line, f"The row is {size:,} characters long. Split it into short tips.")
    is_inactive = found["state"] in ("quarantined", "proposed", "discarded", "superseded")
    return Row(line, cast(Draft, draft), str(found["state"]) if is_inactive else None)


def _tags(value: object) -> object:
    if isinstance(value, str) and not isinstance(value := _embedded_json(value, "["), list):
        value = TAG_SEPARATOR.split(value)
    if isinstance(value, list):
        return [str(tag) if type(tag) is int else tag for tag in value]
    return value


def _triggers(value: object) -> object:
    """Accept a list, a list in JSON, or one trigger: a glob may hold any separator."""
    value = _embedded_json(value, "[") if isinstance(value, str) else value
    return [value] if isinstance(value, str) else value


def _scope(value: object) -> object:
    """Accept a scope only in the form that we export. Other tools use the word differently."""
    scope = _embedded_json(value, "{") if isinstance(value, str) else value
    return scope if isinstance(scope, dict) and "ids" in scope else None


def _embedded_json(text: str, opening: str) -> Any:
    if text.lstrip().startswith(opening):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
