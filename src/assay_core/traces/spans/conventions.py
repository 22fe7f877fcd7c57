"""What a span says, under the GenAI and OpenInference conventions and their common variants."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.fields import first_of, identifier, set_args
from assay_core.traces.spans.envelopes import Span

_KIND_KEYS = ("openinference.span.kind", "traceloop.span.kind", "langfuse.observation.type", "mlflow.spanType")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "call_llm")
_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ARGS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "gen_ai.tool.args", "tool_arguments"),
    *("input.value", "ai.toolCall.args", "traceloop.entity.input", "langfuse.observation.input"),
    "mlflow.spanInputs",
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "gen_ai.output", "tool_response"),
    *("output.value", "ai.toolCall.result", "traceloop.entity.output", "langfuse.observation.output"),
    *("mlflow.spanOutputs", "gen_ai.tool.result"),
)
_HIDDEN = ("__REDACTED__", "<redacted>", "<not specified>")
_LANGCHAIN_WRAPPER = {"input_str", "inputs", "tags", "metadata", "kwargs"}
_LONGEST_REPR = 1_000_000


def convention_of(attributes: dict[str, Any]) -> str | None:
    if "openinference.span.kind" in attributes:
        return "openinference"
    known = any(key.startswith(("gen_ai.", "ai.toolCall.")) or key in _KIND_KEYS for key in attributes)
    return "otel-genai" if known else None


def role_of(span: Span) -> str | None:
    """`tool`, `model` or `agent`; None for a span that says nothing about the agent."""
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    kind = str(first_of(attributes, *_KIND_KEYS) or "").strip('"').lower()
    if operation == "execute_tool" or kind == "tool":
        # Google's ADK adds one span that sums up the calls of a reply.
        return None if attributes.get("gen_ai.tool.name") == "(merged tools)" else "tool"
    if operation in _MODEL_OPERATIONS or kind in ("llm", "generation", "chat_model"):
        return "model"
    if operation == "embeddings":
        return None
    if operation or kind:
        return "agent"
    if first_of(attributes, *_NAMES[:3]):
        return "tool"
    return "model" if "gen_ai.request.model" in attributes else None


def agent_name(span: Span) -> str | None:
    """The agent that the span stands for, or says that it belongs to."""
    if name := identifier(span.attributes, "gen_ai.agent.name", "agent.name"):
        return name
    return span.name if span.attributes.get("openinference.span.kind") == "AGENT" else None


def tool_call(span: Span) -> ToolCall:
    attributes, events = span.attributes, dict(span.events)
    tool = identifier(attributes, *_NAMES) or span.name.removeprefix("execute_tool ")
    if not tool:
        raise ValueError("a tool span has no name")
    args, result = first_of(attributes, *_ARGS), first_of(attributes, *_RESULTS)
    if args is None:
        args = events.get("gen_ai.tool.message", {}).get("content")
    if result is None:
        result = events.get("gen_ai.choice", {}).get("message")
    call = ToolCall(tool, None, None if result in _HIDDEN else result, span.failed, identifier(attributes, *_IDS))
    call.place = span.place
    set_args(call, None if args in _HIDDEN else args)
    if call.raw_args is not None:
        _read_text_args(call, call.raw_args)
    if type(call.args) is dict and type(call.args.get("kwargs")) is dict and "input_str" not in call.args:
        _unwrap(call)
    elif type(call.args) is dict and "input_str" in call.args and call.args.keys() <= _LANGCHAIN_WRAPPER:
        _unwrap_langchain(call)
    # With content capture off, Google's ADK writes these in place of the arguments and the result.
    if attributes.get("gcp.vertex.agent.tool_call_args") == attributes.get("gcp.vertex.agent.tool_response") == "{}":
        call.args = call.result = None
    return call


def _unwrap_langchain(call: ToolCall) -> None:
    wrapper = call.args
    set_args(call, wrapper["input_str"] if wrapper.get("inputs") is None else wrapper["inputs"])
    if call.raw_args is not None:
        _read_text_args(call, call.raw_args)


def _read_text_args(call: ToolCall, text: str) -> None:
    if not text.lstrip().startswith(("{", "[", "(")):
        if text:
            call.args, call.raw_args = text, None
    elif len(text) <= _LONGEST_REPR:
        import ast
        import warnings

        try:
            with warnings.catch_warnings(action="ignore"):
                call.args, call.raw_args = parse_if_json(as_text(ast.literal_eval(text.strip()))), None
        except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
            return


def _unwrap(call: ToolCall) -> None:
    """Take the arguments out of `{args, kwargs}`. Positional ones have no names, so no rule can read them."""
    if "args" not in call.args or not set(call.args) <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return
    positional, named = call.args["args"] or [], call.args["kwargs"]
    if not positional:
        call.args = named
    elif type(positional) is list and len(positional) == 1 and type(positional[0]) is dict:
        call.args = positional[0] | named
    else:
        call.args, call.raw_args = None, as_text(call.args)


def messages_of(span: Span, side: str) -> list[Any]:
    """The messages of a model span's `input` or `output`, in shapes that the message reader knows."""
    attributes = span.attributes
    for _, about in span.events:
        attributes = about | attributes
    given = parse_if_json(attributes.get(f"gen_ai.{side}.messages"))
    if type(given) is list:
        return [message for message in given if type(message) is dict and "role" in message]
    for prefix in f"llm.{side}_messages", "gen_ai.prompt" if side == "input" else "gen_ai.completion":
        if entries := listed(attributes, prefix):
            return [_message(entry.get("message", entry), side) for entry in entries]
        if isinstance(text := attributes.get(prefix), str):
            return [{"role": "user" if side == "input" else "assistant", "content": text}]
    vertex = parse_if_json(attributes.get(f"gcp.vertex.agent.llm_{'request' if side == 'input' else 'response'}"))
    if type(vertex) is dict and (found := vertex.get("contents") or [vertex.get("content")])[0]:
        return [{"role": "model"} | message for message in found]
    if side == "output" and (text := attributes.get("gen_ai.output")) is not None:
        calls = parse_if_json(text)
        if type(calls) is list and all(type(call) is dict and "tool.name" in call for call in calls):
            calls = [{"name": call["tool.name"], "args": call.get("tool.args")} for call in calls]
            return [{"role": "assistant", "tool_calls": calls}]
        return [{"role": "assistant", "content": as_text(text)}]
    return _from_events(span, side)


