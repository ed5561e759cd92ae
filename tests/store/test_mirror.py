"""The private copy from which `view` reads."""

import duckdb
import pytest

import threeclocks
from tests.store.recording import record_experiment, recording
from threeclocks.store import database, mirror
from threeclocks.store.mirror import Mirror


@pytest.fixture
def copy(db, tmp_path):
    return Mirror(db, tmp_path)


def runs(copy):
    opened = copy.read()
    rows = opened.connection.execute("SELECT run_id, trials FROM runs").fetchall()
    return {run: (trials, run in opened.live_runs) for run, trials in rows}


def files_of(db):
    return {path: path.read_bytes() for path in db.parent.rglob("*") if path.is_file()}


def test_it_follows_a_run_through_its_folds_and_writes_nothing(db, copy):
    with recording(db) as run:
        run.start()
        run.trial()
        run.journal.flush()
        before = files_of(db)
        assert runs(copy) == {"run-1": (1, True)}
        assert files_of(db) == before and not db.exists()

        connection, version = copy.read().connection, copy.version()
        assert database.fold(db)
        assert copy.version() == version
        run.trial(repeat=2)
        run.journal.flush()
        assert copy.version() != version
        assert runs(copy) == {"run-1": (2, True)}
        assert copy.read().connection is connection  # the file was not copied again
        run.trial(repeat=3)
        run.end()
    assert database.fold(db)
    assert runs(copy) == {"run-1": (3, False)}

    threeclocks.delete_run("run-1", db=db)
    assert runs(copy) == {}


def test_what_is_stored_beside_a_live_run_is_seen_after_a_time(db, copy, monkeypatch):
    with recording(db, "long") as run:
        run.start()
        run.journal.flush()
        assert runs(copy) == {"long": (0, True)}
        record_experiment(db, "short", arms=["a"], tasks=1)
        assert database.fold(db)
        assert "short" not in runs(copy)
        monkeypatch.setattr(mirror, "_COPY_WHILE_LIVE_S", 0)
        assert runs(copy)["short"] == (2, False)

        of_short, of_long = copy.version("short"), copy.version("long")
        run.trial()
        run.journal.flush()
        assert copy.version("short") == of_short and copy.version("long") != of_long


def test_it_reads_while_another_program_holds_the_database(db, copy):
    record_experiment(db, arms=["a"], tasks=1)
    assert database.fold(db)
    with duckdb.connect(db):
        assert runs(copy) == {"run-1": (2, False)}
