"""Writes runs with exact, made-up times, in the shape that the runner gives them."""

import json
import os
from contextlib import contextmanager

from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.store.journal import Journal

EPOCH_NS = 1_800_000_000 * 10**9


def ns(seconds):
    return round(seconds * 1e9)


def call(wait_s=1.0, generation_s=0.5, cost_usd=0.01, *, ok=True, **attributes):
    """`attributes` are named as in `names`."""
    return {"wait_s": wait_s, "generation_s": generation_s, "ok": ok} | {
        "attributes": {"COST_USD": cost_usd} | attributes
    }


class Recorder:
    def __init__(self, journal, run_id, *, simulated=False, content=True, at_s=0):
        self.journal, self.run_id = journal, run_id
        self.simulated, self.content = simulated, content
        self.now_ns = EPOCH_NS + ns(at_s)

    @contextmanager
    def span(self, parent, name, seconds=0.0, *, ends=True, **attributes):
        trace_id = parent.trace_id if parent else os.urandom(16).hex()
        kept = {
            k: v for k, v in (parent.attributes if parent else {}).items() if k in names.INHERITED
        }
        kept[names.RUN_ID] = self.run_id
        if name == "trial":
            kept[names.TRIAL_ID] = trace_id[:16]
        for key, value in attributes.items():
            if value is not None and (self.content or getattr(names, key) not in names.CONTENT):
                kept[getattr(names, key)] = value
        head = (trace_id, os.urandom(8).hex(), parent and parent.span_id, name, self.now_ns)
        yield Span(*head, self.now_ns, kept)
        self.now_ns += ns(seconds)
        if ends:
            self.journal.add(Span(*head, self.now_ns, kept))

    def leaf(self, parent, name, seconds=0.0, **attributes):
        with self.span(parent, name, seconds, **attributes):
            pass

    def start(self, arms=("base",), planned=None, **conditions):
        conditions = {"arms": [{"name": arm, "model": "m"} for arm in arms]} | conditions
        self.leaf(
            None,
            "run",
            0.001,
            RUN_NAME="swap",
            PLANNED_TRIALS=planned,
            SIMULATED=self.simulated,
            KEEPS_CONTENT=self.content,
            CONDITIONS=json.dumps({"concurrency": [1], "sandbox": "docker"} | conditions),
        )

    def end(self, status="complete", reason=None):
        self.leaf(None, "run_end", 0.001, STATUS=status, REASON=reason)

    def trial(
        self,
        task="code/a",
        arm="base",
        repeat=1,
        outcome="accepted",
        *,
        calls=None,
        setup_s=0.5,
        tool_s=0.25,
        tests_s=4.0,
        snapshot_s=0.0,
        held_s=0.0,
        text="Fix the bug.",
        **attributes,
    ):
        """Returns the trial's id. With no outcome it is killed before any parent span ends."""
        ends = outcome is not None
        attributes = {"CONCURRENCY": 1, "ATTEMPTS": 1, "SIMULATED": self.simulated} | attributes
        asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])
        with self.span(
            None,
            "trial",
            ends=ends,
            TASK=task,
            ARM=arm,
            REPEAT=repeat,
            OUTCOME=outcome,
            **attributes,
        ) as trial:
            self.leaf(trial, "setup", setup_s)
            with self.span(trial, "attempt", ends=ends, ATTEMPT=1) as attempt:
                with self.span(
                    attempt, "invoke_agent main", ends=ends, AGENT="main", INPUT_MESSAGES=asked
                ) as agent:
                    if held_s:
                        self.leaf(agent, "held", held_s)
                    for seq, each in enumerate([call()] if calls is None else calls, 1):
                        self._turn(agent, seq, each, tool_s, text)
                if ends:
                    self._verify(attempt, outcome == "accepted", tests_s, snapshot_s, text)
        return trial.attributes[names.TRIAL_ID]

    def _turn(self, agent, seq, call, tool_s, text):
        wait_s, generation_s = call["wait_s"], call["generation_s"]
        known = {"SEQ": seq, "MODEL": "m", "OK": call["ok"], "SIMULATED": self.simulated}
        if not call["ok"]:
            failed = known | {"ERROR_TYPE": "overloaded", "FIRST_OUTPUT_S": wait_s}
            self.leaf(agent, "chat m", wait_s, **failed | call["attributes"])
            return
        arguments = json.dumps({"command": f"echo {text}"})
        parts = [
            {"type": "text", "content": f"On it: {text}"},
            {"type": "tool_call", "id": "c", "name": "bash", "arguments": arguments},
        ]
        known |= {
            "TTFT_S": wait_s,
            "FIRST_OUTPUT_S": wait_s,
            "GENERATION_S": generation_s,
            "OUTPUT_TOKENS_PER_S": 50 / generation_s,
            "INPUT_TOKENS": 1000,
            "CACHE_READ_TOKENS": 800,
            "OUTPUT_TOKENS": 50,
            "OUTPUT_MESSAGES": json.dumps([{"role": "assistant", "parts": parts}]),
        }
        with self.span(agent, "chat m", **known | call["attributes"]) as chat:
            self.leaf(chat, "wait", wait_s)
            self.leaf(chat, "generation", generation_s)
        tool = {"TOOL": "bash", "TOOL_KIND": "test", "EXIT_CODE": 0}
        self.leaf(
            agent, "execute_tool bash", tool_s, TOOL_ARGUMENTS=arguments, TOOL_RESULT=text, **tool
        )

    def _verify(self, attempt, passed, tests_s, snapshot_s, text):
        with self.span(attempt, "verify", DIFF=f"-old\n+{text}\n") as verify:
            if snapshot_s:
                self.leaf(verify, "snapshot", snapshot_s)
            self.leaf(
                verify,
                "criterion behaviour",
                tests_s,
                CRITERION="behaviour",
                PASSED=passed,
                DETAIL=None if passed else "exit status 1",
                CRITERION_OUTPUT=text,
            )


