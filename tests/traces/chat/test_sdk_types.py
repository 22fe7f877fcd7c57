"""Every item, block and event that an installed SDK defines is read, or is flagged by choice."""

import typing

import pytest

from assay_core.traces.chat.content import KEYED_PARTS, TEXT_TYPES, TYPED_PARTS
from assay_core.traces.chat.streams.anthropic import DELTAS
from assay_core.traces.chat.streams.openai import RESPONSE_EVENTS
from assay_core.traces.shapes import LANGCHAIN_ROLES, STEP_ROLES

READ = {*TYPED_PARTS, *TEXT_TYPES, *LANGCHAIN_ROLES, *STEP_ROLES, "message", "non_standard"}
# Hosted sub-agents, and what an SDK itself does not know.
FLAGGED = {"agent_message", "multi_agent_call", "multi_agent_call_output", "UNKNOWN"}


def sdk(module):
    return pytest.importorskip(module, reason=f"{module} is not installed; the `dev` extra has it")


def leaves(annotation):
    """The classes of a union, or the values of a literal."""
    annotation = getattr(annotation, "__value__", annotation)
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Annotated:
        arguments = arguments[:1]
    return [leaf for argument in arguments for leaf in leaves(argument)] if arguments else [annotation]


def types_in(union):
    found = set()
    for member in leaves(union):
        if hasattr(member, "model_fields"):
            annotation = member.model_fields["type"].annotation
        else:
            annotation = typing.get_type_hints(member).get("type")
        found |= {value for value in leaves(annotation) if isinstance(value, str)}
    assert found
    return found


@pytest.mark.parametrize(
    ("module", "union"),
    [
        ("openai.types.responses", "ResponseOutputItem"),
        ("openai.types.responses", "ResponseInputItem"),
        ("openai.types.responses", "ResponseInputContent"),
        ("openai.types.responses.response_output_message", "Content"),
        ("openai.types.beta", "BetaResponseInputItemParam"),
        ("openai.types.chat", "ChatCompletionContentPartParam"),
        ("anthropic.types", "ContentBlock"),
        ("anthropic.types", "ContentBlockParam"),
        ("anthropic.types.beta", "BetaContentBlock"),
        ("anthropic.types.beta", "BetaContentBlockParam"),
        ("google.genai.interactions", "Step"),
        ("google.genai.interactions", "Content"),
        ("langchain_core.messages.content", "ContentBlock"),
    ],
)
def test_items_and_blocks(module, union):
    assert types_in(getattr(sdk(module), union)) - READ - FLAGGED == set()


@pytest.mark.parametrize("kind", sorted(FLAGGED))
def test_what_is_not_read_is_flagged(one, kind):
    episode = one({"input": [{"role": "user", "content": "Go"}, {"type": kind}]})
    assert episode.warnings == (f"a part of the unknown type `{kind}` was not read",)


def test_openai_events():
    kinds = types_in(sdk("openai.types.responses").ResponseStreamEvent) - {"error"}
    assert {kind.split(".")[1] for kind in kinds} - RESPONSE_EVENTS == set()


def test_anthropic_deltas():
    assert types_in(sdk("anthropic.types.beta").BetaRawContentBlockDelta) - set(DELTAS) == set()


def test_gemini_parts():
    fields = sdk("google.genai.types").Part.model_fields
    assert {*fields, *(field.alias for field in fields.values())} - KEYED_PARTS.keys() == {"text"}


def test_langchain_messages():
    # A `ChatMessage` has a role of its own.
    assert types_in(sdk("langchain_core.messages").AnyMessage) - READ == {"chat", "ChatMessageChunk"}


def test_gemini_objects_are_read_as_their_json_is(one):
    types = sdk("google.genai.types")
    asks = types.Content(role="model", parts=[types.Part.from_function_call(name="look", args={"n": 1})])
    result = types.Content(parts=[types.Part.from_function_response(name="look", response={"result": "ok"})])
    done = types.Content(role="model", parts=[types.Part(text="Done")])
    reply = types.GenerateContentResponse(
        candidates=[types.Candidate(content=done, finish_reason="STOP")],
        automatic_function_calling_history=[types.UserContent("Go"), asks, result],
        usage_metadata={"prompt_token_count": 3, "candidates_token_count": 1},
    )
    episode = one(reply)
    assert [(call.tool, call.args, call.result) for call in episode.calls] == [("look", {"n": 1}, "ok")]
    assert (episode.prompt, episode.response, episode.complete, episode.warnings) == ("Go", "Done", True, ())


def test_langchain_objects_in_each_of_their_saved_forms(one):
    lc = sdk("langchain_core.messages")
    messages = [
        lc.HumanMessage("Go"),
        lc.AIMessage("", tool_calls=[{"id": "c", "name": "look", "args": {}}]),
        lc.ToolMessage("no", tool_call_id="c", status="error"),
        lc.ChatMessage("Done", role="assistant"),
    ]
    for form in messages, lc.messages_to_dict(messages), sdk("langchain_core.load").dumpd(messages):
        episode = one(form)
        assert [(call.tool, call.result, call.is_error) for call in episode.calls] == [("look", "no", True)]
        assert (episode.response, episode.warnings) == ("Done", ())
