// What the rules found in a launch.
"use strict";

/**
 * @param {Launch} launch
 * @param {CodeRecord} code
 * @param {NonNullable<Advice["place"]>} place
 */
function advicePlace({ href }, code, place) {
  const source = code.sources.findIndex(({ path }) => path === place.file);
  const owner = code.code.findIndex(({ mangled }) => mangled === place.function);
  const lines = source >= 0 && code.sources[source].lines || [];
  const target = source < 0 ?
    `instruction/${owner}/${place.offset}` : `line/${source}/${place.line}`;
  return html("p", {}, html("a", { href: `${href}/source/${target}` }, place.text),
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
