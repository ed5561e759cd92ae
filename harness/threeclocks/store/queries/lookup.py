"""From what a user typed to the id of a run or a trial."""

from duckdb import DuckDBPyConnection

from threeclocks.errors import BadInput, nearest
from threeclocks.spans.names import FROM_FILE, PROBE, REPLAY, RUN_KIND


def run_id(connection: DuckDBPyConnection, typed: str | None, *, or_probe: bool = False) -> str:
    """The id of the run that starts with `typed`, or of the latest run if nothing was typed."""
    if typed is None:
        return latest_run_id(connection)
    chosen = _choose("run", typed, _newest_first(connection), "`threeclocks runs` lists them.")
    if not or_probe and chosen in probe_ids(connection):
        raise BadInput(
            f"Run {chosen} is a probe, and has no trials. See it with `threeclocks report "
            f"{chosen}`, or with get_probe."
        )
    return chosen


def latest_run_id(connection: DuckDBPyConnection) -> str:
    """The run that was started, resumed or ingested last, and is no probe or replay.

    The view `_store.latest` says the same to saved queries, and tests/store/test_rules.py holds the
    two together. Only this function also finds a run whose first span was lost.
    """
    ids = _newest_first(connection)
    if not ids:
        raise BadInput(
            "The database holds no run. Start one with `threeclocks demo` or "
            "`threeclocks run FILE`."
        )
    probes = probe_ids(connection)
    if probes.issuperset(ids):
        raise BadInput(
            "The database holds probes, and no experiment. See the latest probe with "
            f"`threeclocks report {ids[0]}`."
        )
    skipped = probes | _ids_of_kind(connection, REPLAY)
    for candidate in ids:
        if candidate not in skipped:
            return candidate
    raise BadInput(
        "The database holds only replays of runs that are gone. Name one: `threeclocks runs` "
        "lists them."
    )


def _newest_first(connection: DuckDBPyConnection) -> list[str]:
    rows = connection.execute(
        "SELECT run_id FROM _store.spans GROUP BY run_id "
        "ORDER BY coalesce(max(start_ns) FILTER (operation = 'run'), min(start_ns)) DESC"
    ).fetchall()
    return [row[0] for row in rows]


def span_count(connection: DuckDBPyConnection, run_id: str) -> int:
    """How many spans the run has. It is 0 for a run that is not stored."""
    [(spans,)] = connection.execute(
        "SELECT count(*) FROM _store.spans WHERE run_id = ?", [run_id]
    ).fetchall()
    return int(spans)


def is_from_a_file(connection: DuckDBPyConnection, run_id: str) -> bool:
    """Whether the run was exported, perhaps by someone else, and ingested here."""
    result = connection.execute(
        "FROM _store.spans WHERE run_id = ? AND operation = 'run' AND json_exists(attributes, ?)",
        [run_id, f'$."{FROM_FILE}"'],
    )
    return bool(result.fetchall())


def probe_ids(connection: DuckDBPyConnection) -> set[str]:
    return _ids_of_kind(connection, PROBE)


def _ids_of_kind(connection: DuckDBPyConnection, kind: str) -> set[str]:
    rows = connection.execute(
        "SELECT run_id FROM _store.spans WHERE operation = 'run' AND (attributes ->> ?) = ?",
        [f'$."{RUN_KIND}"', kind],
    ).fetchall()
    return {row[0] for row in rows}


def trial_id(connection: DuckDBPyConnection, typed: str) -> str:
    """The id of the trial that starts with `typed`."""
    # Only the nearest ids are fetched, since there may be a hundred thousand.
    rows = connection.execute(
        "SELECT trial_id FROM (SELECT DISTINCT trial_id FROM _store.spans) "
        "WHERE trial_id IS NOT NULL ORDER BY starts_with(trial_id, $1) DESC, "
        "levenshtein(left(trial_id, length($1)), $1), trial_id LIMIT 6",
        [typed.strip().lower().encode(errors="replace").decode()[:64]],
    ).fetchall()
    listing = '`threeclocks sql "SELECT trial_id, task, arm, outcome FROM trials"` lists them.'
    return _choose("trial", typed, [row[0] for row in rows], listing)


def _choose(noun: str, typed: str, ids: list[str], listing: str) -> str:
    """The one id that starts with `typed`. `listing` tells the user how to see them all."""
    if typed in ids:
        return typed
    prefix = typed.strip().lower()
    matches = [whole_id for whole_id in ids if prefix and whole_id.lower().startswith(prefix)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        some = ", ".join(matches[:5]) + (", …" if len(matches) > 5 else "")
        raise BadInput(f"Several {noun}s start with '{typed}': {some}. Give more of the id.")
    raise BadInput(f"There is no {noun} '{typed}'. {nearest(typed, ids)} {listing}")
