"""Strands Agents: the result of an agent, a graph or a swarm, or the messages of an agent or a stored session."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.answers import strands_accepted
from assay_core.traces.frameworks.run import SUMMARISED, Run
from assay_core.traces.frameworks.shapes import Entries, Record

# What Strands writes in place of a call that the token limit cut.
_CUT_CALL = "tool use was incomplete due to maximum token limits being reached."


def read(fields: Record, messages: Entries, location: Location) -> Episode:
    run = Run()
    for message, place in messages:
        if "role" not in message and "message" in message:
            _message(run, message["message"], place.child("message"))
        elif "agent" in message:
            with run.acting(message["agent"]):
                _message(run, message, place)
        else:
            _message(run, message, place)
    if _CUT_CALL in (run.response or ""):
        run.replied("max_tokens")
    if fields.get("type") != "agent_result":
        if messages[0][0].get("role") == "assistant":
            run.warn("the conversation manager has dropped the first messages: pass the result instead", location)
        run.cut_short = run.is_waiting() or (run.lacks_answer() and not _has_output(run))
    elif not messages and fields["message"]:
        _message(run, fields["message"], location.child("message"))
        run.warn("`to_dict()` keeps only a run's last message: save `agent.messages` instead", location)
    if fields.get("stop_reason") == "interrupt":
        run.pause()
    if _has_output(run) and run.response is None:
        run.conclude(run.calls[-1].args)
    run.conclude(fields.get("structured_output"))
    run.drop(strands_accepted)
    return run.close(fields, location, "type", "message", "structured_output", "checkpoint")


def _message(run: Run, message: Record, place: Location) -> None:
    if type(message.get("content")) is not list:
        run.add(message, place)
        return
    blocks = []
    for block in message["content"]:
        if type(block) is dict and "injected" in block:
            run.system(block["injected"]["text"])
        elif type(block) is dict and block.keys() == {"summary"}:
            run.warn(SUMMARISED, place)
        else:
            blocks.append(block)
    run.add(message | {"content": blocks}, place)
    run.use((message.get("metadata") or {}).get("usage"))


def _has_output(run: Run) -> bool:
    return bool(run.calls) and strands_accepted(run.calls[-1])