def _from_events(span: Span, side: str) -> list[Any]:
    wanted, role = ("gen_ai.user.message", "user") if side == "input" else ("gen_ai.choice", "assistant")
    messages = []
    for name, about in span.events:
        if name == wanted:
            text = first_of(about, "content", "message")
            content = parse_if_json(text)
            if type(content) is dict and ("tool_calls" in content or "content" in content):
                messages.append(content | {"role": role})
            else:
                blocks = type(content) is list and all(type(block) is dict for block in content)
                messages.append({"role": role, "content": content if blocks else text})
    return messages


def _message(message: dict[str, Any], side: str) -> dict[str, Any]:
    blocks = [part.get("message_content", part) for part in _in_order(message.get("contents"))]
    content = message.get("content")
    if blocks and content is None:
        content = "".join(str(block.get("text") or "") for block in blocks)
    calls = [call.get("tool_call", call) for call in _in_order(message.get("tool_calls"))]
    if message.get("function_call_name"):
        calls.append({"name": message["function_call_name"], "args": message.get("function_call_arguments_json")})
    return {
        "role": message.get("role") or ("user" if side == "input" else "assistant"),
        "content": None if content is None else as_text(content),
        "tool_calls": calls,
        **{key: message[key] for key in ("tool_call_id", "function_call", "finish_reason") if key in message},
    }


def listed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The list that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    if type(whole := parse_if_json(attributes.get(prefix))) is list:
        flat = [entry for entry in whole if type(entry) is dict]
        return [_nested(entry, "") for entry in flat]
    return _in_order(_nested(attributes, prefix + "."))


def _nested(flat: dict[str, Any], prefix: str) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        if key.startswith(prefix):
            *parents, leaf = key[len(prefix) :].split(".")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[leaf] = value
    return tree


def _in_order(entries: Any) -> list[dict[str, Any]]:
    if type(entries) is list:
        return [_nested(entry, "") for entry in entries]
    if type(entries) is str:
        return _in_order(whole) if type(whole := parse_if_json(entries)) is list else []
    return [entries[key] for key in sorted(filter(str.isdigit, entries or ()), key=int)]


def tools_of(span: Span) -> list[Any]:
    attributes = span.attributes
    if type(given := parse_if_json(attributes.get("gen_ai.tool.definitions"))) is list:
        return given
    schemas = [parse_if_json(entry.get("tool", {}).get("json_schema")) for entry in listed(attributes, "llm.tools")]
    return schemas or listed(attributes, "llm.request.functions")


def tokens_of(span: Span) -> tuple[Any, Any]:
    return (
        first_of(span.attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        first_of(
            span.attributes,
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "llm.token_count.completion",
        ),
    )
