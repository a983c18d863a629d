// The page of a comparison.
"use strict";

const SIDES = /** @type {const} */ (["a", "b"]);
const NOISE_PERCENT = 2;

/**
 * @param {Reading} reading
 * @returns {Quantity}
 */
function quantityOf({ value = NaN, unit = "", absent }) {
  return { value, unit, absent };
}

/**
 * Infinite for a step away from 0, and NaN if there is nothing to compare.
 * @param {Change} change
 */
function percentOf({ difference, percent }) {
  return percent !== null ? percent : difference === null ? NaN : difference * Infinity;
}

/**
 * @param {Change} change
 * @param {boolean} isDuration Only then is it known which direction is the better one.
 */
function showChange(change, isDuration) {
  const percent = percentOf(change);
  if (Number.isNaN(percent)) return html("span", { class: "absent" }, "n/a");

  const text = Number.isFinite(percent) ?
    `${percent < 0 ? "−" : "+"}${Math.abs(percent).toFixed(1)}%` : "from 0";
  const tone = Math.abs(percent) < NOISE_PERCENT ? "absent" :
    !isDuration ? "" : percent > 0 ? "worse" : "better";
  return html("span", { class: tone }, text);
}

/**
 * @template T
 * @param {(item: T) => Change} changeOf
 * @param {(quantity: Quantity) => Child} show
 * @param {boolean} isDuration
 * @returns {TableColumn<T>[]}
 */
function changeColumns(changeOf, show, isDuration) {
  const sides = SIDES.map((side) => ({
    title: (isDuration ? "Mean duration, " : "") + side.toUpperCase(),
    kind: "number",
    key: (/** @type {T} */ item) => quantityOf(changeOf(item)[side]).value,
    cell: (/** @type {T} */ item) => show(quantityOf(changeOf(item)[side])),
  }));
  return [...sides, {
    title: "Change",
    kind: "number",
    key: (item) => percentOf(changeOf(item)),
    cell: (item) => showChange(changeOf(item), isDuration),
  }];
}

/**
 * @param {Pair} pair
 * @param {"shape" | "launches" | "demangled"} key
 */
function beforeAndAfter({ a, b }, key) {
  return [...new Set([a, b].flatMap((group) => (group ? String(group[key]) : [])))].join(" → ");
}

/**
 * Says so if a mean covers only some of the launches.
 * @param {Pair} pair
 * @param {Change} change
 */
function coverage(pair, change) {
  return SIDES.flatMap((side) => {
    const group = pair[side], { count } = change[side];
    return group && count && count < group.launches ?
      `${side.toUpperCase()} has a value for ${count} of ${group.launches} launches.` : [];
  }).join(" ");
}

/**
 * @param {DiffIndex} index
 * @param {Judgement} judgement
 */
function judgementCard({ kernels }, { condition, result, judged, remarks }) {
  const items = remarks.slice(0, ROWS_AT_ONCE).map(({ kernel, result: own, text }) => {
    const pair = kernel !== null && kernels[kernel];
    return html("li", {}, pair && html("a", { href: `#/kernel/${kernel}` }, pair.name),
      `${pair ? " " : ""}${own === "passed" ? "note" : own}: ${text}`);
  });
  const tone = result === "passed" ? "better" : "worse";
  return html("section", { class: "card" },
    html("h2", {}, html("code", {}, `--fail-if '${condition}'`),
      " ", html("span", { class: tone }, result)),
    hint(`Judged for ${plural(judged, "kernel")}.`),
    items.length > 0 && html("ul", {}, ...items),
    items.length < remarks.length && hint(`And ${remarks.length - items.length} more.`));
}

/**
 * @param {Change} change
 * @param {string} label
 * @returns {[string, Child][]}
 */
function durationTiles(change, label) {
  return [
    [`${label}, A`, explainQuantity(quantityOf(change.a))],
    [`${label}, B`, explainQuantity(quantityOf(change.b))],
    ["Change", showChange(change, true)],
  ];
}

/**
 * @param {DiffIndex} index
 * @returns {Child[]}
 */
