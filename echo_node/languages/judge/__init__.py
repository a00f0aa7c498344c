"""Judging a change of one symbol at the places that use it. The broker and `pack diff` share this.

A change breaks a use that was sound before and can be shown not to be now. What may break it, but
cannot be shown to, is told apart from that.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from echo_node.languages import facts, types
from echo_node.languages.facts import Arguments, Symbol, Usage
from echo_node.languages.interface import CallingRules
from echo_node.languages.judge import calls, demands, values
from echo_node.languages.judge.binding import extremes
from echo_node.languages.judge.faults import Context, Fault, doubted
from echo_node.languages.registry import language_of
from echo_node.languages.types import Glossary

Severity = Literal["none", "body", "compatible", "may_break", "breaking"]

_HOLDERS = frozenset({"field", "variable", "property"})
_HARMLESS_WORDS = frozenset(["const", "let", "var", "readonly", "final", "object"])
_NO_GLOSSARY = Glossary()


class Verdict(NamedTuple):
    severity: Severity
    reason: str = ""


class Uses(NamedTuple):
    """How some code uses a symbol, and how it uses the type that the symbol is a member of."""

    own: Sequence[Usage] = ()
    of_container: Sequence[Usage] = ()


def judge(
    path: str,
    old: Symbol | None,
    new: Symbol | None,
    uses: Uses | None = None,
    glossary: Glossary | None = None,
    *,
    is_renamed: bool = False,
) -> Verdict:
    """Judge a change in the file at `path` at these uses or, given none, at all that were sound."""
    language = language_of(path)
    rules = language.calling_rules if language else CallingRules()
    context = Context(rules, language.constructors if language else (), glossary or _NO_GLOSSARY)
    if new is None:
        return _verdict(list(_removal(uses, is_renamed)), "none") if old else Verdict("none")
    if old and (old.interface, old.body) == (new.interface, new.body):
        return Verdict("none")
    faults = list(demands.faults(old, new, uses and uses.of_container, context))
    if old is None or (uses and not uses.own):
        return _verdict(faults, "none")
    if (old.public and not new.public) or facts.UNNAMED in set(new.traits) - set(old.traits):
        faults += _hidden(new, uses)
    if _is_only_respelt(old, new, context):
        is_same = old.body == new.body or facts.ALIAS in new.traits
        return _verdict(faults, "none" if is_same else "body")
    for usage in uses.own if uses else _typical(old):
        faults += _faults(old, new, usage, context)
    return _verdict(faults, _if_sound(old, new, uses))


def _verdict(faults: Sequence[Fault], otherwise: Severity) -> Verdict:
    certain = [fault for fault in faults if fault.is_certain]
    reason = "; ".join(dict.fromkeys(fault.reason for fault in certain or faults if fault.reason))
    return Verdict("breaking" if certain else "may_break" if faults else otherwise, reason)


def _removal(uses: Uses | None, is_renamed: bool) -> Iterator[Fault]:
    for usage in uses.own if uses else [Usage()]:
        if "override" in usage.ways:
            yield Fault("nothing calls your override of it now", is_certain=is_renamed)
        else:  # Another file may define what a prototype still promises.
            yield Fault("", is_certain="indirect" not in usage.ways)


def _hidden(new: Symbol, uses: Uses | None) -> Iterator[Fault]:
    usages = uses.own if uses else [Usage()]
    if outside := [usage for usage in usages if "local" not in usage.ways]:
        if not new.public:
            yield Fault("it is no longer public")
        elif not any("renamed" in usage.ways for usage in outside):
            yield Fault("it is no longer exported under its name")


def _is_only_respelt(old: Symbol, new: Symbol, context: Context) -> bool:
    """Whether the interfaces differ in nothing, or only in how their types are written."""
    is_alias = facts.ALIAS in old.traits and facts.ALIAS in new.traits
    # A struct's implied constructor is no part of its interface hash.
    is_rebuilt = old.kind == "struct" and old.calls and new.calls and old.calls != new.calls
    if old.interface == new.interface and not (is_alias or is_rebuilt):
        return True
    if not (is_alias or (old.untyped and old.untyped == new.untyped)):
        return False
    before, after = context.reader(), context.reader()
    return list(map(before, types.written_in(old))) == list(map(after, types.written_in(new)))


def _if_sound(old: Symbol, new: Symbol, uses: Uses | None) -> Severity:
    """A record's fields are part of its interface only for those who construct it."""
    is_same_header = (old.signature, old.traits) == (new.signature, new.traits)
    if uses and new.kind in facts.TYPES and is_same_header and not any(u.calls for u in uses.own):
        return "none" if old.body == new.body else "body"
    return "compatible"


