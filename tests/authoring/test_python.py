"""What is installed for a pytest project."""

import shlex

import pytest

from tests.authoring.projects import project_of

BUILDERS = {"setuptools", "wheel", "editables"}
PYPROJECT = """
[project]
name = "My_App"
version = "1"
dependencies = ["a>=1"]
optional-dependencies = { fast = ["b"], docs = ["unwanted"] }
[dependency-groups]
base = ["c"]
test = ["my-app[fast]", { include-group = "base" }]
"""
POETRY = """
[tool.poetry]
name = "x"
dependencies = { python = "^3.9", a = "^0.4.1", b = { version = "1", optional = true } }
group.dev.dependencies = { c = "*", sphinx = "*" }
"""
SETUP_PY = "NEEDS = ['a']\nsetup(name='x', install_requires=NEEDS, extras_require={'test': ['b']})"


def build(files, root=""):
    return project_of(
        files, f"{root}/tests/test_a.py".lstrip("/"), paths=(root,) if root else ()
    ).builds()[0]


@pytest.mark.parametrize(
    ("name", "text", "needs"),
    [
        ("pyproject.toml", PYPROJECT, {"a>=1", "b", "c"}),
        ("pyproject.toml", POETRY, {"a>=0.4.1,==0.4.*", "c"}),
        ("setup.cfg", "[metadata]\nname = x\n[options]\ninstall_requires =\n  a\n  b", {"a", "b"}),
        ("setup.py", SETUP_PY, {"a", "b"}),
        ("setup.py", "print 'not Python 3'", set()),
    ],
)
def test_requirements_are_read_without_running_the_project(name, text, needs):
    detected = build({name: text})
    assert set(shlex.split(detected.install.partition("--upgrade")[2])) == needs | BUILDERS
    assert "-e ." in detected.setup


def test_a_new_version_number_installs_the_same():
    bumped = PYPROJECT.replace('version = "1"', 'version = "2"')
    assert build({"pyproject.toml": bumped}) == build({"pyproject.toml": PYPROJECT})


def test_lists_bring_those_they_include_and_wait_for_the_source_if_they_name_it():
    files = {"api/requirements/test.txt": "-r base.txt", "api/requirements/base.txt": "a"}
    detected = build({**files, "api/requirements.txt": "-e .", "api/pytest.ini": ""}, "api")
    assert set(detected.install_files) == files.keys()
    assert detected.install.startswith("cd api && ")
    assert detected.setup.endswith("-r requirements.txt")


UV_LOCK = """
[[package]]
name = "a"
version = "1.5"
dependencies = [{ name = "Deep_One" }, { name = "sibling" }]
[[package]]
name = "deep-one"
version = "1"
resolution-markers = ["python_full_version < '3.11'"]
[[package]]
name = "deep-one"
version = "2"
resolution-markers = ["python_full_version >= '3.11'"]
[[package]]
name = "sibling"
source = { editable = "libs/sibling" }
[[package]]
name = "ruff"
version = "0.1"
[[package]]
name = "pytest"
version = "8.0"
"""
POETRY_LOCK = """
[[package]]
name = "a"
version = "0.4.7"
dependencies = { deep = ">=1" }
[[package]]
name = "deep"
version = "3"
source = { type = "git", url = "https://example.invalid/deep", resolved_reference = "abc" }
"""


def pins(install):
    return shlex.split(install.partition(" | ")[0])[2:]


def test_a_lock_file_pins_what_the_tests_need_and_nothing_else():
    uv = build({"pyproject.toml": PYPROJECT, "uv.lock": UV_LOCK})
    assert pins(uv.install) == [
        "a==1.5",
        "deep-one==1 ; (python_full_version < '3.11')",
        "deep-one==2 ; (python_full_version >= '3.11')",
        "pytest==8.0",
    ]
    assert uv.setup.endswith("-e libs/sibling")  # with no [build-system], it is no package itself
    assert uv == build({"pyproject.toml": PYPROJECT, "uv.lock": UV_LOCK.replace('"0.1"', '"0.2"')})
    poetry = build({"pyproject.toml": POETRY, "poetry.lock": POETRY_LOCK})
    assert pins(poetry.install) == ["a==0.4.7", "deep @ git+https://example.invalid/deep@abc"]


def test_todays_versions_are_the_second_choice_and_say_so():
    project = project_of({"pyproject.toml": PYPROJECT, "uv.lock": UV_LOCK}, "tests/test_a.py")
    locked, unlocked = project.builds()
    assert locked.warning is None and "uv.lock did not work" in unlocked.warning
    assert "==1.5" not in unlocked.install
