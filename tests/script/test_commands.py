"""`ask`, `model` and `script`, as a person uses them."""

import hashlib
import json
from pathlib import Path

import pytest

from echo_node.llm import receipts
from echo_node.pool.overlays.inferred import RUN
from tests.support.lab import files_holding, git, make_repository, write_files
from tests.support.packs import APP, LIBRARY
from tests.support.shop import SHOP

QUESTION = "How is a database connection opened?"
TRUE = "`open_connection` in shop/db.py opens a connection to the database [1]."


def test_without_a_model_ask_prints_the_context_and_says_so(echo_node):
    done = echo_node("ask", QUESTION)
    assert done.exit_code == 0
    assert done.stdout.startswith("[1] shop/db.py::open_connection\ndef open_connection(url):")
    assert "No language model is configured" in done.stderr
    assert "hunter2" not in done.stdout
    assert "Nothing in the pool fits" in echo_node("ask", "tulips").stderr
    assert "No language model" in echo_node.refusal("overlay", "generate", "summaries")
    assert echo_node.json("model", "status")["days"] == []


@pytest.mark.usefixtures("with_model")
def test_an_answer_has_citations_a_score_a_receipt_and_a_count(
    echo_node, server, shop, monkeypatch
):
    monkeypatch.setenv("ECHO_NODE_MODEL_KEY", "open-sesame-please")
    server.will(f"{TRUE} It renders an invoice for a happy order.")
    found = echo_node.json("ask", QUESTION)
    assert (found["inferred"], found["fidelity"], found["tokens"]) == (True, 1, 50)
    assert 0.8 < found["utilization"] < 1
    assert [each["symbol"] for each in found["citations"]] == ["open_connection", "render_invoice"]
    assert found["citations"][0]["hash"] == hashlib.sha256(SHOP["shop/db.py"].encode()).hexdigest()

    (receipt,) = (r for r in echo_node.json("pgc", "log") if r["goal"].startswith("model: "))
    read = {each["element"]: each["hash"] for each in receipt["inputs"]}
    assert read["grammar:built-in"] == echo_node.json("script", "language")["grammar"]
    assert {"script:built-in/ask.cog", "goal:answer", "source:shop/db.py"} <= read.keys()
    assert files_holding(shop.root, "open-sesame") == []

    again = echo_node("ask", QUESTION)
    assert "[1] shop/db.py::open_connection (" in again.stdout
    assert "Inferred by scripted" in again.stderr
    today = echo_node.json("model", "status")["today"]
    assert today == {"requests": 1, "tokens": 50, "cached": 1, "passed": 1, "failed": 0}
    assert "50 of 1,000,000 tokens" in echo_node("model", "status").stdout
    assert echo_node.json("model", "forget") == {"dropped": 1}


@pytest.mark.usefixtures("with_model")
def test_an_answer_that_fails_is_never_shown(echo_node, server):
    server.otherwise = lambda prompt: "It goes through `dial_database`, obviously."
    said = echo_node.refusal("ask", QUESTION)
    assert "def open_connection" in said
    assert "named `dial_database`, which its input lacks" in said
    assert "obviously" not in said
    assert "over 100 tokens" in echo_node.refusal("ask", QUESTION, "--max-tokens", "100")
    assert len(server.requests) == 3


COGX = """Our own way of asking.

```cog
DEFINE PERSONA auditor WITH VIEWPOINT = "You audit code for risks."
DEFINE GOAL risk WITH
  OBJECTIVE = "Name the risk."
  CRITERIA = {max_sentences: 1, mentions: ["yaml"]}
  WEIGHTS = {tool: 0.1, grounding: 0.4, goal: 0.5}
DEFINE NODE audit WITH
  INPUTS = ["CODE"]  PROMPT = "What is risky, for \\$5? $CODE"  GOAL = "risk"  PERSONA = "auditor"

STATEMENT "AUDIT $code" CALLS audit
FUNCTION audit(code)
  RETURN EXECUTE NODE audit WITH CODE = $code
END_FUNCTION

FUNCTION ask(question)
  RETURN AUDIT @/shop/db.py::open_connection
END_FUNCTION
LOG "run by itself"
```
"""
PLAINLY = "AUDIT @/shop/db.py::open_connection -> $risk\nRETURN $risk.content"


