"""The starting workspace of an image, read once and kept in the cache."""

import asyncio
import hashlib
import json
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import NamedTuple

from threeclocks import places
from threeclocks.accept.workspace.patterns import (
    LITTER_FOLDERS,
    Ignores,
    Patterns,
    folders_of,
    is_litter,
)
from threeclocks.accept.workspace.repository import Repository, blob_id, gitpython
from threeclocks.errors import BadInput
from threeclocks.sandbox.protocol import Entry, File, Image, Sandbox

MAX_FILE_BYTES = 16 * 2**20

_FORMAT = 2
_MANIFEST = "workspace.json"


class TooLarge(Exception):
    """The workspace is past the bound that the caller gave."""


class SizeBound(NamedTuple):
    """The most that a workspace may hold."""

    files: int
    bytes: int


class Baseline:
    """The files that count, as they started, and the rules for which new ones do."""

    def __init__(
        self, folder: Path, given: Collection[str], always: Collection[str], protect: Sequence[str]
    ) -> None:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        self.repository = Repository(folder)
        self.entries: Mapping[str, Entry] = {row[0]: Entry(*row) for row in manifest["entries"]}
        self._files_in, self._folders_in = _tree_of(self.entries)
        self.suffixes = {posixpath.splitext(path)[1] for path in self.entries} - {""}
        self._ignores = Ignores(manifest["ignores"])
        self.has_ignore_rules = bool(manifest["ignores"])
        self.given = frozenset({*given, *always})  # the task's own files, which no build made
        self._always = {*always, *self.entries}
        self._protect = Patterns(protect)
        # A scan skips ignored folders, unless one holds a file that counts or `protect` names it.
        freed = (pattern[1:] for pattern in protect if pattern.startswith("!"))
        freed_names = {step for pattern in freed for step in pattern.split("/")}
        used = {parent for path in always for parent in folders_of(path)}
        used.update(*self._folders_in.values())
        used_names = {posixpath.basename(parent) for parent in used} | freed_names
        self.skip_names = LITTER_FOLDERS | (self._ignores.names_everywhere() - used_names)
        self.skip_paths = frozenset(
            folder
            for folder in manifest["ignored_folders"]
            if folder not in used and freed_names.isdisjoint(folder.split("/"))
        )

    @classmethod
    async def of(
        cls,
        image: Image,
        always: Collection[str],
        *,
        bound: SizeBound | None = None,
        protect: Sequence[str] = (),
    ) -> "Baseline":
        """The image's starting workspace, from the cache or else from a sandbox.

        `always` are paths that count whatever the ignore rules say, and `protect` is the task's key
        of that name. Raises TooLarge past `bound`.
        """
        await asyncio.to_thread(gitpython)
        key = json.dumps([_FORMAT, image.id, sorted(image.source_paths), sorted(always)])
        folder = places.cache("workspaces") / f"{hashlib.sha256(key.encode()).hexdigest()}.git"
        if not (folder / _MANIFEST).exists():
            async with image.start(services=False) as sandbox:
                files, manifest = await _read(sandbox, {*image.source_paths, *always}, bound)
            await asyncio.to_thread(_save, folder, files, manifest)
        return await asyncio.to_thread(cls, folder, image.source_paths, always, protect)

    def files_outside(self, folders: Collection[str]) -> Iterator[str]:
        """The starting files that are under none of `folders`. Its time grows only with those."""
        to_visit = [""]
        while to_visit:
            folder = to_visit.pop()
            if folder not in folders:
                yield from self._files_in.get(folder, ())
                to_visit += self._folders_in.get(folder, ())

    def tracks(self, path: str) -> bool:
        """Whether a change to `path` counts as the agent's work."""
        return not is_litter(path) and _is_tracked(path, self._always, self._ignores)

    def ignores(self, path: str) -> bool:
        """Whether the workspace's .gitignore files leave `path` out."""
        return path not in self._always and self._ignores.file(path)

    def frees(self, path: str) -> bool:
        """Whether a `!` pattern of `protect` has it carried, though it may be ignored."""
        return self._protect.match(path) is False and not is_litter(path)

    def read(self, path: str) -> bytes | None:
        """A starting file's bytes. None if there is none, or it was too large to keep."""
        entry = self.entries.get(path)
        return self.repository.read(entry.blob_id) if entry and entry.blob_id else None


