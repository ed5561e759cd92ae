"""The tables about the arms' own servers."""

from collections.abc import Callable

from threeclocks.analysis import units
from threeclocks.analysis.results import Distribution
from threeclocks.analysis.run.serving.deployment import KEYS, Deployment, ServerLoad, label
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Column, Table


def deployment_table(report: Report) -> Table[str] | None:
    """A row for each fact and a column for each arm, since file names are too long for a row."""
    if not report.deployments:
        return None
    columns: list[Column[str]] = [Column("", lambda key: key, is_text=True, is_quiet=True)]
    columns += [_deployment_column(deployment) for deployment in report.deployments]
    note = "as the experiment gives it"
    if any(deployment.from_server for deployment in report.deployments):
        note += ", or by * as the server said"
    return Table(columns, list(KEYS), "Deployment", note, key="deployment")


def _deployment_column(deployment: Deployment) -> Column[str]:
    def cell(key: str) -> str:
        fact = getattr(deployment, key)
        if fact is None:
            return units.UNKNOWN
        text = f"{fact:,}" if isinstance(fact, int) else fact
        return f"{text} *" if key in deployment.from_server else text

    return Column(label(deployment.arm, deployment.agent), cell, is_text=True)


def server_load_table(report: Report) -> Table[ServerLoad]:
    levels = {arm.concurrency for arm in report.arms}

    def server_label(load: ServerLoad) -> str:
        return units.arm_label(label(load.arm, load.agent), load.concurrency, levels)

    columns: list[Column[ServerLoad]] = [
        Column("arm", server_label, is_text=True),
        Column("samples", lambda load: f"{load.samples - load.failed_samples:,}"),
        Column("running", lambda load: _median_and_peak(load.running_requests, _requests)),
        Column("queued", lambda load: _median_and_peak(load.queued_requests, _requests)),
        Column("KV cache", lambda load: _median_and_peak(load.kv_cache_share, units.percent)),
        Column("GPU GiB", lambda load: _median_and_peak(load.gpu_memory_bytes, _gibibytes)),
        Column("process GiB", lambda load: _median_and_peak(load.process_memory_bytes, _gibibytes)),
    ]
    note = "median / peak of the samples taken while the arm's trials ran"
    return Table(columns, report.server_load, "Server load", note)


def _median_and_peak(samples: Distribution, format_number: Callable[[float | None], str]) -> str:
    if not samples.n:
        return units.UNKNOWN
    return f"{format_number(samples.p50)} / {format_number(samples.max)}"


def _gibibytes(size_bytes: float | None) -> str:
    return units.UNKNOWN if size_bytes is None else units.number(size_bytes / 2**30)


def _requests(number: float | None) -> str:
    return units.UNKNOWN if number is None else f"{number:,.1f}".removesuffix(".0")
