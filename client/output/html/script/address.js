// The address holds all that a view needs: #/PATH?KEY=VALUE&...
"use strict";

/** @param {string} [address] */
function parseAddress(address = location.hash) {
  const mark = address.includes("?") ? address.indexOf("?") : address.length;
  return {
    path: address.slice(0, mark).split("/").slice(1),
    query: new URLSearchParams(address.slice(mark + 1)),
  };
}

/**
 * Empty values are left out.
 * @param {string[]} path
 * @param {Record<string, string>} values
 */
function makeAddress(path, values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return `#/${path.join("/")}${query && "?"}${query}`;
}

/** @param {string} key */
function addressValue(key) {
  return parseAddress().query.get(key) || "";
}

/**
 * Changes the address without a new entry in the history, and without drawing the view again.
 * @param {Record<string, string>} values
 * @param {string[]} [path]
 */
function amendAddress(values, path) {
  const old = parseAddress();
  const address = makeAddress(path || old.path, { ...Object.fromEntries(old.query), ...values });
  const { dataset } = byId("view");
  const isDrawn = dataset.address === location.hash;
  if (address === (location.hash || "#/")) return;
  history.replaceState(history.state, "", address);
  if (isDrawn) dataset.address = location.hash;
}

/** The list that is shown, or that led to the kernel that is: its path, search and order. */
function listAddress() {
  const { path, query } = parseAddress();
  if (path[0] === "kernel") return `#${query.get("from") || "/"}`;
  return makeAddress(path, Object.fromEntries(["group", "q", "sort"].map((key) =>
    [key, query.get(key) || ""])));
}

/**
 * It remembers the list, whose order Previous and Next follow.
 * @param {number} number
 * @param {string[]} path
 */
function kernelAddress(number, ...path) {
  const from = listAddress().slice(1);
  return makeAddress(["kernel", String(number), ...path], { from: from === "/" ? "" : from });
}
