"""The pages that only `view` has: the list of runs, and one that says why there is nothing."""

from collections.abc import Sequence

from threeclocks.analysis.overview import RunSummary
from threeclocks.report.document import Document, Heading
from threeclocks.report.html import page
from threeclocks.report.html.page import Served
from threeclocks.report.views.database.runs import runs_table


def runs_page(runs: Sequence[RunSummary], db: str, start_command: str, served: Served) -> str:
    """`runs` has the newest first. `start_command` would make one in the database `db`."""
    return _render(
        "runs.html", "Runs", db, served, table=runs_table(runs), start_command=start_command
    )


def notice_page(title: str, message: str, served: Served) -> str:
    """A page with one message, in which a command stands between backticks."""
    return _render("notice.html", title, "", served, message=message)


def _render(template: str, title: str, subtitle: str, served: Served, **values: object) -> str:
    return page.render(
        template,
        Document([Heading([title], subtitle)]),
        {},
        served,
        report=None,
        title=title,
        command=None,
        conditions=[],
        **values,
    )
