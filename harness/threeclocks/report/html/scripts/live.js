// Under `view`: asks the server whether the page has changed, and puts in the sections that have.

const POLL_MS = 1000;
const RETRY_MS = 5000;
// Each section as the server sent it. Scripts fill some in, so the page cannot be compared itself.
const sentHtml = new Map(sectionsOf(document).map((section) => [section.id, section.outerHTML]));

function sectionsOf(page) {
  return [...page.querySelectorAll("main > section")];
}

async function keepUpToDate() {
  for (let pause = POLL_MS; ; ) {
    await new Promise((done) => setTimeout(done, pause));
    while (document.hidden) await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
    const isAnswered = await update();
    byId("stale").hidden = isAnswered;
    pause = isAnswered ? POLL_MS : RETRY_MS;
  }
}

/** Returns whether the server answered as it should. */
async function update() {
  let response, html;
  try {
    response = await fetch(location.pathname + location.search, { headers: { "If-None-Match": DATA.served.version } });
    html = await response.text();
  } catch {
    return false;
  }
  // 503: the database is being written, and what is on the page is still the latest that is known.
  if (response.status === 304 || response.status === 503) return true;
  if (!response.headers.get("Content-Type")?.startsWith("text/html")) return false;
  showUpdate(new DOMParser().parseFromString(html, "text/html"));
  return true;
}

function showUpdate(page) {
  if (page.querySelector(".chart, #trial") && !window.Plotly) {
    location.reload(); // a page with no chart comes without the library
    return;
  }
  readData(page);
  readTrials();
  document.title = page.title;
  for (const part of ["nav .links", "nav .flags"]) {
    const [shown, sent] = [document.querySelector(part), page.querySelector(part)];
    if (shown.innerHTML !== sent.innerHTML) shown.replaceChildren(...sent.childNodes);
  }
  // The browser's own anchoring loses its place when the section that it holds on to is replaced.
  const anchor = sectionsOf(document).find((section) => section.getBoundingClientRect().bottom > innerHeight / 2);
  const anchorTop = anchor?.getBoundingClientRect().top;
  const fresh = putInSections(sectionsOf(page));
  startSections(fresh);
  if (byId("tasks") && !fresh.includes(byId("tasks"))) refreshTasks();
  if (byId("trial") && !fresh.includes(byId("trial"))) refreshTrial();
  if (anchor && byId(anchor.id)) scrollBy(0, byId(anchor.id).getBoundingClientRect().top - anchorTop);
}

/** Makes these the page's sections, and returns those that are new or have changed. */
function putInSections(sections) {
  for (const shown of sectionsOf(document)) {
    if (sections.some((section) => section.id === shown.id)) continue;
    forgetChartsIn(shown);
    shown.remove();
  }
  const fresh = [];
  let previous = null;
  for (const section of sections) {
    const shown = byId(section.id);
    const html = section.outerHTML;
    if (!shown || sentHtml.get(section.id) !== html) {
      sentHtml.set(section.id, html);
      fresh.push(section);
      if (shown) replaceSection(shown, section);
      else previous.after(section);
    }
    previous = byId(section.id);
  }
  return fresh;
}

/** What the reader has opened, pressed or scrolled stays so, and a drawn chart is not made anew. */
function replaceSection(shown, section) {
  const inBoth = (selector) => {
    const next = section.querySelectorAll(selector);
    return [...shown.querySelectorAll(selector)].slice(0, next.length).map((node, i) => [node, next[i]]);
  };
  for (const [old, next] of inBoth("details")) next.open = old.open;
  for (const [old, next] of inBoth("[aria-pressed]")) next.ariaPressed = old.ariaPressed;
  const scrolled = inBoth(".scroll").map(([old, next]) => [next, old.scrollLeft]);
  const focused = inBoth("a, button, summary, [tabindex]").find(([old]) => old === document.activeElement)?.[1];
  for (const chart of shown.querySelectorAll(".chart[id]")) section.querySelector(`#${chart.id}`)?.replaceWith(chart);
  forgetChartsIn(shown);
  shown.replaceWith(section);
  for (const [node, left] of scrolled) node.scrollLeft = left;
  focused?.focus({ preventScroll: true });
}
