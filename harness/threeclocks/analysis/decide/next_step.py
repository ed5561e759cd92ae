"""The one step that would turn an unfinished or undecided result into a decision, and its cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from threeclocks.analysis import units
from threeclocks.analysis.decide.results import Decision, NextStep
from threeclocks.analysis.expected_cost import WITHOUT_THE_JUDGE, expected_cost_usd
from threeclocks.analysis.overview import RunSummary
from threeclocks.analysis.stats.intervals import ENOUGH_TASKS
from threeclocks.spans.conditions import arm_key, task_key
from threeclocks.store.queries.excluded import EXCLUDED
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.text import count, listed

# On an estimated cost, so that a step is seldom stopped just short of its end.
_BUDGET_MARGIN = 1.25
_NEW_TASK = ""  # stands for the tasks that are yet to be added

_NewTrials = Mapping[str, Mapping[str, int]]  # how many, for each arm and task


def to_finish(run: RunSummary, data: RunData) -> NextStep | None:
    """Resuming a run that has stopped. Some of its trials may only wait for the judge."""
    conditions, unjudged = data.run.conditions, len(data.judging.kept)
    if run.status != "incomplete" or not conditions.is_experiment or not run.planned_trials:
        return None
    command = ("run", "--resume", run.run)
    missing = run.planned_trials - run.trials - unjudged
    if missing <= 0:
        if not unjudged:
            return None
        sentence = f"To finish it, have the kept work of {count(unjudged, 'trial')} judged."
        return _within_budget(NextStep(sentence, command, 0), data)
    # The missing trials may all be of one arm, as they are of one that an extension added.
    planned = (conditions.repeats or 1) * len(conditions.concurrency)
    done = Counter((trial.arm, trial.task) for trial in _done(data))
    lacking = {
        arm: {task: max(planned - done[arm, task], 0) for task in _tasks(data)}
        for arm in _arms(data)
    }
    cost_usd = _cost_of(lacking, data)
    if cost_usd is not None:  # --until-decided may have dropped some of them
        cost_usd *= missing / _total(lacking)
    up_to = "up to " if conditions.looks else ""
    sentence = f"To finish it, run {up_to}{count(missing, 'more trial')}{_for_about(cost_usd)}."
    if conditions.judge and cost_usd is not None:
        sentence += f" {WITHOUT_THE_JUDGE}"
    return _within_budget(NextStep(sentence, command, missing, cost_usd), data)


def to_decide(decision: Decision, base: str, candidate: str, data: RunData) -> NextStep | None:
    """What would decide it. `data` is of the run to extend, which adds trials to other arms too."""
    if decision.verdict != "undecided":
        return None
    if advice := _other_than_more_trials(decision, base, candidate, data):
        return NextStep(advice, None)

    conditions = data.run.conditions
    repeats = conditions.repeats or 1
    command = ["run", "--extend", data.run.run_id]
    # An arm that --until-decided dropped has fewer repeats than the plan, and gets no more of them.
    had = {arm: _repeats_of(arm, data) for arm in _arms(data)}
    in_both = min(had[base], had[candidate])
    if in_both < repeats:
        command.append("--no-until-decided")
    else:
        had = {arm: of_arm for arm, of_arm in had.items() if of_arm == repeats}
    new_tasks = decision.more_tasks or 0
    if decision.more_repeats:
        wanted = count(decision.more_repeats, "more repeat")
        repeats = max(repeats, in_both + decision.more_repeats)
        command += ["--repeats", str(repeats)]
    else:
        wanted = count(new_tasks, "more task")
    levels = len(conditions.concurrency)
    by_arm = {
        arm: {
            **dict.fromkeys(_tasks(data), (repeats - of_arm) * levels),
            _NEW_TASK: new_tasks * repeats * levels,
        }
        for arm, of_arm in had.items()
    }
    new_trials, cost_usd = _total(by_arm), _cost_of(by_arm, data)
    size = f"{count(new_trials, 'trial')}{_for_about(cost_usd)}"
    if "--no-until-decided" in command:
        size += ", with those that the run dropped"
    if decision.reason == "too-few":
        sentence = f"A decision takes at least {wanted}, which is {size}."
    else:
        sentence = f"If these figures hold, {wanted} would probably decide it, which is {size}."
    if conditions.judge and cost_usd is not None:
        sentence += f" {WITHOUT_THE_JUDGE}"
    if conditions.is_experiment and new_tasks:
        sentence += " Add them to the experiment's file, and extend the run."
    elif conditions.is_experiment and data.excluded:
        sentence += " That counts what you excluded, which runs too while it is in the experiment."
    if decision.more_repeats and (tasks := _shared_tasks(base, candidate, data)) < ENOUGH_TASKS:
        sentence += (
            f" Repeats speak only for the {count(tasks, 'task')} here, so spend that on more tasks "
            f"if you can: it takes {ENOUGH_TASKS} to speak for others."
        )
    if not conditions.is_experiment:
        return NextStep(sentence, None, new_trials, cost_usd)
    return _within_budget(NextStep(sentence, tuple(command), new_trials, cost_usd), data)


def _other_than_more_trials(
    decision: Decision, base: str, candidate: str, data: RunData
) -> str | None:
    """The advice, where an extension would be money lost."""
    if decision.reason == "nothing-accepted":
        return "See why the trials were not accepted before you run more."
    if decision.reason == "no-common-task":
        return "To compare them, run both arms on the same tasks."
    if decision.reason == "missing-trials":
        return "To decide, wait for the missing trials."
    if decision.reason == "unknown-figure":
        if data.run.conditions.is_experiment:
            return "To decide on cost, give each model a `price`, and start a new run."
        return f"To decide, fill in each {decision.goal} that is missing."
    if not (decision.more_repeats or decision.more_tasks):
        if (tasks := _shared_tasks(base, candidate, data)) < ENOUGH_TASKS:
            return (
                f"No sensible number of repeats would decide it on the {count(tasks, 'task')} "
                "here. Add tasks, on which the arms may differ more."
            )
        return (
            "It is too close for an experiment of a sensible size to decide, so choose on other "
            "grounds."
        )
    if absent := [arm for arm in (base, candidate) if arm not in _arms(data)]:
        return f"To decide, put {listed(absent)} back in the experiment, and extend the run."
    return None


def _arms(data: RunData) -> list[str]:
    """The run's arms, but for those that an extension has left out."""
    conditions = data.run.conditions
    arms = dict.fromkeys([*conditions.arm_names, *(trial.arm for trial in data.trials)])
    return [arm for arm in arms if arm_key(arm) not in conditions.left_out]


