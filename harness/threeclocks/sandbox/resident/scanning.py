"""Listing the workspace, and finding what has changed in it without reading all of it."""

from __future__ import annotations

import os
import stat
import time

from . import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .overlay import Overlay

    Row = tuple[str, str, int, str | None]  # the fields of the host's `Entry`

_SECOND_NS = 10**9
_TICK_NS = 50 * 10**6  # file times come from a clock that lags by up to one scheduler tick


class Scanner:
    """Lists the workspace, and reads only what may have changed since this object was made.

    `overlay` may be given only if nothing has been written in the workspace yet.
    """

    def __init__(self, top: str, overlay: Overlay | None = None) -> None:
        self._top, self._overlay = top, overlay
        self._inode = os.lstat(top).st_ino
        self._wall_ns = time.time_ns()
        self._monotonic_ns = time.monotonic_ns()

    def scan(
        self, skip_names: set[str], skip_paths: set[str], everything: bool, fold: bool = False
    ) -> list[Row]:
        """The path, kind, size and blob id of each file. See the host's `Sandbox.scan`."""
        # The second reading is the earlier one if the system clock was set back meanwhile.
        elapsed_ns = time.monotonic_ns() - self._monotonic_ns
        since_ns = min(self._wall_ns, time.time_ns() - elapsed_ns) - _TICK_NS
        try:
            top = os.lstat(self._top)
        except OSError:
            return []
        if not stat.S_ISDIR(top.st_mode):
            return []
        entries: list[Row] = []
        folders = [("", everything or top.st_ino != self._inode)]
        while folders:
            prefix, may_have_moved = folders.pop()
            try:
                names = os.listdir(f"{self._top}/{prefix}")
            except OSError:
                if prefix:
                    entries.append((prefix[:-1], "other", 0, ""))
                continue
            for name in names:
                path = prefix + name
                try:
                    status = os.lstat(f"{self._top}/{path}")
                except FileNotFoundError:
                    continue
                except OSError:
                    entries.append((path, "other", 0, ""))
                    continue
                changed = may_have_moved or _is_new(status.st_ctime_ns, since_ns)
                if not stat.S_ISDIR(status.st_mode):
                    entries.append(self._entry(path, status, changed))
                elif name in skip_names or path in skip_paths:
                    continue
                elif fold and not changed and self._is_untouched(path, since_ns):
                    entries.append((path, "untouched", 0, None))
                elif self._overlay:  # where a folder that has old files in it cannot be moved
                    folders.append((path + "/", may_have_moved))
                else:  # moving a folder changes its own ctime, but not its files'
                    folders.append((path + "/", changed))
        return sorted(entries)

    def _is_untouched(self, folder: str, since_ns: int) -> bool:
        """Whether it is certain that nothing under a folder has changed."""
        if not self._overlay:
            return False
        ctime_ns = self._overlay.folder_ctime_ns(f"{self._top}/{folder}")
        return ctime_ns is not None and not _is_new(ctime_ns, since_ns)

    def _entry(self, path: str, status: os.stat_result, changed: bool) -> Row:
        kind, size = files.kind_of(status.st_mode), status.st_size
        if not changed:
            return path, kind, size, None
        if kind == "other" or size > files.MAX_FILE_BYTES:
            return path, kind, size, ""
        try:
            data = files.content(f"{self._top}/{path}", kind)
        except (OSError, files.Refused):
            return path, "other", size, ""
        return path, kind, len(data), _blob_id(data)


def _is_new(ctime_ns: int, since_ns: int) -> bool:
    """Whether a ctime, which no program can set, may be from after `since_ns`."""
    # A ctime of whole seconds may be from a file system that rounds by up to two.
    rounding_ns = 0 if ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    return ctime_ns + rounding_ns >= since_ns


def _blob_id(data: bytes) -> str:
    # Loading OpenSSL for `hashlib` takes longer than the rest of a scan. Python's own SHA-1 is in
    # no import statement, since an image's interpreter does not have to have it.
    try:
        digest = __import__("_sha1").sha1()
    except ImportError:
        import hashlib

        digest = hashlib.sha1()
    digest.update(b"blob %d\0" % len(data))
    digest.update(data)
    return str(digest.hexdigest())
