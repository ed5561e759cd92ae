"""The page itself: templates, styles and scripts in one, under a policy that lets nothing out."""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

from threeclocks.analysis import units
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.results import SIMULATED, plain
from threeclocks.report.document import (
    Answer,
    Document,
    Heading,
    NextCommand,
    PhaseChart,
    Scoreboard,
    Table,
    Warnings,
)
from threeclocks.report.phases import PHASE_STYLES
from threeclocks.text import count, printable

_PACKAGE = files(__package__)
_STYLES = (
    "theme",
    "layout",
    "tables",
    "answer",
    "time",
    "charts",
    "tasks",
    "trial",
    "view",
    "print",
)
# The scripts share one scope. Only the last one does anything when it is loaded.
_SCRIPTS = (
    "dom",
    "labels",
    "charts",
    "whatif",
    "tasks",
    "steps",
    "waterfall",
    "verdict",
    "trial",
    "live",
    "start",
)
# Arms take symbols and colours in turn. With 7 of one and 6 of the other, 42 arms look different.
_ARM_SYMBOLS = ("●", "■", "◆", "▲", "▼", "✚", "★")
_ARM_COLOURS = 6
# Plotly's script ends by registering maps, 3-D and some forty other kinds of chart, and starting
# those is most of a page's loading. Ours are all of the one kind that is built in: scatter.
_OPTIONAL_CHART_TYPES = re.compile(r"\.register\(\[(?:[\w$]+\(\),)+[\w$]+\(\)\]\)")


@dataclass(frozen=True)
class Served:
    """What a page needs to know when `view` serves it, and it is no file."""

    tab: str  # runs, history or logs
    version: str  # which the page sends back, to ask whether it has changed
    is_update: bool  # for a page that is open already, and so has its scripts and styles


@dataclass
class PageContent:
    """A document's blocks, sorted by where the templates put them."""

    heading: Heading | None = None
    answer: Answer = field(default_factory=lambda: Answer(()))
    warnings: list[str] = field(default_factory=list)
    scoreboard: Scoreboard | None = None
    phase_chart: PhaseChart | None = None
    placed_tables: dict[str, Table[Any]] = field(default_factory=dict)  # by their keys
    other_tables: list[Table[Any]] = field(default_factory=list)


def content_of(document: Document) -> PageContent:
    """Raises TypeError for a block that the page has no place for, so that none is lost."""
    content = PageContent()
    for block in document.blocks:
        match block:
            case Heading():
                content.heading = block
            case Answer():
                content.answer = block
            case Warnings():
                content.warnings += block.sentences
            case Scoreboard():
                content.scoreboard = block
            case PhaseChart():
                content.phase_chart = block
                content.other_tables.append(block.table)
            case Table() if block.key:
                content.placed_tables[block.key] = block
            case Table():
                content.other_tables.append(block)
            case NextCommand():
                pass  # It is for a terminal.
            case _:
                raise TypeError(f"The HTML page has no place for a {type(block).__name__}.")
    return content


def render(
    template: str,
    document: Document,
    script_data: Mapping[str, object],
    served: Served | None = None,
    **values: object,
) -> str:
    """The whole page. The template gets the document as `content`, and `values` beside it."""
    if served:
        script_data = {**script_data, "served": {"tab": served.tab, "version": served.version}}
    data = json.dumps(_printable_json(script_data), separators=(",", ":"))
    assets = None
    if not (served and served.is_update):
        assets = _assets(has_charts="charts" in script_data, is_served=served is not None)
    return render_fragment(
        template,
        content=content_of(document),
        served=served,
        assets=assets,
        data=Markup(data.replace("<", "\\u003c")),  # so that no text can close its <script>
        **values,
    )


def _assets(*, has_charts: bool, is_served: bool) -> dict[str, str]:
    """A page's scripts and styles, and the policy that lets only those scripts run."""
    scripts = "\n".join(_read("scripts", f"{name}.js") for name in _SCRIPTS)
    scripts = f'"use strict";\n(() => {{\n{scripts}}})();'
    policy = (
        f"default-src 'none'; script-src {_csp_hash(scripts)} {_csp_hash(plotly_script())}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    if is_served:
        policy += "; connect-src 'self'"
    styles = [_read("styles", f"{name}.css") for name in _STYLES]
    for phase, style in PHASE_STYLES.items():
        styles.append(f".phase-{phase} {{ --phase: {style.colour}; }}")
    return {
        "policy": policy,
        "styles": Markup("\n".join(styles)),
        "scripts": Markup(scripts),
        "plotly": Markup(plotly_script() if has_charts else ""),
    }


def render_fragment(template: str, **values: object) -> str:
    """One template, with nothing around it."""
    return _environment().get_template(template).render(**values)


@functools.cache
def plotly_script() -> str:
    """Plotly's script, which hatch_build.py puts beside this package, for scatter charts alone."""
    # Reading it as text turns line ends into \n, as a browser does before it takes the hash.
    script = (files("threeclocks_plotly") / "plotly.min.js").read_text("utf-8")
    script = _OPTIONAL_CHART_TYPES.sub(".register([])", script, count=1)
    return f'{script}\n;dispatchEvent(new Event("plotly-loaded"));'


def _read(folder: str, name: str) -> str:
    return (_PACKAGE / folder / name).read_text("utf-8")


def _csp_hash(script: str) -> str:
    """The entry of a Content Security Policy that lets this one script run."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _printable_json(value: object) -> object:
    """`value` in JSON's types, with no control character in a string and no null in an object."""
    match value:
        case str():
            return printable(value)
        case Mapping():
            return {key: _printable_json(item) for key, item in value.items() if item is not None}
        case list() | tuple():
            return [_printable_json(item) for item in value]
    return plain(value)


def _printable_unless_markup(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _arm_mark(arm_index: int) -> Markup:
    """The coloured symbol that stands for an arm, all over the page."""
    tag = Markup('<span class="mark" style="color: var(--arm-{})" aria-hidden="true">{}</span>')
    return tag.format(arm_index % _ARM_COLOURS, _ARM_SYMBOLS[arm_index % len(_ARM_SYMBOLS)])


def _column_groups(table: Table[Any]) -> list[tuple[str, int]]:
    """The name of each group of columns, and how many it spans."""
    groups = groupby(table.columns, lambda column: column.group)
    return [(name, len(list(columns))) for name, columns in groups]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable_unless_markup,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        confidence_text=confidence_text,
        units=units,
        count=count,
        mark=_arm_mark,
        column_groups=_column_groups,
        SIMULATED=SIMULATED,
    )
    return environment
