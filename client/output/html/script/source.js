// Source beside assembly, with what each line and instruction cost.
"use strict";

/**
 * A source line, an instruction, or the heading of a function.
 * @typedef {object} CodeRow
 * @property {string} place
 * @property {string} text
 * @property {Counts} [counts] Absent for a heading, and for a line without instructions.
 * @property {string} [address] As the end of the page's own address names an instruction.
 * @property {number} [source]
 * @property {number} [line]
 */

const CODE_COLUMNS = [
  ["Samples", "Share of all warp samples, coloured by stall reason"],
  ["Executed", "Warp instructions"],
  ["Threads", "Active threads for each warp instruction"],
  ["Excess", "Global sectors or shared wavefronts, as a multiple of the least that would do"],
];

/**
 * Samples, or where a launch has none, executions.
 * @param {Counts} counts
 * @param {Counts} total
 */
function heatOf(counts, total) {
  return (total.samples ? counts.samples : counts.executed) || 0;
}

/** @param {SourceCounters} counters */
function linesByHeat(counters) {
  return counters.lines.filter((line) => heatOf(line, counters))
    .sort((a, b) => heatOf(b, counters) - heatOf(a, counters));
}

/**
 * @param {Counts} counts
 * @param {Counts} total
 * @param {number} full
 */
function heatBar(counts, total, full) {
  return total.samples ? stallBar(counts, full) : plainBar(heatOf(counts, total) / full, "compute");
}

/** @param {Counts} counts */
function threadsOf({ executed, thread_executed: threads = 0 }) {
  return executed ? (threads / executed).toFixed(1) : "";
}

/** @param {Counts} counts */
function accessesOf(counts) {
  return [
    { unit: "global sector", taken: counts.global_sectors, ideal: counts.ideal_global_sectors },
    {
      unit: "shared wavefront",
      taken: counts.shared_wavefronts,
      ideal: counts.ideal_shared_wavefronts,
    },
  ].flatMap(({ unit, taken, ideal }) => (taken && ideal ? [{ unit, taken, ideal }] : []));
}

/**
 * @param {SourceCounters} counters
 * @param {CodeRecord} code
 * @returns {CodeRow[]}
 */
function assemblyRows(counters, code) {
  return counters.functions.flatMap((used) => {
    const { demangled, subroutines, instructions } = code.code[used.code];
    const counted = new Map(used.instructions.map((counts) => [counts.offset, counts]));
    const known = new Map(instructions.map((instruction) => [instruction.offset, instruction]));
    const headings = new Map(subroutines.map(({ offset, name }) => [offset, name]));
    const offsets = [...new Set([...known.keys(), ...counted.keys()])].sort((a, b) => a - b);

    headings.set(offsets[0], demangled);
    return offsets.flatMap((offset) => {
      const { assembly = "", source, line } = known.get(offset) || {};
      const heading = headings.get(offset);
      const place = offset.toString(16).padStart(4, "0");
      const address = `instruction/${used.code}/${offset}`;
      const counts = counted.get(offset) || {};
      const row = { place, text: assembly, counts, address, source, line };
      return heading ? [{ place: "", text: heading, address: `${address}/heading` }, row] : [row];
    });
  });
}

/**
 * Every line of a file, or without its text, those that have instructions.
 * @param {SourceCounters} counters
 * @param {CodeRecord} code
 * @param {CodeRow[]} assembly
 * @param {number} source
 * @returns {CodeRow[]}
 */
function sourceRows(counters, code, assembly, source) {
  const texts = code.sources[source].lines || [];
  /** @type {Map<number, Counts>} */
  const counted = new Map();
  for (const row of assembly) if (row.source === source) counted.set(Number(row.line), {});
  for (const row of counters.lines) if (row.source === source) counted.set(row.line, row);

  return [...new Set([...texts.map((_, i) => i + 1), ...counted.keys()])].sort((a, b) => a - b)
    .map((line) => ({
      place: String(line), text: texts[line - 1] || "", counts: counted.get(line), source, line,
    }));
}

