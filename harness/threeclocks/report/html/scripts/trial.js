// The trial that the address names, alone or beside another of its task.

let shownTrials = []; // their summaries, as they were when they were loaded
let latestRequest = 0; // trials load asynchronously, and only the latest choice is shown

/** The address that opens `trial`, beside `other` if that is given. */
function linkTo(trial, other) {
  const address = new URLSearchParams({ trial: trial.id });
  if (other) address.set("beside", other.id);
  return `#${address}`;
}

/** The part of a loaded trial that the page had no room for, or null. */
function missingPart(trial) {
  if (!trial.steps) return "waterfall";
  if (DATA.content && !trial.transcript) return "transcript";
  return null;
}

function missingNotice(trial) {
  const missing = missingPart(trial);
  if (!missing) return null;
  if (DATA.served) return el("p.notice", null, "This trial could not be loaded. Choose it again to retry.");
  return el("p.notice", null, `This trial's ${missing} was left out to keep the file small. See it with `,
    el("code", null, byId("show-command").textContent.replace("TRIAL", () => trial.id)));
}

/** A trial's outcome, time and cost, and the time of each phase. */
function trialHead(trial) {
  const attempts = trial.attempts > 1 ? ` · ${trial.attempts} attempts` : "";
  return el("div.trial-head", null,
    el("p", null, el("b", null, armName(trial.arm)), " ", el(`span.outcome.${outcomeClass(trial)}`, null, trial.outcome),
      ` ${trial.time} · cost ${trial.cost}${attempts}`),
    el("p.quiet", null, trial.repeat && `repeat ${trial.repeat} · `, el("a", { href: linkTo(trial) }, trial.id)),
    trial.reason && el("p.why", null, trial.reason),
    trial.steps && el("ul.legend", null, trial.phases.map(([phase, time]) =>
      el(`li.phase-${phase}`, null, el("i"), `${phase} `, el("b", null, time)))),
    isUnfinished(trial) && el("p.footnote", null, "These are the steps that had ended, and any request that was under way. "
      + "The prompt is stored when the agent's work ends."),
    missingNotice(trial));
}

/** The menu that puts another trial of the same task beside this one, or null if there is none. */
function besidePicker(trial, other) {
  if (trial.task === null) return null;
  const others = TRIALS.filter((candidate) => candidate.task === trial.task && candidate.id !== trial.id)
    .sort((a, b) => a.arm - b.arm || a.repeat - b.repeat);
  if (others.length === 0) return null;
  const change = (event) => { location.hash = linkTo(trial, trialsById.get(event.target.value)); };
  const picker = el("select", { id: "beside", change }, el("option", { value: "" }, "no other trial"),
    others.map((candidate) => el("option", { value: candidate.id },
      `${DATA.arms[candidate.arm]}, repeat ${candidate.repeat}: ${candidate.outcome}, ${candidate.time}`)));
  picker.value = other?.id ?? "";
  return el("label", null, "Beside ", picker);
}

/** The waterfall of loaded trials, and all that is below it. */
function stepsViews(trials) {
  if (trials.length === 0) return [];
  const { node, openStep } = waterfall(trials);
  return [
    node,
    el("p.footnote", null, "Colour marks the critical path: what the trial was waiting for. A hollow bar ran beside it. "
      + "Choose a step to read it. To zoom, drag across the top bars, or press + and −."),
    turnsView(trials, openStep),
    trials.some((trial) => trial.outcome !== NO_VERDICT) && verdictView(trials),
  ];
}

/** Shows the first of these trials, and the second beside it if it is of the same task. */
async function showTrials(ids) {
  const request = ++latestRequest;
  const named = ids.map((id) => trialsById.get(id));
  const ofOneTask = named.filter((trial) => trial && trial.task === named[0]?.task);
  const trials = await Promise.all(ofOneTask.map(loadTrial));
  if (request !== latestRequest) return;
  const view = byId("trial-view");
  forgetChartsIn(view);
  shownTrials = ofOneTask;
  markShownTrials();
  if (!trials.length) {
    view.replaceChildren(el("p.notice", null, "This page has no such trial. Choose one in the table above."));
    return;
  }
  view.replaceChildren(el("div", null,
    el("div.controls.spread", null, el("h3.task", null, DATA.tasks[trials[0].task] ?? "Unknown task"), besidePicker(...trials)),
    el(trials.length > 1 ? "div.pair" : "div", null, trials.map(trialHead)),
    stepsViews(trials.filter((trial) => trial.steps))));
}

/** Marks the boxes of the open trials in the table of tasks. */
function markShownTrials() {
  for (const box of document.querySelectorAll(".repeat[aria-current]")) box.ariaCurrent = null;
  for (const trial of shownTrials) {
    document.querySelector(`.repeat[href="${linkTo(trial)}"]`)?.setAttribute("aria-current", true);
  }
}

/** Shows the open trials again if they have gone on, unless that would close what is being read. */
async function refreshTrial() {
  const summary = (trial) => JSON.stringify([trial?.outcome, trial?.time, trial?.cost]);
  if (shownTrials.every((trial) => summary(trial) === summary(trialsById.get(trial.id)))) return;
  const view = byId("trial-view");
  const showAgain = async () => {
    const scrolled = [...view.querySelectorAll(".steps")].map((list) => list.scrollTop);
    await showTrials(shownTrials.map((trial) => trial.id));
    view.querySelectorAll(".steps").forEach((list, i) => { list.scrollTop = scrolled[i]; });
  };
  if (!view.querySelector(".opened, .zoomed, details[open]")) await showAgain();
  else if (!byId("gone-on")) {
    view.querySelector(".task").after(el("button", { id: "gone-on", type: "button", click: showAgain }, "It has gone on. Show the latest"));
  }
}

/** Shows the trials that the address names. Returns whether it names any. */
async function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (!address.get("trial")) return false;
  const wasPicking = document.activeElement.id === "beside";
  await showTrials([...new Set([address.get("trial"), address.get("beside")])]);
  const picker = wasPicking ? byId("beside") : null;
  const heading = byId("trial").firstElementChild;
  (picker ?? heading).focus({ preventScroll: true });
  byId("trial").scrollIntoView();
  return true;
}

/** A link to the trial that is already open changes no address. */
function followSameAddress(event) {
  if (event.target.closest("a")?.hash === location.hash) followAddress();
}

async function startTrial() {
  addEventListener("hashchange", followAddress);
  addEventListener("click", followSameAddress);
  if (!(await followAddress())) await showTrials([DATA.first_trial ?? TRIALS[0].id]);
}
