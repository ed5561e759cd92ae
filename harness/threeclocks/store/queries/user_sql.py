"""A user's own SQL, which may read the database and do nothing else."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation, StatementType

from threeclocks.errors import BadInput, nearest
from threeclocks.places import SQL

VIEWS = (
    "runs",
    "trials",
    "calls",
    "tool_calls",
    "criteria",
    "ledger",
    "probe_calls",
    "server_samples",
    "spans",
)
Parameters = Sequence[object] | Mapping[str, object]

T = TypeVar("T")
# This check only gives a clear message: the connection itself cannot write. A PIVOT is a MULTI.
_ALLOWED = (StatementType.SELECT, StatementType.MULTI)


def saved_queries() -> dict[str, str]:
    """The SQL of each query that ships with threeclocks, by its name."""
    paths = sorted((SQL / "queries").glob("*.sql"))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def names_and_rows(result: DuckDBPyRelation) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """The columns' names and the rows, in Python's own types."""
    return tuple(result.columns), tuple(result.fetchall())


def execute(
    connection: DuckDBPyConnection,
    sql: str,
    parameters: Parameters,
    fetch: Callable[[DuckDBPyRelation], T],
) -> T:
    """What `fetch` makes of the result of `sql`, or of the saved query of that name."""
    if re.fullmatch(r"[\w-]+", name := sql.strip()):
        sql = _saved(name)
    try:
        sql.encode()  # raises UnicodeError for bytes that the terminal could not decode
        kinds = [statement.type for statement in connection.extract_statements(sql)]
        if not kinds:
            raise BadInput('The query is empty. Try: threeclocks sql "SELECT * FROM trials"')
        if any(kind not in _ALLOWED for kind in kinds):
            raise BadInput(
                "sql only reads: give it a SELECT. To write a file use --output, and to remove "
                "a run `threeclocks runs delete RUN`."
            )
        connection.execute("SET enable_external_access = false")
        return _until_ctrl_c(connection, lambda: fetch(connection.sql(sql, params=parameters)))
    except UnicodeError:
        raise BadInput("The query holds bytes that are not UTF-8. Type it again.") from None
    except duckdb.Error as error:
        raise BadInput(f"{error}\nThe views are {', '.join(VIEWS)}.") from None


def _until_ctrl_c(connection: DuckDBPyConnection, work: Callable[[], T]) -> T:
    """Runs `work` in another thread, since DuckDB may not look for a signal until a query ends."""
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        try:
            return done.result()
        finally:
            while not done.done():
                connection.interrupt()
                wait([done], 0.05)


def _saved(name: str) -> str:
    saved = saved_queries()
    if name in saved:
        return saved[name]
    if name in VIEWS:
        return f"SELECT * FROM {name}"
    raise BadInput(f"'{name}' is no SQL, saved query or view. {nearest(name, [*saved, *VIEWS])}")


def simulated_runs(connection: DuckDBPyConnection) -> tuple[int, int]:
    """How many of the runs used a simulated model, and how many runs there are."""
    [(simulated, total)] = connection.execute(
        "SELECT count(DISTINCT run_id) FILTER (simulated), count(DISTINCT run_id) FROM _store.spans"
    ).fetchall()
    return simulated, total
