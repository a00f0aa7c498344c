"""Turning what a person typed or imported into a tip that the protocol accepts."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from echo_node.base.clock import now_ms, parse_iso
from echo_node.base.errors import EchoError, SuspectTip
from echo_node.control.wording import BY_A_PERSON
from echo_node.protocol import limits
from echo_node.protocol.evidence import PERSON, Anchor, Claim, Evidence
from echo_node.protocol.payloads import Scope, Tip, Triggers
from echo_node.protocol.structs import read
from echo_node.protocol.wire import ProtocolError
from echo_node.screening.hostility import hostility_in, is_suspect, secret_in
from echo_node.tips.triggers import commands as command_triggers
from echo_node.tips.triggers import paths as path_triggers


class BadDraft(EchoError):
    """A draft that is refused. Its message must read well alone and after a line number."""


class SuspectDraft(SuspectTip, BadDraft):
    """A draft that is refused only because screening suspects it."""


@dataclass(frozen=True, slots=True)
class Candidate:
    tip: Tip
    created_ms: int | None = None
    # None leaves a tip as it is, and publishes a new one. Only False publishes a private tip.
    private: bool | None = None


def tidy(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadDraft("The text is not valid Unicode. Check how it is encoded.") from None
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text)).strip()


def read_draft(
    draft: Mapping[str, Any], scope: Scope | None, allow_suspect: bool = False
) -> Candidate:
    """Check a draft fully, so that it may be signed. `scope` applies unless it names its own."""
    candidate = read_proposal(draft, scope)
    if not (reason := hostility_in(candidate.tip.text)):
        return candidate
    if not is_suspect(candidate.tip.text):
        raise BadDraft(f"Every node would quarantine this tip. {reason} Take that out.")
    if not allow_suspect:
        raise SuspectDraft(reason)
    return replace(candidate, tip=replace(candidate.tip, suspect=True))


def read_proposal(draft: Mapping[str, Any], scope: Scope | None) -> Candidate:
    """Check a draft's form and refuse secrets, so that it may be stored for review."""
    text, tags = draft.get("text"), draft.get("tags") or []
    if not isinstance(text, str) or not (text := tidy(text)):
        raise BadDraft("The tip has no text. Write a sentence or two.")
    if (size := len(text.encode())) > limits.MAX_TEXT_BYTES:
        raise BadDraft(
            f"The tip is {size:,} bytes long, and the limit is {limits.MAX_TEXT_BYTES:,}. "
            "Split it into shorter ones."
        )
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise BadDraft('The tags must be a list of words, such as ["postgres", "ci"].')
    fields = {
        "text": text,
        "tags": [tag for tag in dict.fromkeys(map(tidy, tags)) if tag],
        "scope": draft.get("scope") or (scope and scope.fields()),
    }
    try:  # This limits the sizes, so it comes before the screening.
        tip = read(Tip, {"anchors": [], "evidence": []} | fields | _circumstances(draft))
    except (ProtocolError, UnicodeEncodeError) as error:
        raise BadDraft(f"The tip does not fit: {error}. Shorten or remove that part.") from None
    triggers = tip.triggers or Triggers()
    if reason := secret_in("\n".join([tip.text, *tip.tags, *triggers.commands, *triggers.paths])):
        raise BadDraft(f"The tip is refused. {reason} Take that out, or put a placeholder there.")
    for pattern in triggers.paths:
        if problem := path_triggers.problem_with(pattern):
            raise BadDraft(f"The glob {pattern!r} {problem}. Split it into simpler ones.")
    for words in triggers.commands:
        if not command_triggers.parse(words):
            raise BadDraft(f"{words!r} names no command. Give its first words, as `npm install`.")
    return Candidate(tip, _created(draft.get("created")), bool(draft.get("private")) or None)


def _circumstances(draft: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a tip's triggers and sources, as far as the draft states them."""
    commands, paths, sources = (
        None if draft.get(key) is None else _texts(draft[key], key)
        for key in ("when_command", "when_path", "sources")
    )
    triggers = {"commands": commands or [], "paths": paths or []}
    return {"triggers": None if commands is paths is None else triggers, "sources": sources}


def _texts(value: object, key: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise BadDraft(f"`{key}` must be a list of texts. Put its value in square brackets.")
    return [text for text in dict.fromkeys(map(tidy, value)) if text]


def draft_of(
    text: str, tags: Iterable[str], commands: Sequence[str] = (), paths: Sequence[str] = ()
) -> dict[str, Any]:
    """Make a draft. Without triggers, it leaves alone any that the same tip has already."""
    triggers = {"when_command": list(commands), "when_path": list(paths)}
    return {"text": text, "tags": list(tags), **(triggers if commands or paths else {})}


def _created(value: object) -> int | None:
    """Parse a draft's date. One that cannot be read is ignored, so that the tip is not lost."""
    try:
        return min(max(parse_iso(value), 0), now_ms()) if isinstance(value, str) else None
    except (ValueError, OverflowError):
        return None


def vouched(candidate: Candidate, anchors: tuple[Anchor, ...]) -> Candidate:
    """Add the anchors, and the evidence that a person wrote the tip."""
    word = Evidence("word", True, (Claim(BY_A_PERSON, PERSON),))
    return replace(candidate, tip=replace(candidate.tip, anchors=anchors, evidence=(word,)))


def canonical(scope: Scope, known: Sequence[Scope]) -> Scope:
    """Use the mesh's name for this repository, so that a shallow clone's tips get the same ids."""
    scope = scope.without_credentials()
    same = list(filter(scope.overlaps, map(Scope.without_credentials, known)))
    if not same or any(other.ids[0] == scope.ids[0] for other in same):
        return scope
    first = min(same, key=lambda other: other.ids)
    ids = tuple(dict.fromkeys([*first.ids, *scope.ids]))
    return Scope(first.name, ids[: limits.MAX_SCOPE_IDS])