/**
 * @param {CodeRow} row
 * @param {Counts} total
 * @param {number} full
 * @param {boolean} isLinked It belongs to the selection.
 */
function codeRow({ place, text, counts }, total, full, isLinked) {
  const heat = counts ? heatOf(counts, total) : 0;
  const excess = greatest(accessesOf(counts || {}).map(({ taken, ideal }) => taken / ideal));
  const kind = counts ? "" : place ? "plain" : "function";
  return html("div", { class: `row ${kind} ${isLinked ? "linked" : ""}` },
    html("span", { class: "place" }, place),
    html("code", { title: text }, text),
    html("span", { class: "gauge" },
      heat > 0 && formatPercent(100 * heat / heatOf(total, total)),
      counts && heat > 0 && heatBar(counts, total, full)),
    html("span", {}, counts && counts.executed ? formatCount(counts.executed) : ""),
    html("span", {}, counts && threadsOf(counts)),
    html("span", { class: "worse" }, excess >= 1.05 && `${excess.toFixed(1)}×`));
}

/**
 * @param {string} title
 * @param {SourceCounters} counters
 */
function codeHeading(title, counters) {
  const columns = counters.samples ? CODE_COLUMNS :
    [["Share", "Share of all executed instructions"], ...CODE_COLUMNS.slice(1)];
  return html("div", { class: "row heading" }, html("span", {}), html("span", {}, title),
    ...columns.map(([label, meaning]) => html("span", { title: meaning }, label)));
}

/**
 * @param {CodeRow} row
 * @param {string} title
 * @param {Counts} total
 * @param {Advice[]} advice That which points to it.
 */
function describeRow({ counts }, title, total, advice) {
  if (!counts) return [html("h2", {}, title), hint("It has no instructions of this launch.")];
  const { samples = 0, executed = 0 } = counts;
  return [
    html("div", {}, html("h2", {}, title), ...advice.map((one) =>
      html("p", { class: "advice fault" }, html("b", {}, `${one.title}. `), one.evidence)),
    factList([
      ["Samples", total.samples !== undefined && formatNumber(samples)],
      ["Executed", total.executed !== undefined && plural(executed, "warp instruction")],
      ["Active threads", threadsOf(counts)],
      ...accessesOf(counts).map(({ unit, taken, ideal }) => /** @type {[string, Child]} */ (
        ["Accesses", `${plural(taken, unit)}, where ${formatNumber(ideal)} would do`])),
    ])),
    stallChart(counts, 3),
  ];
}

/** @param {SourceCounters} counters */
function sourceGaps({ absent }) {
  /** @type {Map<string, string[]>} */
  const subjects = new Map();
  for (const [subject, reason] of [
    ["instruction counts", absent.counts], ["memory accesses", absent.accesses],
    ["warp samples", absent.samples], ["assembly", absent.assembly], ["source lines", absent.lines],
  ]) {
    if (reason) subjects.set(reason, [...subjects.get(reason) || [], String(subject)]);
  }
  return [...subjects].map(([reason, names]) => hint(`No ${names.join(", ")}: ${reason}.`));
}

/**
 * @param {Launch} launch
 * @param {string[]} path line/SOURCE/LINE, instruction/CODE/OFFSET, or nothing for the hottest.
 */
