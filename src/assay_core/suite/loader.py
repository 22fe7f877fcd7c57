"""From a suite file or mapping to a `Suite`, with all of its errors reported together."""

import os
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from attrs import evolve

from assay_core.checks.context import CheckContext
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.extensions import Extensions
from assay_core.model.location import Location
from assay_core.parsing.documents import confine, load_document, referenced_path
from assay_core.parsing.errors import Errors, unknown, wrong_type
from assay_core.parsing.nodes import Document, Map, Seq, from_memory, is_anchor_holder, not_enforced
from assay_core.parsing.spelling import nearest
from assay_core.parsing.structure import class_reader, config_fields
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path
from assay_core.suite.binding import Binder
from assay_core.suite.model import BoundCheck, IgnoredMutants, Suite, Test
from assay_core.suite.sections import Settings, SuiteFile, TestSection

SuiteLike = StrPath | Mapping[str, Any] | Suite


def read_suite(suite: SuiteLike, extensions: Extensions, allow_ineffective: bool = False) -> Suite:
    if isinstance(suite, Suite):
        return suite
    if isinstance(suite, str | os.PathLike):
        node, file = load_document(suite, "E_CFG_PARSE", "E_MISSING_CONFIG"), display_path(suite)
    else:
        node, file = from_memory(suite, Document("<suite>", "E_CFG_PARSE")), "<suite>"
    if not isinstance(node, Map):
        fix = "write a mapping with `suite` and `tests`; `assay init` writes one"
        raise AssayError.of("E_CFG_PARSE", f"{file} holds no suite", Location(file, 1), fix=fix)
    return compile_suite(node, extensions, allow_ineffective)


def compile_suite(node: Map, extensions: Extensions, allow_ineffective: bool) -> Suite:
    return _Loader(node, extensions, allow_ineffective).suite()


