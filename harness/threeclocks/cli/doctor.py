from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import emit
from threeclocks.cli.options import (
    AllowEnv,
    AllowNetwork,
    BuildSecret,
    Db,
    Output,
    PlainFormat,
    PlainFormatOption,
)
from threeclocks.places import DEFAULT_DB


def doctor(
    file: Annotated[
        Path | None, typer.Argument(help="An experiment file, whose arms are checked too.")
    ] = None,
    allow_network: AllowNetwork = False,
    allow_env: AllowEnv = None,
    build_secret: BuildSecret = None,
    db: Db = DEFAULT_DB,
    format: PlainFormatOption = PlainFormat.TEXT,
    output: Output = None,
) -> None:
    """Check the container engine, images, keys and endpoints.

    It makes no paid call, and exits 2 if a check fails.
    """
    from threeclocks.api.doctor import check_setup
    from threeclocks.report.views.doctor import doctor_view
    from threeclocks.sandbox.permissions import Permissions

    checks = check_setup(
        file,
        db=db,
        allow_network=allow_network,
        allow_env=allow_env or (),
        build_secrets=build_secret or (),
    )
    ok = all(check.status != "failed" for check in checks)
    next_arguments = ["demo"]
    if file:
        permissions = Permissions.of(allow_network, allow_env or (), build_secret or ())
        next_arguments = ["run", str(file), *permissions.flags()]
    emit(doctor_view(checks, db, ok=ok, command=next_arguments), format, output)
    if not ok:
        raise typer.Exit(2)
