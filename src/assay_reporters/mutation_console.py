"""A mutation run for a person: survivors by tool and mutator, the riskiest first."""

from assay_core.api import Mutant, MutationReport, diagnostic
from assay_reporters.escaping import clip, one_line
from assay_reporters.terminal import Terminal, counted

_MOST_GROUPS = 30


def print_mutation(report: MutationReport, out: Terminal, *, verbose: bool = False) -> None:
    risk = {name: rank for rank, name in enumerate(report.plan.mutators)}
    groups: dict[tuple[int, str], list[Mutant]] = {}
    for mutant in report.survivors:
        groups.setdefault((risk[mutant.mutator], mutant.tool or "(the answer)"), []).append(mutant)
    if groups:
        out.line("Survivors: changes that the gate would not notice. They are not proof of a bug.\n", "bold")
    for (_, tool), mutants in sorted(groups.items())[: None if verbose else _MOST_GROUPS]:
        first, fixable = mutants[0], sum(mutant.fix_patch is not None for mutant in mutants)
        out.line(f"{first.mutator} on {one_line(tool)}: {len(mutants)} survived, {fixable} with a fixPatch", "warning")
        out.line(one_line(f"  {first.location or first.episode}: {clip(first.message or '', 120)} [{first.key}]"))
    if len(groups) > _MOST_GROUPS and not verbose:
        out.line(f"... and {len(groups) - _MOST_GROUPS} more groups; pass --verbose to see them", "dim")
    for mutant in report.mutants if report.plan.only["mutants"] else ():
        why = "by " + ", ".join(mutant.killed_by) if mutant.killed_by else mutant.reason or ""
        out.line(one_line(f"mutant {mutant.key}: {mutant.status} {why}"))
    if report.without_kills and not report.plan.only["mutants"]:
        out.line(
            clip(
                one_line("Killed nothing: " + ", ".join(f"{idle.kind} {idle.name}" for idle in report.without_kills)),
                600,
            )
        )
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
