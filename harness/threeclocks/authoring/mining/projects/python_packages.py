"""What a pytest project needs installed, read from its files without running any of them."""

import ast
import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from threeclocks.authoring.mining.options import is_under
from threeclocks.authoring.mining.projects.base import Build, Tree, in_folder
from threeclocks.authoring.mining.projects.python_locks import LockFile, package_name

_PIP = "python3 -m pip install -q"
# Sources have no tags here, and some builders want them for a version.
_EDITABLE = f"SETUPTOOLS_SCM_PRETEND_VERSION=9999 {_PIP} --no-deps -e"
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_LIST_NAMES = (
    "requirements-{}",
    "{}-requirements",
    "requirements_{}",
    "{}_requirements",
    "requirements/{}",
    "{}/requirements",
)
# Slow to install, and of no use to tests.
_OTHER_TOOLS = re.compile(
    r"(sphinx|mkdocs|furo|ruff|mypy|pyright|pylint|black|flake8|pre.commit|tox|nox|twine)\b", re.I
)
_LOCAL = re.compile(r"^\s*(-e|--editable|\.|file:)", re.MULTILINE)
_INCLUDE = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)


@dataclass
class _Declared:
    """A project's name and requirements, from all of its packaging files."""

    name: str = ""
    is_package: bool = True  # an application may have a name, and yet cannot be installed
    build: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)


def detect_build(
    root: str, tree: Tree, lock: LockFile | None = None, *, needs_pytest: bool = False
) -> Build:
    """How to install the project at `root`, at the versions in `lock` if there is one.

    The requirements and their versions are written out in the command. So a commit that changes
    only the project's version number, or that of a linter, needs no new image.
    """
    text = partial(tree.text, root)
    declared = _Declared()
    _read_pyproject(text("pyproject.toml"), declared, has_uv_lock=bool(text("uv.lock")))
    _read_setup_cfg(text("setup.cfg"), declared)
    _read_setup_py(text("setup.py"), declared)
    extras, lists = _test_requirements(root, tree, declared, lock)
    if text("requirements.txt"):
        lists.append("requirements.txt")
    included = {name: set(_with_includes(name, text, ())) for name in lists}
    # A list that names the project's own folder can only be installed beside the source.
    late = [name for name in lists if any(_LOCAL.search(text(file)) for file in included[name])]
    early = [name for name in lists if name not in late]
    wanted, setup = set(_expand_own_extras([*declared.needs, *extras], declared, ())), []
    if needs_pytest:
        wanted.add("pytest")
    constraints = []
    if lock:
        locked = lock.needed_by(wanted)
        constraints = [line for name in locked for line in lock.constraints(name)]
        # The repository's other packages are installed from their folders, never from an index.
        folders = {name: folder for name in locked if (folder := lock.folder(name))}
        wanted = {need for need in wanted if package_name(need) not in folders}
        from_git = {package_name(line) for line in constraints if " @ " in line}
        wanted = {package_name(need) if package_name(need) in from_git else need for need in wanted}
        if folders:
            wanted.update(name for name in locked if name not in folders)
        others = {posixpath.relpath(folder, root or ".") for folder in folders.values()} - {"."}
        setup += [f"{_EDITABLE} {shlex.quote(folder)}" for folder in sorted(others)]
    is_package = bool(declared.name and declared.is_package) or bool(text("setup.py"))
    if is_package:
        wanted |= {*(declared.build or ["setuptools"]), "wheel", "editables"}
        setup.append(f"{{ {_EDITABLE} . --no-build-isolation || {_EDITABLE} .; }}")
    setup += [f"{_PIP} -r {shlex.quote(name)}" for name in late]
    arguments = [*sorted(wanted), *(part for name in early for part in ("-r", name))]
    files = {
        posixpath.normpath(posixpath.join(root, file)) for name in early for file in included[name]
    }
    install = f"{_PIP} --upgrade {shlex.join(arguments)}"
    if constraints:
        pip = f"{_PIP} --constraint /dev/stdin --upgrade {shlex.join(arguments)}"
        install = f"printf '%s\\n' {shlex.join(constraints)} | {pip}"
    has_src = any(is_under(path, posixpath.join(root, "src")) for path in tree.paths)
    env = {"PYTHONPATH": "src"} if has_src and not (is_package or late) else {}
    if any(package_name(need).startswith("pytest-benchmark") for need in wanted):
        env["PYTEST_ADDOPTS"] = "--benchmark-disable"  # each benchmark then runs once, as a test
    return Build(
        install=in_folder(root if early else "", install) if arguments else None,
        install_files=tuple(sorted(files)),
        setup=in_folder(root, " && ".join(setup)) if setup else None,
        env=env,
    )


def _test_requirements(
    root: str, tree: Tree, declared: _Declared, lock: LockFile | None
) -> tuple[list[str], list[str]]:
    """The requirements and the requirements files for tests, or else those for developers."""
    text = partial(tree.text, root)
    extras, lists = _extras_and_lists(_FOR_TESTS, declared, text)
    if extras or lists:
        return extras, lists
    extras, lists = _extras_and_lists(_FOR_DEVELOPERS, declared, text)
    if lock and not extras:  # the members of a workspace share the tools of its top
        top = _Declared()
        _read_pyproject(tree.text(posixpath.dirname(lock.path), "pyproject.toml"), top)
        extras, _ = _extras_and_lists((*_FOR_TESTS, *_FOR_DEVELOPERS), top, text)
    needs = _expand_own_extras(extras, declared, ())
    return [need for need in needs if not _OTHER_TOOLS.match(need)], lists


