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
  const curve = (title, name) =>
    chart(`${title} against throughput (ms)`, steps, ["p50", "p99"].map((p) => [p, (step) => step[name]?.[p]]), (step) => step.requests_per_s, " calls/s");
  return [
    curve("First token", "ttft_ms"),
    curve("Whole call", "e2e_ms"),
    latency("Time to first token (ms)", "ttft"),
    latency("Inter-token time (ms)", "itl"),
    load.output_tokens && chart("Output tokens a second", rows, [["", (row) => (row.at_s <= settled_s ? row.output_tokens_per_s : NaN)]]),
    latency("Whole call (ms)", "e2e"),
    chart("Calls a second", rows, [["succeeded", (row) => row.requests_per_s], ["failed", (row) => row.errors_per_s]]),
    chart("Calls in flight", rows, [["", (row) => row.in_flight]]),
    chart("Engine's sequences", rows, [["running", (row) => row.engine_running], ["waiting", (row) => row.engine_waiting]]),
    chart("Engine's KV cache in use (%)", rows, [["", (row) => row.engine_kv_cache_use * 100]]),
    chart("Engine's preemptions", rows, [["", (row) => row.engine_preemptions]]),
  ];
}

function tiles({ load, in_flight, recent }) {
  const tile = (label, value, detail) => element("div", {}, element("small", {}, label), element("b", {}, value), element("small", {}, detail));
  const latency = (label, ms) => ms && tile(`${label}, p50`, number(ms.p50, " ms"), `p99 ${number(ms.p99, " ms")}`);
  const [cost] = load.cost;
  return [
    latency("First token", load.ttft_ms),
    latency("Inter-token", load.itl_ms),
    latency("Longest stall", load.stall_ms),
    latency("Whole call", load.e2e_ms),
    load.work?.output_tokens === 0
      ? tile("Input tokens", number(load.input_tokens), "in all")
      : tile("Output tokens", number((recent ?? load).output_tokens_per_s, "/s"), recent ? `in the last ${Math.round(recent.window_s)} s` : "mean of the run"),
    tile("Calls", number(load.requests - load.setup_requests), `${number(load.errors)} failed, ${recent ? `${number(in_flight)} in flight` : `${number(load.unfinished)} unfinished`}`),
    load.goodput && tile("Goodput", number(load.goodput.requests_per_s, "/s"), `${number(load.goodput.share * 100, "%")} of calls`),
    cost && tile("Cost", `${cost.total.toFixed(4)} ${cost.currency}`, `${number(cost.per_million_tokens)} a million tokens`),
    tile("Generator CPU", number(load.generator.cpu_share * 100, "%"), `lag p99 ${number(load.generator.lag_ms?.p99, " ms")}`),
  ];
}

function table(title, columns, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell instanceof Node ? cell : String(cell ?? "–"))));
  return rows.length && element("div", {}, element("h3", {}, title), element("table", {}, line("th", columns), rows.map((row) => line("td", row))));
}

function tables({ load }) {
  const findings = load.checks.filter((check) => check.finding);
  const named = (goal) => (goal.percentile ? `p${goal.percentile} ${goal.name}` : goal.name);
  const steps = load.capacity?.steps ?? [];
  return [
    table("Steps", [steps[0]?.users ? "Users" : "Arrivals/s", "Calls/s", "Output tokens/s", "First token p99", "Whole call p99", "Objectives"],
      steps.map((step) => [
        ...[step.users ?? step.rate, step.requests_per_s, step.output_tokens_per_s].map((value) => number(value)),
        number(step.ttft_ms?.p99, " ms"), number(step.e2e_ms?.p99, " ms"), step.met ? "met" : step.missed.join("; ") || "not judged",
      ])),
    table("Failures by stage", ["Stage", "Cause", "Status", "Calls", "Example"],
      load.failures.map((one) => [one.stage, one.cause, one.status, number(one.count), one.example])),
    table("Rules broken under load", ["Rule", "Verdict", "Stage", "What came back"],
      findings.map((one) => [one.id, one.verdict, one.stage, one.finding.got])),
    table("Objectives", ["Objective", "Limit", "Measured", "Met"],
      load.objectives.map((goal) => [named(goal), `${goal.bound} ${number(goal.limit)}`, number(goal.measured), goal.unjudged ? "not judged" : goal.met ? "yes" : "no"])),
  ];
}

