import pytest

from threeclocks.errors import BadInput
from threeclocks.spec.catalog import bundled, find_tasks


def make(folder):
    folder.mkdir(parents=True)
    (folder / "task.toml").write_text('[accept]\nbehaviour = "true"')
    (folder / "instruction.md").write_text("Do it.")


def task_names(base, *patterns):
    return [task.name for task in find_tasks(patterns, base, "run.toml: tasks")]


@pytest.mark.parametrize("pattern", ["code/*", "code", "Code/", " code\\* "])
def test_bundled_tasks_are_found_by_pattern_or_folder(tmp_path, pattern):
    assert task_names(tmp_path, pattern) == [name for name in bundled() if name.startswith("code/")]


def test_every_bundled_task_loads_once(tmp_path):
    assert task_names(tmp_path, "*", "code/job-cancel") == list(bundled())
    assert "document/backup-policy" in bundled()


def test_own_tasks_have_as_long_a_name_as_tells_them_apart(tmp_path):
    for name in ("my tâches/a/fix", "my tâches/b/fix", "my tâches/b/add", "my tâches/.old/x"):
        make(tmp_path / name)
    assert task_names(tmp_path, "./my tâches/") == ["a/fix", "add", "b/fix"]
    assert (
        task_names(tmp_path, "my*/*/add")
        == task_names(tmp_path, "my tâches/b/add/task.toml")
        == ["add"]
    )


def test_a_task_that_lacks_its_file_is_an_error_and_not_left_out(tmp_path):
    make(tmp_path / "mine/a")
    (tmp_path / "mine/a/task.toml").unlink()
    with pytest.raises(BadInput, match=r"task\.toml: cannot be read"):
        task_names(tmp_path, "./mine")


@pytest.mark.parametrize(
    ("pattern", "fix"),
    [("code/job-cancle", "Did you mean 'code/job-cancel'"), ("./none", "No folder with a task")],
)
def test_an_unknown_task_is_named_with_a_fix(tmp_path, pattern, fix):
    with pytest.raises(BadInput, match=rf"run\.toml: tasks: no task matches .*{fix}"):
        task_names(tmp_path, pattern)
