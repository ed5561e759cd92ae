"""The tables about load, and about what the hardware allows."""

from typing import NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.run.serving.hardware import HardwareLimit
from threeclocks.analysis.run.serving.sweep import Level
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.views.run.arms import label_of

LOAD_TITLE = "Load"


class _LevelRow(NamedTuple):
    label: str
    level: Level


def load_table(report: Report) -> Table[_LevelRow]:
    rows = [
        _LevelRow(sweep.arm if index == 0 else "", level)
        for sweep in report.sweeps
        for index, level in enumerate(sweep.levels)
    ]
    columns: list[Column[_LevelRow]] = [
        Column("arm", lambda row: row.label, is_text=True),
        Column("asked", lambda row: str(row.level.concurrency), "at once"),
        Column("mean", lambda row: units.number(row.level.mean_running, 1), "at once"),
        Column("task", lambda row: _task_time(row.level)),
        Column("accepted an hour", lambda row: units.number(row.level.accepted_per_hour, 1)),
        Column("trials", lambda row: f"{row.level.failed_trials:,}", "failed"),
        Column("calls", lambda row: f"{row.level.failed_calls:,}", "failed"),
        Column("sandbox peak", lambda row: _mebibytes(row.level.peak_memory_bytes)),
    ]
    note = "one task's median time, beside tasks for each hour that the arm was running"
    conclusions = [sweep.sentence for sweep in report.sweeps]
    return Table(columns, rows, LOAD_TITLE, note, footnotes=conclusions, key="load")


def hardware_table(report: Report) -> Table[HardwareLimit]:
    memory, speed = "memory, GB", "one stream, tokens/s"
    columns: list[Column[HardwareLimit]] = [
        Column("arm", lambda limit: label_of(limit, report), is_text=True),
        Column("weights", lambda limit: _gigabytes(limit.weights_gb), memory),
        Column("left for KV cache", lambda limit: _gigabytes(limit.kv_cache_gb), memory),
        Column("ceiling", lambda limit: units.number(limit.ceiling_tokens_per_s), speed),
        Column("measured", lambda limit: units.number(limit.measured_tokens_per_s), speed),
        Column("share", lambda limit: units.percent(limit.measured_share), speed),
    ]
    remarks = [f"{limit.arm}: {limit.note}." for limit in report.hardware_limits if limit.note]
    return Table(
        columns,
        report.hardware_limits,
        "The hardware's limit",
        "from 'deployment'; speculative decoding can pass the ceiling",
        footnotes=list(dict.fromkeys(remarks)),  # a sweep has the same remark at each level
    )


def _task_time(level: Level) -> str:
    return NOTHING if level.task_s is None else units.seconds(level.task_s)


def _mebibytes(size_bytes: int | None) -> str:
    return units.UNKNOWN if size_bytes is None else f"{size_bytes / 2**20:,.0f} MiB"


def _gigabytes(size_gb: float | None) -> str:
    if size_gb is not None and size_gb <= 0:
        return "none"
    return units.number(size_gb, 1)
