"""Reading sockets ahead of their readers, so that each read keeps the time at which it arrived.

Linux stamps each packet as it comes in, but a read that takes several has only the last stamp.
Parsing a chunk costs far more than reading it, so all sockets are read between parses.
"""

import asyncio
import selectors
import socket
import struct
import sys
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from threeclocks.spans.clock import now_ns

_SO_TIMESTAMPNS = 35  # Linux; the socket module does not name it
_TIMESPEC = struct.Struct("@ll")
_READ_BYTES = 1 << 16
_MAX_WAITING = 256  # reads of one socket; past it the kernel holds them
_POLL_INTERVAL_NS = 1_000_000


class Read(NamedTuple):
    """The bytes of one `recv`, and when they arrived."""

    data: bytes  # empty at the end
    read_ns: int
    age_ns: int  # of its last packet, by the wall clock

    def arrived_ns(self, not_before_ns: int) -> int:
        """When the last packet arrived.

        The wall clock may have been set meanwhile, so an impossible age is ignored.
        """
        if 0 <= self.age_ns <= self.read_ns - not_before_ns + 10**6:
            return max(self.read_ns - self.age_ns, not_before_ns)
        return max(self.read_ns, not_before_ns)


class _Poller:
    """Reads every ready socket of one event loop. The loop watches them as one descriptor."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._selector = loop, selectors.DefaultSelector()
        self._fd: int = self._selector.fileno()  # type: ignore[attr-defined,unused-ignore]
        self._last_ns = 0
        self.readers = 0
        loop.add_reader(self._fd, self._poll)

    def watch(self, reader: "TimestampedReader") -> None:
        self._selector.register(reader.raw, selectors.EVENT_READ, reader)

    def unwatch(self, reader: "TimestampedReader") -> None:
        self._selector.unregister(reader.raw)

    def poll_if_due(self) -> None:
        if now_ns() - self._last_ns > _POLL_INTERVAL_NS:
            self._poll()

    def _poll(self) -> None:
        self._last_ns = now_ns()
        for key, _ in self._selector.select(0):
            key.data.fill()

    def release(self) -> None:
        """Counts one reader less, and closes the poller after the last."""
        self.readers -= 1
        if not self.readers:
            del _POLLERS[self._loop]
            self._loop.remove_reader(self._fd)
            self._selector.close()


_POLLERS: dict[asyncio.AbstractEventLoop, _Poller] = {}


def read_ahead() -> None:
    """Reads the sockets that have data. Call it between slow steps that do not await.

    A stream's first token is dated right only if it is read before its second arrives.
    """
    if poller := _POLLERS.get(asyncio.get_running_loop()):
        poller.poll_if_due()


class TimestampedReader:
    """A socket's queue of reads, which is filled as soon as data arrives."""

    def __init__(self, raw: socket.socket) -> None:
        if sys.platform == "linux":
            with suppress(OSError):
                raw.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self.raw, self._loop = raw, asyncio.get_running_loop()
        if self._loop not in _POLLERS:
            _POLLERS[self._loop] = _Poller(self._loop)
        self.poller = _POLLERS[self._loop]
        self.poller.readers += 1
        self.waiting: deque[Read | OSError] = deque()
        self._data_arrived: asyncio.Future[None] | None = None
        self._watched = self._ended = False
        self._watch(True)

    async def read(self) -> Read:
        """The oldest read in the queue. Raises OSError."""
        if not self.waiting:
            self._watch(not self._ended)
            self._data_arrived = self._loop.create_future()
            await self._data_arrived
        self.poller.poll_if_due()
        # The end of the stream, or its error, stays in the queue for every later read.
        read = self.waiting[0] if self._ended and len(self.waiting) == 1 else self.waiting.popleft()
        if isinstance(read, OSError):
            raise read
        return read

    def fill(self) -> None:
        """Adds one read to the queue, if the socket has data."""
        try:
            data, ancillary, _, _ = self.raw.recvmsg(_READ_BYTES, 64)
        except BlockingIOError:
            return
        except OSError as error:
            self._add(error, last=True)
            return
        read_ns, wall_ns, age_ns = now_ns(), time.time_ns(), 0
        for level, kind, stamp in ancillary:
            if (level, kind, len(stamp)) == (socket.SOL_SOCKET, _SO_TIMESTAMPNS, _TIMESPEC.size):
                whole_seconds, nanoseconds = _TIMESPEC.unpack(stamp)
                age_ns = wall_ns - (whole_seconds * 10**9 + nanoseconds)
        self._add(Read(data, read_ns, age_ns), last=not data)

    def _add(self, read: Read | OSError, *, last: bool) -> None:
        self.waiting.append(read)
        self._ended = last
        if last or len(self.waiting) >= _MAX_WAITING:
            self._watch(False)
        if self._data_arrived and not self._data_arrived.done():
            self._data_arrived.set_result(None)

    def _watch(self, wanted: bool) -> None:
        if wanted == self._watched:
            return
        if wanted:
            self.poller.watch(self)
        else:
            self.poller.unwatch(self)
        self._watched = wanted

    def close(self) -> None:
        if self.raw.fileno() >= 0:
            if not self._ended:
                self._add(Read(b"", now_ns(), 0), last=True)
            self.poller.release()
            self.raw.close()
