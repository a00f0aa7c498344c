"""The gatekeeper's table, derived from the commands' declarations."""

from collections.abc import Iterator
from functools import cache
from typing import cast

from echo_node.base.permissions import GREEN, ORANGE, Permission, Permissions
from echo_node.cli.command import Command, Group
from echo_node.cli.root import EVERY_NAME, load


@cache
def table() -> Permissions:
    """Build the table. This imports every command, which takes a while."""
    rows = (row for name in EVERY_NAME for row in _rows(name, load(name), ORANGE))
    return {"help": GREEN} | dict(rows)


def _rows(action: str, command: Command, inherited: Permission) -> Iterator[tuple[str, Permission]]:
    """The gatekeeper falls back on the group and then on orange, so only differences need a row."""
    if command.permission != inherited:
        yield action, command.permission
    yield from ((f"{action} {flag}", each) for flag, each in command.flag_permissions.items())
    if isinstance(command, Group):
        for name, subcommand in command.commands.items():
            yield from _rows(f"{action} {name}", cast(Command, subcommand), command.permission)
