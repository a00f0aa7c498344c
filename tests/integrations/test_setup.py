import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.desks import SHOP
from tests.support.lab import git, make_repository, write_files

THEIRS = {"type": "command", "command": "say done"}
SETTINGS = {
    ".claude/settings.json": {"model": "opus", "hooks": {"PreToolUse": [{"hooks": [THEIRS]}]}},
    ".claude.json": {"projects": {"/é": {}}, "mcpServers": {"other": {"command": "other"}}},
    ".codex/hooks.json": {"hooks": {"Stop": [{"hooks": [THEIRS]}]}},
    ".gemini/settings.json": {"theme": "dark"},
    ".cursor/hooks.json": {"version": 1, "hooks": {"afterFileEdit": [{"command": "format"}]}},
    ".cursor/mcp.json": {},
}
FILES = {
    name: json.dumps(value, indent=4, ensure_ascii=False) + "\n" for name, value in SETTINGS.items()
}
FILES[".codex/config.toml"] = '# Mine.\nmodel = "o3"\n\n[features]\nhooks = true\n'


@pytest.fixture
def user(lab, tmp_path):
    machine = lab.machine("ada")
    machine.folder = write_files(tmp_path / "a user's home", FILES)
    machine.env = {
        k: v for k, v in machine.env.items() if k not in ("CLAUDE_CONFIG_DIR", "CODEX_HOME")
    }
    machine.env["HOME"] = str(machine.folder)
    return machine


def contents(user):
    return {name: (user.folder / name).read_text().strip() for name in FILES}


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "cursor"])
def test_setup_shows_merges_repeats_safely_and_removes(user, agent):
    before = contents(user)
    assert f"hook {agent}" in user.says("setup", agent, "--dry-run")
    assert contents(user) == before
    assert user.json("setup", agent)["written"]
    assert user.json("setup", agent).items() >= {"changed": [], "written": False}.items()
    after = contents(user)
    assert all(
        text.count("say done") == before[name].count("say done") for name, text in after.items()
    )
    documents = [
        (tomllib if name.endswith("toml") else json).loads(text) for name, text in after.items()
    ]
    tables = (d.get("mcpServers") or d.get("mcp_servers") or {} for d in documents)
    (server,) = (table["echo-node"] for table in tables if "echo-node" in table)
    assert (server["command"][0], server["args"][-1]) == ("/", "mcp")
    user.says("setup", agent, "--remove")
    assert contents(user) == before


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("claude", ".claude.json", '{"mcpServers": {,}}'),
        ("claude", ".claude/settings.json", '{"hooks": ["a list"]}'),
        ("gemini", ".gemini/settings.json", "{// A comment that we would lose.\n}"),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", 'mcp_servers.a.command = "a"\nmodel = "x"\n'),
        ("cursor", ".cursor/mcp.json", "[]"),
    ],
)
def test_a_malformed_config_is_refused_and_every_file_is_untouched(user, agent, name, text):
    write_files(user.folder, {name: text})
    before = contents(user)
    assert f"{name} " in user.refusal("setup", agent)
    assert contents(user) == before


def test_an_existing_pre_commit_hook_is_kept(user, tmp_path):
    root = make_repository(tmp_path / "shop", SHOP)
    hook = (
        write_files(root, {".git/hooks/pre-commit": "#!/bin/bash\nexec lint\n"})
        / ".git/hooks/pre-commit"
    )
    for _ in range(2):
        user.says("setup", "git", cwd=root)
    assert [" hook git" in line for line in hook.read_text().splitlines()] == [False, True, False]
    user.says("setup", "git", "--remove", cwd=root)
    assert hook.read_text() == "#!/bin/bash\nexec lint\n"
    hook.write_text("#!/usr/bin/env python\n")
    assert "no shell script" in user.refusal("setup", "git", cwd=root)


def test_doctor_says_whether_the_written_hook_has_really_fired(user, tmp_path):
    def findings():
        return {each["check"]: each for each in json.loads(user.run("doctor", "--json").stdout)}

    assert "echo-node up" in findings()["node"]["detail"]
    user.start()
    user.says("setup", "gemini")
    assert "never fired" in findings()["gemini"]["detail"]
    settings = json.loads(contents(user)[".gemini/settings.json"])
    (handler,) = settings["hooks"]["SessionStart"][0]["hooks"]
    root = make_repository(tmp_path / "shop", SHOP)
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(root)})
    subprocess.run(handler["command"], shell=True, env={}, input=event.encode(), check=True)
    found = findings()
    assert (handler["timeout"], found["gemini"]["state"], found["claude"]["state"]) == (
        5000,
        "ok",
        "note",
    )
    assert f"works in {root.resolve()}" in found["pools"]["detail"]
    assert found["model"]["state"] == "problem"


def _commit(user, root, bin_folder):
    """Returns what the hooks printed."""
    identity = "-c", "user.name=t", "-c", "user.email=t@example.invalid"
    command = ["git", *identity, "commit", "--allow-empty", "--message", "More"]
    env = user.env | {"PATH": f"{bin_folder}:{Path(shutil.which('git')).parent}:/bin"}
    return subprocess.run(command, cwd=root, env=env, check=True, capture_output=True).stderr


