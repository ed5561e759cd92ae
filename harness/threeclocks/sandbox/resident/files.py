"""Reading, writing and placing files. Nothing here can block on a FIFO or a device."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from io import BufferedReader

MAX_FILE_BYTES = 32 << 20


class Refused(Exception):
    """A request cannot be carried out. The message is written for the model."""


def _require_regular(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise Refused("is a folder" if stat.S_ISDIR(mode) else "is not a regular file")


def open_regular(path: str, flags: int = 0) -> BufferedReader:
    """Opens a regular file for reading, and refuses anything else without blocking."""
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags)
    try:
        _require_regular(os.fstat(fd).st_mode)
    except Refused:
        os.close(fd)
        raise
    return open(fd, "rb")


def read(path: str, max_bytes: int, flags: int = 0) -> bytes:
    with open_regular(path, flags) as file:
        size = os.fstat(file.fileno()).st_size
        # Files under /proc claim to be empty, and others grow while they are read.
        data = b""
        if size <= max_bytes:
            data = file.read(size + 1) or b""
        if len(data) > size:
            data += file.read(max_bytes + 1 - len(data)) or b""
    if max(size, len(data)) > max_bytes:
        raise Refused(f"is larger than {max_bytes:,} bytes")
    return data


def write(path: str, data: bytes) -> None:
    if os.path.exists(path):
        _require_regular(os.stat(path).st_mode)
    else:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, 0o666)
    with open(fd, "wb") as file:
        file.write(data)


def kind_of(mode: int) -> str:
    if stat.S_ISREG(mode):
        return "executable" if mode & stat.S_IXUSR else "file"
    return "link" if stat.S_ISLNK(mode) else "other"


def content(path: str, kind: str) -> bytes:
    """A file's bytes, or a link's target."""
    if kind == "link":
        return os.fsencode(os.readlink(path))
    return read(path, MAX_FILE_BYTES, os.O_NOFOLLOW)


def _parts(path: str) -> list[str]:
    parts = path.split("/")
    if {"", ".", ".."} & set(parts):
        raise Refused(f"{path}: is not a plain relative path")
    return parts


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _reached_without_links(top: str, path: str) -> bool:
    parts = _parts(path)
    return all(_is_folder("/".join([top, *parts[:depth]])) for depth in range(1, len(parts)))


def fetch(top: str, paths: list[str]) -> tuple[int, list[tuple[str, str, int]], bytes]:
    """How many of `paths` fitted into one reply, those that could be read, and their bytes."""
    fetched, chunks, total, done = [], [], 0, 0
    for path in paths:
        if total > MAX_FILE_BYTES // 4:
            break
        done += 1
        if not _reached_without_links(top, path):
            continue
        try:
            kind = kind_of(os.lstat(f"{top}/{path}").st_mode)
            data = content(f"{top}/{path}", kind)
        except (OSError, Refused):
            continue
        fetched.append((path, kind, len(data)))
        chunks.append(data)
        total += len(data)
    return done, fetched, b"".join(chunks)


def remove(path: str) -> None:
    """Removes a file, link or tree, read-only folders included."""
    if _is_folder(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(f"{path}/{name}")
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def place(top: str, unwanted: list[str], files: list[tuple[str, str, int]], body: bytes) -> None:
    """Removes `unwanted`, then writes `files`, whose contents follow one another in `body`."""
    os.makedirs(top, exist_ok=True)
    for path in unwanted:
        if _reached_without_links(top, path):
            remove(f"{top}/{path}")
    offset = 0
    for path, kind, size in files:
        data = body[offset : offset + size]
        offset += size
        folder = top
        for part in _parts(path)[:-1]:
            folder += "/" + part
            if not _is_folder(folder):
                remove(folder)
                os.mkdir(folder)
        target = f"{top}/{path}"
        remove(target)
        if kind == "link":
            os.symlink(data, target)
        else:
            mode = 0o755 if kind == "executable" else 0o644
            with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(data)
