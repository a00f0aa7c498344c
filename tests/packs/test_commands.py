import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.lab import eventually, git, make_repository, write_files
from tests.support.packs import APP, LIBRARY, exported


@pytest.mark.slow
def test_a_pack_from_export_to_upgrade_across_two_nodes(lab, tmp_path):
    ada, bo = lab.mesh("ada", "bo", model=True)
    library, app = (
        make_repository(tmp_path / "lib", LIBRARY),
        make_repository(tmp_path / "app", APP),
    )
    ada.says("genesis", cwd=library)
    bo.says("genesis", cwd=app)
    bo.says("sub", "add", "sql database drivers")
    with bo.client() as watcher:
        events = watcher.watch()
        next(events)
        first = ada.json("cogx", "export", "--name", "dblib", cwd=library)
        ada.says("cogx", "publish", "dblib.cogx", cwd=library)
        assert next(e for e in events if e["event"] == "pack")["pack"]["hash"] == first["hash"]
    assert [pack["name"] for pack in bo.json("cogx", "search", "postgres")] == ["dblib"]
    assert bo.json("cogx", "search", "tulip bulbs") == []
    assert [pack["references"] for pack in bo.json("cogx", "suggest", cwd=app)] == [2]

    assert bo.json("cogx", "import", "dblib", cwd=app)["docked"] == 2
    item = bo.json("query", "open a connection", "--pack", "dblib", cwd=app)["items"][0]
    assert (item["path"], item["pack"]) == ("dblib:src/dblib/core.py", "dblib")
    assert bo.json("patterns", "similar", "dblib:Pool", cwd=app)[0]["symbol"] == "Pool.borrow"
    assert bo.json("pgc", "edges", cwd=app) == bo.json("cogx", "suggest", cwd=app) == []
    assert bo.json("cogx", "verify", "dblib", "--source", library)["ok"]
    (offered,) = eventually(lambda: [pack for pack in ada.json("cogx", "list") if pack["verified"]])
    assert (offered["holders"], offered["imported"], offered["proof"]["vectors"]) == (
        ["ada", "bo"],
        1,
        4,
    )

    core = LIBRARY["src/dblib/core.py"].replace("connect(url)", "connect(url, deadline)")
    git(write_files(library, {"src/dblib/core.py": core}), "commit", "--all", "--message", "More")
    ada.says("cogx", "export", "--name", "dblib", "--version", "1.10", cwd=library)
    ada.says("cogx", "publish", "dblib.cogx", cwd=library)
    eventually(lambda: len(bo.json("cogx", "list")) == 2)
    said = bo.says("cogx", "diff", "dblib", "dblib@1.10", cwd=app)
    assert "app.py::main 5" in " ".join(said.split())
    assert "1.10, 1.0" in bo.refusal("cogx", "import", "dblib@2", cwd=app)
    assert bo.json("cogx", "import", "dblib", cwd=app)["version"] == "1.10"
    bo.says("cogx", "remove", "dblib", cwd=app)
    assert bo.json("cogx", "docked", cwd=app) == []
    bo.says("pgc", "verify", cwd=app)


@pytest.mark.slow
def test_a_strangers_pack_from_an_address_needs_trust(lab, mapped, tmp_path):
    (ada,), app = lab.start("ada"), make_repository(tmp_path / "app", APP)
    ada.says("genesis", cwd=app)
    file = exported(mapped(LIBRARY)).path
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        location = f"http://127.0.0.1:{server.server_port}"
        signer = ada.json("cogx", "inspect", file)["signer"]
        assert f"pack trust {signer}" in ada.refusal(
            "cogx", "import", f"{location}/{file.name}", cwd=app
        )
        assert f"pack trust {signer}" in ada.refusal("cogx", "publish", file)
        ada.says("cogx", "trust", signer)
        assert ada.json("cogx", "import", f"{location}/{file.name}", cwd=app)["docked"] == 2
        assert "answers 404" in ada.refusal("cogx", "import", f"{location}/gone.cogx", cwd=app)
        assert "is not a pack" in ada.refusal("cogx", "import", f"{location}/", cwd=app)
        server.shutdown()
    assert ada.json("cogx", "untrust", signer[:20]) == []
    assert "not a member" in ada.refusal("cogx", "import", file, cwd=app)