class _Loader:
    def __init__(self, node: Map, extensions: Extensions, allow_ineffective: bool) -> None:
        self._node = node
        self._lenient = allow_ineffective
        self._errors = Errors()
        self._binder = Binder(extensions, node.document, allow_ineffective)
        self._resources = self._binder.resources
        self._notices = self._resources.notices
        self._settings = Settings()
        self._defaults: Map | None = None

    def suite(self) -> Suite:
        node, errors = self._node, self._errors
        holders = [key for key in node if is_anchor_holder(key)]
        head = errors.attempt(node, None, class_reader(SuiteFile), node, " in the suite", holders)
        if node.get("settings") is not None:
            self._settings = errors.attempt(node, "settings", self._read_settings, node["settings"]) or self._settings
        if isinstance(defaults := node.get("defaults"), Map):
            self._defaults = defaults
            for key in defaults.keys() - {"expected", "assertions"}:
                errors.add(defaults, key, unknown("key", key, ("expected", "assertions"), " under `defaults`"))
        if node.get("thresholds"):
            self._not_enforced(node, "thresholds", "set `min_score` on a check, or `settings.thresholding.min_floor`")
        tests = errors.attempt(node, "tests", self._tests, node["tests"]) if "tests" in node else None
        policy = errors.attempt(node, "policy", self._policy, node.get("policy"))
        traces = errors.attempt(node, "traces", self._traces, head.traces if head else ())
        ignored = errors.attempt(node, "mutation", _ignored_mutants, node.get("mutation"))
        errors.raise_any()
        assert head is not None
        used = Extensions(self._binder.used, self._resources.used_rule_types, {}, {})
        return Suite(
            name=head.suite,
            model=head.model,
            file=None if node.document.text is None else node.document.file,
            tests=tuple(sorted(tests or (), key=attrgetter("id"))),
            settings=self._settings,
            traces=traces or (),
            policy=policy,
            ignored_mutants=ignored or (),
            files=tuple(self._resources.files),
            frame=node.frame("tests"),
            notices=tuple({(n.key, n.location): n for n in self._notices}.values()),
            source=node,
            recipe=(compile_suite, (node, used, self._lenient)),
        )

    def _not_enforced(self, node: Map, key: str, fix: str | None = None) -> None:
        self._notices.append(not_enforced(node, key, f"`{key}` is not enforced", fix))

    def _read_settings(self, node: Any) -> Settings:
        known = list(config_fields(Settings))
        # Upstream only warns of an unknown setting. One that is a slip for a real setting is an error.
        foreign = (
            [key for key in node if key not in known and not nearest(key, known, 0.75)] if isinstance(node, Map) else []
        )
        settings = class_reader(Settings)(node, " under `settings`", foreign)
        for key in foreign:
            error = unknown("setting", key, known, ", which is not enforced")
            error.code, error.suggestion = "W_DEPRECATED", None
            self._notices.append(node.finding(error, key, "warning"))
        if settings.bail_on_first_failure:
            self._not_enforced(node, "bail_on_first_failure", "remove it: a run always reports every failure")
        for key in (settings.judge or {}).keys() - {"samples"}:
            self._not_enforced(node["judge"], key, "remove it; `rubric_version` is set on each check")
        samples = (settings.judge or {}).get("samples")
        if samples is not None and (type(samples) is not int or samples < 1):
            raise node["judge"].error(wrong_type("a whole number of at least 1", samples), "samples")
        return settings

    def _policy(self, given: Any) -> Any:
        if isinstance(given, str):
            return referenced_path(given, self._node.document, self._node.document)
        if given is None or isinstance(given, Map | Seq):
            return given
        raise wrong_type("the path of a policy file, or the policy itself", given)

    def _traces(self, names: tuple[str, ...]) -> tuple[str, ...]:
        folder = os.path.dirname(self._node.document.file)
        paths = tuple(os.path.join(folder, name) for name in names)
        for path in paths:
            if "\0" in path:
                raise Invalid("a path cannot hold a NUL character")
            confine(path, self._node.document)
        return paths

    def _tests(self, node: Any) -> list[Test]:
        if not isinstance(node, Seq):
            raise wrong_type("a list of tests", node)
        if not node:
            raise Ineffective("`tests` is empty", fix="add a test, or check a policy alone with `--policy`")
        tests: dict[str, Test] = {}
        for n, entry in enumerate(node):
            read = self._cases if isinstance(entry, Map) and "cases" in entry else self._one_test
            for test in self._errors.attempt(node, n, read, entry) or ():
                first = tests.setdefault(test.id, test)
                if first is not test:
                    where = f" on line {first.node.line}" if first.node.line else ""
                    clash = Invalid(f"the id `{test.id}` is already used{where}", fix="give each test its own id")
                    self._errors.add(entry, "id", clash)
        return list(tests.values())

    def _one_test(self, node: Any) -> list[Test]:
        test = self._test(node)
        return [] if test is None else [test]

    def _cases(self, node: Map) -> list[Test]:
        """A test for each case. The first that has an error is the last that is read."""
        from assay_core.suite.cases import cases_in_file, cases_in_list
        from assay_core.suite.filling import Filler

        given = node["cases"]
        place = CheckContext(node, (), self._resources)
        try:
            cases = cases_in_file(place.path(given)) if isinstance(given, str) else cases_in_list(given)
        except Invalid as error:
            raise node.error(error, "cases") from None
        filler = Filler()
        tests: list[Test] = []
        findings = self._errors.findings
        known = len(findings)
        for number, case in enumerate(cases, 1):
            filled = self._errors.attempt(node, "cases", filler.filled, node, case.values)
            test = filled and self._errors.attempt(node, None, self._test, filled)
            if not isinstance(test, Test):
                of_case = f" (case {number}, {case.place})" if case.place.line else f" (case {number})"
                findings[known:] = [evolve(found, message=found.message + of_case) for found in findings[known:]]
                return []
            checks = tuple(evolve(check, files=(*check.files, *place.files)) for check in test.checks)
            family = str(node["id"])
            test_id = test.id if "{{" in family else f"{test.id}[{number}]"
            tests.append(evolve(test, id=test_id, family=family, checks=checks))
        if not filler.has_filled:
            fix = 'write a column\'s name in double braces where its value belongs: `input: "Where is {{order}}?"`'
            raise node.error(Invalid("the test uses no value of its cases", fix=fix), "cases")
        return tests

    def _turn_checks(self, node: Map, given: TestSection) -> list[BoundCheck]:
        if given.input is not None or not given.turns:
            message = "`turns` is empty" if given.input is None else "a test has `input` or `turns`, not both"
            raise node.error(Invalid(message, fix="write each thing that the user says as a turn's `input`"), "turns")
        checks: list[BoundCheck] = []
        for number, turn in enumerate(node["turns"]):
            own, inline = self._checks_under(turn, ())
            if inline:
                raise turn.error(Invalid("an assertion on inline data belongs to no turn", fix="move it to the test"))
            checks += [evolve(check, turn=number) for check in own]
        return checks

    def _checks_under(self, source: Map, context: tuple[str, ...]) -> tuple[list[BoundCheck], list[BoundCheck]]:
        """Those on an episode, and those on inline data."""
        errors = self._errors
        checks: list[BoundCheck] = []
        inline: list[BoundCheck] = []
        if "expected" in source:
            checks += errors.attempt(source, "expected", self._binder.expected, source["expected"], context) or ()
        listed = source.get("assertions")
        if isinstance(listed, Seq):
            assertions, inline = errors.attempt(source, "assertions", self._binder.assertions, listed, context) or (
                [],
                [],
            )
            checks += assertions
        elif listed is not None and source is self._defaults:
            errors.add(source, "assertions", wrong_type("a list", listed))
        return checks, inline

    def _test(self, node: Any) -> Test | None:
        if not isinstance(node, Map):
            raise wrong_type("a test such as `{id: greets, input: Hi, expected: ...}`", node)
        errors, settings = self._errors, self._settings
        known = len(errors.findings)
        given = errors.attempt(node, None, class_reader(TestSection), node, f" in test `{node.get('id', '?')}`")
        prompt, context = (given.input.prompt, given.input.context) if given and given.input else (None, ())
        checks, inline = self._checks_under(node, context)
        turns: tuple[str, ...] = ()
        if given and given.turns is not None:
            checks = self._turn_checks(node, given) + checks
            turns = tuple(turn.input for turn in given.turns)
            prompt = given.turns[0].input
        # Defaults are for answers, so a test of inline data alone goes without them.
        if self._defaults is not None and (checks or not inline):
            default_checks, default_inline = self._checks_under(self._defaults, context)
            checks += default_checks
            inline += default_inline
        if given is None or len(errors.findings) > known:
            return None
        if not given.id:
            raise Invalid("the test's id is empty", fix="name the test")
        if not (checks or inline or (self._lenient and given.assertions)):
            raise Ineffective(
                f"test `{given.id}` has no check", fix="add `expected:` or `assertions:` at the same depth as `input:`"
            )
        if given.match is not None:
            _check_match(node, given.match)
        return Test(
            id=given.id,
            prompt=prompt,
            context=context,
            match=given.match,
            checks=tuple(checks),
            inline=tuple(inline),
            tags=given.tags,
            allows_errors=(given.on_error or settings.on_error) == "allow",
            min_pass_rate=given.min_pass_rate or settings.min_pass_rate,
            trials=given.trials or settings.trials,
            timeout=given.timeout_seconds or settings.timeout_seconds,
            quarantine=given.quarantine,
            min_floor=settings.thresholding.min_floor,
            node=node,
            turns=turns,
        )


def _check_match(test: Map, match: dict[str, Any]) -> None:
    if not match:
        raise test.error(
            Invalid("`match` is empty", fix="write `match: {id: NAME}` or `match: {meta.task_id: 7}`"), "match"
        )
    for key, value in match.items():
        if key not in ("id", "prompt", "model") and not key.startswith("meta."):
            error = Invalid(f"`match` cannot select by `{key}`", fix=f"use `id`, `prompt`, `model` or `meta.{key}`")
            raise test["match"].error(error, key)
        if value is None or isinstance(value, dict | list):
            raise test["match"].error(wrong_type("text or a number", value), key)
        if key == "id" and test["match"].texts:
            match[key] = test["match"].texts.get(key, value)


def _ignored_mutants(node: Any) -> tuple[IgnoredMutants, ...]:
    if node is None:
        return ()
    from assay_core.suite.mutation import MutationSection

    entries = class_reader(MutationSection)(node, " under `mutation`").ignore
    return tuple(IgnoredMutants(e.reason, e.mutator, e.tool, e.key, e.location, e.argument) for e in entries)
