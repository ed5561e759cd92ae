from typing import Annotated

import typer

from threeclocks.cli.emit import emit
from threeclocks.cli.options import Output, PlainFormat, PlainFormatOption
from threeclocks.errors import BadInput


def clean(
    images: Annotated[
        bool, typer.Option("--images", help="Also remove the images that no task uses any more.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what --images would free, and remove nothing.")
    ] = False,
    format: PlainFormatOption = PlainFormat.TEXT,
    output: Output = None,
) -> None:
    """Remove the containers that killed runs left behind.

    The containers of runs that are still going stay.
    """
    from threeclocks.api.clean import clean as remove_containers
    from threeclocks.api.clean import clean_images
    from threeclocks.report.views.confirmations import clean_view
    from threeclocks.report.views.tasks import cleaned_images_view

    if dry_run and not images:
        raise BadInput("--dry-run: is for --images. Give that too.")
    containers = [] if dry_run else remove_containers()
    if images:
        emit(cleaned_images_view(containers, clean_images(dry_run=dry_run)), format, output)
    else:
        emit(clean_view(containers), format, output)
