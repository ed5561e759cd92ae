"""The example notebook, in a real kernel, whose event loop is running all the while."""

import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_committed_without_outputs():
    cells = code_cells(nbformat.read(NOTEBOOK, as_version=4))
    assert [(cell.outputs, cell.execution_count) for cell in cells] == [([], None)] * len(cells)


@pytest.mark.slow
def test_it_runs_and_every_cell_shows_a_small_table(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # so that none of the developer's kernels is used
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    shown = [cell.outputs[-1]["data"] for cell in code_cells(notebook)]
    report, compared, predicted, trial, frame = (data["text/html"] for data in shown)
    for html in (report, compared, predicted, trial):
        assert "simulated model" in html
    assert "4/4" in report and report.count("<img") == 2
    assert "By phase" in compared and "What if" in predicted and "<img" in trial
    assert "candidate" in frame and "task_s" in frame
    assert max(len(data["text/plain"]) for data in shown[:-1]) < 300
    assert len(json.dumps(notebook)) < 200_000
