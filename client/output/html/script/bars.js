// Horizontal bars.
"use strict";

/**
 * @typedef {object} Bar
 * @property {Child} label
 * @property {Child} text The value.
 * @property {Node} bar
 * @property {string} [title]
 */

/** @param {[share: number, colour: string][]} parts Shares are of the whole track. */
function stackedBar(parts) {
  return html("span", { class: "track" }, ...parts.map(([share, colour]) => {
    const part = html("span", { class: colour });
    part.style.width = `${100 * Math.min(share, 1)}%`;
    return share > 0 && part;
  }));
}

/**
 * @param {number} share
 * @param {string} colour
 */
function plainBar(share, colour = "accent") {
  return stackedBar([[share, colour]]);
}

/**
 * @param {string} label
 * @param {Quantity} quantity
 * @param {number} full
 * @param {string} [colour]
 * @returns {Bar}
 */
function quantityBar(label, quantity, full, colour) {
  const bar = quantity.absent === undefined ?
    plainBar(quantity.value / full, colour) : explainQuantity(quantity);
  return { label, text: quantity.absent === undefined && showQuantity(quantity), bar };
}

/** @param {Bar[]} bars */
function barChart(bars) {
  return html("table", { class: "bars" }, ...bars.map(({ label, text, bar, title }) =>
    html("tr", { title },
      html("th", { scope: "row" }, label), html("td", {}, bar),
      html("td", { class: "number" }, text))));
}

/**
 * A value in a list, with a bar beside it.
 * @param {Quantity} quantity
 * @param {number} full
 * @param {string} colour
 */
function gauge(quantity, full, colour) {
  return html("span", { class: "gauge" }, showQuantity(quantity),
    quantity.absent === undefined && plainBar(quantity.value / full, colour));
}

/** @param {[label: string, colour: string][]} entries */
function legend(entries) {
  return html("ul", { class: "legend" }, ...entries.map(([label, colour]) =>
    html("li", {}, html("span", { class: `swatch ${colour}` }), label)));
}
