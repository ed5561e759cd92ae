"""Tasks with images of their own, made from ours since a test may reach no registry."""

from tests.authoring.repository import write
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.images.bases import bundled_tag
from threeclocks.spec.task import load_task

PYTHON = bundled_tag("python")
ACCEPT = "[accept]\nbehaviour = 'true'\n"


async def own_task(folder, toml, files):
    """Sees to it that BASE and PYTHON exist."""
    write(folder / "plain", {"task.toml": ACCEPT, "instruction.md": "Nothing."})
    async with open_backend("docker", "test") as backend:
        await backend.prepare(load_task(folder / "plain", "plain"))
    write(folder / "own", {"task.toml": toml, "instruction.md": "Do it.", **files})
    return load_task(folder / "own", "own")
