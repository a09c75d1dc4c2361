// The token metrics below Locust's own page. Text from the target enters the page only as text nodes.
"use strict";

const COLOURS = ["#2563eb", "#d97706", "#dc2626"];
const PLOT = { width: 420, height: 150, left: 48, right: 14, top: 10, bottom: 20 };
const SVG_TAGS = new Set(["svg", "line", "text", "polyline", "circle"]);

function element(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function number(value, unit = "") {
  if (value === undefined) return "–";
  return value.toLocaleString("en", { maximumFractionDigits: value >= 100 ? 0 : value >= 1 ? 1 : 3 }) + unit;
}

function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value);
}

// Each series is [label, row => value]. A chart without a point is left out.
function chart(title, rows, series, across = (row) => row.at_s, unit = " s") {
  const lines = series.map(([, read]) => rows.map((row) => [across(row), read(row)]).filter(([, y]) => Number.isFinite(y)));
  if (!lines.flat().length) return null;
  const xMost = ceiling(Math.max(...rows.map(across)));
  const yMost = ceiling(Math.max(...lines.flat().map(([, y]) => y)));
  const x = (value) => PLOT.left + (value / xMost) * (PLOT.width - PLOT.left - PLOT.right);
  const y = (value) => PLOT.top + (1 - value / yMost) * (PLOT.height - PLOT.top - PLOT.bottom);
  const axes = [0, 0.5, 1].flatMap((share) => [
    element("line", { x1: x(0), x2: x(xMost), y1: y(share * yMost), y2: y(share * yMost) }),
    element("text", { x: PLOT.left - 6, y: y(share * yMost) + 4, "text-anchor": "end" }, number(share * yMost)),
    element("text", { x: x(share * xMost), y: PLOT.height - 4, "text-anchor": share < 1 ? "middle" : "end" }, number(share * xMost, unit)),
  ]);
  const marks = lines.flatMap((points, at) => [
    element("polyline", { stroke: COLOURS[at], points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    ...(points.length > 12 ? [] : points.map(([a, b]) => element("circle", { cx: x(a), cy: y(b), r: 2.5, fill: COLOURS[at] }))),
  ]);
  const legend = series.map(([label], at) => label && element("span", {}, element("i", { style: `background:${COLOURS[at]}` }), label));
  return element(
    "figure", {},
    element("figcaption", {}, element("b", {}, title), legend),
    element("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title }, axes, marks),
  );
}

function charts({ load, settled_s }) {
  const rows = load.timeline;
  const latency = (title, name) => chart(title, rows, ["p50", "p99"].map((p) => [p, (row) => row[`${name}_${p}_ms`]]));
  const steps = load.capacity?.steps ?? [];
  const wait = (p) => [p, (step) => (step.ttft_ms ?? step.e2e_ms)?.[p]];
  return [
    chart("Wait against arrival rate (ms)", steps, [wait("p50"), wait("p99")], (step) => step.rate, "/s"),
    latency("Time to first token (ms)", "ttft"),
    latency("Inter-token time (ms)", "itl"),
    chart("Output tokens a second", rows, [["", (row) => (row.at_s <= settled_s ? row.output_tokens_per_s : NaN)]]),
    latency("End to end (ms)", "e2e"),
    chart("Calls a second", rows, [["succeeded", (row) => row.requests_per_s], ["failed", (row) => row.errors_per_s]]),
    chart("Calls in flight", rows, [["", (row) => row.in_flight]]),
    chart("Engine's sequences", rows, [["running", (row) => row.engine_running], ["waiting", (row) => row.engine_waiting]]),
    chart("Engine's KV cache in use (%)", rows, [["", (row) => row.engine_kv_cache_use * 100]]),
    chart("Engine's preemptions", rows, [["", (row) => row.engine_preemptions]]),
  ];
}

function tiles({ load, in_flight }) {
  const tile = (label, value, detail) => element("div", {}, element("small", {}, label), element("b", {}, value), element("small", {}, detail));
  const latency = (label, ms) => ms && tile(`${label}, p50`, number(ms.p50, " ms"), `p99 ${number(ms.p99, " ms")}`);
  const [cost] = load.cost;
  return [
    latency("First token", load.ttft_ms),
    latency("Inter-token", load.itl_ms),
    latency("Longest stall", load.stall_ms),
    tile("Output tokens", number(load.output_tokens_per_s, "/s"), `${number(load.output_tokens)} in all`),
    tile("Calls", number(load.requests - load.setup_requests), `${number(load.errors)} failed, ${number(in_flight)} in flight`),
    load.goodput && tile("Goodput", number(load.goodput.requests_per_s, "/s"), `${number(load.goodput.share * 100, "%")} of calls`),
    cost && tile("Cost", `${cost.total.toFixed(4)} ${cost.currency}`, `${number(cost.per_million_tokens)} a million tokens`),
    tile("Generator CPU", number(load.generator.cpu_share * 100, "%"), `lag p99 ${number(load.generator.lag_ms?.p99, " ms")}`),
  ];
}

function table(title, columns, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, String(cell ?? "–"))));
  return rows.length && element("div", {}, element("h3", {}, title), element("table", {}, line("th", columns), rows.map((row) => line("td", row))));
}

function tables({ load }) {
  const findings = load.checks.filter((check) => check.finding);
  const named = (goal) => (goal.percentile ? `p${goal.percentile} ${goal.name}` : goal.name);
  return [
    table("Failures by stage", ["Stage", "Cause", "Status", "Calls", "Example"],
      load.failures.map((one) => [one.stage, one.cause, one.status, number(one.count), one.example])),
    table("Rules broken under load", ["Rule", "Verdict", "Stage", "What came back"],
      findings.map((one) => [one.id, one.verdict, one.stage, one.finding.got])),
    table("Objectives", ["Objective", "Limit", "Measured", "Met"],
      load.objectives.map((goal) => [named(goal), `${goal.bound} ${number(goal.limit)}`, number(goal.measured), goal.met ? "yes" : "no"])),
  ];
}

function content(live) {
  const problems = live.problems.map((text) => element("p", { class: "notice bad", role: "alert" }, text));
  if (!live.load) return problems;
  const { load } = live;
  const notices = [live.spend, load.generator.advice, !live.running && load.capacity?.summary, ...load.notes];
  return [
    element("header", {},
      element("h2", {}, "Token metrics"),
      element("span", { class: "quiet" }, `${load.scenario}: ${load.workload}`),
      live.report && element("a", { href: "inferproof/report", target: "_blank" }, "Open the report")),
    ...problems,
    ...notices.map((text) => text && element("p", { class: "notice" }, text)),
    element("div", { class: "tiles" }, tiles(live)),
    element("div", { class: "charts" }, charts(live)),
    ...tables(live),
  ].filter(Boolean);
}

const panel = element("section", { id: "inferproof", hidden: "" });
document.body.append(panel);
let shown = "";

// The scenario is the form's main choice, so its section starts open.
function openParameters() {
  for (const summary of document.querySelectorAll("[aria-expanded=false]:not([data-opened])")) {
    if (summary.textContent !== "Custom parameters") continue;
    summary.dataset.opened = "";
    summary.click();
  }
}

async function refresh() {
  try {
    const text = await (await fetch("inferproof/live")).text();
    if (text !== shown) panel.replaceChildren(...content(JSON.parse((shown = text))));
    panel.hidden = !panel.children.length;
  } finally {
    setTimeout(refresh, 1000);
  }
}

new MutationObserver(openParameters).observe(document.body, { childList: true, subtree: true });
openParameters();
refresh();
