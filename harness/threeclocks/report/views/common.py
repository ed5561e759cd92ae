"""What several views share."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from threeclocks.analysis import units
from threeclocks.places import DEFAULT_DB, db_words
from threeclocks.report.document import CsvRows, Item, NextCommand, Table
from threeclocks.text import count


def next_command(*words: str, db: Path = DEFAULT_DB, why: str = "") -> NextCommand:
    """The suggestion to run `threeclocks WORDS` on the database `db`."""
    return NextCommand(shlex.join(["threeclocks", *words, *db_words(db)]), why)


def with_rows(tables: Iterable[Table[Any] | None]) -> list[Table[Any]]:
    """Those of `tables` that have something to show."""
    return [table for table in tables if table and table.items]


def first_rows(table: Table[Item], most: int) -> Table[Item]:
    """The table with no more than `most` rows, and a footnote that counts the others."""
    if (left_out := len(table.items) - most) <= 0:
        return table
    footnotes = [f"and {count(left_out, 'more row')}", *table.footnotes]
    return replace(table, items=table.items[:most], footnotes=footnotes)


def spent(cost_usd: float | None, unpriced_calls: int, *, at_list_prices: bool = False) -> str:
    """What a whole run cost, for the line below its title."""
    if cost_usd is None:
        return "cost unknown"
    cost = units.cost(cost_usd, unpriced_calls)
    return f"{cost} at list prices" if at_list_prices else f"{cost} spent"


def csv_of_records(records: Sequence[Mapping[str, object]]) -> CsvRows:
    """A row for each record, under the keys of the first. There must be at least one."""
    return [list(records[0]), *(list(record.values()) for record in records)]


def csv_of_arms(
    before: Mapping[str, object], arms: Iterable[Mapping[str, Any]], after: Mapping[str, object]
) -> CsvRows:
    """A row for each arm, between the columns that all share. With no arm, one row of those."""
    records = [{**before, **dict(_flattened(arm)), **after} for arm in arms]
    if not records:
        records = [{**before, **after}]
    return csv_of_records(records)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The fields of a nested record, under names such as "task_s.p50"."""
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
