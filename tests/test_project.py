"""What keeps the package, its scripts and its manual in step with the code."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from echo_node.cli.root import EVERY_NAME, root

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


def test_the_command_reference_is_what_the_commands_say(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/reference.py", tmp_path / "page"], check=True)
    kept = (ROOT / "docs/reference/commands.md").read_text()
    assert (tmp_path / "page").read_text() == kept, "Run scripts/reference."


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    lost = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert lost == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {target for target, _ in links(index)} <= {index, ROOT / "README.md"}


def unknown_part(words):
    """Return the first of these words that is no command or option of echo-node."""
    command = root
    for word in words:
        context = click.Context(command, **root.context_settings)
        if re.match("--?[a-z]", word):
            options = {f: p for p in command.get_params(context) for f in p.opts + p.secondary_opts}
            if not (option := options.get(word.partition("=")[0])):
                return word
            if isinstance(command, click.Group) and not option.is_flag:
                next(words, None)  # Its value is no subcommand.
        elif isinstance(command, click.Group) and re.fullmatch("[a-z-]+", word):
            if word not in (EVERY_NAME if command is root else command.commands):
                return word
            command = command.get_command(context, word)
        elif isinstance(command, click.Group):
            break
    return None


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_in_the_manual_exist(page):
    lines = []
    for kind, prompt in (("sh", ""), ("console", r"\$ ")):
        for block in re.findall(rf"(?ms)^ *```{kind}\n(.*?)```", page.read_text()):
            lines += re.findall(rf"(?m)^ *{prompt}echo-node (.*)", block)
    lines += re.findall(r"`echo-node ([^`]*)`", prose(page))
    commands = (re.sub(r"""(["']).*?\1|[#|&;>].*""", "", line) for line in lines)
    assert [line for line in commands if unknown_part(iter(line.split()))] == []
