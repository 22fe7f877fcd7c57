"""Workload R in deepeval. Writes its report, and the failing ids to failed.json."""

import json
import re
from pathlib import Path

import jsonschema
from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import BaseMetric
from deepeval.test_case import LLMTestCase

cases = {case["prompt"]: case for case in json.loads(Path("cases.json").read_text())}
validator = jsonschema.Draft202012Validator(next(c["value"] for c in cases.values() if c["kind"] == "schema"))


class Check(BaseMetric):
    threshold = 0.5
    __name__ = "check"

    def measure(self, test_case, *args, **options):
        case, output = cases[test_case.input], test_case.actual_output
        if case["kind"] == "schema":
            self.success = validator.is_valid(json.loads(output))
        elif case["kind"] == "regex":
            self.success = bool(re.search(case["value"], output))
        else:
            self.success = (case["value"] in output) == (case["kind"] == "contains")
        self.score = float(self.success)
        return self.score

    async def a_measure(self, test_case, *args, **options):
        return self.measure(test_case)

    def is_successful(self):
        return self.success


report = evaluate(
    [LLMTestCase(input=prompt, actual_output=case["response"]) for prompt, case in cases.items()],
    [Check()],
    async_config=AsyncConfig(run_async=False),
    display_config=DisplayConfig(show_indicator=False, print_results=False),
    cache_config=CacheConfig(write_cache=False),
)
Path("deepeval.json").write_text(report.model_dump_json())
Path("failed.json").write_text(json.dumps([cases[r.input]["id"] for r in report.test_results if not r.success]))
