"""The pool through the command line, and under a running node."""

import hashlib
import json
import shutil

import psutil
import pytest
import yaml

from echo_node.pool.store.elements import OUTLINE
from echo_node.pool.store.pool import Pool, PoolLocation
from tests.support.lab import eventually, git, make_repository, write_files
from tests.support.maps import files_in

SHOP = files_in('''
    --- shop/db.py
    """The database."""
    def connect(url):
        """Open a connection."""
        return url
    --- shop/billing.py
    from shop.db import connect
    def render_invoice(order):
        """Print the bill for a customer."""
        return connect(order)
    def print_receipt(order):
        """Show what the customer paid."""
    --- shop/auth.py
    def verify_password(user, given):
        """Check a user's credentials."""
    --- README.md
    # Shop
    Sells \x1b[31mtea.
''')


@pytest.fixture
def shop(tmp_path):
    return make_repository(tmp_path / "shop", SHOP)


def test_languages_that_are_not_understood_are_named(lab, shop):
    ada = lab.machine("ada")
    write_files(shop, {"Job.scala": "object Job", "Job.java": "class Job {}"})
    assert "Code in Scala is not understood" in ada.says("genesis", cwd=shop)
    assert ada.json("genesis", cwd=shop)["unread"] == ["Scala"]
    assert "Code in Scala is not understood" in ada.says("blast-radius", "Job", cwd=shop)
    (shop / "Job.scala").unlink()
    assert ada.json("blast-radius", "Job", cwd=shop)["unread"] == []


def test_a_long_list_of_uses_counts_those_in_tests(lab, shop):
    ada = lab.machine("ada")
    tests = "".join(f"def test_{n}():\n    connect(1)\n" for n in range(50))
    helped = "def helper():\n    connect(1)\ndef test_helped():\n    helper()\n"
    write_files(shop, {"tests/test_many.py": f"from shop.db import connect\n{tests}{helped}"})
    ada.says("map", cwd=shop)
    shown = ada.says("impact", "connect", cwd=shop)
    assert "tests/test_many.py  (51 uses)" in shown and "test_7" not in shown
    assert "tests/test_many.py::test_helped" in shown
    assert "test_7" in ada.says("impact", "connect", "--json", cwd=shop)


def test_reading_commands_need_a_pool_and_never_answer_from_a_stale_one(lab, shop):
    ada = lab.machine("ada")
    assert "echo-node map" in ada.refusal("blast-radius", "connect", cwd=shop)
    assert ada.json("genesis", cwd=shop / "shop")["symbols"] == 5
    write_files(shop, {"new.py": "import shop.db\nshop.db.connect(1)"})
    assert "new.py" in ada.says("pgc", "status", cwd=shop)
    done = ada.run("blast-radius", "db.py::connect", cwd=shop / "shop")
    assert "├─ new.py  (call, line 2)" in done.stdout
    assert "up to date with 1 changed file" in done.stderr
    chart = ada.says("blast-radius", "connect", "--mermaid", cwd=shop)
    assert chart.startswith('flowchart RL\n  n0["shop/db.py::connect"]\n  n1["new.py"]')
    assert "\x1b" not in ada.says("pgc", "show", "README.md", cwd=shop)


def test_why_show_log_and_checkout_tell_one_story(lab, shop, tmp_path):
    ada = lab.machine("ada")
    ada.says("genesis", cwd=shop)
    source = hashlib.sha256(SHOP["shop/db.py"].encode()).hexdigest()
    chain = ada.json("pgc", "why", "shop/db.py", cwd=shop)
    assert (chain[0]["element"], chain[-1]["hash"]) == ("place:shop/db.py", source)
    assert ada.says("pgc", "show", source[:9], cwd=shop) == SHOP["shop/db.py"] + "\n"
    assert ada.json("pgc", "log", "shop/db.py", cwd=shop)[0]["commit"] == git(
        shop, "rev-parse", "HEAD"
    )

    ada.says("pgc", "checkout", out := tmp_path / "out", cwd=shop)
    assert (out / "objects" / source[:2] / source[2:]).read_text() == SHOP["shop/db.py"]
    (reader,) = (out / "reverse_deps" / source[:2] / source[2:]).read_text().split()
    manifest = yaml.safe_load((out / "transforms" / reader / "manifest.yaml").read_text())
    assert (manifest["goal"], manifest["verdict"]) == ("parse", "passed")
    assert json.loads((out / "index/outline/shop/db.py.json").read_text())["transform"] == reader
    assert "in the way" in ada.refusal("pgc", "checkout", out, cwd=shop)


