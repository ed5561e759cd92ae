"""Which kind of project a repository holds."""

from collections.abc import Iterator, Sequence

from threeclocks.authoring.mining.options import PLACEHOLDER, MiningOptions
from threeclocks.authoring.mining.projects.base import Project, Tree
from threeclocks.authoring.mining.projects.cargo import CargoProject
from threeclocks.authoring.mining.projects.custom import CustomProject
from threeclocks.authoring.mining.projects.go import GoProject
from threeclocks.authoring.mining.projects.node import NodeProject
from threeclocks.authoring.mining.projects.python import PythonProject
from threeclocks.errors import BadInput

_KINDS: tuple[type[Project], ...] = (PythonProject, GoProject, CargoProject, NodeProject)


def projects_for(tree: Tree, changed: Sequence[str], options: MiningOptions) -> Iterator[Project]:
    """The projects that might test a change to these paths. A repository may hold several."""
    for kind in [CustomProject] if options.test else _KINDS:
        if project := kind.find(tree, changed, options):
            yield project


def require_known_kind(tree: Tree, options: MiningOptions, where: object) -> None:
    """Raises BadInput unless there is some way to run the tests of `tree`."""
    if options.test or any(kind.is_in(tree) for kind in _KINDS):
        return
    raise BadInput(
        f"{where}: has no tests of a known kind: pytest, Cargo, Go modules, node --test, Jest, "
        "Vitest or Mocha. For another runner, give --test, and what else it needs:\n"
        f"  --test 'COMMAND {PLACEHOLDER}'  runs those files, and writes JUnit XML to $RESULTS\n"
        "  --base IMAGE              an image with the toolchain, or --dockerfile PATH\n"
        "  --install 'COMMAND'       installs the dependencies"
    )
