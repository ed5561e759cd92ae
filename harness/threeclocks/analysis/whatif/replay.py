"""A replay set beside its prediction, and where its trials went another way."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.whatif import predict, wording
from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.predict import TrialPrediction
from threeclocks.analysis.whatif.results import ArmPrediction, ArmReplay, Divergence, Replay
from threeclocks.errors import BadInput
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.ledger import ledger
from threeclocks.spans.names import Op, Phase
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.queries.trees import StoredTrial
from threeclocks.text import count

_OF_THE_MODEL = (Phase.WAIT, Phase.THINKING, Phase.GENERATION, Phase.RETRY)
_CLOSE = 0.03  # of the task's time: a smaller miss of the prediction is not worth a warning


class Step(NamedTuple):
    """A tool call or a criterion, which really runs in a replay, and how it ended."""

    name: str
    ending: str


@dataclass(frozen=True, slots=True)
class _ReplayedTrial:
    forecast: TrialPrediction
    task_s: float
    phases: Mapping[str, float]
    divergence: Divergence | None


def unmeasurable_options(change: Change) -> list[str]:
    """The options that a replay cannot measure, since it sets only the model's pace."""
    options = [f"--faster {target}" for target in change.faster if target not in _OF_THE_MODEL]
    if change.review_s is not None:
        options.append("--review-seconds")
    if change.time_unknown:
        options.append(f"--profile {change.profile}")
    return options


def check_measurable(change: Change) -> None:
    """Raises BadInput for a change that a replay cannot measure."""
    if options := unmeasurable_options(change):
        raise BadInput(
            f"{options[0]}: a replay can set only the model's pace ({', '.join(_OF_THE_MODEL)}), "
            "since all else really runs. Leave it out, or predict it with `threeclocks whatif`."
        )


def steps_of(trial: StoredTrial) -> list[Step]:
    """A trial's steps, in an order that does not depend on which parallel branch was quicker."""
    steps = []
    tool_calls = 0
    for span in _depth_first(SpanTree(trial.root, trial.spans), trial.root):
        attributes = span.attributes
        if span.operation == Op.TOOL:
            tool_calls += 1
            agent, tool = attributes.get(names.AGENT), attributes.get(names.TOOL)
            steps.append(Step(f"tool call {tool_calls} ({agent}: {tool})", _tool_ending(span)))
        elif span.operation == Op.CRITERION:
            criterion, attempt = attributes.get(names.CRITERION), attributes.get(names.ATTEMPT)
            ending = "passed" if attributes.get(names.PASSED) else "failed"
            steps.append(Step(f"the criterion {criterion} in attempt {attempt}", ending))
    return steps


def _depth_first(tree: SpanTree, span: Span) -> Iterator[Span]:
    yield span
    children = sorted(tree.children(span), key=lambda child: child.start_ns)
    if span.operation == Op.VERIFY:  # its criteria run at once, so their order is chance
        children.sort(key=lambda child: child.name)
    for child in children:
        yield from _depth_first(tree, child)


def _tool_ending(tool: Span) -> str:
    if (exit_code := tool.attributes.get(names.EXIT_CODE)) is not None:
        return f"exited with {exit_code}"
    error = tool.attributes.get(names.ERROR_TYPE)
    if error == names.CANCELLED:
        return "was cut short"
    return "failed" if error else "worked"


def replay(
    source: RunRecord,
    change: Change,
    recorded: Sequence[tuple[TrialPrediction, list[Step]]],
    run: RunRecord,
    replayed: Iterable[StoredTrial],
    notes: Sequence[str],
) -> Replay:
    """The result of `run`, which replayed the `recorded` trials of `source` under a change."""
    originals = {_key(forecast.trial): (forecast, steps) for forecast, steps in recorded}
    pairs: dict[str, _ReplayedTrial] = {}
    for trial in replayed:
        forecast, steps = originals[_key(trial.record)]
        trial_ledger = ledger(trial.root, trial.spans)
        pairs[forecast.trial.trial_id] = _ReplayedTrial(
            forecast,
            seconds(trial_ledger.task_ns),
            predict.phases_of(trial_ledger),
            _divergence(forecast.trial, steps, trial),
        )
    forecasts = [pair.forecast for pair in pairs.values()]
    predicted = predict.prediction(source, change, forecasts)
    groups = predict.by_arm(source, forecasts)
    arms = tuple(
        _arm(arm, [pairs[row.trial.trial_id] for row in groups[arm.arm, arm.concurrency]])
        for arm in predicted.arms
    )
    divergences = tuple(pair.divergence for pair in pairs.values() if pair.divergence)
    return Replay(
        run=source.run_id,
        name=source.name,
        simulated=True,
        replayable=True,
        change=change,
        answer=tuple(_answer(arms)),
        assumes=wording.assumes(judged=True),
        warnings=(
            *notes,
            *_warnings(source, run, change, len(divergences), len(recorded) - len(pairs)),
            *_about_misses(arms),
            *predicted.warnings,
        ),
        arms=arms,
        replay_run=run.run_id,
        status=run.status or "incomplete",
        divergences=divergences,
    )


