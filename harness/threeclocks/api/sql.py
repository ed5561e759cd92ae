"""`threeclocks sql` from Python."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, overload

from duckdb import DuckDBPyRelation

from threeclocks.analysis.results import SIMULATED, Rows
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.store.database import reading
from threeclocks.store.queries import user_sql
from threeclocks.store.queries.user_sql import Parameters
from threeclocks.text import count

T = TypeVar("T")
Frame = Literal["pandas", "polars", "arrow"]


class _Conversion(NamedTuple):
    fetch: Callable[[DuckDBPyRelation], Any]
    packages: tuple[str, ...]  # that it imports


def _to_polars(result: DuckDBPyRelation) -> Any:
    import polars

    return polars.from_arrow(result.to_arrow_table())


_CONVERSIONS = {
    "pandas": _Conversion(lambda result: result.df(), ("pandas",)),
    "polars": _Conversion(_to_polars, ("polars", "pyarrow")),
    "arrow": _Conversion(lambda result: result.to_arrow_table(), ("pyarrow",)),
}


@overload
def query(
    sql: str, parameters: Parameters = (), *, db: Path | str = DEFAULT_DB, frame: None = None
) -> Rows: ...
@overload
def query(
    sql: str, parameters: Parameters = (), *, db: Path | str = DEFAULT_DB, frame: Frame
) -> Any: ...
def query(
    sql: str,
    parameters: Parameters = (),
    *,
    db: Path | str = DEFAULT_DB,
    frame: Frame | None = None,
) -> Rows | Any:
    """Runs a SELECT, or a saved query by its name. It cannot change the database.

    It returns `Rows`, or with `frame` a pandas or Polars DataFrame or an Arrow Table. Those have
    no place for warnings, which are then issued as Python's own.
    """
    if isinstance(parameters, str):
        parameters = [parameters]
    if frame is None:
        (columns, rows), notes = _fetch(sql, parameters, db, user_sql.names_and_rows)
        return Rows(columns, rows, notes)
    converted, notes = _fetch(sql, parameters, db, _conversion_to(frame).fetch)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return converted


def _conversion_to(frame: str) -> _Conversion:
    if frame not in _CONVERSIONS:
        raise BadInput(
            f"frame: {frame!r} is not a kind of frame. Give 'pandas', 'polars' or 'arrow'."
        )
    conversion = _CONVERSIONS[frame]
    if missing := [package for package in conversion.packages if not find_spec(package)]:
        raise BadInput(
            f"frame: {frame!r} needs {' and '.join(missing)}, which threeclocks does not install. "
            f"Run `pip install {' '.join(missing)}`."
        )
    return conversion


def _fetch(
    sql: str, parameters: Parameters, db: Path | str, fetch: Callable[[DuckDBPyRelation], T]
) -> tuple[T, tuple[str, ...]]:
    """The query's result, and the warnings that go with it."""
    with reading(Path(db)) as opened:
        simulated, total = user_sql.simulated_runs(opened.connection)
        fetched = user_sql.execute(opened.connection, sql, parameters, fetch)
    notes = opened.warnings
    if simulated:
        notes += (
            f"{simulated:,} of {count(total, 'run')} in this database used a {SIMULATED}: "
            "see the column `simulated`.",
        )
    return fetched, notes
