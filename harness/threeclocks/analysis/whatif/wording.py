"""A change and its prediction, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeclocks.analysis import units
from threeclocks.analysis.overview import about_simulation
from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.results import ArmPrediction, Profile
from threeclocks.spans.names import Phase
from threeclocks.store.ingest import issues
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.queries.records import RunRecord
from threeclocks.text import count


@dataclass(frozen=True, slots=True)
class PredictionCaveats:
    """What a prediction must warn of."""

    idle_targets: Sequence[str]  # of `faster`, which found no time to act on
    without_usage: int  # this and the next three count calls
    holding_decoding: int
    inferred_tools: int
    estimated_waits: int
    has_unsplit: bool
    cut_by_time: int  # this and the next count trials
    past_the_limit: int
    hourly: bool


def assumes(*, judged: bool) -> str:
    """What every prediction takes for granted."""
    same = "the same replies and the same verdicts" if judged else "the same replies"
    return f"This assumes {same}. Another model would write others, and only a run of it can tell."


def of_change(change: Change) -> str:
    """A change as a phrase, such as "200 tokens/s, for the arm fast"."""
    parts = []
    if change.tokens_per_s is not None:
        parts.append(f"{change.tokens_per_s:,.6g} tokens/s")
    if change.ttft_s is not None:
        parts.append(f"first token after {change.ttft_s:.4g} s")
    for target, factor in change.faster.items():
        times = f"{factor:g}× faster" if factor >= 1 else f"{1 / factor:.3g}× slower"
        parts.append(f"{target} {times}")
    if change.price_factor is not None:
        parts.append(f"{change.price_factor:g}× the price")
    if change.review_s is not None:
        parts.append(f"a person reviews each attempt for {change.review_s:g} s")
    phrase = ", ".join(parts) or "no change"
    if change.profile:
        phrase += f" (profile {change.profile})"
    only = []
    if change.agent:
        only.append(f"the agent {change.agent}")
    if change.arm:
        only.append(f"the arm {change.arm}")
    return f"{phrase}, for {' of '.join(only)}" if only else phrase


def difference(ratio: float | None) -> str:
    """A ratio as a signed percentage: 0.8 is "−20%"."""
    if ratio is None:
        return units.UNKNOWN
    if ratio == 1:
        return "0%"
    sign = "−" if ratio < 1 else "+"
    return f"{sign}{units.percent(abs(ratio - 1))}"


def answer(arms: Sequence[ArmPrediction], change: Change) -> Iterator[str]:
    """A sentence for each arm that the change reaches."""
    if change.is_empty:
        yield "No change was given, so the prediction is what was measured."
    for label, arm in zip(units.arm_labels(arms), arms, strict=True):
        if arm.changed:
            yield f"{label}: {_time(arm)}{_cost(arm)}."


def is_only_a_range(arm: ArmPrediction) -> bool:
    """Whether nothing shows how much of its waits was decoding, so no point is the likeliest."""
    ratio = arm.task_ratio.value
    return arm.predicted_low_s is not None and ratio is not None and abs(ratio - 1) < 1e-6


def _time(arm: ArmPrediction) -> str:
    before, after, ratio = arm.measured_task_s, arm.predicted_task_s, arm.task_ratio.value
    if after is None:
        return f"a trial's time is unknown (it took {units.seconds(before)})"
    if is_only_a_range(arm):
        low, high = units.number(arm.predicted_low_s), units.seconds(arm.predicted_high_s)
        return f"a trial would take from {low} to {high} (it took {units.seconds(before)})"
    phrase = f"a trial would take {units.seconds(after)}"
    if arm.predicted_low_s is not None:
        phrase += f" ({units.number(arm.predicted_low_s)} to {units.seconds(arm.predicted_high_s)})"
    if after == before:
        return f"{phrase}, as it did"
    if ratio is None:
        return phrase
    way = "less" if ratio < 1 else "more"
    return f"{phrase} instead of {units.seconds(before)}, {units.percent(abs(ratio - 1))} {way}"


def _cost(arm: ArmPrediction) -> str:
    before, after = arm.measured_cost_usd, arm.predicted_cost_usd
    if after is None:
        return ", at an unknown cost"
    if after == before:
        return ""
    verb = "it would cost" if arm.predicted_task_s is None else "cost"
    new, old = units.cost(after, arm.unpriced_calls), units.cost(before, arm.unpriced_calls)
    phrase = f", and {verb} {new} instead of {old}"
    if arm.usd_per_minute_saved is not None:
        phrase += f": {units.usd(arm.usd_per_minute_saved)} for each minute saved"
    return phrase


def about_profile(profile: Profile, change: Change) -> Iterator[str]:
    """Where a profile comes from, and what it leaves as recorded."""
    yield f"The profile {profile.name}: {profile.source.rstrip('.')}."
    if change.tokens_per_s is not None and change.ttft_s is None:
        yield "Its time to the first token is unknown, so each wait stays as recorded. See --ttft."
    if change.tokens_per_s is None and change.ttft_s is not None:
        yield "Its speed is unknown, so decoding stays as recorded. See --tokens-per-s."
    if change.sets_pace and change.price_factor is None:
        yield "It has no price, so the costs are at the recorded one. See --price-factor."


def warnings(
    run: RunRecord, change: Change, arms: Sequence[ArmPrediction], caveats: PredictionCaveats
) -> Iterator[str]:
    yield from about_simulation(run.simulated)
    if run.status not in ("complete", None) or (run.planned_trials or 0) > run.trials:
        yield f"The run is not complete: this is from its {count(run.trials, 'finished trial')}."
    if change.time_unknown:
        yield "In a batch each turn waits until the provider has room, so the time is unknown."
    for target in caveats.idle_targets:
        hidden = target in (Phase.THINKING, Phase.GENERATION) and caveats.holding_decoding
        if not hidden:
            where = " there" if change.arm or change.agent else ""
            yield f"No time was recorded as {target}{where}."
    if change.ttft_s is not None:
        yield "Every call gets the same first-token time, though a long prompt takes longer."
    if caveats.without_usage:
        yield (
            f"{count(caveats.without_usage, 'call')} gave no token count, so no speed can be set "
            "there, and generation keeps its recorded time. Use --faster generation=N, which "
            "needs no count."
        )
    if caveats.holding_decoding:
        yield (
            f"In {count(caveats.holding_decoding, 'call')} the provider sent nothing while it "
            "generated, so some generation time is counted as waiting. How much is an estimate, "
            "and so the prediction is a range."
        )
    if caveats.inferred_tools:
        yield (
            f"The time of {count(caveats.inferred_tools, 'tool call')} is inferred from the gaps "
            "between calls, so it includes some of the agent's own work."
        )
    yield from issues.sentences({IngestIssue.ESTIMATED_WAIT: caveats.estimated_waits})
    if caveats.has_unsplit and Phase.UNSPLIT not in change.faster:
        yield "Unsplit time stays as it was recorded. Use --faster unsplit=N to change it."
    if caveats.cut_by_time:
        yield (
            f"The time limit ended {count(caveats.cut_by_time, 'trial')}. Only the work that was "
            "recorded is timed here, though a faster trial would have gone on."
        )
    if caveats.past_the_limit:
        yield f"{count(caveats.past_the_limit, 'trial')} would now be ended by the time limit."
    if caveats.hourly:
        yield "Hardware by the hour is taken to cost in step with the time, under the same load."
    yield from _about_arms(arms)


def _about_arms(arms: Sequence[ArmPrediction]) -> Iterator[str]:
    for label, arm in zip(units.arm_labels(arms), arms, strict=True):
        if arm.unpriced_calls:
            effect = "unknown" if arm.measured_cost_usd is None else "a lower bound"
            yield f"{label}: {units.unpriced(arm.unpriced_calls)}, so its cost is {effect}."
        elif arm.predicted_cost_usd is None:
            yield f"{label}: its hardware is paid by the hour, and this change cannot be priced."
        if arm.accepted is not None and arm.accepted < arm.trials and arm.changed:
            yield (
                f"{label}: {arm.accepted:,} of {count(arm.trials, 'trial')} were accepted, and "
                "the means are over them all."
            )
