from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from threeclocks.analysis.run.curves import accepted_by


def trial(task_s, outcome):
    return SimpleNamespace(
        untimed=False, task_s=task_s, accepted=outcome == "accepted", counts=outcome != "error"
    )


@given(
    st.lists(st.builds(trial, st.integers(1, 9), st.sampled_from(["accepted", "limit", "error"])))
)
def test_the_share_accepted_by_a_time_is_of_all_the_trials_that_count(trials):
    counted = sum(each.counts for each in trials)
    times = [each.task_s for each in trials if each.accepted]
    shares = [(at, sum(each <= at for each in times) / counted) for at in sorted(set(times))]
    assert accepted_by(trials) == shares


def test_a_large_runs_curve_skips_steps_and_keeps_its_end():
    steps = accepted_by([trial(at, "accepted") for at in range(1, 2002)])
    assert len(steps) <= 500 and steps[-1] == (2001, 1)
    assert all(share == at / 2001 for at, share in steps)
