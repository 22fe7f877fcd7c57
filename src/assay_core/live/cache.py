"""The store as a run uses it."""

import os
from hashlib import sha256
from threading import Lock
from typing import Any

from assay_core.engine.options import DEFAULT_DB, Options
from assay_core.live.store import Store
from assay_core.parsing.json import dumps


def cache_key(*parts: Any) -> str:
    return sha256(dumps(parts, keep_nan=True).encode()).hexdigest()


class Cache:
    def __init__(self, options: Options) -> None:
        # The library writes no file unless it is asked to; the command line always names the store.
        path = options.db or (DEFAULT_DB if options.incremental else ":memory:")
        self.store = Store(":memory:" if path == ":memory:" else os.path.abspath(path))
        self._reads = not options.refresh_cache
        self._lock = Lock()
        self.hits = self.misses = 0

    def get(self, kind: str, key: str) -> Any:
        value = self.store.get(kind, key) if self._reads else None
        with self._lock:
            if value is None:
                self.misses += 1
            else:
                self.hits += 1
        return value
