import random

import fuzzing
import pytest


@pytest.mark.parametrize("target", [fuzzing.config, fuzzing.traces, fuzzing.reports])
def test_damaged_input_gives_a_result_or_a_clear_error(target, write):
    exit_codes = {target(random.Random(seed)) for seed in range(150)}
    assert 2 in exit_codes
    assert exit_codes - {2}
