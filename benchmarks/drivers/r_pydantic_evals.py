"""Workload R in pydantic-evals. Writes its report, and the failing ids to failed.json."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import jsonschema
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter

cases = json.loads(Path("cases.json").read_text())
recorded = {case["prompt"]: case["response"] for case in cases}
validator = jsonschema.Draft202012Validator(next(case["value"] for case in cases if case["kind"] == "schema"))


@dataclass
class Check(Evaluator):
    kind: str
    value: object

    def evaluate(self, ctx):
        if self.kind == "schema":
            return validator.is_valid(json.loads(ctx.output))
        return bool(re.search(self.value, ctx.output)) if self.kind == "regex" else self.value not in ctx.output


async def replay(prompt):
    return recorded[prompt]


tests = [
    Case(
        name=c["id"],
        inputs=c["prompt"],
        evaluators=[Contains(c["value"]) if c["kind"] == "contains" else Check(c["kind"], c["value"])],
    )
    for c in cases
]
report = Dataset(name="r", cases=tests).evaluate_sync(replay, progress=False)
Path("pydantic-evals.json").write_bytes(EvaluationReportAdapter.dump_json(report))
Path("failed.json").write_text(
    json.dumps([case.name for case in report.cases if not all(a.value for a in case.assertions.values())])
)
