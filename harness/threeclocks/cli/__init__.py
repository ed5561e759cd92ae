"""The command line. Each command imports its work when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from threeclocks.cli import (
    clean,
    compare,
    demo,
    doctor,
    export,
    history,
    ingest,
    init,
    logs,
    probe,
    record,
    rejudge,
    replay,
    report,
    run,
    runs,
    show,
    simulate,
    sql,
    tasks,
    view,
    whatif,
)
from threeclocks.cli.options import WithBareOptions, in_python
from threeclocks.disk import DiskFull
from threeclocks.errors import BadInput
from threeclocks.text import printable

app = typer.Typer(
    help="Time AI agents end to end: which set-up gets your tasks accepted soonest and cheapest.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(epilog=in_python("read_logs"))(logs.logs)
app.command(epilog=in_python("run_demo"))(demo.demo)
app.command(epilog=in_python("init_experiment"))(init.init)
app.command(epilog=in_python("check_setup"))(doctor.doctor)
app.command(epilog=in_python("run_experiment", "plan_experiment"), cls=WithBareOptions)(run.run)
app.command(epilog=in_python("get_report", "get_probe", "check_objectives", "report_html"))(
    report.report
)
app.command(epilog=in_python("view"))(view.view)
app.command(epilog=in_python("compare_arms"))(compare.compare)
app.command(epilog=in_python("get_history", "history_html"))(history.history)
app.command(epilog=in_python("rejudge"))(rejudge.rejudge)
app.command(epilog=in_python("get_trial"))(show.show)
app.command(epilog=in_python("whatif", "list_profiles"))(whatif.whatif)
app.command(epilog=in_python("replay"))(replay.replay)
app.command(epilog=in_python("run_probe", "plan_probe", "get_probe_history"))(probe.probe)
# Options that follow the agent's name are the agent's own.
app.command(epilog=in_python("record"), context_settings={"allow_interspersed_args": False})(
    record.record
)
app.command(epilog=in_python("query"))(sql.sql)
app.command(epilog=in_python("export"), cls=WithBareOptions)(export.export)
app.command(epilog=in_python("ingest"))(ingest.ingest)
app.command(epilog=in_python("simulate"))(simulate.simulate)
app.command(epilog=in_python("clean", "clean_images"))(clean.clean)
app.add_typer(runs.runs, name="runs")
app.add_typer(tasks.tasks, name="tasks")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"threeclocks {version('threeclocks')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """The program `threeclocks`. It turns bad input into a message and an exit status."""
    gc.set_threshold(20_000)  # imports and reports make many objects, and few cycles
    atexit.register(gc.freeze)  # otherwise Python searches them all for cycles as it exits
    try:
        app(prog_name="threeclocks")
    except BadInput as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(3 if isinstance(error, DiskFull) else 2)
    except BrokenPipeError:
        # Python flushes stdout as it exits, and that would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
