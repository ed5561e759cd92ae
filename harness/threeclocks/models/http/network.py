"""The connections under the SDKs: each read tells its call when the bytes arrived."""

import asyncio
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohappyeyeballs
import anyio
import httpcore2
from anyio.abc import ByteStream
from anyio.streams.tls import TLSAttribute, TLSStream

from threeclocks.models.http.timestamped_reader import TimestampedReader
from threeclocks.spans.clock import now_ns

# Queued reads that a stream may take before it yields. More would let a backlog block the loop.
_READS_WITHOUT_PAUSE = 1


@dataclass
class Stamps:
    """The times of one call. The transport writes them, in the task that makes the call."""

    connecting_ns: int | None = None
    sent_ns: int | None = None
    arrived_ns: int = 0  # of the latest read


STAMPS: ContextVar[Stamps] = ContextVar("stamps")


class _Socket(ByteStream):
    """A TCP socket whose reads write their arrival time into the current call's stamps."""

    def __init__(self, raw: socket.socket) -> None:
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.raw, self._reader = raw, TimestampedReader(raw)
        self._reads = 0

    @property
    def has_read_ahead(self) -> bool:
        return bool(self._reader.waiting)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        self._reads = self._reads + 1 if self._reader.waiting else 0
        if self._reads > _READS_WITHOUT_PAUSE:
            self._reads = 0
            await asyncio.sleep(0)
        read = await self._reader.read()
        if not read.data:
            raise anyio.EndOfStream
        if stamps := STAMPS.get(None):
            stamps.arrived_ns = read.arrived_ns(max(stamps.arrived_ns, stamps.sent_ns or 0))
        return read.data

    async def send(self, item: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.raw, item)
        self._reader.poller.poll_if_due()

    async def send_eof(self) -> None:
        self.raw.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        self._reader.close()

    def is_readable(self) -> bool:
        if self.raw.fileno() >= 0 and not self._reader.waiting:
            self._reader.fill()
        return bool(self._reader.waiting)


class _Stream(httpcore2.AsyncNetworkStream):
    """A `_Socket`, with or without TLS over it, as httpcore expects a connection."""

    def __init__(self, stream: ByteStream, plain: _Socket) -> None:
        self._stream, self._plain = stream, plain

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:  # this runs for each token, so it avoids the cost of `_translate_errors`
            if self._stream is self._plain and self._plain.has_read_ahead:
                return await self._plain.receive(max_bytes)  # which needs no timer
            async with asyncio.timeout(timeout):
                return await self._stream.receive(max_bytes)
        except anyio.EndOfStream:
            return b""
        except (OSError, anyio.BrokenResourceError):
            with _translate_errors(httpcore2.ReadError, httpcore2.ReadTimeout):
                raise

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        with _translate_errors(httpcore2.WriteError, httpcore2.WriteTimeout):
            async with asyncio.timeout(timeout):
                if buffer:
                    await self._stream.send(buffer)

    async def aclose(self) -> None:
        await self._plain.aclose()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            with _translate_errors(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                async with asyncio.timeout(timeout):
                    tls = await TLSStream.wrap(
                        self._stream,
                        server_side=False,
                        hostname=server_hostname,
                        ssl_context=ssl_context,
                        standard_compatible=False,
                    )
        except BaseException:
            await self.aclose()
            raise
        return _Stream(tls, self._plain)

    def get_extra_info(self, info: str) -> Any:
        if info == "ssl_object":
            return self._stream.extra(TLSAttribute.ssl_object, None)
        return self._plain.is_readable() if info == "is_readable" else None


class StampingBackend(httpcore2.AsyncNetworkBackend):
    """Opens connections for httpcore, and stamps the time at which a call began to connect."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        if (stamps := STAMPS.get(None)) and stamps.connecting_ns is None:
            stamps.connecting_ns = now_ns()
        with _translate_errors(httpcore2.ConnectError, httpcore2.ConnectTimeout):
            async with asyncio.timeout(timeout):
                addresses = await _addresses(host, port)
                raw = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
            plain = _Socket(raw)
        return _Stream(plain, plain)


async def _addresses(host: str, port: int) -> list[Any]:
    try:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)


@contextmanager
def _translate_errors(broken: type[Exception], timed_out: type[Exception]) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise timed_out("timed out") from error
    except (OSError, anyio.BrokenResourceError, anyio.EndOfStream) as error:
        raise broken(str(error) or "the connection was closed") from error
