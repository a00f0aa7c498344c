"""The page of the packs that the mesh offers, where one searches and imports them."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType

from echo_node.base.clock import age
from echo_node.base.printable import counted, sized
from echo_node.control import views
from echo_node.control.client import Client
from echo_node.control.events import EventName
from echo_node.control.wording import holders, origin, versioned
from echo_node.tui import looks
from echo_node.tui.dialogs import Choice
from echo_node.tui.jobs.packs import ComparePacks, SyncDependencies
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.state import AppState

NONE = (
    "The mesh offers no packs.\n\nA pack is a library's map, made once for every machine. Press "
    "{sync} to get one for each dependency of a repository, and {compare} to see what an upgrade "
    "would break.\n\nPacks that you keep on this machine are under their repository: press {pool}."
)


class PacksPage(SearchablePage[views.Pack]):
    PAGE = "packs"
    LIST_SHRINKS = True
    EVENTS = (EventName.PACKS, EventName.PACK, EventName.PEERS)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "import", "Import", id="import", tooltip="Import the pack into a repository"),
        Binding(
            "s", "sync", "Sync dependencies", id="sync", tooltip="Sync a repository's dependencies"
        ),
        Binding(
            "c", "compare", "Compare", id="compare", tooltip="Compare two packs, to try an upgrade"
        ),
    ]

    def __init__(self, state: AppState) -> None:
        super().__init__(state)
        self._progress: dict[str, float] = {}  # By pack, while it is being imported.

    async def fetch(self) -> None:
        def read(node: Client) -> Sequence[views.Pack]:
            return node.search_packs(query) if query else node.packs()

        query = self.query_text
        found = await self.ask(read)
        self.rows.show({pack["hash"]: pack for pack in found})
        self.rows.entitle("Search" if query else "Packs", counted(len(found), "pack"))

    def row(self, pack: views.Pack) -> Text:
        name = looks.column(versioned(pack), 24)
        if (progress := self._progress.get(pack["hash"])) is not None:
            stage = f"fetching, {progress:.0%}" if progress < 1 else "importing…"
            return looks.line(name, (f"{looks.gauge(progress)} {stage}", looks.ACCENT))
        return looks.line(
            name,
            (looks.column(pack["signer_name"], 10), looks.MUTED),
            (f"{sized(pack['size']):>6} {age(pack['created']):>4} ", looks.MUTED),
            ("[untrusted] " * (not pack["trusted"]), looks.WARNING),
            ("[subscribed] " * bool(pack["subscriptions"]), looks.ACCENT),
            pack["description"] or "",
        )

    async def describe(self) -> RenderableType:
        if not (pack := self.rows.chosen):
            return looks.hint("No pack fits." if self.query_text else self.with_keys(NONE))
        proof = pack["proof"]
        holds = (counted(int(proof[each]), each[:-1]) for each in ("files", "symbols", "vectors"))
        steps = counted(int(proof["receipts"]), "step")
        known = looks.facts(
            ("Signed by", pack["signer_name"] + ", who is not trusted" * (not pack["trusted"])),
            ("Holds", ", ".join(holds) + ", and no source" * (not pack["source"])),
            ("Checks", f"{proof['fidelity']:.0%} on average, over {steps}"),
            ("Members", f"{pack['imported']} imported it, and {pack['verified']} verified it"),
            ("Held by", holders(pack)),
            ("Provides", ", ".join(pack["provides"])),
            ("Licence", pack["licence"] or ""),
            origin(pack, commit_digits=12),
            ("Hash", pack["hash"][:16]),
        )
        about = f" {pack['description'] or ''}"
        return Group(looks.line((versioned(pack), looks.STRONG), about), known)

    def action_sync(self) -> None:
        if roots := self.pools():
            self.app.push_screen(SyncDependencies(self.state, roots))

    def action_compare(self) -> None:
        if roots := self.pools():
            offered = list(self.rows.values.values())
            self.app.push_screen(ComparePacks(self.state, roots, offered, self.rows.chosen))

    def action_import(self) -> None:
        if (key := self.rows.key) and key not in self._progress and (roots := self.pools()):
            self.app.push_screen(Choice("Import it into", roots, partial(self._import, key)))

    @work(group="intents")
    async def _import(self, key: str, root: str) -> None:
        def advance(done: int, total: int) -> None:
            self._progress[key] = done / total
            self.call_later(self.rows.refresh)

        def bring(node: Client) -> str:
            docked = node.import_pack(key, root, advance)
            return (
                f"Imported {docked['name']}, with {counted(docked['docked'], 'use')} in your code."
            )

        advance(0, 1)
        with self.telling_errors():
            await self.carry_out(bring)
        del self._progress[key]
        self.rows.refresh()
