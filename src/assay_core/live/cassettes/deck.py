"""The cassettes of one run: a `Take` for each trial, and a file for each test."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from threading import Lock

from attrs import evolve

from assay_core.engine.evaluation import Evaluation
from assay_core.live.cassettes.apis import variables_for
from assay_core.live.cassettes.bypass import models_closed
from assay_core.live.cassettes.episodes import episode_of
from assay_core.live.cassettes.exchanges import Track
from assay_core.live.cassettes.files import cassette_path, read_cassette, write_cassette
from assay_core.live.cassettes.playing import Player
from assay_core.live.cassettes.staleness import Staleness
from assay_core.live.cassettes.updating import Recorder
from assay_core.live.cassettes.upstream import Upstream
from assay_core.live.cassettes.wiring import ForCommands, ForFunctions, Wiring
from assay_core.live.enrichment import questions_of
from assay_core.model.episode import Episode
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.marks import Failure, typed_marks
from assay_core.parsing.regex import Pattern
from assay_core.safety.diagnostics import AssayError
from assay_core.suite.model import Test
from assay_core.traces.reader import Formats

_ANSWERS = ("judge", "embeddings")
_NO_REQUEST = (
    "the agent sent the cassette no request: it has a URL in its code or its .env, answers from a cache, "
    "or built its client before Assay set the base URL"
)


class Take:
    """One trial, over any number of calls of the target."""

    def __init__(self, test: Test, number: int, player: Player, formats: Formats) -> None:
        self.test = test
        self.number = number
        self.player = player
        self._formats = formats
        self._read = 0

    def episode(self, returned: Episode) -> Episode:
        """Of the traffic since the last call. `returned` is what the target gave back, with the prompt."""
        self.player.wait()
        heard = self.player.heard
        episode = episode_of(heard, self._read, returned=returned, formats=self._formats)
        self._read = len(heard)
        if self.player.replayed:
            # The model's time is not in it, so a limit on it could not fail.
            episode.duration = None
        return episode


class Deck:
    """Open it before the target is imported. `is_serial` says that trials must not overlap."""

    def __init__(self, evaluation: Evaluation, cleanup: ExitStack) -> None:
        inputs = evaluation.inputs
        options = inputs.options
        assert options.cassettes is not None
        self._evaluation = evaluation
        self._options = options
        self._patterns = _patterns(options.cassette_ignore)
        # Agents change directory.
        folder = Path(options.cassettes).absolute()
        tests = [test for test in inputs.selected if test.checks]
        self._paths = {test.id: cassette_path(folder, test.id) for test in tests}
        self._tracks = {test.id: read_cassette(self._paths[test.id]) for test in tests}
        self._staleness = Staleness(evaluation.judge.hider, evaluation.plan.command)
        self._lock = Lock()
        self._recorded: dict[str, dict[int, Track]] = {test.id: {} for test in tests}
        self._is_stopped = False
        self.is_serial = not options.target_command
        if self.is_serial:
            cleanup.enter_context(ForFunctions.turn())
        self._environment = dict(os.environ)
        self._wiring: Wiring = (
            ForFunctions(cleanup, keep_keys=options.update) if self.is_serial else ForCommands(cleanup)
        )
        cleanup.callback(lambda: evaluation.note(self._staleness.findings()))

    def objection(self, test: Test, number: int) -> Unmeasured | None:
        """Why this trial is not to be run at all."""
        if self._is_stopped:
            message = "not run: an earlier call ran out of time, and its requests would be taken for this test's"
            return Unmeasured(message, code="E_TIMEOUT")
        if not self._options.update and not self._track(test, number).exchanges:
            with self._lock:
                return self._staleness.unrecorded(test.id, self._paths[test.id])
        return None

    @contextmanager
    def take(self, test: Test, number: int) -> Iterator[Take]:
        """Within this, the server answers for this trial. Trials count from 1."""
        server = self._wiring.server
        token = self._wiring.token()
        variables = variables_for(server.url(token), self._environment, keep_keys=self._options.update)
        track = self._track(test, number)
        if self._options.update:
            timeout = self._options.timeout or test.timeout
            upstream = Upstream(self._options.upstream, self._environment, own_port=server.port, timeout=timeout)
            player: Player = Recorder(track, self._patterns, variables, upstream)
        else:
            player = Player(track, self._patterns, variables)
        server.answerers[token] = player
        is_function_replayed = self.is_serial and not self._options.update
        try:
            with models_closed(self._environment, player.fail) if is_function_replayed else nullcontext():
                yield Take(test, number, player, self._evaluation.inputs.extensions.trace_formats)
        finally:
            del server.answerers[token]

    def conclude(self, take: Take, episode: Episode) -> None:
        """Mark the trial's episode with what the judge and embedder once said, or with why it does not count."""
        own_failure = episode.marks.get("error")
        if self.is_serial and own_failure and own_failure["code"] == "E_TIMEOUT":
            self._is_stopped = True
            ForFunctions.retire_address()
        with self._lock:
            self._staleness.ignored(take.player.matcher.ignored)
            fault = self._fault(take, has_failed=own_failure is not None)
        if fault is not None:
            episode.complete = False
            episode.calls = ()
            episode.mark(error=Failure(code=fault.code, message=str(fault)))
        else:
            answers = take.player.track.answers
            episode.mark(**typed_marks({name: answers[name] for name in _ANSWERS if name in answers}))

    def keep(self, take: Take, episode: Episode) -> None:
        """Under `--update`, write a trial that ran to its end. Its episode has been enriched."""
        if not isinstance(take.player, Recorder) or "error" in episode.marks:
            return
        track = take.player.recorded(self._evaluation.inputs.secrets)
        track = evolve(track, answers=_answers(episode, self._evaluation.judge.tests_of(episode)))
        test = take.test
        with self._lock:
            self._recorded[test.id][take.number] = track
            count = self._evaluation.inputs.trials_of(test)
            # `--trials` narrows one run; only the suite says that a trial is no longer wanted.
            if self._options.trials:
                count = max(count, len(self._tracks[test.id]))
            tracks = [self._recorded[test.id].get(n, self._track(test, n)) for n in range(1, count + 1)]
            if tracks != self._tracks[test.id] or track.exchanges is not take.player.track.exchanges:
                write_cassette(self._paths[test.id], test.id, tracks)

    def _track(self, test: Test, number: int) -> Track:
        tracks = self._tracks[test.id]
        return tracks[number - 1] if number <= len(tracks) else Track()

    def _fault(self, take: Take, *, has_failed: bool) -> Unmeasured | None:
        """What the server saw decides, since an agent may catch an error and answer anyway."""
        player = take.player
        # A request that was refused is the cause of whatever the agent sent after it.
        if (failure := player.failure()) is not None and failure.code == "E_CASSETTE_BYPASSED":
            return failure
        mismatch = player.miss()
        if mismatch is None:
            if has_failed or failure:
                return failure
            if not player.heard:
                return Unmeasured(_NO_REQUEST, code="E_CASSETTE_BYPASSED")
            mismatch = player.left_over()
        if mismatch is None:
            return None
        return self._staleness.mismatched(take.test.id, self._paths[take.test.id], mismatch)


def _patterns(sources: Sequence[str]) -> list[Pattern]:
    try:
        patterns = [Pattern(source) for source in sources]
    except Invalid as error:
        raise AssayError.of("E_INVALID_ARGS", f"`--cassette-ignore`: {error}", fix=error.fix) from None
    for pattern in patterns:
        if pattern.matches_everything:
            message = f"`--cassette-ignore`: `{pattern.source}` matches every text"
            raise AssayError.of("E_INVALID_ARGS", message, fix="match only the text that varies, such as a date")
    return patterns


def _answers(episode: Episode, tests: Sequence[Test]) -> dict[str, object]:
    """Only those that a check still asks for."""
    kept = Episode()
    for question in questions_of(episode, tests):
        if question.is_answered(episode):
            question.store(kept, question.stored(episode))
    return dict(kept.marks)
