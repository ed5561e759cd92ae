"""What a run's report and a comparison show of a decision."""

from collections.abc import Sequence
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.decide import wording
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.decide.results import Decision, NextStep
from threeclocks.analysis.results import Difference
from threeclocks.report.document import NOTHING, Column, NextCommand, Table
from threeclocks.report.views.common import next_command


def notes_of(allowance: str | None, next_step: NextStep | None) -> list[str]:
    """The sentences that follow the decisions."""
    return [sentence for sentence in (allowance, next_step and next_step.sentence) if sentence]


def exclusion_reminder(excluded: Sequence[str]) -> str:
    """For a suggested command that decides too, and would count the excluded tasks again."""
    return "add the same --exclude" if excluded else ""


def command_of(next_step: NextStep | None, db: Path) -> NextCommand | None:
    if next_step is None or next_step.command is None:
        return None
    return next_command(*next_step.command, db=db)


def ratio_cell(ratio: Difference) -> str:
    return NOTHING if ratio.value is None else f"{units.number(ratio.value)}×"


def decisions_table(comparisons: Sequence[Comparison]) -> Table[Comparison] | None:
    """A row for each candidate, for a run with more of them than its answer has sentences for."""
    if not comparisons:
        return None
    first = comparisons[0].decision
    levels = {comparison.concurrency for comparison in comparisons}
    other_scope = next(words for scope, words in wording.SCOPES.items() if scope != first.scope)
    here, there = f"on {wording.SCOPES[first.scope]}", f"on {other_scope}"

    def label(comparison: Comparison) -> str:
        return units.arm_label(comparison.candidate, comparison.concurrency, levels)

    columns: list[Column[Comparison]] = [
        Column("arm", label, is_text=True),
        Column(first.goal, lambda row: ratio_cell(row.decision.ratio)),
        Column("interval", lambda row: _short(row.decision.ratio), here, is_text=True, wraps=False),
        Column("rate, points", lambda row: _rate(row.decision), here, is_text=True, wraps=False),
        Column("verdict", lambda row: row.decision.verdict, here, is_text=True, wraps=False),
        Column(
            "interval",
            lambda row: _short(row.decision.other_scope_ratio),
            there,
            is_text=True,
            wraps=False,
        ),
        Column(
            "verdict",
            lambda row: row.decision.other_scope_verdict,
            there,
            is_text=True,
            wraps=False,
        ),
    ]
    note = f"{first.goal} per accepted task; {confidence_text(first.confidence)} intervals"
    return Table(columns, comparisons, f"Against {comparisons[0].base}", note, key="decisions")


def _short(ratio: Difference) -> str:
    return (
        wording.interval_text(ratio)
        .replace(" to ", "–")
        .replace("at least", "≥")
        .replace("at most", "≤")
    )


def _rate(decision: Decision) -> str:
    return wording.points_interval(decision.rate_diff)
