"""`threeclocks view` from Python: the runs as web pages, served on loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.places import logs_db as usual_logs_db
from threeclocks.store import folder

_SERVER = "threeclocks.api.viewing.process"


@contextmanager
def view(
    *, db: Path | str = DEFAULT_DB, logs_db: Path | str | None = None, port: int = 0
) -> Iterator[str]:
    """Serves the runs in the background, and gives the address, which holds a secret token.

    It only reads, and the database need not exist yet. `logs_db` is the one that `read_logs` wrote.
    """
    with serving(Path(db), None if logs_db is None else Path(logs_db), port) as (address, _):
        yield address


@contextmanager
def serving(
    db: Path, logs_db: Path | None, port: int
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """The address, and the server's process, which ends when its input closes.

    A thread would share the interpreter with any run that the caller starts, and stall its clocks.
    """
    _check(db, "--db")
    if logs_db:
        _check(logs_db, "--logs-db")
    token = secrets.token_urlsafe(24)
    with _listen(port) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        settings = {
            "descriptor": listener.fileno(),
            "host": host,
            "token": token,
            "db": str(db),
            "logs_db": str(logs_db or usual_logs_db()),
        }
        # A group of its own keeps Ctrl-C from it, so that it is stopped once, and in order.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", _SERVER],
            stdin=subprocess.PIPE,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            pass_fds=[listener.fileno()],
            process_group=0,
        )
    with process:
        try:
            # Not among its arguments, which every user of the machine can read.
            print(json.dumps(settings), file=process.stdin, flush=True)
            yield f"http://{host}/{token}/", process
        finally:
            process.terminate()


def _check(db: Path, option: str) -> None:
    """Raises BadInput for a path where no database is, and none could come to be."""
    located = folder.locate(db)
    folder.refuse_folder(located, option)
    if folder.holds_data(located) and not folder.is_database(located):
        raise BadInput(f"{db}: this is not a threeclocks database. Give {option} another file.")


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise BadInput(
            f"--port: {port} is not a port. Give one up to 65535, or 0 for any free one."
        )
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = os.strerror(error.errno or 0).lower()
        raise BadInput(
            f"--port: {port} cannot be opened ({why}). Choose another, or 0 for any free one."
        ) from None
