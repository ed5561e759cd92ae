"""`threeclocks whatif` from Python: predicting a change from recorded trials."""

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from threeclocks.analysis.tricks.cascade import CascadePrediction, predict_cascade
from threeclocks.analysis.whatif import predict, wording
from threeclocks.analysis.whatif.change import Change, amount, factors
from threeclocks.analysis.whatif.replayable import why_not_replayable
from threeclocks.analysis.whatif.results import Prediction, Profile
from threeclocks.api.profiles import find_profile
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.store.database import Reading, reading
from threeclocks.store.queries import lookup, records, trees
from threeclocks.store.queries.records import RunRecord
from threeclocks.store.queries.run import tricks


def whatif(
    run: str | None = None,
    *,
    faster: Mapping[str, float | str] | None = None,
    tokens_per_s: float | None = None,
    ttft: float | None = None,
    profile: str | None = None,
    profiles: Path | str | None = None,
    price_factor: float | None = None,
    review_seconds: float | None = None,
    arm: str | None = None,
    agent: str | None = None,
    cascade: str | Sequence[str] | None = None,
    db: Path | str = DEFAULT_DB,
) -> Prediction | CascadePrediction:
    """Task time and cost of a run's trials under a change, given the same replies and verdicts.

    `faster` is as {"generation": 4, "tools.test": 2}. `profiles` is a file of your own profiles.
    With `cascade`, as "cheap,dear", it predicts one arm escalating to another, and no other change.
    """
    db = Path(db)
    change, notes = change_of(
        faster, tokens_per_s, ttft, profile, profiles, price_factor, review_seconds, arm, agent, db
    )
    if cascade is not None:
        if not change.is_empty or arm is not None or agent is not None:
            raise BadInput("--cascade: cannot stand beside another change. Predict one at a time.")
        return _cascade(run, cascade, db)
    with reading(db) as opened:
        source = trees.source_run(opened.connection, run)
        replayable = replay_refusal(opened, source) is None
        predictions = predict.predict_trials(trees.trials(opened.connection, source.run_id), change)
    predict.check_reach(change, predictions, source)
    notes = [*opened.warnings, *notes]
    return predict.prediction(source, change, predictions, notes, replayable=replayable)


def _cascade(run: str | None, arms: str | Sequence[str], db: Path) -> CascadePrediction:
    if isinstance(arms, str):
        arms = [arm.strip() for arm in arms.split(",")]
    with reading(db) as opened:
        source = trees.source_run(opened.connection, run)
        trials = records.trials(opened.connection, source.run_id)
        later_attempts = tricks.later_attempts(opened.connection, source.run_id)
    return predict_cascade(source, trials, later_attempts, arms, opened.warnings)


def replay_refusal(opened: Reading, run: RunRecord) -> str | None:
    """Why the run cannot be replayed here and now, if it cannot."""
    return why_not_replayable(
        run,
        live=run.run_id in opened.live_runs,
        ingested=lookup.is_from_a_file(opened.connection, run.run_id),
        host=platform.node(),
    )


def change_of(
    faster: Mapping[str, float | str] | None,
    tokens_per_s: float | None,
    ttft: float | None,
    profile: str | None,
    profiles: Path | str | None,
    price_factor: float | None,
    review_seconds: float | None,
    arm: str | None,
    agent: str | None,
    db: Path,
) -> tuple[Change, list[str]]:
    """The change that the options give, and notes on its profile. Options override the profile."""

    def checked(
        option: str, value: float | None, default: float | None, least: float = 0
    ) -> float | None:
        value = default if value is None else value
        return None if value is None else amount(option, value, least=least)

    if profiles is not None and profile is None:
        raise BadInput("--profiles: this only names a file. Choose one of them with --profile.")
    base = Profile("", "") if profile is None else find_profile(profile, profiles, db)
    change = Change(
        faster=factors(faster or {}),
        tokens_per_s=checked("--tokens-per-s", tokens_per_s, base.tokens_per_s, 1e-3),
        ttft_s=checked("--ttft", ttft, base.ttft_s),
        price_factor=checked("--price-factor", price_factor, base.price_factor),
        review_s=checked("--review-seconds", review_seconds, None),
        time_unknown=base.time_unknown,
        profile=base.name or None,
        arm=arm,
        agent=None if agent is None else agent.strip(),
    )
    if change.time_unknown and (change.alters_spans or change.review_s is not None):
        raise BadInput(f"--profile {base.name}: its time is unknown. Leave out changes of time.")
    return change, list(wording.about_profile(base, change)) if change.profile else []
