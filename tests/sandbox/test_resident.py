import ast
import os
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.sandbox.resident import frames, scanning

FRAMES = st.tuples(
    st.integers(0, 2**32 - 1),
    st.dictionaries(st.text(), st.none() | st.integers() | st.text() | st.just("\udcff")),
    st.binary(),
)


@given(st.lists(FRAMES, max_size=5), st.lists(st.integers(0, 300)))
def test_frames_survive_being_cut_anywhere(sent, cuts):
    wire = b"".join(frames.encode(*frame) for frame in sent)
    edges, decoder = [0, *sorted(cuts), None], frames.Decoder()
    pieces = [wire[edges[n] : edges[n + 1]] for n in range(len(edges) - 1)]
    assert [frame for piece in pieces for frame in decoder.feed(piece)] == sent


@given(FRAMES, st.lists(st.tuples(st.integers(0), st.integers(0, 255)), max_size=4), st.binary())
def test_damage_gives_a_frame_or_a_refusal_and_nothing_else(frame, damage, noise):
    wire = bytearray(frames.encode(*frame))
    for position, byte in damage:
        wire[position % len(wire)] = byte
    try:
        decoded = frames.Decoder().feed(bytes(wire) + noise)
    except frames.BadFrame:
        return
    assert all(isinstance(head, dict) for _, head, _ in decoded)


def test_an_overlong_frame_is_refused_before_it_arrives(monkeypatch):
    wire = frames.encode(1, {}, bytes(99))
    monkeypatch.setattr(frames, "MAX_BYTES", 100)
    with pytest.raises(frames.BadFrame):
        frames.Decoder().feed(wire[:12])
    with pytest.raises(frames.BadFrame):
        frames.encode(1, {}, bytes(99))


def test_the_resident_is_written_for_python_3_8():
    sources = list(Path(frames.__file__).parent.glob("*.py"))
    assert len(sources) > 1
    for source in sources:
        ast.parse(source.read_text(), feature_version=(3, 8))
        assert "import threeclocks" not in source.read_text()
        assert "from threeclocks" not in source.read_text()


def test_a_clock_that_is_set_back_hides_no_change(tmp_path, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(time, "time_ns", lambda real=time.time_ns: real() + 3600 * 10**9)
        scanner = scanning.Scanner(os.fspath(tmp_path))
    (tmp_path / "new").write_text("x")
    ((_, _, _, blob_id),) = scanner.scan(set(), set(), everything=False)
    assert blob_id
