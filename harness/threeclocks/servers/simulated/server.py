"""The HTTP server that streams a simulated model's answers at its pace."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager

from aiohttp import web

from threeclocks.errors import BadInput
from threeclocks.servers.simulated import (
    anthropic_messages,
    openai_chat,
    openai_responses,
    recorded,
)
from threeclocks.servers.simulated.faults import ERRORS, faulty_events
from threeclocks.servers.simulated.model import SimulatedModel
from threeclocks.servers.simulated.wire import (
    DueEvent,
    RequestRefused,
    ServerDialect,
    SimulatedAnswer,
    TimedEvent,
)
from threeclocks.spans.names import SIMULATED_HEADER
from threeclocks.spec.arm import Simulation
from threeclocks.spec.providers import Json

_DIALECTS: dict[str, ServerDialect] = {
    "messages": anthropic_messages,
    "chat/completions": openai_chat,
    "responses": openai_responses,
}
_SIMULATED_HEADERS = {SIMULATED_HEADER: "true"}


@asynccontextmanager
async def serve(models: Mapping[str, SimulatedModel], port: int = 0) -> AsyncIterator[str]:
    """Serves each model under its path ("" or "/NAME") on loopback. Yields the server's URL."""
    slots = {
        path: asyncio.Semaphore(model.simulation.slots or sys.maxsize)
        for path, model in models.items()
    }

    async def handle(request: web.Request) -> web.StreamResponse:
        dialect = _DIALECTS[request.match_info["api"]]
        path = request.path.rpartition("/v1/")[0]
        return await _answer(request, models[path], dialect, slots[path])

    async def list_models(request: web.Request) -> web.Response:
        listed = [{"id": "simulated", "object": "model", "owned_by": "threeclocks"}]
        return web.json_response({"object": "list", "data": listed}, headers=_SIMULATED_HEADERS)

    app = web.Application(client_max_size=256 * 2**20)
    for path in models:
        app.router.add_post(f"{path}/v1/{{api:{'|'.join(_DIALECTS)}}}", handle)
        app.router.add_get(f"{path}/v1/models", list_models)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        except (OSError, OverflowError):
            raise BadInput(f"--port: {port} cannot be opened. Choose another, or 0.") from None
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _answer(
    request: web.Request, model: SimulatedModel, dialect: ServerDialect, slots: asyncio.Semaphore
) -> web.StreamResponse:
    try:
        data = await request.read()
        began = asyncio.get_running_loop().time()  # clock 1 starts with the body, not the headers
        body = json.loads(data)
        replayed = recorded.pop_recorded_reply(body)
        # A replay has the recorded model's name and none of its settings, so no family's rules.
        prompt = dialect.parse_prompt({**body, "model": ""} if replayed else body)
        fault = model.faults.next(prompt)
        if fault in ERRORS:
            status, code, message = ERRORS[fault]
            return _error_response(dialect, status, message, code)
        if replayed:
            answer = replayed.answer(body["model"])
        else:
            answer = model.answer(body["model"], prompt, fault)
    except RequestRefused as error:
        return _error_response(dialect, 400, str(error), error.code)
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        return _error_response(dialect, 400, f"Malformed request: {error!r}")
    if replayed and replayed.status != 200:
        await _sleep_until(began + replayed.wait_s)
        refusal = _error_response(dialect, replayed.status, replayed.text)
        refusal.headers.update(replayed.headers())
        return refusal
    events = dialect.events(body, prompt, answer)
    if fault and body.get("stream"):
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        events = faulty_events(events, fault, key.removeprefix("Bearer "))
    timed = replayed.timed(answer, events) if replayed else _timed(events, answer, model.simulation)
    headers = {"x-request-id": f"req_{answer.id}", **_SIMULATED_HEADERS}
    if not body.get("stream"):
        all_timed = list(timed)
        duration_s, _ = all_timed[-1]
        async with _decoding_slot(slots, began) as began:
            await _sleep_until(began + duration_s)
        json_events = [event for _, event in all_timed if isinstance(event, dict)]
        return web.json_response(dialect.unstreamed(json_events, prompt, answer), headers=headers)
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
    try:
        await response.prepare(request)
        async with _decoding_slot(slots, began) as began:
            async for data in _paced(timed, began):
                await response.write(data)
        await response.write_eof()
    except ConnectionError:
        pass  # the client has gone
    return response


def _error_response(
    dialect: ServerDialect, status: int, message: str, code: str | None = None
) -> web.Response:
    body = dialect.error(status, message, code)
    return web.json_response(body, status=status, headers=_SIMULATED_HEADERS)


@asynccontextmanager
async def _decoding_slot(slots: asyncio.Semaphore, asked_at: float) -> AsyncIterator[float]:
    """Waits until the model is free for one more reply. Yields the time from which to pace it."""
    queued = slots.locked()
    async with slots:
        yield asyncio.get_running_loop().time() if queued else asked_at


def _timed(
    events: Iterator[DueEvent], answer: SimulatedAnswer, pace: Simulation
) -> Iterator[TimedEvent]:
    wait_s = pace.ttft
    if pace.input_tokens_per_s:
        wait_s += (answer.input_tokens - answer.cache_read_tokens) / pace.input_tokens_per_s
    for number, event in events:
        yield 0 if number is None else wait_s + number / pace.tokens_per_s, event


async def _paced(events: Iterator[TimedEvent], began: float) -> AsyncIterator[bytes]:
    """The events' bytes, each when it is due. Times count from `began`, so delays do not add up."""
    now = asyncio.get_running_loop().time
    ready: list[bytes] = []
    for after_s, event in events:
        data = _encoded(event)
        due = began + after_s
        if due > now():
            if ready:
                yield b"".join(ready)
                ready.clear()
            await _sleep_until(due)
        ready.append(data)
    yield b"".join(ready)


def _encoded(event: Json | str | bytes) -> bytes:
    if isinstance(event, bytes):
        return event
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


async def _sleep_until(due: float) -> None:
    # The kernel may lengthen a sleep by 0.1%, so a long one is split in two.
    now = asyncio.get_running_loop().time
    if due - now() > 0.1:
        await asyncio.sleep((due - now()) * 0.99)
    await asyncio.sleep(due - now())
