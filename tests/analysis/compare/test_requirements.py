import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threeclocks.analysis.compare.requirements import FIGURES, parse
from threeclocks.errors import BadInput


@pytest.mark.parametrize(
    ("text", "command", "read"),
    [
        ("task_ratio<=.9", "compare", ("task_ratio", "<=", 0.9, None)),
        (" Accepted_Rate_Diff ≥ −20 %\n", "compare", ("accepted_rate_diff", ">=", -0.2, None)),
        ("accepted_rate > 80%", "report", ("accepted_rate", ">", 0.8, None)),
        ("task_s.p95 <= 60s", "report", ("task_s", "<=", 60, 0.95)),
        ("ttft_s.p99.5 < 2", "report", ("ttft_s", "<", 2, 0.995)),
    ],
)
def test_a_requirement_is_read_as_people_type_it(text, command, read):
    requirement = parse(text, command)
    assert (requirement.figure, requirement.sign, requirement.threshold, requirement.share) == read


@pytest.mark.parametrize(
    ("text", "command", "hint"),
    [
        ("task_ration <= 1", "compare", "Did you mean 'task_ratio'"),
        ("task_ratio <= 1", "report", "`threeclocks compare`"),
        ("task_ratio", "compare", "in quotes"),
        ("task_ratio <= 1 and accepted_rate_diff >= 0", "compare", "Repeat --require"),
        ("task_ratio <= nan", "compare", "a number"),
        ("task_ratio <= 1 + 1", "compare", "a number"),
        ("task_ratio <= 10%", "compare", "0.9 is 10% less"),
        ("task_ratio.low <= 1", "compare", "whole interval"),
        ("accepted_rate_diff >= -5", "compare", "5 points worse"),  # it would always pass
        ("accepted_rate <= 80", "report", "between 0 and 1"),
        ("task_s <= 60", "report", "'task_s.p90 <= 60'"),
        ("task_s.p100 <= 60", "report", "p99.9"),
        ("task_s.p90 >= 60", "report", "Use <="),
    ],
)
def test_a_mistake_names_its_fix(text, command, hint):
    with pytest.raises(BadInput) as refused:
        parse(text, command)
    assert hint in str(refused.value)


def test_code_is_refused_and_not_run(tmp_path):
    with pytest.raises(BadInput):
        parse(f"task_ratio <= open('{tmp_path}/ran', 'w').write('')", "compare")
    assert not list(tmp_path.iterdir())


def piece(*likely):
    return st.one_of(*[st.sampled_from(likely)] * 3, st.text(max_size=3))


@settings(max_examples=1000)
@given(
    st.tuples(
        piece(*FIGURES["compare"], *FIGURES["report"]),
        piece("", ".p95", ".p0", ".", ".__class__"),
        piece("<=", " > ", "<", "==", "≥"),
        piece("0.5", "-.1", "0", "1e999", "9" * 400, "inf", "٣", "1_0"),
        piece("", "%", "s", ")"),
    ).map("".join),
    st.sampled_from(list(FIGURES)),
)
def test_any_text_is_a_sound_requirement_or_bad_input(text, command):
    try:
        requirement = parse(text, command)
    except BadInput:
        return
    assert requirement.figure in FIGURES[command] and math.isfinite(requirement.threshold)
    assert requirement.share is None or 0 < requirement.share < 1
    assert parse(requirement.text, command) == requirement
