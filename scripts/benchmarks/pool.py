"""Indexing Django or a large TypeScript repository, beside codegraph."""

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import click

from benchmarks.support import (
    DJANGO,
    FOLDER,
    cost,
    report,
    report_against,
    repository_of,
    scratch_lab,
    timed,
)
from tests.support.lab import COMMAND, git

CODEGRAPH = "@colbymchenry/codegraph@1.6.1"
OFFLINE = {
    "CODEGRAPH_TELEMETRY": "0",
    **dict.fromkeys(["CODEGRAPH_NO_UPDATE_CHECK", "CODEGRAPH_NO_DOWNLOAD"], "1"),
    **dict.fromkeys(["CODEGRAPH_NO_DAEMON", "DO_NOT_TRACK"], "1"),
}
TARGETS = {"Mapping, s": 0.45, "Mapping, MB": 1, "One-file update, s": 0.3, "Impact query, s": 0.5}
LARGE_TARGETS = {"Mapping, s": 0.5, "Mapping, MB": 1}
EDITED = "django/db/models/query.py"


@click.command()
@click.argument("repository", type=FOLDER, required=False)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def pool(repository: Path | None, rounds: int) -> None:
    """Mapping, a one-file update and an impact query, as whole commands. Needs npm.

    They are of Django. With a REPOSITORY, which should be a large one in TypeScript, only mapping
    is measured, in a scratch clone.
    """
    with scratch_lab() as lab:
        install = ["npm", "install", "--silent", "--prefix", lab.folder, CODEGRAPH]
        subprocess.run(install, env=os.environ | OFFLINE, check=True)
        codegraph = [lab.folder / "node_modules/.bin/codegraph"]
        if repository:
            git(lab.folder, "clone", "--shared", repository, root := lab.folder / "large")
            report("Files", f"{len(git(root, 'ls-files').splitlines()):,}")
        else:
            root = repository_of(lab, "django", DJANGO)
        env = lab.machine("ada").env | OFFLINE | {"HOME": str(lab.folder)}
        tools = {
            "ours": (COMMAND, ".open_cognition", "genesis", "update", "blast-radius"),
            "codegraph": (codegraph, ".codegraph", "init", "sync", "impact"),
        }
        figures = defaultdict(lambda: defaultdict(list))
        for _ in range(rounds):
            for name, (command, store, index, update, impact) in tools.items():
                seconds, megabytes = cost([*command, index], root, env)
                figures["Mapping, s"][name].append(seconds)
                figures["Mapping, MB"][name].append(megabytes)
                if not repository:
                    with _edited(root / EDITED):
                        seconds = timed([*command, update], root, env)
                        figures["One-file update, s"][name].append(seconds)
                        for symbol in ("Q", "BaseCommand", "method_decorator"):
                            query = [*command, impact, symbol, "--depth", "2"]
                            figures["Impact query, s"][name].append(timed(query, root, env))
                shutil.rmtree(root / store)
        for label, runs in figures.items():
            ours, theirs = median(runs["ours"]), median(runs["codegraph"])
            ratios = [a / b for a, b in zip(runs["ours"], runs["codegraph"], strict=True)]
            detail = f"{ours:.2f} against {theirs:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            target = (LARGE_TARGETS if repository else TARGETS)[label]
            report_against(label, detail, ours / theirs, most=target)


@contextmanager
def _edited(file: Path) -> Iterator[None]:
    original = file.read_text()
    file.write_text(f"{original}\n\ndef newest(rows):\n    return Q(rows)\n")
    yield
    file.write_text(original)
