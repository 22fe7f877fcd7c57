"""What a check may ask about its place in the suite."""

from collections.abc import Callable
from typing import Any

from assay_core.model.finding import Finding
from assay_core.parsing.documents import load_document
from assay_core.parsing.nodes import Document, Map, Seq


class CheckContext:
    """Given to a check's `prepare`. `node` is the check's own mapping, and `context` the test's passages.

    Files that are named through it are kept inside the project, and count as inputs of the run.
    """

    def __init__(
        self,
        node: Map,
        locate: Callable[[str, Document], str],
        context: tuple[str, ...],
        files: dict[str, Any],
        notices: list[Finding],
    ) -> None:
        self.node, self.context, self.notices = node, context, notices
        self._locate, self._loaded = locate, files
        self.files: list[str] = []

    def path(self, name: str) -> str:
        """Where a file named in the check is: beside the suite, else from the working directory."""
        path = self._locate(name, self.node.document)
        self.files.append(path)
        self._loaded.setdefault(path, {})
        return path

    def load(self, name: str, read: Any, code: str = "E_CFG_PARSE") -> Any:
        """`read` of the YAML or JSON in that file. Tests that name the same file share the result."""
        path = self.path(name)
        if read not in self._loaded[path]:
            node = load_document(path, code)
            if isinstance(node, Map | Seq):
                node.document.is_included = code == "E_CFG_PARSE"
            self._loaded[path][read] = read(node)
        return self._loaded[path][read]
