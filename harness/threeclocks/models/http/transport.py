"""The HTTP transport under both SDKs: stamped sockets, the user's proxy and CA, and no queue."""

import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore2
import httpx2

from threeclocks.errors import BadInput
from threeclocks.models.http.network import STAMPS, StampingBackend
from threeclocks.models.http.timestamped_reader import read_ahead
from threeclocks.spans.clock import now_ns
from threeclocks.spec.model import Model

# Long enough to outlast a tool call, so that no handshake falls into the next wait.
_KEEP_IDLE_S = 300
NETWORK_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.TimeoutException,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpx2.HTTPError,
)


class Transport(httpx2.AsyncBaseTransport):
    """Gives each request the connection that was used last, or a new one.

    Each connection is in a pool of its own. One shared pool would look at every connection for
    each request, which costs milliseconds with many streams.
    """

    def __init__(self, model: Model) -> None:
        url = model.base_url or "https://"
        proxy = _proxy_url(url, model.where)
        secure = any(address.startswith("https") for address in (url, proxy or ""))
        self._tls = _ssl_context(model) if secure or model.ca_bundle else None
        self._proxy = _proxy(proxy, self._tls) if proxy else None
        self._idle: list[httpcore2.AsyncConnectionPool] = []
        self._all: list[httpcore2.AsyncConnectionPool] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        read_ahead()  # the SDK takes milliseconds to build a request
        pool = self._idle.pop() if self._idle else self._new_pool()
        url = request.url
        assert isinstance(request.stream, httpx2.AsyncByteStream)
        try:
            response = await pool.handle_async_request(
                httpcore2.Request(
                    request.method,
                    httpcore2.URL(
                        scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
                    ),
                    headers=request.headers.raw,
                    content=request.stream,
                    extensions={**request.extensions, "trace": _stamp_the_send},
                )
            )
        except BaseException:
            self._idle.append(pool)
            raise
        body = _Body(response, lambda: self._idle.append(pool))
        return httpx2.Response(
            response.status, headers=response.headers, stream=body, extensions=response.extensions
        )

    def _new_pool(self) -> httpcore2.AsyncConnectionPool:
        pool = httpcore2.AsyncConnectionPool(
            ssl_context=self._tls,
            proxy=self._proxy,
            keepalive_expiry=_KEEP_IDLE_S,
            network_backend=StampingBackend(),
        )
        self._all.append(pool)
        return pool

    async def aclose(self) -> None:
        for pool in self._all:
            await pool.aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpcore2.Response, release: Callable[[], None]) -> None:
        self._response = response
        self._release: Callable[[], None] | None = release

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.aiter_stream()

    async def aclose(self) -> None:
        if release := self._release:
            self._release = None
            await self._response.aclose()
            release()


async def _stamp_the_send(event: str, info: dict[str, Any]) -> None:
    sending = event.endswith("send_request_body.started") and info["request"].method != b"CONNECT"
    if sending and (stamps := STAMPS.get(None)):
        stamps.sent_ns = now_ns()


def _ssl_context(model: Model) -> ssl.SSLContext:
    if model.ca_bundle is None:
        return httpx2.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=model.ca_bundle)
    except OSError as error:
        problem = "holds no certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
        raise BadInput(
            f"{model.where}.ca_bundle: {model.ca_bundle} {problem}. Name a PEM file."
        ) from None


def _proxy_url(url: str, where: str) -> str | None:
    parts = urlsplit(url)
    if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1"):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or (parts.netloc and urllib.request.proxy_bypass(parts.netloc)):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise BadInput(f"{where}: the proxy is not an HTTP one. Set HTTPS_PROXY to one that is.")
    return proxy


def _proxy(url: str, tls: ssl.SSLContext | None) -> httpcore2.Proxy:
    parts = urlsplit(url)
    auth = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return httpcore2.Proxy(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        auth=auth,
        ssl_context=tls if parts.scheme == "https" else None,
    )
