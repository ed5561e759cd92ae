"""Finds the images of ours that nothing uses, from a record of the tasks that have used each."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import APIError

from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.images.bases import bundled_tag
from threeclocks.sandbox.images.debian import BASE
from threeclocks.sandbox.images.recipe import Recipe, read_recipe
from threeclocks.spec.task import load_task

_LAYERS = ("task", "dependencies", "agent", "environment", "grafted")

ListedImage = Mapping[str, Any]  # as the engine lists it


def record_use(recipe: Recipe, tag: str) -> None:
    """Notes that a task, as it is now, uses an image. A full disk only loses the note."""
    task = recipe.task
    folder = str(task.folder.absolute())
    file = places.cache("image-users") / f"{fingerprint(folder, tag)}.json"
    if not file.exists():
        without_agent = read_recipe(task) if recipe.agent else recipe
        with suppress(OSError):
            file.write_text(json.dumps([folder, tag, without_agent.fingerprint]))


def _tags_in_use() -> Iterator[str]:
    """Today's sandboxes, and the images of the tasks that are still there and unchanged."""
    yield BASE
    yield from map(bundled_tag, places.sandbox_names())
    for file in places.cache("image-users").glob("*.json"):
        with suppress(BadInput, OSError, ValueError):
            folder, tag, recorded = json.loads(file.read_bytes())
            if read_recipe(load_task(Path(folder), "")).fingerprint == recorded:
                yield tag


def _is_ours(tag: str) -> bool:
    names = (*_LAYERS, *places.sandbox_names())
    return tag.partition(":")[0] in {f"threeclocks-{name}" for name in names}


def _tags(image: ListedImage) -> list[str]:
    return [tag for tag in image.get("RepoTags") or () if tag != "<none>:<none>"]


def remove_unused_images(api: APIClient, *, dry_run: bool) -> tuple[list[str], int]:
    """Removes our images that no task or container uses. Gives their tags, and the bytes freed."""
    images: dict[str, ListedImage] = {image["Id"]: image for image in api.images(all=True)}
    in_use = set(_tags_in_use())

    def with_ancestors(ids: Collection[str]) -> set[str]:
        lineage = set()
        for image_id in ids:
            while image_id in images and image_id not in lineage:
                lineage.add(image_id)
                image_id = images[image_id].get("ParentId", "")
        return lineage

    needed = {container["ImageID"] for container in api.containers(all=True)}
    for image_id, image in images.items():
        if any(tag in in_use or not _is_ours(tag) for tag in _tags(image)):
            needed.add(image_id)
    kept = with_ancestors(needed)
    unused = [image_id for image_id in images if _tags(images[image_id]) and image_id not in kept]
    removed = []
    # Children first, since the engine keeps the layers of an image that has one.
    for image_id in sorted(unused, key=lambda image_id: -len(with_ancestors([image_id]))):
        try:
            if not dry_run:
                for tag in _tags(images[image_id]):
                    api.remove_image(tag)
            removed.append(image_id)
        except APIError:  # a run has just started a container of it
            kept |= with_ancestors([image_id])
    freed_bytes = 0
    for image_id in with_ancestors(removed) - kept:
        parent = images.get(images[image_id].get("ParentId", ""))
        freed_bytes += images[image_id]["Size"] - (parent["Size"] if parent else 0)
    return [tag for image_id in removed for tag in _tags(images[image_id])], freed_bytes
