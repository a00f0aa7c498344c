"""`pack diff` on real upgrades, against a type checker that is run before and after each.

A *break* is a symbol, or a line outside any, that has an error only after the upgrade. A row
*matches* an error in its own symbol or at its own line, and an error outside any symbol that names
what the row uses. A row is *real* if it or another for the same use in its file matches one, since
a checker reports a failed import only once.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.support import FOLDER, report, report_against
from echo_node.base.progress import quietly
from echo_node.control.pool_views import Breakage
from echo_node.languages import paths
from echo_node.packs import importing, upgrade
from echo_node.packs.format.container import PackFile
from echo_node.packs.releases.finding import release_at
from echo_node.packs.releases.mapping import map_release
from echo_node.pool.maintenance.update import update
from echo_node.pool.store.elements import Elements
from echo_node.pool.store.pool import Pool, PoolLocation
from tests.support.packs import SIGNER

CHECKERS = "pyright@1.1.405", "typescript@5.9.2"
T3_ENV = "t3-env"


class Upgrade(NamedTuple):
    library: str
    old: str
    new: str
    code: str  # The release whose sources stand for the repository.
    others: list[str]  # Docked and judged too in Python, and only installed in TypeScript.

    @property
    def is_python(self) -> bool:
        return "==" in self.code


def _upgrades(table: str) -> list[Upgrade]:
    rows = (row.split() for row in table.replace("\n        ", " ").strip().split("\n"))
    return [Upgrade(library, old, new, code, rest) for library, old, new, code, *rest in rows]


BUILT_ON = _upgrades("""
    flask 2.2.5 3.0.0 flask-admin==1.5.5
        flask-login==0.5.0 flask-wtf==1.0.1 flask-sqlalchemy==2.5.1 flask-babel==2.0.0
    werkzeug 2.3.8 3.0.1 flask-restx==1.0.3 flask==2.2.5 flask-login==0.6.2 flask-wtf==1.1.1
    pydantic 1.10.13 2.5.3 fastapi==0.95.2
    httpx 0.22.0 0.28.1 respx==0.19.2 authlib==1.0.1
    django 3.2.25 4.0.10 djangorestframework==3.10.3 django-filter==2.2.0 django-taggit==1.1.0
    marshmallow 3.26.1 4.0.0 marshmallow-sqlalchemy==0.29.0
        environs==9.5.0 webargs==8.2.0 apispec==6.3.0
    urllib3 1.26.18 2.0.7 requests-toolbelt==0.10.1 requests==2.25.1 responses==0.17.0
    zod 3.23.8 4.1.5 t3-env expect-type@0.19.0
    redux 4.2.1 5.0.1 @reduxjs/toolkit@1.9.7 immer@9.0.21 reselect@4.1.8
    @tanstack/query-core 4.36.1 5.0.0 @tanstack/react-query@4.36.1 @types/react@18.2.0
    graphql 15.8.0 16.8.1 nexus@1.0.0
    @trpc/server 10.45.2 11.0.0 @trpc/client@10.45.2
    starlette 0.14.2 0.37.2 fastapi==0.68.2 starlette-admin==0.5.0
    wtforms 2.3.3 3.1.2 flask-wtf==0.14.3 flask-admin==1.5.5 wtforms-sqlalchemy==0.2
    jinja2 2.11.3 3.1.4 sphinx==3.5.4 nbconvert==5.6.1 flask==1.1.4
    immer 9.0.21 10.1.1 @reduxjs/toolkit@1.9.7 redux@4.2.1 reselect@4.1.8
    jotai 1.13.1 2.6.0 jotai-tanstack-query@0.4.0 @tanstack/query-core@4.36.1 @types/react@18.2.0
    @noble/hashes 1.4.0 2.0.0 @noble/curves@1.4.0
    click 7.1.2 8.1.7 typer==0.3.2 click-repl==0.2.0 flask==1.1.4
    pymongo 3.13.0 4.6.1 mongoengine==0.23.1 flask-pymongo==2.3.0
    anyio 2.2.0 4.2.0 httpcore==0.13.3
    reselect 4.1.8 5.1.0 @reduxjs/toolkit@1.9.7 redux@4.2.1 immer@9.0.21
    superstruct 0.14.2 2.0.2 @solana/web3.js@1.78.0
