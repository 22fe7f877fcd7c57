"""What a run is about to do, and how many calls it may make that cost money."""

import os
from collections import Counter

from assay_core.engine.command_line import command_for, settings_digest
from assay_core.engine.inputs import Inputs
from assay_core.model.run import Input, Plan
from assay_core.safety.files import display_path, source_hash
from assay_core.safety.limits import JSON_RECORD_BYTES
from assay_core.traces.sources import STDIN


def plan_of(inputs: Inputs) -> Plan:
    options = inputs.options
    policy = inputs.policy
    name = inputs.suite.name if inputs.suite else policy and policy.name
    patterns = [display_path(path) for path in inputs.trace_paths() if _is_pattern(path)]
    return Plan(
        suite=name or "assay",
        inputs=tuple(Input(path, role, _digest(path, inputs)) for path, role in inputs.files.items()),
        tests=tuple([test.id for test in inputs.selected]),
        rules=tuple([rule.id for rule in policy.rules]) if policy else (),
        max_rates={rule.id: rule.max_rate for rule in policy.rules if rule.max_rate is not None} if policy else {},
        only_tests=options.tests,
        only_episodes=options.episodes,
        only_tags=options.tags,
        shard=options.shard,
        strict=options.strict,
        live=inputs.target is not None,
        needs_calls=policy is not None and not options.allow_no_calls,
        command=() if STDIN in inputs.files else command_for(options, "run"),
        settings=settings_digest(options),
        trace_patterns=tuple(patterns),
        calls={} if inputs.errors else _planned_calls(inputs),
    )


def _is_pattern(path: str) -> bool:
    """Whether the path may stand for other files tomorrow: a folder or a glob."""
    return path != "-" and (os.path.isdir(path) or not os.path.exists(path))


def _digest(path: str, inputs: Inputs) -> str | None:
    # Refusing a huge file must not take the time of reading it.
    is_refused = inputs.errors and os.path.isfile(path) and os.path.getsize(path) > JSON_RECORD_BYTES
    return None if is_refused else source_hash(path)


def _planned_calls(inputs: Inputs) -> dict[str, int]:
    """The most calls of each provider, without an SDK's own retries. What is cached is not asked again."""
    options = inputs.options
    if not options.may_call_models:
        return {}
    each_check = Counter[str]()
    if options.judge:
        each_check["judge"] = inputs.judge_samples
    if options.embedder:
        each_check["embedder"] = 1
    is_live = inputs.target is not None
    calls = Counter[str]()
    for test in inputs.selected if is_live or each_check else ():
        episodes = 1
        if is_live and test.checks:
            episodes = inputs.trials_of(test) * (1 + options.rerun_failures)
            calls["target"] += episodes
        for bound in test.checks:
            if bound.asks_questions:
                provider = bound.extras.provider
                calls[provider] += episodes * each_check[provider]
    return dict(+calls)
