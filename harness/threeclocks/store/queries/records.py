"""What reports read from the views: one record for each trial, and the calls in aggregate."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import starmap
from typing import Literal

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions
from threeclocks.spans.span import Span
from threeclocks.store.queries.excluded import EXCLUDED, IS_EXCLUDED, excluded_tasks
from threeclocks.store.queries.rows import exact_sum, fetch_dicts, fetch_records, field_names
from threeclocks.store.queries.run.arm_sums import ArmSums, arm_sums
from threeclocks.store.queries.run.calls import CallCounts, CallSamples, call_counts, call_samples
from threeclocks.store.queries.run.counted import WITH_COUNTED, Group
from threeclocks.store.queries.run.judging import JudgingData, judging_data
from threeclocks.store.queries.run.rejudged import CopiedTrial, copied_trials
from threeclocks.store.queries.run.servers import ServerData, server_data
from threeclocks.store.queries.run.tricks import TrickData, trick_data
from threeclocks.store.queries.run.waits import WaitSums, wait_sums
from threeclocks.store.tables import SPAN_COLUMNS, span_of

Purpose = Literal["report", "short report", "comparison"]

# The values of the column `set_aside`.
TASK_CHANGED = "task changed"
DRIFT_CHECK = "drift check"
JUDGED_LATER = "judged later"

_ACCEPTED = names.Outcome.ACCEPTED.value  # an enum's member is slow to look up for each trial


@dataclass(frozen=True, slots=True)
class RunRecord:
    """A row of the view `runs`. Each field is the column of that name."""

    run_id: str
    kind: str
    name: str | None
    started_at: datetime
    status: str | None
    reason: str | None
    planned_trials: int | None
    trials: int
    accepted: int | None  # None: its trials have no verdicts
    cost_usd: float | None
    unpriced_calls: int
    keeps_content: bool | None
    simulated: bool
    conditions: Conditions


@dataclass(frozen=True, slots=True)
class TrialRecord:
    """One trial that has ended.

    Each field is the column of that name in the view `trials`, or in `_TRIALS` below. A new field
    is selected with no other change.
    """

    trial_id: str
    task: str
    arm: str
    repeat: int
    concurrency: int
    outcome: str | None  # nothing judged a recorded or ingested trial
    reason: str | None
    counts: bool  # whether the outcome is the arm's doing: see `Outcome.counts`
    attempts: int | None
    task_s: float
    agent_s: float
    held_s: float
    submit_to_output_s: float | None
    cost_usd: float | None
    unpriced_calls: int
    calls: int
    loop_lag_s: float | None
    host_busy_share: float | None
    first_output_sum_s: float | None
    generation_sum_s: float | None
    split_block: bool = False
    person_s: float = 0
    unstreamed_calls: int = 0
    inferred_tools: int = 0
    emulated: str | None = None  # such as "amd64 on arm64"
    hardware_usd: float | None = None  # its share of a price by the hour, which is in `cost_usd`
    extension: int = 0  # k, if the run's k-th extension made it
    set_aside: str | None = None  # why it does not count, whatever its outcome
    started_at: datetime | None = None
    untimed: bool = False  # another harness gave no time for it. Then its times here are 0.
    has_cost_bound: bool = False  # each of its unpriced calls was of a model that has a price

    @property
    def accepted(self) -> bool:
        return self.outcome == _ACCEPTED

    @property
    def checks_drift(self) -> bool:
        """Whether it only repeats an older trial of the base."""
        return self.set_aside == DRIFT_CHECK

    @property
    def has_own_outcome(self) -> bool:
        """Whether it would count, if it were not set aside."""
        return self.outcome is None or names.Outcome(self.outcome).counts


@dataclass(frozen=True, slots=True)
class Unfinished:
    """An arm's trials that have made calls and have no verdict: running, or killed."""

    arm: str
    trials: int
    priced_usd: float
    unpriced_calls: int


@dataclass(frozen=True, slots=True)
class RunData:
    """All that a run's report is computed from."""

    run: RunRecord
    trials: list[TrialRecord]  # in the order in which they started
    samples: dict[Group, CallSamples]
    phases_s: dict[Group, dict[str, float]]  # summed over the trials that count
    call_counts: list[CallCounts]
    unfinished: list[Unfinished]
    damaged_lines: int  # of the run's journal
    waits: dict[Group, WaitSums]
    sums: dict[Group, ArmSums]
    servers: ServerData
    ingest_issues: Mapping[str, int]  # how often each IngestIssue was met
    copies: Mapping[str, CopiedTrial]  # the trials that `rejudge` took over, by their ids
    judging: JudgingData
    excluded: tuple[str, ...] = ()  # the tasks that `--exclude` took out of `run.conditions`
    tricks: TrickData = field(default_factory=TrickData)
    # That phase of each trial, by its id. It is read only for a run that was extended.
    verification_s: Mapping[str, float] = field(default_factory=dict)