def _key(trial: TrialRecord) -> tuple[str, str, int, int]:
    """What a replayed trial shares with its original."""
    return trial.task, trial.arm, trial.repeat, trial.concurrency


def _divergence(
    recorded: TrialRecord, recorded_steps: list[Step], replayed: StoredTrial
) -> Divergence | None:
    differences = []
    if difference := _first_difference(recorded_steps, steps_of(replayed)):
        differences.append(difference)
    if recorded.outcome != replayed.record.outcome:
        differences.append(
            f"the outcome was {recorded.outcome}, and now is {replayed.record.outcome}"
        )
    if not differences:
        return None
    what = "; ".join(differences)
    return Divergence(
        recorded.task, recorded.arm, recorded.trial_id, replayed.record.trial_id, what
    )


def _first_difference(recorded: list[Step], replayed: list[Step]) -> str | None:
    for old, new in zip_longest(recorded, replayed):
        if old == new:
            continue
        if old is None:
            return f"{new.name} had not run"
        if new is None or old.name != new.name:
            return f"{old.name} did not run"
        return f"{old.name} {old.ending}, and now {new.ending}"
    return None


def _arm(predicted: ArmPrediction, pairs: list[_ReplayedTrial]) -> ArmReplay:
    replayed_s = fmean(pair.task_s for pair in pairs)
    return ArmReplay(
        **{field.name: getattr(predicted, field.name) for field in fields(predicted)},
        replayed_task_s=replayed_s,
        replayed_phases=predict.mean_phases([pair.phases for pair in pairs]),
        prediction_error=fmean(pair.forecast.predicted_s for pair in pairs) / replayed_s - 1,
        diverged=sum(pair.divergence is not None for pair in pairs),
    )


def _answer(arms: Sequence[ArmReplay]) -> Iterator[str]:
    if not arms:
        yield "No replayed trial has reached a verdict."
    for label, arm in zip(units.arm_labels(arms), arms, strict=True):
        if arm.changed or not any(other.changed for other in arms):
            yield (
                f"{label}: a trial took {units.seconds(arm.replayed_task_s)} in the replay, "
                f"against {units.seconds(arm.predicted_task_s)} predicted and "
                f"{units.seconds(arm.measured_task_s)} in the run."
            )


def _about_misses(arms: Sequence[ArmReplay]) -> Iterator[str]:
    for label, arm in zip(units.arm_labels(arms), arms, strict=True):
        drift_s = sum(
            (arm.replayed_phases[phase] or 0) - (arm.predicted_phases[phase] or 0)
            for phase in (Phase.SETUP, Phase.TOOLS, Phase.TESTS, Phase.VERIFICATION)
        )
        if abs(drift_s) > _CLOSE * (arm.replayed_task_s or 0) and not arm.diverged:
            yield (
                f"{label}: setup, tools and tests took {units.seconds(abs(drift_s))} "
                f"{'more' if drift_s > 0 else 'less'} than predicted. They really ran, so the "
                "host's load counts: try again when it is as busy as it was."
            )


def _warnings(
    source: RunRecord, run: RunRecord, change: Change, diverged: int, missing: int
) -> Iterator[str]:
    if diverged:
        yield (
            f"{count(diverged, 'trial')} diverged. The replies stayed as recorded, where a model "
            "would have answered what it saw. The means include those trials too."
        )
    if missing:
        why = (run.reason or "it was stopped").rstrip(".")
        yield f"The replay is incomplete ({why}): all figures leave out {count(missing, 'trial')}."
    if source.conditions.host != run.conditions.host:
        yield "The run was on another host, where tools and tests may have had another speed."
    if change.price_factor is not None:
        yield "A replay costs nothing and measures no cost: the costs are predictions."
