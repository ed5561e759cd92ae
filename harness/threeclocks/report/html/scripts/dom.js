// The page's data, and the one way in which it reaches the DOM: as text.

const byId = (id) => document.getElementById(id);
let DATA;

/** Takes the data from `page`, which is this document or an update of it. */
function readData(page) {
  DATA = JSON.parse(page.getElementById("data").textContent);
}

/**
 * Makes an element. `selector` is a tag with classes, as "p.quiet". A property that is a function
 * listens for the event of that name. A string among the children becomes text, and a falsy child
 * is skipped, so that `condition && el(…)` adds one only if the condition holds.
 */
function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
  return node;
}

/** An arm's coloured symbol and its label. */
function armName(arm) {
  const mark = byId("task-table").tHead.querySelectorAll(".mark")[arm];
  return [mark?.cloneNode(true), el("bdi", null, DATA.arms[arm])];
}

const isLoading = () => document.readyState === "loading";

/** What embedded_trials.py packed under `id`, or null if the page left it out. */
async function unpack(id) {
  // An element is whole once something follows it.
  while (isLoading() && !byId(id)?.nextSibling) await new Promise((done) => setTimeout(done, 10));
  if (!byId(id)) return null;
  const bytes = Uint8Array.from(atob(byId(id).textContent), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
