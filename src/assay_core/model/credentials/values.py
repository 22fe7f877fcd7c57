"""How sure it is that a value is a credential, given the name that it stands under and how it is written there.

`LIKELY` and `CERTAIN` are told apart by shape alone, so a stand-in is as certain as the value that it replaces.
"""

import re
from enum import Enum, IntEnum, auto
from functools import lru_cache


class Certainty(IntEnum):
    MENTION = 0  # Only words after a credential's name.
    POSSIBLE = 1  # Masked in reports.
    LIKELY = 2  # Also swapped in recordings, and kept from providers.
    CERTAIN = 3  # Also fails `no_secrets`.


class Name(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # People choose it, so it may be a word.
    KEY = auto()
    HEADER = auto()  # A scheme such as `Bearer` may come first.
    TOKEN = auto()  # The bare word has other meanings.
    CURSOR = auto()  # Such as `next_page_token`.
    INSIDE = auto()  # The name is that of an enclosing object.


class Written(Enum):
    LITERAL = auto()  # In quotes, or a whole value of JSON.
    ASSIGNED = auto()  # NAME=value, or after a flag.
    IN_CODE = auto()  # name = value, or an argument of a call.
    ENTRY = auto()  # name: value, up to the end of the line.
    LABELLED = auto()  # name: value, and more words.
    IN_PROSE = auto()  # The name is value.


# In lower case. Every match holds one of the hints.
NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "auth", "credential", "cookie")
NAME = (
    r"(?:(?P<PASSWORD>pass(?:w(?:or)?d|phrase|code)s?|pwd|secrets?(?![_ -]?key)|(?:db|smtp|mail|user|admin|ftp)_?pass)"
    r"|(?P<KEY>(?:api|access|private|secret|signing|encryption|master|account|auth|licen[sc]e|client|app|subscription)"
    r"[_ -]?keys?)"
    r"|(?P<HEADER>authorization|auth|credentials?|cookie)"
    r"|(?P<TOKEN>token))"
    r"(?:\d|[_-]?(?:confirmation|confirm|base|value|hash|string))?(?![a-z0-9_])"
)
_NOT_FOR_LOGGING_IN = (
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress|cancel|cancellation"
    r"|idempotency|[be]os|pad|unk|sep|cls|mask|stop|start|end|first|last|per|input|output|from|to)[_ -]?\Z"
)

_FILLER = frozenset(
    re.split(
        r"\s+",
        "a my the new old current db user admin api app access auth client private secret secrets key token password"
        " passwd passphrase pass pwd credential credentials bearer basic jwt id name value val var env config input"
        " result response request data text str string bytes int bool any none null nil undefined true false empty"
        " required optional hidden masked unknown unset missing invalid incorrect wrong expired valid unchanged"
        " changed updated reset set n na tbd todo change me changeme await self this",
    )
)
_PLACEHOLDER_WORDS = r"(?i)(?<![a-z0-9])(?:your|example|placeholder|here|insert|replace|dummy|redacted)(?![a-z0-9])"
_PLACEHOLDER = (
    r"(?:[A-Za-z0-9]{1,8}[-_]){0,3}(?:[xX*•·●#_. -]{3,}|0{8,})"
    r"|.{0,12}(?:\*{3,}|\.{3}|…|•{3,}).{0,6}"
    r"|\$[{(].*|\$\d|\$(?:env:)?[A-Z_][A-Z0-9_]*|\{\{.*|<%.*|%\w+%|%(?:\(\w+\))?[sr]|(?i:your|my)[A-Z][A-Za-z]*"
)
_BRACKETED = r"[<\[{]([^<>\[\]{}]*)[>\]}]?"
_REFERENCE = r"(?:[a-z][a-z0-9+]{1,15}://|arn:|~/|\.{1,2}/|[A-Z]:\\|/[a-z]{2,12}(?:/|\Z)).*"
_SENTENCE = r"(?i)\b(?:is|are|be|was|must|should|the|to|too|at|of|not|no|cannot|enter|please|or|and|for|least)\b"
_WORD = r"[A-Za-z][a-z]{0,13}+(?:[A-Z][a-z]{1,13}+){0,3}|[A-Z]{1,12}|\d{1,4}"
_TERM = r"(?i:base(?:32|64)(?:url)?|(?:sha|aes|rsa|[hre]s)\d{1,4}|oauth[12]|argon2i?d?|pbkdf2|md5|utf8|ed25519|2fa)"
_OBJECTS = r"(?:self|this|os|process|config|conf|cfg|settings|env|args|opts|options|params|req|request|var|secrets)\."


@lru_cache(maxsize=4096)
def name_of(key: str) -> Name | None:
    """What the key says of its value, if it ends in the name of a credential."""
    lower = key[-60:].lower()
    match = re.search(NAME + r"\Z", lower) if any(hint in lower for hint in NAME_HINTS) else None
    return None if match is None else name_at(match)