def test_query_keeps_its_budget_cites_and_reaches_around_its_anchors(lab, shop):
    ada = lab.machine("ada")
    write_files(shop, {"shop/long.py": "def invoice_total():\n" + "    add('一二三')\n" * 900})
    ada.says("genesis", cwd=shop)
    ada.says(
        "overlay", "add", "lint", "-", stdin='{"path": "shop/billing.py", "line": 4}', cwd=shop
    )
    found = ada.json("query", "how is `render_invoice` done?", cwd=shop)
    first = found["items"][0]
    assert (first["symbol"], first["lines"]) == ("render_invoice", [2, 4])
    assert first["hash"] == hashlib.sha256(SHOP["shop/billing.py"].encode()).hexdigest()
    assert ("connect", "down") in {(item["symbol"], item["reached"]) for item in found["items"]}
    assert found["span"] == ["symbol", "file", "folder", "component", "repository"]
    assert found["angle"]["overlays"] == ["lint"]
    for budget in (1, 60, 300):
        small = ada.json("query", "invoice total", "--budget", budget, cwd=shop)
        assert (
            sum(len(item["text"].encode()) for item in small["items"]) / 3
            <= small["tokens"]
            <= budget
        )
        assert bool(small["items"]) == (budget > 1)
    (shop / ".open_cognition/search.db").write_bytes(b"junk" * 4096)
    lines = ada.says("query", "-", "--json", stdin='" OR *\n\ncredentials\n', cwd=shop).splitlines()
    assert [bool(json.loads(line)["items"]) for line in lines] == [False, False, True]


def test_vectors_find_by_meaning_and_are_made_once(lab, shop):
    ada = lab.machine("ada", model=True)
    ada.says("genesis", cwd=shop)
    generate = ("overlay", "generate", "structural_patterns")
    # So few symbols are embedded for the search alone, and a larger repository waits.
    assert ada.json("query", "login", cwd=shop)["items"][0]["symbol"] == "verify_password"
    (shop / "many.py").write_text("".join(f"def step_{n}(): ...\n" for n in range(40)))
    assert ada.json("query", "login", cwd=shop)["items"] == []
    (shop / "many.py").unlink()
    assert ada.json(*generate, cwd=shop)["embedded"] == 5
    assert ada.json("query", "login", cwd=shop)["items"][0]["symbol"] == "verify_password"
    assert (
        ada.json("patterns", "similar", "render_invoice", cwd=shop)[0]["symbol"] == "print_receipt"
    )
    news = "Passwords can be verified by timing the check of a user's credentials"
    (concern,) = ada.json("insight", "add", "-", stdin=news, cwd=shop)["concerns"]
    assert (concern["symbols"], "guess" in concern["reason"]) == (["verify_password"], True)
    git(shop, "mv", "shop/auth.py", "shop/login.py")
    assert ada.json(*generate, cwd=shop)["embedded"] == 0


def symbols(root, path):
    with Pool(PoolLocation(root)) as pool, pool.reading() as elements:
        return elements.hash(OUTLINE.key(path)) and [s.name for s in elements.symbols(path)]


def test_a_node_follows_saves_branches_and_rebases_until_told_to_forget(lab, shop):
    ada = lab.machine("ada")
    ada.says("genesis", cwd=shop)
    write_files(shop, {"offline.py": "def meanwhile(): ..."})
    ada.start()
    eventually(lambda: symbols(shop, "offline.py"))

    git(shop, "checkout", "-b", "topic")
    write_files(shop, {"shop/.db.py.swap": "def dial(): ...", "a/b/new.py": "def new(): ..."})
    (shop / "shop/.db.py.swap").replace(shop / "shop/db.py")
    eventually(lambda: symbols(shop, "shop/db.py") == ["dial"] and symbols(shop, "a/b/new.py"))
    git(shop, "add", "--all")
    git(shop, "commit", "--message", "Dial")
    git(shop, "checkout", "main")
    eventually(lambda: symbols(shop, "shop/db.py") == ["connect"])
    git(
        write_files(shop, {"shop/auth.py": "def other(): ..."}),
        "commit",
        "--all",
        "--message",
        "Auth",
    )
    git(shop, "rebase", "main", "topic")
    eventually(
        lambda: [symbols(shop, f"shop/{n}.py") for n in ("db", "auth")] == [["dial"], ["other"]]
    )
    ada.says("pgc", "verify", cwd=shop)

    assert [(r["path"], r["watched"]) for r in ada.json("repos")] == [(str(shop.resolve()), True)]
    ada.says("repos", "forget", cwd=shop / "shop")
    assert ada.json("repos") == []
    children = psutil.Process(ada.process.pid).children(recursive=True)
    assert (ada.stop(), len(children), [c for c in children if c.is_running()]) == (0, 1, [])


@pytest.mark.slow
def test_a_node_embeds_in_the_background_adds_tips_and_outlives_a_repository(lab, shop):
    (ada,) = lab.start("ada", model=True)
    ada.says("tip", "add", "Compare passwords in constant time, or a login leaks them.")
    ada.says("tip", "add", "Pin the base image of a container by digest.")
    ada.says("genesis", cwd=shop)
    eventually(lambda: ada.json("query", "login", cwd=shop)["items"])
    tips = ada.json("query", "check the login password", cwd=shop)["tips"]
    assert [tip["text"][:17] for tip in tips] == ["Compare passwords"]
    shutil.rmtree(shop)
    assert eventually(lambda: ada.json("repos")[0]["problem"])
    assert not shop.exists()
