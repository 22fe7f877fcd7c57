"""`explain`: a policy's verdict on every step of every episode."""

from collections.abc import Sequence

from assay_core.engine.evaluation import Evaluation
from assay_core.engine.garbage import rare_collections
from assay_core.engine.inputs import Inputs
from assay_core.engine.options import Options
from assay_core.engine.timeline import Narrator
from assay_core.model.explanation import Explanation
from assay_core.plugins.registry import get_registry
from assay_core.policy.loader import PolicyLike
from assay_core.traces.sources import Traces


def explain(
    traces: Traces,
    policy: PolicyLike,
    *,
    episodes: Sequence[str] = (),
    allow_no_calls: bool = False,
    redact_prompts: bool = False,
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> Explanation:
    """Step each episode through the policy; with `episodes`, only those ids. Raises `AssayError`."""
    options = Options(
        traces=traces,
        policy=policy,
        episodes=episodes,
        allow_no_calls=allow_no_calls,
        redact_prompts=redact_prompts,
        trace_format=trace_format,
    )
    registry = get_registry(plugins, autoload=autoload)
    with rare_collections(unless=registry.has_own_plugins or options.runs_user_code):
        return _explain(Inputs(options, registry.extensions).load().require_no_errors())


def _explain(inputs: Inputs) -> Explanation:
    evaluation = Evaluation(inputs)
    evaluation.note(inputs.notices)
    narrator = Narrator(inputs.policy, evaluation.judge.hider)
    wanted = set(inputs.options.episodes)
    explained = []
    with evaluation.running():
        for episode in evaluation.episodes():
            if wanted and episode.id not in wanted:
                # Its findings still take their keys, which count equal findings.
                evaluation.add(episode)
                continue
            steps, monitor = narrator.step_through(episode)
            judged = evaluation.add(episode, monitor)
            explained.append(narrator.explanation(episode, steps, judged.reported))
        evaluation.finish()
    run = evaluation.conclude()
    return Explanation(explained, notices=run.diagnostics, exit_code=run.exit_code, rates=run.rates)
