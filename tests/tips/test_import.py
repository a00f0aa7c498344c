"""Import and export through the command line."""

import pytest

from echo_node.repository import remotes
from echo_node.repository.identity import identify
from tests.support.lab import eventually, git, make_repository, write_files


def test_import_adds_nothing_twice_and_reports_by_line(lab, tmp_path):
    (ada,) = lab.start("ada")
    rows = [f'{{"text": "tip {number % 100}"}}' for number in range(130)]
    file = tmp_path / "tips.jsonl"
    file.write_text("\n".join([*rows, "oops", '{"text": " "}', '{"text": "x", "tags": [[]]}']))

    def outcome(*flags):
        result = ada.json("tip", "import", file, *flags)
        assert [row["line"] for row in result["rejected"]] == [131, 132, 133]
        return result["added"], result["duplicates"], result["retracted"]

    assert outcome("--dry-run") == (100, 30, 0)
    assert ada.texts() == set()
    assert outcome() == (100, 30, 0)
    assert outcome() == (0, 130, 0)
    ada.json("tip", "retract", ada.json("search", "99")[0]["id"])
    assert outcome() == (0, 129, 1)
    assert outcome("--force") == (1, 129, 0)


def test_an_export_gives_another_node_the_same_tips(lab, tmp_path):
    ada, bo = lab.start("ada", "bo")
    shop = make_repository(tmp_path / "shop", {"README": ""})
    ada.json("tip", "add", "-", "--tag", "a, b", stdin='=First line,\n  "second" line 🦘')
    ada.json("tip", "add", "Only here.", "--repo", cwd=shop)

    def essence(machine):
        kept = "id", "text", "tags", "scope", "created"
        return [[tip[key] for key in kept] for tip in machine.json("tip", "list")]

    ada.says("tip", "export", tmp_path / "all.csv")
    assert "--force" in ada.refusal("tip", "export", tmp_path / "all.csv")
    assert bo.json("tip", "import", tmp_path / "all.csv")["added"] == 2
    assert essence(bo) == essence(ada)
    assert bo.json("tip", "import", "-", stdin=ada.says("tip", "export"))["duplicates"] == 2


def test_an_agents_file_is_scoped_to_its_repository_on_every_clone(lab, tmp_path):
    ada, bo = lab.mesh("ada", "bo")
    shop = make_repository(tmp_path / "shop", {"AGENTS.md": "- Run make check.\n"})
    git(write_files(shop, {"later": ""}), "add", "later")
    git(shop, "commit", "--message", "Later")
    git(tmp_path, "clone", "--depth=1", shop.as_uri(), "shallow")
    git(shop, "remote", "add", "origin", "git@example.org:Team/shop.git")
    git(tmp_path / "shallow", "remote", "set-url", "origin", "https://me:pw@example.org/team/shop")
    other = make_repository(tmp_path / "other", {"README": ""})

    assert ada.json("tip", "import", shop / "AGENTS.md")["added"] == 1
    eventually(bo.texts)
    assert bo.json("tip", "import", tmp_path / "shallow/AGENTS.md")["duplicates"] == 1
    assert len(bo.json("search", "make", "--repo", cwd=tmp_path / "shallow")) == 1
    assert bo.json("tip", "list", "--repo", cwd=other) == []
    assert bo.json("tip", "import", shop / "AGENTS.md", "--global")["added"] == 1


def test_a_missing_file_is_named(lab):
    (ada,) = lab.start("ada")
    assert "nowhere.csv: No such file" in ada.refusal("tip", "import", "nowhere.csv")


@pytest.mark.parametrize(
    "url",
    [
        "git@Example.org:team/shop.git",
        "ssh://git@example.org:22/team/shop/",
        "https://u:p@example.org/team/shop",
    ],
)
def test_one_remote_however_it_is_written(url):
    assert str(remotes.parse(url)) == "example.org/team/shop"


def test_a_configured_id_overrides_git(tmp_path):
    shop = make_repository(tmp_path / "shop", {"src/a": ""})
    assert identify(shop / "src", {}).ids == (f"commit:{git(shop, 'rev-parse', 'HEAD')}",)
    assert identify(shop / "src", {shop: "store"}).ids == ("id:store",)


def test_an_export_can_keep_to_one_repository_and_says_what_is_not_in_use(lab, tmp_path):
    (ada,), shop = lab.start("ada"), make_repository(tmp_path / "shop", {"a.py": ""})
    ada.says("tip", "add", "Pin the toolchain before you compare build times.")
    ada.says("tip", "add", "Prices are whole cents here.", "--repo", cwd=shop)
    ada.says("tip", "propose", "Seed the database before the tests.", "--repo", cwd=shop)
    done = ada.run("tip", "export", "--only-repo", cwd=shop)
    assert "cents" in done.stdout and "toolchain" not in done.stdout
    assert "1 proposal" in done.stderr
    (rejected,) = ada.json("tip", "import", "-", stdin=done.stdout)["rejected"]
    assert "was proposed where" in rejected["reason"]
