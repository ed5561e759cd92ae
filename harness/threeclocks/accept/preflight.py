"""The checks of a task's criteria that need no image and no sandbox."""

from threeclocks.accept.commands.criteria import require_hidden_tests
from threeclocks.accept.commands.hidden_tests import list_hidden_tests
from threeclocks.accept.document.criteria import require_allowed_document, require_citable_facts
from threeclocks.accept.document.sources import Sources
from threeclocks.accept.workspace.baseline import MAX_FILE_BYTES
from threeclocks.sandbox.folder import read_folder
from threeclocks.spec.task import Task


def check_criteria(task: Task) -> None:
    """BadInput for a task that `Judge.prepare` would refuse, as far as its folder shows."""
    accept = task.accept
    if task.by_reward or accept.behaviour or accept.regression:
        require_hidden_tests(task, bool(list_hidden_tests(task.folder)))
    if not accept.document:
        return
    require_allowed_document(task, accept.document)
    if accept.facts and _starts_as_its_folder(task):
        files = read_folder(task.folder / "workspace")
        data = {file.path: file.data for file in files if len(file.data) <= MAX_FILE_BYTES}
        paths = {file.path for file in files}
        require_citable_facts(task, Sources(paths, data.get))


def _starts_as_its_folder(task: Task) -> bool:
    """Whether nothing but `workspace/` makes the starting files."""
    spec = task.workspace
    made = spec.git or spec.pypi or spec.setup or spec.install or task.has_own_image
    return not (made or (task.folder / "environment").exists())
