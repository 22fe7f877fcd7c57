"""What one run may spend: time on slow regular expressions, stack and memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from assay_core.model.errors import AssayError

slow_seconds: ContextVar[list[float] | None] = ContextVar("slow_regex_seconds", default=None)


@contextmanager
def run_limits() -> Iterator[None]:
    """Within this, slow searches draw on one allowance; once it is spent, searching is refused."""
    token = slow_seconds.set([0.0])
    try:
        yield
    except RecursionError:
        raise AssayError.of("E_LIMIT", "a value in the traces is nested too deeply to be handled") from None
    except MemoryError:
        raise AssayError.of("E_LIMIT", "the input does not fit in memory") from None
    finally:
        slow_seconds.reset(token)
