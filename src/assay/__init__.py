"""Assay: a pull-request gate for LLM agents.

    run = assay.evaluate("eval.yaml", traces="traces/ci.jsonl")
    run.raise_for_failures()

This module only lists names, and imports each when it is first used.
"""

from assay_core import api as _api

TYPE_CHECKING = False

# These write or read reports, so they live above the core.
_REPORT_NAMES = {
    "GateReport": "assay_reporters.agent.gating",
    "gate": "assay_reporters.agent.gating",
    "convert": "assay_reporters.agent.conversion",
    "mutate": "assay_reporters.agent.mutation",
    "render_comparison": "assay_reporters.views.comparison",
    "render_coverage": "assay_reporters.views.coverage",
    "render_explanation": "assay_reporters.views.explanation",
}

if TYPE_CHECKING:
    from assay_core import __version__ as __version__
    from assay_core.api import *  # noqa: F403
    from assay_reporters.agent.conversion import convert as convert
    from assay_reporters.agent.gating import GateReport as GateReport
    from assay_reporters.agent.gating import gate as gate
    from assay_reporters.agent.mutation import mutate as mutate
    from assay_reporters.views.comparison import render_comparison as render_comparison
    from assay_reporters.views.coverage import render_coverage as render_coverage
    from assay_reporters.views.explanation import render_explanation as render_explanation
else:
    __all__ = sorted([*_api.__all__, *_REPORT_NAMES])

    def __getattr__(name):
        home = __import__(_REPORT_NAMES[name], fromlist=[name]) if name in _REPORT_NAMES else _api
        globals()[name] = value = getattr(home, name)
        return value

    def __dir__():
        return __all__
