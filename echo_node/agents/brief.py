"""Six kinds of memory, fitted into one budget for an agent that is starting."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

import attrs
import trio

from echo_node.agents import messages
from echo_node.agents.handoffs.progress import last_check
from echo_node.agents.state import DAY_MS, Place
from echo_node.base import clock
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.printable import one_line
from echo_node.base.text import tokens_in
from echo_node.config import preferences
from echo_node.control import views
from echo_node.languages import paths
from echo_node.learning.journal import Journal
from echo_node.learning.recorder import MAX_OPEN_RUNS, Recorder
from echo_node.learning.runs import Run
from echo_node.pool.query import synopses
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import LISTING
from echo_node.pool.store.pool import Pool, PoolLocation
from echo_node.screening.hostility import hostility_in

MAX_LINE = 300
EARLIER_RUNS = 5
MAX_PLACES = 10
MAX_SYMBOLS = 30

# Each kind's heading, and its share of the budget. What one leaves goes to the others, in order.
KINDS = {
    "preferences": ("The owner's standing preferences:", 0.25),
    "run": ("This run so far:", 0.15),
    "earlier": ("Earlier runs here:", 0.10),
    "tips": (messages.TIPS_HEADING, 0.25),
    "summaries": ("The repository, as its own text describes it:", 0.15),
    "symbols": ("Related symbols:", 0.10),
}


@attrs.define(slots=False)
class Briefing:
    _home: Home
    _journal: Journal
    _recorder: Recorder

    async def compose(
        self,
        root: Path,
        session: str | None,
        focus: Sequence[Place],
        tips: Sequence[views.ScoredTip],
        budget: int,
    ) -> views.Brief:
        """Write a brief. With no session, the current run is the latest in this checkout."""
        here = (r for r in self._recorder.open.values() if Path(r.folder or "/") == root)
        current = max(here, key=lambda run: run.time_ms, default=None)
        if session is not None:
            current = self._recorder.open.get(Run(session, "", []).id)
        earlier = await self._journal.summaries(str(root), EARLIER_RUNS + 1)
        earlier = [run for run in earlier if run.title and not (current and run.id == current.id)]
        earlier.sort(key=lambda run: -run.recency * run.score)
        places = [*focus, *((path, "") for path in _edited(current, root))]
        summaries, symbols = await trio.to_thread.run_sync(_from_pool, root, places[-MAX_PLACES:])
        summaries = await trio.to_thread.run_sync(list, filterfalse(hostility_in, summaries))
        lines = {
            "preferences": await trio.to_thread.run_sync(self._read_preferences),
            "run": _progress(current, root) if current else [],
            "earlier": [
                f"- {_quoted(run.title, 120)} ({run.agent}, {clock.age(clock.iso(run.time_ms))}, "
                f"score {run.score:.2f})"
                for run in earlier[:EARLIER_RUNS]
            ],
            "tips": list(map(messages.tip_line, tips)),
            "summaries": [f"- {_quoted(text)}" for text in summaries],
            "symbols": [f"- {one_line(text, MAX_LINE)}" for text in symbols],
        }
        return fit(lines, budget)

    async def latest_runs(self, root: Path) -> list[Run]:
        """Return the runs in a checkout that ended within a day of its last one."""
        runs = {r.id: r for r in self._recorder.latest(MAX_OPEN_RUNS) if r.folder == str(root)}
        for summary in await self._journal.summaries(str(root), 4 * EARLIER_RUNS):
            is_new = summary.id not in runs and Path(summary.folder or "/").is_relative_to(root)
            if is_new and (run := await self._journal.load(summary.id)):
                runs[run.id] = run
        last_ms = max((run.time_ms for run in runs.values()), default=0)
        return [run for run in runs.values() if run.time_ms > last_ms - DAY_MS]

    def _read_preferences(self) -> list[str]:
        lines = preferences.read(self._home)[: preferences.MAX_CHARACTERS].splitlines()
        return list(filter(None, map(one_line, lines)))


def fit(lines: Mapping[str, list[str]], budget: int) -> views.Brief:
    chosen: dict[str, list[str]] = {kind: [] for kind in KINDS}
    spent = 0
    for is_first_turn in (True, False):
        for kind, (heading, share) in KINDS.items():
            ceiling = min(spent + share * budget, budget) if is_first_turn else budget
            for line in lines[kind][len(chosen[kind]) :]:
                cost = tokens_in(f"{line}\n" if chosen[kind] else f"{heading}\n{line}\n\n")
                if spent + cost > ceiling:
                    break
                chosen[kind].append(line)
                spent += cost
    text = "\n\n".join(
        "\n".join([KINDS[kind][0], *found]) for kind, found in chosen.items() if found
    )
    return views.Brief(text=text, tokens=tokens_in(text), sections=chosen)


def _quoted(text: str, width: int = MAX_LINE) -> str:
    return json.dumps(one_line(text, width), ensure_ascii=False)


def _edited(run: Run | None, root: Path) -> list[str]:
    edits = (step.text for step in (run.steps if run else ()) if step.kind == "edit")
    return list(dict.fromkeys(path.removeprefix(f"{root}/") for path in edits))


def _progress(run: Run, root: Path) -> list[str]:
    lines = [f"- Asked: {_quoted(step.text, 200)}" for step in run.steps if step.kind == "prompt"]
    lines[1:-1] = []
    if edited := _edited(run, root):
        lines.append(f"- Edited: {one_line(', '.join(edited[-MAX_PLACES:]), MAX_LINE)}")
    if check := last_check([run]):
        result = "passed" if check["passed"] else f"failed with {_quoted(check['symptom'] or '')}"
        lines.append(f"- Last check: {_quoted(check['command'], 100)} {result}")
    return lines


def _from_pool(root: Path, places: Sequence[Place]) -> tuple[list[str], list[str]]:
    """Summaries, and the symbols that these places use or are used by."""
    with suppress(EchoError, OSError), Pool(PoolLocation(root)) as pool, pool.reading() as elements:
        listing, related = elements.get(LISTING, ""), dict[Place, None]()
        files = list(dict.fromkeys(path for path, _ in places if paths.is_usable(path)))
        folders = (f"{f}/" for f in (listing.folders if listing else ()) if not f.startswith("."))
        subjects = [*files, *folders]
        for path, symbol in places:
            target = Target(path, symbol or None)
            uses = (use for use in elements.links(path).uses if target.contains(path, use.symbol))
            related |= dict.fromkeys((use.to_path, use.to_symbol) for use in uses)
            users = elements.store.lookups.users(path, symbol or None)
            related |= dict.fromkeys((use.path, use.symbol) for use in users)
        outside = [place for place in related if place[1] and place[0] not in files] or list(
            related
        )
        symbols = ((path, elements.symbol(path, name)) for path, name in outside[:MAX_SYMBOLS])
        whole = synopses.text(elements, "/").partition("\n")[0]
        headlines = ((each, synopses.headline(elements, each)) for each in subjects[:MAX_PLACES])
        parts = [f"{each}: {words}" for each, words in headlines if words not in whole]
        return (
            [whole, *parts] if whole else parts,
            [f"{path}: {symbol.signature}" for path, symbol in symbols if symbol],
        )
    return [], []
