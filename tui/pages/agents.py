"""The page of the agents on every machine, where one resyncs and mutes them, and hands off."""

from functools import partial
from glob import escape
from pathlib import Path
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType

from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.dialogs import Choice
from echo_node.tui.jobs.handoffs import HandOff
from echo_node.tui.pages.page import Intent, Page

NOBODY = (
    "No agent is at work.\n\nRun `echo-node setup AGENT` (`setup --help` lists them). To map "
    "their repositories, press {pool} and then {map}. Agents then appear here by themselves."
)
RESYNC = (
    "Count the changes as seen by {}, and let it go on?\n\nNobody then shows them to the agent. "
    "If you do nothing, an agent with hooks is shown them at its next step, and goes on."
)
ALONE = "There is no other machine to hand off to. Press {mesh} and then {invite} to invite one."
KINDS = {  # The others are plain words already.
    "breaking": "changed so that callers break",
    "may_break": "changed so that callers may break",
    "compatible": "changed compatibly",
    "body": "changed inside",
    "added_twice": "also added",
    "newer_pack": "in a newer version",
    "file": "changed",
}
MODES = {
    "pause": "Pause them for a change that breaks their work",
    "tell": "Only tell them of changes, and never pause",
    "off": "Mute everything: neither tell nor pause",
}


class AgentsPage(Page[views.Agent]):
    PAGE = "agents"
    LIST_TITLE = "Agents"
    LIST_SHRINKS = True
    EVENTS = (EventName.AGENTS,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "r", "resync", "Resync", id="resync", tooltip="Resync an agent, so that it goes on"
        ),
        Binding(
            "m", "mute", "Mute", id="mute", tooltip="Mute what disturbs an agent, or undo that"
        ),
        Binding("h", "hand_off", "Hand off", id="handoff", tooltip="Hand off to another machine"),
    ]

    async def fetch(self) -> None:
        found = await self.ask(Client.agents)
        found.sort(key=lambda agent: (-agent["delta"], agent["node"], agent["name"]))
        self.rows.show({f"{agent['node']} {agent['id']}": agent for agent in found})
        paused = sum(agent["state"] == "paused" for agent in found)
        self.rows.entitle("Agents", f"{paused} of {len(found)} paused" * bool(found))

    def row(self, agent: views.Agent) -> Text:
        is_paused = agent["state"] == "paused"
        style = looks.BAD if is_paused else looks.WARNING if agent["delta"] else looks.MUTED
        return looks.line(
            looks.column(agent["name"], 14),
            (looks.column(agent["node"], 10), looks.MUTED),
            (f"{looks.gauge(agent['delta'])} {agent['delta']:.2f} ", style),
            (looks.column(agent["state"], 7), style if is_paused else ""),
            agent["task"] or ", ".join(agent["focus"]),
        )

    async def describe(self) -> RenderableType:
        if not (agent := self.rows.chosen):
            return looks.hint(self.with_keys(NOBODY))
        known = looks.facts(
            ("Task", agent["task"] or ""),
            ("Repository", agent["repository"] or ""),
            ("Focus", ", ".join(agent["focus"])),
        )
        title = f"{agent['name']} on {agent['node']} is {agent['state']}"
        return looks.stacked(
            Group(looks.line((title, looks.STRONG)), known),
            *map(_cause, agent["causes"]),
            None if agent["causes"] else looks.hint("Nothing disturbs it."),
        )

    def _own_agent(self) -> views.Agent | None:
        """Return the chosen agent, unless it is another machine's, which alone can steer it."""
        agent, status = self.rows.chosen, self.state.status
        if agent and status and agent["node"] != status["name"]:
            self.tell(f"{agent['name']} runs on {agent['node']}. Do this there.", "warning")
            return None
        return agent

    def action_resync(self) -> None:
        def resync(agent_id: str, node: Client) -> str:
            return f"{node.resync(agent_id)['name']} is running."

        if (agent := self._own_agent()) and agent["causes"]:
            self.confirm("Resync", RESYNC.format(agent["name"]), partial(resync, agent["id"]))
        elif agent:
            self.tell("Nothing has changed under it.")

    @work(exclusive=True, group="mute")
    async def action_mute(self) -> None:
        def read(node: Client, agent_id: str) -> tuple[str, views.Rules, views.Why]:
            return (root := node._agent_folder(agent_id)), node.rules(root), node.why(agent_id)

        if not (agent := self._own_agent()):
            return
        with self.telling_errors():
            root, rules, why = await self.ask(partial(read, agent_id=agent["id"]))
            choices = _mutings(root, rules, why)
            now = MODES.get(rules["mode"], rules["mode"]).lower()
            about = f"For all agents in {Path(root).name} on this machine.\nNow: {now}."
            self.app.push_screen(
                Choice("Mute", list(choices), lambda c: self.act(choices[c]), about)
            )

    def action_hand_off(self) -> None:
        peers = self.state.status["peers"] if self.state.status else []
        members = {
            peer["peer_id"]: peer["name"] + ", once it is back" * (not peer["connected"])
            for peer in sorted(peers, key=lambda peer: not peer["connected"])
            if peer["state"] == "active"
        }
        name = agent["repository"] if (agent := self.rows.chosen) else None
        theirs = next((root for root in self.state.pools() if Path(root).name == name), None)
        if not members:
            self.tell(self.with_keys(ALONE))
        elif roots := self.pools(theirs):
            self.app.push_screen(HandOff(self.state, roots, members))


def _mutings(root: str, rules: views.Rules, why: views.Why) -> dict[str, Intent]:
    """List the changes of a repository's rules that may be wanted, by the words for each."""

    def change(node: Client, mode: str | None = None, mute: str = "", unmute: str = "") -> str:
        new = node.rules(root, mode=mode, mute=filter(None, [mute]), unmute=filter(None, [unmute]))
        muted = f" Muted: {', '.join(new['muted'])}." * bool(new["muted"])
        return f"The mode is {new['mode']}.{muted}"

    branches = (each["branch"] for each in why["changes"] if each["branch"])
    return {
        **{f"Mute the branch {name}": partial(change, mute=escape(name)) for name in branches},
        **{f"Unmute the branch {name}": partial(change, unmute=name) for name in rules["muted"]},
        **{words: partial(change, mode=m) for m, words in MODES.items() if m != rules["mode"]},
    }


def _cause(cause: views.Cause) -> Group:
    where = f" · on {cause['node']} · {KINDS.get(cause['kind'], cause['kind'])}"
    gone = "(gone from there)" if cause["kind"] in ("renamed", "moved") else "(gone)"
    versions = looks.facts(("before", cause["before"]), ("after", cause["after"] or gone))
    return Group(looks.line((cause["target"], looks.WARNING), (where, looks.MUTED)), versions)
