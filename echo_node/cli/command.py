"""Declaring a command: its place in the help, its gatekeeper colour, and how its result is shown.

A command's function returns a value and prints no result itself. With `--json` the value is
printed as JSON. Otherwise it goes to the command's renderer, which is one of these:

- A format string, which is filled from the value: `"Stopped {name}."`.
- A function of the value. It also receives each option that it names as a keyword-only parameter.

The command's function receives the options that it names too, `as_json` among them, and its other
options if it takes `**`. If its text needs more than the value and the options, or is interactive,
it returns an `Output`.

A function may yield its values instead, and each is printed at once. That serves a stream, and a
command that goes on after its result: to warn, or to exit with a status that depends on it.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from functools import wraps
from json import dumps
from typing import Any, Concatenate, NamedTuple, TypeVar, cast, overload

import click

from echo_node.base.home import given_home
from echo_node.base.permissions import ORANGE, Permission
from echo_node.cli.output import note, say

T = TypeVar("T")
Json = dict[str, Any]
Renderer = Callable[..., object] | str

WITHOUT_HINTS = "echo_node.without_hints"  # A key of click's `meta`.

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Section(StrEnum):
    """The headings of `echo-node --help-all` and of the reference, in their order."""

    NODE = "The node"
    MESH = "The mesh"
    TIPS = "Tips"
    COLLECTIONS = "Skills and collections"
    LEARNING = "Learning"
    POOL = "Maps and packs"
    AGENTS = "Coding agents"
    MODELS = "Language models and scripts"
    UPKEEP = "Upkeep"
    EXPLORE = "Look around"


class Output(NamedTuple):
    """A result that brings its own text, in place of the command's renderer."""

    value: object  # For `--json`.
    text: str | Callable[[], object]  # A message, or a function that prints.
    hint: str = ""  # A note that follows the text, such as the command to try next.


class Command(click.Command):
    section: Section | None = None  # Only a top-level command has one.
    permission: Permission = ORANGE
    flag_permissions: Mapping[str, Permission] = {}

    def get_short_help_str(self, limit: int = 0) -> str:
        """Return the whole first sentence, which click would cut to the width of a line."""
        return super().get_short_help_str(sys.maxsize)


class Group(Command, click.Group):
    """A group of commands. Its permission applies when no subcommand can be recognised."""


def group(name: str, section: Section, help: str, permission: Permission = ORANGE) -> Group:
    made = Group(name, help=help)
    made.section, made.permission = section, permission
    return made


@overload
def command(
    parent: Section | Command,
    permission: Permission,
    render: Callable[[T], object] | Callable[Concatenate[T, ...], object],
    **settings: Any,
) -> Callable[[Callable[..., T | Output | Iterator[T | Output]]], Command]: ...
@overload
def command(
    parent: Section | Command, permission: Permission, render: str | None = None, **settings: Any
) -> Callable[[Callable[..., object]], Command]: ...
def command(
    parent: Section | Command,
    permission: Permission,
    render: Renderer | None = None,
    *,
    json: bool = True,
    flag_permissions: Mapping[str, Permission] | None = None,
    **settings: Any,
) -> Callable[[Callable[..., Any]], Command]:
    """Declare a command in a section of the help, or in a group.

    With `json=False` it has no `--json` and no result. `flag_permissions` gives the flags that need
    a stricter permission than the command's. `settings` go to click, and `cls=Group` makes a
    command that has subcommands too.
    """
    if settings.setdefault("cls", Command) is Group:
        settings["invoke_without_command"] = True

    def declare(function: Callable[..., Any]) -> Command:
        @wraps(function)
        def callback(**options: Any) -> None:
            if not click.get_current_context().invoked_subcommand:
                result = function(**_taken_by(function, options))
                if json:
                    _for_each(result, lambda value: _print(value, render, options))

        settings.setdefault("name", function.__name__.removesuffix("_").replace("_", "-"))
        made: Command = click.command(**settings)(callback)
        made.permission, made.flag_permissions = permission, flag_permissions or {}
        if isinstance(parent, Section):
            made.section = parent
        else:
            cast(Group, parent).add_command(made)
        return json_option(made) if json else made

    return declare


def _taken_by(function: Callable[..., object], options: Json) -> Json:
    spec = inspect.getfullargspec(function)
    names = options.keys() - {"as_json"} if spec.varkw else spec.args
    return {name: options[name] for name in names}


def _for_each(result: object, show: Callable[[object], None]) -> None:
    if not isinstance(result, Generator):
        show(result)
        return
    with suppress(StopIteration):
        for value in result:
            try:
                show(value)
            except BaseException as error:
                result.throw(error)  # The command's own `with` blocks handle Ctrl-C, and clean up.


def _print(result: Any, render: Renderer | None, options: Json) -> None:
    if options["as_json"]:
        # It is ASCII, so no control character reaches the terminal.
        click.echo(dumps(result.value if isinstance(result, Output) else result))
    elif isinstance(result, Output):
        if callable(result.text):
            result.text()
        elif result.text:
            say(result.text)
        if result.hint and not click.get_current_context().meta.get(WITHOUT_HINTS):
            note(result.hint)
    elif isinstance(render, str):
        say(render.format_map(result))
    else:
        assert render, "A command without a renderer must return an Output."
        wanted = inspect.getfullargspec(render).kwonlyargs
        render(result, **{name: options[name] for name in wanted if name in options})


def complete_space(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [home.space for home in given_home().all() if home.space.startswith(start)]
