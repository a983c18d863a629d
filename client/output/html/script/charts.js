// The first page of a launch: its advice and its charts.
"use strict";

/** @typedef {Child[] | string} Chart Its parts, or why there is none. */

const CHART_ROWS = 8;
const OF_PEAK = "avg.pct_of_peak_sustained";

/**
 * @param {Launch} launch
 * @param {[label: string, name: string, colour: string][]} rows
 * @returns {Chart}
 */
function percentChart({ metric }, rows) {
  if (rows.every(([, name]) => metric(name).absent)) return String(metric(rows[0][1]).absent);
  return [barChart(rows.map(([label, name, colour]) =>
    ({ ...quantityBar(label, metric(name), 100, colour), title: metric(name).description })))];
}

/** @param {Launch} launch */
function lastCacheName({ layout }) {
  return layout.is_nvidia ? "L2" : "LLC";
}

/** @param {Launch} launch */
function throughputChart(launch) {
  return percentChart(launch, [
    ["Compute", `cu__throughput.${OF_PEAK}_elapsed`, "compute"],
    ["Memory", `ppu__compute_memory_throughput.${OF_PEAK}_elapsed`, "memory"],
    ["L1 cache", `l1__throughput.${OF_PEAK}_active`, "memory"],
    [lastCacheName(launch), `llc__throughput.${OF_PEAK}_elapsed`, "memory"],
    ["DRAM", `ppu__dram_throughput.${OF_PEAK}_elapsed`, "memory"],
  ]);
}

/** @param {Launch} launch */
function pipeChart(launch) {
  return percentChart(launch, [
    ["FP32", "falu_fp32"], ["FP16", "falu_fp16"], ["Integer", "ialu"], ["Tensor", "tensor"],
    ["Special function", "sfu"], ["Load and store", "lsu"], ["Control", "simt_control"],
  ].map(([label, pipe]) => [
    label,
    // One tensor instruction keeps its pipe busy for many cycles.
    pipe === "tensor" ? TENSOR_BUSY : `cu__inst_executed_pipe_${pipe}.${OF_PEAK}_active`,
    "compute",
  ]));
}

/**
 * @param {Launch} launch
 * @returns {Chart}
 */
function occupancyChart(launch) {
  const shares = percentChart(launch, [
    ["Theoretical", "launch__occupancy_pct", "ready"],
    ["Achieved", `cu__warps_active.${OF_PEAK}_active`, "accent"],
  ]);
  const limits = [
    ["Registers", "registers"], ["Shared memory", "shared_mem"],
    ["Warp slots", "warps"], ["Block slots", "blocks"],
  ].map(([label, stem]) => ({ label, limit: launch.metric(`launch__occupancy_limit_${stem}`) }));
  const blocks = limits.map(({ limit }) => limit.value);

  if (typeof shares === "string") return shares;
  return [
    ...shares,
    hint("Blocks that each resource leaves room for on one ",
      launch.layout.is_nvidia ? "SM" : "CU", ". The fewest set the limit."),
    barChart(limits.map(({ label, limit }) => quantityBar(label, { ...limit, unit: "" },
      greatest(blocks), limit.value === Math.min(...blocks) ? "barrier" : "ready"))),
  ];
}

/**
 * From warp samples, or else from the counters of the Warp State section.
 * @param {Launch} launch
 * @returns {Chart}
 */
