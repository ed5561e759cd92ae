"""What is stored of an attempt gives its whole change back, or says that it cannot."""

import random

import pytest

from threeclocks.accept.workspace import kept
from threeclocks.accept.workspace.repository import MAX_DIFF_BYTES, Repository
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.sandbox.protocol import File

PATHS = ("a.py", "with space.txt", 'q"uo\tte', "é/ü.md", "deep/er/x", "deep", "a.py/inside")
LINES = (b"one\n", b"crlf\r\n", b"\r", b" \t\n", b"[x]\n", b"-- a/b\n", b"\xc3\xa9", b"\x0c\n")
START = [
    File("a.py", "file", b"one\ntwo\n"),
    File("with space.txt", "executable", b"crlf\r\nno end"),
    File("deep/er/x", "link", b"../../a.py"),
]


@pytest.fixture
def start(tmp_path):
    repository = Repository(tmp_path / "start.git")
    repository.create(START)
    return repository


def stored(start, snapshot, scrub=str):
    diff = start.diff(list(snapshot.files.values()), snapshot.removed)
    return scrub(diff), kept.packed_if_needed(snapshot, diff, scrub)


def random_change(rng):
    files = {}
    for path in rng.sample(PATHS, 4):
        if not any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in files):
            kind = rng.choice(("file", "file", "executable", "link"))
            data = b"".join(rng.choices(LINES, k=rng.randint(kind == "link", 4)))
            files[path] = File(path, kind, data)
    return Snapshot(files, tuple(sorted(file.path for file in START if file.path not in files)))


def test_a_change_of_text_comes_back_from_its_diff_alone(start):
    rng = random.Random(1)
    for _ in range(15):
        snapshot = random_change(rng)
        diff, packed = stored(start, snapshot)
        assert packed is None
        assert kept.restore(start, diff, None) == snapshot


@pytest.mark.parametrize(
    ("data", "gap"),
    [(b"\0\xff", "binary"), (b"caf\xe9\n", "not UTF-8"), (b"x\n" * MAX_DIFF_BYTES, "large|cut")],
    ids=["binary", "latin-1", "large"],
)
def test_any_other_change_is_packed_beside_its_diff(start, data, gap):
    snapshot = Snapshot({"new": File("new", "file", data)}, ("a.py",))
    diff, packed = stored(start, snapshot)
    assert kept.restore(start, diff, packed) == snapshot
    with pytest.raises(kept.WorkNotKept, match=gap):
        kept.restore(start, diff, None)


@pytest.mark.parametrize("data", [b"key = sk-123\n", b"\0key = sk-123\n"])
def test_work_that_holds_a_key_is_neither_stored_nor_taken_for_whole(start, data):
    snapshot = Snapshot({"new": File("new", "file", data)}, ())
    diff, packed = stored(start, snapshot, lambda text: text.replace("sk-123", "[secret]"))
    assert packed is None
    with pytest.raises(kept.WorkNotKept):
        kept.restore(start, diff, packed)
