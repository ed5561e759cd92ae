"""Task time and cost under a change, from recorded trials."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from threeclocks.analysis.results import Estimate
from threeclocks.analysis.run.answer import NO_REQUEST_SELECTED
from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.sample import Sample
from threeclocks.analysis.whatif import wording
from threeclocks.analysis.whatif.call import TimedCall
from threeclocks.analysis.whatif.change import Change, targets_of
from threeclocks.analysis.whatif.results import ArmPrediction, Prediction
from threeclocks.analysis.whatif.tree import WhatIfTree
from threeclocks.analysis.whatif.wording import PredictionCaveats
from threeclocks.errors import BadInput, nearest
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.cost import known_cost
from threeclocks.spans.ledger import Ledger
from threeclocks.spans.names import Op, Outcome, Phase
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.queries.run.counted import Group
from threeclocks.store.queries.trees import StoredTrial


@dataclass(frozen=True, slots=True)
class TrialPrediction:
    """One trial under a change. Its spans are not kept."""

    trial: TrialRecord
    measured_s: float
    predicted_s: float
    range_s: tuple[float, float] | None
    review_s: float
    measured_phases: Mapping[str, float]
    predicted_phases: Mapping[str, float]
    predicted_usd: float | None  # of what is priced. None: the change cannot be priced
    agents: frozenset[str]
    targets: frozenset[str]  # the keys of `faster` that had something to act on
    without_usage: int
    holding_decoding: int
    inferred_tools: int
    estimated_waits: int

    @property
    def task(self) -> str:
        return self.trial.task


def predict_trial(trial: TrialRecord, tree: WhatIfTree, run_change: Change) -> TrialPrediction:
    """One trial's time and cost under a change, which may be for another arm."""
    change = run_change.for_arm(trial.arm)
    new_ledger = tree.ledger_under(change)
    measured_s, working_s = seconds(tree.measured.task_ns), seconds(new_ledger.task_ns)
    spans = [span for span, _ in tree.accounts()]
    accounts = {account for _, account in tree.accounts()}
    attempts = sum(span.operation == Op.ATTEMPT for span in spans)
    review_s = (change.review_s or 0) * max(attempts, 1)

    changed_calls = [call for call in tree.calls if change.reaches(call.agent)]
    uncertain_calls = sum(_is_uncertain(call, change) for call in changed_calls)
    range_s = None
    if uncertain_calls:
        guesses_s = (working_s, tree.task_s_under(change, "low"), tree.task_s_under(change, "high"))
        range_s = (min(guesses_s) + review_s, max(guesses_s) + review_s)
    without_usage = 0
    if change.tokens_per_s:
        without_usage = sum(call.output_tokens is None for call in changed_calls)
    changed_accounts = [account for account in accounts if change.reaches(account.agent)]
    targets = {target for account in changed_accounts for target in targets_of(account)}
    tools = [span for span in spans if span.operation == Op.TOOL]
    time_ratio = working_s / measured_s if measured_s else 1
    return TrialPrediction(
        trial=trial,
        measured_s=measured_s,
        predicted_s=working_s + review_s,
        range_s=range_s,
        review_s=review_s,
        measured_phases=phases_of(tree.measured),
        predicted_phases=phases_of(new_ledger),
        predicted_usd=_predicted_usd(trial, tree, change, time_ratio),
        agents=frozenset(account.agent for account in accounts if account.agent),
        targets=frozenset(targets.intersection(change.faster)),
        without_usage=without_usage,
        holding_decoding=uncertain_calls,
        inferred_tools=sum(1 for tool in tools if tool.attributes.get(names.INFERRED)),
        estimated_waits=sum(names.ESTIMATED_WAIT_S in span.attributes for span in spans),
    )


def _is_uncertain(call: TimedCall, change: Change) -> bool:
    """Whether the call's new time depends on how much of its wait was decoding."""
    if not call.holds_decoding:
        return False
    return sum(call.under(change, "high")) - sum(call.under(change, "low")) > 1e-9


def predict_trials(trials: Iterable[StoredTrial], change: Change) -> list[TrialPrediction]:
    return [
        predict_trial(trial.record, WhatIfTree(trial.root, trial.spans), change) for trial in trials
    ]


def phases_of(ledger: Ledger) -> dict[str, float]:
    """A ledger's seconds in each phase."""
    spent_ns: Counter[str] = Counter()
    for account, duration_ns in ledger.rows.items():
        spent_ns[str(account.phase)] += duration_ns
    return {phase: seconds(duration_ns) for phase, duration_ns in spent_ns.items()}


