"""Builds the node's services, and runs them in one nursery."""

import gc
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import trio

from echo_node import config
from echo_node.agents.advice import Advisor
from echo_node.agents.audit import AuditLog
from echo_node.agents.brief import Briefing
from echo_node.agents.broker import Broker
from echo_node.agents.cards import Cards
from echo_node.agents.gatekeeper import Gatekeeper
from echo_node.agents.handoffs.post import Post
from echo_node.agents.hooks.activity import HookActivity
from echo_node.agents.hooks.batches import Batches
from echo_node.agents.hooks.handler import HookHandler
from echo_node.agents.hooks.mcp_calls import McpCalls
from echo_node.agents.hooks.reflection import Reflection
from echo_node.agents.hooks.replies import Replies
from echo_node.agents.hooks.triggered import TriggeredTips
from echo_node.agents.peers import PeerPages
from echo_node.agents.pending_commands import PendingCommands
from echo_node.agents.roster import Roster
from echo_node.agents.service import Agents
from echo_node.base.home import Home
from echo_node.base.permissions import Permissions
from echo_node.channels.drafts import DraftedSkills, ProposedTips
from echo_node.channels.parts import Parts
from echo_node.channels.service import Channels
from echo_node.collections.service import Collections
from echo_node.daemon.server import ControlServer, methods_of
from echo_node.daemon.status import StatusReporter
from echo_node.dependencies.follower import Follower
from echo_node.embedding.embedder import Embedder
from echo_node.embedding.onnx import DIMENSIONS
from echo_node.learning.autonomy import AutonomyPolicy
from echo_node.learning.distiller import Distiller
from echo_node.learning.given_tips import GivenTips
from echo_node.learning.journal import Journal
from echo_node.learning.procedures.drafter import SkillDrafter
from echo_node.learning.recorder import Recorder
from echo_node.ledger.key_file import KeyFile
from echo_node.ledger.ledger import Ledger
from echo_node.letters.mailbox import Mailbox
from echo_node.letters.preferences import SharedPreferences
from echo_node.mesh.directory import Directory
from echo_node.mesh.presence import Presence
from echo_node.mesh.service import Mesh
from echo_node.mesh.traffic import TrafficLog
from echo_node.packs.copies import Copies
from echo_node.packs.importer import PackImporter
from echo_node.packs.projection import PackProjection
from echo_node.packs.service import Packs
from echo_node.pool.anchoring import Anchoring
from echo_node.pool.explorer import Explorer
from echo_node.pool.service import Pools
from echo_node.runtime.chores import run_scrubber
from echo_node.runtime.events import Events
from echo_node.runtime.store import Store
from echo_node.skills.drafts import Drafts
from echo_node.skills.projection import SkillProjection
from echo_node.skills.service import Skills
from echo_node.storage import saved_indexes
from echo_node.storage.database import Database
from echo_node.storage.signers import Signers
from echo_node.tips.anchors import TipAnchors
from echo_node.tips.author import Author
from echo_node.tips.backlog import EmbeddingBacklog
from echo_node.tips.feeds import Feeds
from echo_node.tips.finder import Finder
from echo_node.tips.imports.importer import Importer
from echo_node.tips.imports.proposing import Proposer
from echo_node.tips.imports.publishing import Publisher
from echo_node.tips.imports.watching import Imports
from echo_node.tips.offers import TipOffers
from echo_node.tips.projection import TipProjection
from echo_node.tips.quarantine import Quarantine
from echo_node.tips.review import ReviewQueue
from echo_node.tips.service import Tips
from echo_node.tips.sharing import Sharing
from echo_node.tips.text_matcher import TextMatcher
from echo_node.tips.tip_views import TipViews
from echo_node.twin.examples import Examples
from echo_node.twin.parliament.service import Judges
from echo_node.twin.parliament.snapshots import Snapshots

logger = logging.getLogger(__name__)

Task = Callable[[], Awaitable[None]]


