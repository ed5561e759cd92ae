import importlib
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threeclocks.cli.emit import emit, is_text_on_stdout
from threeclocks.cli.exits import exit_with_gate
from threeclocks.cli.html import write_page
from threeclocks.cli.options import Db, Exclude, Full, Output, ReportFormat, Run
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB

if TYPE_CHECKING:
    from threeclocks.report.document import Document
    from threeclocks.store.queries.records import Purpose


def report(
    run: Run = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPR",
            help="An objective that each arm must meet, such as 'task_s.p90 <= 60' (90% of trials "
            "are accepted within 60 s) or 'accepted_rate >= 0.8'. May be repeated.",
        ),
    ] = None,
    arm: Annotated[
        str | None, typer.Option(metavar="NAME", help="Apply --require only to this arm.")
    ] = None,
    exclude: Exclude = None,
    db: Db = DEFAULT_DB,
    format: Annotated[
        ReportFormat | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="The format of the report. Default: text, or html with --open.",
        ),
    ] = None,
    output: Output = None,
    full: Full = False,
    open_browser: Annotated[
        bool, typer.Option("--open", help="Write the report as HTML, and show it in your browser.")
    ] = False,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Leave prompts, outputs and diffs out of the HTML.")
    ] = False,
) -> None:
    """Report a run: the answer, the clocks and where the time went.

    With --require it is a gate. It exits 0 if the whole interval of each figure meets its
    objective, 1 if one fails, and 4 if it cannot tell.
    """
    if format is None:
        format = ReportFormat.HTML if open_browser else ReportFormat.TEXT
    if format is not ReportFormat.HTML and (open_browser or no_content):
        flag = "--open" if open_browser else "--no-content"
        raise BadInput(f"{flag}: this is for the HTML page. Give --format html.")

    exclude = exclude or []
    gated_report, gate = None, None
    if require or arm is not None:
        from threeclocks.api.report import check_objectives

        gated_report = check_objectives(require or (), run, arm=arm, exclude=exclude, db=db)
        run, gate = gated_report.run, gated_report.gate

    if format is ReportFormat.HTML:
        write_page(
            run,
            db,
            output,
            content=not no_content,
            open_browser=open_browser,
            gate=gate,
            exclude=exclude,
        )
    elif gated_report:
        from threeclocks.report.views.run.report import run_view

        emit(run_view(gated_report, db), format, output, full=full)
    else:
        is_short = format is ReportFormat.TEXT and not full
        emit(_document_of(run, exclude, db, is_short=is_short), format, output, full=full)
    exit_with_gate(gate, already_shown=is_text_on_stdout(format, output))


def _document_of(run: str | None, exclude: list[str], db: Path, *, is_short: bool) -> "Document":
    """The report of a run or a probe. With `is_short`, only its short form is whole."""
    from threeclocks.api.stored_run import read_run
    from threeclocks.spans.names import PROBE

    # These imports take as long as a small run's queries, and DuckDB lets them run meanwhile.
    view = "threeclocks.report.views.run.report"
    importing = threading.Thread(target=importlib.import_module, args=[view])
    importing.start()
    purpose: Purpose = "short report" if is_short else "report"
    data, is_live, notes = read_run(run, db, exclude=exclude, purpose=purpose, or_probe=True)
    importing.join()

    if data.run.kind == PROBE:
        from threeclocks.api.report import get_probe
        from threeclocks.report.views.probe import probe_view

        return probe_view(get_probe(data.run.run_id, db=db), db)

    from threeclocks.analysis.run import summary
    from threeclocks.report.views.run.report import run_view

    return run_view(summary.report(data, live=is_live, notes=notes), db)
