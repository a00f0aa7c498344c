"""Settings, tokens and the extra, and the commands as a person runs them."""

import json
import os
import re
import subprocess
import sys
import tarfile

import pytest

from echo_node import config
from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.channels import extra, tokens
from echo_node.config.channels import read_channels
from tests.channels.bot_api import TOKEN
from tests.support.lab import COMMAND, eventually, files_holding


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('[channels]\nurl = "slack://hunter2"', "a table of its own"),
        ('[channels."My Team"]\nurl = "slack://hunter2"', "small letters"),
        ('[channels.a]\nurl = "hunter2"', "one of Apprise's"),
        ('[channels.a]\nurls = ["slack://hunter2"]', "there is no `urls`"),
        ('[channels.a]\ntoken = "hunter2"', "`kind` must be"),
        ('[channels.a]\nkind = "telegram"\ntoken = "1:hunter2"', "name a variable"),
        ('[channels.a]\nkind = "matrix"\ntoken = "${T}"', "`server` must be"),
        ('[channels.a]\nkind = "matrix"\ntoken = "${T}"\nserver = "http://lan"', "plain http"),
        ('[channels.a]\nurl = "${T}"\nsend = ["tips"]', "approvals, pauses, digest, matches"),
        ('[channels.a]\nurl = "${T}"\nsubscriptions = "postgres"', "must be a list"),
        ('[channels.a]\nurl = "${T}"\ndigest_at = "25:00"', "time of day"),
    ],
)
def test_a_wrong_setting_names_its_cure_and_not_its_value(tmp_path, text, cure):
    (path := tmp_path / "config.toml").write_text(text)
    with pytest.raises(EchoError, match=cure) as raised:
        config.load(path)
    assert "hunter2" not in str(raised.value)


def test_a_channel_can_be_added_at_the_end_of_the_file(tmp_path):
    config.load(path := tmp_path / "config.toml")
    path.write_text(path.read_text() + '[channels.team]\nurl = "${URL}"\n')
    config.remember(path, "ada", 9000)
    assert [each.variables for each in config.load(path).channels] == [["URL"]]


def test_saved_tokens_come_back_whole_and_the_environment_outranks_them(tmp_path, monkeypatch):
    home, (channel,) = Home(tmp_path), read_channels({"a": {"url": "x://${ONE}:${TWO}@host"}})
    monkeypatch.setenv("ONE", odd := "it's #1 = \"$é\\")
    with pytest.raises(EchoError, match="has no TWO"):
        tokens.save(home, [channel])
    monkeypatch.setenv("TWO", "saved")
    tokens.save(home, [channel])
    monkeypatch.delenv("ONE")
    monkeypatch.setenv("TWO", "exported")
    assert tokens.values_of(home, channel) == {"ONE": odd, "TWO": "exported"}
    assert home.channel_tokens.stat().st_mode & 0o777 == 0o600
    home.channel_tokens.write_text("ONE='unclosed")
    with pytest.raises(EchoError, match="cannot be read"):
        tokens.values_of(home, channel)


async def test_without_apprise_the_checkouts_script_is_run_or_pip_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extra, "_is_installed", (tmp_path / "channels").exists)
    with pytest.raises(EchoError, match="pip install 'apprise>="):
        await extra.require_apprise()
    monkeypatch.setenv("ECHO_NODE_SCRIPT", str(tmp_path / "echo-node"))
    (script := tmp_path / "extra").touch(0o700)
    script.write_text("#!/bin/sh\necho No route to the index; echo Installing failed; exit 1")
    with pytest.raises(EchoError, match=f"No route to the index.*`{script} channels`"):
        await extra.require_apprise()
    script.write_text(f'#!/bin/sh\ntouch "{tmp_path}/$1"')
    await extra.require_apprise()
    assert (tmp_path / "channels").exists()


async def test_a_node_without_channels_says_so(cluster):
    ada = await cluster.start("ada")
    assert await ada.api.channels() == []
    with pytest.raises(EchoError, match="has no channels"):
        await ada.api.pair_channel("phone")


@pytest.mark.slow
def test_the_node_imports_no_transport_or_library_until_one_is_configured():
    code = "import sys, echo_node.daemon.node; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    ours = set(re.findall(r"echo_node\.channels\.(\w+)", loaded))
    assert ours == {"service", "parts", "drafts"}
    assert "apprise" not in loaded.split()


@pytest.mark.slow
def test_from_the_settings_to_an_agent_that_waits_and_goes_on(lab, bot, tmp_path):
    def hook(command):
        event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash"}
        event["tool_input"] = {"command": command}
        reply = ada.says("hook", "claude", stdin=json.dumps(event))
        return reply and json.loads(reply)["hookSpecificOutput"]

    ada = lab.machine("ada")
    table = f'[channels.phone]\nkind = "telegram"\ntoken = "${{BOT_TOKEN}}"\nserver = "{bot.url}"'
    ada.configure(f"{ada.home.config.read_text()}{table}\n")
    del ada.env["BOT_TOKEN"]  # As under a service.
    assert "has no BOT_TOKEN" in ada.run("up", "--port", ada.port).stderr
    assert "phone: The node's environment has no BOT_TOKEN" in ada.run("doctor").stdout
    ada.env["BOT_TOKEN"] = TOKEN
    assert ada.json("channel", "save-tokens")["variables"] == ["BOT_TOKEN"]
    del ada.env["BOT_TOKEN"]
    assert "channel" not in ada.run("restart").stderr
    assert "No account is paired" in ada.refusal("channel", "test", "phone")
    assert "There is: phone" in ada.refusal("channel", "test", "fone")

    bot.write(11, re.search("/pair .*", ada.says("channel", "pair", "phone"))[0])
    eventually(bot.texts)
    ada.says("channel", "test", "phone")
    assert "The channel phone works." in bot.texts()[-1]
    assert "11  @user11" in ada.says("channel", "list")

    held = hook("echo-node tip add 'Pin it.'")
    assert held["permissionDecision"] == "deny"
    words = re.search("`echo-node (channel wait .*?)`", held["permissionDecisionReason"])[1].split()
    assert "not answered yet" in ada.refusal(*words, "--seconds", 1)
    with subprocess.Popen([*COMMAND, *words], env=ada.env, stdout=subprocess.PIPE) as waiting:
        bot.write(11, eventually(lambda: re.search(r"/allow_\w+", bot.texts()[-1]))[0])
        assert b"same command again" in waiting.stdout.read()
    assert (waiting.returncode, hook("echo-node tip add 'Pin it.'")) == (0, "")
    assert hook("echo-node channel pair phone")["permissionDecision"] == "deny"

    ada.says("backup", backup := tmp_path / "backup.tar.gz")
    with tarfile.open(backup) as archive:
        assert not any(os.fsencode(TOKEN) in archive.extractfile(each).read() for each in archive)
    assert files_holding(ada.home.path, TOKEN) == ["channels.env"]
    assert "no longer heard" in ada.says("channel", "unpair", "phone", "11")
