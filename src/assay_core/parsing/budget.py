"""What one run may spend: time on slow regular expressions, stack and memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from assay_core.model.errors import Unmeasured
from assay_core.safety.diagnostics import AssayError

# The patterns that have run out of time. Each would do so again on every episode.
given_up: ContextVar[set[str] | None] = ContextVar("given_up", default=None)


@contextmanager
def run_limits(given_up_before: Iterable[str] = ()) -> Iterator[set[str]]:
    """Within this, a pattern that runs out of time is not searched again. Gives the set of those."""
    patterns = set(given_up_before)
    token = given_up.set(patterns)
    try:
        yield patterns
    except RecursionError:
        raise AssayError.of("E_LIMIT", "a value in the traces is nested too deeply to be handled") from None
    except MemoryError:
        raise AssayError.of("E_LIMIT", "the input does not fit in memory") from None
    finally:
        given_up.reset(token)


def require_time_for(key: str, what: str) -> None:
    if key in (given_up.get() or ()):
        raise Unmeasured(f"{what} was not searched again, since it ran out of time earlier", code="E_REGEX_TIMEOUT")


def give_up(key: str, what: str) -> Unmeasured:
    if (patterns := given_up.get()) is not None:
        patterns.add(key)
    return Unmeasured(f"{what} ran out of time", code="E_REGEX_TIMEOUT")
