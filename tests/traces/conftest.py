"""Short ways to read a trace."""

import pytest

import assay


@pytest.fixture
def read():
    return lambda traces, **options: list(assay.read_traces(traces, **options))


@pytest.fixture
def one(read):
    """Reads a trace that must hold exactly one episode."""

    def one(traces, **options):
        (episode,) = read(traces, **options)
        return episode

    return one


@pytest.fixture
def refused(read):
    """Reads a trace that must be refused with exit code 2, and returns the finding."""

    def refused(traces, **options):
        with pytest.raises(assay.AssayError) as caught:
            read(traces, **options)
        assert caught.value.exit_code == 2
        return caught.value.findings[0]

    return refused
