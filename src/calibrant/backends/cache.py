"""The score cache: one SQLite file of digests and numbers, shared by every process of the user. It holds no text."""

import hashlib
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from calibrant.progress import log

MAX_BYTES = 1 << 30
_SECONDS_BETWEEN_SAVES = 1

_BYTES_USED = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_DROP_OLDEST_TENTH = "DELETE FROM scores WHERE rowid <= (SELECT min(rowid) + count(*) / 10 FROM scores)"


def digest_of(identity: bytes, arrays: Iterable[np.ndarray]) -> bytes:
    digest = hashlib.sha256(identity)
    for array in arrays:
        digest.update(len(array).to_bytes(4) + array.tobytes())
    return digest.digest()[:16]


class Cache:
    """A cache that cannot be used, as on a full disk, is reported once and the work goes on without it."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self.path = Path(os.environ.get("CALIBRANT_CACHE") or user_cache_path("calibrant")) / "scores.sqlite"
        self.training = self.path.with_name("training")  # the finished models of runs that are not finished
        self.max_bytes = max_bytes
        self._reported = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._tolerating_faults(), closing(self._connect()) as database:
            for key in keys:
                found.update(database.execute("SELECT key, value FROM scores WHERE key = ?", (key,)))
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        with self._tolerating_faults(), closing(self._connect()) as database, database:
            database.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", entries.items())
            while database.execute(_BYTES_USED).fetchone()[0] > self.max_bytes:
                if not database.execute(_DROP_OLDEST_TENTH).rowcount:
                    break

    def size(self) -> int:
        return sum(path.stat().st_size for path in (self.path, *self.training.rglob("*")) if path.is_file())

    def clear(self) -> None:
        for path in self.path.parent.glob(f"{self.path.name}*"):
            path.unlink(missing_ok=True)
        shutil.rmtree(self.training, ignore_errors=True)

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=60, isolation_level="IMMEDIATE")
        database.execute("CREATE TABLE IF NOT EXISTS scores (key BLOB UNIQUE, value BLOB)")
        return database

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self._reported:
                log.warning(
                    "The score cache %s cannot be used (%s), so this run goes on without it. "
                    "`calibrant cache --clear` resets it.",
                    self.path,
                    error,
                )
            self._reported = True


def through(
    cache: Cache | None,
    keys: Sequence[bytes],
    compute: Callable[[list[bytes]], Iterable[dict[bytes, bytes]]],
    advance: Callable[[float], None],
) -> list[bytes]:
    """The value of each key. `compute` yields those that the cache lacks, which are saved as they come."""
    known = cache.get(keys) if cache else {}
    missing = [key for key in dict.fromkeys(keys) if key not in known]
    advance(len(keys) - len(missing))
    unsaved: dict[bytes, bytes] = {}
    saved_at = time.monotonic()
    try:
        for finished in compute(missing) if missing else ():
            known |= finished
            unsaved |= finished
            advance(len(finished))
            if cache and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                cache.put(unsaved)
                unsaved, saved_at = {}, time.monotonic()
    finally:
        if cache and unsaved:
            cache.put(unsaved)
    return [known[key] for key in keys]
