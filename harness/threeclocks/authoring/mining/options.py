"""The user's options for `tasks mine` and `tasks import`."""

import posixpath
from dataclasses import dataclass

from threeclocks.sandbox.protocol import File

PLACEHOLDER = "{tests}"
DEFAULT_BASE = "python"  # without --test, it stands for the sandbox of the project's kind


@dataclass(frozen=True)
class MiningOptions:
    """How commits are chosen, built and tested."""

    paths: tuple[str, ...]
    base: str  # a bundled sandbox
    install: str | None
    install_files: tuple[str, ...]
    setup: str | None
    test: str | None
    whole_suite: bool
    seconds: float
    image: str | None = None  # any other image, in place of `base`
    dockerfile: File | None = None  # or the project's own, for the commits that lack it

    @property
    def has_own_image(self) -> bool:
        return bool(self.image or self.dockerfile)

    def covers(self, path: str) -> bool:
        """Whether a path is under one of the `--path`s, if any were given."""
        return not self.paths or any(is_under(path, folder) for folder in self.paths)


def is_under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it. The top of the repository is ''."""
    return f"{path}/".startswith(posixpath.join(folder, ""))