def test_with_husky_the_line_outlives_an_install_and_harms_no_colleague(user, tmp_path):
    def install_husky():
        runner = '#!/usr/bin/env sh\nsh -e "$(dirname "$0")/../pre-commit"\n'
        write_files(root / ".husky/_", {".gitignore": "*", "pre-commit": runner})
        (root / ".husky/_/pre-commit").chmod(0o755)
        git(root, "config", "core.hooksPath", ".husky/_")

    root = make_repository(tmp_path / "shop", {".husky/pre-commit": "echo lint\n", "src/a": ""})
    install_husky()
    assert "names no path" in user.run("setup", "git", cwd=root / "src").stderr
    assert user.json("setup", "git", cwd=root)["changed"] == []
    install_husky()
    installed = write_files(tmp_path / "bin", {"echo-node": '#!/bin/sh\necho "$@"\n'})
    (installed / "echo-node").chmod(0o755)
    assert _commit(user, root, installed) == b"hook git\nlint\n"
    assert _commit(user, root, tmp_path / "nothing") == b"lint\n"
    user.says("setup", "git", "--remove", cwd=root)
    assert git(root, "status", "--porcelain") == ""


def test_hooks_that_all_repositories_share_are_changed_with_a_warning(user, tmp_path):
    write_files(user.folder, {".gitconfig": "[core]\nhooksPath = ~/hooks\n"})
    done = user.run("setup", "git", cwd=make_repository(tmp_path / "shop", SHOP))
    assert "acts in each one that uses" in " ".join(done.stderr.split())
    assert " hook git" in (user.folder / "hooks/pre-commit").read_text()


def test_without_an_agent_it_wires_those_that_are_installed_and_says_what_is_left(user, tmp_path):
    shutil.rmtree(user.folder / ".gemini")
    shutil.rmtree(user.folder / ".cursor")
    write_files(tmp_path / "bin", {"gemini": ""})
    (tmp_path / "bin/gemini").chmod(0o755)
    user.env["PATH"] = str(tmp_path / "bin")
    assert user.json("setup", "--dry-run")["agents"] == ["claude", "codex", "gemini"]
    assert not (user.folder / ".gemini").exists()
    said = user.run("setup").stderr
    assert all(words in said for words in ("/hooks", "Trust your", "echo-node up", "echo-node map"))
    assert "hook gemini" in (user.folder / ".gemini/settings.json").read_text()
    assert "Codex: nothing to change" in user.says("setup")
    user.says("setup", "--remove")
    assert not any(
        "echo" in path.read_text() for path in user.folder.rglob("*.*") if path.is_file()
    )


def test_without_any_agent_it_says_which_it_knows(user, tmp_path):
    user.env |= {"HOME": str(tmp_path), "PATH": str(tmp_path)}
    assert "claude, codex" in user.refusal("setup")


def test_one_malformed_file_stops_the_setup_of_every_agent(user):
    write_files(user.folder, {".cursor/mcp.json": "{"})
    before = contents(user)
    assert "mcp.json is malformed" in user.refusal("setup")
    assert contents(user) == before


def test_an_earlier_releases_hooks_are_noticed_and_replaced(user):
    def notes():
        found = json.loads(user.run("doctor", "--json").stdout)
        return [each["detail"] for each in found if each["check"] == "cursor"][1:]

    ours = {"command": "/old/echo-node hook cursor"}
    old = {
        "version": 1,
        "hooks": {"afterFileEdit": [{"command": "format"}, ours], "beforeReadFile": [ours]},
    }
    write_files(user.folder, {".cursor/hooks.json": json.dumps(old)})
    user.start()
    user.says("hook", "cursor", stdin='{"hook_event_name": "sessionStart", "conversation_id": "c"}')
    assert notes() == ["It lacks some hooks. Run `echo-node setup cursor` again."]
    user.says("setup", "cursor")
    hooks = json.loads(contents(user)[".cursor/hooks.json"])["hooks"]
    assert (hooks["afterFileEdit"], "beforeReadFile" in hooks) == ([{"command": "format"}], False)
    assert notes() == []


def test_removal_says_when_it_moves_a_hook_that_codex_trusts_by_position(user):
    assert "position" not in user.run("setup", "codex").stderr
    document = json.loads(contents(user)[".codex/hooks.json"])
    document["hooks"]["SessionStart"].append({"hooks": [THEIRS]})
    write_files(user.folder, {".codex/hooks.json": json.dumps(document)})
    assert "by its position" in user.run("setup", "codex", "--remove").stderr


@pytest.mark.parametrize(("before", "after"), [("", None), ("[features]\nhooks = false\n", True)])
def test_codexs_switch_for_hooks_is_touched_only_if_it_is_off(user, before, after):
    write_files(user.folder, {".codex/config.toml": before})
    user.says("setup", "codex")
    config = tomllib.loads(contents(user)[".codex/config.toml"])
    assert config.get("features", {}).get("hooks") is after
