from typing import Annotated

import typer

from threeclocks.cli import changes
from threeclocks.cli.emit import emit, end_progress
from threeclocks.cli.exits import exit_if_incomplete
from threeclocks.cli.options import (
    AllowEnv,
    AllowNetwork,
    BuildSecret,
    Db,
    Format,
    FormatOption,
    Full,
    MovedTasks,
    Output,
    Run,
    command_to_store,
)
from threeclocks.places import DEFAULT_DB


def replay(
    run: Run = None,
    faster: changes.Faster = None,
    tokens_per_s: changes.TokensPerS = None,
    ttft: changes.Ttft = None,
    profile: changes.Profile = None,
    profiles: changes.Profiles = None,
    price_factor: changes.PriceFactor = None,
    # A review cannot be replayed. The option is taken only so that the error can say why.
    review_seconds: Annotated[float | None, typer.Option(hidden=True)] = None,
    arm: changes.Arm = None,
    agent: changes.Agent = None,
    tasks: MovedTasks = None,
    allow_network: AllowNetwork = False,
    allow_env: AllowEnv = None,
    build_secret: BuildSecret = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Measure what whatif predicts, by replaying a run.

    The recorded replies are played again at another speed.
    Tools and criteria really run, so only wait, thinking, generation and retry can be made faster.
    It needs no key and costs nothing.
    """
    from threeclocks.api.replay import replay as replay_run
    from threeclocks.report.views.whatif import replay_view

    result = replay_run(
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
        tasks=tasks,
        db=db,
        allow_network=allow_network,
        allow_env=allow_env or (),
        build_secrets=build_secret or (),
        progress=True,
        command=command_to_store(),
    )
    end_progress()
    emit(replay_view(result, db), format, output, full=full)
    exit_if_incomplete(result.status)