def _tasks(data: RunData) -> list[str]:
    """Those that get new trials. `--exclude` takes a task out of a report, and not out of a run."""
    conditions = data.run.conditions
    tasks = [*conditions.tasks, *(data.excluded if conditions.is_experiment else ())]
    return [task for task in tasks if task_key(task) not in conditions.left_out]


def _shared_tasks(base: str, candidate: str, data: RunData) -> int:
    """How many tasks the decision rests on."""
    of_base, of_candidate = (
        {trial.task for trial in data.trials if trial.counts and trial.arm == arm}
        for arm in (base, candidate)
    )
    return len(of_base & of_candidate)


def _done(data: RunData) -> list[TrialRecord]:
    """The trials that need not run again: those that count, or would without `--exclude`."""
    return [
        trial
        for trial in data.trials
        if trial.counts or (trial.set_aside == EXCLUDED and trial.has_own_outcome)
    ]


def _repeats_of(arm: str, data: RunData) -> int:
    """How many repeats an arm of a complete run has."""
    conditions = data.run.conditions
    if not conditions.looks:
        return conditions.repeats or 1
    return max(
        (trial.repeat for trial in data.trials if trial.arm == arm and trial.counts), default=0
    )


def _total(new_trials: _NewTrials) -> int:
    return sum(sum(by_task.values()) for by_task in new_trials.values())


def _cost_of(new_trials: _NewTrials, data: RunData) -> float | None:
    """None if there are no such trials, or if an arm that gets some has no trial of known cost."""
    known_usd: defaultdict[str, dict[str, list[float]]] = defaultdict(dict)
    for trial in _done(data):
        if not trial.unpriced_calls:
            known_usd[trial.arm].setdefault(trial.task, []).append(trial.cost_usd or 0)
    costs_usd = []
    for arm, by_task in new_trials.items():
        if not any(by_task.values()):
            continue
        if (cost_usd := expected_cost_usd(by_task, known_usd[arm])) is None:
            return None
        costs_usd.append(cost_usd)
    return math.fsum(costs_usd) if costs_usd else None


def _within_budget(step: NextStep, data: RunData) -> NextStep:
    """The step with a larger budget, if the run's own would stop it."""
    budget_usd, spent_usd = data.run.conditions.budget_usd, data.run.cost_usd or 0
    if budget_usd is None or spent_usd + (step.cost_usd or 0) < budget_usd:
        return step
    more_usd = _BUDGET_MARGIN * step.cost_usd if step.cost_usd else budget_usd
    raised_usd = _rounded_up(spent_usd + more_usd)
    sentence = (
        f"{step.sentence} The run's budget of {units.usd(budget_usd)} does not cover that, so the "
        f"next command raises it to {units.usd(raised_usd)}."
    )
    command = (*(step.command or ()), "--budget-usd", f"{raised_usd:g}")
    return NextStep(sentence, command, step.trials, step.cost_usd)


def _rounded_up(amount: float) -> float:
    """To two significant figures."""
    unit = 10.0 ** (math.floor(math.log10(amount)) - 1)
    return math.ceil(amount / unit) * unit


def _for_about(cost_usd: float | None) -> str:
    return " at an unknown cost" if cost_usd is None else f" for about {units.usd(cost_usd)}"
