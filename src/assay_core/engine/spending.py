"""How many calls a run may make that cost money."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from assay_core.engine.request import Request

if TYPE_CHECKING:
    from assay_core.suite.model import Suite, Test


def judge_samples(request: Request, suite: Suite) -> int:
    return request.judge_samples or (suite.settings.judge or {}).get("samples") or 3


def planned_calls(request: Request, suite: Suite, tests: Sequence[Test], *, live: bool) -> dict[str, int]:
    """The most calls of each provider, without an SDK's own retries. What is cached is not asked again."""
    each_check = Counter[str]()
    if request.judge and not request.replay_strict:
        each_check["judge"] = judge_samples(request, suite)
    if request.embedder and not request.replay_strict:
        each_check["embedder"] = 1
    calls = Counter[str]()
    for test in tests if live or each_check else ():
        episodes = 1
        if live and test.checks:
            episodes = (request.trials or test.trials or 1) * (1 + request.rerun_failures)
            calls["target"] += episodes
        for bound in test.checks:
            provider = getattr(bound.check, "provider", "")
            calls[provider] += episodes * each_check[provider]
    return dict(+calls)
