import re

import pytest

from threeclocks.accept.document.denial import is_denied, may_be_denied
from threeclocks.accept.document.facts import check_facts, check_never
from threeclocks.accept.document.markdown import parse_document
from threeclocks.accept.document.sources import Sources
from threeclocks.spec.task import Fact


def marked(sentence):
    """The match that «these marks» enclose."""
    words = re.search("«(.*)»", sentence)[1]
    return re.search(re.escape(words), re.sub("[«»]", "", sentence))


@pytest.mark.parametrize(
    "sentence",
    [
        "It is not «35 days».",
        "Retention is 30 days, NOT «35 days».",
        "It isn't «35 days».",
        "Backups are not kept for «35 days».",
        "Backups are never stored in «eu-north-1».",
        "It is neither 30 nor «35 days».",
        "It is no longer «35 days».",
        "«35 days» is wrong.",
        "Do not «convert to cents».",
        "Do not convert «to cents».",
        "Do not convert to «cents».",
        "Don't convert the amounts to «cents».",
        "Amounts must not be converted to «cents».",
        "You do not need to «convert».",
        "Never use '«retry=True»'.",
        "It was not caused by v«2.41.0».",
        "It did not expire on «6 May».",
        "There is no need to convert to «cents».",
        "If you upgrade, do not convert to «cents».",
        "Note that it is not «35 days».",
        "It is not the «incident commander» who approves it.",
    ],
)
def test_a_negation_that_governs_the_match_denies_it(sentence):
    assert is_denied(marked(sentence)) and may_be_denied(marked(sentence))


@pytest.mark.parametrize(
    "sentence",
    [
        "They are not kept beyond «35 days».",
        "It must not exceed «35 days».",
        "It takes no more than «4 hours».",
        "It must not take longer than «4 hours».",
        "It was not noticed until «14:07:23».",
        "The alert did not fire for «167 minutes».",
        "It is not 30 days but «35 days».",
        "It is not 30 days, it is «35 days».",
        "Why not? «35 days» is the rule.",
        "Not only «35 days» but a year.",
        "Do not forget to convert to «cents».",
        "Never restore without the «incident commander».",
        "The token did not have «dns.records.write».",
        "The token had no «dns.records.write» permission.",
        "Backups do not run on «db-126».",
        "«db-126» is not backed up.",
        "It was not renewed by «6 May».",
        "The pool had 3 in place of «30».",
        "It was not noticed because «mq-07» was silent.",
        "Tie a knot in «35 days».",
        "If you do not convert to «cents», you will undercharge.",
        "Amounts that are not in «cents» are rejected.",
        "Callers who don't pass «cents» are undercharged.",
        "Alert when retention is not set to «35 days».",
        "Why not use «cents»?",
        "if not «cents»: raise ValueError",
        "Anything other than «35 days» is wrong.",
    ],
)
def test_a_limit_a_lack_or_another_clause_leaves_it_stated(sentence):
    assert not is_denied(marked(sentence))


def parsed(text):
    return parse_document(text, Sources(set(), lambda path: None))


def test_a_fact_needs_one_mention_that_is_not_denied_and_a_denied_rival_is_none():
    facts = [Fact(name="unit", says=r"\bcents\b", rivals="dollars|euros", max_rivals=0)]
    denied = check_facts(facts, parsed("Do **not** convert to `cents`."))
    assert (denied.passed, denied.detail) == (False, "'unit' is only denied")
    assert check_facts(facts, parsed("Do not round to cents. Pass cents, not dollars.")).passed
    assert not check_facts(facts, parsed("Pass cents or dollars.")).passed


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("Nothing of the kind.", True),
        ("Remove `retry=True` from your calls.", True),
        ("Do not call `charge(retry=True)`.", True),
        ("`retry=True` is no longer supported.", True),
        ("Use a policy instead of retry=True.", True),
        ("Delete `retry=True` from your calls.", True),
        ("Removed: the argument `retry=True`.", True),
        ("The `retry=True` argument has been removed.", True),
        ("`retry=True` is gone.", True),
        ("| old | new |\n| - | - |\n| `retry=True` | removed |", True),
        ("Replace `retry=True` with a policy.", True),
        ("Replace the policy with `retry=True`.", False),
        ("Do not remove `retry=True`.", False),
        ("Never call it without `retry=True`.", False),
        ("`retry=True` is not optional.", False),
        ("Pass `retry=True`.", False),
        ("Do not forget to pass retry=True.", False),
        ("Never pass retry=True.\n\n```\ncharge(5, retry=True)\n```", False),
    ],
)
def test_a_forbidden_statement_may_be_warned_against(text, passed):
    finding = check_never(["retry=True"], parsed(text))
    assert finding.passed == passed and "retry" not in finding.hint