@contextmanager
def recording(db, run_id="run-1", **settings):
    with Journal(db, run_id) as journal:
        yield Recorder(journal, run_id, **settings)


def record_experiment(db, run_id="run-1", arms=("base", "fast", "hasty"), tasks=6, **settings):
    """Each arm generates faster than the one before, and the third fails every third task."""
    with recording(db, run_id, **settings) as run:
        run.start(arms, planned=len(arms) * tasks * 2)
        for task in range(tasks):
            for repeat in (1, 2):
                for rank, arm in enumerate(arms):
                    run.trial(
                        f"code/task-{task}",
                        arm,
                        repeat,
                        "rejected" if rank == 2 and task % 3 == 0 else "accepted",
                        calls=[call(0.4 + repeat / 20, 0.8 / (1 + 3 * rank))] * (2 + task),
                        tests_s=2 + task % 4,
                    )
        run.end()


def record_session(db, run_id="day", *, at_s=0):
    """As `record` writes it: 10 s of work with no verdict, and 30 s of waiting for the person."""
    with recording(db, run_id, at_s=at_s) as run:
        conditions = json.dumps({"arms": [{"name": "theirs", "model": "m"}], "concurrency": [1]})
        run.leaf(None, "run", RUN_KIND=names.RECORD, CONDITIONS=conditions)
        with (
            run.span(None, "trial", TASK="session", ARM="theirs") as trial,
            run.span(trial, "attempt", ATTEMPT=1) as attempt,
            run.span(attempt, "invoke_agent main", 1, AGENT="main", EXTERNAL=True) as agent,
        ):
            paid = {"OK": True, "MODEL": "m", "COST_USD": 0.25, "OUTPUT_TOKENS": 101}
            clocks = {"TTFT_S": 1.0, "FIRST_OUTPUT_S": 1.0, "GENERATION_S": 2.0}
            with run.span(agent, "chat m", **paid, **clocks) as chat:
                run.leaf(chat, "wait", 1)
                run.leaf(chat, "generation", 2)
            run.leaf(agent, "execute_tool Bash", 1.5, TOOL="Bash", TOOL_KIND="test", INFERRED=True)
            run.leaf(agent, "held", 30, REASON=names.PERSON, INFERRED=True)
            run.leaf(agent, "chat m", 4.5, **paid)
        run.end()
    return trial.attributes[names.TRIAL_ID]
