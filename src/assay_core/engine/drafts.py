"""From a `Problem` to a `Finding`: places, masked text, and what goes into the key."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from assay_core.model.codes import CODES
from assay_core.model.credentials.in_data import secrets_in
from assay_core.model.episode import Episode
from assay_core.model.finding import Finding, KeyCounter, Kind, Problem, content_key
from assay_core.model.location import Location
from assay_core.model.masking import Hidden, presentable
from assay_core.parsing.json import as_text, dumps
from assay_core.traces.sources import MEMORY, STDIN, with_line

if TYPE_CHECKING:
    from assay_core.policy.model import Policy
    from assay_core.policy.monitor import Breach
    from assay_core.suite.model import BoundCheck, Suite, Test


class Draft(NamedTuple):
    """A finding whose owner and final kind are still open. `identity` is its part of the key."""

    identity: str
    kind: Kind
    fields: dict[str, Any]

    def finding(self, subject: str, keys: KeyCounter, test: str | None = None) -> Finding:
        return Finding(key=keys.unique(content_key(subject, self.identity)), kind=self.kind, test=test, **self.fields)

    def excused(self, kind: Kind, prefix: str = "") -> Draft:
        return Draft(
            self.identity, kind, self.fields | {"severity": "warning", "message": prefix + self.fields["message"]}
        )


def subject_of(episode: Episode) -> str:
    """What stands for an episode in keys: something that recording it again does not change."""
    if (task := episode.meta.get("task_id")) is not None:
        return f"task {as_text(task)}"
    return episode.prompt or (os.path.basename(episode.location.file) if episode.location else "")


def lines_of(episode: Episode) -> Location | None:
    """The lines of a file that hold the whole episode."""
    place = episode.location
    if place is None or place.file in (MEMORY, STDIN):
        return None
    return Location(place.file, place.line, None, place.end_line) if place.end_line else Location(place.file)


def place_of(episode: Episode, step: int | None) -> Location | None:
    """Where the call at this step stands in the trace; failing that, where the episode does."""
    call = episode.calls[step] if step is not None and 0 <= step < len(episode.calls) else None
    return with_line(call.location if call and call.place else episode.location)


def _kind(problem: Problem, serious: Kind, allows_errors: bool) -> Kind:
    if problem.severity != "error":
        return "warning" if problem.severity == "warning" else "notice"
    if not problem.unmeasured:
        return serious
    # Wrong input is never excused: `on_error` is for a check that could not run.
    return "ignored" if allows_errors and CODES[problem.code or ""].exit_code != 2 else "unverified"


class Drafter:
    """Drafts the findings of one run. `secrets` are the credentials that the run itself was given."""

    def __init__(
        self, suite: Suite | None, policy: Policy | None, redact_prompts: bool, secrets: Collection[str] = ()
    ) -> None:
        self._suite, self._policy, self._redact = suite, policy, redact_prompts
        self._given = Hidden(secrets=secrets)
        # Whether anything is hidden beside an episode's own credentials.
        self.hides_more = bool(secrets or redact_prompts or (policy and policy.secrets))
        contexts: dict[str | None, list[str]] = {}
        for test in suite.tests if suite and redact_prompts else ():
            if test.context:
                contexts.setdefault(None if test.match else test.prompt, []).extend(test.context)
        # By the prompt of the episodes that may quote them; under None, those that any episode may.
        self._contexts = {prompt: Hidden(texts) for prompt, texts in contexts.items()}
        self._hidden_for: tuple[Episode | None, Hidden] = None, self._given
        self._hidden_with: tuple[Hidden | None, Test | None, Hidden] = None, None, self._given

    def hidden(self, episode: Episode | None, test: Test | None = None) -> Hidden:
        """What no output may show: credentials, what `never_flows` guards, and prompts if they are redacted."""
        # Each is read once: in a live run, another thread may replace it at any moment.
        cached, hidden = self._hidden_for
        if episode is not cached:
            hidden = self._given if episode is None else self._hidden_in(episode)
            self._hidden_for = episode, hidden
        if test is None or not self._redact:
            return hidden
        cached_hidden, cached_test, with_test = self._hidden_with
        if hidden is not cached_hidden or test is not cached_test:
            with_test = Hidden([test.prompt or "", *test.context], hidden)
            self._hidden_with = hidden, test, with_test
        return with_test

    def _hidden_in(self, episode: Episode) -> Hidden:
        contents = episode.contents()
        texts = [episode.prompt or "", *(turn.text for turn in episode.user_turns)] if self._redact else []
        if self._policy is not None and self._policy.secrets:
            calls = [(call.args, call.raw_args, call.result) for call in episode.calls]
            texts += self._policy.secrets_in([episode.prompt, episode.response, calls])
        secrets = secrets_in(contents)
        if not texts and not secrets:
            return self._given
        contexts = [self._contexts[key] for key in {episode.prompt, None} & self._contexts.keys()]
        return Hidden(set(texts), self._given, *contexts, secrets=secrets)

    def secrets_in_prompt(self, episode: Episode) -> Collection[str]:
        """A password in a prompt may be known for one only by the argument that it was then passed as."""
        if not (episode.prompt and episode.calls):
            return ()
        return [secret for secret in secrets_in(episode.contents()) if secret in episode.prompt] or ()

    def violation(self, breach: Breach, episode: Episode) -> Draft:
        assert self._policy is not None
        problem, policy = breach.problem, self._policy
        rule = policy.rules[breach.rule] if breach.rule >= 0 else None
        call = None if problem.step is None else episode.calls[problem.step]
        in_trace = place_of(episode, problem.step)
        in_policy = problem.related or policy.location
        hidden = self.hidden(episode)
        original = None
        if call is not None and in_trace is not None:
            args = presentable(call.args if call.args is not None else call.raw_args, hidden)
            original = presentable(call.tool) + ("" if args is None else " " + presentable(dumps(args)))
        frame = self._suite.frame if self._suite else ()
        known = self._suite is None or self._suite.file is not None
        rests_on = (lines_of(episode), *frame, *rule.rests_on) if rule and rule.rests_on and known else (None,)
        places = [in_trace, in_policy] if in_trace else [in_policy]
        concerned = [rule] if rule else policy.rules
        kind = _kind(problem, "violation", bool(concerned) and all(each.allows_errors for each in concerned))
        own_id = rule.own_id if rule else None
        draft = _draft(problem, kind, own_id, problem.value, episode, places, original, rests_on, hidden)
        draft.fields["rule"] = problem.rule
        return draft

    def failure(self, problem: Problem, test: Test, check: BoundCheck | None, episode: Episode | None) -> Draft:
        assert self._suite is not None
        node = test.node if check is None else check.node
        in_trace = None if episode is None else place_of(episode, problem.step)
        rests_on: list[Location | None] = [*self._suite.frame, test.node.span() if self._suite.file else None]
        if check is not None:
            rests_on += map(Location, check.files)
        if episode is not None or check is None:
            # Which trials count, and how many, depends on every episode of every file.
            rests_on.append(lines_of(episode) if episode and not test.min_pass_rate else None)
        hidden = self.hidden(episode, test)
        original = None if self._redact else presentable(node.document.line(node.line), hidden)
        rule = problem.rule or (check.type if check else None)
        kind = _kind(problem, "failure", test.allows_errors)
        places = [node.at(), in_trace, problem.related]
        return _draft(
            problem, kind, rule, [problem.expected, problem.value], episode, places, original, rests_on, hidden
        )


def _draft(
    problem: Problem, kind: Kind, rule: str | None, value: Any, episode: Episode | None,
    places: list[Any], original: str | None, rests_on: Sequence[Location | None], hidden: Hidden,
) -> Draft:  # fmt: skip
    calls = episode.calls if episode else ()
    tool = calls[problem.step].tool if problem.step is not None and 0 <= problem.step < len(calls) else ""
    if problem.cause is not None and problem.cause != problem.step and 0 <= problem.cause < len(calls):
        places.append(with_line(calls[problem.cause].location))
    default = "E_UNMEASURED" if problem.unmeasured else "E_TEST_FAILED"
    code = problem.code or default
    fields = {
        "code": code,
        "rule": rule,
        "severity": "warning" if kind == "ignored" else problem.severity,
        "message": presentable(problem.message, hidden),
        "location": places[0],
        "related": tuple([place for place in places[1:] if place is not None]),
        "episode": episode and presentable(episode.id),
        "step": problem.step,
        "expected": presentable(problem.expected, hidden),
        "actual": presentable(problem.actual, hidden),
        "original": original,
        "fix": presentable(problem.fix, hidden) or CODES[code if code in CODES else default].fix,
        "rests_on": tuple(rests_on) if all(rests_on) else (),
    }
    return Draft(f"{rule}\0{code}\0{tool}\0{dumps(value, sort_keys=True)}", kind, fields)
