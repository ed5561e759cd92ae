import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest

from tests.store.recording import recording
from threeclocks.api.report import get_report
from threeclocks.api.runs import delete_run, list_runs
from threeclocks.api.sql import query
from threeclocks.errors import BadInput
from threeclocks.places import SQL
from threeclocks.store import connection, database, folding, journal, schema, tables

pytestmark = pytest.mark.slow


def record(db, run_id="run-1", trials=1, text="Fix it."):
    with recording(db, run_id) as run:
        run.start()
        for repeat in range(trials):
            run.trial(repeat=repeat + 1, text=text)
        run.end()


def count(db, view="trials"):
    return query(f"SELECT count(*) FROM {view}", db=db).rows[0][0]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def held(db, read_only):
    """Someone's DuckDB shell."""
    code = (
        f"import duckdb; c = duckdb.connect({str(db)!r}, read_only={read_only}); "
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as shell:
        shell.stdout.readline()
        yield
        shell.communicate(b"\n")


def test_a_fold_in_many_batches_keeps_each_trial_once_and_removes_the_journal(db, monkeypatch):
    monkeypatch.setattr(folding, "BATCH_BYTES", 3000)
    record(db, trials=3)
    assert database.fold(db)
    assert not journal.paths(db)
    assert query("SELECT task_s FROM trials", db=db).rows == ((6.25,),) * 3
    assert query("SELECT sum(seconds) FROM ledger", db=db).rows == ((18.75,),)


def test_a_journal_that_comes_twice_adds_nothing(db):
    record(db, trials=2)
    [path] = journal.paths(db)
    shutil.copy(path, path.with_name("run-1.again.jsonl"))
    assert (count(db), count(db, "calls"), count(db, "ledger")) == (2, 2, 10)


def test_a_fold_that_breaks_off_loses_nothing(db, monkeypatch):
    record(db, trials=3)
    add_spans, batches = tables.add_spans, []

    def fail_on_the_third(*arguments):
        add_spans(*arguments)
        batches.append(1)
        if len(batches) == 3:
            raise OSError("no space left")

    monkeypatch.setattr(folding, "BATCH_BYTES", 5000)
    monkeypatch.setattr(tables, "add_spans", fail_on_the_third)
    assert not database.fold(db)
    assert (count(db), count(db, "calls")) == (3, 3)


def test_two_runs_and_a_reader_share_a_database(db, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_S", 30)
    record(db, "first")

    def run(run_id):
        with recording(db, run_id) as recorder:
            for repeat in range(4):
                recorder.trial(repeat=repeat)
                recorder.journal.sync()
                assert database.fold(db)

    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run, name) for name in "ab"]
        seen = [count(db) for _ in range(4)]
        for future in runs:
            future.result()
    assert seen == sorted(seen)
    assert count(db) == 9


@pytest.mark.parametrize("read_only", [True, False])
def test_a_database_that_is_held_open_is_still_reported_in_full(db, read_only):
    record(db, "old")
    database.fold(db)
    with held(db, read_only):
        database.check(db)
        record(db, "new", trials=2)
        assert not database.fold(db)
        report = get_report("new", db=db)
        assert report.trials == 2
        assert any("open elsewhere" in warning for warning in report.warnings)
        with pytest.raises(BadInput, match="has it open"):
            delete_run("old", db=db)
    assert count(db) == 3
    assert not get_report(db=db).warnings


def test_reading_beside_the_callers_own_connection_leaves_it_its_lock(db):
    record(db)
    database.fold(db)
    with duckdb.connect(db):
        assert count(db) == 1
        code = f"import duckdb; duckdb.connect({str(db)!r})"
        assert b"lock" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr


def test_checking_and_reading_a_missing_database_create_nothing(db, tmp_path):
    database.check(db)
    for read in (get_report, list_runs, lambda db: delete_run("x", db=db)):
        with pytest.raises(BadInput, match="threeclocks demo"):
            read(db=db)
    assert not list(tmp_path.iterdir())


def make_text(path):
    path.write_text("a,b\n1,2\n")


def make_duckdb(path):
    with duckdb.connect(path) as other:
        other.execute("CREATE TABLE mine AS SELECT 1")


