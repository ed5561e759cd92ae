"""Progress on stderr while files are read."""

import sys
import time

_QUIET_S = 1.0  # a quicker read shows nothing
_EVERY_S = {True: 0.2, False: 5.0}  # on a terminal, and elsewhere


class ReadingProgress:
    """Says how much has been read: on one line of a terminal, and elsewhere every few seconds."""

    def __init__(self, shown: bool) -> None:
        self._shown, self._is_live = shown, sys.stderr.isatty()
        self._next_at = time.monotonic() + _QUIET_S
        self._has_line = False

    def __enter__(self) -> "ReadingProgress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._has_line:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def read(self, done_bytes: int, total_bytes: int) -> None:
        self.say(f"read {done_bytes / 1e6:,.0f} of {total_bytes / 1e6:,.0f} MB")

    def say(self, status: str) -> None:
        if not self._shown or time.monotonic() < self._next_at:
            return
        self._next_at = time.monotonic() + _EVERY_S[self._is_live]
        self._has_line = self._is_live
        line = f"\r\x1b[K{status}" if self._is_live else f"{status}\n"
        print(line, end="", file=sys.stderr, flush=True)
