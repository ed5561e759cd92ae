import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.dialects.parsed_request import ParsedRequest
from threeclocks.models.endpoint import Call
from threeclocks.models.failures import Failure
from threeclocks.models.reply import ToolCall, ToolResult
from threeclocks.models.stream import ReplyStream
from threeclocks.servers.proxy.timeline import AgentTimeline
from threeclocks.spans import names
from threeclocks.spans.ledger import ledger
from threeclocks.spans.tracer import Tracer

BRIEF = "Find where the timer is started."


class Scene:
    """Calls at whole seconds. Each is `wait` from end to end, as one that is not streamed is."""

    def __init__(self, **settings):
        self.spans, self.events = [], []
        self.main = Tracer(self.spans.append).root(
            "invoke_agent main", {names.AGENT: "main", names.EXTERNAL: True}
        )
        self.timeline = AgentTimeline(self.main, "big", {"test": ["make check"]}, **settings)

    def at(self, seconds):
        return self.main.start_ns + round(seconds * 10**9)

    def call(self, start, end, *, uses=(), answers=(), fails=False, left=False, **asked):
        usual = {"model": "big", "tools": frozenset({"bash"}), "opening": "Mend it."}
        usual["results"] = tuple(ToolResult(each, f"of {each}") for each in answers)
        call, thread = Call(ReplyStream(DIALECTS["anthropic"])), []
        call.stream.reply.tool_calls = [ToolCall(i, n, json.dumps(a)) for i, n, a in uses]
        call.failure = Failure("throttled", "HTTP 429") if fails else None
        call.cancelled = left

        def write(parent, attributes):
            error = {names.ERROR_TYPE: call.failure.kind if call.failure else None}
            parent.child("chat m", {**attributes, **error}, self.at(start)).end(self.at(end))

        def begin():
            thread.append(self.timeline.begin(ParsedRequest(**usual | asked), self.at(start)))

        self.events.append((start, 1, begin))
        self.events.append((end, 0, lambda: self.timeline.end(*thread, call, write, self.at(end))))

    def end(self, seconds, cut_short=False):
        for *_, happen in sorted(self.events, key=lambda each: each[:2]):
            happen()
        self.timeline.close(self.at(seconds), cut_short=cut_short)
        self.main.end(self.at(seconds))
        booked = ledger(self.spans[-1], self.spans)
        found = Counter({"held": booked.held_ns / 1e9})
        for account, duration_ns in booked.rows.items():
            name = ".".join(filter(None, (account.agent, account.phase, account.kind)))
            found[name] += duration_ns / 1e9
        return dict(+found)

    def named(self, operation):
        return [each.attributes for each in self.spans if each.operation == operation]


def test_the_time_until_results_come_is_tools_and_the_rest_is_the_agents():
    scene = Scene()
    scene.call(2, 3, uses=[("a", "Bash", {"command": "cd x && make check"})])
    scene.call(7, 8, answers="a", replies=1)
    assert scene.end(9) == {"main.agent": 3, "main.wait": 2, "main.tools.test": 4}
    (tool,) = scene.named("execute_tool")
    assert (tool[names.TOOL], tool[names.INFERRED], tool[names.TOOL_RESULT]) == (
        "Bash",
        True,
        "of a",
    )


def test_the_tools_of_one_reply_are_one_span_of_the_weightiest_kind():
    scene = Scene()
    scene.call(0, 1, uses=[("a", "Read", {}), ("b", "shell", {"command": ["sh", "-c", "pytest"]})])
    scene.call(4, 5, answers="ab", replies=1)
    assert scene.end(5) == {"main.wait": 2, "main.tools.test": 3}
    assert [each[names.TOOL] for each in scene.named("execute_tool")] == ["Read+shell"]


def test_a_request_made_again_is_a_retry_and_no_turn():
    scene = Scene()
    scene.call(0, 1, uses=[("a", "Edit", {})])
    for start in (2, 5):
        scene.call(start, start + 1, answers="a", replies=1, fails=True)
    scene.call(10, 11, answers="a", replies=1)
    assert scene.end(11) == {"main.wait": 2, "main.tools.edit": 1, "main.retry": 8}
    assert scene.timeline.main.turns == 2


def test_a_call_that_the_agent_gives_up_on_and_makes_again_is_retry_time():
    scene = Scene()
    scene.call(0, 30, left=True)
    scene.call(31, 32)
    scene.call(32, 35, replies=1, left=True)
    assert scene.end(35) == {"main.retry": 31, "main.wait": 4}


def test_tool_calls_with_the_same_id_stay_in_their_own_conversations():
    scene = Scene()
    scene.call(0, 1, uses=[("a", "Agent", {"prompt": BRIEF})])
    scene.call(1, 2, opening=BRIEF, uses=[("a", "Read", {})])
    scene.call(5, 7, opening=BRIEF, answers="a", replies=1)
    scene.call(7, 8, answers="a", replies=1)
    assert scene.end(8) == {"main.wait": 2, "sub-agent.wait": 3, "sub-agent.tools.read": 3}


