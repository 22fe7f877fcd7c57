"""The public names. Each is imported when it is first used, so a run loads only what it needs."""

# Importing `typing` for its constant would double the cost of `import assay`.
TYPE_CHECKING = False

_HOMES = {
    "assay_core": "__version__",
    "assay_core.checks.context": "CheckContext",
    "assay_core.checks.protocol": "Check CheckExtras",
    "assay_core.checks.questions": "EmbedderQuestion JudgeQuestion Ruling",
    "assay_core.commands.compare": "BehaviourDiff CallChange Change Comparison Passes RateChange TaskChange compare",
    "assay_core.commands.coverage": "CoverageReport coverage",
    "assay_core.commands.doctor.doctor": "doctor validate",
    "assay_core.commands.doctor.report": "DoctorReport",
    "assay_core.commands.doctor.schemas": "config_schema",
    "assay_core.commands.evaluate": "evaluate evaluate_async",
    "assay_core.commands.evidence.lint": "LintReport lint_evidence",
    "assay_core.commands.evidence.verification": "Verification verify_evidence",
    "assay_core.commands.explain": "explain",
    "assay_core.commands.guard": "Guard Verdict",
    "assay_core.commands.ingest": "ingest",
    "assay_core.commands.init.policies": "PACKS",
    "assay_core.commands.init.project": "InitReport init",
    "assay_core.commands.load": "load_policy load_suite read_traces",
    "assay_core.commands.merge": "merge",
    "assay_core.commands.mutate.report": "Gap Idle Mutant MutantStatus MutationPlan MutationReport",
    "assay_core.commands.mutate.running": "Mutation",
    "assay_core.commands.report": "report",
    "assay_core.engine.options": "Options",
    "assay_core.engine.runfile": "dump_run encode_run load_run resolution",
    "assay_core.hookspecs": "hookimpl",
    "assay_core.model.codes": "CODES",
    "assay_core.model.episode": "Episode Message ToolCall ToolSpec Turn",
    "assay_core.model.errors": "GateFailed Ineffective Invalid Unmeasured",
    "assay_core.model.exit_codes": "exit_code_for",
    "assay_core.model.explanation": "EpisodeExplanation Explanation RuleEvaluation Step StepVerdict",
    "assay_core.model.finding": "Finding Kind Problem Score Severity",
    "assay_core.model.lazy": "LazyMapping",
    "assay_core.model.location": "Location",
    "assay_core.model.marks": "Marks",
    "assay_core.model.providers": "Embedder Judge JudgeRequest ProviderOptions TargetRequest Vote",
    "assay_core.model.rates": "Rate",
    "assay_core.model.trials": "TrialRecord",
    "assay_core.model.run": "Input Plan Result Run Status Summary",
    "assay_core.parsing.json": "parse_json",
    "assay_core.parsing.saved": "read_saved saved_lines",
    "assay_core.parsing.stored": "Malformed read_as",
    "assay_core.policy.history": "History",
    "assay_core.policy.loader": "PolicyLike",
    "assay_core.policy.operand": "Operand",
    "assay_core.policy.policy": "Policy",
    "assay_core.policy.rules.base": "Rule RuleState",
    "assay_core.safety.diagnostics": "AssayError diagnostic",
    "assay_core.safety.files": "ReporterConfig is_other_file is_stream refuse_overwrite source_hash write_output",
    "assay_core.safety.masking": "mask",
    "assay_core.suite.loader": "SuiteLike",
    "assay_core.suite.model": "Suite",
    "assay_core.traces.builder": "EpisodeBuilder",
    "assay_core.traces.protocol": "TraceFormat",
    "assay_core.traces.sources": "Traces trace_files",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from assay_core import __version__ as __version__
    from assay_core.checks.context import CheckContext as CheckContext
    from assay_core.checks.protocol import Check as Check
    from assay_core.checks.protocol import CheckExtras as CheckExtras
    from assay_core.checks.questions import EmbedderQuestion as EmbedderQuestion
    from assay_core.checks.questions import JudgeQuestion as JudgeQuestion
    from assay_core.checks.questions import Ruling as Ruling
    from assay_core.commands.compare.comparing import compare as compare
    from assay_core.commands.compare.report import BehaviourDiff as BehaviourDiff
    from assay_core.commands.compare.report import CallChange as CallChange
    from assay_core.commands.compare.report import Change as Change
    from assay_core.commands.compare.report import Comparison as Comparison
    from assay_core.commands.compare.report import Passes as Passes
    from assay_core.commands.compare.report import RateChange as RateChange
    from assay_core.commands.compare.report import TaskChange as TaskChange
    from assay_core.commands.coverage import CoverageReport as CoverageReport
    from assay_core.commands.coverage import coverage as coverage
    from assay_core.commands.doctor.doctor import doctor as doctor
    from assay_core.commands.doctor.doctor import validate as validate
    from assay_core.commands.doctor.report import DoctorReport as DoctorReport
    from assay_core.commands.doctor.schemas import config_schema as config_schema
    from assay_core.commands.evaluate import evaluate as evaluate
    from assay_core.commands.evaluate import evaluate_async as evaluate_async
    from assay_core.commands.evidence.lint import LintReport as LintReport
    from assay_core.commands.evidence.lint import lint_evidence as lint_evidence
    from assay_core.commands.evidence.verification import Verification as Verification
    from assay_core.commands.evidence.verification import verify_evidence as verify_evidence
    from assay_core.commands.explain import explain as explain
    from assay_core.commands.guard import Guard as Guard
    from assay_core.commands.guard import Verdict as Verdict
    from assay_core.commands.ingest import ingest as ingest
    from assay_core.commands.init.policies import PACKS as PACKS
    from assay_core.commands.init.project import InitReport as InitReport
    from assay_core.commands.init.project import init as init
    from assay_core.commands.load import load_policy as load_policy
    from assay_core.commands.load import load_suite as load_suite
    from assay_core.commands.load import read_traces as read_traces
    from assay_core.commands.merge import merge as merge
    from assay_core.commands.mutate.report import Gap as Gap
    from assay_core.commands.mutate.report import Idle as Idle
    from assay_core.commands.mutate.report import Mutant as Mutant
    from assay_core.commands.mutate.report import MutantStatus as MutantStatus
    from assay_core.commands.mutate.report import MutationPlan as MutationPlan
    from assay_core.commands.mutate.report import MutationReport as MutationReport
    from assay_core.commands.mutate.running import Mutation as Mutation
    from assay_core.commands.report import report as report
    from assay_core.engine.options import Options as Options
    from assay_core.engine.runfile import dump_run as dump_run
    from assay_core.engine.runfile import encode_run as encode_run
    from assay_core.engine.runfile import load_run as load_run
    from assay_core.engine.runfile import resolution as resolution
    from assay_core.hookspecs import hookimpl as hookimpl
    from assay_core.model.codes import CODES as CODES
    from assay_core.model.episode import Episode as Episode
    from assay_core.model.episode import Message as Message
    from assay_core.model.episode import ToolCall as ToolCall
    from assay_core.model.episode import ToolSpec as ToolSpec
    from assay_core.model.episode import Turn as Turn
    from assay_core.model.errors import GateFailed as GateFailed
    from assay_core.model.errors import Ineffective as Ineffective
    from assay_core.model.errors import Invalid as Invalid
    from assay_core.model.errors import Unmeasured as Unmeasured
    from assay_core.model.exit_codes import exit_code_for as exit_code_for
    from assay_core.model.explanation import EpisodeExplanation as EpisodeExplanation
    from assay_core.model.explanation import Explanation as Explanation
    from assay_core.model.explanation import RuleEvaluation as RuleEvaluation
    from assay_core.model.explanation import Step as Step
    from assay_core.model.explanation import StepVerdict as StepVerdict
    from assay_core.model.finding import Finding as Finding
    from assay_core.model.finding import Kind as Kind
    from assay_core.model.finding import Problem as Problem
    from assay_core.model.finding import Score as Score
    from assay_core.model.finding import Severity as Severity
    from assay_core.model.lazy import LazyMapping as LazyMapping
    from assay_core.model.location import Location as Location
    from assay_core.model.marks import Marks as Marks
    from assay_core.model.providers import Embedder as Embedder
    from assay_core.model.providers import Judge as Judge
    from assay_core.model.providers import JudgeRequest as JudgeRequest
    from assay_core.model.providers import ProviderOptions as ProviderOptions
    from assay_core.model.providers import TargetRequest as TargetRequest
    from assay_core.model.providers import Vote as Vote
    from assay_core.model.rates import Rate as Rate
    from assay_core.model.run import Input as Input
    from assay_core.model.run import Plan as Plan
    from assay_core.model.run import Result as Result
    from assay_core.model.run import Run as Run
    from assay_core.model.run import Status as Status
    from assay_core.model.run import Summary as Summary
    from assay_core.model.trials import TrialRecord as TrialRecord
    from assay_core.parsing.json import parse_json as parse_json
    from assay_core.parsing.saved import read_saved as read_saved
    from assay_core.parsing.saved import saved_lines as saved_lines
    from assay_core.parsing.stored import Malformed as Malformed
    from assay_core.parsing.stored import read_as as read_as
    from assay_core.policy.history import History as History
    from assay_core.policy.loader import PolicyLike as PolicyLike
    from assay_core.policy.operand import Operand as Operand
    from assay_core.policy.policy import Policy as Policy
    from assay_core.policy.rules.base import Rule as Rule
    from assay_core.policy.rules.base import RuleState as RuleState
    from assay_core.safety.diagnostics import AssayError as AssayError
    from assay_core.safety.diagnostics import diagnostic as diagnostic
    from assay_core.safety.files import ReporterConfig as ReporterConfig
    from assay_core.safety.files import is_other_file as is_other_file
    from assay_core.safety.files import is_stream as is_stream
    from assay_core.safety.files import refuse_overwrite as refuse_overwrite
    from assay_core.safety.files import source_hash as source_hash
    from assay_core.safety.files import write_output as write_output
    from assay_core.safety.masking import mask as mask
    from assay_core.suite.loader import SuiteLike as SuiteLike
    from assay_core.suite.model import Suite as Suite
    from assay_core.traces.builder import EpisodeBuilder as EpisodeBuilder
    from assay_core.traces.protocol import TraceFormat as TraceFormat
    from assay_core.traces.sources import Traces as Traces
    from assay_core.traces.sources import trace_files as trace_files
else:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name):
        if name not in _HOME_OF:
            raise AttributeError(f"module 'assay' has no attribute {name!r}")
        globals()[name] = value = getattr(__import__(_HOME_OF[name], fromlist=[name]), name)
        return value
