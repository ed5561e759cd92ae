// Draws the charts that charts.py describes, in the colours of the theme.

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "star"];
const DASHES = ["solid", "9px,3px", "3px,3px", "12px,3px,3px,3px", "6px,6px"];
const ARM_COLOURS = 6;
const chartOfNode = new Map();
const plotlyLoaded = new Promise((done) => addEventListener("plotly-loaded", done));

/** The value of a CSS variable in the current theme. */
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** Plotly reads HTML tags in its labels, so text from data is escaped. */
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

let drawingQueue = plotlyLoaded;

/** Draws the chart, for the first time or again. */
function draw(node, chart) {
  chartOfNode.set(node, chart);
  // Drawing is most of the browser's work, and under `view` a run may be using the same cores.
  if (DATA.served) whenInSight.observe(node);
  else queueDrawing(node);
}

const whenInSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    whenInSight.unobserve(target);
    queueDrawing(target);
  }
}, { rootMargin: "100px" });

/** A frame is painted between one chart and the next. */
function queueDrawing(node) {
  const chart = chartOfNode.get(node);
  const isCurrent = () => chartOfNode.get(node) === chart;
  drawingQueue = drawingQueue.then(async () => {
    if (!isCurrent()) return;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    if (isCurrent() && node.isConnected) plot(node, chart);
  }).catch(reportError);
}

const legendButtons = (node) => [...node.nextElementSibling.querySelectorAll("button")];
const isPressed = (button) => button.ariaPressed === "true";

/** Lets the buttons of a chart's legend single series out. */
function startLegend(node, name) {
  for (const button of legendButtons(node)) button.addEventListener("click", () => {
    button.ariaPressed = !isPressed(button);
    drawPageChart(node, name);
  });
}

/** Draws one of the page's own charts, unless it is as it was. */
function drawPageChart(node, name) {
  const buttons = legendButtons(node);
  const series = DATA.charts[name].series.map(
    (original, i) => ({ ...original, faded: buttons.some(isPressed) && !isPressed(buttons[i]) }));
  const chart = { ...DATA.charts[name], series, fadedOpacity: 0.12 };
  if (JSON.stringify(chart) !== JSON.stringify(chartOfNode.get(node))) draw(node, chart);
}

function drawAllAgain() {
  for (const [node, chart] of chartOfNode) if (node.isConnected) plot(node, chart);
}

/** Frees the charts inside `parent`, which is about to be emptied. */
function forgetChartsIn(parent) {
  for (const node of parent.querySelectorAll(".chart")) {
    chartOfNode.delete(node);
    whenInSight.unobserve(node);
    if (node.data) Plotly.purge(node);
  }
}

/** Draws a chart at once. It may add horizontal `levels`, a vertical `cursor` and `onClick` to charts.py's keys. */
function plot(node, chart) {
  const isNew = !node.data;
  const ink = themeColour("--ink");
  const quiet = themeColour("--quiet");
  const levels = chart.levels ?? [];
  const dashedLine = (more) => ({ type: "line", line: { color: quiet, width: 1, dash: "3px,3px" }, ...more });
  const margin = { l: 56, r: 16, t: 12, b: 44 };
  const layout = {
    width: node.clientWidth,
    height: node.clientHeight,
    margin,
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: quiet },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: themeColour("--card"), bordercolor: quiet, font: { color: ink }, align: "left" },
    xaxis: plotlyAxis(chart, "x"),
    yaxis: plotlyAxis(chart, "y"),
    shapes: levels.map(({ y }) => dashedLine({ xref: "paper", x0: 0, x1: 1, y0: y, y1: y })),
    annotations: levels.map(({ y, text, anchor }) => ({
      xref: "paper", x: 0, xanchor: "left", y: chart.y.log ? Math.log10(y) : y, yanchor: anchor, text: escapeHtml(text), showarrow: false,
      bgcolor: `${themeColour("--page")}cc`, borderpad: 0, yshift: anchor === "top" ? -2 : 2,
    })),
  };
  if (chart.cursor) {
    const line = { color: ink, width: 1 };
    layout.shapes.push(dashedLine({ yref: "paper", y0: 0, y1: 1, x0: chart.cursor, x1: chart.cursor, line }));
  }
  const corners = labelCorners(chart, layout.width - margin.l - margin.r, layout.height - margin.t - margin.b);
  const traces = chart.series.flatMap((series) => (series.style === "band"
    ? bandTraces(series, corners, chart.fadedOpacity)
    : plotlyTrace(series, corners, chart.fadedOpacity)));
  Plotly.react(node, traces, layout, { displayModeBar: false });
  if (isNew && chart.onClick) node.on("plotly_click", ({ points: [point] }) => chart.onClick(point.customdata));
}

