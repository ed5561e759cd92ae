"""Every span name and attribute, once. An attribute whose value is unknown is absent.

One trace is one trial:

    trial
    ├─ setup                      > mcp_index SERVER, mcp_start SERVER
    └─ attempt
       ├─ invoke_agent plan
       ├─ invoke_agent main
       │  ├─ held                 outside the clocks
       │  ├─ chat MODEL           > wait, thinking, generation
       │  ├─ backoff
       │  ├─ invoke_agent compact
       │  ├─ execute_tool bash
       │  └─ execute_tool search  > invoke_agent search; likewise for advisor
       ├─ invoke_agent escalate   in place of main, and after a `setup` of its own if it is fresh
       ├─ review                  > invoke_agent review; then invoke_agent main, if sent back
       └─ verify                  > snapshot, diff, fresh_sandbox, criterion NAME

A run has a trace of its own: `run` at its start, `prepare` for each task, `run_end` at its end.
A `chat` directly under `run` is the run's own check of an endpoint: it has no arm and no trial.
A probe is a run with no trials. Each of its calls is a trace: `sample` > `chat MODEL`.
Spans are written as they end, so a trial's calls arrive before the trial does.
"""

from enum import StrEnum


class Op(StrEnum):
    """The first word of a span's name."""

    RUN = "run"
    PREPARE = "prepare"
    DEPLOYMENT = "deployment"
    SERVER_SAMPLE = "server_sample"
    RUN_END = "run_end"
    TRIAL = "trial"
    SETUP = "setup"
    MCP_INDEX = "mcp_index"
    MCP_START = "mcp_start"
    ATTEMPT = "attempt"
    AGENT = "invoke_agent"
    HELD = "held"
    CHAT = "chat"
    WAIT = "wait"
    THINKING = "thinking"
    GENERATION = "generation"
    BACKOFF = "backoff"
    TOOL = "execute_tool"
    REVIEW = "review"
    VERIFY = "verify"
    SNAPSHOT = "snapshot"
    DIFF = "diff"
    FRESH_SANDBOX = "fresh_sandbox"
    CRITERION = "criterion"
    SAMPLE = "sample"


class Phase(StrEnum):
    """What a nanosecond of clock 3 is spent on."""

    SETUP = "setup"
    WAIT = "wait"
    THINKING = "thinking"
    GENERATION = "generation"
    UNSPLIT = "unsplit"
    TOOLS = "tools"
    TESTS = "tests"
    VERIFICATION = "verification"
    RETRY = "retry"
    AGENT = "agent"
    HARNESS = "harness"


class Outcome(StrEnum):
    """How a trial ended."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    LIMIT = "limit"
    FAILED = "failed"
    ERROR = "error"
    INTERRUPTED = "interrupted"

    @property
    def counts(self) -> bool:
        """Whether the outcome is the arm's, and so part of its rate."""
        return self not in (Outcome.ERROR, Outcome.INTERRUPTED)


class Ending(StrEnum):
    """Why a reply ended, whatever the provider calls it."""

    COMPLETE = "complete"  # the model ended its turn, with tool calls or without
    OUTPUT_CAP = "output_cap"
    CONTEXT_FULL = "context_full"
    REFUSED = "refused"  # by the model, or by the provider's filter
    PAUSED = "paused"  # by the provider, which wants the same conversation sent again
    UNKNOWN = "unknown"  # a finish reason that this release has never seen


class Escalation(StrEnum):
    """Why the model of `escalate` took over."""

    TURNS = "turns"
    REJECTION = "rejection"
    LIMIT = "limit"


MAIN_AGENT = "main"
SEARCH_AGENT = "search"
REVIEW_AGENT = "review"
PLAN_AGENT = "plan"
ADVISOR_AGENT = "advisor"
ESCALATE_AGENT = "escalate"
COMPACT_AGENT = "compact"
JUDGE_AGENT = "judge"  # of rubrics. Also the reason of the time that is held for it
SUB_AGENT = "sub-agent"  # of someone else's agent
HOOKS_AGENT = "hooks"  # the programs that it runs on events, as its log times them
SIDE_AGENT = "side"  # its calls outside any conversation with tools, such as for a title
# The first words of a message, by which the simulated model knows its role.
REVIEW_OPENING = "Review this work."
PLAN_OPENING = "Plan this task."
ADVICE_OPENING = "Advise on this work."
TAKE_OVER_OPENING = "Take over from the engineer of this transcript."
COMPACT_OPENING = "Summarise the work in this conversation."
JUDGE_OPENING = "Judge this work against its rubric."
SIMULATED_HEADER = "x-threeclocks-simulated"  # on each response of the simulated model

