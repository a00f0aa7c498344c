"""Checking the node's database by mending a copy of it: whatever needed mending is a finding.

Each step relies on those before it. The signed records are trusted, and everything else is derived
from them again.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

from echo_node.base.printable import counted
from echo_node.base.progress import Progress
from echo_node.config import DEFAULT_MODEL, Config
from echo_node.embedding.onnx import DIMENSIONS
from echo_node.ledger.key_file import KeyFile
from echo_node.ledger.ledger import Ledger
from echo_node.protocol.body import Lane
from echo_node.protocol.membership import Membership
from echo_node.protocol.records import Envelope, verify_record
from echo_node.protocol.wire import ProtocolError
from echo_node.storage.contents import JOIN, Contents
from echo_node.storage.database import Database
from echo_node.storage.private_tips import PrivateTipTable
from echo_node.storage.records import FILING, RecordTable, filing
from echo_node.storage.tips import TipTable
from echo_node.tips.projection import TipProjection

STEP = 1000
UNREADABLE = (ValueError, TypeError, LookupError, ProtocolError, sqlite3.OperationalError)
RESTORE = (
    "Run `echo-node restore --replace` with a backup. Without one, move the home aside and join "
    "your mesh again, which brings back every tip but the private ones, and no collection."
)


class HomeFinding(NamedTuple):
    part: str
    problem: str
    repair: str  # What `--repair` does or, if it is not automatic, what the user must do.
    automatic: bool = True


class Unrepairable(Exception):
    """Damage that cannot be repaired safely, so that the later steps cannot run."""

    def __init__(self, part: str, problem: str) -> None:
        self.finding = HomeFinding(part, problem, RESTORE, automatic=False)


def mend_text_index(database: Database) -> Iterator[HomeFinding]:
    """Check the journal's full-text index, which older SQLites leave out of their own check."""
    command = "INSERT INTO run_words (run_words) VALUES (?)"
    try:
        database.sql.execute(command, ("integrity-check",))
    except sqlite3.DatabaseError:
        database.sql.execute(command, ("rebuild",))
        yield HomeFinding("journal", "Its index of words is damaged.", "Rebuild it.")


def mend_pages(database: Database) -> Iterator[HomeFinding]:
    if faults := _faults(database):
        first = faults[0].splitlines()[-1]
        with suppress(sqlite3.DatabaseError):
            database.sql.execute("REINDEX")
        if _faults(database):
            raise Unrepairable("database", f"The file is damaged: {first}.")
        yield HomeFinding("database", f"An index is damaged: {first}.", "Rebuild the indexes.")


def _faults(database: Database) -> list[str]:
    try:
        return database.faults()
    except sqlite3.DatabaseError as error:
        return [str(error)]


def mend_feeds(database: Database) -> Iterator[HomeFinding]:
    delete = (
        "DELETE FROM {} WHERE tip NOT IN (SELECT number FROM tips) "
        "OR subscription NOT IN (SELECT number FROM subscriptions)"
    )
    tables = "matches", "tunings"
    if dropped := sum(database.sql.execute(delete.format(table)).rowcount for table in tables):
        problem = f"The feeds have {counted(dropped, 'line')} whose tip or subscription is gone."
        yield HomeFinding("feeds", problem, "Remove such lines.")


