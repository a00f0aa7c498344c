"""Sharing what was mapped, and pausing the agents whose code an upgrade breaks."""

import pytest

from tests.support.installs import install_python
from tests.support.lab import eventually, git, make_repository, write_files

APP = {
    ".gitignore": ".venv\n",
    "requirements.txt": "urls==1.0\nlogin==1.0\n",
    "parse.py": "from urls import parse\ndef host(text): return parse(text)\n",
    "join.py": "import near, urls\ndef link(): return urls.join()\n",
    "guard.py": "from login import required\nrequired()\n",
}
OLD = {"urls.py": "def parse(text): ...\ndef join(): ...\ndef decode(): ...\n"}
NEW = {"urls.py": "def join(): ...\n"}


@pytest.mark.slow
def test_a_second_machine_follows_its_lock_and_the_first_its_environment(lab, tmp_path):
    ada, bo = lab.mesh("ada", "bo")
    here = make_repository(tmp_path / "here", APP)
    git(tmp_path, "clone", "here", "there")
    there = tmp_path / "there"
    install_python(here, "urls", "1.0", OLD)
    install_python(
        here, "login", "1.0", {"login.py": "from urls import decode\ndef required(): 0\n"}
    )
    install_python(
        here, "near", "1.0", {"near.py": "X = 1\n"}, {"url": "file:///near", "dir_info": {}}
    )
    assert "pack sync" in ada.run("genesis", cwd=here).stderr
    assert ada.json("cogx", "sync", "--publish", cwd=here)["published"] == ["login", "urls"]

    eventually(lambda: sum(bool(pack["holders"]) for pack in bo.json("cogx", "list")) == 2)
    bo.says("genesis", cwd=there)
    rows = bo.json("cogx", "sync", cwd=there)["dependencies"]
    assert [(row["name"], row["from"]) for row in rows] == [("login", "mesh"), ("urls", "mesh")]

    def states(machine):
        with machine.client() as client:
            return {a["name"]: a["state"] for a in client.agents() if a["node"] == machine.name}

    for machine, root in ((ada, here), (bo, there)):
        with machine.client() as client:
            for name in ("parse", "join", "guard"):
                client.start_agent(name, focus=[f"{name}.py"], repo=root)
    expected = {"parse": "paused", "join": "running", "guard": "paused"}
    write_files(there, {"requirements.txt": "urls==2.0\nlogin==1.0\n"})  # Nobody has it yet.
    install_python(here, "urls", "2.0", NEW)
    eventually(lambda: states(ada) == expected)
    assert set(states(bo).values()) == {"running"}
    ada.says("cogx", "sync", "--publish", cwd=here)
    eventually(lambda: states(bo) == expected)

    assert "urls from 1.0 to 2.0" in bo.says("agent", "resync", "parse")
    assert states(bo) == expected | {"parse": "running"}
    git(there, "checkout", "requirements.txt")
    eventually(lambda: set(states(bo).values()) == {"running"})


@pytest.mark.slow
def test_a_stranger_gets_its_dependencies_from_a_collection_once_it_trusts_it(lab, tmp_path):
    ada, bo = lab.start("ada", "bo")
    here = make_repository(tmp_path / "here", APP | {"requirements.txt": "urls==1.0\n"})
    git(tmp_path, "clone", "here", there := tmp_path / "there")
    install_python(here, "urls", "1.0", OLD)
    ada.says("genesis", cwd=here)
    ada.says("cogx", "sync", "--publish", cwd=here)
    link = ada.json("collection", "create", "python")["link"]
    ada.says("collection", "add", "python", "--pack", "urls")

    bo.says("follow", link)
    bo.says("genesis", cwd=there)
    untrusted = bo.run("cogx", "sync", cwd=there)
    assert "1 missing" in untrusted.stdout and "collection trust" in untrusted.stderr
    bo.says("collection", "trust", "python")
    write_files(there, {"more.py": "X = 1\n"})  # So that the node looks now, and not in 30 s.
    (docked,) = eventually(lambda: bo.json("cogx", "docked", cwd=there))
    assert (docked["name"], docked["version"]) == ("urls", "1.0")