# Handed down: a span has these wherever an ancestor has.
RUN_ID = "threeclocks.run_id"
TRIAL_ID = "threeclocks.trial_id"  # the first 16 digits of the trace's id
ARM = "threeclocks.arm"
ATTEMPT = "threeclocks.attempt"  # from 1
AGENT = "gen_ai.agent.name"
INHERITED = frozenset({RUN_ID, TRIAL_ID, ARM, ATTEMPT, AGENT})

# On several kinds of span.
OPERATION = "gen_ai.operation.name"
ERROR_TYPE = "error.type"
CANCELLED = "cancelled"  # the error type of work that we cut short; it did not fail
SIMULATED = "threeclocks.simulated"  # on run, trial and chat
REASON = "threeclocks.reason"  # on trial, run_end, held and backoff
EXPORTED_SPANS = "threeclocks.export.spans"  # on an exported trial and run_end: how many it has
PERSON = "person"  # the reason of time that was held for the person at the keyboard
BACKGROUND = "threeclocks.background"  # it gets only the time that no other sibling explains
UNSPLIT = "threeclocks.unsplit"  # what its own time was spent on is not known
TASK = "threeclocks.task"  # on trial and prepare

# run
RUN_NAME = "threeclocks.run.name"
RUN_KIND = "threeclocks.run.kind"  # PROBE, whose CONDITIONS are its plan; absent for an experiment
PROBE = "probe"
REPLAY = "replay"  # a kind too. Its CONDITIONS have `replay_of` and `change`, and no `identity`
RECORD = "record"  # a kind too: a command behind the proxy, as one trial with no OUTCOME
INGEST = "ingest"  # a kind too: traces from elsewhere, each a trial with no OUTCOME, or results
LOGS = "logs"  # a kind too: agents' own logs, with a trial for each request and no OUTCOME
REJUDGE = "rejudge"  # a kind too: an experiment's trials, copied with new verdicts
# JSON list: the trials that do not count, since their task has changed. The latest `run` holds.
SUPERSEDED = "threeclocks.run.superseded"
PLANNED_TRIALS = "threeclocks.run.planned_trials"
KEEPS_CONTENT = "threeclocks.run.content"
CONDITIONS = "threeclocks.run.conditions"  # JSON: see `spans.conditions`

FROM_FILE = "threeclocks.run.from_file"  # it was exported elsewhere, and ingested here
INGEST_ISSUES = "threeclocks.ingest.faults"  # JSON: {issue: count}, of a run and of its trials
SOURCE_SPANS = "threeclocks.ingest.spans"  # on such a trial: how many spans its trace had

# deployment: what an arm's server said of itself as the run began
REPORTED = "threeclocks.deployment.reported"  # JSON: {weights, precision, runtime, context}
DISPUTED = "threeclocks.deployment.disputed"  # JSON: the keys on which the experiment differs

# server_sample: one reading of `metrics_url`, with CONCURRENCY, and ERROR_TYPE if it failed
RUNNING_REQUESTS = "threeclocks.server.running_requests"
QUEUED_REQUESTS = "threeclocks.server.queued_requests"
KV_CACHE_SHARE = "threeclocks.server.kv_cache_share"  # from 0 to 1
GPU_MEMORY_BYTES = "threeclocks.server.gpu_memory_bytes"
PROCESS_MEMORY_BYTES = "threeclocks.server.process_memory_bytes"

# run_end
STATUS = "threeclocks.run.status"  # complete, or incomplete with a reason

# trial
REPEAT = "threeclocks.repeat"  # from 1
CONCURRENCY = "threeclocks.concurrency"
TAGS = "threeclocks.task.tags"  # JSON list
OUTCOME = "threeclocks.outcome"
ATTEMPTS = "threeclocks.attempts"
QUEUED_S = "threeclocks.queued_s"
TEARDOWN_S = "threeclocks.teardown_s"
PEAK_MEMORY_BYTES = "threeclocks.peak_memory_bytes"
LOOP_LAG_S = "threeclocks.loop_lag_s"  # the worst during the trial
HOST_BUSY_SHARE = "threeclocks.host_busy_share"  # of all the host's CPUs, from 0 to 1
HARDWARE_USD = "threeclocks.hardware_usd"  # the trial's share of a `per_hour` price
SPLIT_BLOCK = "threeclocks.split_block"  # other arms of its block ran before the run was resumed
UNTIMED = "threeclocks.untimed"  # another harness gave no time for it, so its span has no length
# A trial of another harness that has no calls has its own COST_USD, or else COST_IS_PARTIAL.
EXTENSION = "threeclocks.extension"  # k, if the run's k-th extension made the trial
DRIFT_CHECK = "threeclocks.drift_check"  # it only repeats a trial of the base, and does not count
NODE = "threeclocks.node"  # of a cluster; on every span that a node made
# It also has `emulated`, such as "amd64 on arm64", where the image is for another processor.
FINGERPRINTS = "threeclocks.fingerprints"  # JSON: {task, recipe, image, tools, limits, arm}

