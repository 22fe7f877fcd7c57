"""Computing the embeddings and verdicts that an episode lacks, and storing them in it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock, Semaphore
from typing import Any

from assay_core.checks.graded import WantedVectors, WantedVerdict, note_failure
from assay_core.engine.cache import Cache, cache_key
from assay_core.engine.calling import call_with_timeout, in_background
from assay_core.engine.inputs import Inputs
from assay_core.engine.spending import judge_samples
from assay_core.model.credentials.in_data import credentials_in
from assay_core.model.credentials.values import Certainty, is_ordinary
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError, Unmeasured
from assay_core.model.masking import Hidden, mask
from assay_core.providers.protocols import Embedder, Judge, JudgeRequest, Vote
from assay_core.suite.model import Test


class Enricher:
    def __init__(self, inputs: Inputs, cache: Cache) -> None:
        assert inputs.suite is not None
        request, settings, options = (inputs.request, inputs.suite.settings, inputs.request.provider_options or {})
        self._cache, self._cached = cache, settings.cache
        self._timeout = request.timeout or settings.timeout_seconds
        self._samples = judge_samples(request, inputs.suite)
        self._threads = request.concurrency or settings.parallel
        self._embedding = Lock()
        self._secrets = inputs.secrets
        self._embedder: Embedder | None = request.embedder
        self._judge: Judge | None = request.judge
        self._own_embedder = isinstance(request.embedder, str)
        for given, method in (request.embedder, "embed"), (request.judge, "vote"):
            if not (isinstance(given, str | None) or (hasattr(given, method) and hasattr(given, "name"))):
                message = f"{type(given).__name__} needs a `name` and a method `{method}`"
                raise AssayError.of("E_PROVIDER_SETUP", message, fix="see `assay.Judge` and `assay.Embedder`")
        shared: dict[str, Any] = {"base_url": options.get("base_url"), "timeout": self._timeout}
        if isinstance(request.embedder, str):
            from assay_core.providers.embedders import make_embedder

            self._embedder = make_embedder(request.embedder, model=options.get("embedding_model"), **shared)
        if isinstance(request.judge, str):
            from assay_core.providers.judges import make_judge

            self._judge = make_judge(
                request.judge,
                model=options.get("judge_model"),
                temperature=options.get("judge_temperature"),
                max_tokens=options.get("judge_max_tokens") or 800,
                api_key=options.get("judge_api_key"),
                **shared,
            )

    def enrich(self, batch: Iterable[tuple[Episode, Sequence[Test]]]) -> None:
        """Give each episode what its tests want. A failure is stored instead, for the check to report."""
        wanted: list[tuple[Episode, Any]] = []
        for episode, tests in batch:
            for check in (bound.check for test in tests for bound in test.checks if hasattr(bound.check, "wants")):
                with suppress(Unmeasured):
                    wanted.append((episode, check.wants(episode)))
        if self._embedder is not None:
            with self._embedding:
                self._embed(self._embedder, [pair for pair in wanted if isinstance(pair[1], WantedVectors)])
        if self._judge is not None:
            self._judge_all([pair for pair in wanted if isinstance(pair[1], WantedVerdict)])

    def _sendable(self, episode: Episode) -> Callable[[str], str]:
        """No provider is sent a credential. A mere mention of one stays, or the judge would grade another answer."""
        secrets = {found.text for found in credentials_in(episode.contents(), Certainty.LIKELY)} | self._secrets
        hidden = Hidden(secrets=[secret for secret in secrets if not is_ordinary(secret)])
        return partial(hidden.conceal, least=Certainty.LIKELY)

    def _recall(self, kind: str, key: str) -> Any:
        return self._cache.get(kind, key) if self._cached else None

    def _remember(self, kind: str, key: str, value: Any) -> None:
        if self._cached:
            self._cache.store.put(kind, key, value)

    def _embed(self, embedder: Embedder, wanted: list[tuple[Episode, WantedVectors]]) -> None:
        texts = {text: episode for episode, pair in wanted for text in pair}
        vectors = {text: self._recall("embedding", cache_key(embedder.name, text)) for text in texts}
        failure = None
        if missing := [text for text, vector in vectors.items() if vector is None]:
            try:
                embed = partial(embedder.embed, [self._sendable(texts[text])(text) for text in missing])
                # The built-in ones keep their own time, and the local one may have a model to download.
                answer = embed() if self._own_embedder else call_with_timeout(embed, 4 * self._timeout)
                computed = [[float(x) for x in vector] for vector in answer]
                vectors.update(list(zip(missing, computed, strict=True)))
            except Unmeasured as error:
                failure = error
            except (Exception, SystemExit) as error:
                failure = Unmeasured(f"the embedder failed: {error!r}", code="E_PROVIDER_REFUSED")
            for text in missing if failure is None else ():
                if all(x - x == 0 for x in vectors[text]) and any(vectors[text]):
                    self._remember("embedding", cache_key(embedder.name, text), vectors[text])
        for episode, pair in wanted:
            if failure is not None and None in (vectors[pair.response], vectors[pair.reference]):
                note_failure(episode, pair.key, failure)
            else:
                pair.store(episode, embedder.name, vectors[pair.response], vectors[pair.reference])

    def _judge_all(self, wanted: list[tuple[Episode, WantedVerdict]]) -> None:
        distinct = {question: episode for episode, question in wanted}
        slots = Semaphore(self._threads)

        def ask(question: WantedVerdict) -> dict[str, Any] | Unmeasured:
            try:
                return self._verdict(question, distinct[question])
            finally:
                slots.release()

        asked = {}
        for question in distinct:
            slots.acquire()
            asked[question] = in_background(partial(ask, question))
        for episode, question in wanted:
            if isinstance(verdict := asked[question].result(), Unmeasured):
                note_failure(episode, question.key, verdict)
            else:
                question.store(episode, verdict)

    def _verdict(self, wanted: WantedVerdict, episode: Episode) -> dict[str, Any] | Unmeasured:
        judge = self._judge
        assert judge is not None
        key = cache_key(judge.name, self._samples, *wanted)
        if (known := self._recall("verdict", key)) is not None:
            return dict(known)
        sendable = self._sendable(episode)
        question = JudgeRequest(
            wanted.criteria,
            wanted.prompt and sendable(wanted.prompt),
            sendable(wanted.response),
            tuple(map(sendable, wanted.context)),
        )
        try:
            # An SDK tries three times, each within the timeout.
            votes = [call_with_timeout(lambda: judge.vote(question), 4 * self._timeout) for _ in range(self._samples)]
            if not all(
                isinstance(vote, Vote) and (vote.passed is None or isinstance(vote.passed, bool)) for vote in votes
            ):
                raise TypeError("a judge returns `Vote(passed, rationale)`")
        except Unmeasured as error:
            return error
        except (Exception, SystemExit) as error:
            return Unmeasured(f"the judge failed: {error!r}", code="E_JUDGE_UNAVAILABLE")
        self._remember("verdict", key, verdict := _tally(votes, judge.name))
        return verdict


def _tally(votes: list[Vote], judge: str) -> dict[str, Any]:
    """The score is the share of samples that pass. With no clear majority, the judge abstains."""
    passing, failing = (sum(vote.passed is side for vote in votes) / len(votes) for side in (True, False))
    side = True if passing > 0.6 else False if failing > 0.6 else None
    # Short of full marks, it is the dissent that says what to fix.
    telling = next((vote for vote in votes if vote.passed is not True), votes[0])
    return {
        "passed": side is True,
        "score": passing,
        "verdict": {True: "Pass", False: "Fail", None: "Abstain"}[side],
        "rationale": mask(str(telling.rationale)),
        "samples": [vote.passed for vote in votes],
        "judge": judge,
    }
