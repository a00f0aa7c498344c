import fcntl
import os

import pytest

from tests.support.chat_server import ScriptedServer
from tests.support.lab import eventually, git, make_repository, write_files
from tests.support.pilot import drive

SHOP = {
    "db.py": 'def connect(url):\n    """Open the database."""\n',
    "app.py": "from db import connect\nfrom till import pay\ndef main():\n    pay(connect(1))\n",
    "test_app.py": "from app import main\ndef test_main():\n    main()\n",
}
SKILL = "---\nname: release\ndescription: Cut a release.\n---\nTag the [b]commit.\n"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The repository in which the TUI is opened."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(root := make_repository(tmp_path / "shop", SHOP))
    return root


def till(site, version, source):
    info = f"till-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: till\nVersion: {version}\n"
    record = f"till/__init__.py,,\n{info}/METADATA,,\n"
    write_files(
        site, {"till/__init__.py": source, f"{info}/METADATA": metadata, f"{info}/RECORD": record}
    )
    return site / info


@pytest.mark.slow
def test_a_repository_is_mapped_searched_and_asked_about(lab, shop):
    (ada,) = lab.start("ada")

    async def story(person):
        await person.press("6", "a", sees="Map a repository first")
        await person.press("1", "ctrl+p", *"map a", sees="Keys: 6 m")
        await person.press("enter", sees="Folder")
        await person.enter("/nowhere", sees="is no folder")
        await person.press("escape", "m", "end", *["backspace"] * 8)
        assert person.app.focused.value == str(shop)
        await person.press("enter", sees="Mapped 3 files")
        await person.sees("▸ shop")

        await person.press("slash", *"conn", sees="A change would affect 4 places in 2 files.")
        await person.snapshot("symbols")
        await person.press("escape", "a")
        await person.enter("--help open the database", sees="[1] db.py::connect")
        await person.sees("No language model is set up")
        ada.configure(ada.home.config.read_text() + server.toml())
        await person.press("enter", sees="Written by scripted")
        await person.sees("It opens the [b]database", "db.py::connect, lines 1-2")
        await person.press("escape", "a", sees="--help open the database")

    with ScriptedServer() as server:
        server.otherwise = lambda prompt: "It opens the [b]database with `connect` [1]."
        drive(ada, story)


def test_a_job_that_waits_says_so_and_is_stopped_by_escape_or_by_quitting(lab, shop):
    (ada,) = lab.start("ada")
    (shop / ".open_cognition").mkdir()
    writer = os.open(shop / ".open_cognition", os.O_RDONLY)
    fcntl.flock(writer, fcntl.LOCK_EX)

    async def story(person):
        for key in ("escape", "ctrl+q"):
            await person.press("6", "m", sees="Folder")
            await person.pilot.press("enter")
            await person.sees("Waiting for another update", "esc stops")
            children.extend(person.app._state.commands._running)
            await person.pilot.press(key)
            eventually(lambda: children[-1].poll() is not None)

    children = []
    drive(ada, story)
    os.close(writer)
    assert len(children) == 2
    assert ada.json("repos") == []


@pytest.mark.slow
def test_dependencies_are_synced_and_an_upgrade_is_tried(lab, shop, tmp_path):
    (ada,) = lab.start("ada")
    write_files(shop, {".gitignore": ".venv\n", ".venv/pyvenv.cfg": ""})
    till(shop / ".venv/lib/python3.11/site-packages", "1.0", "def pay(sum): ...\n")
    newer = till(tmp_path / "new", "2.0", "def pay(sum, currency): ...\n")
    ada.json("map", cwd=shop)

    async def story(person):
        await person.press("6", sees="▸ shop")
        await person.press("5", "s", "tab", "right", "enter", sees="1 mapped here.")
        await person.press("escape", sees="till@1.0")
        await person.press("c", "tab", *"till@9", "enter", sees="The mesh offers no pack")
        await person.press("ctrl+u")
        await person.enter(str(newer), sees="till 1.0 to 2.0: it breaks 1 use in your code.")
        await person.sees("app.py::main, line 4")

    drive(ada, story)


