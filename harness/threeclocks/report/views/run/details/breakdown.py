"""The tables that break the time down further: levers, tools, commands, calls and agents."""

from typing import NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.breakdown import (
    OUR_PHASES,
    AgentShare,
    Breakdown,
    CommandShare,
    SlowCall,
)
from threeclocks.analysis.run.delegation import Reviews
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Column, Table
from threeclocks.report.views.run.arms import label_of
from threeclocks.report.views.run.phases import marked_if_partial, used_phases

_MOST_ROWS = 5  # of commands, and of slow calls


class _BreakdownRow(NamedTuple):
    label: str
    arm: ArmSummary
    breakdown: Breakdown


class _CommandRow(NamedTuple):
    label: str
    share: CommandShare


class _CallRow(NamedTuple):
    label: str
    call: SlowCall


class _AgentRow(NamedTuple):
    label: str
    share: AgentShare


class _ReviewsRow(NamedTuple):
    label: str
    reviews: Reviews


def _breakdowns(report: Report) -> list[_BreakdownRow]:
    """The arms that have any time to break down."""
    return [
        _BreakdownRow(label_of(arm, report), arm, breakdown)
        for arm, breakdown in zip(report.arms, report.breakdowns, strict=True)
        if breakdown.lever
    ]


def levers_table(report: Report) -> Table[_BreakdownRow]:
    def phase_column(phase: str) -> Column[_BreakdownRow]:
        def cell(row: _BreakdownRow) -> str:
            share = row.breakdown.most_saved_share.get(phase, 0)
            return marked_if_partial(units.percent(share), row.arm, phase)

        return Column(phase, cell)

    rows = _breakdowns(report)
    columns: list[Column[_BreakdownRow]] = [Column("arm", lambda row: row.label, is_text=True)]
    columns += [phase_column(phase) for phase in used_phases(report) if phase not in OUR_PHASES]
    largest = [
        f"Largest for {row.label}: {row.breakdown.lever.sentence}."
        for row in rows
        if row.breakdown.lever
    ]
    note = "the most that any speed-up of a phase could save"
    return Table(columns, rows, "Levers", note, footnotes=largest)


def tools_table(report: Report) -> Table[_BreakdownRow] | None:
    """None if no arm used a tool or made a second attempt."""

    def kind_column(kind: str) -> Column[_BreakdownRow]:
        return Column(
            kind, lambda row: units.number(row.breakdown.tool_kinds.get(kind, 0)), "tools"
        )

    kinds = dict.fromkeys(kind for breakdown in report.breakdowns for kind in breakdown.tool_kinds)
    has_rework = any(breakdown.rework_s for breakdown in report.breakdowns)
    if not kinds and not has_rework:
        return None
    columns: list[Column[_BreakdownRow]] = [Column("arm", lambda row: row.label, is_text=True)]
    columns += [kind_column(kind) for kind in kinds]
    note = "mean seconds for a trial"
    if has_rework:
        columns += [
            Column("time", lambda row: units.number(row.breakdown.rework_s), "rework"),
            Column("cost", lambda row: units.usd(row.breakdown.rework_usd), "rework"),
        ]
        note += "; rework is every attempt after the first"
    return Table(columns, _breakdowns(report), "Tools and rework", note)


def commands_table(report: Report) -> Table[_CommandRow]:
    rows = [
        _CommandRow(arm.label, share)
        for arm in _breakdowns(report)
        for share in arm.breakdown.commands
    ]
    rows.sort(key=lambda row: row.share.mean_s, reverse=True)
    columns: list[Column[_CommandRow]] = [
        Column("command", lambda row: row.share.command, is_text=True),
        Column("kind", lambda row: row.share.kind, is_text=True),
        Column("arm", lambda row: row.label, is_text=True),
        Column("calls", lambda row: f"{row.share.calls:,}"),
        Column("for a trial", lambda row: units.seconds(row.share.mean_s)),
    ]
    return Table(columns, rows[:_MOST_ROWS], "Commands", "those that take the most of a trial")


def slowest_calls_table(report: Report) -> Table[_CallRow]:
    rows = [
        _CallRow(arm.label, call) for arm in _breakdowns(report) for call in arm.breakdown.slowest
    ]
    rows.sort(key=lambda row: row.call.seconds, reverse=True)
    columns: list[Column[_CallRow]] = [
        Column("call", lambda row: row.call.what, is_text=True),
        Column("arm", lambda row: row.label, is_text=True),
        Column("task", lambda row: row.call.task, is_text=True),
        Column("took", lambda row: units.seconds(row.call.seconds)),
        Column(
            "trial",
            lambda row: row.call.trial_id,
            is_text=True,
            is_quiet=True,
            wraps=False,
            is_trial_id=True,
        ),
    ]
    return Table(columns, rows[:_MOST_ROWS], "Slowest calls", "of models and tools")


def agents_table(report: Report) -> Table[_AgentRow] | None:
    """None if no arm has a sub-agent."""
    has_several = any(len(breakdown.agents) > 1 for breakdown in report.breakdowns)
    if not report.delegations and not has_several:
        return None
    rows = [
        _AgentRow(arm.label if index == 0 else "", share)
        for arm in _breakdowns(report)
        for index, share in enumerate(arm.breakdown.agents)
    ]
    columns: list[Column[_AgentRow]] = [
        Column("arm", lambda row: row.label, is_text=True),
        Column("agent", lambda row: row.share.agent, is_text=True),
        Column("used in", lambda row: units.percent(row.share.used_share)),
        Column("calls", lambda row: units.number(row.share.calls, 1)),
        Column("time", lambda row: units.seconds(row.share.critical_s)),
        Column("cost", lambda row: units.usd(row.share.cost_usd)),
        Column("input", lambda row: units.number(row.share.input_tokens, 0), "tokens"),
        Column("output", lambda row: units.number(row.share.output_tokens, 0), "tokens"),
        Column("first", lambda row: units.number(row.share.first_context_tokens, 0), "context"),
        Column("peak", lambda row: units.number(row.share.peak_context_tokens, 0), "context"),
    ]
    searches = [
        f"{arm.arm} searched {units.number(arm.searches_per_trial, 1)} times in a trial."
        for arm in report.delegations
        if arm.searches_per_trial is not None
    ]
    # The table of tricks judges each sub-agent alone. This is the effect of the two together.
    effects = [
        arm.sentence
        for arm in report.delegations
        if arm.reviews and arm.searches_per_trial is not None and arm.sentence not in report.answer
    ]
    note = "means for a trial; time is on the critical path"
    return Table(columns, rows, "Agents", note, footnotes=searches + effects)


def reviews_table(report: Report) -> Table[_ReviewsRow]:
    rows = [
        _ReviewsRow(label_of(arm, report), arm.reviews) for arm in report.delegations if arm.reviews
    ]
    columns: list[Column[_ReviewsRow]] = [
        Column("arm", lambda row: row.label, is_text=True),
        Column("passed", lambda row: str(row.reviews.approved_passed), "approved"),
        Column("failed", lambda row: str(row.reviews.approved_failed), "approved"),
        Column("failed", lambda row: str(row.reviews.sent_back_failed), "sent back"),
        Column("passed", lambda row: str(row.reviews.sent_back_passed), "sent back"),
        Column("unknown", lambda row: str(row.reviews.unknown)),
        Column("agreed", lambda row: units.percent(row.reviews.agreement)),
        Column("revising", lambda row: units.seconds(row.reviews.mean_mending_s)),
    ]
    note = "what the criteria made of the same work; revising: the main agent's time for a trial"
    return Table(columns, rows, "Reviews", note)
