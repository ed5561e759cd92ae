"""Progress on stderr while files are read."""

import sys
import time
from typing import Self

_QUIET_S = 1.0  # a quicker read shows nothing
_EVERY_S = 5.0
_ON_A_TERMINAL_EVERY_S = 0.2


class ReadingProgress:
    """Says how much has been read: on one line of a terminal, and elsewhere every few seconds."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._is_terminal = sys.stderr.isatty()
        self._next_at = time.monotonic() + _QUIET_S
        self._has_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._has_line:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def read(self, done_bytes: int, total_bytes: int) -> None:
        self.say(f"read {done_bytes / 1e6:,.0f} of {total_bytes / 1e6:,.0f} MB")

    def say(self, status: str) -> None:
        if not self._shown or time.monotonic() < self._next_at:
            return
        if self._is_terminal:
            self._next_at = time.monotonic() + _ON_A_TERMINAL_EVERY_S
            self._has_line = True
            print(f"\r\x1b[K{status}", end="", file=sys.stderr, flush=True)
        else:
            self._next_at = time.monotonic() + _EVERY_S
            print(status, file=sys.stderr, flush=True)
