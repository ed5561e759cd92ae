from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.spans.test_ledger import flatten, ms_by, tree, trees
from threeclocks.analysis.whatif.call import CALL_PHASES
from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.tree import WhatIfTree
from threeclocks.spans.ledger import ledger
from threeclocks.spans.names import Phase

factors = st.dictionaries(st.sampled_from(Phase), st.floats(1, 100))


def trial(end_ms, *children):
    spans = flatten(tree("trial", 0, end_ms, *children))
    return WhatIfTree(spans[0], spans)


def chat(start_ms, wait_ms, thinking_ms, generation_ms, agent="main", **attributes):
    first, usable = start_ms + wait_ms, start_ms + wait_ms + thinking_ms
    stretches = (("wait", start_ms, first), ("thinking", first, usable))
    stretches += (("generation", usable, usable + generation_ms),)
    children = (tree(*each) for each in stretches if each[2] > each[1])
    return tree("chat m", start_ms, usable + generation_ms, *children, AGENT=agent, **attributes)


def search(call):
    agent = tree("invoke_agent search", call[1], call[2], call, AGENT="search")
    return tree("execute_tool search", call[1], call[2], agent, AGENT="main", TOOL_KIND="search")


def task_ms(recorded, guess="likely", **change):
    return recorded.ledger_under(Change(**change), guess).task_ns / 1e6


@st.composite
def trials(draw):
    """Calls and tools one after another, and now and then searches at once."""
    lengths, steps, at_ms = st.integers(1, 500), [], 0

    def call(agent):
        figures = {"OUTPUT_TOKENS": lengths, "REASONING_TOKENS": lengths}
        figures |= {"WAIT_HOLDS_DECODING": st.booleans(), "OUTPUT_TOKENS_PER_S": lengths}
        attributes = draw(st.fixed_dictionaries({}, optional=figures))
        return chat(at_ms, draw(lengths), draw(lengths) - 1, draw(lengths), agent, **attributes)

    for kind in draw(st.lists(st.sampled_from(["chat", "tool", "held", "searches"]), max_size=6)):
        if kind == "searches":
            added = [search(call("search")), search(call("search"))]
        elif kind == "chat":
            added = [call("main")]
        else:
            added = [tree("held" if kind == "held" else "execute_tool bash", at_ms, at_ms + 40)]
        steps += added
        at_ms = max(each[2] for each in added) + draw(st.integers(0, 3))
    return trial(at_ms, *steps)


@settings(max_examples=300)
@given(trees())
def test_with_no_change_any_tree_keeps_its_ledger_to_the_nanosecond(spans):
    altered = WhatIfTree(spans[0], spans).altered(Change())
    assert ledger(altered[0], altered).rows == ledger(spans[0], spans).rows
    assert {(s.span_id, s.start_ns, s.end_ns) for s in altered} <= {
        (s.span_id, s.start_ns, s.end_ns) for s in spans
    }


@given(trials())
def test_a_factor_of_one_changes_no_nanosecond(recorded):
    assert recorded.ledger_under(Change(faster=dict.fromkeys(Phase, 1.0))) == recorded.measured


@given(trees(), factors)
def test_a_speed_up_never_lengthens_any_tree(spans, faster):
    # Times of a century would be beyond a float's nanoseconds.
    spans = [replace(s, start_ns=s.start_ns % 10**13, end_ns=s.end_ns % 10**13) for s in spans]
    root = WhatIfTree(spans[0], spans).altered(Change(faster=faster))[0]
    assert root.end_ns <= spans[0].end_ns + len(spans)


@given(trials(), st.sampled_from([0.5, 2, 10]))
def test_every_phase_faster_by_one_factor_makes_the_task_faster_by_it(recorded, factor):
    predicted = recorded.ledger_under(Change(faster=dict.fromkeys(Phase, factor)))
    assert predicted.task_ns == pytest.approx(recorded.measured.task_ns / factor, abs=100)
    assert predicted.held_ns == recorded.measured.held_ns


@given(trials(), factors, st.none() | st.floats(1, 5000))
def test_what_followed_still_follows_and_what_started_together_still_does(recorded, faster, speed):
    then = {span.span_id: span for span, _ in recorded.accounts()}
    now = recorded.altered(Change(faster=faster, tokens_per_s=speed))
    steps = [span for span in now if span.parent_span_id == recorded.root.span_id]
    for a, b in permutations(steps, 2):
        if then[a.span_id].end_ns <= then[b.span_id].start_ns:
            assert a.end_ns <= b.start_ns
        if then[a.span_id].start_ns == then[b.span_id].start_ns:
            assert a.start_ns == b.start_ns


