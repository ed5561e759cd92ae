"""Reading people's verdicts on a run's trials."""

from collections.abc import Sequence

from threeclocks.errors import nearest
from threeclocks.store.ingest.csv_table import CsvRow, read_table
from threeclocks.store.queries.records import TrialRecord

_COLUMNS = ("trial", "trial_id", "task", "arm", "repeat", "accepted")
_FORM = "A file of verdicts has the columns trial and accepted, or task, arm, repeat and accepted."
_SHORTEST_ID = 4


def read_verdicts(origin: str, text: str, trials: Sequence[TrialRecord]) -> dict[str, bool]:
    """Whether the person accepts each trial, by its id. A row with no verdict is skipped."""
    table = read_table(origin, text, _COLUMNS, required=("accepted",), form=_FORM)
    verdicts: dict[str, bool] = {}
    for row in table.rows:
        if not row.cells["accepted"]:
            continue
        trial_id, accepts = _trial(row, trials).trial_id, row.verdict()
        if verdicts.setdefault(trial_id, accepts) != accepts:
            raise row.error("accepted", "an earlier row says the opposite of this trial. Keep one.")
    if not verdicts:
        raise table.rows[0].error("accepted", "is empty in every row. Write 1 or 0.")
    return verdicts


def _trial(row: CsvRow, trials: Sequence[TrialRecord]) -> TrialRecord:
    column = "trial_id" if row.cells.get("trial_id") else "trial"
    if typed := row.cells.get(column, "").lower():
        matches = [trial for trial in trials if trial.trial_id.startswith(typed)]
        if len(matches) != 1 or len(typed) < _SHORTEST_ID:
            raise row.error(
                column,
                f"{row.quoted(column)} is not one finished trial of the run. Take it out if it "
                "is of another run. If a spreadsheet has turned the id into a number, name the "
                "task, arm and repeat instead.",
            )
        return matches[0]
    matches = list(trials)
    for column in ("task", "arm", "repeat"):
        values = {str(getattr(trial, column)) for trial in matches}
        if typed := row.cells.get(column, ""):
            typed = typed.removesuffix(".0") if column == "repeat" else typed
            matches = [trial for trial in matches if str(getattr(trial, column)) == typed]
            if not matches:
                raise row.error(column, f"the run has no such trial. {nearest(typed, values)}")
        elif len(values) > 1:
            raise row.error(column, f"is needed to tell which trial is meant. {_FORM}")
    if len(matches) > 1:
        raise row.error("trial", "is needed, since that task ran at several levels of concurrency.")
    return matches[0]
