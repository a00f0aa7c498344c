"""The built-in nodes. Each returns a record, with its main result in the field `content`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from echo_node.base.errors import EchoError
from echo_node.control import pool_views
from echo_node.languages import paths
from echo_node.llm.model import is_configured
from echo_node.llm.summaries import Summariser
from echo_node.pool.overlays import inferred, structure
from echo_node.pool.query import impact, provenance, synopses, targets
from echo_node.pool.query.sampling.question import Question, deconstruct
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import SOURCE, SUMMARY, split_key
from echo_node.script.session import ScriptSession
from echo_node.script.values import MAX_SIZE, Value, content_of, text_of

Arguments = Mapping[str, Value]
Result = dict[str, Value]

MAX_REFRESHED = 3


def _typed(arguments: Arguments, key: str, form: Any, wanted: str, default: Any = None) -> Any:
    value = content_of(arguments.get(key))
    if value is None and default is not None:
        return default
    try:
        return msgspec.convert(value, form)
    except msgspec.ValidationError:
        raise EchoError(f"Expected {wanted} as {key}.") from None


def _whole(arguments: Arguments, key: str, most: int, default: int) -> int:
    form = Annotated[float, Meta(ge=1, le=most)]
    return int(_typed(arguments, key, form, f"a number from 1 to {most:,}", default))


def _question(arguments: Arguments) -> Question:
    """Read the argument QUERY_ANALYSIS, which is plain text or what `deconstruct_query` made."""
    value = content_of(arguments.get("QUERY_ANALYSIS", ""))
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        value = value["text"]
    if not isinstance(value, str):
        raise EchoError("Expected text, or what deconstruct_query made, as QUERY_ANALYSIS.")
    return deconstruct(value)


def _candidates(arguments: Arguments) -> list[pool_views.Item]:
    wanted = "what context_discovery found"
    items = list(_typed(arguments, "INPUT_CANDIDATES", list[pool_views.Item], wanted))
    for item in items:
        names = item["path"] + (item["symbol"] or "")
        if len(item["lines"] or "..") != 2 or not names.isprintable():
            raise EchoError(f"Expected {wanted} as INPUT_CANDIDATES.")
    return items


def _target(arguments: Arguments) -> str:
    """Read the argument TARGET, which is text or a record with a path, such as a passage."""
    value = arguments["TARGET"]
    if isinstance(value, dict) and "path" in value:
        return str(Target(text_of(value["path"]), text_of(value.get("symbol") or "")))
    return text_of(value)


def deconstruct_query(session: ScriptSession, arguments: Arguments) -> Result:
    return {"content": deconstruct(text_of(arguments["INPUT_QUERY"]))._asdict()}


def context_discovery(session: ScriptSession, arguments: Arguments) -> Result:
    found, room = [], MAX_SIZE // 2
    for item in session.sampler.discover(_question(arguments)):
        if len(item["text"]) <= room and not paths.holds_secrets(item["path"]):
            found.append(item)
            room -= len(item["text"])
    return {"content": found}


def compose_optimal_context(session: ScriptSession, arguments: Arguments) -> Result:
    budget = _whole(arguments, "TOKEN_BUDGET", 10**6, session.budget)
    tips = _typed(arguments, "TIPS", list[pool_views.QuotedTip], "what search_tips found", [])
    context = session.sampler.compose(_question(arguments), _candidates(arguments), budget, tips)
    blocks: list[str] = []

    def quote(heading: str, text: str, **source: Value) -> None:
        blocks.append(f"[{len(blocks) + 1}] {heading}\n{text}")
        session.quoted[blocks[-1]] = {"number": len(blocks), **source}

    for item in context["items"]:
        _note_source(session, item)
        heading = str(Target(item["path"], item["symbol"])) + " (from a pack)" * ("pack" in item)
        heading += " (an inferred name)" * ("inferred" in item)
        source = {key: item.get(key) for key in ("path", "symbol", "lines", "hash")}
        is_inferred = item["reached"] == inferred.SUMMARIES or "inferred" in item
        quote(heading, item["text"], **source, inferred=is_inferred)
    for tip in context["tips"]:
        quote(f"A tip from {tip['author_name']}", tip["text"], tip=tip["id"])
    return {"content": "\n\n".join(blocks), **context}


def _note_source(session: ScriptSession, item: pool_views.Item) -> None:
    with suppress(ValueError):
        for key in session.elements.store.elements_with(bytes.fromhex(item["hash"])):
            if split_key(key)[1].endswith(item["path"]):
                session.reading().note(key)


def refresh_summaries(session: ScriptSession, arguments: Arguments) -> Result:
    files = dict.fromkeys(item["path"] for item in _candidates(arguments))
    found = (inferred.summary_view(session.elements, path) for path in list(files)[:MAX_REFRESHED])
    stale = [each["path"] for each in found if each and each["stale"]]
    if not (stale and is_configured(session.config)):
        return {"content": []}
    Summariser(session.writable_pool(), session.model, session.definitions).refresh(stale)
    return {"content": stale}


def look_up(session: ScriptSession, arguments: Arguments) -> Result:
    elements, reading, written = session.elements, session.reading(), _target(arguments)
    is_key = written.isprintable() and elements.store.hash_of(written)
    if is_key and (shown := provenance.show_object(elements, written)):
        key, text = written, shown["text"]
    else:
        target = targets.find(elements, written)
        shown = provenance.show(elements, target)
        key = (SUMMARY if target.is_folder else SOURCE).key(target.path)
        text = (not target.symbol and elements.text(target.path)) or shown["text"]
    if paths.holds_secrets(shown["path"]):
        raise EchoError(
            f"{shown['path']} is the kind of file that holds secrets. No script reads it."
        )
    reading.note(key)
    place = {"path": shown["path"], "symbol": shown["symbol"], "hash": shown["hash"]}
    known = {"summary": synopses.text(elements, shown["path"]), "facts": shown["facts"]}
    return {"content": text, **place, **known}


def blast_radius(session: ScriptSession, arguments: Arguments) -> Result:
    guesses = structure.symbols(session.elements)
    target = targets.find(session.elements, _target(arguments), inferred=guesses)
    found = impact.blast_radius(session.elements, target, _whole(arguments, "DEPTH", 100, 3))
    return {
        "content": found["affected"],
        "possible": found["possible"],
        "tests": found["tests"],
        "more": found["more"],
    }


def search_tips(session: ScriptSession, arguments: Arguments) -> Result:
    text, count = text_of(arguments["INPUT_QUERY"]), _whole(arguments, "COUNT", 50, 3)
    found = session.host.relevant_tips(text, count)
    session.has_read_tips |= bool(found)
    return {"content": found}


def propose_tip(session: ScriptSession, arguments: Arguments) -> Result:
    tags = _typed(arguments, "TAGS", list[str], "a list of words", [])
    tags = [*tags, "inferred"] if session.inferred_by else tags
    tip = session.host.propose_tip(text_of(arguments["TEXT"]), tags)
    return {"content": tip["text"], "id": tip["id"], "state": tip["state"]}


BUILTINS: dict[str, Callable[[ScriptSession, Arguments], Result]] = {
    builtin.__name__: builtin
    for builtin in (
        *(deconstruct_query, context_discovery, compose_optimal_context, refresh_summaries),
        *(look_up, blast_radius, search_tips, propose_tip),
    )
}
