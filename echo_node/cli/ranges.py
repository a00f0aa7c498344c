"""The type of every number on the command line. One that is out of range is a usage error.

The node checks again for its other clients. Its limits are repeated here, since importing the
modules that own them would slow every command down.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import click

LARGEST = 2**63 - 1  # The largest number that SQLite and the control API take.
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

T = TypeVar("T")
Range = Callable[[str], float]


def _range(parse: Callable[[str], float], holds: Callable[[float], bool], expected: str) -> Range:
    """Unlike click's own ranges, these always have two ends, and hold no NaN."""

    def number(text: str) -> float:
        with suppress(ValueError):
            if holds(value := parse(text)):
                return value
        raise click.BadParameter(f"write {expected}.")

    return number


def whole(least: int = 1, most: int = LARGEST) -> Range:
    return _range(int, lambda n: least <= n <= most, f"a whole number from {least:,} to {most:,}")


def fraction() -> Range:
    return _range(float, lambda n: 0 < n < 1, "a number between 0 and 1")


def option(
    *names: str, help: str, default: int, least: int = 1, most: int = LARGEST, metavar: str = "N"
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """An option for a whole number, whose help ends with its default."""
    kind, text = whole(least, most), f"{help} Default: {default}."
    return click.option(*names, type=kind, default=default, metavar=metavar, help=text)


def results_option(most: int = LARGEST) -> Callable[[Callable[..., T]], Callable[..., T]]:
    return option("-k", "count", help="How many to show.", default=10, most=most)


def threshold_option(most: float, help: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    kind = _range(float, lambda n: 0 < n <= most, f"a number above 0 and up to {most}")
    return click.option("--threshold", type=kind, metavar="X", help=help)


def duration(most_days: int) -> Range:
    """A length of time such as `15m`, which is converted to seconds."""
    expected = f"a time from 1s to {most_days}d, such as 90s, 15m, 12h or 7d"
    return _range(_seconds, lambda n: 0 < n <= most_days * SECONDS["d"], expected)


def _seconds(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]+)([smhd])", text)):
        raise ValueError(text)
    return int(found[1]) * SECONDS[found[2]]