@settings(max_examples=300)
@given(
    trials(),
    st.builds(
        Change,
        faster=st.just({}) | st.dictionaries(st.sampled_from(CALL_PHASES), st.floats(0.1, 100)),
        tokens_per_s=st.none() | st.floats(1, 5000),
        ttft_s=st.none() | st.floats(0, 2),
    ),
)
def test_the_quick_sum_is_the_ledgers_and_lies_inside_its_range(recorded, change):
    times = []
    for guess in ("low", "likely", "high"):
        times.append(recorded.task_s_under(change, guess))
        assert times[-1] == pytest.approx(
            recorded.ledger_under(change, guess).task_ns / 1e9, abs=1e-6
        )
    assert times[0] - 1e-6 <= times[1] <= times[2] + 1e-6


def test_a_wait_that_is_all_decoding_gains_nothing_from_a_faster_wait():
    recorded = trial(300, chat(0, 200, 0, 100, WAIT_HOLDS_DECODING=True))
    assert [task_ms(recorded, guess, faster={"wait": 2}) for guess in ("low", "high")] == [200, 300]


def test_a_faster_branch_hands_the_critical_path_to_the_other():
    wordy, waiting = chat(0, 100, 0, 900, "search"), chat(0, 700, 0, 100, "search")
    recorded = trial(1500, search(wordy), search(waiting), tree("verify", 1000, 1500))
    predicted = recorded.ledger_under(Change(faster={"generation": 4}))
    assert ms_by(recorded.measured) == {"wait": 100, "generation": 900, "verification": 500}
    assert ms_by(predicted) == {"wait": 700, "generation": 25, "verification": 500}


def test_a_slower_model_makes_a_search_outlast_the_tool_beside_it():
    recorded = trial(500, search(chat(0, 100, 0, 100, "search")), tree("execute_tool grep", 0, 500))
    assert task_ms(recorded, faster={"generation": 2}) == 500
    assert task_ms(recorded, faster={"generation": 0.1}) == 1100


def test_a_tool_that_began_during_a_reply_leaves_no_idle_time_when_the_reply_shrinks():
    recorded = trial(1200, chat(0, 100, 0, 900), tree("execute_tool bash", 800, 1200))
    assert task_ms(recorded, faster={"generation": 9}) == 600


def test_a_change_can_be_narrowed_to_one_agent_and_to_one_kind_of_tool():
    tools = [
        tree("execute_tool bash", at, at + 100, AGENT="main", TOOL_KIND=kind)
        for at, kind in ((400, "test"), (500, "build"))
    ]
    recorded = trial(600, chat(0, 100, 0, 100), search(chat(200, 100, 0, 100, "search")), *tools)
    assert task_ms(recorded, ttft_s=0, agent="search") == 500
    assert task_ms(recorded, faster={"tools.test": 4}) == 525
    assert task_ms(recorded, faster={"tools": 2, "tools.test": 2}) == 475
    assert task_ms(recorded, faster={"tools": 2}, agent="search") == 600


def test_a_speed_covers_thinking_and_a_first_token_time_leaves_connecting():
    recorded = trial(
        4000, chat(0, 1000, 2000, 1000, OUTPUT_TOKENS=301, REASONING_TOKENS=200, CONNECT_S=0.05)
    )
    predicted = recorded.ledger_under(Change(tokens_per_s=1000, ttft_s=0.2))
    assert ms_by(predicted) == {"wait": 250, "thinking": 200, "generation": 100}


def test_a_failed_call_and_its_back_off_are_not_the_models_pace():
    failed = tree("chat m", 0, 300, ERROR_TYPE="server", OUTPUT_TOKENS=5)
    recorded = trial(1300, failed, tree("backoff", 300, 1300))
    assert task_ms(recorded, tokens_per_s=1000, ttft_s=0, faster={"wait": 2}) == 1300
    assert task_ms(recorded, faster={"retry": 2}) == 650


def test_thinking_that_is_hidden_in_the_wait_gains_too_within_a_range():
    hidden = {"OUTPUT_TOKENS": 1101, "REASONING_TOKENS": 1000, "WAIT_HOLDS_DECODING": True}
    recorded = trial(11500, chat(0, 10500, 0, 1000, OUTPUT_TOKENS_PER_S=100, **hidden))
    ends = [task_ms(recorded, guess, tokens_per_s=1000) for guess in ("low", "likely", "high")]
    assert ends == [1100, 1600, 10600]
    assert task_ms(recorded, ttft_s=0.1) == 11100
    assert task_ms(recorded, faster={"thinking": 2}) == 6500
    assert task_ms(recorded, "low", faster={"generation": 2}) == 11000


def test_a_call_that_was_not_streamed_promises_no_gain_but_shows_how_much_there_could_be():
    recorded = trial(5000, tree("chat m", 0, 5000, OUTPUT_TOKENS=501))
    assert task_ms(recorded, tokens_per_s=1000) == 5000
    assert task_ms(recorded, "low", tokens_per_s=1000) == 500
    assert task_ms(recorded, "low", faster={"generation": 5}) == 1000
    assert task_ms(recorded, tokens_per_s=1000, ttft_s=0.25) == 750
