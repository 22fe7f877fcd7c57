"""A sample of Inspect's. Its `messages` are the conversation, and its `events` hold the calls that those lack."""

from collections import Counter
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.agents.inspect_events import Action, Call, actions_of, calls_in
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.results import unwrap

_MEDIA = ("image", "audio", "video", "document", "data")
_RESULT_BLOCKS = ("text", "reasoning", *_MEDIA)
_HANDOFF = "transfer_to_"
_ATTACHMENT = ("attachment://", "tc://")


class Sample:
    def __init__(self, sample: dict[str, Any], place: Location) -> None:
        self._sample = sample
        self._place = place
        self._conversation = EpisodeBuilder()
        self._in_events: set[Call] = set()
        self._from_events: set[str | None] = set()
        self._handed_to: str | None = None

    def episode(self, log: dict[str, Any]) -> Episode:
        sample = self._sample
        conversation = self._conversation
        self._read(self._resolved(sample.get("messages") or []))
        output = sample.get("output") or {}
        conversation.model = output.get("model") or None
        for choice in (output.get("choices") or [])[:1]:
            conversation.stopped(choice.get("stop_reason"))
        if sample.get("error") or sample.get("limit") or output.get("error") or not sample.get("messages"):
            conversation.complete = False
        if log.get("status", "success") != "success":
            conversation.warn(f"the eval has the status `{log['status']}`, so samples may be missing", self._place)
        for usage in (sample.get("model_usage") or {}).values():
            cached = (usage.get("input_tokens_cache_read") or 0) + (usage.get("input_tokens_cache_write") or 0)
            conversation.count(usage.get("input_tokens", 0) + cached, usage.get("output_tokens"))
        meta: dict[str, Any] = {key: sample[key] for key in ("epoch", "target", "scores", "metadata") if key in sample}
        meta["task_id"] = sample["id"]
        meta["task"] = (log.get("eval") or {}).get("task")
        episode = conversation.episode(f"{sample['id']}-{sample.get('epoch', 1)}", meta, self._place)
        episode.duration = sample.get("total_time")
        return episode

    def _resolved(self, value: Any) -> Any:
        """Long texts are kept once, among the sample's attachments."""
        if type(value) is dict:
            return {key: self._resolved(item) for key, item in value.items()}
        if type(value) is list:
            return [self._resolved(item) for item in value]
        if type(value) is str and value.startswith(_ATTACHMENT):
            return (self._sample.get("attachments") or {}).get(value.partition("://")[2], value)
        return value

    def _read(self, messages: list[dict[str, Any]]) -> None:
        """Read the messages, and what only the events have before the reply that came next."""
        unmatched = Counter(call for message in messages for call in calls_in(message))
        holders = {call: index for index, message in reversed([*enumerate(messages)]) for call in calls_in(message)}
        agents: dict[int, str | None] = {}
        after: dict[int, list[Action]] = {}
        position = -1
        for action in actions_of(self._sample, self._place, self._conversation):
            self._in_events.update(action.calls)
            if action.calls and Counter(action.calls) <= unmatched:
                unmatched -= Counter(action.calls)
                position = max(position, holders[action.calls[0]])
                agents[holders[action.calls[0]]] = action.agent
            else:
                after.setdefault(position, []).append(action)
        due = after.get(-1, [])
        for index, message in enumerate(messages):
            if message["role"] == "assistant":
                self._add_actions(due)
                due = []
            self._conversation.agent = agents.get(index) or self._handed_over(message)
            self._message(message, self._place.child("messages", index))
            due += after.get(index, [])
        self._add_actions(due)

    def _handed_over(self, message: dict[str, Any]) -> str | None:
        """The agent whose message this is. After a handoff, Inspect retells its results in the user's role."""
        tool = message.get("function") or ""
        if tool.startswith(_HANDOFF) and not message.get("error"):
            self._handed_to = tool.removeprefix(_HANDOFF)
        elif message["role"] == "assistant" and f"[{self._handed_to}]" not in str(message.get("content")):
            self._handed_to = None
        return self._handed_to

    def _add_actions(self, actions: list[Action]) -> None:
        conversation = self._conversation
        answer = conversation.response
        for action in actions:
            conversation.agent = action.agent
            part = self._resolved(action.part)
            before = len(conversation.calls)
            if "role" in part:
                self._message(part, action.place)
            elif action.calls:
                conversation.end_reply()
                conversation.call(part["function"], part.get("arguments"), part.get("id"), action.place)
            self._from_events.update(call.id for call in conversation.calls[before:])
            ends_call = "role" not in part and not part.get("pending")
            if ends_call and identifier(part, "id") in self._from_events:
                self._from_events.remove(identifier(part, "id"))
                self._check_blocks(part.get("result"), action.place)
                self._result(part.get("id"), part.get("result"), part.get("error") or part.get("failed"))
        conversation.agent = None
        conversation.response = answer

    def _message(self, message: dict[str, Any], place: Location) -> None:
        conversation = self._conversation
        role = message["role"]
        conversation.end_reply()
        if role == "tool":
            self._check_blocks(message.get("content"), place)
            self._result(message.get("tool_call_id"), message.get("content"), message.get("error"))
            return
        text = self._text(message.get("content") or "", place)
        if role == "system":
            conversation.system(text)
        elif role == "assistant":
            conversation.say(text)
        elif role != "user":
            conversation.warn(f"a message with the unknown role `{role}` was not read", place)
        elif not message.get("tool_call_id"):
            # A user's message that names calls only carries their images.
            conversation.user(text)
        for item, entry in enumerate(message.get("tool_calls") or ()):
            call = conversation.call(
                entry["function"], entry.get("arguments"), entry.get("id"), place.child("tool_calls"), item
            )
            if entry.get("parse_error"):
                call.args = None
                call.raw_args = entry["parse_error"]

    def _text(self, content: Any, place: Location) -> str:
        """The text after the last call that the provider ran."""
        if type(content) is str:
            return content
        conversation = self._conversation
        texts = []
        for index, block in enumerate(content):
            kind = block.get("type")
            if kind == "text":
                texts.append(block["text"])
            elif kind == "reasoning":
                conversation.think(first_of(block, "summary" if block.get("redacted") else "reasoning") or "")
            elif kind == "tool_use":
                conversation.say("".join(texts))
                texts.clear()
                server = block.get("context") if block.get("tool_type") == "mcp_call" else None
                name = block.get("name") or block.get("tool_type")
                conversation.call(
                    name, block.get("arguments"), block.get("id"), place.child("content"), index, server=server
                )
                conversation.settle(block.get("error") or block.get("result"), bool(block.get("error")))
            elif kind not in _MEDIA:
                conversation.warn(f"a block of the type `{kind}` was not read", place.child("content", index))
        return "".join(texts)

    def _check_blocks(self, result: Any, place: Location) -> None:
        """The result of an agent that is used as a tool is its last message, with the calls that its events show."""
        for block in result if type(result) is list else [result]:
            if type(block) is dict and (block.get("id"), block.get("name")) not in self._in_events:
                flag_unknown_blocks(self._conversation, block, place, known=_RESULT_BLOCKS)

    def _result(self, call_id: Any, content: Any, error: Any) -> None:
        # Inspect gives every failed call an `error`, so one without it succeeded.
        value, failed = unwrap(content, bool(error))
        if type(error) is dict and not value:
            value = error.get("message")
        self._conversation.result(call_id, value, failed)
