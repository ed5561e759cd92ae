// A trial's steps, from what trials.py packed, and what an opened step shows.

const TICKS_PER_S = 10000;
const MESSAGE_TITLES = {
  system: "System prompt", user: "Prompt", text: "Reply", reasoning: "Thinking",
  tool_call: "Call of", tool_result: "Output of", output: "Output", error: "Error",
};

/** A trial's waterfall and transcript, from the server or from this file. Either may be null. */
async function partsOf(trial) {
  if (!DATA.served) return Promise.all([unpack(`waterfall-${trial.index}`), unpack(`transcript-${trial.index}`)]);
  const response = await fetch(`trial?${new URLSearchParams({ id: trial.id, tab: DATA.served.tab })}`).catch(() => null);
  if (!response?.ok) return [null, null];
  const { waterfall, transcript } = await response.json();
  return [waterfall, transcript];
}

/** The trial with its steps, critical path and criteria. `steps` is null if they were left out. */
async function loadTrial(trial) {
  const [packed, transcript] = await partsOf(trial);
  if (!packed) return { ...trial, steps: null };
  const steps = unpackSteps(packed.steps, transcript);
  const path = unpackPath(packed.path, steps);
  const criteria = packed.criteria.map(
    ([stepIndex, attempt, name, passed, detail]) => ({ step: steps[stepIndex], attempt, name, passed, detail }));
  return { ...trial, length: packed.length, phases: packed.phases, steps, path, criteria, transcript };
}

/** Only a model call has `facts`, and only a turn of the main agent has `turn`. */
function unpackSteps(records, transcript) {
  const latestAtDepth = [];
  return records.map(([name, depth, start, length, took, note, facts, turn], index) => {
    const messages = (transcript?.messages[index] ?? []).map(([kind, tool, text]) => ({ kind, tool, text }));
    const parent = latestAtDepth[depth - 1];
    const step = { name, depth, start, length, took, note, facts, turn, index, messages, parent, children: [], path: [] };
    parent?.children.push(step);
    latestAtDepth[depth] = step;
    return step;
  });
}

/** The segments of the critical path. Each is also added to the `path` of the steps that hold it. */
function unpackPath(records, steps) {
  let from = 0;
  return records.map(([stepIndex, phase, to]) => {
    const segment = { phase: phase ?? "held", from, to };
    for (let step = steps[stepIndex]; step; step = step.parent) step.path.push(segment);
    from = to;
    return segment;
  });
}

const messagesOfKind = (step, kind) => step.messages.filter((message) => message.kind === kind);

function messageView({ kind, tool, text }) {
  const title = Object.hasOwn(MESSAGE_TITLES, kind) ? MESSAGE_TITLES[kind] : kind;
  return el("div.message", null,
    el("h5", null, tool ? `${title} ${tool}` : title),
    el("pre", { tabindex: 0 }, text || "(nothing)"));
}

/** What a call's prompt holds that the call before it did not. */
function newInput(call) {
  if (!call.parent) return [];
  const before = call.parent.children.filter((step) => step.index < call.index);
  const previousCall = before.findLastIndex((step) => step.facts && messagesOfKind(step, "tool_call").length > 0);
  if (previousCall < 0) return call.parent.messages.filter((message) => message.kind !== "output");
  return before.slice(previousCall + 1).flatMap((step) => messagesOfKind(step, "tool_result"));
}

/** What appears below a step when it is opened. */
function stepView(trial, step, zoomToStep) {
  const callFacts = (step.facts ?? []).map((text, i) => [DATA.call_facts[i], text]);
  const facts = [["took", step.took], ...callFacts];
  const input = step.facts ? newInput(step) : [];
  const detail = trial.criteria.find((criterion) => criterion.step === step)?.detail;
  const isOffThePath = step.path.length === 0 && step.length > 0;
  return el("div.opened", null,
    el("div.facts", null,
      facts.map(([name, text]) => el("span", null, el("small", null, name), el("b", null, text))),
      el("button", { type: "button", click: zoomToStep }, "Zoom to this step")),
    isOffThePath && el("p.quiet", null, "The trial never waited for this step."),
    detail && el("p.why", null, detail),
    input.length > 0 && el("details", null, el("summary", null, "What was new in its prompt"), input.map(messageView)),
    step.messages.map(messageView));
}
