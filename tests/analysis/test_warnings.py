import json

from tests.store.recording import call, recording
from threeclocks.api.report import get_report


def warnings_with(db, words):
    return [warning for warning in get_report(db=db).warnings if words in warning]


def test_the_instruction_is_blamed_only_where_a_trial_was_rejected(tmp_path):
    db = tmp_path / "traces.duckdb"
    outcomes = {
        "unclear": ("rejected", "limit"),
        "long": ("limit", "failed"),
        "outage": ("failed", "error"),
        "easy": ("rejected", "accepted"),
    }
    with recording(db) as run:
        for task, of_task in outcomes.items():
            for repeat, outcome in enumerate(of_task, 1):
                run.trial(task, repeat=repeat, outcome=outcome)
    rejected, cut_short = warnings_with(db, "No arm passed")
    assert rejected.startswith("No arm passed 1 task: unclear. See whether the instruction")
    assert cut_short.startswith("No arm passed 1 task: long.")
    assert "limits" in cut_short and "instruction" not in cut_short


def test_one_warning_names_every_arm_with_another_cache_mode(tmp_path):
    db = tmp_path / "traces.duckdb"
    modes = {"a": "cold", "b": "shared", "c": "cold", "d": "off"}
    arms = [{"name": name, "settings": {"cache": mode}} for name, mode in modes.items()]
    with recording(db) as run:
        run.leaf(None, "run", CONDITIONS=json.dumps({"arms": arms}))
    [warning] = warnings_with(db, "cache modes differ")
    assert "(a: cold, b: shared, d: off)" in warning


def test_only_an_arms_calls_are_warned_of_for_their_timing(tmp_path):
    db = tmp_path / "traces.duckdb"
    with recording(db) as run:
        run.trial(calls=[call(BURST=True)])
        run.leaf(None, "chat judge", 1, MODEL="judge", OK=True, BURST=True)
    [warning] = warnings_with(db, "one burst")
    assert warning.startswith("1 call arrived in one burst (base)")
