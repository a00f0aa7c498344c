import json

import pytest

from echo_node.agents import gatekeeper
from echo_node.cli import permissions
from echo_node.cli.root import EVERY_NAME, load


@pytest.mark.parametrize(
    ("command", "colour"),
    [
        ("echo-node search 'tip keep' | head", "GREEN"),
        ("echo-node invite --help", "GREEN"),
        ("echo-node tip propose 'Pin it.'", "YELLOW"),
        ("echo-node status; cd . && ~/bin/echo-node tip keep 1a", "ORANGE"),
        ("echo-node tip keep 1a -- --help", "ORANGE"),
        ("echo-node tip add --allow-suspect 'Pin it.'", "ORANGE"),
        ("echo-node tip supersede 1a 'Pin it.' --allow-suspect", "ORANGE"),
        ("echo-node tip release 1a --yes", "RED"),
        ("echo-node check --json", "GREEN"),
        ("echo-node check --json --repair", "ORANGE"),
        ("echo-node --space work invite", "RED"),
        ("echo-node --space=a --space $B cogx trust x", "RED"),
        ("echo-node --space work search deploy", "ORANGE"),
        ("echo-node --space", "ORANGE"),
        ("export ECHO_NODE_SPACE=work; echo-node search deploy", "ORANGE"),
        ("echo-node space list", "GREEN"),
        ("echo-node space add work", "ORANGE"),
        ("echo-node space use work", "RED"),
        ("echo-node space $ACTION", "RED"),
        ("echo-node frobnicate", "ORANGE"),
        ("echo-node $ACTION", "ORANGE"),
        ("echo-node 'unclosed", "ORANGE"),
        ("A=1 timeout 5 python3 -m echo_node invite", "RED"),
        ("bash -lc 'true && echo-node pack trust x'", "RED"),
        ('echo "ticket: $(echo-node invite)"', "RED"),
        ("bash -c 'A=1 echo-node invite'", "RED"),
        ('A="$(date)" echo-node invite', "RED"),
        ('true > "$(echo-node invite)"', "RED"),
        ("T=`ec''ho-node invite`", "RED"),
        ("if true; then\necho-node \\\n leave; fi", "RED"),
        ("echo-node check 2>&1 | head", "GREEN"),
        ("echo-node brief --json edit", "ORANGE"),
        ("2>/dev/null poetry run echo-node invite", "RED"),
        ('echo "`echo-node invite`"', "RED"),
        ("cat <(echo-node invite)", "RED"),
        ("sh <<'END'\necho-node invite\nEND", "RED"),
        ("cat <<END\n$(echo-node invite)\nEND", "RED"),
        ("cat > a.md <<'END'\nIt's `echo-node invite`.\nEND", None),
        ("uv run pytest echo_node # It's slow.", None),
        ("grep -r echo-node docs && cd ../echo-node", None),
        ("git commit -m 'Explain echo-node invite'", None),
    ],
)
def test_commands_in_a_shell(command, colour):
    verdict = max(gatekeeper.verdicts_on(command, permissions.table()), default=None)
    assert (verdict and verdict.colour.name) == colour


def test_the_table_names_only_real_commands():
    below = {name: getattr(load(name), "commands", ()) for name in EVERY_NAME}
    real = {*below, *(f"{name} {each}" for name in below for each in below[name])}
    assert permissions.table().keys() - real == {
        "help",
        "check --repair",
        "follow --trust",
        "handoff --to",
    }


def test_the_hook_asks_or_refuses_and_audit_lists_it_without_arguments(lab):
    (ada,) = lab.start("ada")

    def decision(dialect, command):
        event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash"}
        reply = ada.says(
            "hook", dialect, stdin=json.dumps(event | {"tool_input": {"command": command}})
        )
        return reply and json.loads(reply)["hookSpecificOutput"]["permissionDecision"]

    assert decision("claude", "echo-node search private words") == ""
    assert decision("claude", "echo-node tip keep 1a") == "ask"
    assert decision("codex", "echo-node tip keep 1a") == "deny"
    assert decision("claude", "echo-node invite") == "deny"
    assert [(each["action"], each["colour"]) for each in ada.json("audit")] == [
        *(("invite", "red"), ("tip keep", "orange"), ("tip keep", "orange"), ("search", "green"))
    ]
    assert decision("claude", f"cat {'é' * 190}; echo-node invite") == "deny"  # Too long a name.