# A trial of a rejudged run
COPIED = "threeclocks.copied"  # on each of its spans: another run paid for it
COPY_OF = "threeclocks.rejudge.copy_of"  # the id of the trial in which the work was really done
EARLIER_OUTCOME = "threeclocks.rejudge.earlier_outcome"
EARLIER_ATTEMPTS = "threeclocks.rejudge.earlier_attempts"
NOT_REJUDGED = "threeclocks.rejudge.not_rejudged"  # why it could not be judged again
JUDGED_LATER = "threeclocks.judged_later"  # the id of the trial in this run whose kept work it is
PERSON_ACCEPTS = "threeclocks.rejudge.person_accepts"  # from `--verdicts`; it changes no outcome
LACKS_ATTEMPT = "threeclocks.rejudge.lacks_attempt"  # now rejected, it would have had another

# A trial that was read from a log, which also has KEEPS_CONTENT
LOG_THREAD = "threeclocks.log.thread"  # a digest of its conversation's id
LOG_FOLDERS = "threeclocks.log.folders"  # digests of the agent's folder and of those above it
LOG_SIZE = "threeclocks.log.size"  # it grows as more is written about the request

# sample, which also has CONCURRENCY, LOOP_LAG_S, HOST_BUSY_SHARE and HARDWARE_USD
PROBE_INPUT = "threeclocks.probe.input"  # 1k, 10k, 100k or vision
SENT_NS = "threeclocks.probe.sent_ns"
PEAK_TOKENS_PER_S = "threeclocks.probe.peak_tokens_per_s"
CURVE = "threeclocks.probe.curve"  # JSON: [[seconds since it was sent, tokens streamed by then]]
GAPS = "threeclocks.probe.gaps"  # JSON: [[seconds between two tokens, how often]]

# setup, and its mcp_index and mcp_start
MCP_SERVER = "threeclocks.mcp.server"
# An external agent starts its servers itself. This is how long they took in the run's own check.
MCP_CHECKED_START_S = "threeclocks.mcp.checked_start_s"

# attempt
ESCALATION = "threeclocks.escalation"  # an `Escalation`, in the attempt in which it took over
FILES_USED = "threeclocks.files_used"  # the model was shown one of the arm's files, or named one

# invoke_agent
COMPACTED = "threeclocks.compacted"  # of `compact`: whether it gave a summary
EXTERNAL = "threeclocks.external"  # someone else's: time that its calls do not explain is `agent`
AGENT_OUTPUT = "threeclocks.agent.output"  # what its command printed
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"  # JSON: [{type: "text", content}]
# JSON: [{role: "user", parts: [{type: "text", content}]}], only what this attempt adds.
INPUT_MESSAGES = "gen_ai.input.messages"

