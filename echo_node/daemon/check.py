"""Verifying a home, and making the repairs that lose nothing."""

import hashlib
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from echo_node import config
from echo_node.base.errors import EchoError
from echo_node.base.files import DRAFT_SUFFIX, sync
from echo_node.base.home import Home
from echo_node.base.progress import Progress
from echo_node.daemon import check_database, folders
from echo_node.daemon.check_collections import mend_collections
from echo_node.daemon.check_database import HomeFinding, Unrepairable
from echo_node.ledger.key_file import KeyFile
from echo_node.storage import copies
from echo_node.storage.database import Database, StoreDamaged
from echo_node.storage.schema import NODE

ABANDONED_S = 3600  # A draft that is younger may still be in use.


class Check:
    """Checks a home, whose node may be running. To `repair`, the caller must lock the home."""

    def __init__(self, home: Home, progress: Progress, *, repair: bool) -> None:
        self._home = home
        self._progress = progress
        self._repair = repair
        self._settings = config.Config()
        self.kept: Path | None = None  # Where a repair has put what it replaced.

    def run(self) -> list[HomeFinding]:
        if self._home.restoring.exists():
            problem = "A restore was cut short."
            return [HomeFinding("home", problem, "Run it again.", automatic=False)]
        folders.require_node(self._home)
        steps = self._permissions, self._leftovers, self._config, self._database, self._packs
        return [finding for step in steps for finding in step()]

    def _aside(self) -> Path:
        self.kept = self.kept or folders.aside(self._home, "repair")
        return self.kept

    def _permissions(self) -> Iterator[HomeFinding]:
        for path, mode in ((self._home.path, 0o700), (self._home.key, 0o600)):
            if path.exists() and path.stat().st_mode & 0o077:
                if self._repair:
                    path.chmod(mode)
                repair = "Make it private. If the key may have been read, revoke this node."
                yield HomeFinding("home", f"Other users are allowed at {path}.", repair)

    def _leftovers(self) -> Iterator[HomeFinding]:
        pattern = f"*{DRAFT_SUFFIX}"
        for path in sorted([*self._home.path.glob(pattern), *self._home.packs.glob(pattern)]):
            with suppress(FileNotFoundError):
                if time.time() - path.lstat().st_mtime > ABANDONED_S:
                    if self._repair:
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
                    yield HomeFinding("home", f"An interrupted command left {path}.", "Delete it.")

    def _config(self) -> Iterator[HomeFinding]:
        try:
            if self._home.config.exists():
                self._settings = config.load(self._home.config)
        except EchoError as error:
            yield HomeFinding("settings", str(error), "Edit the file.", automatic=False)

    def _database(self) -> Iterator[HomeFinding]:
        with folders.scratch(self._home) as copy:
            try:
                findings = self._mend(copy)
            except Unrepairable as damage:
                yield damage.finding
                return
            if findings and self._repair:
                copies.copy_pages(self._home.database, self._aside() / copy.database.name)
                sync(self._home.path)
                copies.copy_pages(copy.database, self._home.database)
        yield from findings

    def _mend(self, copy: Home) -> list[HomeFinding]:
        if not self._home.database.exists() or not self._home.database.stat().st_size:
            raise Unrepairable("database", f"{self._home.database} is missing or empty.")
        try:
            copies.copy_pages(self._home.database, copy.database)
            with closing(Database(copy.database, NODE)) as database:
                with database.reading():
                    findings = list(check_database.mend_text_index(database))
                    findings += check_database.mend_pages(database)
                with database.transaction():
                    findings += check_database.mend_records(database, self._progress)
                    findings += check_database.mend_feeds(database)
                    findings += check_database.mend_private_tips(database)
                    findings += mend_collections(database, self._progress)
                if not folders.copy_key(self._home, copy, database.get("key")):
                    problem = f"{self._home.key} is missing, damaged or not this home's."
                    raise Unrepairable("key", problem)
                key_file = KeyFile(copy.key)
                findings += check_database.mend_tips(
                    database, key_file, self._settings, self._progress
                )
        except (StoreDamaged, sqlite3.IntegrityError) as error:
            cause = error.__cause__ or error
            raise Unrepairable("database", f"The file is damaged: {cause}.") from None
        except EchoError as error:  # Such as a newer format. Name the real file, not our copy.
            message = str(error).replace(str(copy.database), str(self._home.database))
            raise EchoError(message) from None
        return findings

    def _packs(self) -> Iterator[HomeFinding]:
        files = sorted(self._home.packs.glob("*.cogx"))
        files += sorted(self._home.collections.glob("*/" + "[0-9a-f]" * 64))
        files += sorted(self._home.skills.glob("[0-9a-f]" * 64))
        for done, path in enumerate(files):
            self._progress("Hashing packs", done, len(files))
            with suppress(FileNotFoundError), path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != path.stem:
                    if self._repair:
                        path.rename(self._aside() / path.name)
                    is_skill = path.parent == self._home.skills
                    noun, again = ("skill", "The node") if is_skill else ("pack", "`pack import`")
                    repair = f"Set it aside. {again} fetches it again, or publish it anew."
                    problem = f"The copy of {noun} {path.stem[:12]} is damaged."
                    yield HomeFinding("packs", problem, repair)
