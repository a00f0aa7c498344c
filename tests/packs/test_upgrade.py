"""What `pack diff` says that an upgrade breaks."""

import zipfile

import pytest

from echo_node.base.progress import quietly
from echo_node.languages.python import dynamic
from echo_node.packs import upgrade
from tests.packs.test_importing import import_pack, state
from tests.support.lab import make_repository, write_files
from tests.support.maps import files_in
from tests.support.packs import exported

OLD = """
    --- lib/__init__.py
    from .core import *
    from .extra import dropped
    --- lib/extra.py
    def dropped(): ...
    --- lib/old.py
    --- lib/core.py
    def removed(): ...
    def stricter(a): ...
    def looser(a): ...
    def rewritten(a): return 1
    def moved(a): ...
    def relabelled(a, size=1): ...
    def shortened(a, b=1): ...
    class Plain: ...
    class Base:
        def hook(self): ...
        def lifted(self): ...
"""
NEW = """
    --- lib/__init__.py
    from .core import *
    from .extra import moved
    --- lib/extra.py
    def dropped(): ...
    def moved(a): ...
    --- lib/core.py
    def stricter(a, b): ...
    def looser(a, b=None): ...
    def rewritten(a): return 2
    def relabelled(a, count=1): ...
    def shortened(a): ...
    class Plain:
        def __init__(self, name): ...
    class Root:
        def lifted(self): ...
    class Base(Root):
        def hook(self, context): ...
"""
CALLERS = """
    --- app.py
    import lib
    def of_removed(): lib.removed()
    def of_dropped(): lib.dropped()
    def of_stricter(): lib.stricter(1)
    def of_looser(): lib.looser(1)
    def of_rewritten(): lib.rewritten(1)
    def of_moved(): lib.moved(1)
    def by_position(): lib.relabelled(1, 2)
    def by_keyword(): lib.relabelled(1, size=2)
    def with_one(): lib.shortened([1, 2])
    def with_two(): lib.shortened(1, 2)
    def constructs(): lib.Plain()
    def annotates(x: lib.Plain): ...
    class Mine(lib.Base):
        def hook(self): ...
        def other(self): self.lifted()
    --- imports_only.py
    from lib import stricter
    --- imports_old.py
    import lib.old
"""


@pytest.mark.parametrize("is_docked", [True, False])
def test_diff_names_exactly_the_callers_that_an_upgrade_breaks(mapped, is_docked):
    app, old, new = mapped(CALLERS), *(exported(mapped(files_in(text))) for text in (OLD, NEW))
    if is_docked:
        import_pack(app, old, "lib")
    before = state(app)
    found = upgrade.diff(app.pool, "lib", None if is_docked else old, new, quietly)
    assert {each["symbol"] or each["path"] for each in found["broken"]} == {
        *("of_removed", "of_dropped", "of_stricter", "by_keyword", "constructs"),
        *("with_two", "Mine.hook", "imports_old.py"),
    }
    kinds = {change["symbol"]: change["kind"] for change in found["changes"]}
    assert [kinds.get(name) for name in ("removed", "stricter", "looser", "rewritten", "Root")] == [
        *("removed", "breaking", "compatible", None, "added")
    ]
    assert state(app) == before


def test_diff_tells_what_breaks_from_what_may_and_looks_into_other_packs(mapped):
    old = "class Pool:\n def lend(self): ...\ndef wait(time: int | str): ...\ndef gone(): ...\n"
    new = "class Pool: ...\ndef wait(time: int): ...\n"
    app = mapped({"app.py": "import lib\ndef narrow(t): lib.wait(t)\ndef unknown(p): p.lend()"})
    plugin = exported(mapped({"plugin.py": "import lib\ndef start(): lib.gone()"}))
    import_pack(app, plugin, "plugin")
    packs = (exported(mapped({"lib.py": text})) for text in (old, new))
    found = upgrade.diff(app.pool, "lib", *packs, quietly)
    assert [(each["path"], each["symbol"]) for each in found["broken"]] == [
        ("plugin:plugin.py", "start")
    ]
    assert [each["symbol"] for each in found["may_break"]] == ["narrow", "unknown"]


def tried(mapped, code, old, new):
    """Return the symbols that break, those that may with their reasons, and the changes."""
    packs = (exported(mapped(files_in(text))) for text in (old, new))
    found = upgrade.diff(mapped(code).pool, "lib", *packs, quietly)
    broken = {each["symbol"] or each["line"] for each in found["broken"]}
    doubts = {each["symbol"] or each["line"]: each["reason"] for each in found["may_break"]}
    return broken, doubts, {each["symbol"]: each["kind"] for each in found["changes"]}