function pairList(index) {
  const { kernels, a, b, total_duration: total, matched_duration: matched } = index;
  const fact = (/** @type {number} */ i, /** @type {"shape" | "launches" | "demangled"} */ key) =>
    beforeAndAfter(kernels[i], key);
  const remark = (/** @type {number} */ i) =>
    (kernels[i].match.startsWith("only") ? kernels[i].match : "");
  /** @type {TableColumn<number>[]} */
  const columns = [
    {
      title: "Kernel",
      kind: "name",
      key: (i) => kernels[i].name,
      cell: (i) => kernelLink(i, kernels[i].name, fact(i, "demangled"), remark(i)),
    },
    {
      title: "Grid x block",
      kind: "shapes",
      key: (i) => fact(i, "shape"),
      cell: (i) => fact(i, "shape"),
    },
    {
      title: "Launches",
      kind: "number",
      key: (i) => Number.parseInt(fact(i, "launches")),
      cell: (i) => fact(i, "launches"),
    },
    ...changeColumns((/** @type {number} */ i) => kernels[i].duration, showQuantity, true),
  ];
  return [
    ...[a, b].map(({ report, partial }) => partial && banner(`${report} is partial: ${partial}.`)),
    ...index.caveats.map((caveat) => banner(caveat)),
    leftOutBanner(index.left_out),
    tiles([
      ...(total.difference !== null ? durationTiles(total, "Sum of durations") : [
        ...durationTiles(matched, "Sum of matched launches"),
        ...durationTiles(total, "Sum of all launches").slice(0, SIDES.length),
      ]),
      ["Launches", `${formatNumber(a.launches)} → ${formatNumber(b.launches)}`],
    ]),
    ...index.conditions.map((judgement) => judgementCard(index, judgement)),
    sortableTable("kernels", [...kernels.keys()], columns,
      (i) => `${fact(i, "demangled")} ${fact(i, "shape")} ${kernels[i].match}`),
  ];
}

/**
 * @param {DiffIndex} index
 * @param {number} number
 * @returns {Promise<Child[]>}
 */
async function pairView(index, number) {
  const pair = index.kernels[number];
  const signature = beforeAndAfter(pair, "demangled");
  const descriptions = new Map(Object.entries(index.descriptions));
  // The greatest changes come first, and last what cannot be compared.
  const metrics = Object.entries((await loadRecord("kernel", number)).metrics).sort(
    ([, a], [, b]) => compareKeys(Math.abs(percentOf(a)), Math.abs(percentOf(b)), -1));
  /** @type {TableColumn<[string, Change]>[]} */
  const columns = [
    {
      title: "Metric",
      kind: "name",
      key: ([name]) => name,
      cell: ([name, change]) => html("span", {}, html("code", {}, name),
        html("small", {}, descriptions.get(name)), html("small", {}, coverage(pair, change))),
    },
    ...changeColumns((/** @type {[string, Change]} */ [, change]) => change,
      explainQuantity, false),
  ];
  return [
    html("div", {},
      kernelHeading(pair.name, number, index.kernels.length, ""),
      signature !== pair.name && html("code", { class: "signature" }, signature),
      hint(`${beforeAndAfter(pair, "shape")} · ${pair.match} · ` +
        `launches: ${beforeAndAfter(pair, "launches")}`)),
    tiles(durationTiles(pair.duration, "Mean duration")),
    sortableTable("metrics", metrics, columns, ([name]) => `${name} ${descriptions.get(name)}`),
  ];
}

/**
 * @param {DiffIndex} index
 * @returns {Site}
 */
function diffSite(index) {
  return {
    subject: `A: ${index.a.report}  →  B: ${index.b.report}`,
    list: pairList(index),
    kernel: (number) => pairView(index, number),
    run: () => [html("div", { class: "charts" }, ...[index.a, index.b].map((side, i) =>
      card(`${"AB"[i]}: ${side.report}`, factList([
        ...originFacts(side),
        ["Devices", side.devices.join("; ")],
        ["Notes", noteList(side.notes) || "None"],
      ]))))],
  };
}
