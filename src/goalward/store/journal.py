"""A goal's events in SQLite, with the outcomes of its checks and a snapshot that spares readers the fold."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Union

import msgspec

from goalward import __version__
from goalward.errors import UserError
from goalward.policy.events import Event
from goalward.policy.state import State
from goalward.store.encoding import encode

FORMAT = 2  # each format only adds to the one before, so an older journal is read as it is
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, at REAL, elapsed REAL, event BLOB);
CREATE TABLE IF NOT EXISTS evidence (key TEXT PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS snapshot (version TEXT PRIMARY KEY, number INTEGER, state BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class NewerJournal(UserError):
    """The journal was written by a newer goalward, in a format that this one cannot read."""


class Journal:
    """One goal's database. Several processes may read and append at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rollbacks = 0  # after one, a reader may have folded events that were never stored
        self._decoder: msgspec.json.Decoder[Any] | None = None
        with self._explained():
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                cause = f"{path} was written by a newer goalward (format {version}; this version reads {FORMAT})."
                raise NewerJournal(cause, "Upgrade goalward: `goalward update` names the command.")
            self._is_older = 0 < version < FORMAT
            if not version:
                self._db.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}")
            # A power cut can then lose the last moments but not damage the file, and git has what landed.
            self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the database's errors into a cause and a next step."""
        try:
            yield
        except sqlite3.OperationalError as error:
            fix = "Free some disk space or put that right, then go on with: goalward run"
            raise UserError(f"Cannot use the journal {self.path}: {error}.", fix, status=1) from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            fix = (
                "Copy its plan file and run `goalward clear`. Then `goalward run --plan COPY` goes on from its branch."
            )
            raise UserError(f"The journal {self.path} is damaged: {error}.", fix) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all of the block's writes or none. Inside another transaction, the block joins that one."""
        if self._db.in_transaction:
            yield
            return
        try:
            with self._explained(), self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except BaseException:
            self.rollbacks += 1
            raise

    def append(self, event: Event, at: float, elapsed: float) -> int:
        """Add an event, and return its number."""
        if self._is_older:  # so that the release which began the journal asks for an upgrade, and does not misread it
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        row = (at, elapsed, encode(event))
        return self._db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?)", row).lastrowid or 0

    def read(self, after: int = 0) -> Iterator[tuple[int, float, float, Event]]:
        """Each event with its number, its time of day, and the goal's running time by then."""
        with self._explained():
            for number, at, elapsed, data in self._db.execute("SELECT * FROM events WHERE number > ?", (after,)):
                self._decoder = self._decoder or msgspec.json.Decoder(Union[*Event.__subclasses__()])
                yield number, at, elapsed, self._decoder.decode(data)

    def get(self, key: str) -> bytes | None:
        """The JSON that `put` stored under a key, if any."""
        row = self._db.execute("SELECT value FROM evidence WHERE key = ?", (key,)).fetchone()
        return zlib.decompress(row[0]) if row else None

    def put(self, key: str, value: object) -> None:
        """Store evidence that is too bulky for an event, such as a check's outcomes."""
        with self._explained():
            self._db.execute("REPLACE INTO evidence VALUES (?, ?)", (key, zlib.compress(encode(value), 1)))

    def snapshot(self) -> tuple[int, State]:
        """A state that this version folded, and how many events are in it. The events stay the only truth."""
        with self._explained():
            row = self._db.execute("SELECT number, state FROM snapshot WHERE version = ?", (__version__,)).fetchone()
        if not row:
            return 0, State()
        number, data = row
        try:
            return number, msgspec.json.decode(data, type=State)
        except msgspec.DecodeError:
            return 0, State()

    def save_snapshot(self, number: int, state: State) -> None:
        with self._explained():
            self._db.execute("REPLACE INTO snapshot VALUES (?, ?, ?)", (__version__, number, encode(state)))
