// Starts the page's parts, and keeps its charts in step with the theme, the window and the printer.

/** Starts the sections that are new on the page, and draws each chart that has changed. */
function startSections(sections) {
  const isNew = (id) => sections.includes(byId(id));
  if (isNew("tasks")) startTasks();
  // The trial is quick to show, and would otherwise wait behind one chart after another.
  if (isNew("trial")) drawingQueue = Promise.all([drawingQueue, startTrial().catch(reportError)]);
  for (const name of Object.keys(DATA.charts ?? {})) {
    const node = byId(`chart-${name}`);
    if (!node) continue;
    if (sections.includes(node.closest("section"))) startLegend(node, name);
    drawPageChart(node, name);
  }
  if (isNew("whatif")) startWhatIf(DATA.whatif);
}

readData(document);
readTrials();
startSections(sectionsOf(document));
if (DATA.served) keepUpToDate();

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = isDark ? "light" : "dark";
  drawAllAgain();
});

let foldedBeforePrint = [];
addEventListener("beforeprint", () => {
  foldedBeforePrint = [...document.querySelectorAll(":is(.arm-time, .more):not([open])")];
  for (const details of foldedBeforePrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of foldedBeforePrint) details.open = false;
});

plotlyLoaded.then(() => {
  let width = innerWidth;
  let timer = 0;
  prefersDark.addEventListener("change", drawAllAgain);
  matchMedia("print").addEventListener("change", drawAllAgain);
  addEventListener("resize", () => {
    if (innerWidth === width) return;
    width = innerWidth;
    clearTimeout(timer);
    timer = setTimeout(drawAllAgain, 100);
  });
});
