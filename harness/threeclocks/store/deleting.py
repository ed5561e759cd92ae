"""Removing a run, bytes and all."""

from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.errors import BadInput
from threeclocks.store import database, folder, journal
from threeclocks.store.connection import DatabaseLocked
from threeclocks.store.queries import lookup


def delete_run(db: Path, run: str) -> str:
    """Removes a run, and returns its whole id.

    DELETE would leave the text in freed blocks, so everything else is written to a new file, which
    takes the old one's place.
    """
    db = folder.locate(db)
    database.require(db)
    folder.check_writable(db)
    try:
        with database.writing(db) as connection, database.scratch(db) as new:
            run_id = lookup.run_id(connection, run, or_probe=True)
            if any(journal.run_of(path) == run_id for path in journal.paths(db)):
                raise journal.running_elsewhere(run_id)
            connection.execute("CHECKPOINT")  # so that no log is left to meet the new file
            _copy_without(connection, run_id, new)
            database.install(new, db)
            folder.page(db, run_id).unlink(missing_ok=True)
    except DatabaseLocked:
        raise folder.open_elsewhere(db) from None
    except (OSError, duckdb.Error) as error:
        raise BadInput(
            f"{db}: the run was not deleted ({error}). Deleting needs room for a second copy."
        ) from None
    return run_id


def _copy_without(connection: DuckDBPyConnection, run_id: str, new: Path) -> None:
    [(old,)] = connection.execute("SELECT current_database()").fetchall()
    tables = connection.execute(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ? "
        "ORDER BY table_oid",
        [old],
    ).fetchall()
    fresh, path = _quoted(f"{old}_new"), str(new).replace("'", "''")
    connection.execute(f"ATTACH '{path}' AS {fresh} (STORAGE_VERSION 'v1.0.0')")
    connection.execute(f"COPY FROM DATABASE {_quoted(old)} TO {fresh} (SCHEMA)")
    for schema, table in tables:  # the user's own tables too
        name = f"{_quoted(schema)}.{_quoted(table)}"
        insert = f"INSERT INTO {fresh}.{name} SELECT * FROM {_quoted(old)}.{name}"
        if schema == "_store" and table != "format":
            connection.execute(f"{insert} WHERE run_id <> ?", [run_id])
        else:
            connection.execute(insert)
    connection.execute(f"CHECKPOINT {fresh}")
    connection.execute(f"DETACH {fresh}")


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
