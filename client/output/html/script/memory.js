// The bytes on each path from the instructions down to DRAM.
"use strict";

const MEMORY_BOX_WIDTH = 80;
const MEMORY_STEP = 156;
const LSU = "kvd__transactions_pipe_lsu_mem";

/** @type {[title: string, level: number, top: number, height: number, share?: string][]} */
const MEMORY_BOXES = [
  ["Global", 0, 4, 92],
  ["Local", 0, 108, 92],
  ["Shared", 0, 212, 76],
  ["Banks", 1, 212, 76],
  ["L1", 1, 4, 196, "kvd__transaction_hit_rate.pct"],
  ["LLC", 2, 4, 196, "llc__transaction_hit_rate.pct"],
  ["DRAM", 3, 4, 196, "ppu__dram_throughput.avg.pct_of_peak_sustained_elapsed"],
];

/** @type {[level: number, middle: number, loads: string, stores: string][]} */
const MEMORY_PATHS = [
  [0, 50, `${LSU}_global_op_ld_bytes.sum`, `${LSU}_global_op_st_bytes.sum`],
  [0, 154, `${LSU}_local_op_ld_bytes.sum`, `${LSU}_local_op_st_bytes.sum`],
  [1, 102, "kvd__bytes_load_pipe_l2.sum", "kvd__bytes_store_pipe_l2.sum"],
  [2, 102, "dram__bytes_read.sum", "dram__bytes_write.sum"],
];

/**
 * @param {Metric} metric
 * @param {Attributes} place
 * @param {string} suffix
 */
function metricLabel(metric, place, suffix = "") {
  const isAbsent = metric.absent !== undefined;
  return svg("text", { ...place, class: isAbsent ? "middle absent" : "middle" },
    svg("title", {}, isAbsent ? `Not measured: ${metric.absent}` : metric.description),
    formatQuantity(metric) + (isAbsent ? "" : suffix));
}

/**
 * @param {Metric} bytes
 * @param {number} most
 * @param {{level: number, middle: number, isLoad: boolean}} path
 */
function trafficArrow(bytes, most, { level, middle, isLoad }) {
  const near = level * MEMORY_STEP + MEMORY_BOX_WIDTH + 4, far = (level + 1) * MEMORY_STEP - 2;
  const [tail, tip] = isLoad ? [far, near] : [near, far];
  const y = middle + (isLoad ? -12 : 12), neck = tip + (isLoad ? 11 : -11);
  const half = bytes.value > 0 ? 1 + 5 * bytes.value / most : 0.5;
  const colour = bytes.value > 0 ? (isLoad ? "memory" : "barrier") : "idle";
  return svg("g", {},
    svg("path", {
      class: `arrow ${colour}`,
      d: `M${tail} ${y - half}H${neck}v-4L${tip} ${y}L${neck} ${y + half + 4}v-4H${tail}z`,
    }),
    metricLabel(bytes, { x: (near + far) / 2, y: y + (isLoad ? -15 : 24) }));
}

/**
 * Shared memory is counted in transactions. Without its counters, the instructions give their sum.
 * @param {Launch} launch
 */
function sharedTraffic({ metric, counters }) {
  const middle = 250, x = 2 * MEMORY_STEP - 66;
  const sum = (/** @type {Metric[]} */ [loads, stores]) => loads.value + stores.value;
  const [moves, conflicts] = ["pipe_lsu_transactions", "bank_conflicts_pipe_lsu"].map((stem) =>
    ["ld", "st"].map((op) => metric(`cu__data_${stem}_mem_shared_op_${op}.sum`)));
  const { absent, shared_wavefronts: taken = 0, ideal_shared_wavefronts: ideal = 0 } = counters;
  const [total, excess] = absent.accesses ? [sum(moves), sum(conflicts)] : [taken, taken - ideal];
  const most = greatest(moves.map(({ value }) => value));

  return [
    ...moves.map((one, i) =>
      trafficArrow({ ...one, unit: "" }, most, { level: 0, middle, isLoad: !i })),
    svg("text", { x, y: middle + 4, class: Number.isNaN(total) ? "absent" : "" },
      Number.isNaN(total) ? "Transactions: n/a" : plural(total, "transaction"),
      excess > 0 && `, ${formatPercent(100 * excess / total)} for bank conflicts`),
  ];
}

/**
 * @param {Launch} launch
 * @returns {Chart}
 */
function memoryChart(launch) {
  const { metric, has } = launch;
  const shared = sharedTraffic(launch);
  const traffic = MEMORY_PATHS.flatMap(([, , ...names]) => names.map(metric));
  const most = greatest(traffic.map(({ value }) => value));
  const reasons = [...new Set(traffic.flatMap(({ absent }) => absent || []))].join("; ");

  if (traffic.every(({ absent }) => absent)) return reasons;
  const boxes = MEMORY_BOXES.map(([title, level, top, height, share]) => {
    const left = level * MEMORY_STEP + 1, x = left + MEMORY_BOX_WIDTH / 2, y = top + height / 2;
    return svg("g", {},
      svg("rect", { x: left, y: top, width: MEMORY_BOX_WIDTH, height, rx: 6 }),
      svg("text", { x, y: y + (share ? -4 : 4), class: "middle strong" },
        title === "LLC" ? lastCacheName(launch) : title),
      share && metricLabel(metric(share), { x, y: y + 14 }, title === "DRAM" ? " busy" : " hits"));
  });
  const arrows = MEMORY_PATHS.flatMap(([level, middle, ...names]) =>
    names.map((name, i) => trafficArrow(metric(name), most, { level, middle, isLoad: !i })));
  return [
    svg("svg", { viewBox: "0 0 550 292", role: "group", "aria-label": "Memory traffic" },
      ...boxes, ...arrows, ...shared),
    legend([["Loads", "memory"], ["Stores", "barrier"]]),
    reasons && hint(`n/a: ${reasons}.`,
      traffic.some(({ name }) => !has(name)) && " --set full collects every path."),
  ];
}
