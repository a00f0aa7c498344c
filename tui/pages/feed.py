"""The page of subscriptions and their tips, where tips are written, voted on and retracted."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from echo_node.base.clock import age
from echo_node.base.printable import one_line
from echo_node.control import views, wording
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.dialogs import SubscriptionEditor
from echo_node.tui.jobs.writing import WriteTip
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Rows, WrappedRows

SUBSCRIBED, EVERYTHING = "subscribed", "everything"
TIPS_AT_FIRST = 200  # The list doubles each time that the cursor reaches its end.
MOST_TIPS = 6400  # It stops growing here. Search finds the rest.
RESULTS = 50
MOST_CHARACTERS = 1000  # Of a tip in its row.
MARK_AND_AGE, AUTHOR = 6, 9  # The widths of a row's first columns.
WITH_AUTHORS = 100  # In a terminal with fewer columns, only the detail names the author.


class FeedPage(SearchablePage[views.Tip]):
    PAGE = "feed"
    EVENTS = (
        EventName.TIPS,
        EventName.SUBSCRIPTIONS,
        EventName.MODEL,
        EventName.POOL,
        EventName.PEERS,
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "subscribe", "Subscribe", id="subscribe", tooltip="Subscribe to a subject"),
        Binding("w", "write", "Write", id="write", tooltip="Write a tip"),
        Binding("plus,equals_sign", "vote(True)", "Helped", id="helped", tooltip="Vote the tip up"),
        Binding("minus", "vote(False)", "Harmed", id="harmed", tooltip="Vote the tip down"),
        Binding("y", "copy", "Copy", id="copy", tooltip="Copy the tip"),
        Binding(
            "e", "edit", "Edit", id="edit", tooltip="Supersede the tip, or change the subscription"
        ),
        Binding("x", "remove", "Remove", id="remove", tooltip="Retract the tip, or unsubscribe"),
        Binding("o", "order", "Order", id="order", tooltip="Show the best or the newest first"),
        Binding("c", "confirm", "Confirm", id="confirm", tooltip="Say that the tip still holds"),
        Binding("a", "keep", "Keep", id="keep-tip", tooltip="Share a followed tip with the mesh"),
        Binding(
            "p",
            "publish",
            "Publish",
            id="publish",
            tooltip="Publish a private tip, or add a tip to a collection",
        ),
        Binding("r", "read_all", "Read all", id="read-all", tooltip="Mark this feed as read"),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._subjects = Rows[Text](Text.copy, "Subscriptions", id="subjects")
        self._subscriptions: dict[str, views.Subscription] = {}
        self._wanted: str | None = None  # A subscription to move to, once it is listed.
        self._written: str | None = None  # A tip to move to, likewise.
        self._limit = TIPS_AT_FIRST
        self._newest = True

    def make_rows(self) -> Rows[views.Tip]:
        return WrappedRows(self.row, self._indent, id="rows")

    def _indent(self) -> int:
        return MARK_AND_AGE + (AUTHOR + 1) * (self.app.size.width >= WITH_AUTHORS)

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self._subjects
            yield from super().body()

    async def fetch(self) -> None:
        written = self._written
        self._subscriptions = {s["id"]: s for s in await self.ask(Client.subscriptions)}
        subjects = {SUBSCRIBED: looks.line("All subscribed")} if self._subscriptions else {}
        subjects |= {key: _subject_row(each) for key, each in self._subscriptions.items()}
        subjects[EVERYTHING] = looks.line(("Every tip", looks.MUTED))
        self._subjects.show(subjects, self._wanted)
        self._wanted = None
        asked = query, subject = self.query_text, self._subjects.key
        tips = await self.ask(lambda node: self._read(node, query, subject))
        if asked == (self.query_text, self._subjects.key):
            self.rows.show({tip["id"]: tip for tip in tips}, written)
            if written and (written in self.rows.values or subject == EVERYTHING):
                self._written = None
            elif written:
                self._wanted = EVERYTHING
                self.outdate()
            is_by_age = (self._newest or subject == EVERYTHING) and not query
            order = "newest first" if is_by_age else "best first"
            count = f"{len(tips):,}" + "+" * (len(tips) == self._limit)
            self.rows.entitle("Search" if query else "Tips", f"{count} · {order}")

    def _read(self, node: Client, query: str, subject: str | None) -> Sequence[views.Tip]:
        if query:
            return node.search(query, count=RESULTS, untrusted=True)
        if subject == EVERYTHING:
            return node.tips(limit=self._limit)
        return node.feed(self._subscription_id, newest=self._newest, limit=self._limit)

    @property
    def _subscription_id(self) -> str | None:
        return self._subjects.key if self._subjects.key in self._subscriptions else None

    def row(self, tip: views.Tip) -> Text:
        mark = "●" if tip.get("unread") else " "
        author = looks.column(tip["author_name"], AUTHOR) * (self._indent() > MARK_AND_AGE)
        start = (mark, looks.ACCENT), (f"{age(tip['created']):>4} {author}", looks.MUTED)
        return looks.gist(tip, *start, characters=MOST_CHARACTERS)

    async def describe(self) -> RenderableType:
        if tip := self.rows.chosen:
            return looks.tip_in_full(await self.ask(lambda node: node.tip(tip["id"])))
        if self.query_text:
            return looks.hint("No tip has any of these words.")
        return self._first_steps()

    def _first_steps(self) -> RenderableType:
        status = self.state.status
        steps = {
            "Press {subscribe}, and name a subject that you care about.": bool(self._subscriptions),
            "Press {write}, and write a tip that others should know.": bool(
                status and status["tips"]
            ),
            "Press {mesh} and then {invite}, to invite a second machine.": bool(
                status and status["peers"]
            ),
            "Press {pool} and then {map}, to map a repository.": bool(self.state.mapped),
        }
        opening = "No tip matches yet. They appear here as they arrive, from any machine."
        if all(steps.values()):
            return looks.hint(opening)
        title = opening if self._subscriptions else "Welcome to echo-node."
        rows = (
            ("✓" if done else f"{n}.", self.with_keys(step))
            for n, (step, done) in enumerate(steps.items(), 1)
        )
        return looks.stacked(looks.prose(title, looks.STRONG), looks.facts(*rows))

    @on(Rows.Moved, "#subjects")
    def _subject_chosen(self) -> None:
        self._limit = TIPS_AT_FIRST
        self.rows.rewind()
        self.outdate()

    @on(Rows.Opened, "#subjects")
    def _subject_opened(self) -> None:
        self.rows.focus()

    @on(Rows.Moved, "#rows")
    @on(Rows.Opened, "#rows")
    def _tip_chosen(self) -> None:
        if (tip := self.rows.chosen) and tip.get("unread"):
            self.act(lambda node: node.mark([tip["id"]]))
        if self.rows.is_at_end and len(self.rows.values) == self._limit < MOST_TIPS:
            self._limit *= 2
            self.outdate()

    def action_subscribe(self, old: views.Subscription | None = None) -> None:
        def saved(subscription_id: str) -> None:
            self._wanted = subscription_id
            self.rows.rewind()
            self._next_step()

        self.app.push_screen(SubscriptionEditor(self.state, old, saved))

    def _next_step(self) -> None:
        if (status := self.state.status) and status["tips"] and not status["peers"]:
            self.tell(
                self.with_keys("Next: press {mesh} and then {invite}, to invite a second machine.")
            )

    def action_write(self) -> None:
        def saved(tip_id: str) -> None:
            self._written = tip_id
            if self.query_text:
                self.action_end_search()
            self.outdate()

        self.app.push_screen(WriteTip(self.state, saved))

    def action_keep(self) -> None:
        if (tip := self.rows.chosen) and tip.get("followed"):
            self.act(lambda node: f"Kept {node.keep(tip['id'])['id'][:8]}. The mesh has it now.")

    def action_publish(self) -> None:
        def publish(node: Client) -> str:
            node.publish_tips([tip_id])
            return "Published."

        def add(node: Client, name: str) -> str:
            return f"Added to {node.add_entry(name, tip=tip_id)['collection']}."

        if tip := self.rows.chosen:
            tip_id, words = tip["id"], one_line(tip["text"], looks.ROW_CHARACTERS)
            if tip.get("private"):
                self.confirm(
                    "Publish", f"Publish this private tip to the mesh?\n\n{words}", publish
                )
            else:
                self.in_own_collection("Add it to", add)

    def action_vote(self, helped: bool) -> None:
        if tip := self.rows.chosen:
            self.act(lambda node: f"Votes: {wording.votes(node.vote(tip['id'], helped=helped))}.")

    def action_confirm(self) -> None:
        if tip := self.rows.chosen:
            self.act(lambda node: f"Confirmed. It is {node.confirm(tip['id'])['state']}.")

    def action_copy(self) -> None:
        if tip := self.rows.chosen:
            self.copy(tip["text"], "the tip")

    def action_edit(self) -> None:
        if self._subjects.has_focus:
            if key := self._subscription_id:
                self.action_subscribe(self._subscriptions[key])
        elif tip := self.rows.chosen:
            self.edit_tip("Supersede this tip", partial(_supersede, tip), tip)

    def action_remove(self) -> None:
        if self._subjects.has_focus:
            if key := self._subscription_id:
                self.confirm(
                    "Unsubscribe",
                    f"Remove “{self._subscriptions[key]['text']}”?",
                    lambda node: f"Unsubscribed from “{node.unsubscribe(key)['text']}”.",
                )
        elif (tip := self.rows.chosen) and tip.get("followed"):
            tip_id = tip["id"]
            self.act(lambda node: f"It is {node.discard(tip_id)['state']}, on this node.")
        elif tip:
            self.retract(tip, one_line(tip["text"], looks.ROW_CHARACTERS))

    def action_order(self) -> None:
        self._newest = not self._newest
        self._subject_chosen()

    def action_read_all(self) -> None:
        chosen = self._subscription_id
        self.act(lambda node: node.mark(tip["id"] for tip in node.feed(chosen, unread=True)))


def _subject_row(subscription: views.Subscription) -> Text:
    unread = f"{subscription['unread']:,} " if subscription["unread"] else ""
    return looks.line((unread, f"{looks.STRONG} {looks.ACCENT}"), subscription["text"])


def _supersede(old: views.Tip, node: Client, text: str, allow_suspect: bool) -> str:
    new = node.supersede(old["id"], text, allow_suspect=allow_suspect)
    return f"Replaced by {new['id'][:8]}."
