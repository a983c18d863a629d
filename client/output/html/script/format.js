// Numbers with their units, the same in every locale.
"use strict";

/** @typedef {{value: number, unit: string, absent?: string}} Quantity An absent value is NaN. */

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const PRECISE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const ROUGH = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @type {Map<string, string[]>} The names of a unit, each a thousand times the one before. */
const SCALES = new Map([["nsecond", ["ns", "µs", "ms", "s"]]]);
for (const [unit, symbol] of [
  ["byte", "B"], ["byte/second", "B/s"], ["cycle/second", "Hz"],
  ["flop/second", "FLOP/s"], ["op/second", "OP/s"],
]) {
  SCALES.set(unit, ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + symbol));
}

/** @param {number} value */
function formatNumber(value) {
  const size = Math.abs(value);
  return (size >= 1000 ? WHOLE : size >= 1 ? PRECISE : ROUGH).format(value);
}

/**
 * @param {number} value
 * @param {string[]} names
 * @param {(scaled: number) => string} format
 */
function formatScaled(value, names, format) {
  const thousands = Math.floor(Math.log10(Math.abs(value)) / 3);
  const step = Math.max(0, Math.min(thousands, names.length - 1));
  return `${(step ? format : formatNumber)(value / 1000 ** step)} ${names[step]}`.trim();
}

/**
 * For narrow columns: 1.23M.
 * @param {number} value
 */
function formatCount(value) {
  const rounded = Number(value.toPrecision(3));
  return formatScaled(rounded, ["", "k", "M", "G", "T", "P"], formatNumber).replace(" ", "");
}

/** @param {number} value */
function formatPercent(value) {
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** @param {Quantity} quantity */
function formatQuantity({ value, unit, absent }) {
  if (absent !== undefined) return "n/a";
  if (unit === "%") return formatPercent(value);
  const names = SCALES.get(unit);
  if (names) return formatScaled(value, names, (scaled) => scaled.toFixed(2));
  return `${formatNumber(value)} ${unit}`.trim();
}

/**
 * Its tooltip has every digit, or why there are none.
 * @param {Quantity} quantity
 */
function showQuantity(quantity) {
  const { value, unit, absent } = quantity;
  const attributes = absent === undefined ?
    { title: `${value} ${unit}` } : { title: `Not measured: ${absent}`, class: "absent" };
  return html("span", attributes, formatQuantity(quantity));
}

/**
 * For tables that have room for the reason.
 * @param {Quantity} quantity
 */
function explainQuantity(quantity) {
  if (quantity.absent === undefined) return showQuantity(quantity);
  return html("span", { class: "absent reason" }, `Not measured: ${quantity.absent}`);
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
function plural(count, one, many = `${one}s`) {
  return `${formatNumber(count)} ${count === 1 ? one : many}`;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * Skips absent values, and is 0 for none.
 * @param {number[]} values
 */
function greatest(values) {
  return values.reduce((most, value) => (value > most ? value : most), 0);
}
