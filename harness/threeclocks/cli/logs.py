from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import emit
from threeclocks.cli.html import write_page
from threeclocks.cli.options import Full, Output, ReportFormat


def logs(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Logs, or folders of them. Default: the agents' usual folders."),
    ] = None,
    since: Annotated[
        str,
        typer.Option(
            metavar="WHEN", help="Report on the requests since then: 7d, 2026-11-01, or all."
        ),
    ] = "30d",
    project: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Report only on the work in this folder, or under it."),
    ] = None,
    experiment: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write an experiment that checks the levers."),
    ] = None,
    content: Annotated[
        bool,
        typer.Option("--content", help="Also store prompts, replies, arguments and outputs."),
    ] = False,
    db: Annotated[
        Path | None,
        typer.Option(
            "--db",
            metavar="FILE",
            help="The database. Default: threeclocks/logs.duckdb in your data folder.",
        ),
    ] = None,
    format: Annotated[
        ReportFormat,
        typer.Option("--format", case_sensitive=False, help="The format of the report."),
    ] = ReportFormat.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Show where your coding agents' time went, and what would save the most.

    It reads the logs that Claude Code, Codex and Gemini CLI keep, and needs no key, Docker or
    network. It stores no prompt, reply, output or command argument.
    """
    from threeclocks.api.logs import read_logs
    from threeclocks.places import logs_db
    from threeclocks.report.views.run.logs import logs_view

    db = db or logs_db()
    report = read_logs(
        paths or (),
        since=since,
        project=project,
        content=content,
        experiment=experiment,
        db=db,
        progress=True,
    )
    if format is ReportFormat.HTML:
        write_page(report.run, db, output, content=content, open_browser=False, gate=None)
    else:
        emit(logs_view(report, db), format, output, full=full)
