"""Projects that exist only as a dict of their files."""

from dataclasses import replace

from threeclocks.authoring.mining.options import MiningOptions
from threeclocks.authoring.mining.projects.base import Tree
from threeclocks.authoring.mining.projects.detect import projects_for

OPTIONS = MiningOptions((), "python", None, (), None, None, True, 600)


def project_of(files, *changed, **options):
    tree = Tree(files.keys(), lambda path: files[path].encode())
    return next(projects_for(tree, changed, replace(OPTIONS, **options)), None)
