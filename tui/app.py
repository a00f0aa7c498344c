"""The app: its pages, its connection to the node, and the keys that work everywhere."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Label

from echo_node.base.errors import EchoError
from echo_node.base.home import Home
from echo_node.base.printable import one_line
from echo_node.control import views
from echo_node.control.client import Client, Folder
from echo_node.control.events import EventName
from echo_node.tui import looks
from echo_node.tui.commands import Commands
from echo_node.tui.dialogs import Choice, Notice
from echo_node.tui.forms import READING_S
from echo_node.tui.link import NodeLink
from echo_node.tui.pages.agents import AgentsPage
from echo_node.tui.pages.collections import CollectionsPage
from echo_node.tui.pages.feed import FeedPage
from echo_node.tui.pages.mesh import MeshPage
from echo_node.tui.pages.packs import PacksPage
from echo_node.tui.pages.page import REST_S, Page
from echo_node.tui.pages.pool import PoolPage
from echo_node.tui.pages.review import ReviewPage
from echo_node.tui.pages.runs import RunsPage
from echo_node.tui.pages.search import SearchablePage
from echo_node.tui.pages.skills import SkillsPage
from echo_node.tui.settings import Settings
from echo_node.tui.state import AppState, repository_here

# The tabs, the number keys, the palette and the help all follow from this list.
PAGES: list[type[Page[Any]]] = [
    FeedPage,
    ReviewPage,
    AgentsPage,
    MeshPage,
    PacksPage,
    PoolPage,
    RunsPage,
    CollectionsPage,
    SkillsPage,
]
# The help and the palette offer these keys' jobs from every page,
JOBS = ("write", "subscribe", "ask", "symbols", "map", "sync", "compare", "handoff", "invite")
JOBS_ON_A_ROW = ("resync", "mute", "install")  # and lead to the page for these.

RECONNECT_S = 1
LONGEST_REST_S = 1  # A flood of events slows refreshes to this, as nobody can read a faster list.

_PAGE_KEYS = {page.PAGE: str(number) for number, page in enumerate(PAGES, 1)}
_EVERYWHERE = [
    (f"1 to {len(PAGES)}", "Go to a page"),
    ("↑ ↓ j k", "Move. Tab goes to the next pane, and the mouse works too"),
    ("ctrl+p", "Open the command palette"),
]


class EchoApp(App[Home | None]):
    """It ends with the home of the space to open next, if the person has chosen another."""

    TITLE = "echo-node"
    CSS_PATH = "app.tcss"
    NOTIFICATION_TIMEOUT = 3
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"switch_mode('{name}')", show=False) for name, key in _PAGE_KEYS.items()),
        Binding("t", "toggle_dark", "Theme", id="theme", tooltip="Switch between light and dark"),
        Binding(
            "S", "choose_space", "Space", show=False, id="space", tooltip="Go to another space"
        ),
        Binding("q", "quit", "Quit", id="quit", tooltip="Quit, and leave the node running"),
    ]

    def __init__(self, home: Folder | None = None) -> None:
        super().__init__()
        self._home = Home(home)
        self._spaces = [each.space for each in self._home.all()]
        self._state = AppState(
            self._home,
            NodeLink(self._home.path),
            Commands(self._home),
            _PAGE_KEYS,
            repository_here(self._home),
        )
        self._settings = Settings(self._home.first())
        self.animation_level = "none"
        for page in PAGES:
            self.add_mode(page.PAGE, partial(page, self._state))

    def on_mount(self) -> None:
        if self._settings.theme in self.available_themes:
            self.theme = self._settings.theme
        self.theme_changed_signal.subscribe(self, self._settings.remember_theme)
        self.set_keymap(self._settings.keys)
        self._note_keys()
        if len(self._spaces) > 1:
            self.screen_change_signal.subscribe(self, self._name_the_space)
        self.switch_mode(PAGES[0].PAGE)
        self._listen()

    def on_unmount(self) -> None:
        self._state.link.close()
        self._state.commands.close()

    def _note_keys(self) -> None:
        owners: list[type[DOMNode]] = [type(self), Page, SearchablePage, *PAGES]
        for owner in owners:
            for name, binding in _bindings(owner).items():
                key = self._settings.keys.get(name, binding.key).split(",")[0].strip()
                self._state.keys[name] = self.get_key_display(binding.with_key(key))
        if unknown := self._settings.keys.keys() - self._state.keys.keys():
            names = one_line(", ".join(sorted(unknown)))
            message = f"tui.toml moves keys that do not exist: {names}. Mend their ids."
            self.notify(message, severity="warning", timeout=READING_S, markup=False)

    async def _name_the_space(self, screen: Screen[Any]) -> None:
        if isinstance(screen, Page) and not screen.query("#space"):
            await screen.mount(Label(f"Space: {self._home.space}", id="space"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose_space" or len(self._spaces) > 1

    def action_choose_space(self) -> None:
        def chosen(name: str) -> None:
            if name != self._home.space:
                try:
                    self.exit(self._home.named(name))
                except EchoError as error:
                    self.notify(str(error), severity="error", markup=False)

        self.push_screen(Choice("Go to a space", self._spaces, chosen))

    def _pages(self) -> list[Page[Any]]:
        """Return the page in view, even under a dialog. The others refresh when they are shown."""
        return [each for each in self.screen_stack if isinstance(each, Page) and each.is_mounted]

    @work
    async def _listen(self) -> None:
        state = self._state
        while True:
            try:
                rested_at, rest_s = 0.0, REST_S
                async for names in state.link.changes():
                    is_flood = time.monotonic() - rested_at < REST_S
                    rest_s = min(1.5 * rest_s, LONGEST_REST_S) if is_flood else REST_S
                    was_troubled, state.trouble = state.trouble, None
                    state.status, state.waiting = await state.link.ask(_overview)
                    if not names.isdisjoint({EventName.READY, EventName.POOL}):
                        watched = await state.link.ask(Client.repositories)
                        state.mapped = [each["path"] for each in watched]
                    if not names.isdisjoint({EventName.READY, EventName.AGENTS}):
                        agents = await state.link.ask(Client.agents)
                        state.paused = sum(agent["state"] == "paused" for agent in agents)
                    for page in self._pages():
                        if page.is_active or was_troubled:  # Updating it would redraw a dialog.
                            page.show_state()
                        if not names.isdisjoint({EventName.READY, *page.EVENTS}):
                            page.outdate()
                    await asyncio.sleep(rest_s)
                    rested_at = time.monotonic()
            except EchoError as error:
                state.trouble = f"{error} Reconnecting…"
                for page in self._pages():
                    page.show_state()
            await asyncio.sleep(RECONNECT_S)

    def _keys_of(self, screen: Screen[Any]) -> list[Binding]:
        """List the documented bindings. One that has several keys is listed by its first."""
        found: dict[str, Binding] = {}
        for _, binding, *_ in screen.active_bindings.values():
            if binding.id and binding.tooltip:
                found.setdefault(binding.id, binding)
        return list(found.values())

    def _jobs_beyond(self, screen: Screen[Any]) -> Iterator[tuple[str, Binding, str]]:
        """Yield the other pages' jobs, each with its page and the keys that lead to it."""
        for page in PAGES if isinstance(screen, Page) else ():
            for name, binding in _bindings(page).items():
                if name in (*JOBS, *JOBS_ON_A_ROW) and not isinstance(screen, page):
                    yield page.PAGE, binding, f"{_PAGE_KEYS[page.PAGE]} {self._state.keys[name]}"

    async def _start_job(self, page: str, binding: Binding) -> None:
        await self.switch_mode(page)
        if binding.id in JOBS:
            await self.run_action(binding.action, self.screen)
        else:
            self.notify(
                f"Choose one, and press {self._state.keys[binding.id or '']}.", markup=False
            )

    def action_help(self) -> None:
        keys = [(self.get_key_display(each), each.tooltip) for each in self._keys_of(self.screen)]
        jobs = [(keys, binding.tooltip) for _, binding, keys in self._jobs_beyond(self.screen)]
        others = looks.section("On other pages", jobs, len(jobs))
        self.push_screen(Notice("Keys", looks.stacked(looks.facts(*keys, *_EVERYWHERE), others)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in self._keys_of(screen):
            owner = self if binding.id in ("theme", "space", "quit") else screen
            action = partial(self.run_action, binding.action, owner)
            yield SystemCommand(binding.tooltip, f"Key: {self.get_key_display(binding)}", action)
        for page, binding, keys in self._jobs_beyond(screen):
            yield SystemCommand(
                binding.tooltip, f"Keys: {keys}", partial(self._start_job, page, binding)
            )
        for name in _PAGE_KEYS if isinstance(screen, Page) else ():
            yield SystemCommand(f"Go to {name.title()}", "", partial(self.switch_mode, name))
        yield SystemCommand("Choose a theme", "", self.action_change_theme)


def _bindings(owner: type[DOMNode]) -> dict[str, Binding]:
    """Return the keys that a class itself declares, by their ids."""
    return {each.id: each for each in owner.BINDINGS if isinstance(each, Binding) and each.id}


def _overview(node: Client) -> tuple[views.Status, int]:
    review = node.review(limit=0)
    return node.status(), review["waiting"] + len(review["conflicts"]) + len(node.requests())
