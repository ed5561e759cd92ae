"""A predicted cascade, as `whatif --cascade` prints it."""

from collections.abc import Callable
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.tricks.cascade import CascadeAtLevel, CascadePrediction, PolicyFigures
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    NOTHING,
    Answer,
    BlankLine,
    Block,
    Column,
    CsvRows,
    Document,
    Heading,
    Paragraph,
    Table,
    Warnings,
)
from threeclocks.report.views.common import csv_of_arms, next_command
from threeclocks.report.views.run import accepted


def cascade_view(prediction: CascadePrediction, db: Path = DEFAULT_DB) -> Document:
    title = list(filter(None, ["What if", prediction.name, f"run {prediction.run}"]))
    subtitle = f"With {prediction.cheap} first, and {prediction.dear} where that fails"
    confirm = (
        f"To measure it, add an arm like {prediction.cheap} whose `escalate` has the model of "
        f"{prediction.dear} and fresh = true, with attempts = 2 or more."
    )
    blocks: list[Block] = [
        Heading(title, subtitle, prediction.simulated),
        Answer(prediction.answer),
        *(_policies_table(prediction, level) for level in prediction.levels),
        BlankLine(),
        Paragraph(" ".join([*prediction.assumes, confirm])),
        Warnings(prediction.warnings),
        next_command("report", prediction.run, db=db, why="the arms as they were measured"),
    ]
    return Document(blocks, json_value=prediction.to_dict, csv_rows=lambda: _csv_rows(prediction))


def _policies_table(prediction: CascadePrediction, level: CascadeAtLevel) -> Table[PolicyFigures]:
    def columns(
        group: str, estimate: Callable[[PolicyFigures], Estimate], text: accepted.FormatNumber
    ) -> list[Column[PolicyFigures]]:
        def value(policy: PolicyFigures) -> str:
            if (figure := estimate(policy).value) is not None:
                return text(figure)
            return units.UNKNOWN if policy.accepted_rate.value else NOTHING

        def interval(policy: PolicyFigures) -> str:
            return accepted.interval(estimate(policy), text)

        heading = "interval" if level.scope else ""
        return [
            Column("", value, group),
            Column(heading, interval, group, is_text=True, is_quiet=True, wraps=False),
        ]

    def label(policy: PolicyFigures) -> str:
        return "cascade, predicted" if policy.predicted else f"{policy.arm} alone"

    title = "Policies" if len(prediction.levels) == 1 else f"At concurrency {level.concurrency}"
    note = "too few for intervals"
    if level.scope:
        note = f"{confidence_text(prediction.confidence)} intervals, for {level.scope}"
    return Table(
        [
            Column("policy", label, is_text=True),
            *columns("accepted", lambda policy: policy.accepted_rate, units.percent),
            *columns("time per accepted", lambda policy: policy.time_per_accepted_s, units.seconds),
            *columns("cost per accepted", lambda policy: policy.cost_per_accepted_usd, units.usd),
        ],
        [level.cheap, level.dear, level.cascade],
        title,
        note,
    )


def _csv_rows(prediction: CascadePrediction) -> CsvRows:
    return csv_of_arms(
        before={"run": prediction.run, "simulated": prediction.simulated},
        arms=(
            {"concurrency": level.concurrency, **policy.to_dict()}
            for level in prediction.levels
            for policy in (level.cheap, level.dear, level.cascade)
        ),
        after={"assumes": " ".join(prediction.assumes), "warnings": " ".join(prediction.warnings)},
    )
