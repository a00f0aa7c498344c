"""The page that lists the agents on every machine, and the changes that disturb each."""

from rich.console import Group, RenderableType
from rich.text import Text

from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.pages.page import Page

NOBODY = (
    "No agent is at work.\n\nRun `echo-node setup AGENT` (`setup --help` lists them), and "
    "`echo-node map` in each repository. Agents then appear here by themselves."
)


class AgentsPage(Page[views.Agent]):
    PAGE = "agents"
    LIST_TITLE = "Agents"
    EVENTS = (EventName.AGENTS,)

    async def fetch(self) -> None:
        found = await self.ask(Client.agents)
        found.sort(key=lambda agent: (-agent["delta"], agent["node"], agent["name"]))
        self.rows.show({f"{agent['node']} {agent['id']}": agent for agent in found})
        paused = sum(agent["state"] == "paused" for agent in found)
        self.rows.entitle("Agents", f"{paused} of {len(found)} paused")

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
            return looks.hint(NOBODY)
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


def _cause(cause: views.Cause) -> Group:
    where = f" · {cause['kind']} · on {cause['node']} · weighs {cause['weight']:.2f}"
    versions = looks.facts(("before", cause["before"]), ("after", cause["after"] or "(gone)"))
    return Group(looks.line((cause["target"], looks.WARNING), (where, looks.MUTED)), versions)