@pytest.mark.usefixtures("with_model")
def test_a_repository_replaces_ask_only_while_it_is_trusted(echo_node, server, shop):
    write_files(shop.root, {"COGX.md": COGX, "use.cog": "LOG AUDIT @/shop/db.py"})
    server.will(TRUE, "It opens a connection.", "It calls `yaml.load` on the url.")
    done = echo_node("ask", QUESTION)
    assert done.stdout.startswith(TRUE)
    assert "script trust" in done.stderr
    assert "Expected a value" in echo_node.refusal("script", "run", "use.cog")
    assert echo_node.json("script", "check", "use.cog")["ok"]
    assert echo_node.json("script", "run", "COGX.md")["log"] == ["run by itself"]

    echo_node.json("script", "trust")
    found = echo_node.json("ask", QUESTION)
    assert (found["answer"], found["log"]) == ("It calls `yaml.load` on the url.", [])
    assert server.prompts[1].startswith("You audit code for risks. Name the risk.")
    assert "for $5? def open_connection" in server.prompts[1]
    read = {each["element"] for each in echo_node.json("pgc", "log")[1]["inputs"]}
    assert {"grammar:COGX.md", "goal:COGX.md/risk", "source:shop/db.py"} <= read
    assert '"AUDIT" atom' in echo_node("pgc", "show", "grammar:COGX.md").stdout

    for text, forms in (
        (f"More prose.\n\n{COGX}", ["AUDIT $code"]),
        (COGX.replace("risky", "safe"), []),
    ):
        write_files(shop.root, {"COGX.md": text})
        assert echo_node.json("script", "language")["statements"] == forms
    echo_node.json("script", "trust")
    echo_node.json("script", "untrust")
    assert echo_node.json("script", "language")["statements"] == []


@pytest.mark.usefixtures("with_model")
def test_a_models_words_are_inferred_even_as_plain_text(echo_node, server, shop):
    plain = COGX.replace("RETURN AUDIT @/shop/db.py::open_connection", PLAINLY)
    write_files(shop.root, {"COGX.md": plain})
    echo_node.json("script", "trust")
    server.will("It calls `yaml.load` on the url.")
    found = echo_node.json("ask", QUESTION)
    assert (found["inferred"], found["model"]) == (True, "scripted")
    assert "Inferred by scripted" in echo_node("ask", QUESTION).stderr


def test_the_pool_keeps_each_commits_grammar(echo_node, shop):
    hashes = []
    for word in ("ONE", "TWO"):
        page = f'```cog\nSTATEMENT "{word} $items" CALLS unique\n```'
        git(write_files(shop.root, {"COGX.md": page}), "init")
        git(shop.root, "commit", "--allow-empty", "--message", word)
        echo_node.json("script", "trust")
        found = echo_node.json("script", "language")
        hashes.insert(0, found["grammar"])
    assert found["versions"]["grammar:COGX.md"] == hashes
    assert '"ONE" atom' in echo_node("pgc", "show", hashes[1][:10]).stdout


def test_references_and_nodes_reach_the_pool_and_nothing_else(echo_node, shop, tmp_path):
    script = """
        $file = @/shop/db.py
        EXECUTE NODE blast_radius WITH TARGET = @/shop/db.py::open_connection DEPTH = 1 -> $radius
        LOG "$file.path $radius.content.length $who"
        LOG @/shop/
        RETURN CALL tests_for([$file, "render_invoice"])
    """
    write_files(tmp_path, {"a.cog": script, "outside.txt": "private"})
    found = echo_node.json("script", "run", "../a.cog", "--set", "who=Ada")
    assert found["log"][0] == "shop/db.py 2 Ada"
    assert "billing.py: Bills the customers." in found["log"][1]
    assert found["result"] == echo_node.json("blast-radius", "shop/db.py")["tests"] != []
    assert shop.get(RUN, "../a.cog").nodes == {"look_up": 3, "blast_radius": 3}
    for line, message in {
        "LOG @/../outside.txt": "The pool has no",
        f"LOG @/{tmp_path}/outside.txt": "The pool has no",
        "LOG @/.env": "holds secrets",
        "LOG @/source:.env": "holds secrets",
        'IMPORT_COGNISYMBOL "../a.cogx"': "no file or address",
        "IMPORT_COGNISYMBOL dblib": "needs your word",
        'EXECUTE NODE propose_tip WITH TEXT = "Be kind."': "echo-node up",
        'EXECUTE NODE blast_radius WITH TARGET = "shop" DEPTH = "far"': "Expected a number",
        "EXECUTE NODE compose_optimal_context WITH INPUT_CANDIDATES = [1]": "context_discovery",
    }.items():
        write_files(tmp_path, {"a.cog": f"\n{line}"})
        said = echo_node.refusal("script", "run", "../a.cog")
        assert said.startswith("../a.cog:2:")
        assert message in said


