"""The target of a live run, asked one prompt at a time. Whatever it does, an episode comes back."""

import asyncio
import inspect
import os
from annotationlib import Format
from collections.abc import Callable
from copy import copy
from functools import wraps
from time import perf_counter
from typing import TYPE_CHECKING, Any

from attrs import evolve

from assay_core.engine.inputs import Inputs
from assay_core.live import calling
from assay_core.model.episode import Episode, Message, Turn
from assay_core.model.errors import Unmeasured
from assay_core.model.marks import Failure
from assay_core.model.providers import TargetRequest
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.masking import Hidden
from assay_core.suite.model import Test
from assay_core.traces.objects import as_json_data
from assay_core.traces.reader import EpisodeReader
from assay_core.traces.sources import InMemory, find_sources

if TYPE_CHECKING:
    from assay_core.live.cassettes.deck import Take


def _resolve(inputs: Inputs, timeout: float) -> Callable[..., Any]:
    target = inputs.target
    if callable(target):
        return target
    from assay_core.live import targets

    if not isinstance(target, str):
        return targets.command_target(inputs.options.target_command, timeout=timeout)
    prefix, colon, name = target.partition(":")
    if not colon or prefix not in inputs.extensions.targets:
        return targets.import_target(target)
    request = TargetRequest(name, (inputs.options.provider_options or {}).get("base_url"), timeout)
    if request.base_url and inputs.options.cassettes is not None:
        message = f"with `--base-url`, `{target}` would go past the cassettes"
        raise AssayError.of("E_INVALID_ARGS", message, fix="give the model's address with `--upstream`")
    try:
        return inputs.extensions.targets[prefix](request)  # type: ignore[no-any-return]
    except AssayError:
        raise
    except Exception as error:
        raise AssayError.of("E_PROVIDER_SETUP", f"the target `{target}` cannot be set up: {error!r}") from error


def _prompt_first(target: Callable[..., Any]) -> Callable[..., Any]:
    """The target, taking the prompt by position even if, like AutoGen's `run`, it takes only keywords."""
    try:
        first, *_ = inspect.signature(target, annotation_format=Format.FORWARDREF).parameters.values()
    except TypeError, ValueError:
        return target
    if first.kind is not first.KEYWORD_ONLY:
        return target
    return wraps(target)(lambda prompt, **extras: target(**{first.name: prompt}, **extras))


class Agent:
    def __init__(self, inputs: Inputs, timeout: float) -> None:
        self._target = _prompt_first(_resolve(inputs, timeout))
        self._options = inputs.options
        self._formats = inputs.extensions.trace_formats
        self._hidden = Hidden(secrets=inputs.secrets)
        try:
            # Its annotations may name what only a type checker imports.
            self._takes = set(inspect.signature(self._target, annotation_format=Format.FORWARDREF).parameters)
        except TypeError, ValueError:
            self._takes = set()
        # What a `partial` has bound stays: to the OpenAI Agents SDK, `context` is the application's own.
        self._takes -= set(getattr(self._target, "keywords", ()))

    def ask(self, test: Test, name: str, take: Take | None = None) -> Episode:
        """The episode has this name for its id, and no place in any file. With a take, it is that of the traffic."""
        try:
            return self._named(self._answer(test, take), test, name)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return self.failed(test, name, error)

    def failed(self, test: Test, name: str, error: BaseException) -> Episode:
        episode = Episode(complete=False)
        episode.mark(error=self._failure(error))
        return self._named(episode, test, name)

    def _named(self, episode: Episode, test: Test, name: str) -> Episode:
        episode.id = name
        episode.prompt = test.prompt
        episode.location = None
        episode.calls = [evolve(call, place=None) for call in episode.calls]
        episode.meta = episode.meta | {"test_id": test.id}
        episode.mark(live=True)
        return episode

    def _answer(self, test: Test, take: Take | None) -> Episode:
        offered: dict[str, Any] = {"context": test.context, "test_id": test.id}
        extras = {key: value for key, value in offered.items() if key in self._takes}
        if take is not None and self._options.target_command:
            extras["variables"] = take.player.variables
        timeout = self._options.timeout or test.timeout
        started = perf_counter()
        reply = calling.call_with_timeout(lambda: self._target(test.prompt, **extras), timeout)
        episode = self._episode(reply) if take is None else self._trace_or_answer(reply)
        if episode.duration is None:
            episode.duration = round(perf_counter() - started, 4)
        if episode.recorded_messages and not episode.user_turns and test.prompt is not None:
            episode.recorded_messages = [Message("user", test.prompt), *episode.recorded_messages]
            episode.user_turns = [Turn(test.prompt)]
        episode.prompt = test.prompt
        return episode if take is None else take.episode(episode)

    def _failure(self, error: BaseException) -> Failure:
        if not isinstance(error, Unmeasured):
            why = error.findings[0].message if isinstance(error, AssayError) else repr(error)
            error = Unmeasured(f"the target failed: {why}", code="E_TARGET_FAILED")
        return Failure(code=error.code, message=self._hidden.conceal(str(error)))

    def _trace_or_answer(self, reply: Any) -> Episode:
        """With the calls known from the traffic, JSON that is no trace is the agent's answer."""
        try:
            return self._episode(reply)
        except AssayError, Unmeasured:
            if isinstance(reply, bytes):
                return self._episode(reply.decode().strip())
            if reply is None or isinstance(reply, os.PathLike):
                raise
            return self._episode(dumps(as_json_data(reply)))

    def _episode(self, reply: Any) -> Episode:
        if isinstance(reply, bytes):
            reply = _parse_output(reply)
        if reply is None:
            raise Unmeasured("the target returned nothing", code="E_TARGET_FAILED")
        if isinstance(reply, str):
            episode = Episode(response=reply)
            episode.mark(text_only=True)
            return episode
        # Text that a target returns is never taken for a path.
        if isinstance(reply, os.PathLike):
            sources = find_sources(reply)
        else:
            sources = [reply if isinstance(reply, InMemory) else InMemory([reply])]
        reader = EpisodeReader(self._formats, self._options.trace_format)
        episodes = list(reader.read_all(sources))
        if len(episodes) != 1:
            raise Unmeasured(f"the target returned {len(episodes)} episodes for one prompt", code="E_TARGET_FAILED")
        return copy(episodes[0])


def _parse_output(output: bytes) -> Any:
    """A command's output: JSON, JSONL, or plain text that cannot be a broken trace."""
    lines = [line for line in output.split(b"\n") if line.strip()]
    if not any(line.lstrip(b"\xef\xbb\xbf \t")[:1] in (b"{", b"[") for line in lines):
        return output.decode().strip() or None
    try:
        return parse_json(output)
    except JsonError:
        pass
    try:
        return InMemory([parse_json(line) for line in lines])
    except JsonError as error:
        message = f"the command's output is not a JSON trace: {error}; write logs to standard error"
        raise Unmeasured(message, code="E_TARGET_FAILED") from None
