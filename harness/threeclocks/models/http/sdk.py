"""The providers' own SDKs, set up to send our request body and nothing from the environment.

An SDK takes a second or two to import, so only the one in use is imported.
"""

import importlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx2

from threeclocks.environment import hidden
from threeclocks.models.http import clouds
from threeclocks.models.http.encoding import encode
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json

_FAST_MODE_BETA = "fast-mode-2026-02-01"
_CLEARING_BETA = "context-management-2025-06-27"
_COMPACTION_BETA = "compact-2026-09-04"
_NO_KEY = "none"  # the SDKs demand one; its header is left out
# The SDKs would send the keys, ids and headers in these variables to any address.
_SDK_VARIABLES = ("ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_")

# Sends a request body, and gives the unread streaming response.
Send = Callable[[Json], AbstractAsyncContextManager[httpx2.Response]]


@dataclass(frozen=True)
class Sdk:
    """One SDK client's way to send a request, and the exceptions that it raises."""

    stream: Send
    status_error: type[Any]
    connection_error: type[Exception]
    frame_errors: tuple[type[Exception], ...] = ()  # where the SDK decodes the stream for us


def import_sdks(models: Iterable[Model]) -> None:
    """Imports the models' SDKs, for a caller that would otherwise be idle before `open_sdk`."""
    with hidden(*_SDK_VARIABLES):
        for model in models:
            importlib.import_module("anthropic" if model.api == "anthropic" else "openai")


def open_sdk(
    model: Model, key: str | None, headers: dict[str, str], http: httpx2.AsyncClient
) -> Sdk:
    """The SDK client for a model. It does not retry, and sends through `http`."""
    options: Json = {
        "max_retries": 0,
        "timeout": http.timeout,
        "http_client": http,
        "default_headers": headers,
        "default_query": model.table.query,
    }
    keyless = key is None and not model.provider.cloud
    omit_key = keyless and not any(name.lower() == "authorization" for name in headers)
    open_client = _anthropic if model.api == "anthropic" else _openai
    with hidden(*_SDK_VARIABLES):
        return open_client(model, key, options, omit_key)


def _anthropic(model: Model, key: str | None, options: Json, omit_key: bool) -> Sdk:
    import anthropic

    options |= {"base_url": model.base_url, "open_telemetry": False}
    client: Any
    frame_errors: tuple[type[Exception], ...] = ()
    if model.provider.cloud == "bedrock":
        client = clouds.bedrock(model, key, options)
        frame_errors = (clouds.bedrock_frame_error(model),)
    elif model.provider.cloud == "vertex":
        client = clouds.vertex(model, key, options)
    else:
        client = anthropic.AsyncAnthropic(api_key=key or _NO_KEY, **options)
    extra: Json = {"Authorization": anthropic.omit} if omit_key else {}
    if betas := _betas(model):
        given = [
            value
            for name, value in options["default_headers"].items()
            if name.lower() == "anthropic-beta"
        ]
        extra["anthropic-beta"] = ",".join([*given, *betas])
    fixed: Json = {"max_tokens": 1, "messages": [], "model": model.id, "stream": True}
    if model.provider.cloud:
        stream = _send_by_create(client.messages, fixed, extra)
    else:
        stream = _send_by_post(client, "/v1/messages", anthropic.AsyncStream, fixed, extra)
    return Sdk(stream, anthropic.APIStatusError, anthropic.APIConnectionError, frame_errors)


def _betas(model: Model) -> list[str]:
    """The betas of Anthropic's that the model's settings and tricks need."""
    betas = []
    if model.body.get("speed") == "fast":
        betas.append(_FAST_MODE_BETA)
    if model.clears_results:
        betas.append(_CLEARING_BETA)
    if model.compacts:
        betas.append(_COMPACTION_BETA)
    return betas


def _openai(model: Model, key: str | None, options: Json, omit_key: bool) -> Sdk:
    import openai

    client: Any
    if model.provider.cloud == "azure":
        client = clouds.azure(model, key, options)
    else:
        client = openai.AsyncOpenAI(api_key=key or _NO_KEY, base_url=model.base_url, **options)
    fixed: Json = {"model": model.id, "stream": True}
    extra: Json = {"Authorization": openai.omit} if omit_key else {}
    chat = model.api == "openai-chat"
    if chat:
        fixed["messages"] = []
    if model.provider.cloud:
        stream = _send_by_create(
            client.chat.completions if chat else client.responses, fixed, extra
        )
    else:
        path = "/chat/completions" if chat else "/responses"
        stream = _send_by_post(client, path, openai.AsyncStream, fixed, extra)
    return Sdk(stream, openai.APIStatusError, openai.APIConnectionError)


def _send_by_post(client: Any, path: str, stream_class: Any, fixed: Json, headers: Json) -> Send:
    """Sends our own bytes, since the SDK would encode the whole history again on each turn."""
    stream_options = {"cast_to": object, "stream": True, "stream_cls": stream_class[object]}

    @asynccontextmanager
    async def send(body: Json) -> AsyncIterator[httpx2.Response]:
        content = encode(fixed | body)
        stream = await client.post(
            path, content=content, options={"headers": headers}, **stream_options
        )
        response = stream.response
        # OpenAI's stream object is in a reference cycle, and would keep the request until the next
        # garbage collection. Each request holds the whole conversation.
        vars(stream).clear()
        async with aclosing(response):
            yield response

    return send


def _send_by_create(resource: Any, fixed: Json, headers: Json) -> Send:
    """Sends through `create`, for a cloud's client, which reads and rewrites the body."""
    create = resource.with_streaming_response.create

    @asynccontextmanager
    async def send(body: Json) -> AsyncIterator[httpx2.Response]:
        # The SDK would walk a typed parameter on each call, and leaves `extra_body` alone.
        async with create(**fixed, extra_body=body, extra_headers=headers) as response:
            yield response.http_response

    return send
