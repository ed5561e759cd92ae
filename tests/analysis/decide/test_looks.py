from dataclasses import replace

import pytest

from tests.analysis.records import trial
from threeclocks.analysis.decide import looks
from threeclocks.analysis.decide.stopping import decided_arms
from threeclocks.spans.conditions import Conditions


@pytest.mark.parametrize(("count", "level"), [(1, 0.05), (2, 0.0294), (3, 0.0221), (5, 0.0158)])
def test_the_levels_are_those_of_pococks_table(count, level):
    assert looks.pocock_alpha(looks.planned_looks(count), 0.05) == pytest.approx(level, abs=6e-5)


def test_looks_thin_out_and_end_with_the_last_repeat():
    assert looks.planned_looks(20) == (1, 2, 3, 4, 6, 9, 13, 19, 20)


def test_all_extensions_together_stay_under_ten_percent():
    assert sum(looks.total_alpha(k) for k in range(40)) < 0.1
    conditions = Conditions.parse({"extensions": 2})
    assert looks.alpha_of(conditions, candidates=2) == 0.05 / 4 / 2
    assert looks.allowance(conditions).startswith("The decision's intervals are 98.8%")
    assert looks.allowance(Conditions.parse({})) is None


@pytest.mark.parametrize(
    ("confidence", "text"), [(0.95, "95%"), (0.9842, "98.4%"), (0.9997, "99.97%")]
)
def test_a_level_is_never_rounded_to_certainty(confidence, text):
    assert looks.confidence_text(confidence) == text


def test_a_look_sees_only_its_own_rounds_and_waits_for_a_gap_in_them():
    tasks = [str(task) for task in range(20)]
    conditions = Conditions.parse(
        {
            "arms": [{"name": name} for name in ("base", "slow", "quick", "twin")],
            "tasks": tasks,
            "repeats": 5,
            "concurrency": [1],
            "looks": looks.planned_looks(5),
        }
    )
    trials = [
        trial(task, repeat, factor * (10 + repeat), arm=arm)
        for arm, factor in (("base", 1), ("slow", 3), ("quick", 0.3), ("twin", 1))
        for task in tasks
        for repeat in range(1, 6)
    ]

    def verdicts(trials, after_repeat):
        decided = decided_arms(conditions, trials, after_repeat)
        return {arm: decision.verdict for arm, decision in decided.items()}

    assert verdicts(trials, 1) == verdicts(trials, 2) == {"slow": "keep"}
    assert verdicts(trials, 3) == {"slow": "keep", "quick": "swap"}
    with_gap = [replace(trials[0], counts=False), *trials[1:]]  # it may yet take any time
    assert "slow" not in verdicts(with_gap, 3)
