"""`--incremental`: a trial that passed before on the same input is not made again."""

import sys
from functools import cache

from assay_core import __version__
from assay_core.engine.judge import EpisodeJudge, JudgeSettings
from assay_core.engine.judged import Trial
from assay_core.live.cache import Cache, cache_key
from assay_core.model.episode import Episode
from assay_core.safety.files import source_hash
from assay_core.suite.model import Test
from assay_core.traces.native.records import to_record


class IncrementalJudge(EpisodeJudge):
    """A fingerprint covers the test, its files and code, the settings, the policy, the episode and Assay."""

    def __init__(self, settings: JudgeSettings, store: Cache) -> None:
        super().__init__(settings)
        assert settings.suite is not None
        self._cache = store
        self._hash = cache(source_hash)
        head = {key: value for key, value in settings.suite.source.items() if key != "tests"}
        self._shared = cache_key(__version__, head, settings.policy and settings.policy.sources)
        self._tests: dict[str, str] = {}

    def trial(self, test: Test, episode: Episode | None) -> Trial:
        if episode is None:
            return super().trial(test, episode)
        fingerprint = cache_key(self._key_of(test), to_record(episode))
        earlier = self._cache.get("pass", fingerprint)
        if earlier is not None:
            return Trial((), earlier["scores"], earlier["unexercised"], fingerprint=fingerprint, skipped=True)
        trial = super().trial(test, episode)
        trial.fingerprint = fingerprint
        if all(draft.kind == "notice" for draft in trial.drafts):
            self._cache.store.put("pass", fingerprint, {"scores": trial.scores, "unexercised": list(trial.unexercised)})
        return trial

    def _key_of(self, test: Test) -> str:
        if test.id not in self._tests:
            classes = [type(bound.check) for bound in test.checks]
            classes += [type(rule) for bound in test.checks for each in bound.extras.policies for rule in each.rules]
            modules = [getattr(sys.modules.get(cls.__module__), "__file__", None) for cls in classes]
            files = [file for bound in test.checks for file in bound.files] + [file for file in modules if file]
            self._tests[test.id] = cache_key(self._shared, test.node, [self._hash(file) for file in files])
        return self._tests[test.id]
