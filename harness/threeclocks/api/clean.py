"""Removing what dead runs left, and images that nothing uses."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from docker import APIClient

from threeclocks.errors import BadInput
from threeclocks.results.tasks import CleanedImages
from threeclocks.sandbox.docker.container import ENGINE_ERRORS, explanation
from threeclocks.sandbox.docker.engine import connect
from threeclocks.sandbox.docker.leftovers import remove_leftovers
from threeclocks.sandbox.images.unused import remove_unused_images


def clean() -> list[str]:
    """Removes the containers of this host's dead runs, never a live one's, and gives their ids."""
    with _engine() as api:
        return remove_leftovers(api)


def clean_images(*, dry_run: bool = False) -> CleanedImages:
    """Removes the images that threeclocks built, and that no task or container uses any more.

    A task uses the image that was last made or run for it, until it is changed, moved or deleted.
    """
    with _engine() as api:
        tags, freed_bytes = remove_unused_images(api, dry_run=dry_run)
    return CleanedImages(tuple(tags), freed_bytes, dry_run)


@contextmanager
def _engine() -> Iterator[APIClient]:
    try:
        with closing(connect()) as client:
            yield client.api
    except ENGINE_ERRORS as error:
        raise BadInput(f"The Docker engine failed ({explanation(error)}). Restart it.") from None