async function sourcePage({ counters, listed, advice }, path) {
  const code = await loadRecord("code", Number(listed.run));
  const assembly = assemblyRows(counters, code);
  if (!assembly.length) return [card("Source", ...sourceGaps(counters))];

  const heat = (/** @type {{counts?: Counts}} */ { counts }) => heatOf(counts || {}, counters);
  const hottest = assembly.filter(heat).sort((a, b) => heat(b) - heat(a));
  const fullInstruction = greatest(hottest.map(heat));
  const fullLine = greatest(counters.lines.map((counts) => heat({ counts })));
  const sources = [...new Set(assembly.flatMap(({ source }) =>
    (source === undefined ? [] : source)))];
  const files = html("select", { "aria-label": "Source file" }, ...sources.map((source) =>
    html("option", { value: source }, code.sources[source].path)));
  const next = html("button", { type: "button" }, "Next hottest instruction");
  const whyNoText = hint();
  const inspector = html("section", { class: "card inspector", "aria-live": "polite" });
  /** @type {CodeRow[]} */
  let lines = [];
  let chosen = assembly[0];
  let turns = 0;

  const isLinked = (/** @type {CodeRow} */ { source, line }) =>
    line !== undefined && source === chosen.source && line === chosen.line;
  const left = rowList("Source", codeHeading("Source", counters),
    (i) => codeRow(lines[i], counters, fullLine, isLinked(lines[i])), (i) => pick(lines[i]));
  const right = rowList("Assembly", codeHeading("Assembly", counters),
    (i) => codeRow(assembly[i], counters, fullInstruction, isLinked(assembly[i])),
    (i) => pick(assembly[i]));

  /** @param {number} source */
  function openFile(source) {
    const { absent, changed } = code.sources[source];
    if (!lines.length || lines[0].source !== source) {
      lines = sourceRows(counters, code, assembly, source);
    }
    files.value = String(source);
    fill(whyNoText, [
      absent && `No text: ${absent}. --import-source yes keeps it in the report.`,
      changed && "This file has changed since it was compiled, so lines may have moved.",
    ]);
    return lines;
  }

  /** @param {CodeRow} row */
  function choose(row) {
    const at = assembly.indexOf(row);
    const line = row.source === undefined ? "" :
      `${baseName(code.sources[row.source].path)}:${row.line}`;
    chosen = row;
    if (row.source !== undefined) openFile(row.source);
    left.show(lines.length, lines.findIndex(isLinked));
    right.show(assembly.length, at >= 0 ? at :
      assembly.indexOf(hottest.find(isLinked) || assembly.find(isLinked) || row));
    const title = `${at >= 0 ? row.place : line} ${row.text.trim()}`;
    const pointing = advice.filter(({ place }) => place && (place.line === null ?
      worstInstruction(code, place) === row.address :
      place.line === row.line && place.file === code.sources[Number(row.source)].path));
    fill(inspector, describeRow(row, title, counters, pointing));
  }

  /**
   * The user's own choice goes into the address.
   * @param {CodeRow} row
   */
  function pick(row) {
    choose(row);
    amendAddress({}, [...parseAddress().path.slice(0, 2), "source",
      row.address || `line/${row.source}/${row.line}`]);
  }

  /** @param {CodeRow[]} rows */
  const hottestOf = (rows) => rows.reduce((best, row) =>
    (!best.counts || heat(row) > heat(best) ? row : best));

  files.addEventListener("change", () => pick(hottestOf(openFile(Number(files.value)))));
  next.addEventListener("click", () => pick(hottest[turns++ % hottest.length]));
  next.hidden = !hottest.length;

  const [hottestLine] = linesByHeat(counters);
  const [, source, line] = !path.length && hottestLine ?
    [0, hottestLine.source, hottestLine.line] : path.map(Number);
  if (sources.length) openFile(sources[0]);
  const asked = assembly.find(({ address }) => address === path.join("/")) ||
    path[0] !== "instruction" && sources.includes(source) &&
    openFile(source).find((row) => row.line === line);
  choose(asked || hottestOf(assembly));
  return [
    html("div", { class: "toolbar" }, sources.length > 0 && files, next,
      Boolean(counters.samples) && legend(STALL_KINDS)),
    html("div", { class: "gaps" }, whyNoText, ...sourceGaps(counters)),
    html("div", { class: "panes" }, sources.length > 0 && left.element, right.element),
    inspector,
  ];
}
