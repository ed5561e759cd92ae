"""Each trick of a run: was it used, what did it move, and did it pay against its twin?"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from statistics import fmean

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import compare_in_run
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.tricks.results import Moved, NamedCalls, TrickUse
from threeclocks.analysis.tricks.signs import ArmTrials, evidence_of
from threeclocks.analysis.tricks.twins import how_served_otherwise, twin_of
from threeclocks.spans.conditions import ArmConditions
from threeclocks.store.queries.compare import Side
from threeclocks.store.queries.records import RunData
from threeclocks.store.queries.run.counted import Group
from threeclocks.store.queries.run.tricks import TrickSigns
from threeclocks.text import count

HARDLY_USED = 0.1  # at most this share of the trials


def trick_uses(data: RunData, groups: Sequence[Group]) -> Iterator[TrickUse]:
    """One for each trick of each arm that has a trial."""
    levels = {level for _, level in groups}
    for name, level in groups:
        planned, trials = data.run.conditions.arm(name), data.tricks.signs.get((name, level))
        if planned and trials:
            calls = data.tricks.named_calls.get((name, level), ())
            arm = ArmTrials(units.arm_label(name, level, levels), planned, trials, calls)
            yield from (_use_of(trick, arm, level, data) for trick in planned.tricks)


def _use_of(trick: str, arm: ArmTrials, level: int, data: RunData) -> TrickUse:
    conditions, name = data.run.conditions, arm.planned.name
    evidence = evidence_of(trick, arm)
    used = evidence.used_trials
    used_share = None if used is None else used / len(arm.trials)
    twin = twin_of(arm.planned, [trick], conditions.arms)
    nearest = conditions.arm(twin) if twin else None
    if nearest and (difference := how_served_otherwise(arm.planned, nearest)):
        twin = None
        evidence.warnings.append(
            f"{arm.label} differs from {nearest.name} in its {difference} as well as in `{trick}`, "
            f"so they are no twins. Give both the same '{difference}' to see whether it pays."
        )
    moved = _moved(data, (name, level), (twin, level)) if twin else None
    comparison = None
    if _is_hardly_used(used_share):
        evidence.warnings.append(
            f"{arm.label} used `{trick}` in {used:,} of {count(len(arm.trials), 'trial')}, which "
            "is too few to say whether it pays. A difference in that arm's figures may be chance, "
            "or the cost of having it unused."
        )
    elif twin:
        # At the level of the report's own decisions, so that the two never disagree.
        candidates = len(conditions.arms) - 1
        comparison = compare_in_run(data, twin, name, level, candidates=candidates)
    if twin is None:
        evidence.notes.append(
            f"To learn whether a trick of {arm.label} with no twin pays, add an arm that is the "
            "same but for that trick."
        )
    elif trick == "context" and moved and used:
        evidence.notes += _about_the_cache(arm.label, twin, moved)
    return TrickUse(
        arm=name,
        concurrency=level,
        trick=trick,
        used_share=used_share,
        against=twin,
        comparison=comparison,
        moved=moved,
        figures=evidence.figures,
        notes=tuple(evidence.notes),
        warnings=tuple(evidence.warnings),
    )


def _is_hardly_used(used_share: float | None) -> bool:
    return used_share is not None and used_share <= HARDLY_USED


def caveats(uses: Sequence[TrickUse], arms: Collection[ArmConditions]) -> Iterator[str]:
    """What a decision between `arms` must add, lest it be read as one on a trick that lay idle."""
    idle = dict.fromkeys(
        f"`{use.trick}` in {use.arm}"
        for use in uses
        if _is_hardly_used(use.used_share) and any(use.trick not in arm.tricks for arm in arms)
    )
    if idle:
        yield f"Hardly used, and so not tested by this: {', '.join(idle)}."


def _moved(data: RunData, arm: Group, twin: Group) -> Moved | None:
    trials, twin_trials = data.tricks.signs[arm], data.tricks.signs.get(twin)
    if not twin_trials:
        return None
    phases_s: defaultdict[str, float] = defaultdict(float)
    for phase, seconds in data.phases_s[arm].items():
        phases_s[phase] += seconds / len(trials)
    for phase, seconds in data.phases_s[twin].items():
        phases_s[phase] -= seconds / len(twin_trials)
    phase = max(sorted(phases_s), key=lambda phase: abs(phases_s[phase]))

    def change(tokens_of: Callable[[TrickSigns], int | None]) -> float | None:
        own, twins = _mean(trials, tokens_of), _mean(twin_trials, tokens_of)
        return None if own is None or twins is None else own - twins

    return Moved(
        phase=phase,
        phase_s=phases_s[phase],
        input_tokens=change(lambda trial: trial.input_tokens),
        uncached_input_tokens=change(_uncached_tokens),
        output_tokens=change(lambda trial: trial.output_tokens),
    )


def _uncached_tokens(trial: TrickSigns) -> int | None:
    if trial.input_tokens is None or trial.cache_read_tokens is None:
        return None
    return trial.input_tokens - trial.cache_read_tokens


def _mean(
    trials: Sequence[TrickSigns], tokens_of: Callable[[TrickSigns], int | None]
) -> float | None:
    """None if any trial that made a call lacks the count."""
    counts = [tokens_of(trial) if trial.agents else 0 for trial in trials]
    known = [tokens for tokens in counts if tokens is not None]
    return fmean(known) if len(known) == len(counts) else None


def _about_the_cache(arm: str, twin: str, moved: Moved) -> Iterator[str]:
    """The tokens that were saved, beside the cache that was lost."""
    sent, uncached = moved.input_tokens, moved.uncached_input_tokens
    if sent is None:
        return
    saved = f"{arm} sent {_more_or_fewer(sent)} input tokens in a trial than {twin}"
    if uncached is None:
        yield f"{saved}. Its provider does not say how many came from the cache."
    else:
        joined = "but" if sent < 0 < uncached else "and"
        yield f"{saved}, {joined} {_more_or_fewer(uncached)} missed the cache."


def _more_or_fewer(tokens: float) -> str:
    return f"{abs(tokens):,.0f} {'fewer' if tokens < 0 else 'more'}"


def named_calls(data: RunData, groups: Sequence[Group]) -> Iterator[NamedCalls]:
    """Each arm's MCP tools, skills and sub-agents, the most called first."""
    for group in groups:
        by_name = grouped(data.tricks.named_calls.get(group, ()), lambda row: (row.kind, row.name))
        trials = sum(
            trial.counts and (trial.arm, trial.concurrency) == group for trial in data.trials
        )
        summed = []
        for (kind, name), rows in sorted(by_name.items()):
            calls = sum(row.calls for row in rows)
            summed.append(
                NamedCalls(
                    *group,
                    kind=kind,
                    name=name,
                    used_share=len(rows) / trials,
                    calls=calls,
                    errors=sum(row.errors for row in rows),
                    unanswered=sum(row.unanswered for row in rows),
                    mean_s=sum(row.seconds for row in rows) / calls,
                )
            )
        yield from sorted(summed, key=lambda named: -named.calls)


