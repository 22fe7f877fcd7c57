"""A user's program. It is run and type-checked against the installed wheel, outside the checkout."""

from collections.abc import Iterator
from typing import assert_type

import attrs

import assay


@attrs.frozen
class Short:
    most: int

    def check(self, episode: assay.Episode) -> Iterator[assay.Problem]:
        if len(episode.require_response()) > self.most:
            yield assay.Problem("too long", expected=self.most)


class Plugin:
    @assay.hookimpl
    def assay_register_checks(self) -> dict[str, type[assay.Check]]:
        return {"short": Short}


run = assay.evaluate("airline/eval.yaml", plugins=[Plugin()], reporters={"junit": "junit.xml"})
assert_type(run, assay.Run)
assert_type(run.results[0].findings, tuple[assay.Finding, ...])
run.raise_for_failures()

policy = assay.load_policy("airline/policy.yaml")
assert_type(assay.Guard(policy).check("cancel_reservation", {"reservation_id": "A"}).allowed, bool)
assert_type(next(assay.read_traces("airline/traces/good")).calls[0].tool, str)
assert_type(assay.explain("airline/traces/good", policy).passed, bool)
assert_type(assay.doctor("airline/eval.yaml").exit_code, int)
assert_type(assay.mutate("airline/eval.yaml").score, float | None)


def mistakes() -> None:
    """Each is an error to a type checker, or `--strict` would call its comment unused."""
    assay.evaluate(policy=policy, traces=123)  # type: ignore[arg-type]
    assay.evaluate("eval.yaml", stric=True)  # type: ignore[call-arg]
    assay.evaluate("eval.yaml", provider_options={"judge_modle": "m"})  # type: ignore[arg-type]


assert_type(assay.gate(".assay/agent.jsonl").passed, bool)
