// What the rules found in a launch.
"use strict";

/**
 * The end of the address of the instruction that weighs most at a place.
 * @param {CodeRecord} code
 * @param {NonNullable<Advice["place"]>} place
 */
function worstInstruction(code, place) {
  const owner = code.code.findIndex(({ mangled }) => mangled === place.worst_function);
  return `instruction/${owner}/${place.worst_offset}`;
}

/**
 * @param {Launch} launch
 * @param {CodeRecord} code
 * @param {NonNullable<Advice["place"]>} place
 */
function advicePlace({ address }, code, place) {
  const source = code.sources.find(({ path }) => path === place.file);
  const lines = source && source.lines || [];
  return html("p", {},
    html("a", { href: address("source", worstInstruction(code, place)) }, place.text),
    html("code", {}, (lines[Number(place.line) - 1] || "").trim()));
}

/**
 * Faults come before remarks.
 * @param {Launch} launch
 * @param {CodeRecord} code
 * @param {Advice[]} advice
 */
function adviceList(launch, code, advice) {
  const isFault = (/** @type {Advice} */ { type }) => type === "OPT";
  return advice.slice().sort((a, b) => Number(isFault(b)) - Number(isFault(a))).map((one) =>
    html("article", { class: isFault(one) ? "advice fault" : "advice" },
      html("h3", {}, one.title),
      html("p", {}, one.evidence),
      one.place && advicePlace(launch, code, one.place),
      one.next_step && html("p", {}, html("b", {}, "Next: "), one.next_step)));
}