def test_a_side_call_gets_only_time_that_nothing_else_explains():
    scene, aside = Scene(), {"model": "small", "tools": frozenset(), "opening": "A title?"}
    scene.call(0, 1, **aside)
    scene.call(1, 4, uses=[("a", "Grep", {})])
    scene.call(2, 5, **aside)
    scene.call(6, 7, answers="a", replies=1)
    assert scene.end(7) == {"side.wait": 1, "main.wait": 4, "main.tools.search": 2}
    assert Counter(each[names.AGENT] for each in scene.named("chat")) == {"main": 2, "side": 2}


def test_sub_agents_that_run_at_once_lie_inside_their_tool_and_count_once():
    scene = Scene()
    scene.call(0, 1, uses=[("a", "Agent", {"prompt": BRIEF}), ("b", "Agent", {"prompt": BRIEF})])
    scene.call(2, 4, opening=BRIEF, uses=[("c", "Read", {})])
    scene.call(2, 3, opening=BRIEF)
    scene.call(5, 8, opening=BRIEF, answers="c", replies=1)
    scene.call(9, 10, answers="ab", replies=1)
    assert scene.end(10) == {
        "main.wait": 2,
        "main.tools.agent": 2,
        "sub-agent.wait": 5,
        "sub-agent.tools.read": 1,
    }


def test_a_sub_agent_in_the_background_has_the_time_for_which_the_main_one_rests():
    scene = Scene(attended=True)
    scene.call(0, 1, uses=[("a", "Agent", {"prompt": BRIEF})])
    scene.call(2, 4, answers="a", replies=1)
    scene.call(3, 9, opening=BRIEF)
    scene.call(9, 10, replies=2, told="Your sub-agent has finished.")
    assert scene.end(10) == {"main.wait": 4, "main.tools.agent": 1, "sub-agent.wait": 5}


def test_a_new_conversation_after_a_compaction_is_still_the_main_agents():
    scene = Scene()
    scene.call(0, 1, uses=[("a", "Read", {})])
    scene.call(2, 3, answers="a", replies=1, told="Sum it up.")
    scene.call(3, 4, opening="So far: …")
    assert scene.end(4) == {"main.wait": 3, "main.tools.read": 1}


def test_an_agent_that_offers_no_tools_is_the_main_one():
    scene = Scene()
    scene.call(0, 1, tools=frozenset(), model="small", opening="A title?")
    scene.call(1, 2, tools=frozenset())
    scene.call(4, 5, tools=frozenset(), replies=1, told="It printed 3.")
    assert scene.end(5) == {"side.wait": 1, "main.wait": 2, "main.agent": 2}


def test_the_wait_for_a_new_message_is_the_persons_only_where_there_is_one():
    for attended, name in ((True, "held"), (False, "main.agent")):
        scene = Scene(attended=attended)
        scene.call(0, 1)
        scene.call(61, 62, replies=1, told="And now the docs.")
        assert scene.end(62) == {"main.wait": 2, name: 60}


def test_the_wait_for_the_answer_to_a_question_is_the_persons():
    for attended, name in ((True, "held"), (False, "main.tools.other")):
        scene = Scene(attended=attended)
        scene.call(0, 1, uses=[("a", "AskUserQuestion", {})])
        scene.call(61, 62, answers="a", replies=1)
        assert scene.end(62) == {"main.wait": 2, name: 60}


def test_a_sub_agent_that_was_interrupted_hides_no_later_wait_for_the_person():
    scene = Scene(attended=True)
    scene.call(0, 1, uses=[("a", "Agent", {"prompt": BRIEF})])
    scene.call(1, 2, opening=BRIEF, uses=[("b", "Read", {})])
    scene.call(3, 4, answers="a", replies=1)
    scene.call(64, 65, replies=2, told="And now the docs.")
    assert scene.end(65) == {"main.wait": 3, "sub-agent.wait": 1, "main.tools.agent": 1, "held": 60}


def test_a_tool_with_no_result_is_known_to_have_run_only_if_it_was_cut_short():
    for cut_short, name in ((True, "main.tools.test"), (False, "main.agent")):
        scene = Scene()
        scene.call(0, 1, uses=[("a", "bash", {"command": "pytest"})])
        assert scene.end(9, cut_short) == {"main.wait": 1, name: 8}


ID = st.sampled_from("abcd")
CALLS = st.fixed_dictionaries(
    {
        "start": st.integers(0, 20),
        "length": st.integers(1, 5),
        "uses": st.lists(st.tuples(ID, st.just("Agent"), st.just({"prompt": BRIEF})), max_size=2),
        "answers": st.lists(ID, max_size=2),
        "fails": st.booleans(),
        "left": st.booleans(),
        "model": st.sampled_from(["big", "small"]),
        "tools": st.sampled_from([frozenset(), frozenset({"bash"})]),
        "opening": st.sampled_from(["Mend it.", BRIEF]),
        "replies": st.integers(0, 2),
        "told": st.sampled_from(["", "Go on."]),
    }
)


@given(st.lists(CALLS, max_size=12), st.booleans(), st.booleans())
def test_whatever_an_agent_does_each_call_is_in_the_tree_once(calls, attended, cut_short):
    scene = Scene(attended=attended)
    for each in calls:
        start, length = each.pop("start"), each.pop("length")
        scene.call(start, start + length, **each)
    assert sum(scene.end(30, cut_short).values()) == 30
    assert len(scene.named("chat")) == len(calls)
    ids = {each.span_id for each in scene.spans}
    assert all(x.parent_span_id in ids for x in scene.spans[:-1])
