"""One model at one address, and one timed call to it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import anyio.lowlevel
import httpcore2
import httpx2

from threeclocks.models import failures
from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.failures import Failure
from threeclocks.models.http.network import STAMPS, Stamps
from threeclocks.models.http.sdk import Sdk, open_sdk
from threeclocks.models.http.transport import NETWORK_ERRORS, Transport
from threeclocks.models.keys import Credentials, Secrets
from threeclocks.models.stream import ReplyStream
from threeclocks.spans.names import SIMULATED_HEADER
from threeclocks.spans.tracer import new_span_id
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json

_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
_CONNECT_SECONDS = 30
_LOOK_UP_SECONDS = 10
_REFUSAL_BYTES = 1 << 16
_DRAIN_SECONDS = 0.1  # for the response's end, after its last event, to keep the connection


@dataclass
class Call:
    """One HTTP request. It is filled in as it goes, so a cancelled call still has its figures."""

    stream: ReplyStream
    request_bytes: int = 0
    least_usd: float = 0  # the least that a budget is charged, if its usage never arrives
    priced_as: Model | None = None
    span_id: int = field(default_factory=new_span_id)
    stamps: Stamps = field(default_factory=Stamps)
    status: int | None = None
    request_id: str | None = None
    simulated: bool = False
    failure: Failure | None = None
    cancelled: bool = False
    failed_request: Json | httpx2.Request | None = None  # kept only if it failed, to send again

    @property
    def ok(self) -> bool:
        return self.failure is None and not self.cancelled

    @property
    def refused(self) -> bool:
        """Whether it was never sent, or was refused before it streamed, and so cost nothing."""
        return self.stamps.sent_ns is None or (self.status or 200) >= 300

    def again(self) -> "Call":
        """A new call, for sending `failed_request` once more."""
        is_external = isinstance(self.failed_request, httpx2.Request)
        stream = ReplyStream(self.stream.dialect, may_be_whole=is_external)
        return Call(stream, self.request_bytes, self.least_usd)


class Receiver(Protocol):
    """The client to which the proxy relays a response."""

    async def begin(self, response: httpx2.Response) -> None: ...

    async def write(self, chunk: bytes) -> None: ...


class Endpoint:
    """A model's address, credentials and connections, shared by all its conversations.

    Raises BadInput, before any call, for a key, a CA or a package that is missing.
    """

    def __init__(self, model: Model, secrets: Secrets, stall_seconds: float) -> None:
        self.model = model
        self.dialect = DIALECTS[model.api]
        self.credentials = Credentials(model, secrets)
        self.has_answered = False  # so its address, key and settings are right
        self.answered_ns = 0  # when the latest request that it answered was sent
        self.last_cost_usd = 0.0  # of the latest call whose cost is known
        self._stall_seconds = stall_seconds
        self._next_call_at = 0.0
        self._transport = Transport(model)
        self._http = httpx2.AsyncClient(
            transport=self._transport,
            timeout=httpx2.Timeout(stall_seconds, connect=_CONNECT_SECONDS),
            follow_redirects=False,  # they would carry a gateway's key to another host
            trust_env=False,
        )
        self._sdks: dict[str | None, Sdk] = {}

    async def __aenter__(self) -> Self:
        await self.credentials.renew()
        self._sdk()
        # This imports anyio's back end, which the first timed call would otherwise have to do.
        await anyio.lowlevel.checkpoint()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._http.aclose()

    def reserve_call(self) -> float:
        """Reserves the next call under `requests_per_minute`. Returns how many seconds to wait."""
        if not (rate := self.model.table.requests_per_minute):
            return 0
        now = time.monotonic()
        call_at = max(now, self._next_call_at)
        self._next_call_at = call_at + 60 * self.model.callers / rate
        return call_at - now

    def new_call(self) -> Call:
        return Call(ReplyStream(self.dialect), least_usd=self.last_cost_usd)

    async def send(self, body: Json, call: Call) -> None:
        """Sends one request, and reads its reply into `call`. A failure is recorded, not raised."""
        sdk, broken = self._sdk(), None
        token = STAMPS.set(call.stamps)
        try:
            async with sdk.stream(body) as response:
                self._note_response(call, response)
                await _read(response, call)
        except sdk.status_error as error:
            self._note_response(call, error.response)
            text = error.response.text if error.response.is_stream_consumed else ""
            broken = failures.refusal(error.status_code, error.response.headers, text)
        except (sdk.connection_error, *NETWORK_ERRORS) as error:
            broken = self._network_failure(call, error)
        except sdk.frame_errors:
            broken = Failure("not_a_stream", "the response is not in AWS's event frames")
        except asyncio.CancelledError:
            call.cancelled = True
            raise
        finally:
            STAMPS.reset(token)
            self._finish_call(call, broken, body)

    def _finish_call(
        self, call: Call, broken: Failure | None, request: Json | httpx2.Request
    ) -> None:
        failure = call.stream.finish(call.stamps.arrived_ns, broken)
        call.failure = None if call.cancelled else failure
        if call.failure:
            call.failed_request = request
        if call.ok:
            self.has_answered = True
            self.answered_ns = max(self.answered_ns, call.stamps.sent_ns or 0)

    @asynccontextmanager
    async def opened(self, request: httpx2.Request) -> AsyncIterator[httpx2.Response]:
        """Sends an external agent's request as it is. Raises NETWORK_ERRORS."""
        own_timeouts = request.extensions.get("timeout", {})
        request.extensions["timeout"] = self._http.timeout.as_dict() | own_timeouts
        async with aclosing(await self._transport.handle_async_request(request)) as response:
            yield response

    async def relay(
        self, request: httpx2.Request, call: Call, receiver: Receiver, ended: Callable[[], None]
    ) -> str | None:
        """Passes each chunk on, and then parses it. Returns how the connection broke, if it did.

        `ended` is called with the reply's last event, since the next request may follow at once.
        """
        token = STAMPS.set(call.stamps)
        refusal = b""
        finished = False

        def finish(broken: Failure | None = None) -> None:
            nonlocal finished
            if not finished:
                finished = True
                self._finish_call(call, broken, request)
                ended()

        try:
            async with self.opened(request) as response:
                self._note_response(call, response)
                await receiver.begin(response)
                async for chunk in response.aiter_bytes():
                    await receiver.write(chunk)
                    if call.refused:
                        refusal += chunk[: _REFUSAL_BYTES - len(refusal)]
                    elif not finished:
                        call.stream.feed(call.stamps.arrived_ns, chunk)
                        if call.stream.reply.closed:
                            finish()
            if call.refused:
                text = refusal.decode(errors="replace")
                finish(failures.refusal(response.status_code, response.headers, text))
            else:
                finish()
            return None
        except NETWORK_ERRORS as error:
            broken = self._network_failure(call, error)
            finish(broken)
            return broken.summary
        finally:
            STAMPS.reset(token)
            call.cancelled = not (finished or call.stream.reply.complete)
            finish()

    async def look_up(
        self,
        url: str,
        http: httpx2.AsyncClient | None = None,
        *,
        query: Json | None = None,
        body: Json | None = None,
    ) -> httpx2.Response:
        """A GET, or with `body` a POST, that costs nothing. Raises NETWORK_ERRORS.

        Credentials are sent only to the model's own origin.
        """
        timeout = http.timeout if http else _LOOK_UP_SECONDS
        http = http or self._http
        if _origin(url) != _origin(self.model.base_url or ""):
            return await http.get(url, timeout=timeout)
        headers = httpx2.Headers(
            {"anthropic-version": "2023-06-01"} if self.model.api == "anthropic" else {}
        )
        if key := self.credentials.key:
            headers["authorization"] = f"Bearer {key}"
        headers.update(self.credentials.headers)
        params = {**self.model.table.query, **(query or {})}
        method = "GET" if body is None else "POST"
        return await http.request(
            method, url, headers=headers, params=params, json=body, timeout=timeout
        )

    def _sdk(self) -> Sdk:
        """The SDK client for the current key."""
        key = self.credentials.key
        if key not in self._sdks:
            self._sdks = {key: open_sdk(self.model, key, self.credentials.headers, self._http)}
        return self._sdks[key]

    def _note_response(self, call: Call, response: httpx2.Response) -> None:
        call.status = response.status_code
        call.simulated = SIMULATED_HEADER in response.headers
        call.request_id = next(filter(None, map(response.headers.get, _REQUEST_ID_HEADERS)), None)

    def _network_failure(self, call: Call, error: BaseException) -> Failure:
        # The SDKs wrap the transport's errors in their own.
        cause = error if isinstance(error, NETWORK_ERRORS) else error.__cause__ or error
        if call.stamps.sent_ns is None:
            return Failure("connect", f"no connection ({cause})")
        if isinstance(cause, httpcore2.TimeoutException):
            return Failure("stalled", f"no data for {self._stall_seconds:g} s")
        return Failure("cut", "the connection was lost before the reply ended")


def _origin(url: str) -> tuple[str, str, int | None]:
    parts = httpx2.URL(url)
    return parts.scheme, parts.host, parts.port


async def _read(response: httpx2.Response, call: Call) -> None:
    chunks: Any = response.aiter_bytes()
    async for chunk in chunks:
        call.stream.feed(call.stamps.arrived_ns, chunk)
        if call.stream.over:
            break
    if call.stream.reply.closed:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for chunk in chunks:
                    call.stream.feed(call.stamps.arrived_ns, chunk)
    await chunks.aclose()
