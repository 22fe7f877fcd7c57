"""The names and limits of a bundle, and the fault of breaking them."""

from hashlib import sha256

from assay_core.safety.limits import MIB

MANIFEST = "manifest.json"
EVENTS = "events.ndjson"

BUNDLE_BYTES = 100 * MIB
INFLATED_BYTES = 1024 * MIB
MEMBER_BYTES = {MANIFEST: 10 * MIB, EVENTS: 500 * MIB}
EVENT_COUNT = 100_000
LINE_BYTES = MIB
PATH_CHARS = 256
JSON_DEPTH = 64
OBJECT_KEYS = 10_000


class Fault(Exception):
    """Why a bundle does not verify. `code` is upstream's name for it."""

    def __init__(self, code: str, message: str, *, expected: object = None, actual: object = None) -> None:
        super().__init__(message)
        self.code, self.expected, self.actual = code, expected, actual


def require_equal(code: str, message: str, expected: object, actual: object) -> None:
    if expected != actual:
        raise Fault(code, message, expected=expected, actual=actual)


def digest(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"
