"""Trials with made-up figures, for the analysis alone."""

from threeclocks.store.queries.records import TrialRecord


def trial(task, repeat=1, task_s=10.0, outcome="accepted", cost_usd=1.0, arm="arm", **more):
    return TrialRecord(
        *("id", str(task), arm, repeat, 1, outcome, None),
        counts=outcome not in ("error", "interrupted"),
        attempts=1,
        task_s=task_s,
        agent_s=task_s,
        held_s=0.0,
        submit_to_output_s=None,
        cost_usd=cost_usd,
        unpriced_calls=int(cost_usd is None),
        calls=1,
        loop_lag_s=None,
        host_busy_share=None,
        first_output_sum_s=None,
        generation_sum_s=None,
        **more,
    )