def test_a_name_is_gone_only_where_nothing_unseen_may_give_it(mapped):
    old = """
        --- lib/__init__.py
        from markup import escape
        VERSION = 1
        def vanished(): ...
        def __getattr__(name):
            if name == "stack":
                return []
            raise AttributeError(name)
        --- lib/lazy.py
        def deferred(): ...
        --- lib/events.py
        class Bus:
            def emit(self): ...
        def compiled(): ...
        --- lib/app.py
        class Frame: ...
        class App(Frame):
            title = ""
            def run(self): ...
            def halt(self): ...
        class Table:
            def rows(self): ...
    """
    new = """
        --- lib/__init__.py
        def __getattr__(name):
            if name in ("VERSION",):
                return 2
            raise AttributeError(name)
        --- lib/lazy.py
        def __getattr__(name): return load(name)
        --- lib/events.py
        from signals import Bus
        from ._native import compiled
        --- lib/base.py
        class Frame: ...
        class Core(Frame):
            title = ""
            def run(self): ...
        --- lib/app.py
        import grid
        from .base import Core
        class App(Core): ...
        class Table(grid.Grid): ...
    """
    code = """
        --- app.py
        import lib.app, lib.events, lib.lazy
        try:
            from lib import vanished
        except ImportError:
            pass
        bus = lib.events.Bus
        def passed_on(): lib.escape("")
        def once_answered(): return lib.stack
        def never_there(): return lib.typo
        def answered(): return lib.VERSION
        def lazily(): lib.lazy.deferred()
        def natively(): lib.events.compiled()
        def allowed_for(): vanished()
        def emits(): bus().emit()
        def inherits(app: lib.app.App, unknown): app.run(); return unknown.title
        def halts(app: lib.app.App): app.halt()
        def from_elsewhere(table: lib.app.Table): table.rows()
    """
    broken, doubts, changes = tried(mapped, code, old, new)
    assert broken == {"passed_on", "once_answered", "halts"}
    assert doubts.keys() == {
        *(3, "allowed_for", "answered", "lazily", "natively", "bus", "from_elsewhere")
    }
    assert "signals, which is not docked" in doubts["bus"]
    assert (changes.get("App.run"), changes["App.halt"]) == (None, "removed")


def test_declarations_that_a_bundler_has_rearranged_break_only_what_is_gone(mapped):
    old = """
        --- package.json
        {"name": "lib", "types": "index.d.ts"}
        --- index.d.ts
        export type Key = string | number
        export interface Options { retry?: number; cacheTime?: number }
        export declare class Client { constructor(options: Options); clear(): void }
        export declare function read(key: Key): void
        export declare function parse(): void
        export default function start(): void
        import { Query } from './query'
        export declare function find(query: Query): void
        --- query.d.ts
        export type Query = string | RegExp
        --- extra.d.ts
        export declare const extra: number
    """
    new = """
        --- package.json
        {"name": "lib", "types": "index.d.ts"}
        --- index.d.ts
        export { a as Client, b as read, find } from './chunk'
        --- query.d.ts
        export type Query = string
        --- chunk.d.ts
        type Key = string
        interface Options { retry?: number }
        declare class Client { constructor(options: Options); clear(): void }
        declare function read(key: Key): void
        import { Query } from './query'
        declare function find(query: Query): void
        export { Client as a, read as b, find }
    """
    code = """
        --- app.ts
        import { Client, find, read } from 'lib'
        import { parse } from 'lib'
        import 'lib/extra'
        function sound() { new Client({ retry: 1 }).clear() }
        function configures() { new Client({ cacheTime: 1 }) }
        function parses() { parse() }
        function reads() { read(1) }
        function finds() { find(/a/) }
        import start from 'lib'
        function starts() { start() }
        type Parser = ReturnType<typeof parse> | null
        function keeps(parser: Parser) {}
    """
    broken, doubts, _ = tried(mapped, code, old, new)
    assert broken == {2, 3, "configures", "parses", "starts", "Parser"}
    assert doubts == {
        "reads": "`key` takes string, not (string|number)",
        9: "it is gone, though a bundler may put the whole module in its place",
        "keeps": "`Parser` is made from it",
        "finds": "its type `Query` has changed",
    }


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("try:\n import a\nexcept (OSError, ImportError):\n import b\nimport c", {2, 3, 4}),
        ("try:\n import a\nexcept ImportError:\n raise Missing", set()),
        ("try:\n a.b()\nexcept KeyError:\n pass", set()),
        ("if a.VERSION < (2,):\n a.b()\nelse:\n a.c()", {2, 3, 4}),
        ("if sys.version_info < (3, 9):\n a.b()", set()),
        ("x = a.b if hasattr(a, 'b') else 1", {1}),
        ("print 'no longer Python'", set()),
    ],
)
def test_which_lines_allow_for_a_missing_name(text, lines):
    assert dynamic.guarded_lines(text) == lines