""")
HELD_OUT = _upgrades("""
    redis 3.5.3 5.0.1 rq==1.8.1
    websockets 10.4 13.1 uvicorn==0.20.0
    mistune 0.8.4 3.0.2 nbconvert==6.0.7
    sqlalchemy 1.4.54 2.0.25 flask-sqlalchemy==2.5.1
    itsdangerous 1.1.0 2.1.2 flask==1.1.4 flask-wtf==0.14.3
    redux-thunk 2.4.2 3.1.0 @reduxjs/toolkit@1.9.7 redux@4.2.1 immer@9.0.21 reselect@4.1.8
    @tanstack/react-query 4.36.1 5.0.0 @trpc/react-query@10.45.2
        @trpc/client@10.45.2 @trpc/server@10.45.2 @types/react@18.2.0
""")


class Error(NamedTuple):
    path: str
    line: int
    rule: str
    message: str


def pip_install(folder: Path, *pins: str) -> None:
    if pins and not folder.exists():
        pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"
        subprocess.run([*pip, "--only-binary=:all:", "--target", folder, *pins], check=True)


def _npm(folder: Path, *pins: str) -> Path:
    if not (folder / "node_modules").exists():
        options = "--ignore-scripts", "--no-audit", "--no-fund", "--legacy-peer-deps", "--silent"
        subprocess.run(["npm", "install", *options, "--prefix", folder, *pins], check=True)
    return folder / "node_modules"


def _pyright(tools: Path, folder: Path, side: str) -> Iterator[Error]:
    (folder / "empty/lib/python3.11/site-packages").mkdir(parents=True, exist_ok=True)
    judged = ["code", "others"]
    settings = {"include": judged, "extraPaths": [*judged, side], "pythonVersion": "3.11"}
    config = folder / "pyrightconfig.json"
    config.write_text(json.dumps(settings | {"venvPath": ".", "venv": "empty"}))
    command = "node", tools / "pyright/index.js", "--outputjson", "--project", config
    for each in json.loads(subprocess.run(command, capture_output=True).stdout)[
        "generalDiagnostics"
    ]:
        if each["severity"] == "error":
            path = "/".join(Path(each["file"]).relative_to(folder).parts[1:])
            yield Error(path, each["range"]["start"]["line"] + 1, each.get("rule"), each["message"])


def _tsc(tools: Path, folder: Path, library: str, installed: Path) -> Iterator[Error]:
    shutil.rmtree(folder / "node_modules" / library, ignore_errors=True)
    shutil.copytree(installed, folder / "node_modules" / library)
    options = {"module": "preserve", "target": "esnext", "jsx": "preserve", "types": []}
    options |= dict.fromkeys(("strict", "noEmit", "skipLibCheck"), True)
    config = {"compilerOptions": options, "include": ["code"]}
    (folder / "tsconfig.json").write_text(json.dumps(config))
    command = "node", tools / "typescript/bin/tsc", "--pretty", "false"
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    for path, line, rule, message in re.findall(
        r"(?m)^code/(.+)\((\d+),\d+\): error (\w+): (.*)", said
    ):
        yield Error(path, int(line), rule, message)


def _install(case: Upgrade, folder: Path, t3_env: Path | None) -> list[Path]:
    """Fill `code`, and return the installed copies of the old version, the new and the others."""
    sides = {"old": case.old, "new": case.new}
    if case.is_python:
        for side, version in sides.items():
            pip_install(folder / side, f"{case.library}=={version}")
        pip_install(folder / "code", case.code)
        pip_install(folder / "others", *case.others)
        return [info for each in (*sides, "others") for info in folder.glob(f"{each}/*.dist-info")]
    if t3_env and case.code == T3_ENV:
        _npm(folder, *case.others)
        sources = t3_env / "packages"
    else:
        sources = _npm(folder, case.code, *case.others) / case.code.rpartition("@")[0] / "src"
    if not (folder / "code").exists():
        left_out = shutil.ignore_patterns("node_modules", "__tests__", "tests")
        shutil.copytree(sources, folder / "code", ignore=left_out)
    return [_npm(folder / s, f"{case.library}@{v}") / case.library for s, v in sides.items()]


def _new_errors(case: Upgrade, folder: Path, installed: list[Path]) -> list[Error]:
    if not (kept := folder / "errors.json").exists():
        tools = _npm(folder.parent / "tools", *CHECKERS)
        before, after = (
            list(
                _pyright(tools, folder, side)
                if case.is_python
                else _tsc(tools, folder, case.library, copy)
            )
            for side, copy in zip(("old", "new"), installed, strict=False)
        )
        known = {error[:2] for error in before}
        kept.write_text(json.dumps([error for error in after if error[:2] not in known]))
    return [Error(*each) for each in json.loads(kept.read_text())]


def _pack(installed: Path, folder: Path) -> PackFile:
    release = release_at(installed)
    file = folder / f"{release.pack_name}-{release.version}.cogx"
    return PackFile(file) if file.exists() else map_release(release, file, SIGNER, quietly).pack


def _owner(elements: Elements, roots: Iterable[str], error: Error) -> str | None:
    symbols = (symbol for root in roots for symbol in elements.symbols(root + error.path))
    around = [each for each in symbols if each.first_line <= error.line <= each.last_line]
    return max(around, key=lambda each: (each.first_line, len(each.name))).name if around else None


def _path(row: Breakage) -> str:
    return row["path"].removeprefix(paths.root_of(row["path"]))


def _matches(row: Breakage, error: Error, owner: str | None) -> bool:
    if _path(row) != error.path:
        return False
    if row["line"] == error.line or (owner and row["symbol"] == owner):
        return True
    name = re.split(r"[./:]", row["uses"])[-1]
    return not owner and name in re.findall(r"\w+", error.message)


def _measure(case: Upgrade, folder: Path, t3_env: Path | None, show: bool) -> Counter[str]:
    installed = _install(case, folder, t3_env)
    errors = _new_errors(case, folder, installed)
    old, new, *others = (_pack(each, folder) for each in installed)
    packs = {pack.manifest.name: pack for pack in (old, *others)}
    with Pool(PoolLocation(folder / "code"), create=True) as pool:
        update(pool)
        assert not importing.import_packs(pool, packs, (), quietly).failed
        began = time.process_time()
        found = upgrade.diff(pool, old.manifest.name, None, new, quietly)
        seconds = time.process_time() - began
        with pool.reading() as elements:
            roots = ["", *(f"{name}:" for name in packs)]
            owners = {error: _owner(elements, roots, error) for error in errors}
    broken, rows = found["broken"], [*found["broken"], *found["may_break"]]
    real = {(r["path"], r["uses"]) for r in broken if any(_matches(r, *e) for e in owners.items())}
    false = [row for row in broken if (row["path"], row["uses"]) not in real]
    breaks = {error: (error.path, owner or error.line) for error, owner in owners.items()}
    told = {breaks[e] for e, owner in owners.items() if any(_matches(r, e, owner) for r in rows)}
    counts = Counter(rows=len(broken), real=len(broken) - len(false), told=len(told))
    counts.update(breaks=len({*breaks.values()}), doubts=len(found["may_break"]))
    files = {error.path for error in errors}
    counts.update(files=len(files), files_told=len(files.intersection(map(_path, rows))))
    report(
        f"{case.library} {case.old} to {case.new}", f"{_summary(counts)}; {seconds:.1f} s of CPU"
    )
    for row in false if show else ():
        click.echo("  false: {path}:{line} {symbol} {uses}: {reason}".format(**row))
    for error in (each for each in errors if show and breaks[each] not in told):
        click.echo(f"  missed: {error.path}:{error.line} {owners[error]} {error.message!r:.200}")
    return counts


def _summary(counts: Counter[str]) -> str:
    text = "{real} of {rows} broken are real; "
    text += "{told} of {breaks} breaks told, {files_told} of {files} files; {doubts} may break"
    return text.format_map(counts)


@click.command()
@click.argument("libraries", nargs=-1)
@click.option("--t3-env", type=FOLDER, help="A checkout of t3-oss/t3-env at 0.11.1, for zod.")
@click.option("--keep", type=FOLDER, help="Keep the downloads, packs and checkers' errors here.")
@click.option("--show", is_flag=True, help="List the false rows and the missed errors.")
def upgrades(
    libraries: tuple[str, ...], t3_env: Path | None, keep: Path | None, show: bool
) -> None:
    """`pack diff` against pyright and tsc, on real upgrades. Needs Node.js."""
    totals = {False: Counter[str](), True: Counter[str]()}
    with ExitStack() as stack:
        top = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        for case in (
            each for each in (*BUILT_ON, *HELD_OUT) if not libraries or each.library in libraries
        ):
            if case.code == T3_ENV and not t3_env:
                report(case.library, "skipped: it needs --t3-env")
                continue
            folder = top.resolve() / paths.name_of(case.library)
            totals[case in HELD_OUT] += _measure(case, folder, t3_env, show)
    for is_held_out, counts in totals.items():
        if counts["rows"] and counts["breaks"]:
            which = "Held out" if is_held_out else "Built on"
            for label, part, whole in (
                ("real rows", "real", "rows"),
                ("breaks told", "told", "breaks"),
            ):
                detail = f"{counts[part]} of {counts[whole]}"
                report_against(f"{which}: {label}", detail, counts[part] / counts[whole], least=0.9)
