"""Reading a table of results, as a program writes it or as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threeclocks.errors import BadInput
from threeclocks.store.ingest.results import TrialResult
from threeclocks.text import listed

_REQUIRED = ("task", "arm", "accepted", "seconds")
_COLUMNS = (*_REQUIRED, "repeat", "cost_usd", "model")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_LARGEST = 10**8  # of any number: three years in seconds

_VERDICTS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "pass", "passed", "accepted"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "fail", "failed", "rejected"), False),
    # As a spreadsheet in German, French, Spanish or Dutch writes TRUE and FALSE.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "waar"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False),
}
_EMPTY = ("", "-", "–", "na", "n/a", "#n/a", "nan", "null", "none")
_UNITS = {"seconds": r"s$", "cost_usd": r"^(us)?\$|^usd|\$$|usd$"}
_DECIMAL_POINT = re.compile(r"\+?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d{1,3})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d{1,3})?", re.ASCII)


class ResultsTable(NamedTuple):
    """The rows of a file, and the names of the columns that were not read."""

    results: list[TrialResult]
    ignored_columns: list[str]


@dataclass(frozen=True, slots=True)
class _Row:
    """One row's cells by column. `where` names it as a spreadsheet would."""

    where: str
    cells: Mapping[str, str]

    def error(self, column: str, message: str) -> BadInput:
        return BadInput(f"{self.where}: {column}: {message}")

    def quoted(self, column: str) -> str:
        return f"'{listed([self.cells[column][:60]])}'"


def read_results(texts: Mapping[str, str]) -> ResultsTable:
    """The results of some files, given by their names. Raises BadInput, which names the row."""
    results: list[TrialResult] = []
    ignored: list[str] = []
    first_seen: dict[tuple[str, str, int], _Row] = {}
    spellings: dict[tuple[str, str], _Row] = {}
    trials: Counter[tuple[str, str]] = Counter()
    for origin, text in texts.items():
        delimiter, header_row, header = _header(origin, text)
        ignored += [column for column in header if column and column not in _COLUMNS]
        rows = list(_rows(origin, text, delimiter, header_row, header))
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
            results.append(TrialResult(task, arm, repeat, _verdict(row), seconds, cost_usd, model))
    return ResultsTable(results, list(dict.fromkeys(ignored)))


def _records(origin: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise BadInput(
            f"{origin}: line {reader.line_num} cannot be read ({error}). Look for a quote that is "
            "never closed."
        ) from None


def _column_name(heading: str) -> str:
    """The same for "Cost (USD)" as for "cost_usd"."""
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))


def _header(origin: str, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the number and the columns of the row that has the most known names."""
    top = "".join(io.StringIO(text).readlines()[:_MOST_TITLE_ROWS])
    candidates = [
        (delimiter, number, [_column_name(cell) for cell in cells])
        for delimiter in _DELIMITERS
        for number, cells in _records(origin, top, delimiter)
    ]
    delimiter, number, header = max(
        candidates, key=lambda row: len(set(row[2]) & set(_COLUMNS)), default=(",", 1, [])
    )
    if lacking := [column for column in _REQUIRED if column not in header]:
        raise BadInput(
            f"{origin}: row {number}: the headings lack {', '.join(lacking)}. A file of results "
            "has the columns task, arm, repeat, accepted and seconds, and may have cost_usd."
        )
    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
        raise BadInput(f"{origin}: row {number}: two columns are named {twice[0]}. Rename one.")
    return delimiter, number, header


def _rows(
    origin: str, text: str, delimiter: str, header_row: int, header: Sequence[str]
) -> Iterator[_Row]:
    has_rows = False
    last_named = max(place for place, column in enumerate(header) if column)
    for number, cells in _records(origin, text, delimiter):
        is_header = [_column_name(cell) for cell in cells] == header
        if number <= header_row or is_header or not any(cells):
            continue
        where = f"{origin}: row {number}"
        if any(cells[last_named + 1 :]):
            raise BadInput(
                f"{where}: has more cells than there are headings. Put quotes around a cell that "
                f"holds a '{delimiter}', as a number with a decimal comma does."
            )
        has_rows = True
        yield _Row(where, dict(zip(header, [*cells, *[""] * len(header)], strict=False)))
    if not has_rows:
        raise BadInput(f"{origin}: has no row below its headings. Add a row for each trial.")


def _name(row: _Row, column: str, spellings: dict[tuple[str, str], _Row]) -> str:
    name = row.cells[column]
    if not name:
        raise row.error(column, "is empty. Fill it in, or remove the row if it is no trial.")
    look = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    first = spellings.setdefault((column, look), row)
    if first.cells[column] != name:
        raise row.error(
            column,
            f"{row.quoted(column)} differs from {first.quoted(column)} ({first.where}) only in "
            "case, spaces or the form of a letter. Spell them alike, or clearly differently.",
        )
    return name


def _verdict(row: _Row) -> bool:
    word = re.sub(r"[.,]0+$", "", row.cells["accepted"].lower())
    if word not in _VERDICTS:
        problem = f"{row.quoted('accepted')} is no verdict" if word else "is empty"
        raise row.error(
            "accepted", f"{problem}. Write 1 or 0, or remove the row if nothing judged it."
        )
    return _VERDICTS[word]


def _repeat(row: _Row, mark: str | None) -> int:
    repeat = _number(row, "repeat", mark)
    if repeat is None or not repeat.is_integer():
        raise row.error("repeat", "should be a whole number. Number each task's trials from 1.")
    return int(repeat)


def _readings(row: _Row, column: str) -> dict[str, float]:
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


def _decimal_mark(rows: Sequence[_Row], delimiter: str) -> str | None:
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


def _number(row: _Row, column: str, mark: str | None) -> float | None:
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
