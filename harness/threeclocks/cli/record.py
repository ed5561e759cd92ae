from typing import Annotated

import typer

from threeclocks.cli.emit import emit, end_progress
from threeclocks.cli.options import Db, Format, FormatOption, Full, Output
from threeclocks.places import DEFAULT_DB


def record(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND…", help="The command that starts the agent."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The run's name. Default: the command's name.")
    ] = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Store no prompts or outputs.")
    ] = False,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Time your own agent as you work with it.

    The agent runs in this folder and terminal, with its own credentials. ANTHROPIC_BASE_URL and
    OPENAI_BASE_URL are pointed at a proxy on loopback, which forwards to where they pointed before.
    Codex reads neither, so options that point it at the proxy are added to its command. When the
    agent exits, the report says where the time went.
    """
    from threeclocks.api.record import record as record_session
    from threeclocks.report.views.run.report import run_view

    report = record_session(command or (), name=name, db=db, content=not no_content)
    end_progress()
    emit(run_view(report, db), format, output, full=full)
