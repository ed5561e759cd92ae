"""From an arm's runs to its history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from threeclocks.analysis.compare.shift import Shift, not_ruled_out, ratio_in_words, shift
from threeclocks.analysis.history.results import History, HistoryPoint
from threeclocks.analysis.history.settings import in_words, setting_changes
from threeclocks.analysis.history.sharing import ArmInRun, TaskVersion, left_out_tasks, sharing_most
from threeclocks.analysis.overview import about_simulation, run_summary
from threeclocks.analysis.run.arm import cost_per_accepted, time_per_accepted
from threeclocks.analysis.stats.intervals import distribution
from threeclocks.analysis.stats.sample import Sample, accepted_rate
from threeclocks.store.queries.records import TrialRecord
from threeclocks.text import count, listed

_MOST_MARKS_IN_THE_ANSWER = 3


def history(arm: str, all_runs: Sequence[ArmInRun], notes: Sequence[str] = ()) -> History:
    """The history of `arm` over at least one run. `notes` join the warnings."""
    all_runs = sorted(all_runs, key=lambda run: run.started_at)
    runs, shared = sharing_most(all_runs)
    points = [_point(runs[0], shared)]
    points += [_after(arm, before, run, shared) for before, run in pairwise(runs)]
    overall = _shift(runs[0], runs[-1], shared) if len(runs) > 1 else None
    other_runs = [run.run.run_id for run in all_runs if run not in runs]
    other_tasks = left_out_tasks(runs, shared)
    simulated = any(point.simulated for point in points)
    return History(
        arm=arm,
        simulated=simulated,
        answer=tuple(_answer(arm, points, overall, has_other_runs=bool(other_runs))),
        tasks=tuple(sorted(task.name for task in shared)),
        runs=tuple(points),
        overall=overall,
        left_out_runs=tuple(other_runs),
        left_out_tasks=other_tasks,
        warnings=(
            *about_simulation(simulated),
            *notes,
            *_about_what_is_left_out(other_runs, other_tasks),
            *_about_runs(runs, points, shared),
        ),
    )


def _point(run: ArmInRun, shared: Set[TaskVersion]) -> HistoryPoint:
    trials = run.trials_on(shared)
    timed = [trial for trial in trials if not trial.untimed]
    sample = Sample(trials)
    unpriced_calls = sum(trial.unpriced_calls for trial in trials)

    def of_calls(clock: Mapping[str, Sequence[float]]) -> list[float]:
        return [value for trial in trials for value in clock.get(trial.trial_id, ())]

    return HistoryPoint(
        run=run.run.run_id,
        started_at=f"{run.started_at.isoformat(timespec='seconds')}Z",
        status=run_summary(run.run, live=run.live).status,
        simulated=run.run.simulated,
        trials=len(trials),
        accepted=sum(trial.accepted for trial in trials),
        accepted_rate=accepted_rate(sample),
        time_per_accepted_s=time_per_accepted(sample, len(trials) - len(timed)),
        cost_per_accepted_usd=cost_per_accepted(sample, unpriced_calls),
        unpriced_calls=unpriced_calls,
        untimed_trials=len(trials) - len(timed),
        first_output_s=distribution(of_calls(run.first_outputs_s)),
        generation_s=distribution(of_calls(run.generations_s)),
        task_s=distribution([trial.task_s for trial in timed if trial.accepted]),
        changes=(),
        shift=None,
        mark=None,
    )


def _after(arm: str, before: ArmInRun, run: ArmInRun, shared: Set[TaskVersion]) -> HistoryPoint:
    """The point of `run`, with what has changed since the run `before`."""
    changes, since_before = setting_changes(arm, before, run), _shift(before, run, shared)
    point = replace(_point(run, shared), changes=tuple(changes), shift=since_before)
    if not since_before.moved:
        return point
    return replace(point, mark="changed" if _has_own_changes(point) else "drifted")


def _shift(earlier: ArmInRun, later: ArmInRun, shared: Set[TaskVersion]) -> Shift:
    def at_one_level(run: ArmInRun) -> list[TrialRecord]:
        # Another concurrency is shown as a change of settings, and must not keep the runs apart.
        return [replace(trial, concurrency=1) for trial in run.trials_on(shared)]

    return shift(at_one_level(earlier), at_one_level(later))


def _has_own_changes(point: HistoryPoint) -> bool:
    return any(change.is_own for change in point.changes)


def _answer(
    arm: str, points: Sequence[HistoryPoint], overall: Shift | None, *, has_other_runs: bool
) -> Iterator[str]:
    if overall is None:
        why = "no two of its runs share a task" if has_other_runs else "it has been in one run"
        yield f"{arm} has no history yet: {why}."
        return
    marked = [point for point in points if point.mark]
    yield _headline(arm, points, overall)
    if len(points) > 2:
        yield from map(_about_mark, marked[-_MOST_MARKS_IN_THE_ANSWER:])


def _headline(arm: str, points: Sequence[HistoryPoint], overall: Shift) -> str:
    """From the first run to the last. A slow drift shows here, though no single step does."""
    span = f"over {count(len(points), 'run')}"
    own_changes = any(map(_has_own_changes, points))
    if overall.moved:
        how = "has moved, and its settings changed," if own_changes else "has drifted"
        return f"{arm} {how} {span}: {', '.join(overall.moved)}."
    ratio = f"time per accepted task {ratio_in_words(overall.time_per_accepted_ratio)}"
    if not overall.can_tell:
        return f"The runs of {arm} share too few trials to show drift: {ratio}."
    if any(point.mark for point in points):
        return f"{arm} moved between its runs, but not clearly from the first to the last: {ratio}."
    return (
        f"{arm} shows no drift {span}, though {not_ruled_out(overall)}: {ratio}, from the first "
        "to the last."
    )


def _about_mark(point: HistoryPoint) -> str:
    assert point.shift
    what = "It drifted, with no known change of settings,"
    if point.mark == "changed":
        keys = [in_words(change).partition(":")[0] for change in point.changes if change.is_own]
        what = f"It moved with its settings ({listed(keys, 3)})"
    return f"{what} in run {point.run}: {', '.join(point.shift.moved)}."


def _about_what_is_left_out(runs: Sequence[str], tasks: Mapping[str, str]) -> Iterator[str]:
    if runs:
        yield (
            f"Left out {count(len(runs), 'run')} with too few of the others' tasks, in the same "
            f"version: {listed(runs[::-1], 5)}. --tasks or --since chooses which to follow."
        )
    tasks_by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for task, reason in tasks.items():
        tasks_by_reason[reason].append(task)
    for reason, names in tasks_by_reason.items():
        yield f"Left out, since {reason}: {listed(names)}."


def _about_runs(
    runs: Sequence[ArmInRun], points: Sequence[HistoryPoint], shared: Set[TaskVersion]
) -> Iterator[str]:
    if unfinished := [point.run for point in points if point.status != "complete"]:
        yield (
            f"Not complete: {listed(unfinished)}. Quick trials end first, so the figures of such "
            "a run may look better than they are."
        )
    if uneven := [run.run.run_id for run in runs if _is_uneven(run.trials_on(shared))]:
        yield (
            f"Some tasks have more trials than others in {listed(uneven)}, and weigh more in its "
            "figures. The marks weigh all tasks alike."
        )
    if unpriced := [point.run for point in points if point.unpriced_calls]:
        yield f"A cost is missing in {listed(unpriced)}, so that is a lower bound (≥) or unknown."
    if untimed := sum(point.untimed_trials for point in points):
        yield f"{count(untimed, 'trial')} had no time, so a time is a lower bound (≥) or unknown."
    if len(runs) > 1 and not all(run.run.conditions.is_experiment for run in runs):
        yield (
            "Another harness's results have no settings but the model, so a change of yours is "
            "marked as drift. Those from a CSV file are dated by when they were read."
        )
    if len(runs) > 1 and any(task.fingerprint is None for task in shared):
        yield "These tasks have no fingerprints, so nothing shows that they stayed the same."


def _is_uneven(trials: Sequence[TrialRecord]) -> bool:
    return len(set(Counter(trial.task for trial in trials).values())) > 1
