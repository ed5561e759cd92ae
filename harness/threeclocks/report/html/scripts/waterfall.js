// One or two trials' waterfalls, on one time axis that zooms. Times are in ticks.

const SHORTEST_VIEW = 10;

/** Returns the waterfall's node, and a function that opens a step of a trial. */
function waterfall(trials) {
  const node = el("div.waterfall.card");
  const axis = timeAxis(node, Math.max(SHORTEST_VIEW, ...trials.map((trial) => trial.length)));
  const buttons = new Map(); // of each step

  function setOpen(trial, step, open) {
    const button = buttons.get(step);
    if (button.ariaExpanded === "true") button.nextSibling.remove();
    button.ariaExpanded = open;
    if (!open) return;
    const zoomToStep = () => axis.show(step.start - step.length / 10, step.length * 1.2);
    button.after(stepView(trial, step, zoomToStep));
  }

  function openStep(trial, step) {
    setOpen(trial, step, true);
    buttons.get(step).focus();
  }

  const overview = overviewOf(trials, axis);
  node.append(overview);
  for (const trial of trials) {
    const list = el(trials.length > 1 ? "div.steps.half" : "div.steps");
    for (const step of trial.steps) {
      const button = stepButton(step, () => setOpen(trial, step, button.ariaExpanded !== "true"));
      buttons.set(step, button);
      list.append(button);
    }
    if (trials.length > 1) node.append(el("h4", null, armName(trial.arm)));
    node.append(list);
  }
  zoomOnDrag(overview, axis);
  zoomOnWheel(node, axis);
  moveOnKeys(node, axis, [...buttons.values()]);
  return { node, openStep };
}

/** The part of the time from 0 to `length` that `node` shows, its ruler, and the ways to change it. */
function timeAxis(node, length) {
  const ruler = el("span.ruler");
  let from = 0;
  let width = length;

  // Bars know their own times and the style sheet places them, so a zoom only sets two variables.
  function show(newFrom, newWidth) {
    width = clamp(newWidth, SHORTEST_VIEW, length);
    from = clamp(newFrom, 0, length - width);
    node.classList.toggle("zoomed", width < length);
    node.style.setProperty("--from", from);
    node.style.setProperty("--width", width);
    ruler.replaceChildren(...rulerMarks(from, width));
  }

  /** Multiplies the time in view by `factor`. What is at `share` of the ruler stays there. */
  const zoom = (factor, share = 0.5) => show(from + width * share * (1 - factor), width * factor);
  /** Shows only what is between two shares of the ruler. */
  const zoomBetween = (left, right) => show(from + left * width, (right - left) * width);

  /** Where along the ruler the pointer is, from 0 to 1. */
  function shareAt(event) {
    const box = ruler.getBoundingClientRect();
    return clamp((event.clientX - box.left) / box.width, 0, 1);
  }

  const controls = [
    { symbol: "+", name: "Zoom in", key: "+", act: () => zoom(0.5) },
    { symbol: "−", name: "Zoom out", key: "-", act: () => zoom(2) },
    { symbol: "←", name: "Earlier", key: "ArrowLeft", act: () => show(from - width / 4, width) },
    { symbol: "→", name: "Later", key: "ArrowRight", act: () => show(from + width / 4, width) },
    { symbol: "All", name: "Show all", key: "0", act: () => show(0, length) },
  ];
  show(0, length);
  return { ruler, controls, show, zoom, zoomBetween, shareAt };
}

/** Labels at round times: up to eight of them, or three on a narrow screen. */
function rulerMarks(from, width) {
  const smallestGap = width / (innerWidth < 700 ? 3 : 8);
  const powerOfTen = 10 ** Math.floor(Math.log10(smallestGap));
  const gap = [1, 2, 5, 10].map((multiple) => multiple * powerOfTen).find((round) => round >= smallestGap);
  const marks = [];
  for (let time = Math.ceil(from / gap) * gap; time < from + width * 0.95; time += gap) {
    const text = `${(time / TICKS_PER_S).toLocaleString("en", { maximumFractionDigits: 4 })} s`;
    marks.push(el("span", { style: `--start: ${time}` }, text));
  }
  return marks;
}

const bar = (className, from, to) => el(`i.${className}`, { style: `--start: ${from}; --end: ${to}` });
const pathBars = (path) => path.map(({ phase, from, to }) => bar(`phase-${phase}`, from, to));

/** The controls, the ruler, and one bar for each whole trial. */
function overviewOf(trials, axis) {
  const buttons = axis.controls.map(({ symbol, name, act }) =>
    el("button", { type: "button", "aria-label": name, title: name, click: act }, symbol));
  return el("div.overview", null,
    el("div.step", null, el("span.label.zooms", null, buttons), axis.ruler),
    trials.map((trial) => el("div.step", null,
      el("span.label", null, armName(trial.arm)),
      el("span.lane", null, pathBars(trial.path)),
      el("b.took", null, trial.time))));
}

/** A step's line: its name, its bar and its time. */
function stepButton(step, onClick) {
  const name = step.name.replace(/^(execute_tool|criterion) |^invoke_/, "");
  const failed = /^(failed|exit )/.test(step.note);
  // A tool's own arguments tell more than its kind. A model call has none of its own.
  const [toolCall] = step.facts ? [] : messagesOfKind(step, "tool_call");
  return el(step.children.length ? "button.step.parent" : "button.step",
    { type: "button", "aria-expanded": false, click: onClick },
    el("span.label", { style: `--depth: ${step.depth}`, title: step.name },
      el("bdi", null, name),
      step.note !== name && el(failed ? "small.bad" : "small", null, step.note),
      toolCall?.text && el("small.given", null, toolCall.text.slice(0, 80))),
    el("span.lane", null, bar("extent", step.start, step.start + step.length), pathBars(step.path)),
    el("span.took", null, step.took));
}

/** A drag across `area` marks a range on the ruler, and zooms to it when it ends. */
function zoomOnDrag(area, axis) {
  area.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || press.target.closest(".label")) return;
    const rangeTo = (event) => [axis.shareAt(press), axis.shareAt(event)].sort((a, b) => a - b);
    const selection = axis.ruler.appendChild(el("u"));
    area.setPointerCapture(press.pointerId);
    area.onpointermove = (event) => {
      const [left, right] = rangeTo(event);
      selection.style.cssText = `left: ${100 * left}%; width: ${100 * (right - left)}%`;
    };
    area.onpointerup = area.onpointercancel = (event) => {
      area.onpointermove = area.onpointerup = area.onpointercancel = null;
      selection.remove();
      const [left, right] = rangeTo(event);
      if (event.type === "pointerup" && right - left > 0.01) axis.zoomBetween(left, right);
    };
  });
}

/** Ctrl or ⌘ with the wheel zooms about the pointer. The wheel alone still scrolls the page. */
function zoomOnWheel(node, axis) {
  node.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    axis.zoom(Math.exp(event.deltaY / 300), axis.shareAt(event));
  }, { passive: false });
}

/** Up and down move between the steps' buttons, and the controls' keys move the axis. */
function moveOnKeys(node, axis, buttons) {
  node.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest(".opened")) return;
    const index = buttons.indexOf(event.target);
    const neighbour = { ArrowUp: buttons[index - 1], ArrowDown: buttons[index + 1] }[event.key];
    const control = axis.controls.find(({ key }) => key === event.key);
    if (neighbour) neighbour.focus();
    else if (control) control.act();
    else return;
    event.preventDefault();
  });
}
