"""Turns a SWE-bench row into the files of a task."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from threeclocks.accept.workspace.protection import PROTECTED
from threeclocks.authoring.audit.change import PATCH
from threeclocks.authoring.draft import drafting
from threeclocks.authoring.mining import only
from threeclocks.authoring.mining.candidate import SOLVE, list_file, tree_of
from threeclocks.authoring.mining.history import GitHistory, is_url
from threeclocks.authoring.mining.options import PLACEHOLDER, MiningOptions
from threeclocks.authoring.mining.projects.base import carried_file
from threeclocks.authoring.mining.projects.python import PYTEST, PythonProject
from threeclocks.authoring.swebench import listed
from threeclocks.authoring.swebench.rows import Row, paths_in
from threeclocks.authoring.task_toml import toml_table
from threeclocks.errors import BadInput
from threeclocks.results.tasks import ImportedTask
from threeclocks.sandbox.protocol import File
from threeclocks.spec.task import load_task

_DEFAULT_MIRROR = "https://github.com"
_PYTEST = f"{PYTEST} {PLACEHOLDER}"
# These two test with runners of their own, and their rows name tests as those do.
_DJANGO = f"python3 tests/runtests.py -v 2 --settings=test_sqlite --parallel 1 {PLACEHOLDER}"
_SYMPY = f"python3 bin/test -C --verbose {PLACEHOLDER}"
_CONDA = "/opt/miniconda3"
_PREBUILT_ENV = {
    "PATH": f"{_CONDA}/envs/testbed/bin:{_CONDA}/bin:"
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "CONDA_PREFIX": f"{_CONDA}/envs/testbed",
    "LANG": "C.UTF-8",
}
_NOTE = """\
# Imported from a SWE-bench row. listed.py applies tests/test.patch, runs the command, and counts
# only the row's tests: FAIL_TO_PASS (behaviour) and PASS_TO_PASS (regression).
"""

Keys = Mapping[str, object]


def import_rows(
    rows: Mapping[str, Row], into: Path, options: MiningOptions, mirror: str | None
) -> list[ImportedTask]:
    """Writes a task for each row. All are checked first, and no folder is overwritten."""
    if mirror and re.match(r"https?://[^/]*@", mirror):
        raise BadInput("--mirror: holds a login, which each task would store. Leave that to git.")
    files_by_row = {where: _files(row, where, options, mirror) for where, row in rows.items()}
    results = []
    for where, row in rows.items():
        folder = into / row.instance_id
        if is_new := not os.path.lexists(folder):
            with drafting(folder) as draft:
                draft.write(files_by_row[where])
                load_task(draft.folder, row.instance_id)
                draft.keep()
        results.append(
            ImportedTask(
                task=row.instance_id,
                outcome="written" if is_new else "exists",
                folder=str(folder),
                behaviour_tests=len(row.FAIL_TO_PASS),
                regression_tests=len(row.PASS_TO_PASS),
            )
        )
    return results


def _files(row: Row, where: str, options: MiningOptions, mirror: str | None) -> list[File]:
    tables: dict[str, Keys] = {"metadata": {"tags": ["imported"], "repo": row.repo}}
    python = "python3"
    if mirror or options.setup or options.install:
        tables["workspace"] = _from_source(row, where, options, mirror or _DEFAULT_MIRROR)
    else:
        tables["environment"] = {"docker_image": row.prebuilt, "workdir": "/testbed"}
        tables["workspace"] = {"env": _PREBUILT_ENV, "memory_mb": 4096}
        # The project's own Python may be too old for our script.
        python = f'"$(PATH={_CONDA}/bin:$PATH; command -v python3)"'
    inner = shlex.quote(_command(row, where, options.test))
    lists = {"behaviour": row.FAIL_TO_PASS, "regression": row.PASS_TO_PASS}
    tables["accept"] = {
        **{
            name: f'{python} -I "$TESTS/listed.py" {name} "$RESULTS" {inner}'
            for name, ids in lists.items()
            if ids
        },
        # Source can look like tests, as django/test/ does.
        "protect": [f"!/{path}" for path in paths_in(row.patch) if PROTECTED.match(path)],
        "seconds": options.seconds,
    }
    texts = {
        "task.toml": _NOTE + "".join(toml_table(name, keys) for name, keys in tables.items()),
        "instruction.md": f"{row.problem_statement}\n",
        "tests/test.patch": row.test_patch,
    }
    files = [File(path, "file", text.encode(errors="replace")) for path, text in texts.items()]
    if row.patch:
        files.append(File(PATCH, "file", row.patch.encode(errors="replace")))
        files.append(File("solution/solve.sh", "file", SOLVE))
    return [
        *files,
        carried_file(listed.__file__),
        carried_file(only.__file__),
        list_file("touched", paths_in(row.test_patch)),
        *(list_file(name, ids) for name, ids in lists.items()),
    ]


def _command(row: Row, where: str, given: str | None) -> str:
    """The command that runs a row's tests. `given` is the user's `--test`."""
    ids = (*row.FAIL_TO_PASS, *row.PASS_TO_PASS)
    files = sorted({path for id in ids if (path := id.partition("::")[0]).endswith(".py")})
    patched = [path for path in paths_in(row.test_patch) if f"+++ b/{path}" in row.test_patch]
    modules = [path for path in patched if path.endswith(".py")]
    template = given or _PYTEST
    if not given and row.repo == "django/django":
        # A changed fixture stands for the tests of its whole application.
        apps = {path.split("/")[1] for path in patched if path.startswith("tests/")}
        labels = [
            path.removeprefix("tests/").removesuffix(".py").replace("/", ".")
            for path in modules
            if path.startswith("tests/")
        ]
        template, files = _DJANGO, labels or sorted(apps)
    elif not given and row.repo == "sympy/sympy":
        template = _SYMPY
    if not files:
        files = modules
    if not files and given:
        files = patched
    if not files:
        raise BadInput(
            f"{where}: FAIL_TO_PASS: its tests are not pytest's. Give --test, with a command that "
            "writes JUnit XML."
        )
    return template.replace(
        PLACEHOLDER, shlex.join(f"./{path}" if path[0] == "-" else path for path in files)
    )


def _from_source(row: Row, where: str, options: MiningOptions, mirror: str) -> Keys:
    """The `[workspace]` keys of a task that is built from its repository, not from an image."""
    keys = {"sandbox": options.base, "commit": row.base_commit}
    if is_url(mirror):
        if len(row.base_commit) < 40:
            raise BadInput(
                f"{where}: base_commit: give all 40 hex digits, or a folder as --mirror."
            )
        given = {key: getattr(options, key) for key in ("install", "install_files", "setup")}
        return {"git": f"{mirror.rstrip('/')}/{row.repo}", **keys, **given}
    with closing(GitHistory(_clone_of(row, where, mirror))) as history:
        try:
            # A row's own set-up does not read a lock file, so the last build is the one like it.
            build = PythonProject(tree_of(history, row.base_commit), "", options).builds()[-1]
        except BadInput:
            raise BadInput(
                f"{where}: base_commit: {history.top} does not have it. Fetch it; in a shallow "
                "clone, run 'git fetch --unshallow'."
            ) from None
        return {"git": str(history.top), **keys, **build.keys}


def _clone_of(row: Row, where: str, mirror: str) -> Path:
    """The clone of a row's repository: in the folder `mirror`, or that folder itself."""
    top = Path(os.path.expanduser(mirror))
    names = row.repo, row.repo.replace("/", "__"), row.repo.rpartition("/")[2]
    for folder in (*(top / f"{name}{end}" for name in names for end in ("", ".git")), top):
        if (folder / ".git").exists() or (folder / "HEAD").is_file():
            return folder
    raise BadInput(
        f"{where}: repo: {top} holds no clone of {row.repo}. Clone it into {top / row.repo}."
    )
