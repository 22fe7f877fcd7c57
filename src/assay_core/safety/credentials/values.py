"""How sure it is that a value is a credential, given the name that it stands under and how it is written there.

`LIKELY` and `CERTAIN` are told apart by shape alone, so a stand-in is as certain as the value that it replaces.
"""

import re
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import NamedTuple


class Certainty(IntEnum):
    MENTION = 0  # Only words after a credential's name.
    POSSIBLE = 1  # Masked in reports.
    LIKELY = 2  # Also swapped in recordings, and kept from providers.
    CERTAIN = 3  # Also fails `no_secrets`.


class Found(NamedTuple):
    """Where a credential stands in a text."""

    start: int
    end: int
    kind: str
    certainty: Certainty


class Name(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # People choose it, so it may be a word.
    KEY = auto()
    HEADER = auto()  # A scheme such as `Bearer` may come first.
    TOKEN = auto()  # The bare word has other meanings.
    CURSOR = auto()  # Such as `next_page_token`.
    WEAK = auto()  # Such as `OPENAI_KEY`, or the name of an enclosing object: words under it are just words.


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
    r"(?:(?P<PASSWORD>pass(?:w(?:or)?d|phrase|code)s?|pwd|secret(?![_ -]?key)|(?:db|smtp|mail|user|admin|ftp)_?pass)"
    r"|(?P<KEY>(?:api|access|private|secret|signing|encryption|master|account|auth|licen[sc]e|client|app|subscription)"
    r"[_ -]?keys?)"
    r"|(?P<HEADER>authorization|(?<!o)auth|credentials?|cookie)"
    r"|(?P<TOKEN>token)"
    r"|(?P<WEAK>secrets|pass|key))"
    r"(?:[_-]?(?:\d{1,2}|confirmation|confirm|base|value|hash|string|prod|production|staging|dev|test|old|new|b64))?"
    r"(?![a-z0-9_])"
)
_NOT_FOR_LOGGING_IN = (
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress|cancel|cancellation"
    r"|idempotency|[be]os|pad|unk|sep|cls|mask|stop|start|end|first|last|per|input|output|from|to"
    r"|cache|public|primary|foreign|partition|sort|object|project|issue|routing)[_ -]?\Z"
)

_FILLER = frozenset(
    re.split(
        r"\s+",
        "a my the new old current db user admin api app access auth client private secret secrets key token password"
        " passwd passphrase pass pwd credential credentials cookie bearer basic jwt id name value val var env config"
        " input result response request data text str string bytes int bool any none null nil undefined true false"
        " empty required optional hidden masked unknown unset missing invalid incorrect wrong expired valid unchanged"
        " changed updated reset set n na tbd todo change me changeme mypassword await lambda self this"
        " flag option options argument parameter instead to and or is for with in",
    )
)
_PLACEHOLDER_WORDS = r"(?i)(?<![a-z0-9])(?:your|example|placeholder|here|insert|replace|dummy|redacted)(?![a-z0-9])"
_PLACEHOLDER = (
    r"(?:[A-Za-z0-9]{1,8}[-_]){0,3}(?:[xX*•·●#_. -]{3,}|0{8,})"
    r"|.{0,12}(?:\*{3,}|\.{3}|…|•{3,}).{0,6}"
    r"|\$[{(].*|\$\d|\$(?:env:)?[A-Z_][A-Z0-9_]*|\{\{.*|<%.*|%\w+%|%(?:\(\w+\))?[sr]|my[A-Z][A-Za-z]*|(?i:your[a-z]+)"
    r"|[\w.-]+\.{3}|\{[a-z_]+[\[.:}].*\}"
    r"|[~^<>=v]*\d{1,4}(?:\.\d{1,4}){2}[\w.-]{0,12}|[~^]\d+\.\d+|\d{2,5}:\d{2,5}|[A-Z0-9]{9}EXAMPLE"
)
_BRACKETED = r"[<\[{]([^<>\[\]{}]*)[>\]}]?"
_REFERENCE = (
    r"(?:[a-z][a-z0-9+]{1,15}://|arn:|~/|\.{1,2}/|[A-Z]:\\|/[A-Za-z][a-z-]{2,20}\d?(?:/|\Z)).*"
    r"|[\w-]+(?:-credentials|\.(?:key|pem|crt|p12|txt|json))|id_(?:rsa|ecdsa|ed25519)"
)
# What a message about a credential says. A passphrase may be a sentence too.
_SENTENCE = (
    r"(?i)\b(?:must|should|cannot|enter|please|least|too|required|invalid|incorrect|characters|provided|expired"
    r"|not (?:set|match|valid|found)|password|token|key)\b"
)
_WORD = r"[A-Za-z][a-z]{0,13}+(?:[A-Z][a-z]{1,13}+){0,3}(?:(?<=[a-z]{3})[A-Z]{2,4})?|[A-Z]{1,12}|\d{1,4}"
# Chinese and Japanese set no space between words.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]{3}"
_CODE = r"[&*$!@:]{0,2}(?P<names>[A-Za-z_]\w*+(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*+)*+)(?P<call>[?!]?[()\[<].*)?"
_TERM = r"(?i:base(?:32|64)(?:url)?|(?:sha|aes|rsa|[hre]s)\d{1,4}|oauth[12]|argon2i?d?|pbkdf2|md5|utf8|ed25519|2fa)"
_OBJECTS = r"(?:self|this|os|process|config|conf|cfg|settings|env|args|opts|options|params|req|request|var|secrets)\."


