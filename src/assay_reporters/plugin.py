"""The built-in reporters. This module is loaded through the `assay` entry-point group, like any other."""

from assay_core.api import LazyMapping, hookimpl

# Reporters finish in this order, so that the ones which state the exit code learn of an earlier failure.
_REPORTERS = {
    "junit": "junit:JUnitReporter",
    "sarif": "sarif:SarifReporter",
    "html": "html.reporter:HtmlReporter",
    "markdown": "markdown:MarkdownReporter",
    "github": "github:GitHubReporter",
    "agent": "agent.writer:AgentReporter",
    "json": "json:JsonReporter",
    "summary": "json:SummaryReporter",
    "console": "console:ConsoleReporter",
}


@hookimpl
def assay_register_reporters() -> LazyMapping:
    return LazyMapping({name: f"assay_reporters.{target}" for name, target in _REPORTERS.items()})