def test_a_wrapped_result_and_a_member_left_to_a_built_in_base_only_may_break(mapped):
    old = """
        --- lib.py
        async def form() -> Form: ...
        async def body() -> bytes: ...
        class Headers(dict[str, str]):
            def get(self, key): ...
    """
    new = """
        --- lib.py
        def form() -> Pending[Form]: ...
        def body() -> bytes: ...
        class Headers(dict[str, str]): ...
    """
    code = """
        --- app.py
        import lib
        async def forms(): await lib.form()
        async def reads(): await lib.body()
        def gets(headers: lib.Headers): headers.get("a")
        def lists(headers: lib.Headers): headers.keys()
    """
    broken, doubts, _ = tried(mapped, code, old, new)
    assert (broken, doubts.keys()) == ({"reads"}, {"forms", "gets"})


def test_a_version_that_ships_no_declarations_breaks_nothing_for_certain(mapped):
    manifest = '--- package.json\n{"name": "lib", "main": "index.js"}\n'
    old = "--- index.d.ts\nexport interface Shape {}\nexport function area(scale?: number): void"
    new = "--- index.js\nexport function area(scale) {}"
    code = {"a.ts": "import { area, Shape } from 'lib'\nfunction main(shape: Shape) { area() }"}
    broken, doubts, _ = tried(mapped, code, manifest + old, manifest + new)
    assert (broken, doubts.keys()) == (set(), {1, "main"})


def test_types_that_say_more_than_they_did_may_break(mapped):
    old = """
        --- lib.py
        def send(data: Any): ...
        def on(handler: Callable): ...
        def wait(time: list[int]): ...
        class Base:
            def close(self, error: str): ...
            def bind(self, schema): ...
            def load(self): ...
    """
    new = """
        --- lib.py
        def send(data: bytes): ...
        def on(handler: Callable[[int], str]): ...
        def wait(time: list): ...
        class Base:
            def close(self, error: str | None): ...
            def bind(self, parent): ...
            def load(self) -> str: ...
    """
    code = """
        --- app.py
        import lib
        def sends(x): lib.send(x)
        def listens(x): lib.on(x)
        def waits(x): lib.wait(x)
        class Typed(lib.Base):
            def close(self, error: str): ...
            def bind(self, schema): ...
            def load(self) -> int: ...
        class Untyped(lib.Base):
            def close(self, error): ...
    """
    broken, doubts, _ = tried(mapped, code, old, new)
    assert not broken
    assert doubts.keys() == {"sends", "listens", "Typed.close", "Typed.bind", "Typed.load"}


def test_annotations_where_there_were_none_may_break_the_uses_that_they_govern(mapped):
    old = """
        --- lib.py
        def send(data, note=None): ...
        def find(): ...
        def count(): ...
        class Base:
            def load(self): ...
            def close(self): ...
    """
    new = """
        --- lib.py
        def send(data: Any, note: str | None = None) -> None: ...
        def find() -> str | None: ...
        def count() -> int: ...
        class Base:
            def load(self) -> str: ...
            def close(self) -> None: ...
    """
    code = """
        --- app.py
        import lib
        def sends(x): lib.send(x)
        def notes(x): lib.send(x, x)
        def finds(): return lib.find().upper()
        def drops(): lib.find()
        def counts(): return lib.count() + 1
        class Mine(lib.Base):
            def load(self): ...
            def close(self): ...
    """
    broken, doubts, _ = tried(mapped, code, old, new)
    assert (broken, doubts.keys()) == (set(), {"notes", "finds", "Mine.load"})


def test_the_command_takes_releases_and_leads_with_the_verdict(lab, tmp_path):
    def release(version, code):
        info = f"My_Lib-{version}.dist-info"
        metadata = f"Name: My_Lib\nVersion: {version}\n"
        return {"lib.py": code, f"{info}/METADATA": metadata, f"{info}/RECORD": "lib.py,,\n"}

    site = write_files(tmp_path / "site", release("1.0", "def kept(): ...\ndef gone(): ...\n"))
    with zipfile.ZipFile(wheel := tmp_path / "my_lib-2.0-py3-none-any.whl", "w") as archive:
        for path, text in release("2.0", "def kept(): ...\ndef fresh(): ...\n").items():
            archive.writestr(path, text)
    ada, installed = lab.machine("ada"), site / "My_Lib-1.0.dist-info"
    app = make_repository(tmp_path / "app", {"app.py": "import lib\ndef main(): lib.gone()\n"})
    ada.says("genesis", cwd=app)
    failed = ada.run("cogx", "diff", installed, wheel, "--check", cwd=app)
    assert failed.stdout.startswith("my-lib 1.0 to 2.0: it breaks 1 use in your code.\n")
    assert (failed.returncode, "fresh" in failed.stdout) == (1, False)
    assert "no pack 'my-lib'" in ada.refusal("cogx", "diff", "my-lib", wheel, cwd=app)
    said = ada.says("cogx", "diff", wheel, installed, "--check", "--changes", cwd=app)
    assert "nothing can be shown to break" in said
    assert "removed  my-lib:lib.py::fresh" in said
