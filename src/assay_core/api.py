"""The public names. Each is imported when it is first used, so a run loads only what it needs."""

# Importing `typing` for its constant would double the cost of `import assay`.
TYPE_CHECKING = False

_HOMES = {
    "assay_core": "__version__",
    "assay_core.batch": "Change Comparison compare merge",
    "assay_core.checks.context": "CheckContext",
    "assay_core.diagnosis.doctor": "doctor validate",
    "assay_core.diagnosis.report": "DoctorReport",
    "assay_core.diagnosis.schemas": "config_schema",
    "assay_core.engine.runfile": "dump_run encode_run load_run resolution",
    "assay_core.evaluation": "evaluate evaluate_async load_suite",
    "assay_core.evidence.lint": "LintReport lint_evidence",
    "assay_core.evidence.verification": "Verification verify_evidence",
    "assay_core.explanation": "explain",
    "assay_core.guarding": "Guard Verdict",
    "assay_core.hookspecs": "Check TraceFormat hookimpl",
    "assay_core.ingestion": "ingest",
    "assay_core.measurement": "CoverageReport coverage",
    "assay_core.model.codes": "CODES",
    "assay_core.model.episode": "Episode ToolCall ToolSpec Turn",
    "assay_core.model.errors": "AssayError GateFailed Ineffective Invalid Unmeasured diagnostic",
    "assay_core.model.explanation": "EpisodeExplanation Explanation RuleEvaluation Step",
    "assay_core.model.files": "ReporterConfig is_other_file is_stream refuse_overwrite source_hash write_output",
    "assay_core.model.finding": "Finding Problem Score",
    "assay_core.model.lazy": "LazyMapping",
    "assay_core.model.location": "Location",
    "assay_core.model.masking": "mask",
    "assay_core.model.run": "Input Plan Result Run Summary",
    "assay_core.mutation.report": "Mutant MutationPlan MutationReport",
    "assay_core.mutation.running": "Mutation",
    "assay_core.parsing.json": "parse_json",
    "assay_core.policy.loader": "load_policy",
    "assay_core.policy.model": "Policy",
    "assay_core.providers.protocols": "Embedder Judge JudgeRequest Vote",
    "assay_core.registry": "read_traces",
    "assay_core.reporting": "report",
    "assay_core.scaffold.project": "InitReport PACKS init",
    "assay_core.suite.model": "Suite",
    "assay_core.traces.sources": "trace_files",
    "assay_core.parsing.saved": "read_saved saved_lines",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from assay_core import __version__ as __version__
    from assay_core.batch import Change as Change
    from assay_core.batch import Comparison as Comparison
    from assay_core.batch import compare as compare
    from assay_core.batch import merge as merge
    from assay_core.checks.context import CheckContext as CheckContext
    from assay_core.diagnosis.doctor import doctor as doctor
    from assay_core.diagnosis.doctor import validate as validate
    from assay_core.diagnosis.report import DoctorReport as DoctorReport
    from assay_core.diagnosis.schemas import config_schema as config_schema
    from assay_core.engine.runfile import dump_run as dump_run
    from assay_core.engine.runfile import encode_run as encode_run
    from assay_core.engine.runfile import load_run as load_run
    from assay_core.engine.runfile import resolution as resolution
    from assay_core.evaluation import evaluate as evaluate
    from assay_core.evaluation import evaluate_async as evaluate_async
    from assay_core.evaluation import load_suite as load_suite
    from assay_core.evidence.lint import LintReport as LintReport
    from assay_core.evidence.lint import lint_evidence as lint_evidence
    from assay_core.evidence.verification import Verification as Verification
    from assay_core.evidence.verification import verify_evidence as verify_evidence
    from assay_core.explanation import explain as explain
    from assay_core.guarding import Guard as Guard
    from assay_core.guarding import Verdict as Verdict
    from assay_core.hookspecs import Check as Check
    from assay_core.hookspecs import TraceFormat as TraceFormat
    from assay_core.hookspecs import hookimpl as hookimpl
    from assay_core.ingestion import ingest as ingest
    from assay_core.measurement import CoverageReport as CoverageReport
    from assay_core.measurement import coverage as coverage
    from assay_core.model.codes import CODES as CODES
    from assay_core.model.episode import Episode as Episode
    from assay_core.model.episode import ToolCall as ToolCall
    from assay_core.model.episode import ToolSpec as ToolSpec
    from assay_core.model.episode import Turn as Turn
    from assay_core.model.errors import AssayError as AssayError
    from assay_core.model.errors import GateFailed as GateFailed
    from assay_core.model.errors import Ineffective as Ineffective
    from assay_core.model.errors import Invalid as Invalid
    from assay_core.model.errors import Unmeasured as Unmeasured
    from assay_core.model.errors import diagnostic as diagnostic
    from assay_core.model.explanation import EpisodeExplanation as EpisodeExplanation
    from assay_core.model.explanation import Explanation as Explanation
    from assay_core.model.explanation import RuleEvaluation as RuleEvaluation
    from assay_core.model.explanation import Step as Step
    from assay_core.model.files import ReporterConfig as ReporterConfig
    from assay_core.model.files import is_other_file as is_other_file
    from assay_core.model.files import is_stream as is_stream
    from assay_core.model.files import refuse_overwrite as refuse_overwrite
    from assay_core.model.files import source_hash as source_hash
    from assay_core.model.files import write_output as write_output
    from assay_core.model.finding import Finding as Finding
    from assay_core.model.finding import Problem as Problem
    from assay_core.model.finding import Score as Score
    from assay_core.model.lazy import LazyMapping as LazyMapping
    from assay_core.model.location import Location as Location
    from assay_core.model.masking import mask as mask
    from assay_core.model.run import Input as Input
    from assay_core.model.run import Plan as Plan
    from assay_core.model.run import Result as Result
    from assay_core.model.run import Run as Run
    from assay_core.model.run import Summary as Summary
    from assay_core.mutation.report import Mutant as Mutant
    from assay_core.mutation.report import MutationPlan as MutationPlan
    from assay_core.mutation.report import MutationReport as MutationReport
    from assay_core.mutation.running import Mutation as Mutation
    from assay_core.parsing.json import parse_json as parse_json
    from assay_core.parsing.saved import read_saved as read_saved
    from assay_core.parsing.saved import saved_lines as saved_lines
    from assay_core.policy.loader import load_policy as load_policy
    from assay_core.policy.model import Policy as Policy
    from assay_core.providers.protocols import Embedder as Embedder
    from assay_core.providers.protocols import Judge as Judge
    from assay_core.providers.protocols import JudgeRequest as JudgeRequest
    from assay_core.providers.protocols import Vote as Vote
    from assay_core.registry import read_traces as read_traces
    from assay_core.reporting import report as report
    from assay_core.scaffold.project import PACKS as PACKS
    from assay_core.scaffold.project import InitReport as InitReport
    from assay_core.scaffold.project import init as init
    from assay_core.suite.model import Suite as Suite
    from assay_core.traces.sources import trace_files as trace_files
else:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name):
        if name not in _HOME_OF:
            raise AttributeError(f"module 'assay' has no attribute {name!r}")
        globals()[name] = value = getattr(__import__(_HOME_OF[name], fromlist=[name]), name)
        return value
