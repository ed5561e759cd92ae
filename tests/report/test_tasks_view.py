from threeclocks.report.formats import terminal
from threeclocks.report.views.tasks import mining_view, task_checks_view
from threeclocks.results.tasks import Mining, TaskCheck


def test_a_cost_below_a_cent_is_not_shown_as_nothing():
    mining = Mining("repository", "mined", 1, 0, 60, (), (), model_calls=2, cost_usd=0.004)
    assert "2 calls to models cost $0.00400." in terminal.render(mining_view(mining))


def test_the_command_after_checking_the_smoke_tasks_fits_a_line():
    check = TaskCheck("code/a", True, None, None, (), 1, 1)
    last = terminal.render(task_checks_view([check], ["tag:smoke"])).splitlines()[-1]
    assert last.startswith("Next: threeclocks run") and len(last) <= 100
