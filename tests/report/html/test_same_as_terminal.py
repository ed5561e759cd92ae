"""The page is made from the same document as the terminal's report, so it loses none of it."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.promises import stored
from tests.store.recording import call, recording
from threeclocks import get_report
from threeclocks.report.document import Document, Paragraph, PhaseChart, Table
from threeclocks.report.formats import markdown, terminal
from threeclocks.report.html.page import content_of
from threeclocks.report.views.run.report import run_view

CELLS_OF_EACH_ROW = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"


def record_marked_run(db):
    """One arm streams, one streams in part and lacks a price, and one does not stream at all."""
    # An unstreamed call is a span with no parts, as a failed one is, but it succeeded.
    unstreamed = call(wait_s=5, ok=False, OK=True, ERROR_TYPE=None)
    with recording(db) as run:
        run.start(("streams", "partly", "never"))
        run.trial(arm="streams")
        run.trial(arm="partly", calls=[call(cost_usd=None), unstreamed])
        run.trial(arm="never", calls=[unstreamed, unstreamed])
        run.trial(arm="never", repeat=2, outcome="error")
        run.end()


def record_released_run(db):
    stored.build_database(stored.HERE / "format1", db)


def test_the_scoreboard_and_the_phases_have_the_terminals_marks(db, opened):
    record_marked_run(db)
    document, page = run_view(get_report(db=db)), opened(db)
    for text in (terminal.render(document), markdown.render(document).replace("\\", "")):
        for mark in ("≥ $0.0100", "≥ 0.50", "in wait"):
            assert mark in text
    full = terminal.render(replace(document, short_form=None))
    assert "streams *" in full and "* No other arm beats it" in full

    expect(page.locator(".scores bdi")).to_have_text(["streams *", "partly", "never"])
    expect(page.locator("#answer")).to_contain_text("* No other arm beats it")
    expect(page.locator("[data-field=cost_per_accepted_usd] b").nth(1)).to_have_text("≥ $0.0100")
    generation = page.locator(".by-phase .phase-generation b").all_text_contents()
    assert generation[1:] == ["≥ 0.500 s", "in wait"]
    assert "≥" not in generation[0]


@pytest.mark.parametrize("record", [record_marked_run, record_released_run])
def test_every_table_of_the_document_is_on_the_page_cell_for_cell(db, opened, record):
    record(db)
    blocks, page = run_view(get_report(db=db)).blocks, opened(db)
    tables = [block for block in blocks if isinstance(block, Table)]
    tables += [block.table for block in blocks if isinstance(block, PhaseChart)]
    assert len(tables) >= 8
    for table in tables:
        if table.key == "tasks":  # which the page's scripts draw, so that it can be sorted
            cells = page.locator("#task-table tbody :is(th, .tally, b)").all_text_contents()
            assert cells == [cell for row in table.rows for cell in row]
        else:
            rows = page.locator(f'.scroll[aria-label="{table.title}"] tbody tr')
            assert rows.evaluate_all(CELLS_OF_EACH_ROW) == table.rows
        for footnote in table.footnotes:
            assert footnote in page.locator(".footnote").all_text_contents()


def test_a_block_that_the_page_has_no_place_for_is_an_error():
    with pytest.raises(TypeError, match="no place for a Paragraph"):
        content_of(Document([Paragraph("This must not vanish.")]))