def name_at(match: re.Match[str]) -> Name:
    """The kind of a match of `NAME`."""
    name = next(name for name in (Name.PASSWORD, Name.KEY, Name.HEADER, Name.TOKEN) if match[name.name])
    if name is not Name.TOKEN:
        return name
    before = match.string[max(0, match.start() - 20) : match.start()]
    if re.search(_NOT_FOR_LOGGING_IN, before):
        return Name.CURSOR
    return Name.KEY if re.search(r"[a-z0-9][_-]?\Z", before) else Name.TOKEN


def _pieces(value: str) -> list[str]:
    return [piece for piece in re.split(r"[\s_.,/+'’()–-]+", value.strip("!?:;*")) if piece]


def is_wordy(value: str) -> bool:
    """Whether it is made of words and small numbers, as prose and the names in code are."""
    return all(
        re.fullmatch(_WORD, piece) or re.fullmatch(_TERM, piece) or (piece.isalpha() and not piece.isascii())
        for piece in _pieces(value)
    )


def is_ordinary(value: str) -> bool:
    """Whether the same text elsewhere is more likely to be a word, a name or a number than this credential."""
    is_phrase = " " in value or len(_pieces(value)) > 2
    return len(value) < 6 or (is_wordy(value) and not is_phrase and not any(map(str.isdigit, value)))


def looks_random(value: str) -> bool:
    return len(value) >= 8 and len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value)) >= 2


def _is_filler(value: str) -> bool:
    """Whether it has only the words that code and prose put after a credential's name."""
    if value in ("admin", "user"):
        return False
    return all(word.lower() in _FILLER for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^A-Za-z _./-]", value))


def is_placeholder(value: str) -> bool:
    """Whether it stands where a credential would, or says where to find one."""
    if re.fullmatch(_PLACEHOLDER, value):
        return True
    if looks_random(value) and not re.match(r"[a-z]+://|arn:", value):
        return False
    if bracketed := re.fullmatch(_BRACKETED, value):
        return is_wordy(bracketed[1])
    is_variable = value[0] == "$" and is_wordy(value[1:])
    return is_variable or bool(re.fullmatch(_REFERENCE, value) or re.search(_PLACEHOLDER_WORDS, value))


def _is_code(value: str, written: Written) -> bool:
    if re.match(_OBJECTS, value):
        return True
    if call := re.match(r"\$?([A-Za-z_][\w.:>-]*)[(\[<]", value):
        return not looks_random(call[1]) or "." in call[1]
    if not re.fullmatch(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", value, re.ASCII) or looks_random(value):
        return False
    if written is Written.IN_CODE:
        return is_wordy(value) or any(piece.rstrip("0123456789").lower() in _FILLER for piece in _pieces(value))
    # Such as `db_password`, `form.pin` and `OPENAI_KEY`.
    return is_wordy(value) and len(_pieces(value)) > 1 and _pieces(value)[-1].lower() in _FILLER


def certainty(value: str, name: Name, written: Written) -> Certainty:
    """How sure it is that this value, without its escapes, is a credential."""
    in_text = written in (Written.LABELLED, Written.IN_PROSE) or name is Name.INSIDE
    doubtful = Certainty.MENTION if in_text else Certainty.POSSIBLE
    if not value.strip() or value in ("[MASKED]", "[REDACTED]"):
        return Certainty.MENTION
    if _is_filler(value):
        return doubtful if written is Written.LITERAL else Certainty.MENTION
    if name is Name.CURSOR or is_placeholder(value):
        return doubtful
    if written is not Written.LITERAL and _is_code(value, written):
        return doubtful
    if len(value) < 6:
        is_chosen = name is Name.PASSWORD and written in (Written.LITERAL, Written.ASSIGNED)
        return Certainty.LIKELY if is_chosen else doubtful
    if is_wordy(value):
        return _certainty_of_words(value, name, written) or doubtful
    if name in (Name.TOKEN, Name.INSIDE, Name.HEADER) and not re.search(r"[^\W\d_]", value):
        return doubtful
    if " " in value and not looks_random(value) and re.search(_SENTENCE, value):
        return doubtful
    if written is Written.IN_PROSE and not looks_random(value):
        is_mixed = re.search(r"\d", value) and name is Name.PASSWORD
        return Certainty.CERTAIN if is_mixed else doubtful
    return Certainty.LIKELY if name is Name.INSIDE else Certainty.CERTAIN


def _certainty_of_words(value: str, name: Name, written: Written) -> Certainty | None:
    if name not in (Name.PASSWORD, Name.KEY) or (" " in value and re.search(_SENTENCE, value)):
        return None
    if written in (Written.LITERAL, Written.ASSIGNED):
        return Certainty.CERTAIN
    if written is Written.ENTRY and name is Name.PASSWORD and value[0].isalpha():
        return Certainty.CERTAIN if re.search(r"\d{4}", value) else Certainty.LIKELY
    return None
