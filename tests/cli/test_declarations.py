"""The decorator that declares a command, and what is derived from the declarations."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from contextlib import suppress

import click
import pytest
from click.testing import CliRunner

from echo_node import cli
from echo_node.agents.gatekeeper import classify
from echo_node.base.permissions import GREEN
from echo_node.cli import permissions
from echo_node.cli.command import Command, Output, Section, command
from echo_node.cli.output import say
from echo_node.cli.root import ALIASES, MODULES, NAMES, load, root


def run(declared, *arguments):
    done = CliRunner().invoke(declared, arguments, catch_exceptions=False)
    return done.exit_code, done.stdout, done.stderr


def test_a_value_is_printed_as_json_or_by_a_format():
    @command(Section.NODE, GREEN, "Stopped {name}.")
    @click.argument("name")
    def stop(name):
        return {"name": name}

    assert run(stop, "{a}") == (0, "Stopped {a}.\n", "")
    assert run(stop, "a", "--json") == (0, '{"name": "a"}\n', "")


def test_a_renderer_gets_the_options_that_it_names():
    @command(Section.NODE, GREEN, lambda text, *, loud: click.echo(text.upper() if loud else text))
    @click.option("--loud", is_flag=True)
    def greet():
        return "hello"

    assert [run(greet)[1], run(greet, "--loud")[1]] == ["hello\n", "HELLO\n"]


def test_other_options_go_to_a_double_star_and_prose_is_left_out_of_json():
    @command(Section.NODE, GREEN, "Done.")
    @click.option("--width", default=1)
    @click.option("--height", default=2)
    def measure(width, **others):
        say("Measuring.")
        return others

    assert run(measure)[1] == "Measuring.\nDone.\n"
    assert run(measure, "--json")[1] == '{"height": 2}\n'


def test_a_command_goes_on_after_it_yields_and_hints_are_not_for_json():
    @command(Section.NODE, GREEN)
    def count():
        yield Output(1, "one", "More follow.")
        yield Output(2, lambda: click.echo("two"))
        sys.exit(3)

    assert run(count) == (3, "one\ntwo\n", "More follow.\n")
    assert run(count, "--json") == (3, "1\n2\n", "")


def test_a_stream_handles_a_ctrl_c_that_comes_while_it_prints():
    def interrupted(_):
        raise KeyboardInterrupt

    @command(Section.NODE, GREEN, interrupted)
    def watch():
        with suppress(KeyboardInterrupt):
            yield from range(2)

    assert run(watch) == (0, "", "")


def test_the_index_names_the_module_of_every_command():
    found = {}
    for module in pkgutil.iter_modules(cli.__path__):
        values = vars(importlib.import_module(f"{cli.__name__}.{module.name}")).values()
        if names := {each.name for each in values if isinstance(each, Command) and each.section}:
            found[module.name] = names
    assert found == {module: set(names) for module, names in MODULES.items()}


def listed_by(flag):
    return set(re.findall(r"(?m)^  ([a-z][a-z-]+)  ", run(root, flag)[1]))


def test_the_help_fits_one_screen_and_help_all_has_the_rest():
    lines = run(root, "--help")[1].splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert {"map", "impact", "pack"} < listed_by("--help") < listed_by("--help-all")
    assert listed_by("--help-all") == set(NAMES)


def test_every_option_says_what_it_is_for():
    pending = list(map(load, NAMES))
    for each in pending:
        pending += getattr(each, "commands", {}).values()
        for option in (p for p in each.params if isinstance(p, click.Option)):
            assert option.help and not option.help.startswith("Default"), (each, option)


@pytest.mark.parametrize(("plain", "formal"), ALIASES.items())
def test_a_plain_name_is_the_same_command_with_the_same_permissions(plain, formal):
    assert run(root, plain, "--help")[1].replace(plain, formal, 1) == run(root, formal, "--help")[1]
    for rest in ([], *([name] for name in getattr(load(plain), "commands", ()))):
        verdicts = [classify([name, *rest], permissions.table()) for name in (plain, formal)]
        assert len({(verdict.colour, verdict.reason) for verdict in verdicts}) == 1


@pytest.mark.parametrize(
    ("words", "colour", "action"),
    [
        ("check", "GREEN", "check"),
        ("check $FLAG", "ORANGE", "check --repair"),
        ("repos --json", "GREEN", "repos"),
        ("repos $ACTION", "ORANGE", "repos"),
        ("lattice meet a b", "GREEN", "lattice"),
        ("service status", "GREEN", "service status"),
        ("service install", "ORANGE", "service"),
        ("tip export", "ORANGE", "tip export"),
        ("tip import a", "ORANGE", "tip import"),
        ("cogx inspect a", "GREEN", "cogx inspect"),
        ("pack trust a", "RED", "pack trust"),
        ("welcome", "RED", "welcome"),
        ("--help-all", "GREEN", "help"),
    ],
)
def test_groups_and_flags_in_the_derived_table(words, colour, action):
    verdict = classify(words.split(), permissions.table())
    assert (verdict.colour.name, verdict.action) == (colour, action)


def test_status_imports_no_other_commands():
    code = """
        import sys
        from echo_node.cli import permissions, root
        root.load("status")
        print(*(name for name in root.MODULES if f"echo_node.cli.{name}" in sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", inspect.cleandoc(code)], capture_output=True)
    assert done.stdout == b"node\n", done.stderr


def test_status_does_without_the_views_which_are_still_an_attribute():
    code = """
        import sys, echo_node.cli.node, echo_node.control as control
        print("echo_node.control.views" in sys.modules, control.views.Tip.__name__)
    """
    done = subprocess.run([sys.executable, "-c", inspect.cleandoc(code)], capture_output=True)
    assert done.stdout == b"False Tip\n", done.stderr
