"""`whatif --cascade`, from stored trials whose every figure is known."""

import json

import pytest

import threeclocks
from tests.runner.trials import Lab, simulated
from tests.store.recording import recording
from threeclocks.errors import BadInput

# For each task: the cheap arm's outcome and its attempts' seconds, and the dear arm's.
TRIALS = {
    "at-once": (("accepted", [2]), ("accepted", [10])),
    "second-try": (("accepted", [3, 50]), ("accepted", [10])),
    "out-of-turns": (("limit", [4]), ("accepted", [10])),
    "dear-needs-two": (("rejected", [5, 50]), ("accepted", [10, 20])),
    "out-of-time": (("rejected", [94, 1]), ("accepted", [19])),
    "provider": (("failed", [6]), ("accepted", [10])),
}


@pytest.fixture
def db(tmp_path):
    """Each trial has 1 s of setup. A second of the cheap arm costs $0.01, and of the dear $0.10."""
    with recording(db := tmp_path / "t.duckdb") as run:
        run.start(["cheap", "dear"], attempts=2, limits={"seconds": 100})
        for task, of_arms in TRIALS.items():
            for arm, usd, (outcome, attempts) in zip(
                ["cheap", "dear"], [0.01, 0.1], of_arms, strict=True
            ):
                with run.span(None, "trial", TASK=task, ARM=arm, OUTCOME=outcome) as trial:
                    run.leaf(trial, "setup", 1)
                    for number, seconds in enumerate(attempts, 1):
                        with run.span(trial, "attempt", ATTEMPT=number) as attempt:
                            run.leaf(attempt, "chat m", seconds, OK=True, COST_USD=usd * seconds)
        run.trial("unpaired", "cheap")
        run.end()
    return db


def test_the_cascade_follows_the_rules_of_escalate(db, cli):
    printed = cli("whatif", "--cascade", "cheap, dear", "--db", db, "--format", "json").out
    prediction = json.loads(printed)
    (level,) = prediction["levels"]
    cascade = level["cascade"]
    assert level["escalated_share"]["value"] == pytest.approx(4 / 6)
    assert cascade["accepted_rate"]["value"] == 0.5
    assert cascade["accepted_rate"]["low"] < 0.5 < cascade["accepted_rate"]["high"]
    assert cascade["time_per_accepted_s"]["value"] == pytest.approx(
        (3 + 15 + 16 + 17 + 100 + 7) / 3
    )
    # The time limit leaves the dear arm 5 of its 20 s.
    spent_usd = 0.01 * (2 + 3 + 4 + 5 + 94 + 6) + 3 * 1.0 + 1.9 / 4
    assert cascade["cost_per_accepted_usd"]["value"] == pytest.approx(spent_usd / 3)
    assert level["dear"]["accepted_rate"]["value"] == 1
    assert "leaves out 1 trial" in prediction["warnings"][0]
    text = cli("whatif", "--cascade", "cheap,dear", "--db", db).out
    assert "a check as good as the acceptance criteria" in " ".join(text.split())
    assert max(map(len, text.splitlines()[:-1])) <= 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cascade": "cheap"}, "two different arms"),
        ({"cascade": "cheap,cheap"}, "two different arms"),
        ({"cascade": ["cheap", "deer"]}, "Did you mean 'dear'"),
        ({"cascade": "cheap,dear", "ttft": 1}, "another change"),
    ],
)
def test_a_cascade_that_cannot_be_predicted_is_refused(db, options, message):
    with pytest.raises(BadInput, match=message):
        threeclocks.whatif(db=db, **options)


@pytest.mark.slow
def test_a_real_cascade_costs_what_was_predicted_and_cannot_be_replayed(tmp_path):
    lab = Lab(tmp_path)
    careful = lab.task() / "scripts/careful.toml"
    careful.with_stem("hasty").write_text(careful.read_text().replace("echo done", "echo wrong"))
    cheap = simulated(simulate={"ttft": 0, "tokens_per_s": 5000, "script": "hasty"})
    dear = simulated(price={"input": 20, "output": 100})
    arms = {"cheap": cheap, "dear": dear, "real": cheap | {"escalate": dear | {"fresh": True}}}
    report = lab.run(arms, attempts=2)
    (level,) = threeclocks.whatif(cascade="cheap,dear", db=lab.db).levels
    assert level.cascade.mean_cost_usd == pytest.approx(report.arms[2].cost_usd)
    assert level.cascade.accepted_rate.value == report.arms[2].accepted_rate.value == 1
    assert any("assumes a check as good as" in warning for warning in report.warnings)
    unchanged = threeclocks.whatif(db=lab.db).arms[2]
    assert unchanged.predicted_task_s == pytest.approx(report.arms[2].mean_task_s)
    with pytest.raises(BadInput, match="real has the trick `escalate`"):
        threeclocks.replay(db=lab.db)
