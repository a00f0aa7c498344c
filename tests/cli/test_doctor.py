"""What `doctor` finds in a node that was set up once and then forgotten."""

import json

from tests.support.lab import eventually, make_repository


def findings(machine, check):
    found = json.loads(machine.run("doctor", "--json").stdout)
    return [(each["state"], each["detail"]) for each in found if each["check"] == check]


def test_it_says_when_a_rule_files_edits_no_longer_arrive(lab, tmp_path):
    (ada,) = lab.start("ada")
    shop = make_repository(tmp_path / "shop", {"AGENTS.md": "- Install packages with yarn.\n"})
    ada.says("tip", "import", ".", "--watch", cwd=shop)
    assert findings(ada, "rules") == [("ok", f"{shop}: watched")]

    shop.rename(tmp_path / "store")
    eventually(lambda: findings(ada, "rules")[0][0] == "note")
    assert "tip unwatch" in findings(ada, "rules")[0][1]


def test_a_removed_node_has_one_problem_and_not_one_for_each_peer(lab):
    ada, bo = lab.mesh("ada", "bo")
    assert findings(bo, "peers") == [("ok", "ada: connected")]

    ada.says("revoke", "bo", "--yes")
    eventually(lambda: bo.status()["state"] == "revoked")
    ((state, detail),) = findings(bo, "node")
    assert (state, "leave" in detail) == ("problem", True)
    assert findings(bo, "peers") == []