function warpStallChart({ counters, layout, metric }) {
  if (counters.samples) {
    const dropped = counters.dropped_samples ? `; ${counters.dropped_samples} were dropped` : "";
    return [
      stallChart(counters, CHART_ROWS - 2),
      hint(`Of ${plural(counters.samples, "warp sample")}, one in ` +
        `${formatNumber(Number(counters.interval_cycles))} cycles${dropped}.`),
    ];
  }
  const states = layout.sections.flatMap(({ tables }) => tables).flatMap(({ rows }) => rows)
    .filter(([, name]) => name.includes("_issue_stalled_") && metric(name).value > 0)
    .map(([label, name]) => ({ label, state: metric(name) }))
    .sort((a, b) => b.state.value - a.state.value);
  if (!states.length) return counters.absent.samples || "no warp was sampled in so short a launch";
  return [
    barChart(states.slice(0, CHART_ROWS).map(({ label, state }) => ({
      ...quantityBar(label, { ...state, unit: "" }, states[0].state.value),
      title: state.description,
    }))),
    hint("Cycles that a warp spent in each state, for each instruction that it issued."),
  ];
}

/**
 * @param {Launch} launch
 * @returns {Chart}
 */
function instructionMixChart({ counters }) {
  const { absent, executed: total } = counters;
  const opcodes = counters.opcodes.filter(({ executed }) => executed);
  if (!total || !opcodes.length) return absent.counts || absent.assembly || "none was counted";

  const bars = opcodes.slice(0, CHART_ROWS).map(({ opcode, executed = 0 }) => ({
    label: html("code", {}, opcode),
    text: formatPercent(100 * executed / total),
    bar: plainBar(executed / Number(opcodes[0].executed), "compute"),
    title: plural(executed, "warp instruction"),
  }));
  return [
    barChart(bars),
    hint(`Of ${plural(total, "warp instruction")}, with ${plural(opcodes.length, "opcode")}.`),
  ];
}

/**
 * @param {Launch} launch
 * @param {CodeRecord} code
 * @returns {Chart}
 */
function hotLineChart({ counters, address }, code) {
  const total = heatOf(counters, counters);
  const lines = linesByHeat(counters).slice(0, CHART_ROWS - 3);
  if (!lines.length) return counters.absent.lines || counters.absent.samples || "none was sampled";

  const full = heatOf(lines[0], counters);
  return [
    barChart(lines.map((line) => {
      const { path, lines: texts = [] } = code.sources[line.source];
      const target = address("source", "line", String(line.source), String(line.line));
      return {
        label: html("span", {}, html("a", { href: target }, `${baseName(path)}:${line.line}`),
          html("small", {}, html("code", {}, (texts[line.line - 1] || "").trim()))),
        text: formatPercent(100 * heatOf(line, counters) / total),
        bar: heatBar(line, counters, full),
      };
    })),
    counters.samples ? legend(STALL_KINDS) : hint("By executed instructions."),
  ];
}

/** @param {Launch} launch */
async function chartsPage(launch) {
  const code = await loadRecord("code", Number(launch.listed.run));
  /** @type {[string, Chart][]} */
  const charts = [
    ["Share of peak throughput", throughputChart(launch)],
    ["Occupancy", occupancyChart(launch)],
    ["Hottest lines", hotLineChart(launch, code)],
    ["Warp stalls", warpStallChart(launch)],
    ["Roofline", rooflineChart(launch)],
    ...launch.layout.sections.flatMap(({ title, rooflines = [] }) => rooflines.map((chart) =>
      /** @type {[string, Chart]} */ ([chart.label || title, ownRooflineChart(launch, chart)]))),
    ["Memory", memoryChart(launch)],
    ["Instruction mix", instructionMixChart(launch)],
    ["Use of the pipes", pipeChart(launch)],
  ];
  if (launch.series) charts.unshift(["Over time", seriesChart(launch.series)]);
  /** @type {[string, Child][]} */
  const missing = charts.flatMap(([title, chart]) => (typeof chart === "string" ?
    [/** @type {[string, Child]} */ ([title, chart])] : []));
  return [
    launch.advice.length > 0 && card("Advice", ...adviceList(launch, code, launch.advice)),
    html("div", { class: "charts" },
      ...charts.map(([title, chart]) => typeof chart !== "string" && card(title, ...chart)),
      missing.length > 0 && card("Not charted", factList(missing))),
  ];
}
