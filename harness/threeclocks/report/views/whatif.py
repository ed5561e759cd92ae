"""A prediction, as `whatif` prints it, and its measurement, as `replay` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from threeclocks.analysis import units
from threeclocks.analysis.whatif import wording
from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.replay import unmeasurable_options
from threeclocks.analysis.whatif.results import (
    ArmPrediction,
    ArmReplay,
    Divergence,
    Prediction,
    Replay,
)
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    NOTHING,
    BlankLine,
    Block,
    Column,
    CsvRows,
    Document,
    Heading,
    NextCommand,
    Paragraph,
    ShortForm,
    Table,
    Warnings,
)
from threeclocks.report.phases import PHASE_STYLES
from threeclocks.report.strings import one_line
from threeclocks.report.views.common import csv_of_arms, first_rows, next_command, with_rows
from threeclocks.text import count

_MOST_DIVERGENCES = 20
# What a replay has room for on one screen.
_FEW_DIVERGENCES = 3
_MOST_ARMS_WITH_PHASES = 3

AnyArm = TypeVar("AnyArm", bound=ArmPrediction)


class _PhasesRow(NamedTuple):
    label: str
    source: str  # measured, predicted or replayed
    seconds: Mapping[str, float | None]


def whatif_view(prediction: Prediction, db: Path = DEFAULT_DB) -> Document:
    title = ["What if", f"run {prediction.run}"]
    if prediction.name:
        title.insert(1, prediction.name)
    blocks = _opening(title, prediction)
    blocks += with_rows(
        [
            _predicted_times_table(prediction.arms),
            _costs_table(prediction.arms),
            _phases_table(prediction.arms),
        ]
    )
    blocks.append(Warnings(prediction.warnings))
    if command := _after_whatif(prediction, db):
        blocks.append(command)
    return Document(blocks, json_value=prediction.to_dict, csv_rows=lambda: _csv_rows(prediction))


def replay_view(replay: Replay, db: Path = DEFAULT_DB) -> Document:
    heading, *leading = _opening([f"Replay {replay.replay_run}", f"of run {replay.run}"], replay)
    leading += with_rows([_replayed_times_table(replay.arms), _costs_table(replay.arms)])
    divergences, warnings = _divergences_table(replay.divergences), Warnings(replay.warnings)
    blocks = [heading, *leading, *with_rows([_phases_table(replay.arms), divergences]), warnings]
    short_form = None
    # A replay cannot be printed again without running it again, so it is cut only if it must be.
    if len(replay.arms) > _MOST_ARMS_WITH_PHASES or len(replay.divergences) > _FEW_DIVERGENCES:
        few = with_rows([first_rows(divergences, _FEW_DIVERGENCES)])
        short_form = ShortForm([*leading, *few, warnings], "phases, and each trial that diverged")
    return Document(
        [*blocks, _after_replay(replay, db)],
        json_value=replay.to_dict,
        csv_rows=lambda: _csv_rows(replay),
        short_form=short_form,
    )


def _opening(title: Sequence[str], result: Prediction) -> list[Block]:
    return [
        Heading(title, f"With {wording.of_change(result.change)}", result.simulated),
        BlankLine(),
        *(Paragraph(one_line(sentence), bold=True) for sentence in result.answer),
        Paragraph(result.assumes),
    ]


def _csv_rows(result: Prediction) -> CsvRows:
    return csv_of_arms(
        before={"run": result.run, "simulated": result.simulated},
        arms=(arm.to_dict() for arm in result.arms),
        after={
            "change": wording.of_change(result.change),
            "assumes": result.assumes,
            "warnings": " ".join(result.warnings),
        },
    )


def _after_whatif(prediction: Prediction, db: Path) -> NextCommand | None:
    change = prediction.change
    if change.is_empty:
        return next_command("whatif", prediction.run, "--faster", "generation=4", db=db)
    if not prediction.replayable or not change.alters_spans or unmeasurable_options(change):
        return None
    return next_command("replay", prediction.run, *_as_options(change), db=db, why="measures it")


def _as_options(change: Change) -> list[str]:
    """The options of `replay` that make this change."""
    words = []
    for target, factor in change.faster.items():
        words += ["--faster", f"{target}={factor:g}"]
    if change.tokens_per_s is not None:
        words += ["--tokens-per-s", f"{change.tokens_per_s:g}"]
    if change.ttft_s is not None:
        words += ["--ttft", f"{change.ttft_s:g}"]
    if change.arm is not None:
        words += ["--arm", change.arm]
    if change.agent is not None:
        words += ["--agent", change.agent]
    return words


def _after_replay(replay: Replay, db: Path) -> NextCommand:
    if replay.divergences:
        trial_id = replay.divergences[0].replayed_trial_id
        return next_command("show", trial_id, db=db, why="a trial that diverged")
    return next_command("report", replay.replay_run, db=db, why="the replay as a run")


def _table_of_arms(
    arms: Sequence[AnyArm], title: str, note: str, columns: Sequence[Column[AnyArm]]
) -> Table[AnyArm]:
    """A row for each arm: its label, then those of `columns` that are not empty."""
    levels = {arm.concurrency for arm in arms}
    shown: list[Column[AnyArm]] = [
        Column("arm", lambda arm: units.arm_label(arm.arm, arm.concurrency, levels), is_text=True)
    ]
    shown += [column for column in columns if any(map(column.cell, arms))]
    return Table(shown, arms, title, note)


def _times_table(arms: Sequence[AnyArm], more_columns: Sequence[Column[AnyArm]]) -> Table[AnyArm]:
    columns: list[Column[AnyArm]] = [
        Column("trials", lambda arm: f"{arm.trials:,}"),
        Column("measured", lambda arm: units.seconds(arm.measured_task_s)),
        Column("predicted", _predicted_time),
        Column("range", _predicted_range, is_quiet=True),
        Column("change", _change_in_time),
        *more_columns,
    ]
    note = "means for a trial"
    if all(arm.accepted is not None for arm in arms):
        note += ", accepted or not"
    return _table_of_arms(arms, "Task time", note, columns)


def _predicted_times_table(arms: Sequence[ArmPrediction]) -> Table[ArmPrediction]:
    table = _times_table(arms, [Column("interval", _interval_of_change, is_quiet=True)])
    if not any(map(_interval_of_change, arms)):
        return table
    scopes = " or ".join(sorted({arm.scope for arm in arms if arm.scope}))
    return replace(table, note=f"{table.note}; 95% intervals, for {scopes}")


def _replayed_times_table(arms: Sequence[ArmReplay]) -> Table[ArmReplay]:
    columns: list[Column[ArmReplay]] = [
        Column("replayed", lambda arm: units.seconds(arm.replayed_task_s)),
        Column("prediction off by", _prediction_error),
        Column("diverged", lambda arm: f"{arm.diverged:,}"),
    ]
    return _times_table(arms, columns)


def _predicted_time(arm: ArmPrediction) -> str:
    if wording.is_only_a_range(arm):
        return units.UNKNOWN
    return units.seconds(arm.predicted_task_s)


def _predicted_range(arm: ArmPrediction) -> str:
    if arm.predicted_low_s is None:
        return ""
    return f"{units.number(arm.predicted_low_s)}–{units.number(arm.predicted_high_s)}"


def _change_in_time(arm: ArmPrediction) -> str:
    if wording.is_only_a_range(arm):
        return units.UNKNOWN
    return wording.difference(arm.task_ratio.value) if arm.changed else NOTHING


def _interval_of_change(arm: ArmPrediction) -> str:
    ratio = arm.task_ratio
    if ratio.low is None or ratio.low == ratio.high or wording.is_only_a_range(arm):
        return ""
    return f"{wording.difference(ratio.low)} to {wording.difference(ratio.high)}"


def _prediction_error(arm: ArmReplay) -> str:
    if arm.prediction_error is None:
        return units.UNKNOWN
    return f"{arm.prediction_error:+.1%}".replace("-", "−")


def _costs_table(arms: Sequence[ArmPrediction]) -> Table[ArmPrediction] | None:
    """None if the change leaves every cost as it was."""
    if all(arm.predicted_cost_usd == arm.measured_cost_usd for arm in arms):
        return None
    columns: list[Column[ArmPrediction]] = [
        Column("measured", lambda arm: units.cost(arm.measured_cost_usd, arm.unpriced_calls)),
        Column("predicted", lambda arm: units.cost(arm.predicted_cost_usd, arm.unpriced_calls)),
        Column("for each minute saved", _cost_of_a_minute),
    ]
    return _table_of_arms(arms, "Cost", "means for a trial", columns)


def _cost_of_a_minute(arm: ArmPrediction) -> str:
    return "" if arm.usd_per_minute_saved is None else units.usd(arm.usd_per_minute_saved)


def _phases_table(arms: Sequence[ArmPrediction]) -> Table[_PhasesRow]:
    rows = []
    for label, arm in zip(units.arm_labels(arms), arms, strict=True):
        seconds = {**arm.measured_phases, "total": arm.measured_task_s}
        rows.append(_PhasesRow(label, "measured", seconds))
        if arm.changed and arm.predicted_task_s is not None and not wording.is_only_a_range(arm):
            seconds = {**arm.predicted_phases, "person": arm.review_s}
            rows.append(_PhasesRow("", "predicted", {**seconds, "total": arm.predicted_task_s}))
        if isinstance(arm, ArmReplay):
            seconds = {**arm.replayed_phases, "total": arm.replayed_task_s}
            rows.append(_PhasesRow("", "replayed", seconds))

    def seconds_column(name: str) -> Column[_PhasesRow]:
        return Column(name, lambda row: units.number(row.seconds.get(name) or 0))

    columns: list[Column[_PhasesRow]] = [
        Column("arm", lambda row: row.label, is_text=True),
        Column("", lambda row: row.source, is_text=True, is_quiet=True),
    ]
    for name in (*PHASE_STYLES, "person", "total"):
        if any(row.seconds.get(name) for row in rows):
            columns.append(seconds_column(name))
    return Table(columns, rows, "Where the time goes", "mean seconds for a trial")


def _divergences_table(divergences: Sequence[Divergence]) -> Table[Divergence]:
    columns: list[Column[Divergence]] = [
        Column("replayed trial", lambda trial: trial.replayed_trial_id, is_text=True, wraps=False),
        Column("task", lambda trial: trial.task, is_text=True),
        Column("arm", lambda trial: trial.arm, is_text=True),
        Column("what", lambda trial: trial.what, is_text=True),
    ]
    shown = divergences[:_MOST_DIVERGENCES]
    note = "the first difference in each trial"
    if left_out := len(divergences) - len(shown):
        note += f"; --format json has {count(left_out, 'more trial')}"
    return Table(columns, shown, "Diverged", note)
