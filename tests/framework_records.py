"""A small saved run of each agent framework."""

ARGS = {"amount": 900}
CHAT_CALL = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": ARGS}}
CHAT = [
    {"role": "user", "content": "Go"},
    {"role": "assistant", "content": "", "tool_calls": [CHAT_CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "paid"},
    {"role": "assistant", "content": "Done."},
]


def pydantic_ai(kind, part_kind, **part):
    message = {"kind": kind, "parts": [{"part_kind": part_kind, **part}]}
    if kind == "response":
        message["finish_reason"] = "stop"
    return message


def adk(author, **part):
    return {"author": author, "invocationId": "i", "content": {"parts": [part]}}


def strands(role, **block):
    return {"role": role, "content": [block], "tracking_id": "t"}


def llama(role, block_type, extra=None, **block):
    return {"role": role, "additional_kwargs": extra or {}, "blocks": [{"block_type": block_type, **block}]}


def autogen(kind, content, source="support"):
    return {"type": kind, "source": source, "content": content}


def item(**raw):
    return {"agent": {"name": "support"}, "raw_item": raw}


def claude(*blocks, **more):
    return {"content": list(blocks), "parent_tool_use_id": None, **more}


def step(call, observations, **more):
    reply = {"tool_calls": call, "raw": {"finish_reason": "tool_calls"}}
    return {"step_number": 1, "model_output_message": reply, "observations": observations, **more}


FINAL = {"id": "f", "function": {"name": "final_answer", "arguments": {"answer": "Done."}}}
UI_CALL = {"type": "tool-refund", "toolCallId": "c", "state": "output-available", "input": ARGS, "output": "paid"}
# The record, the path to its list of entries, and an entry with something unknown.
RUNS = {
    "pydantic-ai": (
        {"messages": [
            pydantic_ai("request", "user-prompt", content=["Go", {"kind": "binary", "data": "AA=="}]),
            pydantic_ai("response", "tool-call", tool_name="refund", args=ARGS, tool_call_id="c"),
            pydantic_ai("request", "tool-return", tool_name="refund", content="paid", tool_call_id="c"),
            pydantic_ai("response", "text", content="Done."),
        ]},
        ["messages"],
        pydantic_ai("response", "errand"),
    ),
    "openai-agents": (
        {"input": "Go", "final_output": "Done.", "new_items": [
            item(type="function_call", name="refund", arguments=ARGS, call_id="c"),
            item(type="function_call_output", output="paid", call_id="c"),
        ]},
        ["new_items"],
        item(type="errand"),
    ),
    "langgraph": ({"messages": CHAT, "structured_response": None}, ["messages"], {"type": "errand"}),
    "google-adk": (
        {"state": {"pending": {"name": "refund", "args": ARGS}}, "events": [
            adk("user", text="Go"),
            adk("support", functionCall={"name": "refund", "args": ARGS}) | {"finishReason": "STOP"},
            adk("support", functionResponse={"name": "refund", "response": {"result": "paid"}}),
            adk("support", text="Do") | {"partial": True},
            adk("support", text="Done.", thoughtSignature="x", inlineData=None),
        ]},
        ["events"],
        adk("support", errand={}),
    ),
    "strands": (
        {"messages": [
            strands("user", text="Go"),
            strands("assistant", toolUse={"toolUseId": "c", "name": "refund", "input": ARGS}),
            strands("user", toolResult={"toolUseId": "c", "status": "success", "content": [{"text": "paid"}]}),
            strands("assistant", text="Done."),
        ]},
        ["messages"],
        strands("assistant", errand={"do": "it"}),
    ),
    "llama-index": (
        {"messages": [
            llama("user", "text", text="Go"),
            llama("assistant", "text", {"tool_calls": [CHAT_CALL]}, text=""),
            llama("tool", "text", {"tool_call_id": "c"}, text="paid"),
            llama("assistant", "text", text="Done."),
        ]},
        ["messages"],
        llama("assistant", "errand"),
    ),
    "autogen": (
        {"stop_reason": "Text 'Done' mentioned", "messages": [
            autogen("TextMessage", "Go", "user"),
            autogen("ToolCallRequestEvent", [{"id": "c", "name": "refund", "arguments": ARGS}]),
            autogen("ToolCallExecutionEvent", [{"call_id": "c", "content": "paid"}]),
            autogen("TextMessage", "Done."),
        ]},
        ["messages"],
        autogen("ErrandEvent", "x"),
    ),
    "crewai": (
        {"raw": "Done.", "tasks_output": [{"description": "Go", "agent": "support", "messages": CHAT}]},
        ["tasks_output", 0, "messages"],
        {"role": "assistant", "content": [{"type": "errand"}]},
    ),
    "smolagents": (
        {"steps": [{"task": "Go", "task_images": None}, step([CHAT_CALL], "paid"), step([FINAL], "Done.", is_final_answer=True)]},
        ["steps"],
        {"errand": 1},
    ),
    "claude-agent-sdk": (
        {"messages": [
            {"subtype": "init", "data": {"session_id": "s"}},
            claude({"text": "Go"}),
            claude({"id": "c", "name": "refund", "input": ARGS}, model="m"),
            claude({"tool_use_id": "c", "content": "paid", "is_error": None}),
            claude({"text": "Done."}, model="m"),
            {"subtype": "success", "num_turns": 2, "is_error": False, "result": "Done."},
        ]},
        ["messages"],
        claude({"errand": 1}, model="m"),
    ),
    "vercel-ai": (
        {"messages": [
            {"role": "user", "parts": [{"type": "text", "text": "Go"}]},
            {"role": "assistant", "parts": [{"type": "step-start"}, UI_CALL]},
            {"role": "assistant", "parts": [{"type": "data-weather"}, {"type": "text", "text": "Done."}]},
        ]},
        ["messages"],
        {"role": "assistant", "parts": [{"type": "errand"}]},
    ),
}  # fmt: skip