function link(href, text) {
  return element("a", { href, target: "_blank" }, text);
}

function earlierRuns({ runs }) {
  return table("Runs", ["Started", "Outcome", "Calls", "Failed", "Calls/s", "Report", "Load"],
    runs.map((run) => [
      new Date(run.started).toLocaleString(), run.outcome, number(run.calls), number(run.errors), number(run.requests_per_s),
      element("span", {}, link(`inferproof/runs/${run.id}.html`, "Open"), " ", link(`inferproof/runs/${run.id}.json`, "JSON")),
      `${run.host}: ${run.workload}`,
    ]));
}

function figures(live) {
  const { load } = live;
  if (!load) return [live.running && element("p", { class: "notice", role: "status" }, "Trying a few calls on the target before the load begins.")];
  const notices = live.running ? [live.spend] : [load.capacity?.summary, ...live.gaps];
  return [
    element("header", {},
      element("h2", {}, live.outcome ?? "Token metrics"),
      element("span", { class: "quiet" }, `${load.scenario}: ${load.workload}`),
      live.outcome && link("inferproof/report", "Open the report")),
    ...[...notices, !live.gaps.length && load.generator.advice, ...load.notes].map((text) => text && element("p", { class: "notice" }, text)),
    element("div", { class: "tiles" }, tiles(live)),
    element("div", { class: "charts" }, charts(live)),
    ...tables(live),
  ];
}

const banner = element("div", { class: "banner" });
const current = element("div", {});
const runList = element("div", {});
const panel = element("section", { id: "inferproof" }, banner, current, runList);
document.body.append(panel);
let live = null;

// A part is drawn again only when its data changes, so that a click on it is not lost.
const drawn = new Map();
function draw(part, data, content) {
  const text = JSON.stringify(data);
  if (drawn.get(part) !== text) part.replaceChildren(...content().filter(Boolean));
  drawn.set(part, text);
}

function problem(text) {
  const close = element("button", { "aria-label": "Close" }, "×");
  const notice = element("p", { role: "alert" }, element("span", {}, text), close);
  close.onclick = () => notice.remove();
  return notice;
}

// React sees a change only through the native setter and an event.
function fill(input, value) {
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(input, value);
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

// Locust's form, with its sections open, the scenario described, and a run time that suits it.
function completeForm() {
  const select = document.querySelector("select[name=scenario]:not([data-completed])");
  if (!select || !live) return;
  select.dataset.completed = "";
  for (const summary of select.form.querySelectorAll(".MuiAccordionSummary-root[aria-expanded=false]")) summary.click();
  const description = element("small", { id: "scenario-description" });
  const runTime = select.form.elements.runTime;
  let usual = "";
  select.closest(".MuiFormControl-root").append(description);
  const follow = () => {
    const scenario = live.scenarios[select.value];
    description.textContent = scenario.description;
    if (runTime?.value === usual) fill(runTime, scenario.run_time);
    usual = scenario.run_time;
  };
  select.addEventListener("change", follow);
  follow();
}

// Locust's page learns of a run or a reset only if it made it.
let unnoticed = 0;
function isStale(earlier) {
  const showsRun = [...document.querySelectorAll("#root button")].some((button) => button.textContent === "Edit");
  unnoticed = live.running && !showsRun ? unnoticed + 1 : 0;
  return unnoticed > 2 || (earlier && earlier.resets !== live.resets);
}

async function refresh() {
  try {
    const earlier = live;
    const response = await fetch("inferproof/live").catch(() => null);
    if (!response?.ok) return draw(banner, "gone", () => [problem("inferproof no longer answers, so this page is out of date.")]);
    live = await response.json();
    if (isStale(earlier)) return location.reload();
    draw(banner, live.problems, () => live.problems.map(problem));
    draw(current, live, () => figures(live));
    draw(runList, live.runs, () => [earlierRuns(live)]);
    panel.classList.toggle("empty", !current.children.length && !runList.children.length);
    completeForm();
  } finally {
    setTimeout(refresh, 1000);
  }
}

new MutationObserver(completeForm).observe(document.body, { childList: true, subtree: true });
refresh();
