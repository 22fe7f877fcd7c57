"""Computing the embeddings and verdicts that an episode lacks, and storing them in it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock, Semaphore
from typing import Any

from assay_core.checks.questions import EmbedderQuestion, JudgeQuestion, Question, Vectors, note_failure
from assay_core.engine.inputs import Inputs
from assay_core.engine.options import Options
from assay_core.live.cache import Cache, cache_key
from assay_core.live.calling import call_with_timeout, in_background
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.providers import Embedder, Judge, JudgeRequest, Vote
from assay_core.safety.credentials.in_data import credentials_in
from assay_core.safety.credentials.values import Certainty, is_ordinary
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.masking import Hidden, mask
from assay_core.suite.model import Test
from assay_core.suite.sections import Settings


def _providers(options: Options, timeout: float) -> tuple[Embedder | None, Judge | None]:
    embedder = options.embedder
    judge = options.judge
    for given, method in (embedder, "embed"), (judge, "vote"):
        if not (isinstance(given, str | None) or (hasattr(given, method) and hasattr(given, "name"))):
            message = f"{type(given).__name__} needs a `name` and a method `{method}`"
            raise AssayError.of("E_PROVIDER_SETUP", message, fix="see `assay.Judge` and `assay.Embedder`")
    settings = options.provider_options or {}
    base_url = settings.get("base_url")
    if isinstance(embedder, str):
        from assay_core.live.embedders import make_embedder

        embedder = make_embedder(embedder, model=settings.get("embedding_model"), base_url=base_url, timeout=timeout)
    if isinstance(judge, str):
        from assay_core.live.judges import make_judge

        judge = make_judge(
            judge,
            model=settings.get("judge_model"),
            temperature=settings.get("judge_temperature"),
            max_tokens=settings.get("judge_max_tokens") or 800,
            api_key=settings.get("judge_api_key"),
            base_url=base_url,
            timeout=timeout,
        )
    return embedder, judge


def questions_of(episode: Episode, tests: Iterable[Test]) -> Iterator[Question]:
    for bound in (bound for test in tests for bound in test.checks if bound.asks_questions):
        # The check meets the same fault again when it runs, and reports it.
        with suppress(Exception):
            yield from list(bound.extras.questions(bound.view_of(episode)))


class Enricher:
    def __init__(self, inputs: Inputs, cache: Cache) -> None:
        options = inputs.options
        settings = inputs.suite.settings if inputs.suite else Settings()
        self._cache = cache
        self._cached = settings.cache
        self._timeout = options.timeout or settings.timeout_seconds
        self._samples = inputs.judge_samples
        self._threads = options.concurrency or settings.parallel
        self._embedding = Lock()
        self._secrets = inputs.secrets
        self._own_embedder = isinstance(options.embedder, str)
        may_call = inputs.suite is not None and options.may_call_models
        self._embedder, self._judge = _providers(options, self._timeout) if may_call else (None, None)

    def enrich(self, batch: Iterable[tuple[Episode, Sequence[Test]]]) -> None:
        """Answer what each episode's tests ask. A failure is stored instead, for the check to report."""
        if self._embedder is None and self._judge is None:
            return
        asked = [(episode, question) for episode, tests in batch for question in questions_of(episode, tests)]
        wanted = [(episode, question) for episode, question in asked if not question.is_answered(episode)]
        if self._embedder is not None:
            with self._embedding:
                self._embed(self._embedder, [(e, each) for e, each in wanted if isinstance(each, EmbedderQuestion)])
        if self._judge is not None:
            self._judge_all([(e, each) for e, each in wanted if isinstance(each, JudgeQuestion)])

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

    def _embed(self, embedder: Embedder, wanted: list[tuple[Episode, EmbedderQuestion]]) -> None:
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
                note_failure(episode, pair, failure)
            else:
                pair.store(episode, Vectors(embedder.name, vectors[pair.response], vectors[pair.reference]))

    def _judge_all(self, wanted: list[tuple[Episode, JudgeQuestion]]) -> None:
        distinct = {question: episode for episode, question in wanted}
        slots = Semaphore(self._threads)

        def ask(question: JudgeQuestion) -> dict[str, Any] | Unmeasured:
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
                note_failure(episode, question, verdict)
            else:
                question.store(episode, verdict)

    def _verdict(self, wanted: JudgeQuestion, episode: Episode) -> dict[str, Any] | Unmeasured:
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
    shares = {side: sum(vote.passed is side for vote in votes) / len(votes) for side in (True, False)}
    side = next((side for side, share in shares.items() if share > 0.6), None)
    # Short of full marks, it is the dissent that says what to fix.
    telling = next((vote for vote in votes if vote.passed is not True), votes[0])
    return {
        "passed": side is True,
        "score": shares[True],
        "verdict": {True: "Pass", False: "Fail", None: "Abstain"}[side],
        "rationale": mask(str(telling.rationale)),
        "samples": [vote.passed for vote in votes],
        "judge": judge,
    }