# A sum of a clock is null where some call has no clocks, or it would pass for the whole trial's.
_TRIALS = f"""
WITH clock_sums AS (
    SELECT trial_id, {exact_sum("first_output_s")} AS first_outputs_s,
        {exact_sum("generation_s")} AS generations_s, bool_or(ttft_s IS NULL) AS lacks_clocks
    FROM calls WHERE run_id = $1 AND ok AND agent = '{names.MAIN_AGENT}' GROUP BY trial_id
), with_sums AS (
    SELECT * REPLACE (
            coalesce(task, '') AS task, coalesce(arm, '') AS arm, coalesce(repeat, 1) AS repeat,
            coalesce(concurrency, 1) AS concurrency, counts AND NOT {IS_EXCLUDED} AS counts,
            if({IS_EXCLUDED}, '{EXCLUDED}', set_aside) AS set_aside,
            coalesce(task_s, 0) AS task_s, coalesce(agent_s, 0) AS agent_s
        ),
        task_ns IS NULL AS untimed, false AS has_cost_bound,
        fingerprints ->> 'emulated' AS emulated,
        if(unstreamed_calls > 0 AND lacks_clocks, NULL, first_outputs_s) AS first_output_sum_s,
        if(unstreamed_calls > 0 AND lacks_clocks, NULL, generations_s) AS generation_sum_s
    FROM trials LEFT JOIN clock_sums USING (trial_id)
    WHERE run_id = $1
)
SELECT {", ".join(field_names(TrialRecord))} FROM with_sums
WHERE trial_id = coalesce($2, trial_id) ORDER BY started_at, trial_id
"""
_WITH_COST_BOUND = """
SELECT trial_id FROM calls WHERE run_id = $1 AND unpriced GROUP BY trial_id
HAVING bool_and((arm, model) IN (
    SELECT (arm, model) FROM calls WHERE run_id = $1 AND ok AND NOT unpriced
))
"""
_PHASES = f"""{WITH_COUNTED}
SELECT arm_name, level, phase, sum(duration_ns) / 1e9 AS seconds
FROM _store.ledger JOIN counted_trials USING (trial_id) WHERE run_id = $1 GROUP BY ALL
"""
_UNFINISHED = f"""
SELECT coalesce(arm, '') AS arm, count(*) AS trials, {exact_sum("priced_usd")} AS priced_usd,
    sum(unpriced_calls) AS unpriced_calls
FROM _store.spending WHERE run_id = $1 AND NOT ended AND trial_id IS NOT NULL
GROUP BY ALL ORDER BY ALL
"""


def runs(connection: DuckDBPyConnection, run_id: str | None = None) -> list[RunRecord]:
    """Every run, the newest first, or only the one with that id."""
    sql, parameters = f"SELECT {', '.join(field_names(RunRecord))} FROM runs", []
    if run_id is not None:
        sql += " WHERE run_id = ?"
        parameters.append(run_id)
    records = []
    for row in fetch_dicts(connection, f"{sql} ORDER BY started_at DESC", parameters):
        conditions = Conditions.from_json(row.pop("conditions"))
        records.append(RunRecord(**row, conditions=conditions))
    return records


def run_data(connection: DuckDBPyConnection, run_id: str, purpose: Purpose = "report") -> RunData:
    """Reads a run. The costly parts that `purpose` does not show stay empty.

    All that a decision or a warning rests on is read for every purpose.
    """
    run, excluded = runs(connection, run_id)[0], excluded_tasks(connection)
    kept = tuple(task for task in run.conditions.tasks if task not in excluded)
    ended, counts = trials(connection, run_id), call_counts(connection, run_id)
    is_whole = purpose == "report"
    # The figures of a sweep and of sub-agents cannot be worked out without the sums.
    levels = {*run.conditions.concurrency, *(trial.concurrency for trial in ended)}
    is_plain = len(levels) <= 1 and not any(arm.tricks for arm in run.conditions.arms)
    wants_sums = is_whole or (purpose == "short report" and not is_plain)
    is_extended = any(trial.extension for trial in ended)
    has_unfinished = sum(row.in_trials for row in counts) != sum(trial.calls for trial in ended)
    return RunData(
        run=replace(run, conditions=replace(run.conditions, tasks=kept)),
        trials=ended,
        samples={} if purpose == "comparison" else call_samples(connection, run_id),
        phases_s=_phase_seconds(connection, run_id),
        call_counts=counts,
        unfinished=_unfinished(connection, run_id) if has_unfinished else [],
        damaged_lines=_damaged_lines(connection, run_id),
        waits=wait_sums(connection, run_id) if is_whole else {},
        sums=arm_sums(connection, run_id) if wants_sums else {},
        servers=server_data(connection, run_id),
        ingest_issues=_ingest_issues(connection, run_id),
        judging=judging_data(connection, run_id, run.conditions),
        copies=copied_trials(connection, run_id),
        excluded=excluded,
        tricks=trick_data(connection, run_id, run.conditions, lists_calls=is_whole),
        verification_s=_verification_s(connection, run_id) if is_extended else {},
    )


