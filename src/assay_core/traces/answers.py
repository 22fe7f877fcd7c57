"""How frameworks mark the call with which a model hands in a structured answer, in histories and in spans."""

from assay_core.model.episode import ToolCall

ADK_ANSWER_TOOL = "set_model_response"
# An output tool with a name of its own may be a function that acts, so it stays a call.
PYDANTIC_AI_ANSWER_TOOL = "final_result"
LANGCHAIN_ACCEPTED = "Returning structured response:"


def strands_accepted(call: ToolCall) -> bool:
    return bool(call.result == f"Successfully validated {call.tool} structured output")
