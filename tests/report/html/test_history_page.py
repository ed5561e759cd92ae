"""The page of an arm's history, in a browser."""

import pytest

from tests.analysis.history.test_history import store_run
from tests.report.html import browser as browsers
from threeclocks import history_html

pytestmark = pytest.mark.slow


def test_each_figure_is_drawn_over_the_runs_with_the_drift_marked(browser, db, tmp_path):
    store_run(db, 1)
    store_run(db, 2, wait_s=3)
    file = tmp_path / "history.html"
    file.write_text(history_html(db=db), encoding="utf-8")
    page, faults = browsers.watched(browser)
    page.goto(file.as_uri())
    browsers.settle(page)
    line, marked = browsers.series(page, "first_output_ratio")
    assert (line["y"], marked["x"]) == (pytest.approx([1, 3], rel=0.1), [2])
    assert len(browsers.series(page, "cost_per_accepted_ratio")) == 1
    assert page.locator(".chart").count() == 6
    assert page.locator(".sentences strong").inner_text() == "<base> has drifted over 2 runs:"
    page.close()
    assert faults == []