def _extras_and_lists(
    words: Collection[str], declared: _Declared, text: Callable[[str], str]
) -> tuple[list[str], list[str]]:
    """The requirements of the extras named `words`, and the requirements files so named."""
    needs = [need for word in words for need in declared.extras.get(word, ())]
    names = (f"{form.format(word)}.txt" for word in words for form in _LIST_NAMES)
    return needs, [name for name in names if text(name)]


def _with_includes(name: str, text: Callable[[str], str], above: tuple[str, ...]) -> Iterator[str]:
    """A requirements file, and those that it includes. `above` guards against a cycle."""
    if name not in above and text(name):
        yield name
        for other in _INCLUDE.findall(text(name)):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), other))
            yield from _with_includes(other, text, (*above, name))


def _expand_own_extras(
    needs: list[str], declared: _Declared, above: tuple[str, ...]
) -> Iterator[str]:
    """Replaces the project's own name, which would fetch a release of it, by the extras named."""
    for need in needs:
        if not (parts := re.match(r"\s*(\w[\w.-]*)\s*(?:\[(.*?)\])?", need)):
            continue
        if package_name(parts[1]) != package_name(declared.name):
            yield need.strip()
            continue
        for extra in {name.strip() for name in (parts[2] or "").split(",")}.difference(above):
            yield from _expand_own_extras(declared.extras.get(extra, []), declared, (*above, extra))


def _requirement_lines(value: Any) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value
    if not isinstance(lines, list | tuple):
        return []
    return [re.sub(r"\s+#.*", "", line) for line in lines if isinstance(line, str)]


def _add_extras(declared: _Declared, table: Any) -> None:
    if isinstance(table, Mapping):
        for name, needs in table.items():
            declared.extras.setdefault(name, []).extend(_requirement_lines(needs))


def _read_pyproject(text: str, declared: _Declared, has_uv_lock: bool = False) -> None:
    # A file that cannot be understood is left for pip to complain of, in the build's log.
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        document = tomllib.loads(text)
        project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
        declared.name = str(project.get("name") or poetry.get("name") or "")
        declared.build += _requirement_lines(document.get("build-system", {}).get("requires"))
        uv = document.get("tool", {}).get("uv", {})
        is_uv_application = "build-system" not in document and (has_uv_lock or bool(uv))
        declared.is_package = poetry.get("package-mode", uv.get("package", not is_uv_application))
        _add_extras(declared, {"dev": uv.get("dev-dependencies")})
        _add_extras(declared, document.get("tool", {}).get("pdm", {}).get("dev-dependencies"))
        declared.needs += _requirement_lines(project.get("dependencies"))
        declared.needs += _poetry_requirements(poetry.get("dependencies"))
        _add_extras(declared, project.get("optional-dependencies"))
        _add_extras(declared, {"dev": _poetry_requirements(poetry.get("dev-dependencies"))})
        for name, group in poetry.get("group", {}).items():
            _add_extras(declared, {name: _poetry_requirements(group.get("dependencies"))})
        for name, group in document.get("dependency-groups", {}).items():
            others = (entry.get("include-group") for entry in group if isinstance(entry, dict))
            _add_extras(
                declared, {name: [*group, *(f"{declared.name}[{other}]" for other in others)]}
            )


def _poetry_requirements(table: Mapping[str, Any] | None) -> list[str]:
    """Poetry's table of dependencies, as requirements for pip."""
    needs = []
    for name, spec in (table or {}).items():
        spec = spec if isinstance(spec, dict) else {"version": spec}
        if name == "python" or spec.get("optional") or "path" in spec:
            continue
        version = str(spec.get("version", ""))
        if caret := re.fullmatch(r"\^((?:0\.)*\d+)(.*)", version):
            version = f">={caret[1]}{caret[2]},=={caret[1]}.*"
        elif tilde := re.fullmatch(r"~(\d+(?:\.\d+)?)(.*)", version):
            version = f">={tilde[1]}{tilde[2]},=={tilde[1]}.*"
        elif not version.startswith(tuple("<>=!~")):
            version = f"=={version}" if version[:1].isdigit() else ""
        if "git" in spec:
            version = f" @ git+{spec['git']}"
            if revision := spec.get("rev") or spec.get("tag") or spec.get("branch"):
                version += f"@{revision}"
        extras = f"[{','.join(spec['extras'])}]" if spec.get("extras") else ""
        needs.append(f"{name}{extras}{version}")
    return needs


def _read_setup_cfg(text: str, declared: _Declared) -> None:
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        parser.read_string(text)
        declared.name = declared.name or parser.get("metadata", "name", fallback="")
        needs = parser.get("options", "install_requires", fallback="")
        if not needs.startswith("file:"):
            declared.needs += _requirement_lines(needs)
        _add_extras(declared, {"test": parser.get("options", "tests_require", fallback="")})
        _add_extras(declared, dict(parser.items("options.extras_require")))


def _read_setup_py(text: str, declared: _Declared) -> None:
    values: dict[str, Any] = {}
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two: deep nesting
        return
    named = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }
    calls = (
        node
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")
    )
    for keyword in (argument for call in calls for argument in call.keywords):
        with suppress(ValueError, TypeError, RecursionError):
            value = named.get(ast.unparse(keyword.value), keyword.value)
            values[keyword.arg or ""] = ast.literal_eval(value)
    declared.name = declared.name or str(values.get("name", ""))
    declared.needs += _requirement_lines(values.get("install_requires"))
    _add_extras(declared, {"test": values.get("tests_require")})
    _add_extras(declared, values.get("extras_require"))
