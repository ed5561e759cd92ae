"""A workspace's pinned source, from a git commit or a source package, kept in the cache."""

import io
import json
import os
import re
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.folder import MAX_WORKSPACE_BYTES, refuse_huge
from threeclocks.sandbox.images.urls import is_git_url, redacted
from threeclocks.sandbox.protocol import File
from threeclocks.spec.task import Task

if TYPE_CHECKING:
    from git import Repo

_FULL_COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class Pin:
    """The exact source that a task names."""

    task: Task
    key: str  # a source package's SHA-256, or a commit's id


def pin(task: Task) -> Pin | None:
    """The task's pin, or None if it has only its own files. Uses no network."""
    spec = task.workspace
    if spec.sha256:
        return Pin(task, spec.sha256.lower())
    if not (spec.git and spec.commit):
        return None
    if not is_git_url(spec.git):
        with _local_repository(task) as repository:
            return Pin(task, _resolve(task, repository))
    if not _FULL_COMMIT.fullmatch(spec.commit.lower()):
        raise BadInput(f"{task.file}: workspace.commit: give all 40 hex digits beside a URL.")
    return Pin(task, spec.commit.lower())


def files(pin: Pin) -> list[File]:
    """The pinned files. They are fetched if they are not in the cache."""
    if not pin.task.workspace.git:
        return _package_files(pin)
    with _repository(pin) as repository:
        return list(_commit_files(repository, pin))


def copy_commit(pin: Pin, into: Path) -> None:
    """Adds a git pin's commit, without its history, to the bare repository `into`."""
    import git

    with _repository(pin) as source, git.Repo.init(into, bare=True) as copy:
        copy.git.fetch(
            "--depth=1",
            "--",
            Path(source.git_dir).absolute().as_uri(),
            f"{pin.key}:refs/pins/{pin.key}",
        )


def paths(pin: Pin) -> frozenset[str]:
    """The paths of the pinned files. The list is cached, so that the files are read only once."""
    listing = places.cache("sources") / f"{pin.key}.json"
    if not listing.exists():
        _write_atomically(listing, json.dumps([file.path for file in files(pin)]).encode())
    return frozenset(json.loads(listing.read_bytes()))


@contextmanager
def writing_to_the_cache(path: Path) -> Iterator[None]:
    """Turns a failure to write `path` into BadInput."""
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Make room, or set THREECLOCKS_CACHE to another folder."
        ) from None


