"""An attempt's whole change, stored so that it can be judged again.

The diff alone gives most changes back. Where it would not, as with a binary file, the snapshot is
stored beside it.
"""

import base64
import json
import re
import zlib
from collections.abc import Callable

from threeclocks.accept.workspace.repository import Repository, blob_id
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.sandbox.protocol import File

MAX_PACKED_BYTES = 16 * 2**20

_BYTES_AS_TEXT = "latin-1"  # it maps each byte to one character, and leaves a key readable
# A line of a file starts with a space or a sign in a diff, so it cannot pass for one of these.
_GAPS = {
    "its diff leaves out a binary or very large file": re.compile(r"^Binary files ", re.MULTILINE),
    "its diff was cut short": re.compile(r"^\[", re.MULTILINE),
    "its diff has text that is not UTF-8": re.compile("\ufffd"),
}
_NEW_BLOB_ID = re.compile(r"^index [0-9a-f]+\.\.(?!0+\b)([0-9a-f]{7})", re.MULTILINE)


class WorkNotKept(Exception):
    """What was stored of an attempt is not its whole change. The message says why."""


def packed_if_needed(snapshot: Snapshot, diff: str, scrub: Callable[[str], str]) -> str | None:
    """The snapshot as text, if the diff would not give it back.

    A snapshot that holds a key, or is larger than MAX_PACKED_BYTES, is not kept.
    """
    if _gap_in(diff) is None:
        return None
    files = [
        (file.path, file.kind, file.data.decode(_BYTES_AS_TEXT)) for file in snapshot.files.values()
    ]
    text = json.dumps([files, snapshot.removed, snapshot.unread, snapshot.error])
    if scrub(text) != text:
        return None
    packed = zlib.compress(text.encode(), level=1)
    if len(packed) > MAX_PACKED_BYTES:
        return None
    return base64.b64encode(packed).decode()


def restore(start: Repository, diff: str, packed: str | None) -> Snapshot:
    """The snapshot of which `diff` and `packed` were stored. Raises WorkNotKept."""
    if packed:
        return _unpacked(packed)
    if gap := _gap_in(diff):
        raise WorkNotKept(gap)
    applied = start.apply(diff)
    if applied is None:
        raise WorkNotKept("its diff does not fit the task's starting files")
    files, removed = applied
    restored_ids = {blob_id(file.data)[:7] for file in files}
    if not restored_ids.issuperset(_NEW_BLOB_ID.findall(diff)):
        raise WorkNotKept("its diff does not give back the same files, as when a key was scrubbed")
    return Snapshot({file.path: file for file in files}, tuple(removed))


def _gap_in(diff: str) -> str | None:
    return next((gap for gap, sign in _GAPS.items() if sign.search(diff)), None)


def _unpacked(packed: str) -> Snapshot:
    try:
        rows, removed, unread, error = json.loads(zlib.decompress(base64.b64decode(packed)))
    except (ValueError, zlib.error):
        raise WorkNotKept("its stored files are damaged") from None
    files = {path: File(path, kind, text.encode(_BYTES_AS_TEXT)) for path, kind, text in rows}
    return Snapshot(files, tuple(removed), tuple(unread), error)
