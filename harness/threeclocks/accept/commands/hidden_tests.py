"""A task's hidden tests, read before any clock runs."""

import stat
from collections.abc import Iterator
from pathlib import Path

from threeclocks.accept.workspace.patterns import is_litter
from threeclocks.accept.workspace.snapshot import MAX_TOTAL_BYTES
from threeclocks.errors import BadInput
from threeclocks.sandbox.folder import reading_task_files
from threeclocks.sandbox.protocol import File


def list_hidden_tests(task_folder: Path) -> list[Path]:
    """The files under the task's tests/. BadInput if they are too large, or cannot be read."""
    top = task_folder / "tests"
    paths = []
    size = 0
    with reading_task_files():
        if not top.exists():
            return []
        for path in _walk(top, task_folder.resolve(), ()):
            size += path.stat().st_size
            if size > MAX_TOTAL_BYTES:
                raise BadInput(
                    f"{top}: is larger than {MAX_TOTAL_BYTES >> 20} MiB. Trim it, or have "
                    "workspace.setup put the large files in the image."
                )
            path.open("rb").close()  # raises if it cannot be read
            paths.append(path)
    return paths


def read_hidden_tests(task_folder: Path) -> tuple[File, ...]:
    """The files under the task's tests/, with their bytes."""
    files = []
    with reading_task_files():
        for path in list_hidden_tests(task_folder):
            name = path.relative_to(task_folder / "tests").as_posix()
            is_executable = path.stat().st_mode & stat.S_IXUSR
            files.append(File(name, "executable" if is_executable else "file", path.read_bytes()))
    return tuple(files)


def _walk(path: Path, home: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """The files at or under `path`. Links are followed while they stay inside `home`."""
    real = path.resolve() if path.exists() else None
    if not real or not real.is_relative_to(home) or real in above:
        raise BadInput(
            f"{path}: is a link that leads nowhere, in a circle or out of the task's folder. "
            "Put a copy in its place."
        )
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not is_litter(child.name):
                yield from _walk(child, home, (*above, real))
    elif path.is_file():
        yield path