def _write_atomically(path: Path, data: bytes) -> None:
    with writing_to_the_cache(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        Path(scratch, "draft").write_bytes(data)
        Path(scratch, "draft").replace(path)


def _repository(pin: Pin) -> "Repo":
    if is_git_url(pin.task.workspace.git or ""):
        return _fetched_repository(pin)
    return _local_repository(pin.task)


def _local_repository(task: Task) -> "Repo":
    _require_git(task)
    import git

    path = task.folder / os.path.expanduser(task.workspace.git or "")
    try:
        return git.Repo(path, expand_vars=False)
    except git.GitError:
        raise BadInput(
            f"{task.file}: workspace.git: {path} is not a git repository. "
            "Give a URL, or a path from the task's folder."
        ) from None


def _require_git(task: Task) -> None:
    try:
        import git  # noqa: F401
    except ImportError:
        raise BadInput(f"{task.file}: workspace.git: needs git. Install it.") from None


def _resolve(task: Task, repository: "Repo") -> str:
    from git import GitError

    name = f"{task.workspace.commit}^{{commit}}"
    try:
        return str(repository.git.rev_parse("--verify", "--end-of-options", name))
    except GitError:
        raise BadInput(
            f"{task.file}: workspace.commit: the repository has no '{task.workspace.commit}'. "
            "Check it; in a shallow clone, run 'git fetch --unshallow'."
        ) from None


def _fetched_repository(pin: Pin) -> "Repo":
    _require_git(pin.task)
    import git

    cached = places.cache("sources") / f"{pin.key}.git"
    if not cached.exists():
        with (
            writing_to_the_cache(cached),
            tempfile.TemporaryDirectory(dir=cached.parent) as scratch,
        ):
            draft = Path(scratch, "draft")
            with git.Repo.init(draft, bare=True) as repository:
                _fetch(pin, repository)
                _resolve(pin.task, repository)
            try:
                draft.rename(cached)
            except OSError:
                if not cached.exists():  # otherwise another process was quicker
                    raise
    return git.Repo(cached, expand_vars=False)


def _fetch(pin: Pin, repository: "Repo") -> None:
    from git import GitCommandError

    url = pin.task.workspace.git
    repository.git.update_environment(GIT_TERMINAL_PROMPT="0")
    try:
        try:
            repository.git.fetch("--depth=1", "--", url, pin.key)
        except GitCommandError:
            # Not every server gives out a commit by its id.
            repository.git.fetch("--", url, "+refs/*:refs/theirs/*")
    except GitCommandError as error:
        raise BadInput(
            f"{pin.task.file}: workspace.git: could not be fetched. Check the URL and "
            f"your access to it.{redacted(error.stderr)}"
        ) from None


def _commit_files(repository: "Repo", pin: Pin) -> Iterator[File]:
    # `git archive` would leave out what is marked export-ignore, which is often the tests.
    listing = repository.git.ls_tree("-rzl", pin.key, stdout_as_string=False)
    rows = [row.partition(b"\t") for row in listing.split(b"\0") if row]
    blobs = [(fields.decode().split(), name) for fields, _, name in rows if b" blob " in fields]
    refuse_huge(sum(int(fields[3]) for fields, _ in blobs), f"{pin.task.file}: workspace.git")
    for (mode, _, blob_id, _), name in blobs:
        yield _file(os.fsdecode(name), int(mode, 8), repository.git.get_object_data(blob_id)[3])


def _file(path: str, mode: int, data: bytes) -> File:
    if stat.S_ISLNK(mode):
        return File(path, "link", data)
    return File(path, "executable" if mode & stat.S_IXUSR else "file", data)


def _package_files(pin: Pin) -> list[File]:
    cached = places.cache("sources") / f"{pin.key}.sdist"
    if not cached.exists():
        # It loads `requests`, which is slow and which most runs do not need.
        from threeclocks.sandbox.images.pypi import download

        _write_atomically(cached, download(pin.task))
    try:
        return unpack(cached.read_bytes())
    except (ValueError, KeyError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise BadInput(
            f"{pin.task.file}: workspace.pypi: the package cannot be unpacked ({error})."
        ) from None


def unpack(archive: bytes) -> list[File]:
    """A source package's files, without its top folder. Nothing is written to the host."""
    unpacked, tops = [], set()
    for file in _members(archive):
        path = PurePosixPath(file.path)
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{file.path!r} leads out of it")
        tops.add(path.parts[:1])
        if len(path.parts) < 2 or len(tops) > 1:
            raise ValueError("its files are not in one top folder")
        if ".git" not in path.parts:
            unpacked.append(File("/".join(path.parts[1:]), file.kind, file.data))
    return unpacked


def _members(archive: bytes) -> Iterator[File]:
    if archive.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            _refuse_huge(sum(entry.file_size for entry in zipped.infolist()))
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield _file(entry.filename, entry.external_attr >> 16, zipped.read(entry))
        return
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        total = 0
        for member in tar:
            total += member.size
            _refuse_huge(total)
            if member.issym():
                yield File(member.name, "link", os.fsencode(member.linkname))
            elif (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
                yield _file(member.name, member.mode & 0o777, content.read())


def _refuse_huge(size: int) -> None:
    if size > MAX_WORKSPACE_BYTES:
        raise ValueError(f"it holds more than {MAX_WORKSPACE_BYTES >> 30} GiB")
