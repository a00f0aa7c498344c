"""The page of collections, where one follows and browses them, keeps their tips and publishes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from echo_node.base.printable import one_line
from echo_node.control import collection_views as views
from echo_node.control import collection_wording as wording
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.state import AppState
from echo_node.tui.widgets import Rows, WrappedRows

ENTRIES_AT_FIRST = 200  # The list doubles each time that the cursor reaches its end.
MOST_ENTRIES = 6400
RESULTS = 50
KIND_WIDTH = 6
NONE = (
    "A collection is a signed list of tips, skills and packs, which anyone with its link can "
    "follow.\n\nPress {follow} to follow one, or {new-collection} to start your own."
)
FILLING = (
    "To add a tip, choose it in the feed and press {publish}. Press {copy-link} to copy the link."
)


class CollectionsPage(SearchablePage[views.Entry]):
    PAGE = "collections"
    EVENTS = (EventName.COLLECTIONS, EventName.TIPS, EventName.MODEL)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "follow", "Follow", id="follow", tooltip="Follow a link, folder or address"),
        Binding("n", "create", "New", id="new-collection", tooltip="Start a collection"),
        Binding("a", "keep", "Keep", id="keep-followed", tooltip="Share the tip with the mesh"),
        Binding("e", "endorse", "Endorse", id="endorse", tooltip="Say in public that it helped"),
        Binding("T", "trust", "Trust", id="trust", tooltip="Give its tips to agents, or stop"),
        Binding("y", "copy", "Link", id="copy-link", tooltip="Copy the collection's link"),
        Binding("x", "remove", "Remove", id="unfollow", tooltip="Remove the entry, or unfollow"),
    ]
    AUTO_FOCUS = "#subjects"

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._collections = Rows[views.Collection](_collection_row, "Collections", id="subjects")
        self._wanted: str | None = None  # A collection to move to, once it is listed.
        self._limit = ENTRIES_AT_FIRST

    def make_rows(self) -> Rows[views.Entry]:
        return WrappedRows(self.row, lambda: KIND_WIDTH + 1, id="rows")

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self._collections
            yield from super().body()

    async def fetch(self) -> None:
        def read(node: Client) -> Sequence[views.Entry]:
            if query:
                return node.search_collections(query, count=RESULTS)["entries"]
            return node.entries(key, limit=self._limit) if key else []

        found = {each["id"]: each for each in await self.ask(Client.collections)}
        self._collections.show(found, self._wanted)
        if self._wanted in found:
            self._wanted = None
        asked = query, key = self.query_text, self._collections.key
        entries = await self.ask(read)
        if asked == (self.query_text, self._collections.key):
            self.rows.show({entry["id"]: entry for entry in entries})
            total = found[key]["entries"] if key and not query else len(entries)
            self.rows.entitle("Search" if query else "Entries", wording.count(total) * bool(found))

    def row(self, entry: views.Entry) -> Text:
        is_kept = entry["state"] == "active" and not self._is_own(entry)
        return looks.line(
            (looks.column(entry["kind"], KIND_WIDTH), looks.MUTED),
            (f"{one_line(entry['collection'], 16)}: " * bool(self.query_text), looks.MUTED),
            ("[kept] " * is_kept, looks.GOOD),
            one_line(wording.gist(entry), looks.ROW_CHARACTERS),
        )

    def _is_own(self, entry: views.Entry) -> bool:
        every = self._collections.values.values()
        return any(each["own"] and each["name"] == entry["collection"] for each in every)

    async def describe(self) -> RenderableType:
        collection, entry = self._collections.chosen, self.rows.chosen
        if entry and not self._collections.has_focus:
            why = looks.hint(str(entry.get("why", "")))
            known = looks.facts(*wording.entry_facts(entry))
            return looks.stacked(looks.prose(entry["text"], looks.STRONG), why, known)
        if self.query_text and not entry:
            return looks.hint("Nothing that you follow fits.")
        if not collection:
            return looks.hint(self.with_keys(NONE))
        hint = self.with_keys(FILLING) if collection["own"] else ""
        warning = looks.prose(wording.reach(collection) or "", looks.WARNING)
        return looks.stacked(looks.facts(*wording.facts(collection)), looks.hint(hint), warning)

    def on_descendant_focus(self) -> None:
        self.show_detail()

    @on(Rows.Moved, "#subjects")
    def _collection_chosen(self) -> None:
        self._limit = ENTRIES_AT_FIRST
        self.rows.rewind()
        self.outdate()

    @on(Rows.Opened, "#subjects")
    def _collection_opened(self) -> None:
        self.rows.focus()

    @on(Rows.Moved, "#rows")
    def _entry_chosen(self) -> None:
        if self.rows.is_at_end and len(self.rows.values) == self._limit < MOST_ENTRIES:
            self._limit *= 2
            self.outdate()

    def action_follow(self) -> None:
        def follow(node: Client, text: str) -> str:
            is_folder = wording.is_folder(text := text.strip())
            found = node.follow(path=Path(text).expanduser()) if is_folder else node.follow(text)
            self._wanted = found["id"]
            return f"Following {found['name']}: {wording.count(found['entries'])}."

        self.edit("Follow a collection", follow, "Its link, its folder or its web address.")

    def action_create(self) -> None:
        def create(node: Client, name: str) -> str:
            self._wanted = node.create_collection(name.strip())["id"]
            return "Created. Anyone with its link can follow it."

        self.edit("Start a collection", create, "Its name, such as: postgres")

    def action_keep(self) -> None:
        entry = self.rows.chosen
        if entry and entry["state"] == "followed" and (tip_id := entry["hash"]):
            self.act(lambda node: f"Kept {node.keep(tip_id)['id'][:8]}. The mesh has it now.")
        elif entry:
            self.tell("Only a followed tip that is open to you can be kept.")

    def action_endorse(self) -> None:
        def endorse(entry_id: str, node: Client, name: str) -> str:
            return f"Endorsed in {node.endorse(name, entry_id)['collection']}."

        if entry := self.rows.chosen:
            self.in_own_collection("Endorse it in", partial(endorse, entry["id"]))

    def action_trust(self) -> None:
        def change(node: Client, key: str, trusted: bool) -> str:
            found = node.set_following(key, trusted=trusted)
            return f"{found['name']} is {'no longer ' * (not trusted)}trusted."

        if found := self._collections.chosen:
            intent = partial(change, key=found["id"], trusted=not found["trusted"])
            if found["trusted"] or found["own"]:
                self.act(intent)
            else:
                self.confirm("Trust", wording.trust_question(found), intent)

    def action_copy(self) -> None:
        found, entry = self._collections.chosen, self.rows.chosen
        if entry and entry["link"] and not self._collections.has_focus:
            self.copy(entry["link"], "the link that this entry names")
        elif found and found["link"]:
            self.copy(found["link"], "the link")

    def action_remove(self) -> None:
        found, entry = self._collections.chosen, self.rows.chosen
        if self._collections.has_focus:
            if found and found["own"]:
                self.tell(f"`echo-node collection delete {found['name']}` destroys it.")
            elif found:
                question = f"Stop following {found['name']}? The tips that you kept stay."
                self.confirm("Unfollow", question, lambda n: _unfollow(n, found))
        elif entry and self._is_own(entry):
            words = one_line(entry["text"], looks.ROW_CHARACTERS)
            question = f"Remove this, and have followers erase it?\n\n{words}"
            self.confirm("Remove", question, lambda node: _remove(node, entry))
        elif entry and entry["state"] == "followed" and (tip_id := entry["hash"]):
            self.act(lambda node: f"It is {node.discard(tip_id)['state']}, on this node.")


def _collection_row(found: views.Collection) -> Text:
    mark = "yours" if found["own"] else "trusted" if found["trusted"] else ""
    problem = "! " * bool(found["problem"])
    return looks.line((problem, looks.WARNING), found["name"], (f" {mark}", looks.MUTED))


def _unfollow(node: Client, found: views.Collection) -> str:
    return f"No longer following {node.unfollow(found['id'])['name']}."


def _remove(node: Client, entry: views.Entry) -> str:
    return f"Removed {wording.count(len(node.remove_entries(entry['collection'], [entry['id']])))}."