@lru_cache(maxsize=4096)
def name_of(key: str) -> Name | None:
    """What the key says of its value, if it ends in the name of a credential."""
    written = key[-60:].removesuffix("]")
    lower = lower_case(written)
    match = re.search(NAME + r"\Z", lower) if any(hint in lower for hint in NAME_HINTS) else None
    return None if match is None else name_at(match, written)


def lower_case(text: str) -> str:
    """With one character for each of the text's, so that an offset means the same in both."""
    return text.encode("ascii", "replace").lower().decode()


def name_at(match: re.Match[str], text: str) -> Name | None:
    """The kind of a match of `NAME` in the lower case of this text."""
    name = next(name for name in (Name.PASSWORD, Name.KEY, Name.HEADER, Name.TOKEN, Name.WEAK) if match[name.name])
    if name not in (Name.TOKEN, Name.WEAK) or match["WEAK"] == "secrets":
        return name
    before = text[max(0, match.start() - 30) : match.start()]
    is_for_other_use = re.search(_NOT_FOR_LOGGING_IN, before.lower())
    if name is Name.TOKEN:
        if is_for_other_use:
            return Name.CURSOR
        return Name.KEY if re.search(r"[A-Za-z0-9][_-]?\Z", before) else Name.TOKEN
    # Most keys and passes are no credentials, unless they are variables, flags or part of a query.
    is_setting = re.search(r"(?:[A-Z0-9]_|[?&]|--(?:[a-z]+-)?)\Z", before)
    is_bare_pass = text.startswith("pass", match.start()) and not re.search(r"[\w-]\Z", before)
    return name if (is_setting or is_bare_pass) and not is_for_other_use else None


def _pieces(value: str) -> list[str]:
    return [piece for piece in re.split(r"[\s_.,/+|'’()–-]+", value.strip("!?:;*")) if piece]


def is_wordy(value: str) -> bool:
    """Whether it is made of words and small numbers, as prose and the names in code are."""
    return all(map(_is_word, _pieces(value)))


def _is_word(piece: str) -> bool:
    if piece.isascii():
        return bool(re.fullmatch(_WORD, piece) or re.fullmatch(_TERM, piece))
    return piece.isalpha() or bool(re.search(_UNSPACED, piece))


def is_ordinary(value: str) -> bool:
    """Whether the same text elsewhere is more likely to be a word, a name or a number than this credential."""
    is_phrase = " " in value or len(_pieces(value)) > 2
    return len(value) < 6 or (is_wordy(value) and not is_phrase and not any(map(str.isdigit, value)))


def looks_random(value: str) -> bool:
    return len(value) >= 8 and (len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value)) >= 2 or _is_jumbled(value))


