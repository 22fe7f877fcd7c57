"""Names in a policy that look like slips for the tools that the traces show."""

from collections.abc import Collection, Iterator

from assay_core.model.finding import Finding
from assay_core.parsing.spelling import nearest
from assay_core.policy.names import Names, is_pattern
from assay_core.policy.policy import Policy
from assay_core.policy.rules.access import Allow
from assay_core.safety.diagnostics import diagnostic

# A denied tool is meant to be absent, and `hash` is no slip for `bash`, so the bar is higher.
_NEAR = 0.75
_NEAR_IF_FORBIDDEN = 0.85


def misspellings(policy: Policy, tools: Collection[str]) -> Iterator[Finding]:
    """A notice for each name that no trace shows while a near spelling, which the rule does not name, appears."""
    shown = _ShownTools(tools)
    met = set(tools)
    for rule in policy.rules:
        names = rule.named_tools()
        absent = [name for name in names if name not in met and not is_pattern(name)]
        met.update(absent)
        if not absent or isinstance(rule, Allow):
            continue
        named = Names(names)
        forbidden = set(rule.forbidden_tools())
        for name in absent:
            near = shown.nearest(name, _NEAR_IF_FORBIDDEN if name in forbidden else _NEAR)
            if near is not None and near not in named:
                message = f"rule `{rule.id}` names `{name}`, which no trace shows; did you mean `{near}`?"
                yield diagnostic("W_TOOL_SPELLING", message, rule.location, severity="warning", rule=rule.id)


class _ShownTools:
    """A slip leaves the length about right, and the first or the last two letters, so tools are filed by those."""

    def __init__(self, tools: Collection[str]) -> None:
        self._by_lower_case = {tool.lower(): tool for tool in sorted(tools)}
        self._by_start: dict[tuple[int, str], list[str]] = {}
        self._by_end: dict[tuple[int, str], list[str]] = {}
        for tool in self._by_lower_case:
            self._by_start.setdefault((len(tool), tool[:2]), []).append(tool)
            self._by_end.setdefault((len(tool), tool[-2:]), []).append(tool)

    def nearest(self, name: str, cutoff: float) -> str | None:
        word = name.lower()
        slack = (len(word) + 1) // 4
        alike: list[str] = []
        for length in range(len(word) - slack, len(word) + slack + 1):
            alike += self._by_start.get((length, word[:2]), ())
            alike += self._by_end.get((length, word[-2:]), ())
        return self._by_lower_case.get(nearest(word, alike, cutoff) or "")
