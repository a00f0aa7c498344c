"""Turning values into text for the screen. Nothing that passes through here is read as markup."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from echo_node.base.clock import age
from echo_node.base.printable import one_line, printable
from echo_node.control import views, wording

MUTED, STRONG, GOOD, WARNING, BAD, ACCENT = "dim", "bold", "green", "yellow", "red", "cyan"
ROW_CHARACTERS = 300

_BARS = "▁▂▃▄▅▆▇█"
_GAUGE = 10


def line(*parts: str | tuple[str, str]) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text.replace("\n", " ")), style) for text, style in styled))


def column(text: str, width: int) -> str:
    """Pad or cut text to exactly `width` cells, and add a gap after it."""
    cell = Text(one_line(text))
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell.plain + " "


def prose(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def hint(text: str) -> Text:
    return prose(text, MUTED)


def facts(*pairs: tuple[str, str]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=MUTED, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in pairs:
        if value:
            grid.add_row(line(label), prose(value))
    return grid


def section(title: str, rows: Sequence[tuple[str, str]], most: int) -> Group | None:
    if len(rows) > most:
        rows = [*rows[:most], ("", f"and {len(rows) - most:,} more")]
    return Group(line((title, ACCENT)), facts(*rows)) if rows else None


def listed(title: str, items: Sequence[RenderableType], most: int) -> Group | None:
    more = [hint(f"and {len(items) - most:,} more")] * (len(items) > most)
    return Group(line((title, ACCENT)), *items[:most], *more) if items else None


def remarked(name: str, remark: str) -> RenderableType:
    """Show a name, with a remark indented under it."""
    return Group(prose(name), Padding.indent(hint(remark), 2)) if remark else prose(name)


def target(path: str, symbol: str | None) -> str:
    return f"{path}::{symbol}" if symbol else path


def tilde(path: str) -> str:
    home = os.path.expanduser("~/")  # noqa: PTH111
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def repository(root: str) -> str:
    """Name a checkout so that its own name comes first, and survives a cut."""
    return f"{Path(root).name} ({tilde(root)})"


def outline(lines: Iterable[str]) -> Group:
    """Show indented lines so that each wraps at its own indentation."""
    bare = ((text.lstrip(" "), text) for text in lines)
    return Group(*(Padding.indent(prose(words), len(text) - len(words)) for words, text in bare))


def bulleted(text: str) -> Group:
    """Show text so that each line that starts with a dash wraps clear of it."""
    lines = text.split("\n")
    points = Table.grid(padding=(0, 1))
    points.add_column(style=MUTED)
    points.add_column(overflow="fold")
    for each in lines[1:]:
        points.add_row("-", prose(each.removeprefix("- ")))
    return Group(prose(lines[0]), points)


def code(text: str) -> Text:
    return Text(printable(text), no_wrap=True, overflow="ellipsis")


def stacked(*parts: RenderableType | None) -> Group:
    shown = [part for part in parts if part and not (isinstance(part, Table) and not part.rows)]
    return Group(*[each for part in shown for each in (Text(), part)][1:])


def gauge(share: float) -> str:
    filled = round(min(max(share, 0), 1) * _GAUGE) if share == share else 0  # A peer may send NaN.
    return "█" * filled + "░" * (_GAUGE - filled)


def sparkline(values: Sequence[int], width: int) -> str:
    top = max(*values[-width:], 1) if values else 1
    return "".join(_BARS[round(v / top * (len(_BARS) - 1))] for v in values[-width:]).rjust(width)


def gist(tip: views.Tip, *before: tuple[str, str], characters: int = ROW_CHARACTERS) -> Text:
    marks = [tip["state"]] * (tip["state"] == "stale") + ["policy"] * bool(tip["policy"])
    marks += [tip["author_name"]] if tip.get("followed") else wording.marks(tip)
    labels = ((f"[{mark}] ", WARNING) for mark in marks)
    scope = f"{one_line(tip['scope']['name'], 24)}: " if tip["scope"] else ""
    return line(*before, *labels, (scope, ACCENT), one_line(tip["text"], characters))


def tip_in_brief(tip: views.Tip) -> Group:
    where = [tip["scope"]["name"]] if tip["scope"] else []
    state = [tip["state"]] * (tip["state"] != "active")
    byline = [tip["author_name"], age(tip["created"]), *state, *where, tip["id"][:8]]
    return Group(prose(tip["text"], STRONG), line((" · ".join(byline), MUTED)))


def tip_in_full(
    tip: views.TipDetail, doubts: Iterable[str] = (), opinions: Iterable[str] = ()
) -> Group:
    is_plain = wording.plain_origin(tip)
    shown_elsewhere = ["Author", "Belief", "Repository", "Written by"]
    shown_elsewhere += ["Source"] * (is_plain not in (None, wording.BY_A_PERSON))
    shown_elsewhere += ["Votes"] * (not any(tip["votes"].values()))
    *known, history = (pair for pair in wording.facts(tip) if pair[0] not in shown_elsewhere)
    brief, warnings = tip_in_brief(tip), prose("\n".join(doubts), WARNING)
    if is_plain:
        return stacked(Group(brief, hint(is_plain)), warnings, facts(*known, history))
    chain = outline(wording.chain(tip))
    return stacked(
        brief, warnings, prose("\n".join(opinions)), facts(*known), chain, facts(history)
    )
