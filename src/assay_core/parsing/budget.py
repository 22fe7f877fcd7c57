"""The time that one run may spend on slow regular expressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

slow_seconds: ContextVar[list[float] | None] = ContextVar("slow_regex_seconds", default=None)


@contextmanager
def regex_budget() -> Iterator[None]:
    """Within this, slow searches draw on one allowance; once it is spent, searching is refused."""
    token = slow_seconds.set([0.0])
    try:
        yield
    finally:
        slow_seconds.reset(token)
