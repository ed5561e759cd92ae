"""What the runs behind a comparison mean for its decision: their plans, looks and other arms."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from threeclocks.analysis import warnings
from threeclocks.analysis.decide import looks
from threeclocks.analysis.decide import next_step as steps
from threeclocks.analysis.decide.results import Decision, NextStep
from threeclocks.analysis.decide.rule import judged
from threeclocks.analysis.decide.terms import ArmTerms, Terms, arm_terms, terms_in_run
from threeclocks.analysis.overview import run_summary
from threeclocks.analysis.stats.matchup import Matchup
from threeclocks.spans.conditions import DecisionRule
from threeclocks.store.queries.compare import Side
from threeclocks.store.queries.records import RunData


def terms_of(base: Side, candidate: Side, dropped: Mapping[str, str]) -> Terms:
    """The terms of the candidate's run. Across runs, the stricter of their levels holds."""
    conditions = candidate.data.run.conditions
    terms = terms_in_run(
        conditions, base.arm, candidate.arm, complete=_is_complete(candidate), levels=base.levels
    )
    if base.run == candidate.run:
        return terms
    base_conditions = base.data.run.conditions
    # A task that only one run has finished so far may yet be compared. One that changed may not.
    in_both = {trial.task for trial in base.trials} & {trial.task for trial in candidate.trials}
    tasks = (set(base_conditions.tasks) & set(conditions.tasks)) - (in_both & dropped.keys())

    def of_side(side: Side) -> ArmTerms:
        planned = replace(side.data.run.conditions, tasks=tuple(sorted(tasks)))
        return arm_terms(planned, side.arm, complete=_is_complete(side), levels=side.levels)

    alpha = min(terms.alpha, looks.alpha_of(base_conditions))
    return replace(
        terms,
        alpha=alpha,
        decision_alpha=alpha,
        looks=(),
        base=of_side(base),
        candidate=of_side(candidate),
    )


def unfinished(base: Side, candidate: Side) -> Iterator[str]:
    """A sentence for each of their runs that is not complete."""
    for side in {side.run: side for side in (base, candidate)}.values():
        subject = "This run" if base.run == candidate.run else f"Run {side.run}"
        if sentence := warnings.unfinished(run_summary(side.data.run, live=side.live), subject):
            yield sentence


def allowance(base: Side, candidate: Side, decision: Decision, matchup: Matchup) -> str | None:
    """What the intervals allow for, and whether the other candidates would undo the verdict."""
    stricter = min((candidate, base), key=lambda side: looks.alpha_of(side.data.run.conditions))
    conditions = stricter.data.run.conditions
    sentences = [looks.allowance(conditions)]
    candidates = len(conditions.arms) - 1
    if base.run == candidate.run and candidates > 1 and decision.verdict != "undecided":
        rule = DecisionRule(decision.goal, decision.rate_loss, decision.scope)
        if judged(matchup, rule, looks.alpha_of(conditions, candidates)) == "undecided":
            sentences.append(
                f"That holds if you chose these two arms beforehand. If you chose them for their "
                f"results, allow for the run's {candidates} candidates, and then it is undecided."
            )
    return " ".join(sentence for sentence in sentences if sentence) or None


def next_step(base: Side, candidate: Side, decision: Decision) -> NextStep | None:
    if decision.verdict != "undecided":
        return None
    for side in (candidate, base):
        if step := steps.to_finish(run_summary(side.data.run, live=side.live), side.data):
            return step
    if base.run == candidate.run:
        return steps.to_decide(decision, base.arm, candidate.arm, candidate.data)
    return steps.to_decide(decision, "base", "candidate", _as_one_run(base, candidate))


def _as_one_run(base: Side, candidate: Side) -> RunData:
    """Two runs' arms, as "base" and "candidate", on the tasks of both. It cannot be extended."""
    sides = {"base": base, "candidate": candidate}
    tasks = {trial.task for trial in base.trials} & {trial.task for trial in candidate.trials}
    run = candidate.data.run
    conditions = replace(
        run.conditions,
        arms=(),
        tasks=tuple(tasks),
        concurrency=tuple(candidate.levels),
        identity=None,
        looks=(),
        left_out=(),
    )
    trials = [replace(trial, arm=arm) for arm, side in sides.items() for trial in side.trials]
    return replace(candidate.data, run=replace(run, conditions=conditions), trials=trials)


def _is_complete(side: Side) -> bool:
    return side.data.run.status == "complete"
