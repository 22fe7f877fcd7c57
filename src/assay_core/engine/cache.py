"""The store as a run uses it: costly calls, and the trials that `--incremental` may skip."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from threading import Lock
from typing import Any

from assay_core import __version__
from assay_core.engine.examiner import Trial
from assay_core.engine.inputs import Inputs
from assay_core.engine.request import DEFAULT_DB
from assay_core.model.episode import Episode
from assay_core.model.files import source_hash
from assay_core.parsing.json import dumps
from assay_core.providers.store import Store
from assay_core.suite.model import Test
from assay_core.traces.native import to_record


def cache_key(*parts: Any) -> str:
    return sha256(dumps(parts, keep_nan=True).encode()).hexdigest()


class Cache:
    def __init__(self, inputs: Inputs) -> None:
        request = inputs.request
        # The library writes no file unless it is asked to; the command line always names the store.
        path = request.db or (DEFAULT_DB if request.incremental else ":memory:")
        self.store = Store(":memory:" if path == ":memory:" else os.path.abspath(path))
        self._reads = not request.refresh_cache
        self._lock = Lock()
        self.hits = self.misses = 0

    def get(self, kind: str, key: str) -> Any:
        value = self.store.get(kind, key) if self._reads else None
        with self._lock:
            self.hits, self.misses = self.hits + (value is not None), self.misses + (value is None)
        return value


class Incremental:
    """A fingerprint covers the test, its files and code, the settings, the policy, the episode and Assay."""

    def __init__(self, inputs: Inputs, store: Cache) -> None:
        assert inputs.suite is not None
        self._cache, self._hash = store, cache(source_hash)
        head = inputs.suite.source.without("tests")
        self._shared = cache_key(__version__, head, inputs.policy and inputs.policy.sources)
        self._tests: dict[str, str] = {}

    def recall(self, test: Test, episode: Episode) -> tuple[str, Trial | None]:
        if test.id not in self._tests:
            modules = [getattr(sys.modules.get(type(c.check).__module__), "__file__", None) for c in test.checks]
            files = [file for check in test.checks for file in check.files] + [file for file in modules if file]
            self._tests[test.id] = cache_key(self._shared, test.node, [self._hash(file) for file in files])
        fingerprint = cache_key(self._tests[test.id], to_record(episode))
        earlier = self._cache.get("pass", fingerprint)
        if earlier is None:
            return fingerprint, None
        return fingerprint, Trial((), earlier["scores"], earlier["unexercised"], 0.0, fingerprint, skipped=True)

    def passed(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.fingerprint and not trial.skipped and trial.passed:
                self._cache.store.put(
                    "pass", trial.fingerprint, {"scores": trial.scores, "unexercised": list(trial.unexercised)}
                )
