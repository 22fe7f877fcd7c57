"""Every finding code: what it means, what to do, and the exit code of a run that it stops."""

# A table, one code a line.
# ruff: noqa: E501

from typing import NamedTuple


class Code(NamedTuple):
    exit_code: int
    cause: str
    fix: str


class _Codes(dict[str, Code]):
    def __missing__(self, code: str) -> Code:
        return Code(3, "A plugin reported a problem.", "see the documentation of the plugin")


CODES = _Codes(
    # The input is wrong.
    E_INVALID_ARGS=Code(2, "The flags or arguments are wrong.", "run `assay --help` to see the commands and flags"),
    E_MISSING_CONFIG=Code(2, "The suite file does not exist.", "check the path, or run `assay init` to write a suite"),
    E_CFG_PARSE=Code(2, "The suite is not valid.", "correct the suite at this line"),
    E_POLICY_PARSE=Code(2, "The policy is not valid.", "correct the policy at this line"),
    E_SCHEMA_COMPILE=Code(2, "A JSON Schema is not valid.", "correct the schema; a `$ref` must point inside it"),
    E_CANNOT_FAIL=Code(2, "A test, check or rule could never fail.", "give it something to check, or remove it"),
    E_NAME_MISMATCH=Code(2, "A rule or check names a tool or an argument that calls spell another way.", "spell the name as the calls do"),
    E_PATH_NOT_FOUND=Code(2, "A file cannot be read.", "check the path and the file's permissions"),
    E_PATH_OUTSIDE=Code(2, "A suite names a file outside the project.", "move the file into the project, or run from a folder that holds both"),
    E_TRACE_NOT_FOUND=Code(2, "There is no trace to check.", "give `--trace-file` a file, folder or glob that holds traces"),
    E_TRACE_INVALID=Code(2, "A trace is broken or in no known format.", "repair the line or record the trace again"),
    E_TRACE_MISS=Code(2, "No episode belongs to a test.", "record an episode for this test, or correct its prompt"),
    E_NO_CALLS=Code(2, "A policy run saw no tool call at all.", "check that the traces record tool calls; if none are expected, pass `--allow-no-calls`"),
    E_NOTHING_SELECTED=Code(2, "A filter selects nothing.", "correct `--test`, `--tag` or `--episode`"),
    E_REPLAY_STRICT_MISSING=Code(2, "The trace lacks the embeddings or judge verdict that a check reads.", "compute them with `--embedder` or `--judge`, and keep them with `--record`, or in cassettes with `--update`"),
    E_RECORDING_STALE=Code(2, "A cassette is of other requests, or recorded embeddings or verdicts are of another text or rubric.", "record again: cassettes with `--update`, traces with `--record`; add `--embedder` or `--judge` if a check needs one"),
    E_CASSETTE_INVALID=Code(2, "A cassette cannot be read.", "restore the file, or remove it and record it with `--update`"),
    E_EMB_DIMS=Code(2, "Recorded vectors are empty, zero or of different sizes.", "embed the response and the reference again with one model"),
    E_BASELINE_INVALID=Code(2, "The baseline cannot be read.", "write it again with `--export-baseline`"),
    E_BASE_MISMATCH=Code(2, "The baseline is of another suite or schema version.", "pass this suite's baseline, or write one with `--export-baseline`"),
    E_REPORT_INVALID=Code(2, "A saved report cannot be read.", "pass a report as Assay or Stryker wrote it"),
    E_GIT=Code(2, "git cannot answer what `--since` needs.", "run inside the repository, and fetch the ref with its history"),
    E_PLUGIN=Code(2, "A plugin cannot be loaded or clashes with another.", "repair or uninstall the plugin, or pass `--no-plugins`"),
    E_PROVIDER_SETUP=Code(2, "A target, judge or embedder cannot be set up.", "install the extra that it needs and set its API key"),
    E_LIMIT=Code(2, "An input is past one of Assay's limits.", "split the input or make it smaller"),
    E_EVIDENCE_INVALID=Code(2, "An evidence bundle does not verify.", "get the bundle again from its producer"),
    E_NAME_CLASH=Code(2, "`assay-it` is installed here and owns the same import name.", "install the two in separate environments"),
    # Could not measure.
    E_UNMEASURED=Code(3, "The trace lacks what a check or rule needs.", "record the episode again, with that data"),
    E_CALLS_HIDDEN=Code(3, "A trace holds something that was not read, and calls may be hidden in it.", "record the calls where Assay reads them, or set `on_error: allow`"),
    E_REGEX_TIMEOUT=Code(3, "A regular expression ran out of time.", "rewrite the pattern without nested or overlapping repeats"),
    E_CHECK_CRASHED=Code(3, "A check raised an exception.", "report it to the author of the check"),
    E_REPORTER_CRASHED=Code(3, "A reporter or listener raised an exception.", "check that its output can be written; otherwise report it to its author"),
    E_WRITE_FAILED=Code(3, "A file cannot be written.", "check the folder's permissions and free space"),
    E_TARGET_FAILED=Code(3, "The live target raised, exited with an error or returned no episode.", "run the target by itself with this prompt"),
    E_CASSETTE_BYPASSED=Code(3, "A trial sent its cassette no request, or tried to reach the model itself.", "let the agent's SDK take its base URL from the environment, and name a function as `module:function`"),
    E_TIMEOUT=Code(3, "A live call ran out of time.", "raise `settings.timeout_seconds`, or find out why the call hangs"),
    E_RATE_LIMIT=Code(3, "A provider's rate limit or quota was reached, or a policy's limit on calls.", "wait, raise the limit, or make fewer calls"),
    E_PROVIDER_5XX=Code(3, "A provider answered with a server error.", "try again later"),
    E_PROVIDER_REFUSED=Code(3, "A provider rejected the request, or its reply was refused, empty or cut off.", "check the model name, the API key and the token limit"),
    E_NETWORK_ERROR=Code(3, "A provider cannot be reached.", "check the base URL and the network"),
    E_JUDGE_UNAVAILABLE=Code(3, "The judge gave no usable verdict.", "try again, or use another judge model"),
    E_WORKER_LOST=Code(3, "A worker died before it finished its share.", "run again, with fewer jobs if memory ran out"),
    E_INTERRUPTED=Code(3, "The run stopped before its end.", "run it again"),
    E_SHARDS_INCOMPLETE=Code(3, "The shards are not all there once, from the same inputs.", "merge one `json` report of each shard of the same run"),
    E_REPORT_STALE=Code(3, "A report is unfinished, partial or older than its inputs.", "write the report again with a whole run"),
    E_NO_MUTANTS=Code(3, "No passing episode could be mutated.", "make the run pass first"),
    E_INTERNAL=Code(3, "Assay itself failed.", "report it as a bug, with the input"),
    # The gate failed.
    E_TEST_FAILED=Code(1, "A check failed.", "fix the agent; change the check only if the new behaviour is intended"),
    E_TRACE_ASSERT_FAIL=Code(1, "An assertion about the calls failed.", "make the agent call the tools that the test expects"),
    E_POLICY_ASSERT_FAIL=Code(1, "An assertion about inline data failed.", "correct the policy or the data in the assertion"),
    E_REGRESSION=Code(1, "A score fell below its baseline or the floor.", "fix the agent; export a new baseline only if the drop is intended"),
    E_JUDGE_UNCERTAIN=Code(1, "The judge abstained.", "read the rationale, then sharpen the rubric or the answer"),
    E_POLICY_VIOLATION=Code(1, "A call broke the policy, or `--strict` met a warning.", "change the agent so that it keeps to the rule"),
    E_TOOL_DENIED=Code(1, "A denied tool was called.", "stop the agent from calling this tool"),
    E_TOOL_NOT_ALLOWED=Code(1, "A tool outside the allow list was called.", "stop the agent from calling this tool"),
    E_TOOL_UNCONSTRAINED=Code(1, "A tool without a schema was called.", "give the tool a schema under `schemas`"),
    E_ARG_SCHEMA=Code(1, "A call's arguments break their schema.", "make the agent send arguments that the schema allows"),
    E_SEQUENCE_VIOLATION=Code(1, "The order or number of calls breaks a rule.", "change the agent so that its calls keep to the rule"),
    E_UNGROUNDED=Code(1, "An argument holds a value that the agent was never given.", "make the agent look the value up before it uses it"),
    E_CONDITION=Code(1, "A call or an episode breaks an `assert` condition.", "make the agent meet the condition before it calls the tool"),
    E_RULE_RATE=Code(1, "More episodes break a rule than its `max_rate` allows.", "fix the agent in the episodes that the rule warns of"),
    E_DATA_FLOW=Code(1, "Text from one tool's result reached another tool's arguments.", "stop the agent from passing this text on"),
    E_OUTPUT_SCHEMA_VIOLATION=Code(1, "A tool's result breaks its schema.", "fix the tool so that its result keeps to the schema"),
    E_TOOL_NOT_FOUND=Code(1, "A pinned tool is not among the definitions.", "restore the tool on its server"),
    E_TOOL_DESCRIPTION_MISMATCH=Code(1, "A tool's description differs from its pin.", "review the change on the tool's server"),
    E_TOOL_SCHEMA_MISMATCH=Code(1, "A tool's schema differs from its pin.", "review the change on the tool's server"),
    E_TOOL_DESCRIPTION_MUTATED=Code(1, "A tool's description changed during an episode.", "find out why the server changed it"),
    E_TOOL_SCHEMA_MUTATED=Code(1, "A tool's schema changed during an episode.", "find out why the server changed it"),
    E_TOOL_COLLISION=Code(1, "Two servers define the same tool name.", "rename one tool, or disconnect the server that should not offer it"),
    # Warnings and notices.
    W_NOT_ENFORCED=Code(0, "A key or flag is accepted but has no effect.", "remove it, or enforce it with the tool that reads it"),
    W_DEPRECATED=Code(0, "A file uses a form that upstream Assay deprecates.", "move to the newer form when convenient"),
    W_STUB_MODEL=Code(0, "The stub model answered, so no agent was measured.", "pass `--trace-file` or `--target` to test a real agent"),
    W_NOT_EXERCISED=Code(0, "A check or rule saw nothing to judge.", "record an episode that reaches it"),
    W_TOOL_SPELLING=Code(0, "A rule or check names a tool or an argument that no trace shows, but a near spelling appears.", "correct the name in the policy"),
    W_TRACE_PARTIAL=Code(0, "A trace holds something that Assay cannot see into.", "check that no tool call is hidden there"),
    W_UNCOVERED_EPISODE=Code(0, "No test covers an episode.", "add a test with its prompt, or remove the episode"),
    W_BASELINE=Code(0, "The baseline has no entry, compares nothing, or is of another version.", "write it again with `--export-baseline`"),
    W_RECORDING_STALE=Code(0, "A recorded verdict is of another rubric version.", "judge it again with `--judge`, and keep it with `--record`"),
    W_CASSETTE_IGNORED=Code(0, "Requests matched their cassettes only with some text ignored.", "nothing, if that text cannot change the model's reply"),
    W_STORE_REBUILT=Code(0, "The store was damaged or cannot be used.", "nothing is lost but cached calls; they are made again"),
    W_FLAKY=Code(0, "A test passed only in some trials or attempts.", "find out why the agent's behaviour varies"),
    W_CFG_VACUOUS_EXPECTED=Code(0, "A check is so loose that it can hardly fail.", "tighten the check"),
    W_EVIDENCE_LINT=Code(0, "An event in an evidence bundle breaks a lint rule.", "fix the producer of the event"),
)  # fmt: skip
