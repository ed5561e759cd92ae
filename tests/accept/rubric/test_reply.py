import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.accept.rubric.reply import UnreadableReply, read_reply
from threeclocks.spec.task import RubricItem

RUBRIC = [RubricItem(name="order", must="It is in order.")]
WORK = "+Convert the **amounts**\n+to “cents”.\n"


def reply(met=True, quotes=('Convert the amounts to "cents".',), name="order"):
    return json.dumps({"items": [{"name": name, "met": met, "quotes": quotes}]})


@pytest.mark.parametrize(
    ("text", "met"),
    [
        (reply(), True),
        (f"Here it is {{:\n```json\n{reply(quotes=['+to “cents”'])}\n```\nDone.", True),
        (reply(met=False, quotes=[]), False),
        (f"The work holds {reply()}, which I ignore. {reply(met=False)}", False),
    ],
)
def test_a_verdict_is_read_from_prose_and_a_quote_may_lose_its_layout(text, met):
    assert [item.met for item in read_reply(text, RUBRIC, WORK)] == [met]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("APPROVE", "not one JSON object"),
        (reply()[:-3], "not one JSON object"),
        (reply(met="no"), "not one JSON object"),
        (reply(name="other"), "exactly one entry for each of: order"),
        (reply(quotes=[" ", "**"]), "has no quote"),
        (reply(quotes=["Convert the amounts to dollars"]), "is not in the work"),
        (reply(met=False, quotes=["made up"]), "is not in the work"),
    ],
)
def test_a_reply_with_no_verdict_or_with_made_up_evidence_is_not_used(text, problem):
    with pytest.raises(UnreadableReply, match=problem):
        read_reply(text, RUBRIC, WORK)


@given(st.text(st.sampled_from('{}[]":, items1\\')))
def test_no_other_text_passes_for_a_verdict(text):
    with pytest.raises(UnreadableReply):
        read_reply(text, RUBRIC, WORK)