def _typical(old: Symbol) -> list[Usage]:
    """Return uses that between them rely on all that a symbol promises."""
    if old.kind in _HOLDERS:
        return [Usage(ways=("operate",)), Usage(ways=("write",))]
    shapes = tuple(shape for call in old.calls for shape in extremes(call))
    ways = ("await",) * any(map(values.is_async, old.calls)) + ("keep", "operate", "mutate")
    return [Usage(shapes or (Arguments(),) * (old.kind == "class"), ways)]


def _faults(old: Symbol, new: Symbol, usage: Usage, context: Context) -> Iterator[Fault]:
    if "import" in usage.ways or "indirect" in usage.ways:
        return
    is_alias = facts.ALIAS in old.traits and facts.ALIAS in new.traits
    if is_alias or (old.kind in _HOLDERS and new.kind in _HOLDERS):
        yield from values.faults(old, new, usage, context)
        if old.kind == new.kind == "field" and old.calls and new.calls:  # An enum's case.
            yield from calls.faults(old, new, usage, context)
    elif (fault := _change_of_kind(old, new, usage)) is not None:
        yield fault
    elif old.calls and new.calls:
        yield from calls.faults(old, new, usage, context)
        if not (usage.calls or usage.overrides or new.kind in facts.TYPES):  # It is passed on.
            yield from doubted(calls.faults(old, new, _typical(old)[0], context))
    if old.kind in facts.TYPES and new.kind in facts.TYPES:
        if "mutate" in usage.ways and facts.READONLY in set(new.traits) - set(old.traits):
            yield Fault("its fields can no longer be assigned to")
        name = facts.last_name(new.name)
        kept = {old.kind, facts.last_name(old.name), *context.glossary.ancestors.get(name, ())}
        if lost := sorted(_words(old.signature) - _words(new.signature) - kept):
            yield Fault(f"it lost {', '.join(f'`{word}`' for word in lost)}", is_certain=False)


def _change_of_kind(old: Symbol, new: Symbol, usage: Usage) -> Fault | None:
    kinds, is_called = {old.kind, new.kind}, bool(usage.calls) or "call" in usage.ways
    if len(kinds) == 1 or kinds <= facts.CALLABLES:
        return None
    if new.kind == "reexport":
        return Fault("it now comes from somewhere that the pool cannot see into", is_certain=False)
    reason = f"it was a {old.kind} and is a {new.kind}"
    if kinds <= {*facts.TYPES, "type"}:
        is_lost = is_called and new.kind in ("interface", "type")
        return Fault(reason) if is_lost else None
    if new.kind == "method" and old.kind in ("field", "property"):
        # One that held a function can be called or passed on as before.
        is_value = old.kind == "property" or {"operate", "test", "write"}.intersection(usage.ways)
        return Fault(reason, is_certain=bool(is_value) and not is_called)
    is_certain = (new.kind == "property" and is_called) or (usage.heirs and new.kind == "function")
    return Fault(reason, is_certain=bool(is_certain))


def _words(signature: str) -> set[str]:
    return set(re.findall(r"\w+", signature)) - _HARMLESS_WORDS
