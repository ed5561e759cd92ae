"""The proxy's response to one request."""

import re
from collections.abc import Callable
from contextlib import suppress

import httpx2
from aiohttp import web

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.http.transport import NETWORK_ERRORS
from threeclocks.models.stream import MAX_REPLY_BYTES
from threeclocks.servers.proxy.routes import NOT_PASSED_ON

# The sign of an error event. A model's words never match: their quotes and newlines are escaped.
_ERROR = re.compile(rb'"error"|^event: ?error', re.MULTILINE)
_BLANK_LINES = (b"\n\n", b"\r\r", b"\n\r\n")
_KEEP_ALIVE = re.compile(rb"(?:\s|:[^\r\n]*[\r\n])*")


class Relay:
    """Passes an endpoint's response on to the agent, as it arrives.

    `scrub` is given if the request carried our keys, and takes them out of what an error echoes.
    """

    def __init__(self, request: web.BaseRequest, scrub: Callable[[str], str] | None) -> None:
        self._request = request
        self._scrub = scrub or (lambda text: text)
        self._has_keys = scrub is not None
        self._held_back = bytearray()  # an event, or a reply in one piece
        self._response: web.StreamResponse | None = None
        self._refusal: bytearray | None = None
        self.broken: str | None = None  # how the connection to the endpoint broke

    async def begin(self, response: httpx2.Response) -> None:
        headers = [
            (name, self._scrub(value))
            for name, value in response.headers.multi_items()
            if name not in NOT_PASSED_ON and name != "content-encoding"
        ]
        self._response = web.StreamResponse(status=response.status_code, headers=headers)
        if response.status_code >= 300:
            self._refusal = bytearray()
        else:
            with suppress(ConnectionError):
                await self._response.prepare(self._request)

    async def write(self, chunk: bytes) -> None:
        if self._refusal is not None:
            self._refusal += chunk[: MAX_REPLY_BYTES - len(self._refusal)]
        elif self._has_keys:
            await self._pass_on(self._whole_events(chunk))
        else:
            await self._pass_on(chunk)

    def _whole_events(self, chunk: bytes) -> bytes:
        """The events that `chunk` completes.

        The rest is held back, since a key in it may be cut in two. No client acts on it sooner.
        """
        held = self._held_back
        searched = max(len(held) - 2, 0)
        held += chunk
        ends = [
            at + len(blank) for blank in _BLANK_LINES if (at := held.rfind(blank, searched)) >= 0
        ]
        end = max(ends, default=0)
        if len(held) > MAX_REPLY_BYTES or _KEEP_ALIVE.fullmatch(held, end):
            end = len(held)
        ready = bytes(held[:end])
        del held[:end]
        return ready

    async def _pass_on(self, data: bytes) -> None:
        assert self._response is not None
        if self._has_keys and _ERROR.search(data):
            data = self._scrubbed(data)
        if data:
            with suppress(ConnectionError):  # the agent has gone, and this task is cancelled next
                await self._response.write(data)

    def _scrubbed(self, data: bytes | bytearray) -> bytes:
        return self._scrub(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    async def untimed(self, endpoint: Endpoint, request: httpx2.Request) -> None:
        """Relays a request that is no model call, such as a count of tokens."""
        try:
            async with endpoint.opened(request) as response:
                await self.begin(response)
                async for chunk in response.aiter_bytes():
                    await self.write(chunk)
        except NETWORK_ERRORS as cause:
            self.broken = f"the endpoint does not answer ({type(cause).__name__})"

    async def finish(self) -> web.StreamResponse:
        """Sends what is left, and returns the response for the HTTP server to close."""
        if self._response is None:
            return error_response(502, self.broken or "the endpoint does not answer")
        if self._refusal is not None:
            body = self._scrubbed(self._refusal)
            return web.Response(
                status=self._response.status, headers=self._response.headers, body=body
            )
        if not self.broken:
            await self._pass_on(bytes(self._held_back))
        elif self._request.transport:
            self._request.transport.close()  # or a reply that was cut would look whole
        return self._response


def error_response(status: int, message: str) -> web.Response:
    """An error of the proxy's own, in a form that both providers' SDKs read."""
    kind = "api_error" if status >= 500 else "invalid_request_error"
    details = {"type": kind, "message": f"threeclocks proxy: {message}"}
    return web.json_response({"type": "error", "error": details}, status=status)
