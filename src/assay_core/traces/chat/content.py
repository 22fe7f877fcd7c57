"""The content of a message. A part of a type that is not listed here may hide calls, and is flagged."""

from collections.abc import Container
from typing import Any

from assay_core.model.location import Location
from assay_core.traces.builder import EpisodeBuilder
from assay_core.traces.chat import blocks
from assay_core.traces.chat.gemini import GEMINI_CALL_READERS, GEMINI_PARTS, GEMINI_STEPS
from assay_core.traces.chat.items import ITEMS, PartReader, open_call, pass_over, settled_call
from assay_core.traces.fields import first_of
from assay_core.traces.shapes import holds_calls

TEXT_TYPES = ("text", "input_text", "output_text")
TYPED_PARTS = ITEMS | blocks.BLOCKS | GEMINI_STEPS
KEYED_PARTS = GEMINI_PARTS | blocks.BEDROCK_BLOCKS
_KEYED_TEXT = ("text", "content", "citationsContent")
_CALL_READERS = frozenset({open_call, settled_call, *blocks.CALL_READERS, *GEMINI_CALL_READERS})


def read_blocks(
    conversation: EpisodeBuilder, content: list[Any], place: Location, repeated: Container[Any] = ()
) -> str | None:
    """Add the calls and results, except calls with a `repeated` id. Returns the text after the last call."""
    texts: list[str] = []
    for index, block in enumerate(content):
        if type(block) is str:
            texts.append(block)
            continue
        if block.get("type") == "non_standard" and type(block.get("value")) is dict:
            block = block["value"]
        if (text := text_of(block)) is not None:
            if block.get("thought"):
                conversation.think(text)
            else:
                texts.append(text)
        for reader, part in _readers(block):
            is_call = reader in _CALL_READERS
            if is_call and repeated and first_of(part, "call_id", "toolUseId", "id") in repeated:
                continue
            if is_call and texts:
                conversation.say("".join(texts))
                texts.clear()
            _read(conversation, reader, part, place, index)
    return "".join(texts) if texts else None


def read_item(conversation: EpisodeBuilder, item: dict[str, Any], place: Location, index: int | None) -> None:
    """Add a typed item or block that stands among the messages."""
    if text := text_of(item):
        conversation.say(text)
    for reader, part in _readers(item):
        _read(conversation, reader, part, place, index)


def text_of(block: dict[str, Any]) -> str | None:
    kind = block.get("type")
    if kind == "output_audio":
        return block.get("transcript")
    if kind is not None and kind not in TEXT_TYPES:
        return None
    if cited := block.get("citationsContent"):
        return "".join(each.get("text") or "" for each in cited.get("content") or ())
    text = first_of(block, "text", "content")
    # The Assistants API keeps the text beside its annotations.
    if type(text) is dict and "annotations" in text:
        text = text.get("value")
    if text is not None and type(text) is not str and kind is not None:
        raise TypeError("the `text` of a block must be text")
    return text if type(text) is str else None


def _readers(block: dict[str, Any]) -> list[tuple[PartReader, Any]]:
    """What reads the block, other than its text, with the value that it reads."""
    kind = block.get("type")
    if kind is None:
        return _keyed_readers(block)
    if type(kind) is not str:
        return [(_unknown, block)]
    if kind in TYPED_PARTS:
        return [(TYPED_PARTS[kind], block)]
    if kind in TEXT_TYPES or kind == "output_audio":
        return []
    if kind.startswith("tool-") and "toolCallId" in block and "state" in block:
        return [(blocks.ui_call, block)]
    # The Vercel AI SDK's parts for an application's own data.
    if kind.startswith("data-") and not holds_calls(block):
        return []
    return [(_unknown, block)]


def _keyed_readers(block: dict[str, Any]) -> list[tuple[PartReader, Any]]:
    given = {key: value for key, value in block.items() if value is not None}
    known = [(KEYED_PARTS[key], value) for key, value in given.items() if key in KEYED_PARTS]
    readers = [(reader, value) for reader, value in known if reader is not pass_over]
    others = {key: value for key, value in given.items() if key not in KEYED_PARTS}
    has_text = text_of(block) is not None
    if has_text:
        others = {key: value for key, value in others.items() if key not in _KEYED_TEXT}
    # Beside content that was read, another field is metadata unless it looks like a call.
    if others and (not (readers or has_text) or holds_calls(others)):
        readers.append((_unknown, others))
    return readers


def _read(
    conversation: EpisodeBuilder, reader: PartReader, part: dict[str, Any], place: Location, index: int | None
) -> None:
    known_calls = len(conversation.calls)
    known_warnings = len(conversation.warnings)
    reader(conversation, part)
    for call in conversation.calls[known_calls:]:
        call.place = place
        call.item = index
    if len(conversation.warnings) > known_warnings:
        conversation.locate(known_warnings, place if index is None else place.child(index))


def _unknown(conversation: EpisodeBuilder, part: dict[str, Any]) -> None:
    kind = part.get("type")
    if kind is None:
        conversation.warn(f"a part with the unknown field `{next(iter(part))}` was not read")
        return
    conversation.warn(f"a part of the unknown type `{kind}` was not read")
    # What is plainly a call can still break a rule.
    if str(kind).endswith("_call"):
        open_call(conversation, part)
    elif str(kind).endswith("tool_use") and part.get("name"):
        blocks.call(conversation, part)
