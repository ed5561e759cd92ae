"""The HTTP side of `view`: who is answered, and how often a page may be computed again."""

import asyncio
import hashlib
import os
import secrets
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from aiohttp import web

from threeclocks.api.viewing.pages import Page, Pages

T = TypeVar("T")

_HEADERS = {
    "Cache-Control": "no-store",
    # Each page has the rest of its policy. This part counts only as a header.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LEAST_REST_S = 2.0  # between two updates, of any pages
_BUSY_SHARE = 0.1  # of one core: the most that updates may take


async def start_server(pages: Pages, listener: socket.socket, host: str, token: str) -> None:
    """Serves `pages` under /TOKEN/, for as long as the event loop runs."""
    server = web.Server(
        _Handler(pages, host, token).handle, access_log=None, handler_cancellation=True
    )
    runner = web.ServerRunner(server)
    await runner.setup()
    await web.SockSite(runner, listener).start()


class _Handler:
    """Checks each request, and has one thread do all the work."""

    def __init__(self, pages: Pages, host: str, token: str) -> None:
        self._pages = pages
        self._host = host
        self._token = token.encode()
        self._worker = ThreadPoolExecutor(1)
        self._turn_to_update = asyncio.Lock()
        self._rested_at = 0.0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        token, slash, name = request.rel_url.raw_path.removeprefix("/").partition("/")
        has_token = secrets.compare_digest(token.encode(errors="replace"), self._token)
        # Another site can point its own name at 127.0.0.1, but cannot then send this Host.
        if not has_token or request.headers.get("Host") != self._host:
            return _response(403, "Open the whole address that `threeclocks view` printed last.\n")
        if request.method != "GET":
            return _response(405, "This server only reads.\n", Allow="GET")
        if not slash:
            return _response(302, Location=f"/{token}/")
        if name == "trial":
            status, body = await self._metered(lambda: self._pages.trial(request.query))
            return _response(status, body, "application/json")
        page = self._pages.page(name, request.query)
        if shown_version := request.headers.get("If-None-Match"):
            return await self._update(page, shown_version)
        return await self._in_worker(lambda: _render(page, is_update=False))

    async def _update(self, page: Page, shown_version: str) -> web.Response:
        """Answers a page that asks whether it has changed. Until it has, that costs a few stats."""
        if await self._in_worker(lambda: _version(page)) == shown_version:
            return _response(304)
        async with self._turn_to_update:
            await asyncio.sleep(self._rested_at - time.monotonic())
            return await self._metered(lambda: _render(page, is_update=True))

    async def _metered(self, work: Callable[[], T]) -> T:
        """Does work that a page may ask for by itself, and puts the next update off to match."""

        def work_and_count() -> T:
            began_s = _cpu_s()
            try:
                return work()
            finally:
                busy_s, now = _cpu_s() - began_s, time.monotonic()
                rested_at = max(self._rested_at, now) + busy_s / _BUSY_SHARE - busy_s
                self._rested_at = max(rested_at, now + _LEAST_REST_S)

        return await self._in_worker(work_and_count)

    async def _in_worker(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)


def _cpu_s() -> float:
    """The processor time so far, with that of the processes that copied the database."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _render(page: Page, *, is_update: bool) -> web.Response:
    return _response(*page.render(_version(page), is_update=is_update), "text/html")


def _version(page: Page) -> str:
    """The page's version, as an entity tag."""
    return f'"{hashlib.sha256(page.version().encode()).hexdigest()[:16]}"'


def _response(
    status: int, text: str | None = None, content_type: str = "text/plain", **headers: str
) -> web.Response:
    return web.Response(
        status=status, text=text, content_type=content_type, headers=_HEADERS | headers
    )