class Node:
    """The composition root. Each service is given what it uses, and is never changed afterwards.

    The control socket answers with the `@serves` methods of whatever is an attribute here.
    """

    def __init__(
        self,
        home: Home,
        settings: config.Config,
        database: Database,
        permissions: Permissions,
        *,
        loopback: bool,
    ) -> None:
        """This reads the whole database, so call it before the event loop starts."""
        gc.set_threshold(50_000, 2, 2)  # By default, each batch of records sets off collections.
        self._home, self._settings = home, settings
        self.store = store = Store(database)
        self.events = events = Events()
        self.embedder = embedder = Embedder(settings)

        # The records, and what follows from them.
        dimensions = DIMENSIONS if settings.model == config.DEFAULT_MODEL else 0
        with saved_indexes.SavedIndexes(database) as saved:
            self.ledger = ledger = Ledger(database, KeyFile(home.key), settings.name, saved)
            tips = TipProjection(database, ledger, settings.model, dimensions, saved)
        self.tip_projection = tips
        self.pack_projection = packs = PackProjection(database, ledger, home.packs)
        skills = SkillProjection(database, ledger, home.skills)
        mailbox = Mailbox(database, ledger)
        with database.transaction():
            ledger.upgrade()
            tips.upgrade()

        # The mesh.
        self.directory = directory = Directory(store, ledger, settings.name)
        self.presence = presence = Presence(store, ledger)
        self.mesh = mesh = Mesh(
            settings, store, ledger, directory, presence, events, loopback=loopback
        )
        self.traffic = TrafficLog(mesh.meters)

        # Pools.
        self.pools = pools = Pools(home, settings, embedder, events)
        self.explorer = Explorer(pools)

        # Tips.
        anchors = TipAnchors(Anchoring(pools, settings.repository_ids), settings.repository_ids)
        views = TipViews(ledger, tips, directory.name)
        author, feeds = Author(ledger, tips, views), Feeds(tips, views, settings.threshold)
        matcher = TextMatcher(tips, embedder)
        tips.changed.subscribe(partial(views.announce, events))
        self.backlog = backlog = EmbeddingBacklog(store, tips, feeds, embedder, events)
        self.tips = Tips(store, ledger, tips, views, author, feeds, anchors, embedder)
        self.finder = Finder(store, tips, views, feeds, anchors, embedder, backlog, events)
        self.quarantine = Quarantine(store, tips, views)
        self.sharing = sharing = Sharing(store, tips, views, author, self.tips)
        snapshots = Snapshots(home, settings, store, tips, anchors, pools.roots)
        self.judges = judges = Judges(store, tips.proposals, snapshots)
        reviewed = tips, tips.proposals, views, author, anchors, matcher, self.tips, sharing
        self.review = review = ReviewQueue(store, *reviewed, events, judges)
        proposer = Proposer(store, tips, author, review)
        review.published.subscribe(proposer.note_published)
        publisher = Publisher(store, tips, author, self.tips)
        self.imports = Imports(home, store, Importer(store, anchors, publisher, proposer))

        # Packs, skills, and collections.
        signers = Signers(database)
        make_packs = partial(
            Packs, home.packs, store, ledger, packs, signers, mesh, directory.name, matcher, events
        )
        make_skills = partial(
            Skills, settings, store, ledger, skills, mesh, matcher, directory.name, events
        )
        services = store, ledger, mesh, tips, views, embedder, events, make_packs, make_skills
        folder = home.collections
        self.collections = collections = Collections(folder, settings, *services, loopback=loopback)
        self.packs, self.browsing = collections.packs, collections.browsing
        self.publishing, self.adding = collections.publishing, collections.adding
        self.collection_search = collections.search
        self.skills = collections.skills
        self.skill_browsing, self.skill_publishing = self.skills.browsing, self.skills.publishing
        self.skill_installing = self.skills.installing
        budget = settings.pack_copies_mb * 1_000_000
        self.pack_copies = Copies(budget, home.path, ledger, packs, self.packs, mesh)
        self.pack_importer = PackImporter(pools, self.packs)
        self.follower = Follower(home, pools, packs, collections.followed_packs)
        pools.subscribe(self.follower.pool_changed)

        # Learning.
        given = GivenTips(store, ledger, tips.tips)
        self.journal = journal = Journal(store, tips.proposals, anchors, given, events)
        self.recorder = recorder = Recorder(journal)
        self.examples = Examples(store, journal, tips.proposals, tips.tips)
        self.autonomy = AutonomyPolicy(
            settings, store, tips.proposals, views, anchors, embedder, matcher, review, judges
        )
        review.decided.subscribe(self.autonomy.note_decision)
        self.tips.overruled.subscribe(self.autonomy.note_override)
        self.distiller = Distiller(
            store, tips.proposals, anchors, journal, recorder, review, self.autonomy
        )
        self.drafter = SkillDrafter(store, anchors, journal, embedder)
        self.drafts = Drafts(store, journal, self.drafter, self.skill_publishing, events)

        # Coding agents.
        self.roster = roster = Roster(store)
        peers = PeerPages(ledger, presence, directory.name)
        self.broker = broker = Broker(settings, store, peers, pools, roster, packs)
        pools.subscribe(broker.survey)
        self.cards = cards = Cards(settings, broker, roster, peers, events)
        briefing = Briefing(home, journal, recorder)
        offers = TipOffers(store, tips, views, anchors, embedder, backlog, ledger.identity.key)
        advisor = Advisor(settings, roster, offers, briefing)
        members = directory.name, directory.find
        self.preferences = SharedPreferences(home, store, ledger, mailbox, *members)
        self.post = post = Post(settings, store, ledger, mailbox, *members)
        self.agents = Agents(
            settings,
            broker,
            roster,
            pools,
            self.finder,
            offers,
            matcher,
            briefing,
            advisor,
            cards,
            post,
        )
        self.audit_log = AuditLog(store)
        self.gatekeeper = gatekeeper = Gatekeeper(self.audit_log, permissions)
        self.pending_commands = pending = PendingCommands(events, roster.notify)

        # Their hooks.
        batches = Batches()
        self.mcp_calls = McpCalls(roster, recorder)
        self.replies = Replies(
            settings,
            broker,
            roster,
            advisor,
            batches,
            TriggeredTips(broker, advisor, batches),
            post,
        )
        self.hook_activity = HookActivity(
            store, pools, peers, gatekeeper.audit_problem, broker.saving_problem
        )
        self.hook_handler = HookHandler(
            home,
            embedder,
            broker,
            roster,
            pools,
            recorder,
            gatekeeper,
            pending,
            advisor,
            self.replies,
            batches,
            self.mcp_calls,
            self.hook_activity,
            Reflection(settings, recorder),
        )

        # Chats.
        drafts = ProposedTips(store, tips.proposals, views, review), DraftedSkills(self.drafts)
        of_tips, of_agents = (tips, views, self.tips, self.finder), (cards, gatekeeper, pending)
        self.channels = Channels(
            Parts(home, settings, loopback, store, *of_tips, *of_agents, drafts)
        )

        lost = bool(database.get("lost"))
        self.reporter = StatusReporter(
            settings.name, home, ledger, directory, mesh, tips, backlog, lost
        )

    def save_indexes(self) -> None:
        """Spare the next start the work of building them. Call it when `run` has ended."""
        if len(self.ledger.keys) + self.tip_projection.count() >= saved_indexes.LEAST_ITEMS:
            with (database := self.store.database).reading():
                saved_indexes.save(database, self.ledger.dump() | self.tip_projection.dump())

    def front_ends(self, about: Mapping[str, object]) -> list[Task]:
        """Build the control server, and the metrics server if it is turned on."""
        methods = methods_of(vars(self).values())
        tasks: list[Task] = [ControlServer(self._home, methods, self.events, about).run]
        if port := self._settings.metrics_port:
            from echo_node.daemon.metrics import Metrics  # Its library takes a while to import.

            tasks.append(Metrics(port, self._home, self.reporter, self.agents).run)
        return tasks

    async def run(
        self, *front_ends: Task, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        """Run until cancelled. The front ends start once all that they can ask for is there."""
        async with trio.open_nursery() as nursery:
            await nursery.start(self.mesh.run)
            name, port = self._settings.name, self.mesh.port()
            await trio.to_thread.run_sync(config.remember, self._home.config, name, port)
            status = self.reporter.snapshot()
            addresses = ", ".join(status["addrs"])
            logger.info("%s (%s) listens on %s", name, status["peer_id"], addresses)
            await nursery.start(self.pools.run)
            await nursery.start(self.packs.run)
            await nursery.start(self.collections.run)
            nursery.start_soon(self.channels.run)
            for chore in (self.pack_copies, self.skills, self.drafts, self.preferences, self.post):
                nursery.start_soon(chore.run)
            nursery.start_soon(run_scrubber, self.store)
            nursery.start_soon(self.recorder.run, self.distiller.learn_from)
            for service in (self.backlog, self.broker, self.cards, self.audit_log, self.traffic):
                nursery.start_soon(service.run)
            for task in (self.hook_activity.run, self.imports.run, self.follower.run, *front_ends):
                nursery.start_soon(task)
            task_status.started()
