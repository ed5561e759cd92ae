// The table of tasks and arms, which can be sorted and filtered.

const NO_VERDICT = "no verdict";
let TRIALS, trialsById;
let refreshTasks; // shows the table again from newer data, sorted and filtered as it is
const ROWS_AT_FIRST = 50;
const OUTCOME_SYMBOLS = { good: "✓", bad: "✕", aside: "–" };

/** For each choice of the menu, whether a task with these cells is shown. */
const TASK_FILTERS = {
  all: () => true,
  failed: (cells) => cells.some((cell) => cell.accepted < cell.trials),
  differ: (cells) => {
    const rates = cells.filter((cell) => cell.trials).map((cell) => cell.accepted / cell.trials);
    return new Set(rates).size > 1;
  },
  "left-out": (cells) => cells.some((cell) => cell.repeats.some(isLeftOut)),
};

function readTrials() {
  TRIALS = (DATA.trials ?? []).map(
    ([id, task, arm, repeat, outcome, counts, time, cost, attempts, reason], index) =>
      ({ id, task, arm, repeat, outcome: outcome ?? NO_VERDICT, counts, time, cost, attempts, reason, index }));
  trialsById = new Map(TRIALS.map((trial) => [trial.id, trial]));
}

const isUnfinished = (trial) => trial.outcome === "running" || trial.outcome === "killed";

/** The CSS class that colours a trial. */
function outcomeClass(trial) {
  if (trial.outcome === "accepted") return "good";
  if (trial.counts && trial.outcome !== NO_VERDICT) return "bad";
  return "aside";
}

/** Whether the page had no room for all of this trial. */
function isLeftOut(trial) {
  const part = DATA.content ? "transcript" : "waterfall";
  return !DATA.served && !isLoading() && !byId(`${part}-${trial.index}`);
}

/** The small box that stands for one trial, and opens it. */
function repeatBox(trial) {
  let selector = `a.repeat.${outcomeClass(trial)}`;
  let title = `repeat ${trial.repeat}: ${trial.outcome}, ${trial.time}`;
  if (isLeftOut(trial)) {
    selector += ".left-out";
    title += ", transcript left out";
  }
  let symbol = OUTCOME_SYMBOLS[outcomeClass(trial)];
  if (trial.outcome === NO_VERDICT) symbol = "•";
  if (isUnfinished(trial)) symbol = "…";
  return el(selector, { href: linkTo(trial), title, "aria-label": title }, symbol);
}

/** For each task, its name and a cell for each arm. */
function taskRows() {
  const arms = [...byId("task-table").tHead.querySelectorAll(".mark")];
  const rows = DATA.tasks.map((name) => ({ name, cells: arms.map(() => ({ repeats: [] })) }));
  for (const [task, arm, accepted, trials, seconds, tally, time] of DATA.cells) {
    Object.assign(rows[task].cells[arm], { accepted, trials, seconds, tally, time });
  }
  for (const trial of TRIALS.toSorted((a, b) => a.repeat - b.repeat)) {
    rows[trial.task]?.cells[trial.arm]?.repeats.push(trial);
  }
  return rows;
}

function taskRowView(row) {
  const cells = row.cells.map((cell, arm) => el("td.text", null,
    el("span.whose", null, armName(arm)),
    el("span.tally", null, cell.tally ?? "–"),
    el("b", null, cell.time),
    el("span.repeats", null, cell.repeats.map(repeatBox))));
  return el("tr", null, el("th.text", { scope: "row" }, el("bdi", null, row.name)), cells);
}

/** The ascending order of a column: the first by name, and an arm's by its median time. */
function compareByColumn(column) {
  if (column === 0) return (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
  // What was never accepted is slower than anything that was.
  const seconds = (row) => row.cells[column - 1].seconds ?? Number.MAX_VALUE;
  return (a, b) => seconds(a) - seconds(b);
}

function startTasks() {
  const table = byId("task-table");
  let rows = taskRows();
  let compare = () => 0;
  let mostRows = ROWS_AT_FIRST;

  function show() {
    const search = byId("filter").value.trim().toLowerCase();
    const passesFilter = TASK_FILTERS[byId("only").value];
    const matching = rows.filter((row) => row.name.toLowerCase().includes(search) && passesFilter(row.cells));
    const shown = matching.sort(compare).slice(0, mostRows);
    table.tBodies[0].replaceChildren(...shown.map(taskRowView));
    markShownTrials();
    byId("task-count").textContent = `${shown.length} of ${rows.length} shown`;
    byId("more-tasks").hidden = shown.length === matching.length;
  }

  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.firstElementChild.addEventListener("click", () => {
    const descending = heading.ariaSort === "ascending";
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const ascending = compareByColumn(column);
    compare = descending ? (a, b) => ascending(b, a) : ascending;
    show();
  }));
  byId("filter").addEventListener("input", show);
  byId("only").addEventListener("change", show);
  byId("more-tasks").addEventListener("click", () => {
    mostRows *= 4;
    show();
  });
  refreshTasks = () => {
    rows = taskRows();
    show();
  };
  if (byId("left-out")) {
    byId("only").querySelector("[hidden]")?.removeAttribute("hidden");
    addEventListener("DOMContentLoaded", show); // only then is it known which trials are missing
  }
  show();
}
