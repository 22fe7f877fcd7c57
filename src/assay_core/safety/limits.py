"""Every limit on input and output. docs/limits.md states them for users."""

MIB = 1 << 20


CONFIG_BYTES = 16 * MIB
CONFIG_NODES = 1_000_000
CONFIG_DEPTH = 100
CONFIG_ALIASED_NODES = 2_000_000
CONFIG_ALIASED_CHARS = 128 * MIB
CONFIG_ERRORS = 500
CASES = 100_000
REF_DEPTH = 16
SCHEMA_FAN_OUT = 100_000
SCHEMA_PATTERN_BYTES = 64 << 10
SCHEMA_KEY_CHARS = 1_000

JSON_RECORD_BYTES = 128 * MIB
JSON_DEPTH = 1024
# A saved report or baseline, or a line of one. Parsing takes memory by the value, not by the byte.
SAVED_NODES = 5_000_000
SAVED_ITEMS = 10_000_000
# What Assay itself writes for a large run: an agent report, a recording, a `run.json`.
SAVED_BYTES = 1024 * MIB
SAVED_BYTES_PER_VALUE = 5
SAVED_LINES = 2_000_000
# Up to this much, a run holds its episodes and masks their details only if they are asked for.
HELD_TRACE_BYTES = 32 * MIB
GZIP_RATIO = 500
GZIP_FREE_BYTES = 64 * MIB

REGEX_SECONDS = 1.0
REGEX_REPEATS = 100_000

SHOWN_CHARS = 2_000
SHOWN_ITEMS = 100
SHOWN_DEPTH = 12
TIMELINES = 200

# "Did you mean" for trace misses: the prompts kept to choose from, and the characters compared in full searches.
SUGGESTION_CANDIDATES = 20_000
SUGGESTION_CHARS = 1_000_000_000

# `mutate`: the arguments changed in one call, and the square of the calls up to which each is mutated.
MUTATED_VALUES = 50
MUTATED_CALL_STEPS = 40_000