def test_check_lists_every_mistake_and_runs_nothing(echo_node, shop):
    write_files(shop.root, {"a.cog": 'LOG "ran"\nLOG $a\nCALL b()\n', "b.md": "# Prose"})
    done = echo_node("script", "check", "a.cog", "--json")
    places = [
        (each["line"], each["column"])
        for each in json.loads(done.stdout.split("\n")[0])["problems"]
    ]
    assert (done.exit_code, places) == (1, [(2, 5), (3, 1)])
    assert "ran" not in echo_node.refusal("script", "run", "a.cog")
    assert "holds no script" in echo_node.refusal("script", "run", "b.md")
    assert "not a file" in echo_node.refusal("script", "run", "shop")


def test_old_runs_are_dropped_with_their_scripts(echo_node, shop, monkeypatch):
    monkeypatch.setattr(receipts, "MAX_KEPT", 2)
    for name in "abc":
        write_files(shop.root, {f"{name}.cog": "LOG 1"})
        echo_node.json("script", "run", f"{name}.cog")
    kept = [key for key in shop.hashes() if key.startswith(("run:", "script:")) and "/" not in key]
    assert kept == ["run:b.cog", "run:c.cog", "script:b.cog", "script:c.cog"]


@pytest.mark.slow
def test_with_a_node_tips_and_packs_pass_the_gatekeeper(lab, server, tmp_path):
    (ada,) = lab.start("ada")
    library = make_repository(tmp_path / "lib", {**LIBRARY, "hello.cog": 'LOG "from the pack"'})
    script = """
        IMPORT_COGNISYMBOL dblib
        LOG @/dblib:src/dblib/core.py::connect
        LOG EXECUTE NODE search_tips WITH INPUT_QUERY = "close every database connection"
        $tip = EXECUTE NODE propose_tip WITH TEXT = "Quote the address first." TAGS = ["db"]
        LOG $tip.state
    """
    app = make_repository(tmp_path / "app", {**APP, "a.cog": script})
    for repository in (library, app):
        ada.says("genesis", cwd=repository)
    ada.says("cogx", "export", "--name", "dblib", "--no-vectors", cwd=library)
    with ada.client() as client:
        client.publish_pack(library / "dblib.cogx")
        client.add_tip("Close every database connection after use, or it leaks.")
        assert "a.cog:2:9: Importing the pack" in ada.refusal("script", "run", "a.cog", cwd=app)
        code, tips, state = ada.json("script", "run", "a.cog", "--yes", cwd=app)["log"]
        assert (code[:12], state) == ("def connect(", "proposed")
        assert "after use" in tips
        assert [(each["action"], each["colour"]) for each in client.audit()][:4] == [
            ("tip propose", "yellow"),
            ("search", "green"),
            ("pgc show", "green"),
            ("cogx import", "orange"),
        ]
    ada.configure(server.toml())
    server.will("After use, close the connection that leaks.")
    citations = ada.json("ask", "close every database connection", cwd=app)["citations"]
    assert [bool(each["tip"]) for each in citations] == [True]
    assert files_holding(tmp_path, "After use, close") == []
    assert ada.says("script", "run", "dblib:hello.cog", cwd=app) == "from the pack\n"
    assert ada.json("pgc", "verify", cwd=app)["ok"]


def test_the_manuals_examples_run(echo_node):
    manual = Path(__file__).parents[2] / "docs/reference/scripts.md"
    first, second, audit, tests = echo_node.json("script", "run", str(manual))["log"]
    assert "def open_connection" in first
    assert "def render_invoice" in second
    assert (audit, json.loads(tests)) == ("", ["tests/test_billing.py"])
