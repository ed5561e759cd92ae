"""`threeclocks ingest FILE.csv`: another harness's results as a run."""

from collections.abc import Sequence
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.spec.files import read_text
from threeclocks.store.ingest.results_csv import ResultsTable, read_results
from threeclocks.text import count, listed

_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def results_in(paths: Sequence[Path]) -> ResultsTable | None:
    """The results, if the files are tables. None if they are something else."""
    for path in paths:
        if path.suffix.lower() in _WORKBOOKS:
            raise BadInput(f"{path}: this is a workbook. Save its sheet as CSV, and ingest that.")
    tables = [path for path in paths if path.suffix.lower() in _TABLES]
    if not tables:
        return None
    if len(tables) < len(paths):
        raise BadInput(f"{tables[0]}: a table of results makes a run of its own. Ingest it alone.")
    return read_results({str(path): read_text(path.expanduser()) for path in tables})


def warnings_about(table: ResultsTable) -> list[str]:
    warnings = []
    if table.ignored_columns:
        warnings.append(
            f"These columns were not read: {listed(table.ignored_columns)}. A cost must be in a "
            "column named cost_usd."
        )
    if instant := [result.arm for result in table.results if result.seconds == 0]:
        warnings.append(
            f"{count(len(instant), 'trial')} took 0 seconds ({listed(sorted(set(instant)))}), "
            "which makes an arm look faster. If a time is not known, leave its cell empty."
        )
    return warnings
