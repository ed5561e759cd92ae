from typing import Annotated

import typer

from threeclocks.cli import changes
from threeclocks.cli.emit import emit
from threeclocks.cli.options import Db, Format, FormatOption, Output, Run
from threeclocks.places import DEFAULT_DB


def whatif(
    run: Run = None,
    faster: changes.Faster = None,
    tokens_per_s: changes.TokensPerS = None,
    ttft: changes.Ttft = None,
    profile: changes.Profile = None,
    profiles: changes.Profiles = None,
    price_factor: changes.PriceFactor = None,
    review_seconds: Annotated[
        float | None,
        typer.Option(metavar="N", help="Add a person's review of N seconds to each attempt."),
    ] = None,
    arm: changes.Arm = None,
    agent: changes.Agent = None,
    cascade: Annotated[
        str | None,
        typer.Option(
            metavar="ARM,ARM", help="Predict trying the first arm, and the second where it fails."
        ),
    ] = None,
    list_profiles: Annotated[
        bool, typer.Option("--list-profiles", help="List the profiles, and predict nothing.")
    ] = False,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Predict a run's task time and cost at another speed or price, or with two arms in turn.

    The prediction comes from the recorded trials, costs nothing, and assumes the same replies and
    verdicts. --faster takes any phase, or a kind of tool, as in tools.test=3.
    """
    if list_profiles:
        from threeclocks.api.profiles import list_profiles as read_profiles
        from threeclocks.report.views.profiles import profiles_view

        emit(profiles_view(read_profiles(profiles)), format, output)
        return

    from threeclocks.analysis.tricks.cascade import CascadePrediction
    from threeclocks.api.whatif import whatif as predict
    from threeclocks.report.views.run.cascade import cascade_view
    from threeclocks.report.views.whatif import whatif_view

    prediction = predict(
        run,
        faster=changes.parse_faster(faster),
        tokens_per_s=tokens_per_s,
        ttft=ttft,
        profile=profile,
        profiles=profiles,
        price_factor=price_factor,
        review_seconds=review_seconds,
        arm=arm,
        agent=agent,
        cascade=cascade,
        db=db,
    )
    if isinstance(prediction, CascadePrediction):
        emit(cascade_view(prediction, db), format, output)
    else:
        emit(whatif_view(prediction, db), format, output)