def _predicted_usd(
    trial: TrialRecord, tree: WhatIfTree, change: Change, time_ratio: float
) -> float | None:
    """The trial's new cost. Its tokens stay the same, and hourly hardware follows the time."""
    price_factor = 1 if change.price_factor is None else change.price_factor
    extra_usd = 0.0
    has_changed_hardware = has_unchanged_hardware = False
    for span, account in tree.accounts():
        if span.operation != Op.CHAT:
            continue
        is_changed = change.reaches(account.agent)
        cost_usd = span.attributes.get(names.COST_USD)
        if is_changed and isinstance(cost_usd, int | float):
            extra_usd += (price_factor - 1) * cost_usd
        if span.attributes.get(names.HOURLY):
            if is_changed:
                has_changed_hardware = True
            else:
                has_unchanged_hardware = True
    if trial.hardware_usd:
        if change.time_unknown:  # a batch's hours are unknown
            return None
        if price_factor != 1 and has_changed_hardware and has_unchanged_hardware:
            return None  # one figure covers the hardware of all its agents
        hardware_factor = 1 if has_unchanged_hardware else price_factor
        extra_usd += trial.hardware_usd * (time_ratio * hardware_factor - 1)
    return max((trial.cost_usd or 0) + extra_usd, 0)


def check_reach(change: Change, predictions: Sequence[TrialPrediction], run: RunRecord) -> None:
    """Raises BadInput for an arm or agent that has no trial in the run."""
    if not predictions and run.kind == names.LOGS:
        raise BadInput(NO_REQUEST_SELECTED)
    if not predictions:
        raise BadInput(f"Run {run.run_id} has no finished trial. Name another: `threeclocks runs`.")
    arms = {predicted.trial.arm for predicted in predictions}
    if change.arm is not None and change.arm not in arms:
        raise BadInput(
            f"--arm: run {run.run_id} has no finished trial of an arm '{change.arm}'. "
            f"{nearest(change.arm, arms)}"
        )
    agents: set[str] = set()
    for predicted in predictions:
        if change.arm in (None, predicted.trial.arm):
            agents |= predicted.agents
    if change.agent is not None and change.agent not in agents:
        where = f"run {run.run_id}" if change.arm is None else f"the arm {change.arm}"
        raise BadInput(
            f"--agent: no agent '{change.agent}' worked in {where}. {nearest(change.agent, agents)}"
        )


def prediction(
    run: RunRecord,
    change: Change,
    predictions: Sequence[TrialPrediction],
    notes: Sequence[str] = (),
    *,
    replayable: bool = True,
) -> Prediction:
    """The prediction for a whole run, from those of its trials."""
    groups = by_arm(run, predictions)
    arms = tuple(arm_prediction(group, of_arm, change) for group, of_arm in groups.items())
    return Prediction(
        run=run.run_id,
        name=run.name,
        simulated=run.simulated,
        replayable=replayable,
        change=change,
        answer=tuple(wording.answer(arms, change)),
        assumes=wording.assumes(judged=run.accepted is not None),
        warnings=(*notes, *wording.warnings(run, change, arms, _caveats(run, change, predictions))),
        arms=arms,
    )


def in_order(run: RunRecord, groups: Iterable[Group]) -> list[Group]:
    """The groups in a report's order: by concurrency, then as in the experiment's file."""
    position = {name: index for index, name in enumerate(run.conditions.arm_names)}

    def order(group: Group) -> tuple[int, float, str]:
        arm, concurrency = group
        return concurrency, position.get(arm, math.inf), arm

    return sorted(groups, key=order)


def by_arm(
    run: RunRecord, predictions: Sequence[TrialPrediction]
) -> dict[Group, list[TrialPrediction]]:
    groups: defaultdict[Group, list[TrialPrediction]] = defaultdict(list)
    for predicted in predictions:
        groups[predicted.trial.arm, predicted.trial.concurrency].append(predicted)
    return {group: groups[group] for group in in_order(run, groups)}


def mean_phases(trials: Sequence[Mapping[str, float]]) -> dict[str, float | None]:
    return {str(phase): fmean(phases.get(phase, 0) for phases in trials) for phase in Phase}


