"""The trials on which people and the criteria disagree."""

from threeclocks.analysis.judging import PersonVerdict
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Column, Table

_MOST_TERMINAL_ROWS = 20


def disagreements_table(report: Report) -> Table[PersonVerdict] | None:
    if report.people is None:
        return None
    columns: list[Column[PersonVerdict]] = [
        Column("trial", lambda row: row.trial_id, is_text=True, wraps=False, is_trial_id=True),
        Column("task", lambda row: row.task, is_text=True),
        Column("arm", lambda row: row.arm, is_text=True),
        Column("criteria", lambda row: _word(row.accepted), is_text=True),
        Column("person", lambda row: _word(row.person_accepts), is_text=True),
    ]
    rows = [row for row in report.people.verdicts if row.accepted != row.person_accepts]
    return Table(
        columns,
        rows,
        "Where people disagree",
        key="disagreements",
        most_terminal_rows=_MOST_TERMINAL_ROWS,
    )


def _word(accepted: bool) -> str:
    return "accepted" if accepted else "not accepted"
