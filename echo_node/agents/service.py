"""What people and MCP clients ask of the broker."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import cast

import attrs
import trio
from msgspec.structs import asdict, replace

from echo_node.agents import dependencies, messages, queries, scoring
from echo_node.agents.advice import TIPS_AT_ONCE, Advisor
from echo_node.agents.brief import Briefing
from echo_node.agents.broker import MAX_TASK, Broker, save
from echo_node.agents.cards import Cards
from echo_node.agents.checkouts import Checkout
from echo_node.agents.handoffs.post import Post
from echo_node.agents.handoffs.snapshot import snapshot
from echo_node.agents.roster import MAX_FOCUS, Roster
from echo_node.agents.state import Agent, AgentCard
from echo_node.agents.terms import Term
from echo_node.base.clock import now_ms
from echo_node.base.errors import EchoError
from echo_node.base.printable import encodable
from echo_node.base.text import spaced, squeeze
from echo_node.config import Config
from echo_node.control import views
from echo_node.control.api import Api, serves
from echo_node.pool.service import Pools
from echo_node.pool.store.pool import find_root
from echo_node.tips.finder import Finder
from echo_node.tips.offers import Recipient, TipOffers
from echo_node.tips.text_matcher import TextMatcher

MAX_NAME = 64
BRIEF_TIPS = 5
DEFAULT_BRIEF_TOKENS = 600
FIRST_SURVEY_S = 60
MODES = ("pause", "tell", "off")


@attrs.define(slots=False)
class Agents:
    _config: Config
    _broker: Broker
    _roster: Roster
    _pools: Pools
    _finder: Finder
    _offers: TipOffers
    _text_matcher: TextMatcher
    _briefing: Briefing
    _advisor: Advisor
    _cards: Cards
    _post: Post

    async def _checkout(self, repo: str) -> Checkout:
        root = await self._pools.watched_root(repo)
        await self._pools.catch_up(root, FIRST_SURVEY_S)
        if not (checkout := self._broker.checkouts.get(str(root))):
            raise EchoError(f"The pool of {root} is not ready. `echo-node repos` says why.")
        return checkout

    def _view(self, node: str, card: AgentCard) -> views.Agent:
        return views.Agent(
            id=card.id,
            name=card.name,
            node=node,
            state=card.state,
            delta=card.delta,
            task=card.task,
            repository=card.repository,
            focus=list(card.focus),
            causes=[cast(views.Cause, asdict(cause)) for cause in card.causes],
        )

    @serves(Api.agents)
    async def listing(self) -> list[views.Agent]:
        return [self._view(node, card) for node, card in await self._cards.everyone()]

    @serves(Api.start_agent)
    async def start(
        self,
        name: str,
        task: str | None,
        focus: Sequence[str],
        repo: str | None,
        threshold: float | None,
        expires: bool,
    ) -> views.StartedAgent:
        """Register an agent, in place of any that has the same name."""
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise EchoError(f"An agent's name is 1 to {MAX_NAME} printable characters.")
        if threshold is not None and not 0 < threshold <= 1:
            raise EchoError("An agent's threshold is above 0 and up to 1. The default is 0.7.")
        checkout = await self._checkout(repo or "") if focus else await self._any_checkout(repo)
        places = await self._places(checkout, focus, repo)
        key, kind = f"{self._config.name}/{name}", "mcp" if expires else "manual"
        self._roster.remove(self._roster.identify(key, kind))
        self._roster.enrol(agent := self._roster.identify(key, kind, name))
        agent.threshold = threshold
        started = await self._refocus(agent, checkout, places, task)
        if checkout:
            started["brief"] = (await self._advisor.brief(agent, checkout.root, "", []))["text"]
            if given := await self._post.reserve(checkout.root):
                self._post.taken(given)
                started["brief"] = f"{given.text}\n\n{started['brief']}".strip()
        return started

    async def _any_checkout(self, repo: str | None) -> Checkout | None:
        root = await trio.to_thread.run_sync(find_root, Path(repo)) if repo else None
        return self._broker.checkouts.get(str(root))

    async def _places(
        self, checkout: Checkout | None, targets: Sequence[str], repo: str | None
    ) -> list[tuple[str, str]]:
        if len(targets) > MAX_FOCUS:
            raise EchoError(f"A focus has {MAX_FOCUS} targets at most. A folder counts as one.")
        if not (checkout and targets and repo):
            return []
        return await trio.to_thread.run_sync(dependencies.find, checkout.root, targets, Path(repo))

    @serves(Api.focus_agent)
    async def focus(
        self, name: str, targets: Sequence[str], repo: str, task: str | None, add: bool
    ) -> views.StartedAgent:
        checkout = await self._checkout(repo)
        places = await self._places(checkout, targets, repo)
        agent = self._roster.find(name)  # Only now: it may have been stopped or started afresh.
        if targets and not add:
            # What its hooks have seen it read stays, since the model still relies on that.
            kept = {(str(checkout.root), place) for place in places}
            agent.focus = [f for f in agent.focus if not f.is_given or (f.root, f.place) in kept]
        return await self._refocus(agent, checkout, places, task)

    async def _refocus(
        self,
        agent: Agent,
        checkout: Checkout | None,
        places: list[tuple[str, str]],
        task: str | None,
    ) -> views.StartedAgent:
        agent.task, agent.heard_ms = squeeze(task, MAX_TASK) if task else agent.task, now_ms()
        if checkout:
            self._roster.add_focus(agent, str(checkout.root), places, is_given=True)
            self._broker.add_task(agent, task or "")
        card = await self._cards.card_of(agent)
        tips = await self._advisor.offer(agent, queries.about(agent.task or "", "the task"))
        if checkout:
            rules = await self._advisor.rules(agent, checkout.root, edits=[p for p, _ in places])
            tips += self._advisor.claim(agent, rules, TIPS_AT_ONCE)
        self._broker.soon()
        await save(self._roster.write_behind)
        return views.StartedAgent(**self._view(self._config.name, card), tips=tips, brief="")

    @serves(Api.stop_agent)
    async def stop(self, name: str) -> views.Agent:
        agent = self._roster.find(name)
        self._roster.remove(agent)
        view = self._view(self._config.name, await self._cards.card_of(agent))
        self._broker.soon()
        await save(self._roster.write_behind)
        return view

    def _explained(self, agent: Agent, terms: list[Term]) -> views.Why:
        return views.Why(
            name=agent.name,
            state="paused" if self._broker.is_paused(agent, terms) else "running",
            delta=round(scoring.delta(terms), 3),
            threshold=self._broker.threshold(agent),
            tell_threshold=self._config.tell_threshold,
            changes=[messages.view_of(term, self._config.name) for term in terms],
        )

    @serves(Api.why)
    async def why(self, name: str) -> views.Why:
        agent = self._roster.find(name)
        agent.heard_ms = now_ms() if agent.kind == "mcp" else agent.heard_ms
        return self._explained(agent, await self._broker.terms(agent))

    @serves(Api.resync)
    async def resync(self, name: str) -> views.Resync:
        agent = self._roster.find(name)
        terms = await self._broker.terms(agent)
        found = self._explained(agent, terms)
        text = await self._advisor.scene(agent, terms, "") if terms else ""
        self._roster.acknowledge(agent, terms)
        self._broker.soon()
        with suppress(EchoError):  # The changes now count as shown, so they must be shown.
            await self._roster.write_behind.flush()
        found["state"] = "running"
        return views.Resync(**found, scene=text)

    @serves(Api.brief)
    async def brief(
        self, repo: str, task: str | None, focus: Sequence[str], budget: int | None
    ) -> views.Brief:
        root = await trio.to_thread.run_sync(find_root, Path(repo))
        places = await self._places(await self._checkout(repo), focus, repo) if focus else []
        subject = task or " ".join(spaced(symbol) for _, symbol in places)
        tips = await self._finder.relevant(subject, BRIEF_TIPS, str(root))
        files, to, index = [path for path, _ in places], Recipient(str(root)), self._offers.triggers
        hits = await trio.to_thread.run_sync(
            list, chain(index.of_edits(files), index.anchored_in(files))
        )
        tips += (each.tip for each in await self._offers.triggered(to, hits, BRIEF_TIPS))
        tips += await self._offers.of_repository(to, BRIEF_TIPS)
        tips = list({tip["id"]: tip for tip in tips}.values())
        budget = budget or self._config.brief_tokens or DEFAULT_BRIEF_TOKENS
        brief = await self._briefing.compose(root, None, places, tips, budget)
        if given := await self._post.peek(root):
            brief["handoff"] = given.text
        return brief

    @serves(Api._agent_folder)
    async def folder_of(self, name: str) -> str:
        if not (root := (agent := self._roster.find(name)).root):
            raise EchoError(f"{agent.name} works in no mapped repository, so nothing disturbs it.")
        return root

    @serves(Api.rules)
    async def rules(
        self, repo: str, mode: str | None, mute: Sequence[str], unmute: Sequence[str]
    ) -> views.Rules:
        if mode not in (None, *MODES):
            raise EchoError(f"A repository's mode is one of {', '.join(MODES)}.")
        if spoilt := [name for name in mute if encodable(name) != name]:
            raise EchoError(f"{spoilt[0]!a} is not valid text. Give it as UTF-8.")
        checkout = await self._checkout(repo)
        old = self._broker.rules_of(checkout)
        muted = tuple(sorted({*old.muted, *mute}.difference(unmute)))
        new = replace(old, mode=mode or old.mode, muted=muted)
        await self._broker.set_rules(checkout, new)
        return views.Rules(mode=new.mode, muted=list(new.muted))

    @serves(Api.handoff)
    async def handoff(self, repo: str) -> views.Handoff:
        checkout = await self._checkout(repo)
        here = [agent for agent in self._roster.agents.values() if agent.root == str(checkout.root)]
        terms = {t.change.place: t for agent in here for t in await self._broker.terms(agent)}
        runs = await self._briefing.latest_runs(checkout.root)
        return await snapshot(checkout, list(terms.values()), runs, self._text_matcher.score)

    @serves(Api.send_handoff)
    async def send_handoff(self, repo: str, to: str, note: str) -> views.PostedHandoff:
        return await self._post.send(Path(repo), await self.handoff(repo), to, note)
