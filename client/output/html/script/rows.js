// A scrolling list with one selected row. Only the rows in sight exist, so it can be very long.
"use strict";

const ROW_PIXELS = 20;
const SPARE_ROWS = 10;

/**
 * @param {string} name Unique in the page, and what a screen reader calls it.
 * @param {HTMLElement} heading Stays at the top.
 * @param {(index: number) => HTMLElement} makeRow
 * @param {(index: number) => void} onChoose
 */
function rowList(name, heading, makeRow, onChoose) {
  const rows = html("div", { class: "rows" });
  const element = html("div",
    { class: "scroller", tabindex: 0, role: "listbox", "aria-label": name },
    withAttributes(heading, { "aria-hidden": "true" }), rows);
  let count = 0;
  let selected = -1;
  /** The row to scroll to, once the list has a size. */
  let wanted = -1;

  const rowsInSight = () => Math.floor(element.clientHeight / ROW_PIXELS) - 1;

  function scrollToWanted() {
    const offset = wanted - element.scrollTop / ROW_PIXELS, last = rowsInSight() - 1;
    // A step of one row follows the keys; a jump leaves room on both sides.
    const place = offset < -1 || offset > last + 1 ?
      Math.floor(last / 3) : Math.max(0, Math.min(offset, last));
    element.scrollTop = (wanted - place) * ROW_PIXELS;
    wanted = -1;
  }

  function draw() {
    rows.style.height = `${count * ROW_PIXELS}px`;
    if (wanted >= 0 && element.clientHeight) scrollToWanted();

    const top = Math.floor(element.scrollTop / ROW_PIXELS);
    const end = Math.min(count, top + rowsInSight() + SPARE_ROWS);
    rows.replaceChildren();
    for (let index = Math.max(0, top - SPARE_ROWS); index < end; index++) {
      const row = withAttributes(makeRow(index), {
        id: `${name}-${index}`, role: "option", "aria-selected": String(index === selected),
        "aria-posinset": index + 1, "aria-setsize": count,
      });
      row.style.top = `${index * ROW_PIXELS}px`;
      row.addEventListener("click", () => String(getSelection()) || onChoose(index));
      rows.append(row);
    }
    element.setAttribute("aria-activedescendant", selected < 0 ? "" : `${name}-${selected}`);
  }

  element.addEventListener("keydown", (event) => {
    const step = new Map([
      ["ArrowDown", 1], ["ArrowUp", -1], ["PageDown", rowsInSight()], ["PageUp", -rowsInSight()],
      ["End", count], ["Home", -count],
    ]).get(event.key);
    if (!step || !count) return;
    event.preventDefault();
    onChoose(Math.max(0, Math.min(selected + step, count - 1)));
  });
  element.addEventListener("scroll", draw);
  new ResizeObserver(draw).observe(element);

  /**
   * @param {number} rowCount
   * @param {number} index The selected row, or -1.
   */
  function show(rowCount, index) {
    count = rowCount;
    selected = wanted = index;
    draw();
  }

  return { element, show };
}
