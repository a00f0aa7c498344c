"""The top-level command, which imports a subcommand's module only when it is called."""

import importlib
import io
import os
import sys
from typing import cast

import click

from echo_node import __version__
from echo_node.base.home import SPACE_VARIABLE, Home, given_home
from echo_node.cli.command import Command, Section, complete_space
from echo_node.cli.output import at_terminal

# The top-level commands that each module defines or adds subcommands to, in the order of the help.
MODULES = {
    "welcome": ["welcome"],
    "lifecycle": ["up", "down", "restart", "run", "tui", "service"],
    "node": ["status", "logs"],
    "mesh": ["invite", "join", "peers", "revoke", "leave"],
    "spaces": ["space"],
    "tips": ["tip", "search"],
    "tip_batches": ["tip"],
    "tip_files": ["tip"],
    "tip_export": ["tip"],
    "feeds": ["sub", "feed", "watch"],
    "skills": ["skill"],
    "skill_copies": ["skill"],
    "skill_drafts": ["skill"],
    "collections": ["collection", "follow", "unfollow"],
    "publishing": ["collection"],
    "review": ["review", "distill", "autonomy"],
    "journal": ["journal"],
    "journal_export": ["journal"],
    "twin": ["twin"],
    "brief": ["brief"],
    "pool": ["genesis", "update", "init", "repos"],
    "query": ["query"],
    "impact": ["blast-radius", "lattice"],
    "overlays": ["overlay", "patterns", "insight"],
    "pool_inspection": ["pgc"],
    "packs": ["cogx"],
    "pack_files": ["cogx"],
    "pack_diff": ["cogx"],
    "sync": ["cogx"],
    "setup": ["setup"],
    "doctor": ["doctor"],
    "agents": ["agent", "audit", "approve", "hook", "mcp"],
    "handoffs": ["handoff"],
    "channels": ["channel"],
    "models": ["ask", "model"],
    "scripts": ["script"],
    "maintenance": ["backup", "restore", "check"],
    "completion": ["completion"],
    "demo": ["demo"],
}
# The help and the manual lead with these plain names. The formal ones work just the same.
ALIASES = {"map": "genesis", "impact": "blast-radius", "pool": "pgc", "pack": "cogx"}
_PLAIN = {formal: plain for plain, formal in ALIASES.items()}
NAMES = list(dict.fromkeys(_PLAIN.get(name, name) for names in MODULES.values() for name in names))
EVERY_NAME = [*NAMES, *ALIASES.values()]
# What `--help` lists. It must fit a screen of 24 lines.
EVERYDAY = "status invite join tip search sub review map impact pack agent doctor".split()  # noqa: SIM905
_FEW = "Everyday commands", EVERYDAY
_ALL = "echo_node.help_all"  # A key of click's `meta`.
SYNONYMS = {"start": "up", "stop": "down", "help": "--help", "version": "--version"}


def load(name: str) -> Command:
    """Import the modules of one top-level command, and return it."""
    name = ALIASES.get(name, name)
    paths = (f"echo_node.cli.{module}" for module, names in MODULES.items() if name in names)
    first, *_ = map(importlib.import_module, paths)
    return cast(Command, getattr(first, name.replace("-", "_")))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return NAMES

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in EVERY_NAME:
            return load(name)
        import difflib

        close = [SYNONYMS[name]] if name in SYNONYMS else difflib.get_close_matches(name, NAMES)
        if close:
            ctx.fail(f"There is no command {name!r}. Did you mean {close[0]!r}?")
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if error.option_name != "--space" or not error.ctx:
                raise
            words = error.ctx.command_path.removeprefix(ctx.command_path).strip()
            error.ctx.fail(f"--space goes before the command: `echo-node --space NAME {words}`.")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in sections().items() if ctx.meta.get(_ALL) else [_FEW]:
            with formatter.section(heading):
                formatter.write_dl([(name, _summary(name, ctx)) for name in names])


def sections() -> dict[str, list[str]]:
    """Return every top-level command under its heading. This imports them all."""
    return {each: [name for name in NAMES if load(name).section is each] for each in Section}


def _summary(name: str, context: click.Context) -> str:
    also = f" Also `{ALIASES[name]}`." if name in ALIASES and context.meta.get(_ALL) else ""
    return load(name).get_short_help_str() + also


def _help_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta[_ALL] = True
        click.echo(context.get_help())
        context.exit()


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option(
    "--space",
    metavar="NAME",
    shell_complete=complete_space,
    help="Use this space, and not the repository's.",
)
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_help_all,
    help="List every command and exit.",
)
@click.pass_context
def root(context: click.Context, space: str | None) -> None:
    """One memory for your coding agents. Alone, it sets up or opens the feed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a tip's letters.
    if space == "":  # In the variable it would count as unset.
        given_home().named(space)
    if space:
        os.environ[SPACE_VARIABLE] = space
    if context.invoked_subcommand is None:
        context.invoke(load(_by_default()))


def _by_default() -> str:
    if not at_terminal():
        return "up"
    home = Home()
    return "welcome" if home.welcome_due.exists() or not home.key.exists() else "tui"
