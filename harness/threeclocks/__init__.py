"""Time AI agents end to end. The names in `__all__`, and nothing else, are public."""

import importlib
from typing import TYPE_CHECKING

from threeclocks.results.display import InNotebook as _InNotebook

if TYPE_CHECKING:
    from threeclocks.api.clean import clean, clean_images
    from threeclocks.api.compare import compare_arms
    from threeclocks.api.demo import run_demo
    from threeclocks.api.doctor import check_setup
    from threeclocks.api.export import export
    from threeclocks.api.history import get_history, history_html
    from threeclocks.api.html import report_html
    from threeclocks.api.ingest import ingest
    from threeclocks.api.init import init_experiment
    from threeclocks.api.logs import read_logs
    from threeclocks.api.mine import mine_tasks
    from threeclocks.api.probe import plan_probe, run_probe
    from threeclocks.api.profiles import list_profiles
    from threeclocks.api.record import record
    from threeclocks.api.rejudge import rejudge
    from threeclocks.api.replay import replay
    from threeclocks.api.report import check_objectives, get_probe, get_probe_history, get_report
    from threeclocks.api.run import plan_experiment, run_experiment
    from threeclocks.api.runs import delete_run, list_runs
    from threeclocks.api.show import get_trial
    from threeclocks.api.simulate import simulate
    from threeclocks.api.sql import query
    from threeclocks.api.tasks import check_tasks, import_tasks, list_tasks, new_task
    from threeclocks.api.view import view
    from threeclocks.api.whatif import whatif
    from threeclocks.errors import BadInput

# Each is imported when it is first used, so that the command line starts quickly.
_NAMES_BY_MODULE = {
    "api.clean": ("clean", "clean_images"),
    "api.mine": ("mine_tasks",),
    "api.compare": ("compare_arms",),
    "api.demo": ("run_demo",),
    "api.doctor": ("check_setup",),
    "api.export": ("export",),
    "api.history": ("get_history", "history_html"),
    "api.ingest": ("ingest",),
    "api.logs": ("read_logs",),
    "api.html": ("report_html",),
    "api.view": ("view",),
    "api.whatif": ("whatif",),
    "api.report": ("check_objectives", "get_probe", "get_probe_history", "get_report"),
    "api.probe": ("plan_probe", "run_probe"),
    "api.profiles": ("list_profiles",),
    "api.record": ("record",),
    "api.rejudge": ("rejudge",),
    "api.replay": ("replay",),
    "api.runs": ("delete_run", "list_runs"),
    "api.show": ("get_trial",),
    "api.sql": ("query",),
    "api.run": ("plan_experiment", "run_experiment"),
    "api.simulate": ("simulate",),
    "api.init": ("init_experiment",),
    "api.tasks": ("check_tasks", "import_tasks", "list_tasks", "new_task"),
    "errors": ("BadInput",),
}

__all__ = [
    "BadInput",
    "check_objectives",
    "check_setup",
    "check_tasks",
    "clean",
    "clean_images",
    "compare_arms",
    "delete_run",
    "export",
    "get_history",
    "get_probe",
    "get_probe_history",
    "get_report",
    "get_trial",
    "history_html",
    "import_tasks",
    "ingest",
    "init_experiment",
    "list_profiles",
    "list_runs",
    "list_tasks",
    "mine_tasks",
    "new_task",
    "plan_experiment",
    "plan_probe",
    "query",
    "read_logs",
    "record",
    "rejudge",
    "replay",
    "report_html",
    "run_demo",
    "run_experiment",
    "run_probe",
    "simulate",
    "view",
    "whatif",
]


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _notebook_html(result: object) -> str | None:
    from threeclocks.report.notebook.results import html_of

    return html_of(result)


_InNotebook.html_of = _notebook_html
