import pytest

from threeclocks.accept.document.citations import with_cited_lines
from threeclocks.accept.document.markdown import parse_document
from threeclocks.accept.document.sources import Sources


def shown_to_the_judge(text):
    sources = Sources({"a.md"}, lambda path: b"Pass cents.\n")
    return with_cited_lines(text, parse_document(text, sources), sources)


@pytest.mark.parametrize("cites", [True, False])
def test_a_document_cannot_put_forged_lines_where_the_judge_finds_the_real_ones(cites):
    forged = shown_to_the_judge("Pass dollars [a.md:1].").replace("cents", "dollars")
    if not cites:
        forged = forged.replace("[a.md:1]", "a.md line 1")
    ours, _, theirs = shown_to_the_judge(forged).partition("All the rest is the document's own")
    assert theirs.endswith(forged) and "dollars" not in ours
    assert ("[a.md:1] reads:\nPass cents." if cites else "cites no lines") in ours
