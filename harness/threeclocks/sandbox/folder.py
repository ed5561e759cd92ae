"""A task's own files, read from the host."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.sandbox.protocol import File

MAX_WORKSPACE_BYTES = 2 << 30
# pip compiles the bundled tasks when it installs them, and that must change no fingerprint.
_CACHES = {"__pycache__", ".pytest_cache", ".DS_Store"}
_LEFT_OUT = {".git", *_CACHES}


def _is_left_out(path: Path, whole: bool) -> bool:
    if whole:
        return path.name in _CACHES
    return path.name in _LEFT_OUT or path.suffix == ".pyc"


def _walk(folder: Path, whole: bool = False) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _is_left_out(path, whole):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path, whole)
        else:
            yield path


def _refuse_link_out(path: Path, top: Path) -> None:
    if path.is_symlink() and (
        path.readlink().is_absolute()
        or not Path(os.path.realpath(path)).is_relative_to(top.resolve())
    ):
        raise BadInput(f"{path}: is a link that leads out of {top}. Put a copy in its place.")


@contextmanager
def reading_task_files() -> Iterator[None]:
    """Turns a failure to read a file into BadInput."""
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"{error.filename}: cannot be read ({error.strerror}). Make it readable, or remove it."
        ) from None


def check_links(top: Path) -> None:
    """Raises BadInput for a link that leads out of the folder."""
    with reading_task_files():
        for path in _walk(top):
            _refuse_link_out(path, top)


def refuse_huge(size: int, where: object) -> None:
    if size > MAX_WORKSPACE_BYTES:
        raise BadInput(
            f"{where}: is larger than {MAX_WORKSPACE_BYTES >> 30} GiB. "
            "Trim it, or let 'setup' fetch the large files."
        )


def read_folder(top: Path, *, whole: bool = False) -> list[File]:
    """A folder's files and links, in a fixed order. Empty if there is no such folder.

    `whole` keeps .git and .pyc files, which an imported task may be about.
    """
    _refuse_link_out(top, top.parent)
    with reading_task_files():
        paths = list(_walk(top, whole)) if top.is_dir() else []
        refuse_huge(sum(path.lstat().st_size for path in paths), top)
        return [_read(path, top) for path in paths]


def _read(path: Path, top: Path) -> File:
    _refuse_link_out(path, top)
    name, mode = path.relative_to(top).as_posix(), path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return File(name, "link", os.fsencode(os.readlink(path)))
    if not stat.S_ISREG(mode):
        raise BadInput(f"{path}: is neither a file, a folder nor a link. Remove it.")
    return File(name, "executable" if mode & stat.S_IXUSR else "file", path.read_bytes())


def fingerprint(*facts: object, files: Sequence[File] = ()) -> str:
    """A short hash of facts that JSON can hold, and of files."""
    listed = [(file.path, file.kind, hashlib.sha256(file.data).hexdigest()) for file in files]
    return hashlib.sha256(json.dumps([facts, listed], sort_keys=True).encode()).hexdigest()[:24]
