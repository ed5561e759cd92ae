"""A CSV file with headings, as a program writes it or as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threeclocks.errors import BadInput
from threeclocks.text import listed

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_VERDICTS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "pass", "passed", "accepted"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "fail", "failed", "rejected"), False),
    # As a spreadsheet in German, French, Spanish or Dutch writes TRUE and FALSE.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "waar"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False),
}


@dataclass(frozen=True, slots=True)
class CsvRow:
    """One row's cells by column. `where` names it as a spreadsheet would."""

    where: str
    cells: Mapping[str, str]

    def error(self, column: str, message: str) -> BadInput:
        return BadInput(f"{self.where}: {column}: {message}")

    def quoted(self, column: str) -> str:
        return f"'{listed([self.cells[column][:60]])}'"

    def verdict(self) -> bool:
        """The column `accepted`."""
        word = re.sub(r"[.,]0+$", "", self.cells["accepted"].lower())
        if word not in _VERDICTS:
            problem = f"{self.quoted('accepted')} is no verdict" if word else "is empty"
            raise self.error(
                "accepted", f"{problem}. Write 1 or 0, or remove the row if nothing judged it."
            )
        return _VERDICTS[word]


class CsvTable(NamedTuple):
    """A file's rows below its headings. There is at least one."""

    delimiter: str
    header: list[str]
    rows: list[CsvRow]


def read_table(
    origin: str, text: str, columns: Sequence[str], *, required: Sequence[str], form: str
) -> CsvTable:
    """Finds the headings by the `columns` that are known. `form` says what such a file holds."""
    delimiter, number, header = _header(origin, text, columns)
    if lacking := [column for column in required if column not in header]:
        raise BadInput(f"{origin}: row {number}: the headings lack {', '.join(lacking)}. {form}")
    if twice := [column for column in columns if header.count(column) > 1]:
        raise BadInput(f"{origin}: row {number}: two columns are named {twice[0]}. Rename one.")
    return CsvTable(delimiter, header, list(_rows(origin, text, delimiter, number, header)))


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


def _header(origin: str, text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, and the number and the columns of the row that has the most known names."""
    top = "".join(io.StringIO(text).readlines()[:_MOST_TITLE_ROWS])
    candidates = [
        (delimiter, number, [_column_name(cell) for cell in cells])
        for delimiter in _DELIMITERS
        for number, cells in _records(origin, top, delimiter)
    ]
    return max(candidates, key=lambda row: len(set(row[2]) & set(columns)), default=(",", 1, []))


def _rows(
    origin: str, text: str, delimiter: str, header_row: int, header: Sequence[str]
) -> Iterator[CsvRow]:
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
        yield CsvRow(where, dict(zip(header, [*cells, *[""] * len(header)], strict=False)))
    if not has_rows:
        raise BadInput(f"{origin}: has no row below its headings. Add a row for each trial.")
