"""The target of a live run, asked one prompt at a time. Whatever it does, an episode comes back."""

import asyncio
import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Mapping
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
from assay_core.model.turns import joined, part_of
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
        if not test.turns:
            return self._named(self._turn(test, test.prompt or "", None, take), test, name)
        parts: list[Episode] = []
        history: list[dict[str, str]] = []
        for text in test.turns:
            part = self._turn(test, text, [message.copy() for message in history], take)
            parts.append(part)
            if not part.complete:
                break
            history.append({"role": "user", "content": text})
            if part.response is not None:
                history.append({"role": "assistant", "content": part.response})
        return self._named(joined(parts), test, name)

    def _turn(self, test: Test, prompt: str, history: list[dict[str, str]] | None, take: Take | None) -> Episode:
        try:
            return self._answer(test, prompt, history, take)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return self._failed(prompt, error)

    def failed(self, test: Test, name: str, error: BaseException) -> Episode:
        return self._named(self._failed(test.prompt, error), test, name)

    def _failed(self, prompt: str | None, error: BaseException) -> Episode:
        episode = Episode(prompt=prompt, complete=False)
        episode.mark(error=self._failure(error))
        return episode

    def _named(self, episode: Episode, test: Test, name: str) -> Episode:
        episode.id = name
        episode.prompt = test.prompt
        episode.location = None
        episode.calls = [evolve(call, place=None) for call in episode.calls]
        episode.meta = episode.meta | {"test_id": test.id}
        episode.mark(live=True)
        return episode

    def _answer(self, test: Test, prompt: str, history: list[dict[str, str]] | None, take: Take | None) -> Episode:
        offered: dict[str, Any] = {"context": test.context, "test_id": test.id}
        if history is not None or not self._options.target_command:
            offered["history"] = history or []
        extras = {key: value for key, value in offered.items() if key in self._takes}
        if take is not None and self._options.target_command:
            extras["variables"] = take.player.variables
        timeout = self._options.timeout or test.timeout
        started = perf_counter()
        reply = calling.call_with_timeout(lambda: self._target(prompt, **extras), timeout)
        episode = self._episode(reply) if take is None else self._trace_or_answer(reply)
        if history:
            episode = _latest_turn(episode, prompt, history)
        if episode.duration is None:
            episode.duration = round(perf_counter() - started, 4)
        if episode.recorded_messages and not episode.user_turns:
            episode.recorded_messages = [Message("user", prompt), *episode.recorded_messages]
            episode.user_turns = [Turn(prompt)]
        episode.prompt = prompt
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
        episode = copy(episodes[0])
        if _is_only_an_answer(reply, episode):
            episode.mark(text_only=True)
        return episode


def _is_only_an_answer(reply: Any, episode: Episode) -> bool:
    """Showing no call is not making none, unless the reply is a whole conversation or has a place for calls."""
    if episode.calls or isinstance(reply, Episode) or any(each.role == "user" for each in episode.recorded_messages):
        return False
    if not isinstance(reply, Mapping):
        return not (isinstance(reply, InMemory | os.PathLike) and episode.prompt is not None)
    meta = reply.get("meta")
    holders = [reply, meta] if isinstance(meta, Mapping) else [reply]
    lists_calls = any(holder.get(key) is not None for holder in holders for key in ("tool_calls", "calls", "tools"))
    # A message's own `tool_calls` say nothing of the messages before it.
    return "role" in reply or "type" in reply or not lists_calls


def _latest_turn(episode: Episode, prompt: str, history: list[dict[str, str]]) -> Episode:
    """A target may return the whole conversation, of which the earlier turns are known already."""
    turns = episode.turns()
    earlier = sum(message["role"] == "user" for message in history)
    holding = [number for number, turn in enumerate(turns) if prompt.strip() in turn.text]
    if not holding:
        return episode
    return part_of(episode, earlier if earlier in holding else holding[-1])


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
