"""`run.json`, which holds the whole run, and upstream's `summary.json`."""

from heapq import nlargest

import orjson

from assay_core.api import ReporterConfig, Run, encode_run, hookimpl, resolution
from assay_reporters.sarif import MOST_RESULTS


class JsonReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        self._config.write(encode_run(run))


class SummaryReporter:
    def __init__(self, config: ReporterConfig) -> None:
        self._config = config

    @hookimpl
    def assay_run_finished(self, run: Run) -> None:
        summary, counts = run.summary, run.summary.counts
        slowest = nlargest(5, run.results, key=lambda result: result.duration)
        omitted = sum(finding.kind != "notice" for finding in run.findings) - MOST_RESULTS
        report = {
            "schema": "assay.run_summary.v1",
            "schema_version": 1,
            "reason_code_version": 1,
            **resolution(run),
            "provenance": {
                "assay_version": run.plan.version,
                "verify_mode": self._config.options.get("verify_mode", "enabled"),
            },
            "rates": [rate.to_dict() for rate in run.rates],
            "results": {
                "passed": counts["pass"] + counts["warn"] + counts["allowed_on_error"],
                "failed": counts["fail"] + counts["error"],
                "total": summary.total,
            },
            "statuses": counts,
            "agent_was_run": run.plan.live,
            "unexercised_rules": summary.unexercised_rules,
            "finished": run.finished,
            "seeds": {"seed_version": 1, "order_seed": None, "judge_seed": None},
            "performance": {
                "total_duration_ms": round(summary.duration * 1000),
                "cache_hit_rate": summary.cache_hit_rate,
                "slowest_tests": [{"test_id": r.id, "duration_ms": round(r.duration * 1000)} for r in slowest],
            },
            **({"sarif": {"omitted": omitted}} if omitted > 0 else {}),
        }
        self._config.write(orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
