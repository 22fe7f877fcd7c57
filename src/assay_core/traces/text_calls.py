"""Signs that an agent calls its tools in text. No such call is read, since every harness has its own syntax."""

import re
from collections.abc import Container

from assay_core.parsing.json import parse_if_json

CALLS_IN_TEXT = "the agent wrote tool calls as text, which no rule sees"

# What models are trained to write, and what an inference server without a parser for it lets through.
_MARKUP = (
    r"<(?:tool_calls?>|tool_use>|tool_code>|function_calls?>|function=|invoke |\w+:(?:tool_call>|invoke )"
    r"|\|(?:python_tag|tool_call|channel\|>commentary to=)|\uff5ctool\u2581call|start_function_call>)"
)
_LABELS = r"(?m)^\[TOOL_(?:CALLS|REQUEST)\]|^```tool_(?:code|call)|^Action(?: \d+)? Input:"
_ELEMENT = r"(?m)^<([\w.-]+)>\s*<\w"
# Those of Cline and its forks.
_XML_TOOLS = frozenset(
    {"execute_command", "read_file", "write_to_file", "replace_in_file", "apply_diff", "search_files"}
    | {"list_files", "use_mcp_tool", "access_mcp_resource", "browser_action"}
)
# How harnesses open the user's message in which they hand back a result.
_RESULT = re.compile(
    r"\s*(?:<(?:returncode|observation|(?:tool|function)_(?:response|results?|output))\b"
    r"|(?:observation(?: \d+)?|(?:tool|function|command|execution) (?:output|result|response)):"
    r"|exit ?code: -?\d|execution result of \[|```tool_output|\[\w+(?: for [^\n]*)?\] result:)",
    re.IGNORECASE,
)
_JSON_CALLS = (
    ("name", "arguments"),
    ("name", "parameters"),
    ("name", "args"),
    ("tool", "args"),
    ("tool", "arguments"),
    ("tool", "tool_input"),
    ("tool_name", "arguments"),
    ("tool_name", "parameters"),
    ("action", "action_input"),
)


def writes_call(text: str, offered: Container[str]) -> bool:
    """Whether the agent's text holds a call. Each search waits behind a test that ordinary prose fails fast."""
    if "<" in text:
        if re.search(_MARKUP, text):
            return True
        if any(name in _XML_TOOLS or name in offered for name in re.findall(_ELEMENT, text)):
            return True
    if "[TOOL_" in text or " Input:" in text or "```" in text:
        if "[TOOL_CALLS]" in text or re.search(_LABELS, text):
            return True
        if "```" in text and text.startswith("THOUGHT:"):
            return True
    return "{" in text and any(key in text for key in ('"name"', '"tool', '"action"')) and _is_json_call(text)


def _is_json_call(text: str) -> bool:
    bare = text.strip().removeprefix("```json").strip("`")
    value = parse_if_json(bare)
    first = value[0] if type(value) is list and value else value
    if type(first) is not dict:
        return False
    if type(first.get("function")) is dict:
        first = first["function"]
    # With more fields it is an answer that happens to have these.
    keys = first.keys() - {"type", "id", "thought"}
    return any(keys == {name, args} and type(first[name]) is str for name, args in _JSON_CALLS)


def hands_back_result(text: str, said_before: str) -> bool:
    """Whether the user's text is a tool's output, in answer to what the agent had just said."""
    if _RESULT.match(text):
        return True
    return "<" in said_before and any("_" in name and name in text[:80] for name in re.findall(_ELEMENT, said_before))
