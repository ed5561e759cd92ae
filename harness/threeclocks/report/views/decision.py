"""What a run's report and a comparison show of a decision."""

from collections.abc import Callable, Sequence
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.decide import wording
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.decide.results import Decision, NextStep
from threeclocks.analysis.decide.rule import OTHER_SCOPE
from threeclocks.analysis.results import Difference
from threeclocks.report.document import NOTHING, Column, NextCommand, Table
from threeclocks.report.views.common import next_command
from threeclocks.spans.conditions import Goal
from threeclocks.text import listed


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


def candidates_table(comparisons: Sequence[Comparison]) -> Table[Comparison] | None:
    """The figures that each decision rests on, for an answer that has only its claims."""
    levels = {comparison.concurrency for comparison in comparisons}
    compared = [comparison for comparison in comparisons if comparison.pairs]
    if not compared:
        return None
    first = compared[0].decision

    def label(comparison: Comparison) -> str:
        return units.arm_label(comparison.candidate, comparison.concurrency, levels)

    def figure_column(heading: str, cell: Callable[[Comparison], str]) -> Column[Comparison]:
        return Column(heading, cell, is_text=True, wraps=False)

    columns: list[Column[Comparison]] = [
        Column("arm", label, is_text=True),
        figure_column("verdict", lambda row: row.decision.verdict),
        figure_column("time", lambda row: _ratio_with_interval(row, "time")),
        figure_column("cost", lambda row: _ratio_with_interval(row, "cost")),
        figure_column(
            "accepted, in points", lambda row: _rate_with_interval(row.decision.rate_diff)
        ),
    ]
    note = "too few for intervals"
    if any(comparison.scope for comparison in compared):
        note = f"{confidence_text(first.confidence)} intervals, for {wording.SCOPES[first.scope]}"
    # A reader would carry the answer over to the other scope, unless told that it differs there.
    differing = [
        f"for {label(row)} is {wording.verdict_text(row.decision.other_scope_verdict)}"
        for row in compared
        if (row.decision.verdict == "swap") != (row.decision.other_scope_verdict == "swap")
    ]
    footnotes = []
    if differing:
        where = wording.ON_THE_OTHER_SCOPE[first.scope]
        footnotes.append(f"{where} the answer {listed(differing, between=', and ')}.")
    title = f"Against {compared[0].base}"
    return Table(columns, compared, title, f"time and cost per accepted task; {note}", footnotes)


def _ratio_with_interval(comparison: Comparison, figure: Goal) -> str:
    decision = comparison.decision
    # An arm with nothing accepted has a bound, but "at least 0.2×" would read as a gain.
    if not comparison.candidate_accepted_rate:
        return NOTHING
    ratio = decision.ratio if decision.goal == figure else decision.other_goal_ratio
    if text := wording.ratio_text(ratio):
        return text.replace(" to ", "–")
    return units.UNKNOWN if comparison.base_accepted_rate else NOTHING


def _rate_with_interval(rate_diff: Difference) -> str:
    if rate_diff.value is None:
        return NOTHING
    text = wording.points(rate_diff.value)
    return f"{text} ({interval})" if (interval := wording.points_interval(rate_diff)) else text


def decisions_table(comparisons: Sequence[Comparison]) -> Table[Comparison] | None:
    """A row for each candidate, for a run with more of them than its answer has sentences for."""
    if not comparisons:
        return None
    first = comparisons[0].decision
    levels = {comparison.concurrency for comparison in comparisons}
    here = f"on {wording.SCOPES[first.scope]}"
    there = f"on {wording.SCOPES[OTHER_SCOPE[first.scope]]}"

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
