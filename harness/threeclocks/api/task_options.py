"""The options that checking, importing and mining tasks have in common."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from threeclocks import places
from threeclocks.authoring.mining.options import PLACEHOLDER, MiningOptions
from threeclocks.errors import BadInput, nearest
from threeclocks.text import printable, wrapped


def check_options(options: MiningOptions) -> None:
    """Raises BadInput for an option from which no task could be built."""
    bases = places.sandbox_names()
    if options.base not in bases:
        raise BadInput(f"--base: unknown. {nearest(options.base, bases)}")
    if options.test is not None and PLACEHOLDER not in options.test:
        raise BadInput(
            f"--test: should hold {PLACEHOLDER}, where the test files go, and write JUnit XML to "
            "$RESULTS. Put it in single quotes."
        )
    if options.install_files and not options.install:
        raise BadInput("--install-file: names what --install reads. Give that too.")
    if any(
        os.path.isabs(path) or ".." in path.split("/") or not path for path in options.install_files
    ):
        raise BadInput("--install-file: should be a path from the top of the repository.")
    if not 0 < options.seconds < math.inf:
        raise BadInput("--seconds: should be a number above 0.")


def destination(into: str | Path | None, repository: Path) -> Path:
    """The folder for the tasks. It is never inside the repository, unless the user says so."""
    if into is None:
        above = repository.parent if Path.cwd().is_relative_to(repository) else Path.cwd()
        into = above / f"{repository.name.removesuffix('.git')}-tasks"
    folder = places.resolved(into)
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise BadInput(
            f"{existing}: is not a folder that you may write to. Name another with --into."
        )
    return folder


def sandbox_kind(sandbox: str) -> Literal["docker", "local"]:
    kinds: tuple[Literal["docker", "local"], ...] = ("docker", "local")
    for kind in kinds:
        if kind == sandbox.strip().lower():
            return kind
    raise BadInput(f"--sandbox: unknown. {nearest(sandbox, kinds)}")


def at_least_one(**options: int | None) -> None:
    """Raises BadInput for any of the options that is given, and is less than 1."""
    for name, value in options.items():
        if value is not None and value < 1:
            raise BadInput(f"--{name}: should be 1 or more.")


def notifier(progress: bool) -> Callable[[str], None]:
    """A function that prints a line to stderr, or without `progress` does nothing."""

    def notify(line: str) -> None:
        if progress:
            print(wrapped(printable(line)), file=sys.stderr, flush=True)

    return notify
