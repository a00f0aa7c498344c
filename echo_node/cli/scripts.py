"""Running and checking cognition-script, and looking at the language."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE_GUARDS, YELLOW
from echo_node.base.printable import counted, encodable, one_line, printable
from echo_node.cli.command import Json, Output, Section, command, group
from echo_node.cli.output import fields, note, say, table, yes_option
from echo_node.cli.script_host import (
    MAX_PROBLEMS,
    UNTRUSTED,
    Terminal,
    limit_options,
    repository_source,
    root_here,
    sound_program,
    trusted_sources,
)
from echo_node.cli.workspace import fresh_pool, open_pool
from echo_node.languages import paths
from echo_node.llm import receipts
from echo_node.pool.store.elements import SOURCE, digest
from echo_node.script import sources
from echo_node.script import trust as trusting
from echo_node.script.interpreter import Limits
from echo_node.script.program import Program
from echo_node.script.sources import REPOSITORY_FILE, ScriptError, ScriptSource

script = group("script", Section.MODELS, "Run and check cognition-script.")


def _variables(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(re.match(r"[A-Za-z_]\w*=", pair) for pair in pairs):
        raise click.BadParameter("Give it as NAME=TEXT.")
    return dict(encodable(pair).split("=", 1) for pair in pairs)


set_option = click.option(
    "--set",
    "variables",
    multiple=True,
    metavar="NAME=TEXT",
    callback=_variables,
    help="Give $NAME a value.",
)


def _read(file: str) -> ScriptSource:
    """Read a script from a file or a pack. One inside the repository is named by its path there."""
    path, root = Path(file), root_here()
    if not path.exists() and paths.root_of(file) and file.isprintable():
        with open_pool().reading() as elements:
            if (content := elements.get(SOURCE, file)) is None:
                raise EchoError(f"No pack here holds {file}. `echo-node pack docked` lists them.")
        return sources.source_of(file, content)
    inside = path.resolve().is_relative_to(root)
    source = sources.read(path, one_line(str(path.resolve().relative_to(root) if inside else file)))
    if not source.text.strip():
        raise EchoError(f"{file} holds no script. In Markdown, put it in a block fenced as ```cog.")
    return source


def _grammar_hash(program: Program) -> str:
    return digest(program.grammar.text.encode()).hex()


@command(script, ORANGE_GUARDS)
@click.argument("file")
@set_option
@limit_options
@yes_option
def run(file: str, variables: dict[str, str], yes: bool, **limits: int) -> Output:
    """Run a .cog file, the blocks of a Markdown file, or a pack's script as pack:path."""
    source = _read(file)
    before = [] if source.name == REPOSITORY_FILE else trusted_sources()
    program = sound_program(before, source, variables)
    host = Terminal(source.name, yes=yes)
    body = program.statements[source]
    value, steps, tokens, _ = host.run(program, body, variables, Limits(**limits))
    counts = {"steps": steps, "tokens": tokens, "grammar": _grammar_hash(program)}
    hint = "" if steps else f"{source.name} only defines things, so nothing was run."
    if tokens:
        hint = f"The model used {counted(tokens, 'token')}. What it wrote is inferred."
    return Output({"log": host.logged, "result": value, **counts}, "", hint)


@command(script, GREEN)
@click.argument("file", required=False)
@set_option
def check(file: str | None, variables: dict[str, str]) -> Iterator[Output]:
    """Find a script's mistakes without running it. The default is the repository's COGX.md."""
    if not (source := _read(file) if file else repository_source()):
        raise EchoError(f"Name a script. There is none in this repository's {REPOSITORY_FILE}.")
    own = None if source.name == REPOSITORY_FILE else repository_source()
    try:
        problems = Program(*filter(None, [own, source])).problems(source, variables)[:MAX_PROBLEMS]
    except ScriptError as error:
        problems = [error]
    rows = [
        {"file": at.source.name, "line": at.line, "column": at.column, "message": each.problem}
        for each in problems
        for at in [each.place]
    ]
    text = "" if problems else f"{source.name} is sound."
    yield Output({"ok": not problems, "problems": rows}, text)
    if problems:
        sys.exit(printable("\n".join(map(str, problems))))
    if own and not trusting.is_trusted(Home(), root_here(), own):
        note(UNTRUSTED.replace("was left out", "a run would leave it out"))


@command(script, ORANGE_GUARDS, f"{REPOSITORY_FILE} is trusted until its script changes.")
def trust() -> Json:
    """Let this repository's COGX.md, as it is now, shape scripts, `ask` and summaries."""
    if not (source := repository_source()):
        raise EchoError(f"{root_here()} has no {REPOSITORY_FILE} with a block fenced as ```cog.")
    sound_program([source])
    trusting.trust(Home(), root_here(), source)
    return {"trusted": True}


@command(script, YELLOW, f"{REPOSITORY_FILE} is not trusted.")
def untrust() -> Json:
    """Leave this repository's COGX.md out again."""
    trusting.untrust(Home(), root_here())
    return {"trusted": False}


def _show_language(found: Json) -> None:
    versions = found["versions"].items()
    lines = (f"{key}  {', '.join(h[:10] for h in hashes)}" for key, hashes in versions)
    listed = {"Versions": lines, "Functions": found["functions"], "Statements": found["statements"]}
    fields(*((label, "\n".join(each)) for label, each in listed.items()))
    say()
    rows = (
        (n["name"], " ".join([*n["inputs"], *(f"[{key}]" for key in n["optional"])]), n["about"])
        for n in found["nodes"]
    )
    table(("Node", "Inputs", "What it does"), rows, "")
    note("`echo-node pool show KEY` prints a version, such as script:built-in/ask.cog.")


@command(script, GREEN, _show_language)
def language() -> Json:
    """List the functions, statement forms and nodes here, and the versions of the language."""
    program, pool = sound_program(trusted_sources()), fresh_pool()
    parts, versions = program.language(), {}
    receipts.install(pool, parts | program.definitions.elements())
    with pool.reading() as elements:
        for key in parts:
            entries = elements.store.entry(key), *elements.store.history(key)
            versions[key] = list(dict.fromkeys(entry.hash.hex() for entry in entries if entry))
    return {
        "grammar": _grammar_hash(program),
        "versions": versions,
        "functions": [f"{f.name}({', '.join(f.parameters)})" for f in program.functions.values()],
        "statements": [" ".join(form.words) for form in program.grammar.forms],
        "nodes": [
            {"name": name, "about": n.about, "inputs": n.inputs, "optional": n.optional}
            for name, n in program.definitions.node.items()
        ],
    }