@pytest.mark.slow
def test_a_tip_gets_its_scope_anchor_triggers_and_privacy(lab, shop):
    (ada,) = lab.start("ada")
    ada.json("map", cwd=shop)
    ada.json("sub", "add", "pool")
    text = "Close the pool before forking, or every worker will share one connection to it."

    async def story(person):
        await person.press("w")
        person.app.focused.insert(f"{text} #db")
        await person.press("tab", "tab", *"conect", "enter", sees="Choose that under")
        await person.press("up", "right", "enter", sees="Did you mean connect?")
        await person.press("escape", "w", sees="shop (~/shop)")
        await person.press(
            "tab", "tab", "ctrl+u", *"connect", "tab", *"uv run; tox", "tab", *"*.py"
        )
        await person.press("tab", "right")
        await person.snapshot("write")
        await person.press("enter", sees="[private] shop: Close the pool")
        await person.sees("A person wrote it.")
        assert not any(word in person.screen() for word in ("●", "Belief", "Evidence"))

    drive(ada, story)
    (tip,) = ada.json("tip", "list")
    assert (tip["text"], tip["tags"], tip["private"]) == (text, ["db"], True)
    assert (tip["when_command"], tip["when_path"]) == (["uv run", "tox"], ["*.py"])
    assert ada.json("tip", "why", tip["id"])["anchors"][0]["target"] == "db.py::connect"
    assert ada.says("tip", "why", tip["id"]) == f"{text}\n\nA person wrote it.\n"


def test_a_new_tip_is_chosen_though_no_subscription_matches_it(lab):
    (ada,) = lab.start("ada")
    ada.json("sub", "add", "pool")
    ada.json("tip", "add", "Close the pool before forking.")

    async def story(person):
        await person.press("w")
        person.app.focused.insert("Quokkas need shade. #private")
        await person.press("enter", sees="[private] Quokkas")
        await person.press("p", sees="Publish this private tip")

    drive(ada, story)


@pytest.mark.slow
def test_an_agent_is_muted_and_resynced_its_work_handed_off_and_a_skill_installed(
    lab, shop, tmp_path
):
    ada, bo = lab.mesh("ada", "bo")
    git(tmp_path, "clone", shop, there := tmp_path / "there")
    git(there, "switch", "--create", "spike")
    for machine, root in ((ada, shop), (bo, there)):
        machine.json("map", cwd=root)
    ada.json(
        "agent",
        "start",
        "worker",
        "--task",
        "Take card payments at the till",
        "--focus",
        "app.py",
        cwd=shop,
    )
    (there / "db.py").write_text("def connect(url, timeout): ...\n")
    bo.json("skill", "add", write_files(tmp_path / "release", {"SKILL.md": SKILL}))
    installed = shop / ".claude/skills/release/SKILL.md"
    (tmp_path / ".claude").mkdir()

    async def story(person):
        await person.press("3", sees="worker on ada is paused")
        await person.press("m", sees="▌Mute the branch spike")
        await person.press("enter", sees="worker on ada is running")
        await person.press("m", sees="▌Unmute the branch spike")
        await person.press("enter", sees="worker on ada is paused")
        await person.press("r", sees="let it go on?")
        await person.press("y", sees="worker on ada is running")
        await person.press("h", sees="- Take card payments")
        await person.enter("Mind the till.", sees="The next agent that starts")

        await person.press("9", sees="Tag the [b]commit.")
        await person.press("i", "right", sees="~/shop/.claude/skills/release")
        assert not installed.exists()
        await person.press("enter", sees="Installed release")
        assert installed.read_text() == SKILL
        await person.sees("Copies")
        await person.press("x", "y", sees="Removed")

    async def elsewhere(person):
        await person.press("3", sees="worker")
        await person.press("r", sees="worker runs on ada")

    drive(ada, story)
    drive(bo, elsewhere)
    assert not installed.exists()
    assert [each["note"] for each in eventually(lambda: bo.json("handoff", "list"))] == [
        "Mind the till."
    ]


def test_wrapped_rows_scroll_to_each_end_and_are_clicked_on_any_line(lab):
    (ada,) = lab.start("ada")
    with ada.client() as client:
        for number in range(30):
            client.add_tip(f"Tip {number:02}: {'数据 and more ' * (number % 9)}end {number:02}.")

    async def story(person):
        await person.sees("▌  now Tip 29")
        await person.press("end", sees="▌  now Tip 00")
        await person.press("pageup", "home", sees="▌  now Tip 29")
        lines = person.screen().split("\n")
        await person.pilot.click(
            offset=(40, next(y for y, s in enumerate(lines) if "Tip 26" in s) + 1)
        )
        await person.sees("▌  now Tip 26")

    drive(ada, story)
