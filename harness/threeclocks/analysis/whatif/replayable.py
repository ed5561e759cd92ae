"""Whether a stored run can be replayed on this host."""

from threeclocks.spans import names
from threeclocks.store.queries.records import RunRecord

_INSTEAD = "`threeclocks whatif` works on it."
_REPLAYED_TRICKS = (names.SEARCH_AGENT, names.REVIEW_AGENT)


def why_not_replayable(run: RunRecord, *, live: bool, ingested: bool, host: str) -> str | None:
    """Why the run cannot be replayed on `host`, as a message for the user. None if it can."""
    conditions = run.conditions
    if run.kind == names.REPLAY:
        return f"Run {run.run_id} is a replay. Name its source, {conditions.replay_of}."
    if not conditions.is_experiment:
        return f"Run {run.run_id} is no experiment: it has no tasks to run. {_INSTEAD}"
    if external := [arm.name for arm in conditions.arms if arm.external_agent]:
        return (
            f"Run {run.run_id}: {external[0]} is someone else's agent, whose requests may differ "
            f"each time, so it cannot be replayed. {_INSTEAD}"
        )
    for arm in conditions.arms:
        if tricks := [trick for trick in arm.tricks if trick not in _REPLAYED_TRICKS]:
            return (
                f"Run {run.run_id}: {arm.name} has the trick `{tricks[0]}`, which a replay cannot "
                f"set up again. {_INSTEAD}"
            )
    if conditions.judge:
        return f"Run {run.run_id} has a judge, and a replay calls no real model. {_INSTEAD}"
    if run.keeps_content is False:
        return f"Run {run.run_id} was kept with --no-content: it has no replies. {_INSTEAD}"
    if live:
        return f"Run {run.run_id} is still going, and would be slowed. Let it end first."
    if conditions.used_local_sandbox and (ingested or conditions.host_name != host):
        return (
            f"Run {run.run_id} used the local sandbox of another host, and its commands would run "
            f"on this one, as you. Replay it there. {_INSTEAD}"
        )
    return None
