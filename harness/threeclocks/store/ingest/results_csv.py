"""Reading a table of results: its names, repeats, times and costs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from threeclocks.store.ingest.csv_table import CsvRow, read_table
from threeclocks.store.ingest.results import TrialResult

_REQUIRED = ("task", "arm", "accepted", "seconds")
_COLUMNS = (*_REQUIRED, "repeat", "cost_usd", "model")
_FORM = (
    "A file of results has the columns task, arm, repeat, accepted and seconds, and may have "
    "cost_usd."
)
_LARGEST = 10**8  # of any number: three years in seconds

_EMPTY = ("", "-", "–", "na", "n/a", "#n/a", "nan", "null", "none")
_UNITS = {"seconds": r"s$", "cost_usd": r"^(us)?\$|^usd|\$$|usd$"}
_DECIMAL_POINT = re.compile(r"\+?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d{1,3})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d{1,3})?", re.ASCII)


class ResultsTable(NamedTuple):
    """The rows of a file, and the names of the columns that were not read."""

    results: list[TrialResult]
    ignored_columns: list[str]


def read_results(texts: Mapping[str, str]) -> ResultsTable:
    """The results of some files, given by their names. Raises BadInput, which names the row."""
    results: list[TrialResult] = []
    ignored: list[str] = []
    first_seen: dict[tuple[str, str, int], CsvRow] = {}
    spellings: dict[tuple[str, str], CsvRow] = {}
    trials: Counter[tuple[str, str]] = Counter()
    for origin, text in texts.items():
        delimiter, header, rows = read_table(origin, text, _COLUMNS, required=_REQUIRED, form=_FORM)
        ignored += [column for column in header if column and column not in _COLUMNS]
        mark = _decimal_mark(rows, delimiter)
        for row in rows:
            task, arm = _name(row, "task", spellings), _name(row, "arm", spellings)
            trials[task, arm] += 1
            repeat = _repeat(row, mark) if "repeat" in header else trials[task, arm]
            if (first := first_seen.setdefault((task, arm, repeat), row)) is not row:
                raise row.error(
                    "repeat",
                    f"this task and arm have a repeat {repeat} already ({first.where}). Remove "
                    "the row if it is a copy, or give it a number of its own.",
                )
            seconds, cost_usd = _number(row, "seconds", mark), _number(row, "cost_usd", mark)
            model = row.cells.get("model") or None
            results.append(TrialResult(task, arm, repeat, row.verdict(), seconds, cost_usd, model))
    return ResultsTable(results, list(dict.fromkeys(ignored)))


def _name(row: CsvRow, column: str, spellings: dict[tuple[str, str], CsvRow]) -> str:
    name = row.cells[column]
    if not name:
        raise row.error(column, "is empty. Fill it in, or remove the row if it is no trial.")
    normalised = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    first = spellings.setdefault((column, normalised), row)
    if first.cells[column] != name:
        raise row.error(
            column,
            f"{row.quoted(column)} differs from {first.quoted(column)} ({first.where}) only in "
            "case, spaces or the form of a letter. Spell them alike, or clearly differently.",
        )
    return name


def _repeat(row: CsvRow, mark: str | None) -> int:
    repeat = _number(row, "repeat", mark)
    if repeat is None or not repeat.is_integer():
        raise row.error("repeat", "should be a whole number. Number each task's trials from 1.")
    return int(repeat)


def _readings(row: CsvRow, column: str) -> dict[str, float]:
    """A cell's value with each decimal mark that it could have."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", row.cells.get(column, "").lower())
    text = re.sub(_UNITS.get(column, "^$"), "", text).strip()
    readings = {}
    if re.match(r"\+?[.,]?\d", text):
        if _DECIMAL_POINT.fullmatch(text):
            readings["."] = float(text.replace(",", ""))
        if _DECIMAL_COMMA.fullmatch(text):
            readings[","] = float(text.replace(".", "").replace(",", "."))
    return readings


def _decimal_mark(rows: Sequence[CsvRow], delimiter: str) -> str | None:
    """The mark that the file's numbers show, which settles one such as 1,234. None if in doubt."""
    marks: set[str] = set()
    has_comma = False
    for row in rows:
        for column in ("seconds", "cost_usd"):
            has_comma = has_comma or "," in row.cells.get(column, "")
            if len(readings := _readings(row, column)) == 1:
                marks.update(readings)
    if not marks and not has_comma and delimiter != ";":
        return "."
    return marks.pop() if len(marks) == 1 else None


def _number(row: CsvRow, column: str, mark: str | None) -> float | None:
    if row.cells.get(column, "").lower() in _EMPTY:
        return None
    readings = _readings(row, column)
    values = set(readings.values())
    if len(values) > 1 and mark is None:
        raise row.error(
            column,
            f"{row.quoted(column)} may be {min(values):g} or {max(values):g}. Save the numbers "
            "with no separator for thousands, and with other than three decimals.",
        )
    value = readings[mark] if len(values) > 1 and mark else next(iter(values), None)
    if value is None or value > _LARGEST:
        raise row.error(
            column,
            f"{row.quoted(column)} should be a plain number from 0 to {_LARGEST:,}. Leave the cell "
            "empty if it is not known.",
        )
    return value
