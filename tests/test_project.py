"""What keeps the package, its scripts and its manual in step with the code."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from echo_node.cli.root import root

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def files_under(folder):
    for path in folder.iterdir():
        if path.name != "__pycache__":
            yield from files_under(path) if path.is_dir() else [path]


def test_the_wheel_would_hold_every_file():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for path in files_under(ROOT / "echo_node"):
        assert (path.parent / "__init__.py").exists()
        patterns = ["*.py", *setup["package-data"]["*"]]
        assert any(map(path.match, patterns)), path


def test_without_a_fitting_python_the_script_says_how_to_get_one(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    environment = {"PATH": "/usr/bin:/bin", "ECHO_NODE_PYTHON": "false"}
    done = subprocess.run(tmp_path / "scripts/echo-node", env=environment, capture_output=True)
    assert done.returncode == 1
    assert b"brew install python" in done.stderr


def test_an_everyday_command_imports_nothing_heavy():
    code = "import sys, echo_node.cli.root, echo_node.cli.feeds; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"trio", "rich", "numpy", "sqlite3"}.intersection(loaded.split())


def commands(group, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


@pytest.mark.parametrize(("name", "command"), list(commands(root)), ids=lambda v: str(v)[:20])
def test_the_manual_has_each_command_with_its_options(name, command):
    rows = (ROOT / "docs/reference/commands.md").read_text().splitlines()
    (row,) = (row for row in rows if re.match(rf"\| `{name}[ `]", row))
    for option in command.params:
        if isinstance(option, click.Option) and option.name != "as_json":
            assert any(flag in row for flag in option.opts)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
