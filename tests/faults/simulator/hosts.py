"""A simulated machine: a disk, a clock, and the node that may be running on it."""

from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import trio

from echo_node.base.errors import EchoError
from echo_node.config import Config
from echo_node.ledger.ledger import Ledger
from echo_node.mesh.directory import Directory
from echo_node.mesh.presence import Presence
from echo_node.mesh.service import Mesh
from echo_node.protocol.keys import SEED_BYTES, Identity
from echo_node.runtime.events import Events
from echo_node.runtime.store import Store
from echo_node.storage.database import Database
from echo_node.storage.schema import NODE
from echo_node.tips.projection import TipProjection
from tests.faults.simulator.network import HERE

EPOCH_S = 1_800_000_000


def time_ns():
    return round((EPOCH_S + trio.current_time() + HERE.get().skew_s) * 1e9)


async def without_a_thread(function, *arguments, limiter=None):
    """Other tasks still run before and after."""
    await trio.lowlevel.checkpoint()
    result = function(*arguments)
    await trio.lowlevel.cancel_shielded_checkpoint()
    return result


@cache
def _empty_image():
    with closing(Database(Path(":memory:"), NODE)) as database:
        return database.sql.serialize()


def database_of(image):
    database = Database(Path(":memory:"), NODE._replace(migrations=()))
    database.sql.deserialize(image or _empty_image())
    database.sql.execute("PRAGMA secure_delete = ON")  # Loading put it back to the build's default.
    return database


class KeyFile:
    def __init__(self, dice):
        self._dice, self._identities = dice, {}

    def stage(self):
        identity = Identity(self._dice.randbytes(SEED_BYTES))
        return self._identities.setdefault(identity.key, identity)

    def load(self, expected):
        return self._identities[expected] if expected else self.stage()


class Host:
    def __init__(self, name, network, on_change):
        self.name, self.network, self._on_change = name, network, on_change
        self._key_file = KeyFile(network.dice)
        self.image = None  # The database's file, while no node runs.
        self.skew_s = 0
        self.powered = self.running = False
        self.commands = 0  # That are under way.

    def __repr__(self):
        return self.name

    @property
    def key(self):
        return self.ledger.identity.key

    @property
    def membership(self):
        return self.ledger.membership

    async def run(self, *, task_status):
        HERE.set(self)
        self.powered, self._stopped = True, trio.Event()
        with closing(database_of(self.image)) as self.database:
            self.database.sql.create_function("random", 0, self.network.dice.random)
            self.store = Store(self.database)
            self.ledger = Ledger(self.database, self._key_file, self.name)
            self._note_what_is_signed()
            self.projection = TipProjection(self.database, self.ledger, "no model")
            with self.database.transaction():
                self.ledger.upgrade()
            config = Config(name=self.name, mdns=False)
            self.directory = Directory(self.store, self.ledger, self.name)
            presence = Presence(self.store, self.ledger)
            self.mesh = Mesh(
                config, self.store, self.ledger, self.directory, presence, Events(), loopback=False
            )
            async with trio.open_nursery() as self._nursery:
                await self._nursery.start(self.mesh.run)
                self.running = True
                task_status.started()
                while True:
                    self._on_change(self)
                    if self.database.get("scrub"):
                        self.database.scrub()
                    await self.ledger.changed.next()
        self._stopped.set()

    def _note_what_is_signed(self):
        """A departure is never stored by its author, so it shows nowhere else."""
        self.signed, sign = [], self.ledger.sign

        def noting(*entries):
            self.signed += (records := sign(*entries))
            if any(record.kind == "leave" for record in records):
                self.left_as_member = self.key in self.membership.active
            return records

        self.ledger.sign = noting

    def backup(self):
        return self.database.sql.serialize()

    async def crash(self, *, power_cut):
        """Nothing more reaches the disk. After a power cut, peers are not even hung up on."""
        self._on_change(self)
        self.image, self.running, self.powered = self.backup(), False, not power_cut
        self._nursery.cancel_scope.cancel()
        await self._stopped.wait()

    def begin(self, command, *arguments):
        """As its person would: the command may be refused, or be cut short by a crash."""

        async def run():
            HERE.set(self)
            try:
                with suppress(EchoError):
                    await command(*arguments)
            finally:
                self.commands -= 1

        self.commands += 1
        self._nursery.start_soon(run)
