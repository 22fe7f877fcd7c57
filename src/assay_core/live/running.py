"""A run that does more than replay: it calls a target, a judge or an embedder, records, or reads the store."""

from contextlib import ExitStack
from copy import copy
from itertools import batched

from assay_core.engine.evaluation import Evaluation
from assay_core.live.cache import Cache
from assay_core.live.enrichment import Enricher
from assay_core.live.incremental import IncrementalJudge
from assay_core.live.recording import Recording
from assay_core.live.trials import Trials
from assay_core.suite.model import Suite

_BATCH = 64


def run_with_providers(evaluation: Evaluation) -> None:
    inputs = evaluation.inputs
    cache = Cache(inputs.options)
    try:
        recording = None
        if inputs.options.record is not None:
            recording = Recording(inputs.options.record, evaluation.judge)
        enricher = Enricher(inputs, cache)
        if inputs.target is not None and inputs.suite is not None:
            _ask_target(evaluation, enricher, recording, inputs.suite)
        else:
            _replay(evaluation, enricher, recording, cache)
    finally:
        cache.store.close()
        evaluation.note(cache.store.notices)
        evaluation.cache_hits = cache.hits
        evaluation.cache_misses = cache.misses


def _ask_target(evaluation: Evaluation, enricher: Enricher, recording: Recording | None, suite: Suite) -> None:
    with ExitStack() as cleanup:
        deck = None
        if evaluation.inputs.options.cassettes is not None:
            from assay_core.live.cassettes.deck import Deck

            deck = Deck(evaluation, cleanup)
        Trials(evaluation, enricher, recording, deck).run(suite)
    evaluation.finish()


def _replay(evaluation: Evaluation, enricher: Enricher, recording: Recording | None, cache: Cache) -> None:
    options = evaluation.inputs.options
    only = set(options.episodes)
    judge = evaluation.judge
    # A live target may answer differently each time, so only a replay is ever skipped.
    if options.incremental and evaluation.inputs.suite is not None:
        judge = IncrementalJudge(judge.settings, cache)
    # Enriching changes an episode, and the caller's own are left as they are.
    for batch in batched(map(copy, evaluation.episodes()), _BATCH, strict=False):
        enricher.enrich([(episode, judge.tests_of(episode)) for episode in batch if not only or episode.id in only])
        for episode in batch:
            if recording is not None:
                recording.add(episode)
            evaluation.collect(judge.examine(episode, evaluation.seen))
    untried = list(evaluation.untried())
    enricher.enrich([(episode, [test]) for _, episode, test in untried])
    for judged, episode, test in untried:
        judged.trials[test.id] = judge.trial(test, episode)
    evaluation.finish()
    if recording is not None:
        recording.write_replayed(is_partial=bool(options.shard) or options.selects_tests)
