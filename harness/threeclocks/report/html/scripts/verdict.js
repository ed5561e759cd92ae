// Below a waterfall: each turn's context and first token, the criteria, and the diff.

const MOST_COLOURED_DIFF_LINES = 3000; // a longer diff is shown whole, without colours
const DIFF_LINE_CLASSES = { "+": "added", "-": "removed", "@": "hunk" };

// In the order of the numbers in a step's `turn`. The axis's title is also the name of a call's fact.
const TURN_CHARTS = [
  { title: "Context of each turn", y: { title: "input tokens" } },
  { title: "First token of each turn", y: { title: "first token", suffix: " s" } },
];

const turnsOf = (trial) => trial.steps.filter((step) => step.turn);

/** Charts of the main agent's turns, or null if it took none. A click on a point calls `openStep`. */
function turnsView(trials, openStep) {
  const mostTurns = Math.max(...trials.map((trial) => turnsOf(trial).length));
  if (mostTurns === 0) return null;
  const x = { title: "the main agent's turn", countsUpTo: mostTurns };
  const onClick = ([trialIndex, stepIndex]) => openStep(trials[trialIndex], trials[trialIndex].steps[stepIndex]);

  const figures = TURN_CHARTS.map(({ title, y }, chartIndex) => {
    const series = trials.map((trial, trialIndex) => ({
      arm: trial.arm,
      style: "joined",
      points: turnsOf(trial).map((step, turn) => ({
        x: turn + 1,
        y: step.turn[chartIndex],
        tooltip: [`${DATA.arms[trial.arm]}, turn ${turn + 1}`, step.facts[DATA.call_facts.indexOf(y.title)]],
        clickData: [trialIndex, step.index],
      })),
    }));
    let node = el("p.empty", null, "unknown");
    if (series.some(({ points }) => points.some((point) => point.y !== null))) {
      node = el("div.chart.low", { role: "img", "aria-label": title });
      draw(node, { x, y, series, onClick });
    }
    return el("figure", null, el("h3", null, title), node);
  });
  return el("div.pair", null, figures);
}

function criterionResult(passed) {
  if (passed === true) return el("span.outcome.good", null, "✓ passed");
  if (passed === false) return el("span.outcome.bad", null, "✕ failed");
  return el("span.outcome.aside", null, "no result");
}

function criteriaView(trial) {
  if (trial.criteria.length === 0 && trial.outcome === "running") return el("p.quiet", null, "No criterion has ended yet.");
  if (trial.criteria.length === 0) return el("p.quiet", null, "The criteria did not run.");
  const hasSeveralAttempts = trial.criteria.some(({ attempt }) => attempt > 1);
  const items = trial.criteria.map(({ step, attempt, name, passed, detail }) => el("li", null,
    criterionResult(passed),
    el("div", null,
      el("b", null, name),
      hasSeveralAttempts && el("span.quiet", null, ` attempt ${attempt}`),
      detail && el("p.why", null, detail),
      step.messages.length > 0 && el("details", null,
        el("summary", null, "Output"),
        step.messages.map(({ text }) => el("pre", { tabindex: 0 }, text))))));
  return el("ul.criteria", null, items);
}

function diffLineClass(line) {
  if (/^(diff |--- |\+\+\+ )/.test(line)) return "file";
  return DIFF_LINE_CLASSES[line[0]] ?? "same";
}

function diffView(diff) {
  if (diff === "") return el("p.quiet", null, "Nothing was changed.");
  if (!diff) return el("p.quiet", null, "No diff was taken.");
  const lines = diff.replace(/\n$/, "").split("\n");
  if (lines.length > MOST_COLOURED_DIFF_LINES) return el("pre.diff", { tabindex: 0 }, diff);
  return el("pre.diff", { tabindex: 0 }, lines.map((line) => el(`span.${diffLineClass(line)}`, null, `${line}\n`)));
}

/** The criteria and the diff of one trial, or of two side by side. */
function verdictView(trials) {
  const heading = (title, trial) => el("h3", null, title, trials.length > 1 && el("small", null, armName(trial.arm)));
  const criteria = trials.map((trial) => el("div", null, heading("Criteria ", trial), criteriaView(trial)));
  const diffs = trials.map((trial) =>
    el("div", null, trial.transcript && [heading("Diff ", trial), diffView(trial.transcript.diff)]));
  return el("div.pair", null, criteria, diffs);
}