def mend_records(database: Database, progress: Progress) -> Iterator[HomeFinding]:
    sql, records = database.sql, RecordTable(database)
    numbers = [number for (number,) in sql.execute("SELECT number FROM records")]
    columns = f"header, signature, bytes, standing, {FILING}"
    select = f"SELECT {columns} FROM records {JOIN} WHERE number = ?"
    update = f"UPDATE OR REPLACE records SET ({FILING}) = (?, ?, ?, ?, ?, ?) WHERE number = ?"
    membership, dropped, misfiled = [], 0, set()
    histories: dict[bytes, dict[bytes, tuple[bytes, ...]]] = defaultdict(dict)
    stored = {}
    for done, number in enumerate(numbers):
        if not done % STEP:
            progress("Verifying records", done, len(numbers))
        try:
            header, signature, payload, standing, *place = sql.execute(select, (number,)).fetchone()
            record = verify_record(Envelope.parse([header, signature, payload]), stored=True)
        except UNREADABLE:
            delete = "DELETE FROM records WHERE number = ? AND lane = ?"
            if not sql.execute(delete, (number, Lane.CONTENT)).rowcount:
                # To drop a revocation would let its node back in.
                raise Unrepairable("records", "A record of who is a member is damaged.") from None
            dropped += 1
            continue
        if tuple(place) != filing(record):
            sql.execute(update, (*filing(record), number))
            misfiled.add(record.id)
        if record.lane is Lane.MEMBERSHIP:
            membership.append(record)
        else:
            histories[record.author][record.id] = record.previous
            stored[record.id] = standing

    mesh = database.get("mesh")
    if not any(record.id == mesh for record in membership) or not mesh:
        raise Unrepairable("records", "The mesh's founding record is missing.")
    verdict = Membership(mesh, membership)
    for author, history in histories.items():
        for record_id, standing in verdict.standings(author, history).items():
            if standing != stored[record_id]:
                records.set_standing(record_id, standing)
                misfiled.add(record_id)
    if dropped:
        Contents(database).sweep()
        yield HomeFinding(
            "records",
            f"The signature or content of {counted(dropped, 'record')} is damaged.",
            "Drop what is damaged, which any peer sends again. With no peer, only a backup has it.",
        )
    if misfiled:
        problem = f"What is noted about {counted(len(misfiled), 'record')} is wrong."
        yield HomeFinding("records", problem, "Note it again from the signed headers.")


def mend_private_tips(database: Database) -> Iterator[HomeFinding]:
    table = PrivateTipTable(database)
    for (tip_id,) in database.sql.execute("SELECT id FROM private_tips").fetchall():
        try:
            is_sound = not (private := table.get(tip_id)) or private.tip.id == tip_id
        except UNREADABLE:
            is_sound = False
        if not is_sound:
            table.remove(tip_id)
            problem = f"The private tip {tip_id.hex()[:8]} is damaged."
            yield HomeFinding("tips", problem, "Drop it. Only a backup has another copy.")


def mend_tips(
    database: Database, key_file: KeyFile, settings: Config, progress: Progress
) -> Iterator[HomeFinding]:
    ledger = Ledger(database, key_file, settings.name)

    def derive(tip_ids: list[bytes]) -> None:
        dimensions = DIMENSIONS if settings.model == DEFAULT_MODEL else 0
        projection = TipProjection(database, ledger, settings.model, dimensions)
        with closing(projection.index.keywords):
            pending = iter(tip_ids)
            for done in range(0, len(tip_ids), STEP):
                progress("Deriving tips", done, len(tip_ids))
                projection.refresh(islice(pending, STEP))

    def forget(tip_ids: set[bytes]) -> None:
        database.sql.executemany("DELETE FROM tips WHERE id = ?", ((each,) for each in tip_ids))

    select = (
        "SELECT id FROM tips UNION SELECT tip FROM records WHERE tip IS NOT NULL "
        "UNION SELECT id FROM private_tips "
        "UNION SELECT subject FROM entries WHERE kind = 'tip' AND subject IS NOT NULL"
    )
    everything = [tip_id for (tip_id,) in database.sql.execute(select)]
    with database.transaction():
        before, unreadable = _digests(database)
        unreadable |= Contents(database).entangled("tips")
        forget(unreadable)
        database.sql.execute("SAVEPOINT trial")
        derive(everything)
        after, _ = _digests(database)
        wrong = unreadable | {tip_id for tip_id, _ in before.items() ^ after.items()}
        database.sql.execute("ROLLBACK TO trial")
        if wrong:
            forget(wrong)  # Deriving would otherwise trust the vector in the old row.
            derive(sorted(wrong))
            Contents(database).sweep()
    if wrong:
        problem = f"The table of tips differs from the records in {counted(len(wrong), 'tip')}."
        yield HomeFinding("tips", problem, "Derive such tips again from their records.")


def _digests(database: Database) -> tuple[dict[bytes, int], set[bytes]]:
    """Return a hash of each tip's row, and the ids of the rows that cannot be read."""
    table, digests, unreadable = TipTable(database), {}, set()
    for tip_id in table.ids():
        try:
            row = table.get(tip_id)  # Whether it has been read does not follow from its records.
            digests[tip_id] = hash(row and row._replace(unread=False))
        except UNREADABLE:
            unreadable.add(tip_id)
    return digests, unreadable
