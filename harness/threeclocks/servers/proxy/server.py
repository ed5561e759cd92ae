"""Passes an agent's requests on and their replies back, and times each call on the way."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

import httpx2
from aiohttp import web
from pydantic_core import from_json

from threeclocks.models.chat_span import cost_of, end_chat, note_chat, start_chat
from threeclocks.models.conversation import CallHooks, wait_until_allowed
from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.dialects.parsed_request import ParsedRequest
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.models.stream import MALFORMED, ReplyStream
from threeclocks.servers.proxy.relay import Relay, error_response
from threeclocks.servers.proxy.routes import CALLS, CREDENTIALS, NotServed, Route, priced_as
from threeclocks.servers.proxy.timeline import AgentTimeline, Thread
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import SIDE_AGENT
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.providers import Api

MAX_REQUEST_BYTES = 128 << 20
_MOST_REFUSALS_KEPT = 5


class CallRules(Protocol):
    """Checks around each call. Each returns the reason to end the agent's work, if there is one."""

    def before_call(self, thread: Thread) -> Exception | None: ...

    def after_call(self, thread: Thread, endpoint: Endpoint, call: Call) -> Exception | None: ...


class Proxy:
    """The HTTP server between an external agent and its endpoints.

    `routes` has a `Route` for each first segment of a path, and `protocol` serves one connection.
    `fatal_error` gets the first reason for which the agent must be ended.
    """

    def __init__(
        self,
        routes: Mapping[str, Route],
        timeline: AgentTimeline,
        hooks: CallHooks,
        rules: CallRules,
        secrets: Secrets,
    ) -> None:
        self._routes, self._timeline, self._secrets = routes, timeline, secrets
        self._hooks, self._rules = hooks, rules
        self._handling: set[asyncio.Task[object]] = set()
        self.protocol: Callable[[], asyncio.Protocol] = web.Server(
            self._handle,
            access_log=None,
            handler_cancellation=True,
            auto_decompress=False,
            max_field_size=1 << 16,
        )
        self.calls = 0
        self.not_served: list[str] = []
        self.fatal_error = asyncio.Future[Exception]()

    async def close(self) -> None:
        """Ends the calls in flight, whose spans are written as they end."""
        for task in self._handling:
            task.cancel()
        if self._handling:
            await asyncio.wait(self._handling)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._handling.add(task)
        try:
            return await self._answer(request)
        except NotServed as refusal:
            if str(refusal) not in self.not_served and len(self.not_served) < _MOST_REFUSALS_KEPT:
                self.not_served.append(str(refusal)[:200])
            return error_response(404, str(refusal))
        except Exception as error:
            self._fail(error)
            if request.writer.output_size and request.transport:
                request.transport.close()
            return error_response(400, "the trial is over")
        finally:
            self._handling.discard(task)

    def _fail(self, error: Exception) -> None:
        if not self.fatal_error.done():
            self.fatal_error.set_result(error)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        at_ns = now_ns()
        route_name, _, rest = request.raw_path.removeprefix("/").partition("/")
        if (route := self._routes.get(route_name)) is None:
            raise NotServed(f"{request.method} {request.rel_url.raw_path} is outside the base URL")
        if "upgrade" in request.headers.get("connection", "").lower() and request.method == "GET":
            # Clients then fall back on HTTP.
            return error_response(426, "WebSockets are not served")
        raw_path = f"/{rest}"
        path = raw_path.partition("?")[0]
        api = CALLS.get(path) if request.method == "POST" else None
        body = await _read_body(request)
        if body is None:
            return error_response(413, f"a request may have up to {MAX_REQUEST_BYTES >> 20} MiB")
        parsed = _parse(body, api or "anthropic")
        endpoint = route.endpoint(request.method, path, parsed, request.headers)
        if not route.adds_keys:  # the agent's own keys must stay out of the spans too
            for name in CREDENTIALS:
                self._secrets.add(request.headers.get(name, ""))

        def upstream() -> httpx2.Request:
            return route.request(endpoint, request.method, raw_path, request.headers, body)

        relay = Relay(request, self._secrets.scrub if route.adds_keys else None)
        if api:
            await self._timed_call(endpoint, api, parsed, at_ns, upstream, relay)
        else:
            await relay.untimed(endpoint, upstream())
        return await relay.finish()

    async def _timed_call(
        self,
        endpoint: Endpoint,
        api: Api,
        parsed: ParsedRequest,
        at_ns: int,
        upstream: Callable[[], httpx2.Request],
        relay: Relay,
    ) -> None:
        """Relays one model call, and hands its span to the timeline as the reply ends."""
        timeline, hooks = self._timeline, self._hooks
        model = priced_as(endpoint.model, parsed)
        thread = timeline.begin(parsed, at_ns)
        try:
            if error := self._rules.before_call(thread):
                raise error
            is_side_call = thread.agent == SIDE_AGENT
            if await wait_until_allowed(
                endpoint, hooks, timeline.span_of(thread), background=is_side_call
            ):
                at_ns = now_ns()
            seq = await hooks.next_call()
            request = upstream()
            stream = ReplyStream(DIALECTS[api], may_be_whole=True)
            call = Call(stream, len(request.content), endpoint.last_cost_usd)
            await note_chat(timeline.span_of(thread), model, seq, at_ns, call)
        except BaseException:
            thread.busy = False
            raise
        self.calls += 1

        def ended() -> None:
            end_ns = now_ns()

            def write(parent: ActiveSpan, attributes: Attributes) -> None:
                chat = start_chat(parent, model, seq, at_ns, call.span_id)
                chat.set(attributes)
                end_chat(chat, model, call, end_ns)

            timeline.end(thread, call, write, end_ns)
            hooks.called(endpoint, call, cost_of(model, call))
            if error := self._rules.after_call(thread, endpoint, call):
                self._fail(error)

        if not parsed.streamed:  # it is silent until it is done, so silence is no stall
            request.extensions["timeout"] = {"read": None}
        relay.broken = await endpoint.relay(request, call, relay, ended)


async def _read_body(request: web.BaseRequest) -> bytes | None:
    """The request's body, or None if it is too large."""
    if request.headers.get("expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks = []
    async for chunk in request.content.iter_any():
        chunks.append(chunk)
        if request.content.total_bytes > MAX_REQUEST_BYTES:
            return None
    return b"".join(chunks)


def _parse(body: bytes, api: Api) -> ParsedRequest:
    """What can be read of a request. Refusing a malformed one is the provider's job."""
    # pydantic's parser is quicker, but refuses the lone surrogates that JavaScript may write.
    for parse_json in (from_json, json.loads):
        with suppress(*MALFORMED):
            fields = parse_json(body)
            with suppress(*MALFORMED):
                return DIALECTS[api].parse_request(fields)
            # Its messages are malformed, but its model still decides its endpoint and its price.
            return ParsedRequest.of(fields | {"tools": ()}, ())
    return ParsedRequest()
