"""The options that several commands share."""

import os
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from threeclocks.errors import BadInput
from threeclocks.store.folder import refuse_database

NO_VALUE = "\0"  # the value of a bare --resume, --extend or --otlp; no real argument can be this


class Format(StrEnum):
    """The formats of a result that has a table."""

    TEXT = "text"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


class ReportFormat(StrEnum):
    """The formats of a result that also has a page."""

    TEXT = "text"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    HTML = "html"


class PlainFormat(StrEnum):
    """The formats of a result that has no table."""

    TEXT = "text"
    JSON = "json"


class WithBareOptions(TyperCommand):
    """A command whose --resume, --extend and --otlp may stand with no value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option in ("--resume", "--extend", "--otlp"):
            if option in args:
                after = args.index(option) + 1
                # A file that follows is the experiment, and not the option's value.
                if after == len(args) or args[after].startswith("-") or os.path.isfile(args[after]):
                    args = [*args[:after], NO_VALUE, *args[after:]]
        return super().parse_args(ctx, args)


def in_python(*functions: str) -> str:
    """The last line of a command's help, which names the public functions that do its work."""
    return "In Python: " + ", ".join(f"threeclocks.{name}" for name in functions)


def given_options(**options: object) -> dict[str, Any]:
    """Those of `options` that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def otlp_argument(option: str | None) -> str | bool:
    """--otlp as the Python functions take it: False, a URL, or True for the default collector."""
    if option is None:
        return False
    if option == NO_VALUE:
        return True
    return option


def check_output(output: Path | None) -> Path | None:
    """The file that --output names, if it can be written. None stands for stdout."""
    if output is None or str(output) == "-":
        return None
    output = Path(os.path.expanduser(output))
    if os.path.isdir(output):
        raise BadInput(f"{output}: this is a folder. Give --output a file.")
    if not os.path.isdir(output.parent):
        raise BadInput(
            f"{output}: there is no folder {output.parent}. Make it, or give --output another file."
        )
    if not os.access(output if os.path.exists(output) else output.parent, os.W_OK):
        raise BadInput(f"{output}: you may not write there. Give --output another file.")
    refuse_database(output)
    return output


def check_plan_format(format: Format) -> None:
    if format not in (Format.TEXT, Format.JSON):
        raise BadInput("--format: a plan is text or json. Choose one of those.")


def command_to_store() -> str:
    """The command line that is stored with a run. It lacks URLs' queries, which may hold a key."""
    words = [word.partition("?")[0] if "://" in word else word for word in sys.argv[1:]]
    return shlex.join(["threeclocks", *words])


def arguments_without_dry_run() -> list[str]:
    """The arguments that would do for real what this dry run plans."""
    return [argument for argument in sys.argv[1:] if argument != "--dry-run"]


Run = Annotated[
    str | None,
    typer.Argument(
        help="A run's id, or the start of it. Default: the latest run that is not a probe or a "
        "replay."
    ),
]
Db = Annotated[Path, typer.Option("--db", metavar="FILE", help="The database that holds the runs.")]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="The format of the result.")
]
PlainFormatOption = Annotated[
    PlainFormat, typer.Option("--format", case_sensitive=False, help="The format of the result.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        metavar="FILE",
        # It is checked at once, so that a run does not end with nowhere to put its report.
        callback=check_output,
        help="Write the result to this file, in place of stdout.",
    ),
]
Full = Annotated[
    bool, typer.Option("--full", help="Show every table. Without it, text fits one screen.")
]
MovedTasks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FOLDER", help="A folder of the run's tasks, if they have moved. May be repeated."
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB",
        help="Leave out the tasks that match, such as a task whose tests are wrong. The output "
        "says so. May be repeated.",
    ),
]
AllowNetwork = Annotated[
    bool, typer.Option("--allow-network", help="Let the tasks that ask for the network use it.")
]
AllowEnv = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Pass this environment variable to the tasks that ask for it. May be repeated.",
    ),
]
BuildSecret = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME|ID=FILE",
        help="Let image builds read this environment variable or file. No image keeps it. May be "
        "repeated.",
    ),
]
Otlp = Annotated[
    str | None,
    typer.Option(
        metavar="[URL]",
        help="Send spans to this OpenTelemetry collector. With no URL, they go to "
        "OTEL_EXPORTER_OTLP_ENDPOINT.",
    ),
]
