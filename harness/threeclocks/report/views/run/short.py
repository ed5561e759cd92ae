"""The short form of a run's report: what a decision needs, on one screen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from threeclocks.analysis.decide.choice import best_first
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import (
    Answer,
    Block,
    Paragraph,
    PhaseChart,
    ShortForm,
    Table,
    Warnings,
)
from threeclocks.report.views import decision
from threeclocks.report.views.common import first_rows, next_command, with_rows
from threeclocks.report.views.gate import gate_table
from threeclocks.report.views.run.accepted import set_aside_table, short_accepted_table
from threeclocks.report.views.run.clocks import CLOCKS_TITLE, short_clocks_table
from threeclocks.report.views.run.details import capacity
from threeclocks.report.views.run.phases import phase_chart
from threeclocks.spans.conditions import Conditions
from threeclocks.spans.names import INGEST
from threeclocks.text import count

# Each arm takes a line in each table, so more arms leave room for fewer tables. In a sweep, each
# level of an arm counts.
_MOST_ARMS_WITH_PHASE_TABLE = 2
_MOST_ARMS_WITH_BARS = 5
_MOST_ARMS_WITH_CLOCKS = 8
_MOST_ARMS = 12
_MOST_SET_ASIDE = 3


def short_form(report: Report, db: Path) -> ShortForm:
    """It has every warning, however many there are, and every line of a gate."""
    notes = decision.notes_of(_allowance_if_needed(report), report.next_step)
    notes += judging_notes(report)
    shown = _with_the_best_arms(report)
    blocks: list[Block] = [Answer(report.short_answer, notes, is_compact=True)]
    blocks += with_rows([decision.candidates_table(shown.comparisons), gate_table(report.gate)])
    if report.trials:
        blocks += _figures(shown)
    if left_out := len(report.arms) - len(shown.arms):
        blocks.append(Paragraph(f"These tables leave out {count(left_out, 'more arm')}.", "quiet"))
    blocks += with_rows([first_rows(set_aside_table(report), _MOST_SET_ASIDE)])
    blocks.append(Warnings(report.warnings))
    if report.excluded or report.gate:  # the command that was typed has the options for those
        return ShortForm(blocks, _the_rest(report, blocks))
    command = next_command("report", report.run, "--full", db=db)
    return ShortForm(blocks, _the_rest(report, blocks), command.command)


def _allowance_if_needed(report: Report) -> str | None:
    """Why the intervals are wider, where that may have undone a decision that the reader saw."""
    is_undecided = any(pair.decision.verdict == "undecided" for pair in report.comparisons)
    if is_undecided and Conditions.parse(report.conditions).extensions:
        return report.allowance
    return None


def judging_notes(report: Report) -> list[str]:
    return [part.sentence for part in (report.rejudged, report.judge, report.people) if part]


def has_steps(report: Report) -> bool:
    """Another harness's results have a time for each trial, and nothing of what happened in it."""
    return report.kind != INGEST or any(arm.mean_calls for arm in report.arms)


def _with_the_best_arms(report: Report) -> Report:
    """The report with no more arms than fit: the base and the best candidates, or the first."""
    if len(report.arms) <= _MOST_ARMS:
        return report
    arms = report.arms[:_MOST_ARMS]
    if len(report.choices) == 1:
        ranked = best_first({pair.candidate: pair.decision for pair in report.comparisons})
        names = [report.comparisons[0].base, *ranked[: _MOST_ARMS - 1]]
        arms = tuple(arm for arm in report.arms if arm.arm in names)
    groups = {(arm.arm, arm.concurrency) for arm in arms}
    pairs = [pair for pair in report.comparisons if (pair.candidate, pair.concurrency) in groups]
    return replace(report, arms=arms, comparisons=tuple(pairs))


def _figures(report: Report) -> list[Block]:
    blocks: list[Block] = [*with_rows([short_accepted_table(report)])]
    if not has_steps(report):
        return blocks
    arms = len(report.arms)
    if arms <= _MOST_ARMS_WITH_CLOCKS or report.accepted is None:
        blocks.append(short_clocks_table(report))
    if report.sweeps and arms <= _MOST_ARMS_WITH_BARS:
        blocks.append(capacity.load_table(report))
    elif arms <= _MOST_ARMS_WITH_BARS:
        # A bar cannot show that a phase is only a lower bound, and the table marks it.
        has_marks = any(arm.unstreamed_calls for arm in report.arms)
        with_table = has_marks or arms <= _MOST_ARMS_WITH_PHASE_TABLE
        blocks.append(phase_chart(report, with_table=with_table))
    return blocks


def _the_rest(report: Report, blocks: Sequence[Block]) -> str:
    """The chief things that only the full report has."""
    if not report.trials:
        return "the whole report"
    titles = {block.title for block in blocks if isinstance(block, Table)}
    parts = []
    if report.rejudged and report.rejudged.changed:
        parts.append("changed verdicts")
    if report.tricks:
        parts.append("tricks")
    if report.sweeps and capacity.LOAD_TITLE not in titles:
        parts.append("load")
    if has_steps(report) and CLOCKS_TITLE not in titles:
        parts.append("clocks")
    if has_steps(report) and not any(isinstance(block, PhaseChart) for block in blocks):
        parts.append("phases")
    parts.append("each task")
    if has_steps(report):
        parts += ["levers", "tools"]
    return ", ".join(parts)
