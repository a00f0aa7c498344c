"""A pool's format. Step N takes version N to N + 1; a released step never changes."""

from echo_node.storage.database import Schema

POOL = Schema(
    application_id=0x50474331,  # "PGC1"
    cure="`echo-node pool groom` rebuilds it.",
    migrations=(
        """
        CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

        CREATE TABLE objects (hash BLOB NOT NULL UNIQUE, size INTEGER NOT NULL, data BLOB NOT NULL);

        CREATE TABLE "index" (
            element TEXT PRIMARY KEY,
            hash BLOB NOT NULL,
            stale INTEGER NOT NULL,
            transform INTEGER,
            epoch INTEGER NOT NULL,
            time_ms INTEGER NOT NULL
        ) WITHOUT ROWID;
        CREATE INDEX index_by_hash ON "index" (hash);
        CREATE TABLE history (
            element TEXT NOT NULL,
            epoch INTEGER NOT NULL,
            hash BLOB NOT NULL,
            transform INTEGER,
            time_ms INTEGER NOT NULL,
            PRIMARY KEY (element, epoch)
        ) WITHOUT ROWID;
        CREATE INDEX history_by_hash ON history (hash);
        CREATE INDEX history_by_transform ON history (transform);
        CREATE TABLE epochs (number INTEGER PRIMARY KEY, head TEXT NOT NULL);

        CREATE TABLE transforms (
            number INTEGER PRIMARY KEY,
            id BLOB NOT NULL UNIQUE,
            current INTEGER NOT NULL,
            goal TEXT NOT NULL,
            subject TEXT NOT NULL,
            fidelity REAL NOT NULL,
            note TEXT NOT NULL,
            time_ms INTEGER NOT NULL,
            inputs BLOB NOT NULL,
            outputs BLOB NOT NULL
        );
        CREATE UNIQUE INDEX current_transforms ON transforms (goal, subject) WHERE current;

        CREATE TABLE reverse_deps (
            hash BLOB NOT NULL,
            element TEXT NOT NULL,
            transform INTEGER NOT NULL,
            PRIMARY KEY (hash, element, transform)
        ) WITHOUT ROWID;

        CREATE TABLE stamps (path TEXT PRIMARY KEY, stamp TEXT, skipped TEXT) WITHOUT ROWID;
        CREATE TABLE symbols (
            last_name TEXT NOT NULL,
            path TEXT NOT NULL,
            name TEXT NOT NULL,
            kind TEXT NOT NULL,
            PRIMARY KEY (last_name, path, name)
        ) WITHOUT ROWID;
        CREATE TABLE uses (
            to_path TEXT NOT NULL,
            to_symbol TEXT NOT NULL,
            path TEXT NOT NULL,
            symbol TEXT NOT NULL,
            kind TEXT NOT NULL,
            line INTEGER NOT NULL,
            PRIMARY KEY (to_path, to_symbol, path, symbol)
        ) WITHOUT ROWID;
        CREATE TABLE externals (
            package TEXT NOT NULL,
            name TEXT NOT NULL,
            path TEXT NOT NULL,
            symbol TEXT NOT NULL,
            standard INTEGER NOT NULL,
            PRIMARY KEY (package, name, path, symbol, standard)
        ) WITHOUT ROWID;
        CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
        """,
        # `ended` is the epoch in which a state was superseded. For older states it is a guess.
        # `history_added` is set so high that the next update trims the history.
        """
        ALTER TABLE history ADD COLUMN ended INTEGER NOT NULL DEFAULT 0;
        UPDATE history SET ended = coalesce(
            (SELECT min(epoch) FROM history AS later
                WHERE later.element = history.element AND later.epoch > history.epoch),
            (SELECT epoch FROM "index" WHERE "index".element = history.element),
            epoch
        );
        REPLACE INTO meta SELECT 'history_added', CAST(1 << 62 AS BLOB) FROM history LIMIT 1;
        """,
        # An object with a `bundle` has its data there. `crossings` has the uses that enter a pack.
        """
        CREATE TABLE bundles (number INTEGER PRIMARY KEY, pack TEXT UNIQUE, hash BLOB NOT NULL);
        ALTER TABLE objects ADD COLUMN bundle INTEGER;
        ALTER TABLE objects ADD COLUMN start INTEGER;
        ALTER TABLE objects ADD COLUMN length INTEGER;
        CREATE INDEX crossings ON uses (kind) WHERE instr(to_path, ':')
            AND substr(to_path, 1, instr(to_path, ':')) != substr(path, 1, instr(to_path, ':'));
        """,
    ),
)
