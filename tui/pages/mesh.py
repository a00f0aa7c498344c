"""The page of the mesh's members and their connections, where one invites, joins and revokes."""

from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType

from echo_node.base.printable import sized
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.control.wording import tally
from echo_node.tui import looks
from echo_node.tui.dialogs import Notice
from echo_node.tui.pages.page import Page

HERE = "here"
SAMPLE_S = 2  # This page also refreshes on a timer, since traffic changes without events.
ROW_SAMPLES, DETAIL_SAMPLES = 16, 48
ALONE = "Press {invite} to invite a second machine, or {join} to join with a ticket from another."
INVITING = (
    "Run this on the other machine. It works once, within an hour, and is a secret. "
    "If it did not reach your clipboard, `echo-node invite` prints one on a single line."
)

Member = tuple[views.Peer, views.Traffic | None]


class MeshPage(Page[Member | None]):  # None stands for this machine.
    PAGE = "mesh"
    LIST_TITLE = "Members"
    LIST_SHRINKS = True
    EVENTS = (EventName.PEERS,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "invite", "Invite", id="invite", tooltip="Invite another machine"),
        Binding("n", "join", "Join", id="join", tooltip="Join a mesh with a ticket"),
        Binding("x", "revoke", "Revoke", id="revoke", tooltip="Remove the member for good"),
    ]

    def on_mount(self) -> None:
        self.set_interval(SAMPLE_S, lambda: self.outdate() if self.is_current else None)

    async def fetch(self) -> None:
        status, peers, traffic = await self.ask(lambda n: (n.status(), n.peers(), n.traffic()))
        self.state.status = status
        flows = {each["peer_id"]: each for each in traffic}
        members = {peer["peer_id"]: (peer, flows.get(peer["peer_id"])) for peer in peers}
        self.rows.show({HERE: None, **members})

    def row(self, member: Member | None) -> Text:
        if member is None:
            name = looks.column(self.state.status["name"] if self.state.status else "", 16)
            return looks.line(("◆ ", looks.ACCENT), name, ("this machine", looks.MUTED))
        peer, traffic = member
        name = looks.column(peer["name"], 16)
        if not (peer["connected"] and traffic):
            state = "out of reach" if peer["state"] == "active" else peer["state"]
            return looks.line(("○ ", looks.WARNING), name, (state, looks.MUTED))
        total = [a + b for a, b in zip(traffic["received"], traffic["sent"], strict=True)]
        return looks.line(
            ("● ", looks.GOOD),
            name,
            looks.column("in sync" if traffic["in_sync"] else "syncing", 8),
            f"{peer['rtt_ms']:>6.1f} ms ",
            (looks.sparkline(total, ROW_SAMPLES), looks.ACCENT),
            (f" {sized(total[-1] if total else 0)}/s", looks.MUTED),
            (f" through {peer['through']}" if peer.get("through") else "", looks.MUTED),
        )

    async def describe(self) -> RenderableType:
        if not self.rows.chosen:
            return self._describe_own()
        peer, traffic = self.rows.chosen
        flows = {"Received": traffic["received"], "Sent": traffic["sent"]} if traffic else {}
        known = [
            ("State", peer["state"] + ", an admin" * peer["admin"]),
            ("Problem", peer["problem"] or ""),
            ("Through", peer.get("through") or ""),
            ("Sees us at", peer.get("sees_us_at") or ""),
            *(
                (label, f"{looks.sparkline(rates, DETAIL_SAMPLES)} top {sized(max(rates))}/s")
                for label, rates in flows.items()
                if any(rates)
            ),
            ("Addresses", "\n".join(peer["addrs"])),
            ("Peer id", peer["peer_id"]),
        ]
        return Group(looks.line((peer["name"], looks.STRONG)), looks.facts(*known))

    def _describe_own(self) -> RenderableType:
        status = self.state.status
        assert status
        known = looks.facts(
            ("State", status["state"] + ", an admin" * status["admin"]),
            ("Addresses", "\n".join(status["addrs"])),
            ("Peer id", status["peer_id"]),
            ("Dropped", tally(status["dropped"]).replace("_", " ")),
        )
        return looks.stacked(
            None if status["peers"] else looks.prose(self.with_keys(ALONE), looks.STRONG), known
        )

    @work(group="intents")
    async def action_invite(self) -> None:
        with self.telling_errors():
            invitation = await self.ask(Client.invite)
            self.copy(command := f"echo-node join {invitation['ticket']}", "the command")
            folded = Text(command, looks.STRONG, overflow="fold")
            self.app.push_screen(Notice("Invite", looks.stacked(looks.prose(INVITING), folded)))

    def action_join(self) -> None:
        def join(node: Client, text: str) -> str:
            joined = node.join(text.strip().removeprefix("echo-node join "))
            return f"Joined the mesh of {joined['inviter_name']}."

        title = "Join a mesh, and share this node's tips with it"
        self.edit(title, join, example="Paste the ticket.")

    def action_revoke(self) -> None:
        if self.rows.chosen and (peer := self.rows.chosen[0])["state"] == "active":
            self.confirm(
                "Revoke",
                f"Remove {peer['name']} for good? Its tips stay, and it needs a new key to return.",
                lambda node: f"Revoked {node.revoke(peer['peer_id'])['name']}.",
            )
