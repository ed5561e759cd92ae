"""`--exclude`: the tasks that a report or a comparison leaves out."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from duckdb import DuckDBPyConnection

from threeclocks.errors import BadInput, nearest

EXCLUDED = "excluded"  # why such a trial is set aside
# A condition on a row with a `task`. The variable lasts only as long as the connection.
IS_EXCLUDED = "coalesce(list_contains(getvariable('excluded_tasks')::VARCHAR[], task), false)"


def exclude(
    connection: DuckDBPyConnection, patterns: Sequence[str], tasks: Collection[str]
) -> None:
    """From now on, this connection's reports count no trial of a task that a pattern matches."""
    excluded: set[str] = set()
    for pattern in patterns:
        matches = {task for task in tasks if task_matches(task, pattern.strip())}
        if not matches:
            raise BadInput(f"--exclude: no task matches '{pattern}'. {nearest(pattern, tasks)}")
        excluded |= matches
    if excluded and excluded == set(tasks):
        raise BadInput("--exclude: that leaves no task. Name fewer.")
    connection.execute("SET VARIABLE excluded_tasks = ?::VARCHAR[]", [sorted(excluded)])


def excluded_tasks(connection: DuckDBPyConnection) -> tuple[str, ...]:
    [(tasks,)] = connection.execute("SELECT getvariable('excluded_tasks')").fetchall()
    return tuple(tasks or ())


def task_matches(task: str, pattern: str) -> bool:
    """By the whole name, or by its folder, or by its last part. A name may itself hold a [."""
    task, pattern = task.lower(), pattern.lower().rstrip("/")
    globs = (pattern, f"{pattern}/*", f"*/{pattern}")
    return task == pattern or any(fnmatchcase(task, glob) for glob in globs)
