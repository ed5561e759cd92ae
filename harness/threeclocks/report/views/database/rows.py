"""The rows of a query, as `sql` prints them."""

from dataclasses import replace
from typing import Any

from threeclocks.analysis.results import Rows, plain
from threeclocks.report.document import Column, Document, Paragraph, Table
from threeclocks.report.strings import as_text
from threeclocks.text import count

_MOST_TERMINAL_ROWS = 1000


def rows_view(result: Rows) -> Document:
    table = rows_table(result)
    total = count(len(result.rows), "row")
    if len(result.rows) > _MOST_TERMINAL_ROWS:
        total = f"the first {_MOST_TERMINAL_ROWS:,} of {total}: --format csv gives them all"
    return Document(
        [
            replace(table, items=result.rows[:_MOST_TERMINAL_ROWS], transposes_if_wide=True),
            Paragraph(f"({total})", "quiet"),
        ],
        json_value=result.records,
        csv_rows=lambda: [result.columns, *result.rows],
        markdown_table=table,
    )


def rows_table(result: Rows) -> Table[tuple[Any, ...]]:
    return Table([_column(result, index) for index in range(len(result.columns))], result.rows)


def _column(result: Rows, index: int) -> Column[tuple[Any, ...]]:
    first_value = next((row[index] for row in result.rows if row[index] is not None), "")
    is_number = type(plain(first_value)) in (int, float)
    return Column(result.columns[index], lambda row: _cell(row[index]), is_text=not is_number)


def _cell(value: object) -> str:
    json_value = plain(value)
    return "NULL" if json_value is None else as_text(json_value)
