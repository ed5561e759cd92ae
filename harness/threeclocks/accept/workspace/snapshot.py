"""What an agent has changed in its workspace, taken to the host."""

import asyncio
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threeclocks.accept.workspace.baseline import MAX_FILE_BYTES, Baseline, batches
from threeclocks.accept.workspace.patterns import folders_of
from threeclocks.accept.workspace.repository import blob_id
from threeclocks.sandbox.protocol import Entry, File, FileError, Sandbox
from threeclocks.text import listed

MAX_TOTAL_BYTES = 64 * 2**20
MAX_FILES = 5000
MAX_PATH_LENGTH = 1024


@dataclass(frozen=True)
class Snapshot:
    """The files that differ from the workspace's start."""

    files: Mapping[str, File]  # added or changed
    removed: tuple[str, ...]
    unread: tuple[str, ...] = ()  # added or changed, but past the limits and not fetched
    error: str | None = None  # why the work cannot be judged


async def take_snapshot(sandbox: Sandbox, baseline: Baseline, *, fold: bool = True) -> Snapshot:
    """The agent's changes. A workspace that cannot be read gives a snapshot with an `error`.

    With `fold`, a folder that the sandbox has not touched is taken to be as in the baseline.
    """
    try:
        return await _take(sandbox, baseline, fold)
    except FileError:
        # A process that the agent left may have removed a file since the scan.
        try:
            return await _take(sandbox, baseline, fold)
        except FileError as error:
            return Snapshot({}, (), (), f"the workspace cannot be read: {listed([str(error)])}")


async def _take(sandbox: Sandbox, baseline: Baseline, fold: bool) -> Snapshot:
    entries = await sandbox.scan(baseline.skip_names, baseline.skip_paths, fold=fold)
    changed, removed = await asyncio.to_thread(_compare, entries, baseline)
    wanted, error = await asyncio.to_thread(_within_limits, changed, baseline)
    files: dict[str, File] = {}
    size = 0
    for batch in batches(wanted):
        # The sandbox's word is not trusted: sizes and contents are checked again here.
        fetched = {file.path: file for file in await sandbox.fetch(batch)}
        size += sum(len(file.data) for file in fetched.values())
        if size > MAX_TOTAL_BYTES or fetched.keys() != set(batch):
            raise FileError("its files keep changing")
        files.update(
            (path, file)
            for path, file in fetched.items()
            if _differs(file, baseline.entries.get(path))
        )
    unread = {entry.path for entry in changed} - {entry.path for entry in wanted}
    return Snapshot(files, removed, tuple(sorted(unread)), error)


def _compare(entries: Sequence[Entry], baseline: Baseline) -> tuple[list[Entry], tuple[str, ...]]:
    """The entries that may have changed, and the paths that are gone."""
    untouched = {entry.path for entry in entries if entry.kind == "untouched"}
    files = [entry for entry in entries if entry.kind not in ("other", "untouched")]
    present = {entry.path: entry for entry in files if baseline.tracks(entry.path)}
    written = (entry for entry in files if entry.blob_id is not None)
    present.update((entry.path, entry) for entry in written if baseline.frees(entry.path))
    changed = [
        now for path, now in sorted(present.items()) if _may_differ(now, baseline.entries.get(path))
    ]
    removed = (path for path in baseline.files_outside(untouched) if path not in present)
    return changed, tuple(sorted(removed))


def _may_differ(now: Entry, start: Entry | None) -> bool:
    if start is None or (now.kind, now.size) != (start.kind, start.size):
        return True
    if now.blob_id is None:  # the scan saw that it has not been written
        return False
    was_too_large_to_read = now.blob_id == ""
    return was_too_large_to_read or now.blob_id != start.blob_id


def _differs(file: File, start: Entry | None) -> bool:
    return not start or (file.kind, blob_id(file.data)) != (start.kind, start.blob_id)


def _within_limits(changed: list[Entry], baseline: Baseline) -> tuple[list[Entry], str | None]:
    """The entries to fetch, and why the work cannot be judged, if so.

    What a build or an install has made may be left behind. The task's own files may not.
    """
    odd = [entry.path for entry in changed if not _is_plain(entry.path)]
    plain = [entry for entry in changed if _is_plain(entry.path)]
    own = [entry for entry in plain if entry.path in baseline.given]
    if len(own) > MAX_FILES:
        return [], f"{len(own):,} of the task's files are changed, and the limit is {MAX_FILES:,}"
    large = [entry.path for entry in own if _is_too_large(entry)]
    wanted = [entry for entry in own if not _is_too_large(entry)]
    room_bytes = MAX_TOTAL_BYTES - sum(entry.size for entry in wanted)
    if room_bytes < 0:
        return [], f"the task's changed files pass the limit of {MAX_TOTAL_BYTES >> 20} MiB"
    made = [
        entry for entry in plain if entry.path not in baseline.given and not _is_too_large(entry)
    ]
    made = _without_crowded_folders(made, MAX_FILES - len(wanted), baseline)
    for entry in sorted(made, key=lambda entry: entry.size)[: MAX_FILES - len(wanted)]:
        room_bytes -= entry.size
        if room_bytes >= 0:
            wanted.append(entry)
    wanted.sort(key=lambda entry: entry.path)
    if large:
        return wanted, f"unreadable, or larger than {MAX_FILE_BYTES >> 20} MiB: {listed(large)}"
    if odd:
        return wanted, f"not a plain path of at most {MAX_PATH_LENGTH:,} characters: {listed(odd)}"
    return wanted, None


def _is_too_large(entry: Entry) -> bool:
    return entry.size > MAX_FILE_BYTES or entry.blob_id == ""


def _without_crowded_folders(made: list[Entry], room: int, baseline: Baseline) -> list[Entry]:
    """Leaves out whole folders, such as a new virtualenv, until at most `room` files are left."""
    excess = len(made) - room
    if excess <= 0:
        return made
    old = {folder for path in baseline.given for folder in folders_of(path)}
    counts = Counter(
        folder for entry in made for folder in folders_of(entry.path) if folder not in old
    )
    # Where one folder holds nearly all of its parent's files, the rest may be source.
    parents = {
        parent
        for folder, number in counts.items()
        if (parent := posixpath.dirname(folder)) in counts and number >= 0.9 * counts[parent]
    }
    left_out: set[str] = set()
    for folder, number in counts.most_common():
        if excess > 0 and folder not in parents and left_out.isdisjoint(folders_of(folder)):
            left_out.add(folder)
            excess -= number
    return [entry for entry in made if left_out.isdisjoint(folders_of(entry.path))]


def _is_plain(path: str) -> bool:
    """Whether a path is relative, short enough, and free of anything that could mislead."""
    try:
        data = path.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    steps = set(path.split("/"))
    return len(path) <= MAX_PATH_LENGTH and b"\0" not in data and not steps & {"", ".", ".."}
