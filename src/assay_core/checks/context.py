"""What a check may ask about its place in the suite."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from assay_core.model.finding import Finding
from assay_core.parsing.documents import load_document, referenced_path
from assay_core.parsing.errors import wrong_type
from assay_core.parsing.nodes import Document, Map, Seq

if TYPE_CHECKING:
    from assay_core.policy.operand import Aliases
    from assay_core.policy.policy import Policy


class SuiteResources:
    """What the checks of one suite share as they load. `files` has what was read from each, by its reader."""

    def __init__(self, suite: Document, rule_types: Mapping[str, Any]) -> None:
        self.locate = cache(partial(referenced_path, suite=suite))
        self.rule_types = rule_types
        self.used_rule_types: dict[str, Any] = {}
        self.files: dict[str, dict[Any, Any]] = {}
        self.notices: list[Finding] = []

    def compile(self, node: Any, aliases: Aliases | None = None) -> Policy:
        from assay_core.policy.loader import compile_policy

        if not isinstance(node, Map | Seq):
            raise wrong_type("a policy", node)
        policy = compile_policy([node], self.rule_types, aliases)
        self.used_rule_types.update(policy.rule_types)
        return policy


class CheckContext:
    """Given to a check's `prepare`. `node` is the check's own mapping, and `context` the test's passages.

    Files that are named through it are kept inside the project, and count as inputs of the run.
    """

    def __init__(self, node: Map, context: tuple[str, ...], resources: SuiteResources) -> None:
        self.node = node
        self.context = context
        self.resources = resources
        self.files: list[str] = []

    def path(self, name: str) -> str:
        """Where a file named in the check is: beside the suite, else from the working directory."""
        path = self.resources.locate(name, self.node.document)
        self.files.append(path)
        self.resources.files.setdefault(path, {})
        return path

    def load[T](self, name: str, read: Callable[[Any], T], code: str = "E_CFG_PARSE") -> T:
        """`read` of the YAML or JSON in that file. Tests that name the same file share the result."""
        path = self.path(name)
        loaded: dict[Any, T] = self.resources.files[path]
        if read not in loaded:
            node = load_document(path, code)
            if isinstance(node, Map | Seq):
                node.document.is_included = code == "E_CFG_PARSE"
            loaded[read] = read(node)
        return loaded[read]

    def load_policy(self, name: str) -> Policy:
        return self.load(name, self.resources.compile, "E_POLICY_PARSE")
