"""The tables of a rejudged run: what came out differently, and what could not be judged again."""

from threeclocks.analysis.rejudged import RejudgedTrial
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Column, Table

_MOST_TERMINAL_ROWS = 20


def changed_verdicts_table(report: Report) -> Table[RejudgedTrial] | None:
    if report.rejudged is None:
        return None
    columns: list[Column[RejudgedTrial]] = [
        *_naming_columns(),
        Column("was", _was, is_text=True),
        Column("now", _now, is_text=True),
    ]
    return Table(
        columns,
        report.rejudged.changed,
        "Judged differently",
        "a trial's time and cost end at its new verdict",
        key="changed_verdicts",
        most_terminal_rows=_MOST_TERMINAL_ROWS,
    )


def not_rejudged_table(report: Report) -> Table[RejudgedTrial] | None:
    if report.rejudged is None:
        return None
    columns: list[Column[RejudgedTrial]] = [
        *_naming_columns(),
        Column("now", lambda trial: trial.outcome or "", is_text=True),
        Column("why", lambda trial: trial.not_rejudged or "", is_text=True, is_quiet=True),
    ]
    return Table(
        columns,
        report.rejudged.not_rejudged,
        "Not judged again",
        "the old verdict stands unless the task has changed",
        key="not_rejudged",
        most_terminal_rows=_MOST_TERMINAL_ROWS,
    )


def _naming_columns() -> list[Column[RejudgedTrial]]:
    return [
        Column("trial", lambda trial: trial.trial_id, is_text=True, wraps=False, is_trial_id=True),
        Column("task", lambda trial: trial.task, is_text=True),
        Column("arm", lambda trial: trial.arm, is_text=True),
    ]


def _was(trial: RejudgedTrial) -> str:
    return _at_attempt(trial.earlier_outcome, trial.earlier_attempts, trial)


def _now(trial: RejudgedTrial) -> str:
    outcome = _at_attempt(trial.outcome or "", trial.attempts, trial)
    return f"{outcome}; would have had another attempt" if trial.lacks_attempt else outcome


def _at_attempt(outcome: str, attempts: int | None, trial: RejudgedTrial) -> str:
    if trial.attempts == trial.earlier_attempts:
        return outcome
    return f"{outcome} at attempt {attempts}"
