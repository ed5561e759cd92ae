"""Reading a query's rows by the names of its columns, so that their order never matters."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from duckdb import DuckDBPyConnection

Record = TypeVar("Record")


def fetch_dicts(
    connection: DuckDBPyConnection, sql: str, parameters: Sequence[object] = ()
) -> list[dict[str, Any]]:
    """The rows of `sql`, each as a dict from column name to value."""
    result = connection.execute(sql, parameters)
    columns = [column[0] for column in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


def fetch_records(
    connection: DuckDBPyConnection,
    record_type: Callable[..., Record],
    sql: str,
    parameters: Sequence[object] = (),
) -> list[Record]:
    """The rows of `sql` as records. Each column fills the field of the same name."""
    return [record_type(**row) for row in fetch_dicts(connection, sql, parameters)]


def field_names(record_type: type) -> list[str]:
    """The names of a dataclass's fields, which are the columns to select for it."""
    return [field.name for field in fields(record_type)]


def exact_sum(column: str) -> str:
    """SQL for a sum that is the same to the last digit in whatever order DuckDB's threads add."""
    return f"sum({column}::DECIMAL(38, 15))::DOUBLE"


def token_sum(column: str) -> str:
    """SQL for a sum of calls' tokens. It is null if a call that succeeded reported none."""
    return f"if(bool_or(ok AND {column} IS NULL), NULL, sum({column}))"


def known_values(column: str) -> str:
    """SQL for the list of a column's values that are not null."""
    return f"coalesce(list({column}) FILTER ({column} IS NOT NULL), [])"
