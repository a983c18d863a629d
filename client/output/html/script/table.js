// A table that can be sorted and searched. It makes rows only as they are scrolled to.
"use strict";

/**
 * @template T
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {string} kind "number" is set to the right and sorts the greatest first.
 * @property {(item: T) => number | string} key NaN sorts last in both directions.
 * @property {(item: T) => Child} cell
 */

const ROWS_AT_ONCE = 100;

/**
 * @param {number | string} a
 * @param {number | string} b
 * @param {number} direction
 */
function compareKeys(a, b, direction) {
  const absences = Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  return absences || direction * (a < b ? -1 : a > b ? 1 : 0);
}

/**
 * The up and down keys go from one row's link to the next.
 * @param {KeyboardEvent} event
 */
function stepThroughRows(event) {
  const row = /** @type {Element} */ (event.target).closest("tr");
  const next = row && (event.key === "ArrowDown" ? row.nextElementSibling :
    event.key === "ArrowUp" && row.previousElementSibling);
  const link = next && next.querySelector("a");
  if (!link) return;
  event.preventDefault();
  link.focus();
}

/**
 * @template T
 * @param {string} noun What the items are, in the plural.
 * @param {T[]} items
 * @param {TableColumn<T>[]} columns
 * @param {(item: T) => string} textOf What a search looks at.
 */
function sortableTable(noun, items, columns, textOf) {
  const body = html("tbody", {});
  const status = html("span", { class: "hint", role: "status" });
  const more = html("button", { type: "button" }, "Show more");
  const sorted = items.slice();
  let shown = sorted;
  let isWanted = (/** @type {string} */ text) => text !== undefined;

  function addRows() {
    for (const item of shown.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(html("tr", {}, ...columns.map(({ kind, cell }) =>
        html("td", { class: kind }, cell(item)))));
    }
    more.hidden = body.rows.length === shown.length;
  }

  function refresh() {
    shown = sorted.filter((item) => isWanted(textOf(item)));
    fill(status, [`${formatNumber(shown.length)} of ${formatNumber(items.length)} ${noun}`]);
    body.replaceChildren();
    addRows();
  }

  const headings = columns.map(({ title, kind, key }) => {
    const button = html("button", { type: "button" }, title);
    const heading = html("th", { class: kind, scope: "col" }, button);
    button.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const descends = was ? was === "ascending" : kind === "number";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
      sorted.sort((a, b) => compareKeys(key(a), key(b), descends ? -1 : 1));
      refresh();
    });
    return heading;
  });
  const search = searchBox(`Search ${noun}`, (matches) => {
    isWanted = matches;
    refresh();
  });

  body.addEventListener("keydown", stepThroughRows);
  more.addEventListener("click", addRows);
  new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && addRows(),
    { rootMargin: "600px" }).observe(more);
  refresh();
  return html("section", { class: "card" },
    html("div", { class: "toolbar" }, search, status),
    html("div", { class: "wide" },
      html("table", { class: "list" }, html("thead", {}, html("tr", {}, ...headings)), body)),
    more);
}
