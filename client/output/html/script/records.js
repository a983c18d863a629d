// Unpacks the records that acu wrote into the page, each when it is first needed.
"use strict";

/**
 * @typedef {object} Records
 * @property {ReportIndex | DiffIndex} index
 * @property {KernelRecord & {metrics: Record<string, Change>}} kernel A diff's has only `metrics`.
 * @property {Layout} layout
 * @property {CodeRecord} code
 */

/** @type {Map<string, Promise<any>>} */
const unpacked = new Map();

/** @param {string} id */
async function unpack(id) {
  const text = atob(byId(id).textContent || "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const packed = /** @type {ReadableStream<Uint8Array>} */ (new Response(bytes).body);
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

/**
 * @template {keyof Records} K
 * @param {K} kind
 * @param {number} number
 * @returns {Promise<Records[K]>}
 */
function loadRecord(kind, number) {
  const id = `${kind}-${number}`;
  const record = unpacked.get(id) || unpack(id);
  // There can be too many kernels to keep.
  if (kind !== "kernel") unpacked.set(id, record);
  return record;
}

/**
 * @param {ReportIndex} index
 * @param {Packed} packed
 * @param {string} unit
 * @returns {Quantity}
 */
function unpackValue(index, packed, unit) {
  if (typeof packed === "number") return { value: packed, unit };
  return { value: NaN, unit, absent: index.texts[packed[0]] };
}
