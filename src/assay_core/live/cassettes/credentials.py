"""Stand-ins for the credentials in a cassette, and the real ones back in their place when the agent sends them."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from assay_core.live.cassettes.exchanges import Exchange, objects_in, with_texts
from assay_core.live.swapping import with_stand_ins
from assay_core.parsing.json import leaves
from assay_core.safety.credentials.stand_ins import shape, stand_ins_for
from assay_core.safety.escapes import respelled, unescaped
from assay_core.safety.text_index import Spellings, replace_spans

_LIKELY_ATTEMPTS = 4


def concealed(
    exchanges: list[Exchange], *, known: Collection[str], stand_ins: Collection[str]
) -> tuple[list[Exchange], list[str]]:
    """The exchanges without credentials, and the stand-ins in them. Those that they held already stay as they are."""
    sealed = {f"\0{number}": text for number, text in enumerate(_sealed_texts(exchanges))}
    bodies = [[request.body, reply.body] for request, reply in exchanges]
    record = with_stand_ins({"bodies": _exchanged(bodies, {text: name for name, text in sealed.items()})}, known)
    swapped = record.get("meta", {}).get("assay", {}).get("swapped", [])
    twice = real_values(swapped, list(stand_ins))
    bodies = _exchanged(restored(record["bodies"], twice), sealed)
    safe = [exchange.with_bodies(*pair) for exchange, pair in zip(exchanges, bodies, strict=True)]
    return safe, sorted({*swapped, *_present(stand_ins, bodies)} - twice.keys())


def real_values(stand_ins: Iterable[str], value: Any) -> dict[str, str]:
    """For each stand-in whose credential is somewhere in the value, that credential.

    It is found by its shape, since what showed it to be a credential may come only in a later request.
    """
    text = _text_of(value)
    text_shape = shape(text)
    found = {}
    for stand_in in stand_ins:
        wanted = shape(stand_in)
        start = text_shape.find(wanted)
        while start >= 0 and stand_in not in found:
            candidate = text[start : start + len(stand_in)]
            if stand_in in islice(stand_ins_for(candidate), _LIKELY_ATTEMPTS):
                found[stand_in] = candidate
            start = text_shape.find(wanted, start + 1)
    return found


def restored(value: Any, real: dict[str, str]) -> Any:
    """The JSON value with these stand-ins replaced, however they are escaped."""
    if not real:
        return value
    spellings = Spellings(real)

    def in_text(text: str) -> str:
        def replacement(start: int, end: int) -> str:
            return respelled(text[start:end], lambda stand_in: real.get(stand_in, stand_in))

        return replace_spans(text, spellings.spans_in(text), replacement)

    def in_value(item: Any) -> Any:
        if isinstance(item, dict):
            return {in_text(key): in_value(member) for key, member in item.items()}
        if isinstance(item, list):
            return list(map(in_value, item))
        if type(item) is int:
            return int(real.get(str(item), item))
        return in_text(item) if isinstance(item, str) else item

    return in_value(value)


def _sealed_texts(exchanges: list[Exchange]) -> Iterator[str]:
    """What a vendor signed or encrypted. Part of it may look like a key by chance, and the vendor checks every byte."""
    for holder in objects_in([reply.body for _, reply in exchanges]):
        match holder:
            case (
                {"type": "thinking" | "signature_delta", "signature": str(text)}
                | {"type": "redacted_thinking", "data": str(text)}
                | {"type": "reasoning", "encrypted_content": str(text)}
                | {"thoughtSignature": str(text)}
            ) if text:
                yield text


def _exchanged(value: Any, texts: dict[str, str]) -> Any:
    return with_texts(value, lambda text: texts.get(text, text))


def _present(stand_ins: Collection[str], value: Any) -> list[str]:
    text = _text_of(value) if stand_ins else ""
    return [stand_in for stand_in in stand_ins if stand_in in text]


def _text_of(value: Any) -> str:
    texts = dict.fromkeys(str(leaf) for leaf in leaves(value, keys=True))
    return "\0".join(texts | dict.fromkeys(map(unescaped, texts)))