def trials(
    connection: DuckDBPyConnection, run_id: str, trial_id: str | None = None
) -> list[TrialRecord]:
    """A run's ended trials in the order in which they started, or only the one with that id."""
    # The query selects the fields in their order, and making records by position is far quicker.
    rows = connection.execute(_TRIALS, [run_id, trial_id]).fetchall()
    ended = list(starmap(TrialRecord, rows))
    if not any(trial.unpriced_calls for trial in ended):
        return ended
    bounded = {row[0] for row in connection.execute(_WITH_COST_BOUND, [run_id]).fetchall()}
    return [
        replace(trial, has_cost_bound=True) if trial.trial_id in bounded else trial
        for trial in ended
    ]


def _unfinished(connection: DuckDBPyConnection, run_id: str) -> list[Unfinished]:
    return fetch_records(connection, Unfinished, _UNFINISHED, [run_id])


def _phase_seconds(connection: DuckDBPyConnection, run_id: str) -> dict[Group, dict[str, float]]:
    seconds: defaultdict[Group, dict[str, float]] = defaultdict(dict)
    for row in fetch_dicts(connection, _PHASES, [run_id]):
        seconds[row["arm_name"], row["level"]][row["phase"]] = row["seconds"]
    return dict(seconds)


def _verification_s(connection: DuckDBPyConnection, run_id: str) -> dict[str, float]:
    rows = connection.execute(
        "SELECT trial_id, sum(duration_ns) / 1e9 FROM _store.ledger "
        "WHERE run_id = ? AND phase = ? GROUP BY trial_id",
        [run_id, names.Phase.VERIFICATION.value],
    ).fetchall()
    return dict(rows)


def _damaged_lines(connection: DuckDBPyConnection, run_id: str) -> int:
    [(lines,)] = connection.execute(
        "SELECT sum(damaged_lines) FROM _store.journals WHERE run_id = ?", [run_id]
    ).fetchall()
    return int(lines or 0)


def _ingest_issues(connection: DuckDBPyConnection, run_id: str) -> Counter[str]:
    issues: Counter[str] = Counter()
    # With both operations in one query, DuckDB reads the attributes of every span.
    for operation in ("run", "trial"):
        rows = connection.execute(
            f"SELECT attributes ->> '$.\"{names.INGEST_ISSUES}\"', count(*) FROM _store.spans "
            "WHERE run_id = ? AND operation = ? AND outcome IS NULL GROUP BY ALL",
            [run_id, operation],
        ).fetchall()
        for counts, spans in rows:
            issues.update({issue: spans * n for issue, n in json.loads(counts or "{}").items()})
    return issues


@dataclass(frozen=True, slots=True)
class TrialData:
    """All that is stored of one trial, which may not have ended."""

    trial_id: str
    arm: str | None
    run: RunRecord
    record: TrialRecord | None  # None until the trial has ended
    spans: list[Span]  # with their content, in the order in which they started
    simulated: bool
    priced_usd: float
    unpriced_calls: int


def trial_data(connection: DuckDBPyConnection, trial_id: str) -> TrialData:
    rows = connection.execute(
        f"SELECT {SPAN_COLUMNS}, run_id, arm, simulated "
        "FROM spans WHERE trial_id = ? ORDER BY start_ns, end_ns DESC",
        [trial_id],
    ).fetchall()
    *_, run_id, arm, simulated = rows[0]
    [(priced_usd, unpriced_calls)] = connection.execute(
        "SELECT sum(priced_usd), sum(unpriced_calls) FROM _store.spending "
        "WHERE run_id = ? AND trial_id = ?",
        [run_id, trial_id],
    ).fetchall()
    return TrialData(
        trial_id=trial_id,
        arm=arm,
        run=runs(connection, run_id)[0],
        record=next(iter(trials(connection, run_id, trial_id)), None),
        spans=[span_of(row) for row in rows],
        simulated=simulated,
        priced_usd=priced_usd or 0.0,
        unpriced_calls=unpriced_calls or 0,
    )
