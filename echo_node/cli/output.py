"""Printing for people and for programs. Whatever passes through here is shown as plain text."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click

from echo_node.base.printable import one_line, printable
from echo_node.base.progress import LINES_VARIABLE, as_line

PATIENCE_S = 0.2

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def say(text: str = "", colour: str | None = None, *, bold: bool | None = None) -> None:
    """Print text for a person. With `--json` it is left out, so that stdout holds only JSON."""
    context = click.get_current_context(silent=True)
    if not (context and context.params.get("as_json")):
        click.secho(printable(text), fg=colour, bold=bold)


def note(text: str) -> None:
    """Print a remark on stderr, since it is no part of the result."""
    click.secho(printable(text), err=True, dim=True)


def warn(text: str) -> None:
    click.secho(printable(text), err=True, fg="yellow")


def will_ask(yes: bool) -> bool:
    """Whether to ask before acting. Only a person at a terminal is asked."""
    return not yes and sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, yes: bool) -> None:
    if will_ask(yes):
        click.confirm(printable(question), abort=True, err=True)


def fields(*pairs: tuple[str, str]) -> None:
    shown = [(label, value) for label, value in pairs if value]
    width = max(len(label) for label, _ in shown) + 2
    for label, value in shown:
        lines = printable(value).replace("\n", "\n" + " " * width)
        click.echo(click.style(one_line(label).ljust(width), dim=True) + lines)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Print rows, or the note `empty` if there are none. The last column wraps on a terminal."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    if not cells:
        return note(empty)
    widths = [max(map(_width, column)) for column in zip(headings, *cells, strict=True)][:-1]
    indent = sum(widths) + 2 * len(widths)
    for number, (*leading, last) in enumerate([headings, *cells]):
        start = "".join(c + " " * (w + 2 - _width(c)) for c, w in zip(leading, widths, strict=True))
        if sys.stdout.isatty():
            last = ("\n" + " " * indent).join(_wrap(last, indent))
        click.secho((start + last).rstrip(), bold=number == 0 or None)
    return None


def _width(text: str) -> int:
    if text.isascii():  # Importing rich would take a third of a command's time.
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrap(text: str, indent: int) -> list[str]:
    import shutil
    import textwrap

    room = max(shutil.get_terminal_size().columns - indent, 20)
    if _width(text) <= len(text):
        return textwrap.wrap(text, room, break_on_hyphens=False)
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), room)]


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback that draws a bar on a terminal, once the work takes a while."""
    show_from = time.monotonic() + (PATIENCE_S if sys.stderr.isatty() else math.inf)
    bar, report_from = None, 0.0

    def advance(label: str, done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() > show_from:
            from rich import console, progress

            columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
            bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            bar.add_task("", total=None)
            stack.enter_context(bar)
        if bar:
            bar.update(bar.task_ids[0], description=label, completed=done, total=total)

    def report(label: str, done: int, total: int) -> None:
        nonlocal report_from
        if (now := time.monotonic()) > report_from:
            report_from = now + PATIENCE_S
            click.echo(as_line(label, done, total), err=True)

    with ExitStack() as stack:
        yield report if LINES_VARIABLE in os.environ else advance
