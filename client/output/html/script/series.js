// A launch's metrics over time, one above the other.
"use strict";

const SERIES_WIDTH = 600, SERIES_HEIGHT = 56;

/**
 * A step for each sample, down to zero where one has no value.
 * @param {(number | null)[]} values
 * @param {number} full The value at the top.
 */
function seriesOutline(values, full) {
  const steps = values.map((value, i) => {
    const y = SERIES_HEIGHT * (1 - Math.max(value || 0, 0) / (full || 1));
    return `V${y.toFixed(1)}H${(SERIES_WIDTH * (i + 1) / values.length).toFixed(1)}`;
  });
  return `M0 ${SERIES_HEIGHT}${steps.join("")}V${SERIES_HEIGHT}Z`;
}

/**
 * @param {string} name
 * @param {SeriesTrack} track
 * @param {number} interval
 * @returns {Child[]}
 */
function seriesTrack(name, { unit = "", values = [], absent }, interval) {
  if (absent !== undefined) return [hint(html("code", {}, name), ` Not measured: ${absent}`)];

  const peak = greatest(values.map((value) => value || 0));
  const full = unit === "%" ? Math.max(peak, 100) : peak;
  const time = (/** @type {number} */ value) => formatQuantity({ value, unit: "nsecond" });
  const colour = /dram|llc|lts|l1|l2|kvd|memory/.test(name) ? "memory" : "compute";
  const below = SERIES_HEIGHT + 13;
  return [
    hint(html("code", {}, name), ` up to ${formatQuantity({ value: peak, unit })}`),
    svg("svg", { viewBox: `0 0 ${SERIES_WIDTH} ${below + 3}`, role: "img", "aria-label": name },
      svg("rect", { width: SERIES_WIDTH, height: SERIES_HEIGHT }),
      svg("path", { class: `arrow ${colour}`, d: seriesOutline(values, full) }),
      svg("text", { y: below, class: "absent" }, "0"),
      svg("text", { x: SERIES_WIDTH, y: below, class: "absent end" },
        time(interval * values.length))),
  ];
}

/**
 * @param {Series} series
 * @returns {Chart}
 */
function seriesChart({ interval_ns: interval, metrics }) {
  const tracks = Object.entries(metrics);
  if (!interval) return tracks.length ? String(tracks[0][1].absent) : "none was asked for";
  return [
    ...tracks.flatMap(([name, track]) => seriesTrack(name, track, interval)),
    hint(`Each step is a sample of ${formatQuantity({ value: interval, unit: "nsecond" })}.`),
  ];
}
