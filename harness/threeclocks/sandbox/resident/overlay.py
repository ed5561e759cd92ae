"""What a container's overlay file system tells about folders that nothing has touched.

Before a file of the image can change, the overlay copies it to the container's own layer, with
every folder above it. Each copy has a new ctime. So a folder with an old ctime is still the
image's own, and so is everything under it.
"""

from __future__ import annotations

import os
import struct
from contextlib import suppress

_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_AT_STATX_FORCE_SYNC = 0x2000
_STATX_CTIME = 0x80
_STATX_BYTES = 256
_STATX_CTIME_FIELD = struct.Struct("=96xqI")
_REDIRECT_DEFAULT = "/sys/module/overlay/parameters/redirect_dir"


class Overlay:
    """An overlay file system on which the image's folders cannot be renamed."""

    def __init__(self) -> None:
        import ctypes

        self._statx = ctypes.CDLL(None).statx
        self._buffer = ctypes.create_string_buffer(_STATX_BYTES)

    @classmethod
    def holding(cls, top: str) -> Overlay | None:
        """The overlay that all of the folder `top` is on. None on any other file system."""
        # An old C library has no `statx`.
        with suppress(OSError, ImportError, AttributeError):
            mounts = _text_of("/proc/self/mountinfo")
            if is_on_plain_overlay(os.path.realpath(top), mounts, _redirects_by_default()):
                return cls()
        return None

    def folder_ctime_ns(self, path: str) -> int | None:
        """A folder's ctime, if it can be read. Under FUSE, `lstat` would give a cached one."""
        flags = _AT_SYMLINK_NOFOLLOW | _AT_STATX_FORCE_SYNC
        if self._statx(_AT_FDCWD, os.fsencode(path), flags, _STATX_CTIME, self._buffer):
            return None
        seconds, nanoseconds = _STATX_CTIME_FIELD.unpack_from(self._buffer)
        return int(seconds * 10**9 + nanoseconds)


def is_on_plain_overlay(top: str, mountinfo: str, redirects_by_default: bool) -> bool:
    """Whether `top` and all under it are on an overlay at `/` that has no `redirect_dir`.

    With that option a folder can be renamed, which gives old files new paths.
    """
    for character in "\\ \t\n":
        top = top.replace(character, f"\\{ord(character):03o}")
    inside = top.rstrip("/") + "/"
    root: list[str] = []
    for line in mountinfo.splitlines():
        mount, _, file_system = line.partition(" - ")
        point = mount.split(" ")[4]
        if point == "/":
            root = file_system.split(" ")
        elif f"{point}/".startswith(inside) or inside.startswith(f"{point}/"):
            return False
    if root[:1] == ["fuse.fuse-overlayfs"]:  # it has no such option
        return True
    if root[:1] != ["overlay"]:
        return False
    options = root[-1].split(",")
    if "index=on" in options:  # a write would then show through a file's other hard links
        return False
    chosen = [option for option in options if option.startswith("redirect_dir=")]
    return chosen != ["redirect_dir=on"] if chosen else not redirects_by_default


def _redirects_by_default() -> bool:
    return not os.path.exists(_REDIRECT_DEFAULT) or _text_of(_REDIRECT_DEFAULT).strip() != "N"


def _text_of(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())
