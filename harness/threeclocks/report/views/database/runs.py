"""The list of the runs in a database."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.overview import RunSummary
from threeclocks.analysis.results import SIMULATED
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import Block, Column, CsvRows, Document, Line, Table
from threeclocks.report.strings import to_the_minute
from threeclocks.report.views.common import next_command
from threeclocks.spans.names import PROBE


def runs_table(runs: Sequence[RunSummary]) -> Table[RunSummary]:
    # Only the name wraps: an id or the word "simulated" must stay whole, to be pasted or found.
    columns: list[Column[RunSummary]] = [
        Column("run", lambda run: run.run, is_text=True, wraps=False),
        Column("name", lambda run: run.name or "", is_text=True),
        Column(
            "started (UTC)", lambda run: to_the_minute(run.started_at), is_text=True, wraps=False
        ),
        Column("status", lambda run: run.status, is_text=True, wraps=False),
        Column("accepted", _accepted),
        Column("spent", lambda run: units.cost(run.cost_usd, run.unpriced_calls)),
        Column("", _simulated, is_text=True, is_quiet=True, wraps=False),
    ]
    return Table(columns, runs)


def runs_view(runs: Sequence[RunSummary], db: Path = DEFAULT_DB) -> Document:
    """`runs` has the newest first."""
    table = runs_table(runs)
    blocks: list[Block]
    if any(run.status == "running" for run in runs):
        blocks = [table, next_command("view", db=db, why="watch the run in a browser")]
    elif runs:
        blocks = [table, next_command("report", runs[0].run, db=db)]
    else:
        blocks = [Line("The database holds no run."), next_command("demo", db=db)]
    return Document(
        blocks, json_value=lambda: runs, csv_rows=lambda: _csv_rows(runs), markdown_table=table
    )


def database_warnings(runs: Sequence[RunSummary]) -> Sequence[str]:
    """The warnings that are about the whole database. Every run in the list carries them."""
    if not runs:
        return ()
    run = runs[0]
    if run.simulated:
        return run.warnings[1:]  # the first says that this run was simulated
    return run.warnings


def _accepted(run: RunSummary) -> str:
    if run.kind == PROBE or run.accepted is None:
        return f"({run.kind})"
    return f"{run.accepted:,}/{run.trials:,}"


def _simulated(run: RunSummary) -> str:
    return SIMULATED if run.simulated else ""


def _csv_rows(runs: Sequence[RunSummary]) -> CsvRows:
    yield [field.name for field in fields(RunSummary)]
    for run in runs:
        record = run.to_dict() | {"warnings": " ".join(run.warnings)}
        yield list(record.values())