def warnings(uses: Sequence[TrickUse], calls: Sequence[NamedCalls]) -> Iterator[str]:
    """The tricks' own, and those about any server that failed, a task's included."""
    for use in uses:
        yield from use.warnings
        if failed := use.figures.get("failed_starts"):
            yield (
                f"An MCP server of {use.arm} failed to index or to start "
                f"{count(int(failed), 'time')}, though it passed its check. Those trials went on "
                "without it."
            )
    unanswered: defaultdict[str, int] = defaultdict(int)
    for named in calls:
        unanswered[named.arm] += named.unanswered
    for arm, number in unanswered.items():
        if number:
            yield (
                f"An MCP server hung or had died in {count(number, 'call')} of {arm}, and the "
                "model got an error. That arm's figures are those of a broken server."
            )


def about_sides(base: Side, candidate: Side) -> tuple[list[str], list[str]]:
    """For `compare`: the caveats and the warnings that a report has on the two arms' tricks."""
    uses: list[TrickUse] = []
    calls: list[NamedCalls] = []
    planned = []
    for side in (base, candidate):
        groups = [(side.arm, level) for level in side.levels]
        uses += trick_uses(side.data, groups)
        calls += named_calls(side.data, groups)
        planned.append(side.data.run.conditions.arm(side.arm) or ArmConditions(side.arm))
    return list(caveats(uses, planned)), list(warnings(uses, calls))
