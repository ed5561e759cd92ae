import sys
from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import print_notes
from threeclocks.cli.options import Db
from threeclocks.places import DEFAULT_DB
from threeclocks.text import printable


def view(
    db: Db = DEFAULT_DB,
    logs_db: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The database of `logs`, if that was given --db."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            metavar="N", show_default=False, help="The port on 127.0.0.1. Default: any free one."
        ),
    ] = 0,
    open_browser: Annotated[
        bool, typer.Option("--open", help="Show the list of runs in your browser.")
    ] = False,
) -> None:
    """Watch a run as it goes, and browse runs, history and logs.

    It serves the report's page on this machine alone, at an address with a secret token, until it
    is stopped. It only reads.
    """
    from threeclocks.api.view import serving

    with serving(db, logs_db, port) as (address, server):
        print(address, flush=True)
        print(
            f"Open that address to see the runs in {printable(str(db))}. Ctrl-C stops the server.\n"
            "Keep the address to yourself: it lets anyone on this machine read the transcripts.",
            file=sys.stderr,
        )
        if open_browser:
            import webbrowser

            if not webbrowser.open(address):
                print_notes(["no browser was found. Open the address in one."])
        if status := server.wait():
            sys.exit(f"error: the server ended with status {status}. Start it again.")
