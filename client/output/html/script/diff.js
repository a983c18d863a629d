// The page of a comparison.
"use strict";

const SIDES = /** @type {const} */ (["a", "b"]);
const NOISE_PERCENT = 2;
const EXPLAINED_AT_ONCE = 5;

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
    return html("li", {}, pair && html("a", { href: kernelAddress(kernel) }, pair.label),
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
 * @returns {Table<number>}
 */
function pairTable({ kernels }) {
  const fact = (/** @type {number} */ i, /** @type {"shape" | "launches" | "demangled"} */ key) =>
    beforeAndAfter(kernels[i], key);
  const remark = (/** @type {number} */ i) =>
    (kernels[i].match.startsWith("only") ? kernels[i].match : "");
  /** @type {TableColumn<number>[]} */
  const columns = [
    {
      title: "Kernel",
      kind: "name",
      key: (i) => kernels[i].label,
      cell: (i) => kernelLink(i, kernels[i].label, fact(i, "demangled"), remark(i)),
    },
    {
      title: "Grid x block",
      kind: "shapes",
      key: (i) => shapeKey(fact(i, "shape")),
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

  return {
    noun: "kernels",
    items: [...kernels.keys()],
    columns,
    isFound: (i, matches) =>
      matches([kernels[i].label, fact(i, "demangled"), fact(i, "shape"), remark(i)].join(" ")),
  };
}

/** @param {Change} change */
function changeText({ a, b }) {
  return `${formatQuantity(quantityOf(a))} → ${formatQuantity(quantityOf(b))}`;
}

/**
 * @param {DiffIndex} index
 * @param {Explanation} explanation
 */
function explanationItem({ kernels }, { kernel, advice_gone: gone, advice_new: come, waste }) {
  const { label, duration } = kernels[kernel];
  return html("article", { class: "advice" },
    html("h3", {}, html("a", { href: kernelAddress(kernel) }, label),
      ` ${changeText(duration)} `, showChange(duration, true)),
    ...gone.map((title) => html("p", {}, html("b", {}, "Advice gone: "), title)),
    ...come.map((title) => html("p", {}, html("b", {}, "Advice new: "), title)),
    ...Object.entries(waste).map(([name, change]) =>
      html("p", {}, html("b", {}, `${name}: `), changeText(change))));
}

/** @param {DiffIndex} index */
function timeCard({ time, a, b }) {
  const parts = Object.entries(time).filter(([, change]) => change.a.value || change.b.value);
  return parts.length > 0 && card(`A: ${a.verdict}. B: ${b.verdict}.`,
    factList(parts.map(([name, change]) =>
      [name, html("span", {}, `${changeText(change)} `, showChange(change, true))])));
}

/**
 * @param {DiffIndex} index
 * @param {Table<number>} table
 * @returns {Child[]}
 */
function pairList(index, table) {
  const { a, b, explanations, total_duration: total, matched_duration: matched } = index;
  const explained = explanations.filter(({ kernel }) => kernel < index.kernels.length)
    .map((one) => explanationItem(index, one));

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
    timeCard(index),
    explained.length > 0 && card("What changed", ...explained.slice(0, EXPLAINED_AT_ONCE),
      explained.length > EXPLAINED_AT_ONCE && html("details", {},
        html("summary", {}, `${explained.length - EXPLAINED_AT_ONCE} more`),
        ...explained.slice(EXPLAINED_AT_ONCE))),
    sortableTable(table),
  ];
}

/**
 * @param {DiffIndex} index
 * @param {number} number
 * @param {number[]} order
 * @returns {Promise<Child[]>}
 */
async function pairView(index, number, order) {
  const labels = new Map(Object.entries(index.labels));
  const explanation = index.explanations.find(({ kernel }) => kernel === number);
  const pair = index.kernels[number];
  const signature = beforeAndAfter(pair, "demangled");
  const descriptions = new Map(Object.entries(index.descriptions));
  // Those of the sections come first. Among them the greatest changes do, and last the unknown.
  const metrics = Object.entries((await loadRecord("kernel", number)).metrics).sort(
    ([first, a], [second, b]) => Number(labels.has(second)) - Number(labels.has(first)) ||
      compareKeys(Math.abs(percentOf(a)), Math.abs(percentOf(b)), -1));
  /** @type {TableColumn<[string, Change]>[]} */
  const columns = [
    {
      title: "Metric",
      kind: "name",
      key: ([name]) => labels.get(name) || name,
      cell: ([name, change]) => html("span", {},
        labels.has(name) && html("b", {}, `${labels.get(name)} `), html("code", {}, name),
        html("small", {}, descriptions.get(name)), html("small", {}, coverage(pair, change))),
    },
    ...changeColumns((/** @type {[string, Change]} */ [, change]) => change,
      explainQuantity, false),
  ];
  return [
    html("div", {},
      kernelHeading(pair.label, number, order, []),
      signature !== pair.label && html("code", { class: "signature" }, signature),
      hint(`${beforeAndAfter(pair, "shape")} · ${pair.match} · ` +
        `launches: ${beforeAndAfter(pair, "launches")}`)),
    tiles(durationTiles(pair.duration, "Mean duration")),
    explanation && card("What changed", explanationItem(index, explanation)),
    sortableTable({
      noun: "metrics",
      items: metrics,
      columns,
      isFound: ([name], matches) =>
        matches(`${name} ${labels.get(name) || ""} ${descriptions.get(name)}`),
    }),
  ];
}

/**
 * @param {DiffIndex} index
 * @returns {Site}
 */
function diffSite(index) {
  const table = pairTable(index);
  const runs = () => [html("div", { class: "charts" }, ...[index.a, index.b].map((side, i) =>
    card(`${"AB"[i]}: ${side.report}`, factList([
      ...originFacts(side),
      ["Devices", side.devices.join("; ")],
      ["Notes", noteList(side.notes) || "None"],
    ]))))];

  return {
    subject: `A: ${index.a.report}  →  B: ${index.b.report}`,
    places: [
      { label: "Kernels", name: "", draw: () => pairList(index, table) },
      { label: "Run", name: "run", draw: runs },
    ],
    kernelCount: index.kernels.length,
    kernel: (number) => pairView(index, number, arrange(table, parseAddress(listAddress()).query)),
  };
}
