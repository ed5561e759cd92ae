"""A port on the sandbox's loopback, whose connections are carried over the channel.

Each frame names its connection, and one with an empty body ends it.
"""

from __future__ import annotations

import itertools
import selectors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from socket import socket as Socket

    from .frames import Head

_READ_BYTES = 1 << 18
_MAX_CONNECTIONS = 512


class Tunnel:
    """Listens on a free port, and relays each connection to and from the host."""

    def __init__(
        self, selector: selectors.BaseSelector, send_frame: Callable[[Head, bytes], None]
    ) -> None:
        import socket

        self._selector, self._send_frame = selector, send_frame
        self._numbers = itertools.count(1)
        self._open: dict[int, tuple[Socket, bytearray]] = {}
        self._ending: set[int] = set()
        self._listener = socket.socket()
        # Accepted connections inherit this option.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(_MAX_CONNECTIONS)
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def _accept(self) -> None:
        try:
            connection = self._listener.accept()[0]
        except OSError:
            return
        if len(self._open) >= _MAX_CONNECTIONS:
            connection.close()
            return
        self._add(connection)

    def new_connection(self) -> Socket:
        """One end of a connection that needs no port, for a command's standard input and output."""
        import socket

        ours, theirs = socket.socketpair()
        self._add(ours)
        return theirs

    def _add(self, connection: Socket) -> None:
        connection.setblocking(False)
        number = next(self._numbers)
        self._open[number] = (connection, bytearray())
        self._selector.register(connection, selectors.EVENT_READ, lambda: self._ready(number))
        self._send_frame({"opened": number}, b"")

    def _ready(self, number: int) -> None:
        if number not in self._open:
            return
        try:
            data = self._open[number][0].recv(_READ_BYTES)
        except BlockingIOError:
            self._flush(number)
            return
        except OSError:
            data = b""
        self._send_frame({"connection": number}, data)
        if not data:
            self._drop(number)

    def send(self, number: int, data: bytes) -> None:
        if number in self._open:
            self._open[number][1].extend(data)
            if not data:
                self._ending.add(number)
            self._flush(number)

    def _flush(self, number: int) -> None:
        connection, unsent = self._open[number]
        try:
            if unsent:
                del unsent[: connection.send(unsent)]
        except BlockingIOError:
            pass
        except OSError:
            unsent.clear()  # the next read tells the host
        if number in self._ending and not unsent:
            self._drop(number)
            return
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if unsent else 0)
        self._selector.modify(connection, events, self._selector.get_key(connection).data)

    def _drop(self, number: int) -> None:
        connection = self._open.pop(number)[0]
        self._ending.discard(number)
        self._selector.unregister(connection)
        connection.close()

    def close(self) -> None:
        for number in list(self._open):
            self._drop(number)
        self._selector.unregister(self._listener)
        self._listener.close()
