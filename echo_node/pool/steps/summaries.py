"""Bottom-up: a summary of each file from its outline, and of each folder from what is in it.

Packs hold these summaries, so their wording is fixed. What is shown comes from `query.synopses`.
"""

from collections import Counter
from collections.abc import Iterable

from echo_node.base.printable import counted
from echo_node.base.text import first_sentence, squeeze
from echo_node.languages import facts, paths
from echo_node.languages.registry import is_front_file
from echo_node.pool.overlays.kinds import CONCERNS
from echo_node.pool.store.build import BuildStep, Outputs, StepVerdict
from echo_node.pool.store.elements import LISTING, OUTLINE, SUMMARY, Summary, TrackedReader

MAX_LISTED = 12
MAX_HEADLINE = 140

# With any suffix, these files give their folder its headline. So do a language's front files.
_FRONT_STEMS = ("readme", "__init__", "index", "mod", "lib", "doc")


def folder_subject(folder: str) -> str:
    return f"{folder}/"


def front_files(names: Iterable[str]) -> list[str]:
    """Return those of a folder's files that speak for it."""
    return [n for n in names if n.partition(".")[0].lower() in _FRONT_STEMS or is_front_file(n)]


def _text(head: str, lines: list[str], warnings: tuple[str, ...]) -> str:
    if len(lines) > MAX_LISTED:
        lines = [*lines[:MAX_LISTED], f"and {len(lines) - MAX_LISTED:,} more"]
    return "\n".join([head, *(f"- {line}" for line in lines), *warnings])


def _summarise_file(reading: TrackedReader, path: str) -> Outputs:
    if not (outline := reading.get(OUTLINE, path)):
        return {}
    top = [s for s in outline.symbols if not facts.container_of(s.name)] or outline.symbols
    shown = sorted(top, key=lambda s: (not s.public, s.kind == "variable"))
    names = ", ".join(s.signature if s.kind == "section" else s.name for s in shown[:5])
    headline = squeeze(first_sentence(outline.doc) or (names and f"Defines {names}."), MAX_HEADLINE)
    lines = [
        squeeze(s.signature.partition("\n")[0], 160) + (s.doc and f": {first_sentence(s.doc)}")
        for s in shown
    ]
    warnings = tuple(concern.warning for concern in reading.get(CONCERNS, path) or ())
    text = _text(f"{outline.language}. {outline.doc}".strip(), lines, warnings)
    summary = Summary(text, headline, 1, len(outline.symbols), ((outline.language, 1),), warnings)
    return {SUMMARY.key(path): summary}


def _summarise_folder(reading: TrackedReader, subject: str) -> Outputs:
    folder = subject.removesuffix("/")
    if not (listing := reading.get(LISTING, folder)):
        return {}
    names = [*map(folder_subject, listing.folders), *listing.files]
    parts = {n: s for n in names if (s := reading.get(SUMMARY, paths.child(folder, n)))}
    languages = Counter[str]()
    for language, count in (each for part in parts.values() for each in part.languages):
        languages[language] += count
    files = sum(part.files for part in parts.values())
    symbols = sum(part.symbols for part in parts.values())
    warnings = tuple(sorted({warning for part in parts.values() for warning in part.warnings}))
    fronts = front_files(listing.files)
    headline = next((parts[name].headline for name in fronts if name in parts), "")
    mix = tuple(sorted(languages.items(), key=lambda item: (-item[1], item[0])))
    head = f"{counted(files, 'file')} ({', '.join(name for name, _ in mix)}). {headline}".strip()
    largest = sorted(parts, key=lambda name: -parts[name].symbols)
    lines = [f"{name}: {parts[name].headline}".removesuffix(": ") for name in largest]
    summary = Summary(_text(head, lines, warnings), headline, files, symbols, mix, warnings)
    return {SUMMARY.key(subject): summary}


def _check_folder(reading: TrackedReader, subject: str, outputs: Outputs) -> StepVerdict:
    missing = [key for key, found in reading.inputs.items() if found is None]
    return StepVerdict(0, f"{missing[0]} is missing") if missing else StepVerdict(1)


SUMMARISE_FILE = BuildStep(
    "summarise", "Sum a file up from its signatures and docs", _summarise_file
)
SUMMARISE_FOLDER = BuildStep(
    "summarise folder", "Sum a folder up from all that is in it", _summarise_folder, _check_folder
)
