"""Write the command reference, from what `--help` says of each command."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from echo_node.cli.root import ALIASES, load, sections

HEAD = """\
<!-- scripts/reference writes this page. To change it, change a command's help and run that. -->

# Commands

Every command with its options, as `echo-node COMMAND --help` shows them.
[The command line](cli.md) has what they share: `--json`, exit statuses, ids and targets.
"""


def page() -> Iterator[str]:
    yield HEAD
    for heading, names in sections().items():
        links = (f"[{name}](#{_anchor(_title(name, load(name)))})" for name in names)
        yield f"- **{heading}:** {', '.join(links)}"
    for heading, names in sections().items():
        yield f"\n## {heading}"
        for name in names:
            yield from _describe(name, load(name))


def _title(words: str, command: click.Command) -> str:
    context = click.Context(command)
    arguments = (piece for each in command.params for piece in each.get_usage_pieces(context))
    return f"`{' '.join([words, *arguments])}`"


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


def _describe(words: str, command: click.Command) -> Iterator[str]:
    yield f"\n{'####' if ' ' in words else '###'} {_title(words, command)}\n"
    yield "\n\n".join(map(_paragraph, inspect.cleandoc(command.help or "").split("\n\n")))
    if words in ALIASES:
        yield f"\n`{ALIASES[words]}` is another name for this command."
    context = click.Context(command)
    records = (each.get_help_record(context) for each in command.params if each.name != "as_json")
    if options := [record for record in records if record and record[1]]:
        yield ""
        yield from (f"- `{flags}`: {meaning}" for flags, meaning in options)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _describe(f"{words} {name}", subcommand)


def _paragraph(text: str) -> str:
    """Click's mark for lines that must not be joined becomes a code block."""
    return re.sub(r"(?s)^\x08\n(.*)", r"```text\n\1\n```", text)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(page()) + "\n", "utf-8")
