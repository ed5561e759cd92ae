"""The one step that would turn an unfinished or undecided result into a decision, and its cost."""

import math
from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.decide.results import Decision, NextStep
from threeclocks.analysis.overview import RunSummary
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.records import TrialRecord
from threeclocks.text import count


def to_finish(
    run: RunSummary, conditions: Conditions, trials: Sequence[TrialRecord], unjudged: int
) -> NextStep | None:
    """Resuming a run that has stopped, of which so many trials only wait for the judge."""
    if run.status != "incomplete" or not conditions.is_experiment or not run.planned_trials:
        return None
    command = ("run", "--resume", run.run)
    missing = run.planned_trials - run.trials - unjudged
    if missing <= 0:
        sentence = f"To finish it, have the kept work of {count(unjudged, 'trial')} judged."
        return NextStep(sentence, command, 0) if unjudged else None
    cost_usd = _cost_of(missing, trials)
    up_to = "up to " if conditions.looks else ""
    sentence = f"To finish it, run {up_to}{count(missing, 'more trial')}{_for_about(cost_usd)}."
    return NextStep(sentence, command, missing, cost_usd)


def to_decide(
    decision: Decision, run_id: str, conditions: Conditions, trials: Sequence[TrialRecord]
) -> NextStep | None:
    """What would decide it. `run_id` is the run to extend, which adds trials to all its arms."""
    if decision.verdict != "undecided":
        return None
    if decision.reason == "nothing-accepted":
        return NextStep("See why the trials were not accepted before you run more.", None)
    if decision.reason == "no-common-task":
        return NextStep("To compare them, run both arms on the same tasks.", None)
    if decision.reason == "missing-trials":
        return NextStep("To decide, wait for the missing trials.", None)
    if decision.reason == "unknown-figure":
        fix = "give each model a `price`" if conditions.is_experiment else "fill in what is missing"
        return NextStep(f"To decide, {fix}. More trials would not help.", None)

    streams = len(conditions.arms) * len(conditions.concurrency)
    repeats, command = conditions.repeats or 1, ["run", "--extend", run_id]
    if decision.more_repeats:
        wanted = count(decision.more_repeats, "more repeat")
        new_trials = decision.more_repeats * len(conditions.tasks) * streams
        command += ["--repeats", str(repeats + decision.more_repeats)]
    elif decision.more_tasks:
        wanted = count(decision.more_tasks, "more task")
        new_trials = decision.more_tasks * repeats * streams
    else:
        return NextStep(
            "It is too close for an experiment of a sensible size to decide, so choose on other "
            "grounds.",
            None,
        )
    cost_usd = _cost_of(new_trials, trials)
    size = f"{count(new_trials, 'trial')}{_for_about(cost_usd)}"
    if decision.reason == "too-few":
        sentence = f"A decision takes at least {wanted}, which is {size}."
    else:
        sentence = f"If these figures hold, {wanted} would probably decide it, which is {size}."
    if not conditions.is_experiment:
        return NextStep(sentence, None, new_trials, cost_usd)
    if decision.more_tasks:
        sentence += " Add them to the experiment's file, and extend the run."
    return NextStep(sentence, tuple(command), new_trials, cost_usd)


def _cost_of(new_trials: int, trials: Sequence[TrialRecord]) -> float | None:
    """By the mean of the arms' mean costs so far. None if an arm has no trial of known cost."""
    counted = [trial for trial in trials if trial.counts]
    means_usd = []
    for arm in {trial.arm for trial in counted}:
        priced = [trial for trial in counted if trial.arm == arm and not trial.unpriced_calls]
        if not priced:
            return None
        means_usd.append(math.fsum(trial.cost_usd or 0 for trial in priced) / len(priced))
    return new_trials * math.fsum(means_usd) / len(means_usd) if means_usd else None


def _for_about(cost_usd: float | None) -> str:
    return " at an unknown cost" if cost_usd is None else f" for about {units.usd(cost_usd)}"
