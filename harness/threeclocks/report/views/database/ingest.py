"""What `ingest` added to the database."""

from pathlib import Path

from threeclocks.analysis.command_results import Ingested
from threeclocks.report.document import BlankLine, Block, Document, Paragraph, Warnings
from threeclocks.report.views.database.runs import runs_view
from threeclocks.spans.names import INGEST
from threeclocks.text import count


def ingest_view(ingested: Ingested, db: Path) -> Document:
    summary = "Added nothing."
    # Traces have no verdicts and exports have many spans, so this is a table with a row for each.
    is_table = all(run.kind == INGEST and run.accepted is not None for run in ingested.runs)
    noun = "result" if ingested.runs and is_table else "span"
    if ingested.spans:
        summary = f"Added {count(ingested.trials, 'trial')} from {count(ingested.spans, noun)}."
    if ingested.known_spans:
        summary += f" The database had {count(ingested.known_spans, noun)} already."
    blocks: list[Block] = [Paragraph(summary, bold=True), Warnings(ingested.warnings)]
    if ingested.runs:
        blocks += [BlankLine(), *runs_view(ingested.runs, db).blocks]
    return Document(blocks, json_value=lambda: ingested)
