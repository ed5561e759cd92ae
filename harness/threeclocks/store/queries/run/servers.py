"""What the arms' own servers said of themselves, and the samples of their load."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.store.queries.rows import fetch_dicts, known_values

GAUGES = (
    "running_requests",
    "queued_requests",
    "kv_cache_share",
    "gpu_memory_bytes",
    "process_memory_bytes",
)


@dataclass(frozen=True, slots=True)
class ReportedDeployment:
    """What an agent's server said of itself as the run began."""

    arm: str
    agent: str
    facts: Mapping[str, str | int]
    disputed: Sequence[str]  # the keys on which the experiment says otherwise


@dataclass(frozen=True, slots=True)
class ServerSamples:
    """The readings of one agent's `metrics_url`, at one level of concurrency."""

    arm: str
    agent: str
    concurrency: int
    samples: int
    failed: int
    commonest_error: str | None
    values: Mapping[str, Sequence[float]]  # for each of GAUGES


@dataclass(frozen=True, slots=True)
class ServerData:
    """All that a run learned from its arms' own servers."""

    reported: Sequence[ReportedDeployment]  # the oldest first: a resumed run asks again
    samples: Sequence[ServerSamples]


def server_data(connection: DuckDBPyConnection, run_id: str) -> ServerData:
    return ServerData(_reported(connection, run_id), _samples(connection, run_id))


def _reported(connection: DuckDBPyConnection, run_id: str) -> list[ReportedDeployment]:
    rows = connection.execute(
        f"""SELECT arm, agent, attributes ->> '$."{names.REPORTED}"',
            attributes ->> '$."{names.DISPUTED}"'
        FROM _store.spans WHERE run_id = ? AND operation = ? ORDER BY start_ns""",
        [run_id, names.Op.DEPLOYMENT.value],
    ).fetchall()
    return [
        ReportedDeployment(arm, agent, json.loads(facts), json.loads(disputed))
        for arm, agent, facts, disputed in rows
    ]


def _samples(connection: DuckDBPyConnection, run_id: str) -> list[ServerSamples]:
    # The view is costly even when it is empty, as it is for most runs.
    any_sample = "SELECT 1 FROM _store.spans WHERE run_id = ? AND operation = ? LIMIT 1"
    if not connection.execute(any_sample, [run_id, names.Op.SERVER_SAMPLE.value]).fetchall():
        return []
    lists = ", ".join(f"{known_values(gauge)} AS {gauge}" for gauge in GAUGES)
    sql = (
        "SELECT arm, agent, concurrency, count(*) AS samples, count(error_type) AS failed, "
        f"mode(error_type) AS commonest_error, {lists} FROM server_samples WHERE run_id = ? "
        "GROUP BY arm, agent, concurrency"
    )
    samples = []
    for row in fetch_dicts(connection, sql, [run_id]):
        values = {gauge: row.pop(gauge) for gauge in GAUGES}
        samples.append(ServerSamples(**row, values=values))
    return samples