# chat
PROVIDER = "gen_ai.provider.name"
MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
SERVER_ADDRESS = "server.address"  # only where ingested
REQUEST_ID = "threeclocks.request_id"
STOP_REASON = "threeclocks.stop_reason"  # in the provider's words
ENDING = "threeclocks.ending"  # an `Ending`
UNKNOWN_USAGE = "threeclocks.unknown_usage"  # JSON list: usage keys with a count that were not read
UNKNOWN_ERROR = "threeclocks.unknown_error"  # it failed with an error of no kind that we know
UNFINISHED = "unfinished"  # the error type of a request that was sent, and whose end was not stored
NO_FAILURE = (CANCELLED, UNFINISHED)  # the error types of calls that did not fail
ESTIMATED_USD = "threeclocks.estimated_usd"  # what the budget was charged for an unpriced call
HTTP_STATUS = "http.response.status_code"
SEQ = "threeclocks.seq"  # the call's place in its trial, from 1
OK = "threeclocks.ok"
CONNECT_S = "threeclocks.connect_s"
TTFT_S = "threeclocks.ttft_s"
ESTIMATED_WAIT_S = "threeclocks.estimated_wait_s"  # with no child spans; the rest is generation
FIRST_OUTPUT_S = "threeclocks.first_output_s"
GENERATION_S = "threeclocks.generation_s"
OUTPUT_TOKENS_PER_S = "threeclocks.output_tokens_per_s"
WAIT_HOLDS_DECODING = "threeclocks.wait_holds_decoding"
BURST = "threeclocks.burst"  # the whole reply arrived at once, so it has no speed
SERVER_QUEUE_S = "threeclocks.server.queue_s"
SERVER_PREFILL_S = "threeclocks.server.prefill_s"
SERVER_DECODE_S = "threeclocks.server.decode_s"
SERVER_TTFT_S = "threeclocks.server.ttft_s"  # queue and prefill, where they come as one
INPUT_TOKENS = "gen_ai.usage.input_tokens"  # cache reads and writes included
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
CACHE_WRITE_1H_TOKENS = "threeclocks.cache_write_1h_tokens"  # of those; only where ingested
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"  # reasoning included
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
COST_USD = "threeclocks.cost_usd"  # 0 for a call that was refused before it streamed
COST_IS_PARTIAL = "threeclocks.cost_is_partial"  # cut before its last usage: counts as unpriced
HOURLY = "threeclocks.hourly"  # paid through the trial's HARDWARE_USD: no cost, yet not unpriced
CLEARED_RESULTS = "threeclocks.cleared_results"  # old tool results that the model was not shown
SERVICE_TIER = "threeclocks.service_tier"
SPEED = "threeclocks.speed"
# JSON: [{role: "assistant", parts: [{type: "reasoning" | "text", content}
#                                    | {type: "tool_call", id, name, arguments}], finish_reason}]
OUTPUT_MESSAGES = "gen_ai.output.messages"
ERROR_MESSAGE = "threeclocks.error_message"  # the provider's words, which may quote the prompt

# execute_tool
TOOL = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
TOOL_KIND = "threeclocks.tool.kind"  # see `spans.kinds`. On a logged chat: that of its tools
INFERRED = "threeclocks.inferred"  # not seen: it is the time between two calls. Also on held
TOOL_COMMAND = "threeclocks.tool.command"  # the program of a `bash` call, such as "git diff"
EXIT_CODE = "threeclocks.exit_code"  # also on criterion, and on someone else's invoke_agent
CUT_CHARS = "threeclocks.tool.cut_chars"  # of its result, by `context.result_chars`
# JSON lists of names, one for each call. An external agent's span may hold several calls.
MCP_CALLS = "threeclocks.tool.mcp_calls"  # SERVER.TOOL
SKILL_CALLS = "threeclocks.tool.skill_calls"
SUB_AGENT_CALLS = "threeclocks.tool.sub_agent_calls"
MCP_HUNG = "mcp_hung"  # the error type of a call that its server did not answer in time
MCP_DIED = "mcp_died"  # and of one whose server had ended
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"

# review
REVIEW_VERDICT = "threeclocks.review.verdict"  # approve, revise or none
REVIEWED_WORK_PASSED = "threeclocks.review.work_passed"  # what the criteria made of the same work

# verify
DIFF = "threeclocks.diff"
WORK = "threeclocks.work"  # the changed files, packed; only where the diff is not the whole change

# criterion
CRITERION = "threeclocks.criterion.name"
PASSED = "threeclocks.criterion.passed"
DETAIL = "threeclocks.criterion.detail"  # why, in a line or a few
CRITERION_OUTPUT = "threeclocks.criterion.output"
RULES = "threeclocks.criterion.rules"  # on `facts`: the version of its rules. Absent: 1
FACT_RULES = 2  # today's, under which a fact that is only denied is not stated
RUBRIC = "rubric"  # a criterion's name. Its span lies under a `held`, outside the clocks
RUBRIC_WORK = "threeclocks.rubric.work"  # what the judge is shown
SECOND_OPINION = "threeclocks.rubric.second_opinion"  # whether it passed that when asked again
NOTHING_CHANGED = "nothing was changed"  # the DETAIL of a rubric that failed with no judge asked

# Words from a tool call's arguments. `--no-content` leaves them out, though reports read them.
CHOSEN_NAMES = frozenset({TOOL_COMMAND, SKILL_CALLS, SUB_AGENT_CALLS})

# Prompts, code and outputs: what `--no-content` leaves out.
CONTENT = frozenset(
    {
        AGENT_OUTPUT,
        SYSTEM_INSTRUCTIONS,
        INPUT_MESSAGES,
        OUTPUT_MESSAGES,
        ERROR_MESSAGE,
        TOOL_ARGUMENTS,
        TOOL_RESULT,
        DIFF,
        WORK,
        CRITERION_OUTPUT,
        RUBRIC_WORK,
    }
)