def make_sqlite(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE mine (x)")


def make_newer(path):
    record(path)
    database.fold(path)
    with duckdb.connect(path) as other:
        other.execute("UPDATE _store.format SET version = 99")


@pytest.mark.parametrize(
    ("make", "name", "words"),
    [
        (make_text, "x.csv", "not a threeclocks database"),
        (make_duckdb, "x.duckdb", "not a threeclocks database"),
        (make_sqlite, "x.db", "not a threeclocks database"),
        (make_newer, "x.duckdb", "newer threeclocks"),
    ],
)
def test_a_file_that_is_not_ours_to_change_is_refused_untouched(tmp_path, make, name, words):
    make(db := tmp_path / name)
    before = files(tmp_path), sorted(tmp_path.iterdir())
    for use in (database.check, database.fold, lambda db: get_report(db=db)):
        with pytest.raises(BadInput, match=words):
            use(db)
    assert (files(tmp_path), sorted(tmp_path.iterdir())) == before


@pytest.mark.parametrize("name", ["", "file/x.duckdb", "a?b.duckdb", "x" * 300])
def test_a_path_that_cannot_hold_a_database_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="--db"):
        database.check(tmp_path / name)


@pytest.mark.parametrize("name", ["x.json", "it's é.duckdb", "main.duckdb", "trials.duckdb"])
def test_any_name_serves_and_so_does_an_empty_file(tmp_path, name):
    (db := tmp_path / name).touch()
    database.check(db)
    record(db, "a")
    record(db, "b")
    assert delete_run("a", db=db) == "a"
    assert count(db) == 1


def test_an_older_database_is_migrated_and_its_ledger_rebuilt(db, tmp_path, monkeypatch):
    record(db)
    database.fold(db)
    (script := tmp_path / "999_next.sql").write_text("UPDATE _store.clocks SET task_ns = 1")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    result = query("SELECT task_s, version FROM trials, _store.format", db=db)
    assert result.rows == ((6.25, len(schema.MIGRATIONS)),)


def test_a_folder_that_we_make_is_private_and_ignores_itself(db, tmp_path):
    record(db)
    database.fold(db)
    assert (mode(db.parent), mode(db)) == (0o700, 0o600)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)


def test_a_checkouts_folder_turns_private_and_keeps_its_sql_tracked(db, tmp_path):
    shutil.copytree(SQL, db.parent / "sql")
    shutil.copy(SQL.parent / ".gitignore", db.parent)
    db.parent.chmod(0o755)
    record(db)
    database.fold(db)
    assert mode(db.parent) == 0o700
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path)
    assert {Path(os.fsdecode(line)).parts[1] for line in seen.splitlines()} == {".gitignore", "sql"}


def test_a_folder_with_the_users_files_is_left_alone_and_ours_in_it_are_private(db, caplog):
    db.parent.mkdir()
    db.parent.chmod(0o755)
    (db.parent / "notes.txt").touch()
    record(db)
    with database.writing(db):
        ours = [path for path in db.parent.iterdir() if path.name != "notes.txt"]
        assert {path.suffix: mode(path) for path in ours} == {
            ".duckdb": 0o600,
            ".wal": 0o600,
            ".journals": 0o700,
        }
    assert mode(db.parent) == 0o755
    assert " ".join(caplog.text.split()).count("keep it out of git") == 1


def test_deleting_a_run_leaves_none_of_its_bytes_and_all_of_the_rest(db):
    # Long and unlike itself, so that DuckDB stores it as it is and a search can find it.
    secret, kept = os.urandom(20_000).hex(), os.urandom(20_000).hex()

    def is_on_disk(text):
        pieces = [text[at : at + 40].encode() for at in range(0, len(text), 5000)]
        return any(piece in data for data in files(db.parent).values() for piece in pieces)

    record(db, "gone", text=secret)
    record(db, "kept", text=kept)
    database.fold(db)
    with duckdb.connect(db) as own:
        own.execute("CREATE TABLE notes AS SELECT 'gone' AS run_id")
    assert is_on_disk(secret)
    record(db, "gone", text=secret)  # resumed, and still in a journal

    assert delete_run("go", db=db) == "gone"
    assert not is_on_disk(secret)
    assert is_on_disk(kept)
    assert [run.run for run in list_runs(db=db)] == ["kept"]
    assert (count(db), count(db, "ledger"), count(db, "notes"), mode(db)) == (1, 5, 1, 0o600)


def test_a_live_run_is_not_deleted_and_outlives_the_deletion_of_another(db):
    record(db, "old")
    with recording(db, "live") as run:
        run.trial()
        run.journal.flush()
        with pytest.raises(BadInput, match="is running in another process"):
            delete_run("live", db=db)
        delete_run("old", db=db)
        run.trial(repeat=2)
    assert query("SELECT run_id FROM trials", db=db).rows == (("live",),) * 2