def arm_prediction(
    group: Group, predictions: Sequence[TrialPrediction], run_change: Change
) -> ArmPrediction:
    """The means of one arm's predicted trials."""
    arm, concurrency = group
    change = run_change.for_arm(arm)
    if change.agent and not any(change.agent in predicted.agents for predicted in predictions):
        change = Change(review_s=change.review_s)
    trials = [predicted.trial for predicted in predictions]
    timed = not change.time_unknown
    measured_s = fmean(predicted.measured_s for predicted in predictions)
    predicted_s = fmean(predicted.predicted_s for predicted in predictions)
    low_s, high_s = _mean_range(predictions) if timed else (None, None)
    review_s = None
    if change.review_s is not None:
        review_s = fmean(predicted.review_s for predicted in predictions)

    unpriced = sum(trial.unpriced_calls for trial in trials)
    measured_usd = known_cost(fmean(trial.cost_usd or 0 for trial in trials), unpriced)
    costs_usd = [predicted.predicted_usd for predicted in predictions]
    predicted_usd = None
    if None not in costs_usd:
        predicted_usd = known_cost(fmean(cost or 0 for cost in costs_usd), unpriced)
    per_minute_usd = None
    if timed and not unpriced and measured_usd is not None and predicted_usd is not None:
        extra_usd, saved_s = predicted_usd - measured_usd, measured_s - predicted_s
        if extra_usd > 0 and saved_s > 0:
            per_minute_usd = 60 * extra_usd / saved_s

    sample = Sample(predictions)
    judged = all(trial.outcome for trial in trials)
    phases = mean_phases([predicted.predicted_phases for predicted in predictions])
    return ArmPrediction(
        arm=arm,
        concurrency=concurrency,
        trials=len(trials),
        accepted=sum(trial.accepted for trial in trials) if judged else None,
        changed=not change.is_empty,
        measured_task_s=measured_s,
        predicted_task_s=predicted_s if timed else None,
        predicted_low_s=low_s,
        predicted_high_s=high_s,
        task_ratio=_ratio(sample, change) if timed else Estimate(),
        scope=sample.scope,
        measured_cost_usd=measured_usd,
        predicted_cost_usd=predicted_usd,
        unpriced_calls=unpriced,
        usd_per_minute_saved=per_minute_usd,
        measured_phases=mean_phases([predicted.measured_phases for predicted in predictions]),
        predicted_phases=phases if timed else dict.fromkeys(phases),
        review_s=review_s,
    )


def _mean_range(predictions: Sequence[TrialPrediction]) -> tuple[float | None, float | None]:
    """The mean low and high times, if any trial's prediction is a range."""
    if not any(predicted.range_s for predicted in predictions):
        return None, None
    ranges = [
        predicted.range_s or (predicted.predicted_s, predicted.predicted_s)
        for predicted in predictions
    ]
    return fmean(low for low, _ in ranges), fmean(high for _, high in ranges)


def _ratio(sample: Sample[TrialPrediction], change: Change) -> Estimate:
    """Predicted ÷ measured time, with a jackknife interval."""
    trials = sample.sums(lambda _: 1)
    ratio = intervals.jackknife_ratio(
        base=(sample.sums(lambda predicted: predicted.measured_s), trials),
        candidate=(sample.sums(lambda predicted: predicted.predicted_s), trials),
    )
    if ratio.value is not None and ratio.low is not None and ratio.high is not None:
        lowest, highest = change.ratio_bounds
        # A prediction's own rounding may put its value a hair past a bound.
        low, high = max(ratio.low, lowest), min(ratio.high, highest)
        ratio = Estimate(ratio.value, min(low, ratio.value), max(high, ratio.value))
    return intervals.within(sample.scope, ratio)


def _caveats(
    run: RunRecord, change: Change, predictions: Sequence[TrialPrediction]
) -> PredictionCaveats:
    changed = [
        predicted for predicted in predictions if change.for_arm(predicted.trial.arm).alters_spans
    ]
    limit_s = run.conditions.time_limit_s or math.inf
    cut_by_time = past_the_limit = 0
    for predicted in changed:
        if predicted.measured_s >= limit_s:
            if predicted.trial.outcome == Outcome.LIMIT:
                cut_by_time += 1
        elif predicted.predicted_s - predicted.review_s > limit_s:
            past_the_limit += 1
    reached = {target for predicted in changed for target in predicted.targets}
    return PredictionCaveats(
        idle_targets=[target for target in change.faster if target not in reached],
        without_usage=sum(predicted.without_usage for predicted in changed),
        holding_decoding=sum(predicted.holding_decoding for predicted in changed),
        inferred_tools=sum(predicted.inferred_tools for predicted in predictions),
        estimated_waits=sum(predicted.estimated_waits for predicted in predictions),
        has_unsplit=any(predicted.measured_phases.get(Phase.UNSPLIT) for predicted in changed),
        cut_by_time=cut_by_time,
        past_the_limit=past_the_limit,
        hourly=any(predicted.trial.hardware_usd for predicted in changed),
    )