/** Round values for a logarithmic axis, or undefined if it is so short that Plotly's own are better. */
function logTicks(chart, axisName) {
  const points = chart.series.flatMap((series) => series.points);
  const values = points.flatMap((point) => intervalEnds(point, axisName));
  const ratio = Math.max(...values) / Math.min(...values);
  if (ratio < 8) return undefined;
  let leadingDigits = [1];
  if (ratio < 50) leadingDigits = [1, 2, 5];
  else if (ratio < 2000) leadingDigits = [1, 3];
  const ticks = [];
  for (let exponent = -7; exponent < 7; exponent++) {
    for (const digit of leadingDigits) ticks.push(Number(`${digit}e${exponent}`));
  }
  return ticks;
}

/** Round values for an axis of ratios, on either side of 1. */
function ratioTicks(lowest, highest) {
  if (highest / lowest < 1.8) return [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.5, 1.7];
  if (highest / lowest < 8) return [0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5];
  return [0.001, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30, 100, 1000];
}

/** The axis "x" or "y" as Plotly takes it. */
function plotlyAxis(chart, axisName) {
  const given = chart[axisName];
  const axis = {
    title: { text: given.log ? `${given.title} (log scale)` : given.title, standoff: 8 },
    tickprefix: given.prefix,
    ticksuffix: given.suffix,
    gridcolor: themeColour("--faint"),
    zerolinecolor: themeColour("--line"),
    exponentformat: "none",
    separatethousands: true,
    rangemode: "tozero",
    fixedrange: true,
    automargin: true,
    nticks: 7,
    ticklabelstandoff: 5,
  };
  if (given.share) Object.assign(axis, { tickformat: ".0%", range: [-0.02, 1.04] });
  if (given.log) Object.assign(axis, { type: "log", tickvals: given.ticks ?? logTicks(chart, axisName), tickformat: ",~f" });
  if (given.limits) Object.assign(axis, { range: given.limits.map(Math.log10), tickvals: ratioTicks(...given.limits) });
  if (given.countsUpTo) Object.assign(axis, { dtick: Math.ceil(given.countsUpTo / 8), range: [0.5, given.countsUpTo + 0.5] });
  return axis;
}

/** An estimate over time: a pale band for its interval, its line, and a solid bar at each look. */
function bandTraces({ arm, points, faded }, corners, fadedOpacity) {
  const colour = themeColour(`--arm-${arm % ARM_COLOURS}`);
  const trace = (style, drawn) => plotlyTrace({ arm, style, points: drawn, faded }, corners, fadedOpacity);
  const outline = [
    ...points.map(({ x, y_ends }) => ({ x, y: y_ends[0], tooltip: [] })),
    ...points.map(({ x, y_ends }) => ({ x, y: y_ends[1], tooltip: [] })).reverse(),
  ];
  const band = { ...trace("line", outline), fill: "toself", fillcolor: `${colour}22`, line: { color: `${colour}33`, width: 1 }, hoverinfo: "skip" };
  const line = trace("joined", points.map((point) => ({ ...point, y_ends: null })));
  line.marker.size = 4;
  line.line.width = 1.2;
  const looks = trace("points", points.filter((point) => point.is_look));
  Object.assign(looks.error_y, { color: colour, thickness: 2.5, width: 5 });
  return [band, line, looks];
}

/** One series as Plotly takes it. */
function plotlyTrace({ arm, style, points, faded }, corners, fadedOpacity = 0.4) {
  const colour = themeColour(`--arm-${arm % ARM_COLOURS}`);
  const marker = { color: colour, symbol: SYMBOLS[arm % SYMBOLS.length], size: 7 };
  const whiskers = (axisName) => {
    const ends = points.map((point) => intervalEnds(point, axisName));
    return {
      visible: points.some((point) => point[`${axisName}_ends`]),
      array: points.map((point, i) => ends[i][1] - point[axisName]),
      arrayminus: points.map((point, i) => point[axisName] - ends[i][0]),
      color: `${colour}80`, thickness: 1.5, width: 0,
    };
  };
  const line = { color: colour, width: 2, dash: DASHES[arm % DASHES.length] };
  const styles = {
    points: {
      mode: "markers+text",
      marker: { ...marker, size: 13, line: { color: themeColour("--page"), width: 1.5 } },
      text: points.map((point) => (corners.has(point) ? escapeHtml(point.label) : "")),
      textposition: points.map((point) => corners.get(point) ?? "top right"),
      textfont: { color: colour },
    },
    rings: { mode: "markers", marker: { color: colour, symbol: "circle-open", size: 7 } },
    line: { mode: "lines", line },
    joined: { mode: "lines+markers", line, marker },
    steps: {
      mode: "lines+markers",
      line: { ...line, shape: "hv" },
      marker: { ...marker, size: points.map((_, i) => (i === points.length - 1 ? 9 : 0)), opacity: 1 },
    },
  };
  return {
    type: "scatter",
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    customdata: points.map((point) => point.clickData),
    hovertext: points.map((point) => point.tooltip.map(escapeHtml).join("<br>")),
    hoverinfo: "text",
    error_x: whiskers("x"),
    error_y: whiskers("y"),
    opacity: faded ? fadedOpacity : 1,
    cliponaxis: false,
    ...styles[style],
  };
}
