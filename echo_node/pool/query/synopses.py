"""The words in which people and agents are told what a file, a folder or a component is.

They are made on reading. The stored summaries keep their wording, since a pack is verified by
deriving its elements again, perhaps with another release.
"""

import re

from echo_node.base.printable import counted, some
from echo_node.base.text import first_sentence, squeeze
from echo_node.languages import facts, paths
from echo_node.languages.registry import is_test, language_of
from echo_node.pool.steps.components import UNLINKED
from echo_node.pool.steps.summaries import MAX_HEADLINE, MAX_LISTED, folder_subject, front_files
from echo_node.pool.store.elements import (
    COMPONENT,
    LISTING,
    OUTLINE,
    PLACE,
    SOURCE,
    SUMMARY,
    Elements,
    Summary,
)

MAX_NAMED = 4
SMALL_FOLDER = 4  # With no more files, a folder is described by what they define.
LEAST_WORDS = 2  # With fewer, a document's first paragraph is a label or a directive.

_DOCUMENT = re.compile(r"(?i).*\.(rst|adoc|org)|(readme|licen[cs]e|copying|changes)(\.txt)?")
_TITLE = re.compile(r"^[ =*]*([^\W\d_].*)", re.MULTILINE)


def text(elements: Elements, subject: str) -> str:
    """Describe a file with its symbols, or a `folder/` with its largest parts."""
    if not (summary := elements.get(SUMMARY, subject)):
        return ""
    if not subject.endswith("/"):
        outline, (_, *rest) = elements.get(OUTLINE, subject), summary.text.split("\n")
        if not outline or (language_of(subject) and _doc(outline)):
            return summary.text
        size = f"{outline.language}, {counted(outline.lines, 'line')}."
        return "\n".join([f"{size} {purpose(elements, subject)}".strip(), *rest])
    languages = ", ".join(name for name, _ in summary.languages)
    head = f"{counted(summary.files, 'file')} ({languages}). {purpose(elements, subject)}"
    parts = _parts(elements, subject)
    told = {name: headline(elements, _child(subject, name)) for name in parts[:MAX_LISTED]}
    lines = [f"- {name}: {words}" for name, words in told.items() if words and words not in head]
    rest = [name for name in parts if not told.get(name) or told[name] in head]
    if rest:
        lines.append(f"- {some(rest, MAX_LISTED)}")
    return "\n".join([head.strip(), *lines, *summary.warnings])


def headline(elements: Elements, subject: str) -> str:
    """Say in one line what its author says it is for, or else what it holds. May be empty."""
    if said := purpose(elements, subject):
        return said
    if not subject.endswith("/"):
        names = (facts.last_name(symbol.name).lower() for symbol in elements.symbols(subject))
        tests = sum(name.startswith("test") for name in names) if is_test(subject) else 0
        return f"{counted(tests, 'test')}." if tests else _defined(elements, [subject])
    parts, summary = _parts(elements, subject), elements.get(SUMMARY, subject)
    if not (summary and parts):
        return ""
    files = (_child(subject, name) for name in parts if summary.files <= SMALL_FOLDER)
    defined = _defined(elements, [path for path in files if not is_test(path)])
    return defined or f"{counted(summary.files, 'file')}: {some(parts, MAX_NAMED)}"


def _defined(elements: Elements, files: list[str]) -> str:
    """Name the largest public definitions. A variable's name says too little."""
    symbols = [
        symbol
        for path in files
        for symbol in elements.symbols(path)
        if symbol.public and symbol.kind not in ("variable", "module", "section")
        if symbol.name != "default" and not facts.container_of(symbol.name)
    ]
    symbols.sort(key=lambda symbol: symbol.line - symbol.last_line)
    names = list(dict.fromkeys(symbol.name for symbol in symbols))
    return squeeze(f"Defines {some(names, MAX_NAMED)}.", MAX_HEADLINE) if names else ""


def place(elements: Elements, path: str) -> str:
    """Say how much a file is used, and with which others it belongs. Empty if it stands alone."""
    found = elements.get(PLACE, path)
    component = found and elements.get(COMPONENT, found.component)
    if not (found and component) or not (name := component_name(found.component)):
        return ""
    own = next((member for member in component.members if member.path == path), None)
    users = own.users_inside + own.users_outside if own else 0
    used = f"Used by {counted(users, 'file')}." if users else "No other file uses it."
    if len(component.members) == 1:
        return used * bool(users)
    return f"{used} It is one of {len(component.members):,} related files {name}."


def component_name(stored: str) -> str | None:
    """Name a component as `in folder/` or `around file`. Files that nothing links are none."""
    if stored.endswith(UNLINKED):
        return None
    return f"in {stored}" if stored.endswith("/") else f"around {stored}"


def purpose(elements: Elements, subject: str) -> str:
    """Return the first sentence of a file's documentation. A folder has that of its front file."""
    if subject.endswith("/"):
        listing = elements.get(LISTING, subject[:-1])
        fronts = (_child(subject, name) for name in front_files(listing.files if listing else ()))
        return next(filter(None, (purpose(elements, path) for path in fronts)), "")
    if not (outline := elements.get(OUTLINE, subject)):
        return ""
    if language_of(subject):
        titles = (symbol.signature for symbol in outline.symbols if symbol.kind == "section")
        said = first_sentence(_doc(outline)) or next(titles, "").lstrip("# ")
    elif _DOCUMENT.fullmatch(paths.name_of(subject)) and elements.hash(SOURCE.key(subject)):
        said = found[1] if (found := _TITLE.search(elements.text(subject)[:500])) else ""
    else:  # In data, settings and templates, the first words are about something else.
        said = ""
    return squeeze(said, MAX_HEADLINE)


def _doc(outline: facts.Outline) -> str:
    return outline.doc if len(outline.doc.split()) >= LEAST_WORDS else ""


def _child(subject: str, name: str) -> str:
    return paths.child(subject[:-1], name)


def _parts(elements: Elements, subject: str) -> list[str]:
    """List what is in a folder: first what has most symbols, and last what is hidden."""

    def rank(name: str) -> tuple[bool, int, int]:
        part = elements.get(SUMMARY, _child(subject, name)) or Summary("")
        return name.startswith("."), -part.symbols, -part.files

    listing = elements.get(LISTING, subject[:-1]) or facts.Listing()
    return sorted([*map(folder_subject, listing.folders), *listing.files], key=rank)