def batches(entries: Sequence[Entry]) -> Iterator[list[str]]:
    """Paths in batches that are small enough for one message."""
    batch: list[str] = []
    size = 0
    for entry in entries:
        if batch and (size + entry.size > MAX_FILE_BYTES or len(batch) == 1000):
            yield batch
            batch, size = [], 0
        batch.append(entry.path)
        size += entry.size
    if batch:
        yield batch


def _tree_of(paths: Collection[str]) -> tuple[dict[str, list[str]], dict[str, set[str]]]:
    """The files and the folders that are directly in each folder. The top's name is empty."""
    files_in: defaultdict[str, list[str]] = defaultdict(list)
    folders_in: defaultdict[str, set[str]] = defaultdict(set)
    for path in paths:
        files_in[path.rpartition("/")[0]].append(path)
    for deepest in files_in:
        for folder in folders_of(f"{deepest}/") if deepest else ():
            folders_in[folder.rpartition("/")[0]].add(folder)
    return files_in, folders_in


def _is_tracked(path: str, always: Collection[str], ignores: Ignores) -> bool:
    if path in always:
        return True
    is_build_record = ".egg-info/" in path
    return not (is_build_record or ignores.file(path))


async def _read(
    sandbox: Sandbox, always: set[str], bound: SizeBound | None
) -> tuple[list[File], dict[str, object]]:
    """The files that count, and the manifest that describes them."""
    if bound and sandbox.workspace == "/":
        raise TooLarge
    entries = [
        entry
        for entry in await sandbox.scan(LITTER_FOLDERS, ())
        if entry.kind != "other" and not is_litter(entry.path)
    ]
    rule_files = [entry for entry in entries if posixpath.basename(entry.path) == ".gitignore"]
    rules = {
        posixpath.dirname(file.path): file.data.decode(errors="replace")
        for file in await _fetch(sandbox, rule_files)
        if file.kind != "link"
    }
    for folder in _dependency_folders(entries, always):
        escaped = re.sub(r"([][*?\\ ])", r"\\\1", folder)
        rules[""] = rules.get("", "") + f"\n/{escaped}/\n"
    ignores = Ignores(rules)
    tracked = [entry for entry in entries if _is_tracked(entry.path, always, ignores)]
    if bound and (len(tracked) > bound.files or sum(entry.size for entry in tracked) > bound.bytes):
        raise TooLarge
    files = await _fetch(sandbox, tracked)
    ids = {file.path: blob_id(file.data) for file in files}
    ignored = {next(filter(ignores.folder, folders_of(entry.path)), "") for entry in entries}
    with_ids = (replace(entry, blob_id=ids.get(entry.path, "")) for entry in tracked)
    return files, {
        "entries": [astuple(entry) for entry in with_ids],
        "ignores": rules,
        "ignored_folders": sorted(ignored - {""}),
    }


def _dependency_folders(entries: Sequence[Entry], always: set[str]) -> list[str]:
    """The node_modules and virtualenvs that the build made, even if no rule ignores them."""
    marks = re.compile(r"((?:[^\n]*?/)??node_modules)/|([^\n]+)/(?:pyvenv\.cfg$|conda-meta/)")
    folders = {mark[1] or mark[2] for entry in entries if (mark := marks.match(entry.path))}
    return sorted(folders - {folder for path in always for folder in folders_of(path)})


async def _fetch(sandbox: Sandbox, entries: Sequence[Entry]) -> list[File]:
    small = [entry for entry in entries if entry.size <= MAX_FILE_BYTES]
    return [file for batch in batches(small) for file in await sandbox.fetch(batch)]


def _save(folder: Path, files: Sequence[File], manifest: Mapping[str, object]) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix=".making-", dir=folder.parent) as scratch:
            made = Path(scratch, "new")
            Repository(made).create(files)
            (made / _MANIFEST).write_text(json.dumps(manifest))
            made.rename(folder)
    except OSError as error:
        # Where the manifest exists, another process was first, with the same files.
        if not (folder / _MANIFEST).exists():
            raise BadInput(
                f"{folder}: cannot be written ({error.strerror}). Delete it, make room, "
                "or set THREECLOCKS_CACHE to another folder."
            ) from None
