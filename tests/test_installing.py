"""What an installer gets, and what it is told on a platform that has no wheels."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from echo_node.base import extras
from tests.support.lab import write_files

ROOT = Path(__file__).parents[1]
SOURCES = "pyproject.toml", "README.md", "LICENSE", "scripts", "echo_node"
NEED_A_COMPILER = {"coincurve", "fastecdsa", "miniupnpc"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def required(distribution, found, wanted_extras=()):
    """Add to `found` all that an installer would install for a distribution."""
    for each in map(Requirement, distribution.requires or []):
        applies = (each.marker.evaluate({"extra": extra}) for extra in ("", *wanted_extras))
        if not each.marker or any(applies):
            name = canonicalize_name(each.name)
            assert name not in NEED_A_COMPILER
            if name not in found or each.extras:
                found[name] = metadata.distribution(name)
                required(found[name], found, each.extras)
    return found


@pytest.mark.slow
def test_a_wheel_from_the_source_archive_runs_on_requirements_that_need_no_compiler(tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    run(sys.executable, "-c", "import setuptools.build_meta as b; b.build_sdist('..')", cwd=source)
    pip_wheel = sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"
    run(*pip_wheel, "--no-cache-dir", *tmp_path.glob("*.tar.gz"), cwd=tmp_path)

    # An environment with the wheel, and with links to just those of our libraries that it requires.
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    with ZipFile(*tmp_path.glob("*-py3-none-any.whl")) as wheel:
        wheel.extractall(site)
    assert list(site.glob("echo_node/mesh/adapter/_bundled/libp2p-*/licenses/LICENSE-MIT"))
    ours = metadata.Distribution.at(*site.glob("*.dist-info"))
    libraries = required(ours, {}).values()
    tops = {each.locate_file(file.parts[0]) for each in libraries for file in each.files}
    for top in (top for top in tops if top.name not in ("..", "__pycache__")):
        (site / top.name).symlink_to(top)

    python, environment = tmp_path / "venv/bin/python", dict(os.environ)
    environment.pop("PYTHONPATH", None)
    command = python, "-m", "echo_node", "doctor", "--self-test", "--json"
    assert json.loads(run(*command, cwd=tmp_path, env=environment))["passed"]


@pytest.mark.parametrize(
    ("python", "macos", "processor", "need"),
    [
        ((3, 14), "", "x86_64", None),
        ((3, 14), "14.0", "arm64", None),
        ((3, 13), "10.16", "x86_64", None),
        ((3, 14), "15.1", "x86_64", "Python 3.11 to 3.13"),
        ((3, 13), "13.6", "arm64", "macOS 14"),
        ((3, 10), "", "aarch64", "Python 3.11 to 3.14"),
    ],
)
def test_a_platform_without_wheels_is_told_what_it_needs(python, macos, processor, need):
    objection = runpy.run_path(ROOT / "scripts/platforms.py")["objection"](python, macos, processor)
    assert f"needs {need}" in objection if need else objection is None


RECEIPT = '[tool]\nrequirements = [{ name = "echo-node", extras = ["twin"] }]'
ORIGIN = {"url": "ssh://git.example/e", "vcs_info": {"vcs": "git", "requested_revision": "v1"}}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"info/INSTALLER": "pip\n"}, "python -m pip install 'apprise>=2'"),
        ({"info/INSTALLER": "uv"}, "uv pip install --python python 'apprise>=2'"),
        ({"pipx_metadata.json": ""}, "pipx inject echo-node 'apprise>=2'"),
        (
            {"uv-receipt.toml": RECEIPT, "info/direct_url.json": json.dumps(ORIGIN)},
            "uv tool install 'echo-node[channels,twin] @ git+ssh://git.example/e@v1'",
        ),
    ],
)
def test_an_extra_is_added_with_the_installer_that_was_used(tmp_path, monkeypatch, files, command):
    needs = "trio", 'apprise>=2; extra == "channels"', 'trl; extra == "twin"'
    listed = "".join(f"Requires-Dist: {each}\n" for each in needs)
    prefix = write_files(tmp_path / "echo-node", {"info/METADATA": listed, **files})
    monkeypatch.setattr(
        metadata, "distribution", lambda _: metadata.Distribution.at(prefix / "info")
    )
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", "python")
    assert extras.install_command("channels") == command
