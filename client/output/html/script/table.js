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

/**
 * @template T
 * @typedef {object} Table
 * @property {string} noun What the items are, in the plural.
 * @property {T[]} items
 * @property {TableColumn<T>[]} columns
 * @property {(item: T, matches: (text: string) => boolean) => boolean} isFound
 * @property {(item: T, row: HTMLElement) => void} [onRow] Called once a row is in the table.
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
  const link = next && /** @type {HTMLElement | null} */ (next.querySelector("a, button"));
  if (!link) return;
  event.preventDefault();
  link.focus();
}

/**
 * The items that an address's search finds, in its order: a column's title, after - to descend.
 * @template T
 * @param {Table<T>} table
 * @param {URLSearchParams} query
 */
function arrange({ items, columns, isFound }, query) {
  const search = query.get("q"), sort = query.get("sort") || "";
  const matches = matcher(search || "");
  const found = items.filter((item) => !search || isFound(item, matches));
  const column = columns.find(({ title }) => title === sort.replace(/^-/, ""));
  const direction = sort.startsWith("-") ? -1 : 1;
  if (column) found.sort((a, b) => compareKeys(column.key(a), column.key(b), direction));
  return found;
}

/**
 * Adds rows to `body` as they are scrolled to. Returns the button that asks for more.
 * @template T
 * @param {HTMLElement} body
 * @param {T[]} items
 * @param {Pick<Table<T>, "columns" | "onRow">} table
 * @param {boolean} growsByItself
 */
function growRows(body, items, { columns, onRow }, growsByItself) {
  const more = html("button", { type: "button", class: growsByItself ? "more" : "" }, "Show more");
  let count = 0;

  function addRows() {
    for (const item of items.slice(count, count += ROWS_AT_ONCE)) {
      const row = html("tr", {}, ...columns.map(({ kind, cell }) =>
        html("td", { class: kind }, cell(item))));
      body.append(row);
      if (onRow) onRow(item, row);
    }
    more.hidden = count >= items.length;
  }

  more.addEventListener("click", addRows);
  if (growsByItself) {
    new IntersectionObserver((entries) =>
      entries.some((entry) => entry.isIntersecting) && addRows(),
    { rootMargin: "600px" }).observe(more);
  }
  body.replaceChildren();
  addRows();
  return more;
}

/**
 * @template T
 * @param {Table<T>} table
 * @param {Child[]} tools
 */
function sortableTable(table, ...tools) {
  const { noun, items, columns } = table;
  const body = html("tbody", {});
  const status = html("span", { class: "hint", role: "status" });
  const foot = html("div", {});

  const headings = columns.map(({ title, kind }) => {
    const button = html("button", { type: "button" }, title);
    const heading = html("th", { class: kind, scope: "col" }, button);
    button.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const descends = was ? was === "ascending" : kind === "number";
      amendAddress({ sort: `${descends ? "-" : ""}${title}` });
      refresh();
    });
    return heading;
  });

  function refresh() {
    const shown = arrange(table, parseAddress().query), sort = addressValue("sort");
    columns.forEach(({ title }, i) => {
      headings[i].removeAttribute("aria-sort");
      if (sort === title) headings[i].setAttribute("aria-sort", "ascending");
      if (sort === `-${title}`) headings[i].setAttribute("aria-sort", "descending");
    });
    fill(status, [`${formatNumber(shown.length)} of ${formatNumber(items.length)} ${noun}`]);
    fill(foot, [growRows(body, shown, table, true)]);
  }

  body.addEventListener("keydown", stepThroughRows);
  refresh();
  return html("section", { class: "card" },
    html("div", { class: "toolbar" }, searchBox(`Search ${noun}`, refresh), status, ...tools),
    html("div", { class: "wide" },
      html("table", { class: "list" }, html("thead", {}, html("tr", {}, ...headings)), body),
      foot));
}

/**
 * Sorts by the number of blocks, and then of threads.
 * @param {string} shape "(8,1,1)x(256,1,1)"
 */
function shapeKey(shape) {
  const [grid, block] = [...shape.matchAll(/\((\d+),(\d+),(\d+)\)/g)].map(([, x, y, z]) =>
    Number(x) * Number(y) * Number(z));
  return grid + (block || 0) / 1e6;
}
