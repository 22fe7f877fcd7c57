"""The options of a run. They are declared here, and nowhere else."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from attrs import field, frozen

from assay_core.model.providers import ProviderOptions
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.credentials.in_data import secrets_in

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from assay_core.model.providers import Embedder, Judge
    from assay_core.policy.loader import PolicyLike
    from assay_core.safety.files import StrPath
    from assay_core.suite.loader import SuiteLike
    from assay_core.traces.sources import Traces


DEFAULT_DB = ".assay/store.db"

QuarantineMode = Literal["off", "warn", "strict"]
# By name: a path, None for the reporter's default, a mapping of `output` and options, or a list of these.
Reporters = Mapping[str, Any] | Sequence[str]


def as_names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """One string is a list of one, never a list of letters."""
    return (given,) if isinstance(given, str) else tuple(given or ())


def _as_shard(given: tuple[int, int] | str | None) -> tuple[int, int] | None:
    if not isinstance(given, str):
        return given
    index, _, count = given.partition("/")
    return (int(index), int(count)) if index.isdecimal() and count.isdecimal() else (0, 0)


@frozen(kw_only=True, eq=False, repr=False, slots=False)
class Options:
    """What `evaluate` takes. docs/library.md says what each means."""

    suite: SuiteLike | None = field(default=None, kw_only=False)
    traces: Traces | None = None
    policy: PolicyLike | None = None
    reporters: Reporters | None = None
    plugins: Sequence[object] = ()
    autoload: bool = True
    trace_format: str | None = None
    tests: tuple[str, ...] = field(default=(), converter=as_names)
    episodes: tuple[str, ...] = field(default=(), converter=as_names)
    tags: tuple[str, ...] = field(default=(), converter=as_names)
    shard: tuple[int, int] | None = field(default=None, converter=_as_shard)
    strict: bool = False
    allow_no_calls: bool = False
    allow_ineffective_assertions: bool = False
    deny_deprecations: bool = False
    redact_prompts: bool = False
    quarantine_mode: QuarantineMode = "warn"
    baseline: StrPath | None = None
    export_baseline: StrPath | None = None
    target: Callable[..., Any] | str | Sequence[str] | None = None
    cassettes: StrPath | None = None
    update: bool = False
    upstream: str | None = None
    cassette_ignore: tuple[str, ...] = field(default=(), converter=as_names)
    record: StrPath | None = None
    replay_strict: bool = False
    allow_suite_model: bool = True
    trials: int | None = None
    rerun_failures: int = 0
    concurrency: int | None = None
    timeout: float | None = None
    embedder: Embedder | str | None = None
    judge: Judge | str | None = None
    judge_samples: int | None = None
    provider_options: ProviderOptions | None = None
    db: StrPath | None = None
    incremental: bool = False
    refresh_cache: bool = False
    executor: Executor | None = None

    @property
    def selects_tests(self) -> bool:
        return bool(self.tests or self.tags)

    @property
    def uses_providers(self) -> bool:
        """Whether the run does more than replay: it calls something, records, or reads the store."""
        return bool(self.target or self.judge or self.embedder or self.record or self.incremental)

    @property
    def runs_user_code(self) -> bool:
        """Plugins aside: a target or a provider, an executor, or an iterator that yields the traces."""
        return self.uses_providers or self.executor is not None or isinstance(self.traces, Iterator)

    @property
    def may_call_models(self) -> bool:
        return not self.replay_strict and (self.cassettes is None or self.update)

    @property
    def plugin_sources(self) -> list[str]:
        """The plugins that were given by the name of their module or file."""
        return [os.fspath(plugin) for plugin in self.plugins if isinstance(plugin, str | os.PathLike)]

    @property
    def target_command(self) -> list[str]:
        """The words of the target, if that is a program."""
        return list(map(str, self.target)) if isinstance(self.target, list | tuple) else []

    def secrets(self) -> set[str]:
        """The credentials in the target's command and the providers' options, which a target may well repeat."""
        return secrets_in([self.target_command, dict(self.provider_options or {})])

    def objections(self) -> Iterator[str]:
        """Why these options are wrong, or cannot go together."""
        yield from self._wrong_pairs()
        yield from self._wrong_for_cassettes()
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            yield "a shard is I/N, with I from 1 to N"
        if any(n is not None and n <= 0 for n in (self.trials, self.concurrency, self.judge_samples, self.timeout)):
            yield "trials, concurrency, judge samples and the timeout must be above 0"
        if self.rerun_failures < 0:
            yield "`--rerun-failures` cannot be negative"
        if self.quarantine_mode not in get_args(QuarantineMode):
            yield "the quarantine mode is off, warn or strict"
        known = ProviderOptions.__optional_keys__
        for key in sorted((self.provider_options or {}).keys() - known):
            yield f"`{key}` is not a key of `provider_options`; {did_you_mean(key, sorted(known))}"

    def _wrong_pairs(self) -> Iterator[str]:
        has_target = self.target is not None
        if self.suite is None and self.policy is None:
            yield "there is nothing to check against: give a suite, a policy or both"
        if self.baseline and self.export_baseline:
            yield "`--baseline` and `--export-baseline` cannot be used together"
        if self.export_baseline and (self.selects_tests or self.episodes or self.shard):
            yield "a baseline is exported from a whole run, without filters or shards"
        if (self.baseline or self.export_baseline) and self.suite is None:
            yield "a baseline holds the scores of a suite, and there is none"
        if has_target and self.traces is not None:
            yield "give traces or a target, not both"
        if has_target and self.suite is None:
            yield "a target needs a suite to take its prompts from"
        if has_target and self.replay_strict and (self.cassettes is None or self.update):
            yield "`--replay-strict` forbids a live target"
        if has_target and self.episodes:
            yield "`--episode` selects from traces; a live run has none"
        if self.executor and self.uses_providers:
            yield "workers only replay: no target, judge, embedder, recording or `--incremental`"

    def _wrong_for_cassettes(self) -> Iterator[str]:
        if self.cassettes is None:
            if self.update or self.upstream or self.cassette_ignore:
                yield "`--update`, `--upstream` and `--cassette-ignore` need `--cassettes`"
            return
        if not os.fspath(self.cassettes) or os.path.isfile(self.cassettes):
            yield "`--cassettes` names a folder"
        if self.target is None:
            yield "cassettes hold the model's replies to an agent: name it with `--target` or `--target-cmd`"
        if self.rerun_failures:
            yield "`--rerun-failures` cannot go with cassettes, which give the same replies again"
