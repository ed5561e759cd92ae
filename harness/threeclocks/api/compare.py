"""`threeclocks compare` from Python."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from threeclocks.analysis.compare import detail
from threeclocks.analysis.compare.detail import Compared
from threeclocks.analysis.compare.requirements import parse_all
from threeclocks.analysis.tricks import uses
from threeclocks.api.report import require_verdicts
from threeclocks.api.stored_run import exclude_tasks
from threeclocks.errors import BadInput, nearest
from threeclocks.places import DEFAULT_DB
from threeclocks.store.database import reading
from threeclocks.store.queries import compare, lookup, records
from threeclocks.store.queries.compare import Side
from threeclocks.store.queries.records import RunData


def compare_arms(
    base: str,
    candidate: str,
    *,
    require: str | Iterable[str] = (),
    concurrency: int | None = None,
    goal: str | None = None,
    rate_loss: float | str | None = None,
    scope: str | None = None,
    exclude: str | Iterable[str] = (),
    db: Path | str = DEFAULT_DB,
) -> Compared:
    """Two arms, each `ARM` of the latest run or `RUN:ARM`. `require` fills in the `gate`.

    `goal`, `rate_loss` and `scope` take the place of the run's `[decide]`, and `scope` is then the
    gate's too. `exclude` has patterns for tasks to leave out.
    """
    requirements = parse_all(require, "compare")
    rule_keys = _rule_keys(goal=goal, rate_loss=rate_loss, scope=scope)
    with reading(Path(db)) as opened:
        connection = opened.connection
        run_ids = [_run_and_arm(connection, typed.strip())[0] for typed in (base, candidate)]
        exclude_tasks(connection, exclude, run_ids)

        @cache
        def data_of(run_id: str) -> RunData:
            return records.run_data(connection, run_id, "comparison")

        def side(typed: str) -> Side:
            run_id, arm = _run_and_arm(connection, typed.strip())
            data = data_of(run_id)
            if arm not in (arms := _arms(data)):
                other_run = next(
                    (run for run, name in compare.arms(connection) if name == arm), None
                )
                hint = f"Did you mean '{other_run}:{arm}'?" if other_run else nearest(arm, arms)
                raise BadInput(f"Run {run_id} has no arm '{arm}'. {hint} Give ARM or RUN:ARM.")
            require_verdicts("compare", run_id, data.run.accepted)
            trials = [trial for trial in data.trials if trial.counts and trial.arm == arm]
            work = compare.work(connection, run_id, arm)
            levels = _levels(concurrency, data)
            trials = [trial for trial in trials if trial.concurrency in levels]
            return Side(arm, data, run_id in opened.live_runs, trials, work, levels)

        left, right = side(base), side(candidate)
    if (left.run, left.arm) == (right.run, right.arm):
        raise BadInput(
            f"Both are {left.arm} of run {left.run}. Name another arm, or the same one in an "
            f"earlier run: RUN:{left.arm}. `threeclocks runs` lists them."
        )
    trick_caveats, trick_warnings = uses.about_sides(left, right)
    notes = [*opened.warnings, *trick_warnings]
    return detail.compared(left, right, requirements, notes, rule_keys, trick_caveats)


def _rule_keys(**given: object) -> dict[str, Any]:
    """The keys of `[decide]` that were given as options, read as that table reads them."""
    keys = {key: value for key, value in given.items() if value is not None}
    if not keys:
        return {}
    # These are slow to import, and most comparisons go by the run's own rule.
    from threeclocks.spec.experiment import Decide
    from threeclocks.spec.files import validate

    try:
        return validate(Decide, keys, "").model_dump(exclude_none=True)
    except BadInput as error:
        raise BadInput(re.sub("(?m)^: ", "--", str(error)).replace("_", "-")) from None


def _run_and_arm(connection: DuckDBPyConnection, typed: str) -> tuple[str, str]:
    """The run's id and the arm's name in ARM or RUN:ARM.

    An arm's name may hold a colon, as in llama3:8b, and a run's id never does.
    """
    latest = lookup.latest_run_id(connection)
    if ":" not in typed:
        return latest, typed
    run, _, arm = typed.partition(":")
    planned = records.runs(connection, latest)[0].conditions.arm_names
    if any(name.startswith(f"{run}:") for name in planned):
        return latest, typed
    return lookup.run_id(connection, run), arm


def _arms(data: RunData) -> set[str]:
    planned = set(data.run.conditions.arm_names)
    return planned | {trial.arm for trial in data.trials}


def _levels(concurrency: int | None, data: RunData) -> tuple[int, ...]:
    levels = {*data.run.conditions.concurrency, *(trial.concurrency for trial in data.trials)}
    if concurrency is not None and concurrency not in levels:
        raise BadInput(
            f"--concurrency: run {data.run.run_id} did not run at {concurrency}. "
            f"Choose from: {', '.join(map(str, sorted(levels)))}."
        )
    return tuple(sorted(levels)) if concurrency is None else (concurrency,)
