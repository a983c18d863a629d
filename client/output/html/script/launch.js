// One launch: its heading, and one of its three pages.
"use strict";

/** @typedef {Column & Quantity} Metric */

/**
 * @typedef {object} Launch
 * @property {(...path: string[]) => string} address Of one of its pages.
 * @property {Listed} listed
 * @property {Layout} layout
 * @property {Advice[]} advice
 * @property {SourceCounters} counters
 * @property {Series | undefined} series
 * @property {(name: string) => boolean} has Whether the report knows the metric.
 * @property {(name: string) => Metric} metric
 */

const HEADLINE_UNITS = {
  duration: "nsecond", share: "%", compute: "%", memory: "%", occupancy: "%", registers: "",
};

/**
 * @param {ReportIndex} index
 * @param {Listed} listed
 * @param {keyof HEADLINE_UNITS} key
 */
function headline(index, listed, key) {
  const packed = listed[key], unit = HEADLINE_UNITS[key];
  return packed === undefined ?
    { value: NaN, unit, absent: "a trace has no counters" } : unpackValue(index, packed, unit);
}

/**
 * @param {string} name
 * @param {number} number
 * @param {number[]} order That of the list that led here.
 * @param {string[]} page What stays open when going to a neighbour.
 */
function kernelHeading(name, number, order, page) {
  const at = order.indexOf(number);
  const link = (/** @type {string} */ label, /** @type {number | undefined} */ other) => html("a",
    { id: label, href: other === undefined ? undefined : kernelAddress(other, ...page) }, label);
  return html("div", { class: "title" }, html("h1", { "data-title": `${name} #${number}` }, name),
    html("nav", { "aria-label": "Kernels" },
      link("Previous", order[at - 1]), link("Next", order[at + 1])));
}

/**
 * @param {ReportIndex} index
 * @param {number} number
 * @param {KernelRecord} record
 * @param {Layout} layout
 * @returns {Launch}
 */
function makeLaunch(index, number, record, layout) {
  const metrics = new Map(layout.columns.map((column, i) =>
    [column.name, { ...column, ...unpackValue(index, record.values[i], column.unit) }]));
  const missing = {
    unit: "", description: "", approximate: "", formula: "", value: NaN,
    absent: "it was not collected",
  };
  return {
    address: (...path) => kernelAddress(number, ...path),
    listed: index.kernels[number],
    layout,
    advice: record.advice,
    counters: record.source_counters,
    series: record.series,
    has: (name) => metrics.has(name),
    metric: (name) => metrics.get(name) || { ...missing, name },
  };
}

/**
 * @param {ReportIndex} index
 * @param {Launch} launch
 */
function headlineTiles(index, { listed, metric, has }) {
  /** @type {[string, Quantity][]} */
  const figures = has("cpu__time.sum") ? [
    ["CPU time", metric("cpu__time.sum")],
    ["Cores busy", metric("cpu__cores_busy.ratio")],
    ["Instructions per cycle", metric("cpu__instructions_per_cycle.ratio")],
    ["Page faults", metric("cpu__page_faults.sum")],
  ] : [
    ["Compute throughput", headline(index, listed, "compute")],
    ["Memory throughput", headline(index, listed, "memory")],
    ["Achieved occupancy", headline(index, listed, "occupancy")],
    ["Registers per thread", headline(index, listed, "registers")],
  ];
  if (has("trace__time_share.pct")) {
    figures.unshift(["Undisturbed duration", metric("trace__shape_duration_median")],
      ["Share of kernel time", headline(index, listed, "share")]);
  }
  figures.unshift(["Duration", headline(index, listed, "duration")]);
  return tiles(figures.map(([label, quantity]) => [label, explainQuantity(quantity)]));
}

/**
 * @param {ReportIndex} index
 * @param {number} number
 * @param {string} name
 * @param {number[]} order
 * @param {string[]} path
 * @returns {Promise<Child[]>}
 */
async function launchView(index, number, name, order, [asked, ...rest]) {
  const record = await loadRecord("kernel", number);
  const launch = makeLaunch(index, number, record, await loadRecord("layout", record.layout));
  const { listed, address } = launch;
  const page = asked === "details" || asked === "source" ? asked : "charts";
  const pages = { charts: chartsPage, details: detailsPage, source: sourcePage };
  const { texts } = index;
  const facts = [
    `Launch ${listed.id}`,
    listed.shape,
    `${launch.layout.device} (device ${record.device})`,
    `stream ${record.stream}`,
    texts[listed.process],
    plural(record.passes, "pass", "passes"),
    record.built_from && `built from ${record.built_from}`,
    record.shared_with && `shared with ${record.shared_with}`,
    ...listed.ranges.map((range) => `in ${texts[range]}`),
  ];

  return [
    html("div", {},
      kernelHeading(name, number, order, [page]),
      texts[listed.demangled] !== name &&
        html("code", { class: "signature" }, texts[listed.demangled]),
      hint(facts.filter(Boolean).join(" · ")),
      listed.caller.length > 0 && hint(`Launched by ${texts[listed.caller[1]]}`)),
    html("nav", { class: "tabs", "aria-label": "Launch" },
      ...["Charts", "Details", "Source"].map((label) => withAttributes(
        tab(label, address(label.toLowerCase()), label.toLowerCase() === page),
        { id: label }))),
    page === "charts" && headlineTiles(index, launch),
    ...await pages[page](launch, rest),
  ];
}
