"""The server's process. It has a low priority, and ends when the one that started it does."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

_NICENESS = 10


async def _serve(descriptor: int, host: str, token: str, db: str, logs_db: str) -> None:
    # Imported here, so that even this is done at the low priority.
    from threeclocks.api.viewing.pages import Pages
    from threeclocks.api.viewing.server import start_server

    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, stopped.set)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, stopped.set)
    place = Path(tempfile.mkdtemp(prefix="threeclocks-view-"))
    try:
        pages = Pages(Path(db), Path(logs_db), place)
        await start_server(pages, socket.socket(fileno=descriptor), host, token)
        await stopped.wait()
    finally:
        shutil.rmtree(place, ignore_errors=True)
    os._exit(0)  # an ordinary exit would wait for a page that is still being computed


if __name__ == "__main__":
    os.nice(_NICENESS)
    if settings := sys.stdin.readline():
        asyncio.run(_serve(**json.loads(settings)))
