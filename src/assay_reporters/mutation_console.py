"""A mutation run for a person: one line for each gap, the riskiest first."""

from assay_core.api import Mutant, MutationReport, diagnostic
from assay_reporters.escaping import clip, one_line
from assay_reporters.terminal import Terminal, counted

_MOST_GAPS = 30


def print_mutation(report: MutationReport, out: Terminal, *, verbose: bool = False) -> None:
    gaps = [gap for gap in report.gaps if gap.example.status == "survivor"]
    shown = gaps if verbose else gaps[:_MOST_GAPS]
    if gaps:
        out.line(f"{counted(len(gaps), 'gap')} that the gate would not notice, the riskiest first:\n", "bold")
    for gap in shown:
        out.line(one_line(_gap_line(gap.example, len(gap.mutants))))
    if len(shown) < len(gaps):
        out.line(f"... and {len(gaps) - len(shown)} more; pass --verbose to see them", "dim")
    for mutant in report.mutants if report.plan.only["mutants"] else ():
        why = "by " + ", ".join(mutant.killed_by) if mutant.killed_by else mutant.reason or ""
        out.line(one_line(f"mutant {mutant.key}: {mutant.status} {why}"))
    if report.without_kills and not report.plan.only["mutants"]:
        names = ", ".join(f"{idle.kind} {idle.name}" for idle in report.without_kills)
        out.line(clip(one_line(f"Killed nothing, and failed no real episode: {names}"), 600))
    counts = report.counts
    out.line(
        f"\n{counted(report.episodes - report.failing_episodes, 'episode')} mutated;"
        f" {report.failing_episodes} left out for not passing"
    )
    if report.score is None:
        out.finding(diagnostic("E_NO_MUTANTS", "there is no mutant to try"))
        return
    out.line(
        f"Mutation score {report.score:.1f}%: {counts['killed']} killed, {counts['survivor']} survived,"
        f" {counts['noCoverage']} without coverage, {counts['unverified']} unverified, {counts['ignored']} ignored",
        "bold",
    )


def _gap_line(example: Mutant, count: int) -> str:
    subject = " ".join(filter(None, [example.tool or "(the answer)", example.argument]))
    where = f"episode {clip(example.episode, 40)}"
    if example.step is not None:
        where += f", call {example.step}"
    fix = ", has a fixPatch" if example.fix_patch else ""
    return f"{count:>5}  {example.mutator:<21} {clip(subject, 80):<44} {where} [{example.key}]{fix}"
