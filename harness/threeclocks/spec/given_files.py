"""The files that an arm lays in its sandbox: its own `files`, or its external agent's."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from threeclocks.errors import BadInput
from threeclocks.spec.arm import Files, InlineFile

MAX_FILES_BYTES = 64 << 20


@dataclass(frozen=True)
class GivenFile:
    """A file that is laid in a sandbox."""

    path: str  # in the workspace. An external agent's may also be absolute, or under "~/"
    data: bytes = field(repr=False)
    executable: bool = False


def read_files(table: Files, base: Path, where: str) -> tuple[GivenFile, ...]:
    """The files that a `files` table stands for. Its sources are relative to `base`."""
    return tuple(
        file
        for path, source in table.items()
        for file in _files(path, source, base, f"{where}.{path!r}")
    )


def leaves_the_workspace(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return path.startswith("/") or parts[:1] == ("~",) or ".." in parts


def _files(path: str, source: str | InlineFile, base: Path, where: str) -> Iterator[GivenFile]:
    """The files that one entry stands for: text, a file, or all of a folder."""
    target = PurePosixPath(path)
    is_folder = isinstance(source, str) and os.path.isdir(base / os.path.expanduser(source))
    nameless = not target.name or str(target) == "~"
    if ".." in target.parts or "\0" in path or (nameless and not is_folder):
        raise BadInput(f"{where}: is not a plain path. Write FILE or FOLDER/FILE, with no '..'.")
    if isinstance(source, InlineFile):
        yield GivenFile(str(target), source.text.encode())
        return
    try:
        top = base / os.path.expanduser(source)
        paths = sorted(file for file in top.rglob("*") if file.is_file()) if is_folder else [top]
        if sum(file.stat().st_size for file in paths) > MAX_FILES_BYTES:
            raise BadInput(f"{where}: is over {MAX_FILES_BYTES >> 20} MiB. Let 'install' fetch it.")
        for file in paths:
            inside = target / file.relative_to(top)
            yield GivenFile(str(inside), file.read_bytes(), os.access(file, os.X_OK))
    except (OSError, ValueError) as error:
        raise BadInput(
            f"{where}: its source cannot be read ({getattr(error, 'strerror', 'no path')}). Give "
            'a file or folder, relative to this file, or { text = "…" }.'
        ) from None
