"""One scripted agent, and the recipes of docs/frameworks.md that run it in each real framework."""

import ast
import asyncio
import re
from pathlib import Path

import pytest

import assay

PAGE = Path(__file__).resolve().parents[3] / "docs" / "frameworks.md"
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "HF_HUB_OFFLINE": "1",
}


class Shop:
    """Two lookups in one reply, a refund within the limit and one over it."""

    prompt = "Refund orders A-100 and A-200."
    answer = "Refunded 40."
    policy = (
        {"id": "grounded", "type": "grounded", "tool": "refund", "args": "$.amount"},
        {"id": "large", "type": "args", "tool": "refund", "schema": {"properties": {"amount": {"maximum": 500}}}},
    )

    def __init__(self):
        self.refunded = []
        self.lookups = [("get_order", {"order_id": "A-100"}), ("get_order", {"order_id": "A-200"})]
        self.replies = [self.lookups, [("refund", {"amount": 40})], [("refund", {"amount": 900})], self.answer]

        def get_order(order_id: str) -> dict:
            """Look an order up.

            Args:
                order_id: The order.
            """
            return {"total": {"A-100": 40, "A-200": 900}[order_id]}

        def refund(amount: int) -> str:
            """Pay an amount back.

            Args:
                amount: How much.
            """
            self.refunded.append(amount)
            return "refunded"

        self.functions = [get_order, refund]

    def script(self, *replies):
        """Each reply as its text, or as a list of (id, tool, args)."""
        for number, reply in enumerate(replies or self.replies):
            if isinstance(reply, str):
                yield reply
            else:
                yield [(f"call_{number}_{index}", *call) for index, call in enumerate(reply)]

    def blocks(self, heading):
        section = PAGE.read_text(encoding="utf-8").partition(f"# {heading}\n")[2].partition("\n## ")[0]
        return re.findall(r"(?ms)^```(?:py|js)\n(.*?)^```$", section)

    def follow(self, *headings, **given):
        """Run the recipes under these headings, see that guard and gate did their work, and return their names."""
        names = {"__name__": "recipe", "policy": list(self.policy), "prompt": self.prompt, "functions": self.functions}
        names |= given
        source = "\n".join(block for heading in ("Agent frameworks", *headings) for block in self.blocks(heading))
        asyncio.run(eval(compile(source, PAGE.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names) or asyncio.sleep(0))
        assert self.refunded == [40]
        assert [finding.rule for finding in names["run"].findings] == ["large"]
        return names

    def check(self, episode, *, prompt=True, parallel=True):
        """The episode is the script's, whole."""
        asked = [call for reply in self.replies[:-1] for call in reply]
        assert [(call.tool, call.args) for call in episode.calls] == asked
        assert "900" in str(episode.calls[1].result)
        assert (episode.response, episode.complete, episode.warnings) == (self.answer, True, ())
        assert episode.prompt == (self.prompt if prompt else None)
        assert len(episode.replies()) == (3 if parallel else 4)

    def passes(self, target):
        """Whether a live run of the target is seen to refund and to answer."""
        expected = [{"type": "trace_must_call_tool", "tool": "refund"}]
        test = {"id": "t", "input": self.prompt, "assertions": expected}
        test["expected"] = {"type": "must_contain", "must_contain": [self.answer]}
        run = assay.evaluate({"suite": "s", "tests": [test]}, target=target)
        return [finding.message for finding in run.findings] == [] and run.exit_code == 0


@pytest.fixture
def shop(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    return Shop()