def _is_jumbled(value: str) -> bool:
    """Whether capitals, small letters, digits and signs take turns as they do in a generated password."""
    if len(value) < 10 or value.islower() or value.isupper() or not value.isascii() or re.search("[a-z]{6}| ", value):
        return False
    return len(re.findall(r"[a-z]+|[A-Z]+|\d+|[^A-Za-z\d]", value)) > len(value) * 0.55


def _is_filler(value: str) -> bool:
    """Whether it has only the words that code and prose put after a credential's name."""
    if value in ("admin", "user"):
        return False
    return all(word.lower() in _FILLER for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^A-Za-z _./|-]", value))


def is_placeholder(value: str) -> bool:
    """Whether it stands where a credential would, or says where to find one."""
    if re.fullmatch(_PLACEHOLDER, value) or re.fullmatch(_REFERENCE, value):
        return "://" in value or not _is_jumbled(value)
    if looks_random(value):
        return False
    if bracketed := re.fullmatch(_BRACKETED, value):
        return is_wordy(bracketed[1])
    # Such as `OPENAI_API_KEY` or `refresh_token`: the name of a credential, not one.
    if is_wordy(value) and re.search(r"(?i)[_-](?:key|token|auth)\Z", value) and "secret" not in value:
        return True
    is_variable = value[0] == "$" and is_wordy(value[1:])
    return is_variable or bool(re.search(_PLACEHOLDER_WORDS, value))


def _is_code(value: str, written: Written) -> bool:
    if re.match(_OBJECTS, value):
        return True
    code = re.fullmatch(_CODE, value, re.ASCII)
    if code is None or _is_jumbled(value):
        return False
    if code["call"] or re.search(r"[?!]\.|->|::", value):
        return not looks_random(code["names"]) or not code["names"].isalnum()
    if looks_random(value):
        return False
    names = code["names"]
    is_type = written in (Written.ENTRY, Written.LABELLED) and re.fullmatch(r"[A-Za-z_]+|\w+\.[A-Z]\w+", names)
    if is_type and re.search(r"Key|Token|Auth|Secret|Credential", names):
        return True
    if written is Written.IN_CODE or names != value:
        return is_wordy(names) or any(piece.rstrip("0123456789").lower() in _FILLER for piece in _pieces(names))
    # Such as `db_password`, `form.pin` and `OPENAI_KEY`.
    *qualifiers, last = _pieces(value) or [""]
    return is_wordy(value) and bool(qualifiers) and ("." in value or last.lower() in _FILLER)


def certainty(value: str, name: Name, written: Written) -> Certainty:
    """How sure it is that this value, without its escapes, is a credential."""
    in_text = written in (Written.LABELLED, Written.IN_PROSE) or name is Name.WEAK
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
    if name is Name.TOKEN and not re.search(r"[^\W\d_]", value):
        return doubtful
    # Payments and insurance have their authorizations too.
    if name is Name.HEADER and not (looks_random(value) or re.search(r"[a-z]", value)):
        return doubtful
    if " " in value and not looks_random(value) and re.search(_SENTENCE, value):
        return doubtful
    if written is Written.IN_PROSE and re.fullmatch(r"[\w.+-]+@[\w-]+\.[a-z.]+", value):
        return doubtful
    if name is Name.WEAK:
        is_credential = looks_random(value) or re.fullmatch(r"[A-Za-z]{3,}\d+\W?", value)
        return Certainty.LIKELY if is_credential and " " not in value else doubtful
    if written is Written.IN_PROSE and not looks_random(value):
        is_mixed = re.search(r"\d", value) and name is Name.PASSWORD
        return Certainty.CERTAIN if is_mixed else doubtful
    return Certainty.CERTAIN


def _certainty_of_words(value: str, name: Name, written: Written) -> Certainty | None:
    is_sentence = (" " in value and re.search(_SENTENCE, value)) or re.search(_UNSPACED, value)
    if name not in (Name.PASSWORD, Name.KEY) or is_sentence:
        return None
    if written in (Written.LITERAL, Written.ASSIGNED):
        return Certainty.CERTAIN
    if written is Written.ENTRY and name is Name.PASSWORD and value[0].isalpha():
        return Certainty.CERTAIN if re.search(r"\d{4}", value) else Certainty.LIKELY
    return None
