// Work in a second against work for each byte of DRAM traffic, on logarithmic axes.
"use strict";

const ROOFLINE = { width: 520, height: 290, left: 58, right: 12, top: 14, bottom: 40 };
const WORK_KINDS = /** @type {const} */ ([
  ["FP32", "fp32", "compute", "flop/second"], ["FP64", "fp64", "shared", "flop/second"],
  ["Tensor", "tensor", "barrier", "op/second"],
]);

const TENSOR_BUSY = "cu__we_pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed";

/**
 * @typedef {object} RooflinePoint
 * @property {string} label Its kind of work, which is that of its roof.
 * @property {string} colour
 * @property {number} achieved
 * @property {number} intensity
 * @property {number} [radius]
 * @property {string} [title]
 * @property {string} [href]
 */

/**
 * An axis over whole powers of ten, with some room around the values.
 * @param {number[]} values
 * @param {number} start
 * @param {number} end
 */
function logAxis(values, start, end) {
  const low = Math.floor(Math.log10(Math.min(...values)) - 0.6);
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.12);
  const stride = Math.ceil((high - low) / 7);
  const ticks = [];
  for (let power = low; power <= high; power += stride) ticks.push(10 ** power);
  const place = (/** @type {number} */ value) =>
    start + (end - start) * (Math.log10(value) - low) / (high - low);
  return { place, ticks, least: 10 ** low, most: 10 ** high };
}

/** @typedef {ReturnType<typeof logAxis>} Axis */

/**
 * @param {Axis} x
 * @param {Axis} y
 * @param {string} [across]
 * @param {string} [up]
 */
function rooflineGrid(x, y, across, up) {
  const { width, height, left, right, top, bottom } = ROOFLINE;
  const base = height - bottom;
  return svg("g", { class: "grid" },
    ...x.ticks.flatMap((tick) => [
      svg("path", { d: `M${x.place(tick)} ${top}V${base}` }),
      svg("text", { x: x.place(tick), y: base + 15, class: "middle" }, formatCount(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("path", { d: `M${left} ${y.place(tick)}H${width - right}` }),
      svg("text", { x: left - 6, y: y.place(tick) + 4, class: "end" }, formatCount(tick)),
    ]),
    svg("text", { transform: `translate(12 ${(top + base) / 2}) rotate(-90)`, class: "middle" },
      up || "Operations in a second"),
    svg("text", { x: (left + width) / 2, y: height - 6, class: "middle" },
      across || "Operations for each byte of DRAM traffic"));
}

/**
 * @param {RooflinePoint[]} points
 * @param {{label: string, colour: string, peak: Quantity}[]} roofs
 * @param {number} bandwidth
 */
function drawRoofline(points, roofs, bandwidth) {
  const { width, height, left, right, top, bottom } = ROOFLINE;
  const peaks = roofs.map(({ peak }) => peak.value);
  const x = logAxis([...points.map(({ intensity }) => intensity),
    ...peaks.map((peak) => peak / bandwidth)], left, width - right);
  const y = logAxis([...points.map(({ achieved }) => achieved), ...peaks], height - bottom, top);
  const onSlope = (/** @type {number} */ intensity) =>
    `${x.place(intensity)} ${y.place(intensity * bandwidth)}`;
  // Without a ceiling for every kind of work, the slope goes on to the edge.
  const isRoofed = points.every((point) => roofs.some(({ label }) => label === point.label));
  const slope = `M${onSlope(Math.max(x.least, y.least / bandwidth))}` +
    `L${onSlope(Math.min(x.most, (isRoofed ? greatest(peaks) : y.most) / bandwidth))}`;

  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Roofline" },
    rooflineGrid(x, y),
    svg("path", { class: "roof memory", d: slope }),
    ...roofs.flatMap(({ label, colour, peak }) => [
      svg("path", {
        class: `roof ${colour}`, d: `M${onSlope(peak.value / bandwidth)}H${width - right}`,
      }),
      svg("text", {
        x: width - right - 4,
        y: y.place(peak.value) + (peak.value === greatest(peaks) ? -6 : 14),
        class: "end",
      }, `${label} ${formatQuantity(peak)}`),
    ]),
    ...points.map(({ colour, achieved, intensity, radius = 6, title, href }) =>
      svg("a", { href, tabindex: -1 }, svg("circle",
        { class: colour, cx: x.place(intensity), cy: y.place(achieved), r: radius },
        title && svg("title", {}, title)))));
}

/**
 * @param {Launch} launch
 * @returns {Chart}
 */
function rooflineChart({ metric }) {
  const bandwidth = metric("roofline__dram_peak");
  const tensor = metric("roofline__tensor_achieved"), busy = metric(TENSOR_BUSY).value;
  // The peak depends on the type, and is what the cores do in the time that they are busy.
  const tensorPeak = { ...tensor, value: busy >= 1 ? 100 * tensor.value / busy : NaN };
  const kinds = WORK_KINDS.map(([label, stem, colour]) => ({
    label,
    colour,
    achieved: metric(`roofline__${stem}_achieved`),
    intensity: metric(`roofline__${stem}_intensity`),
    peak: stem === "tensor" ? tensorPeak : metric(`roofline__${stem}_peak`),
  }));
  const working = kinds.filter(({ achieved }) => achieved.value > 0);
  const points = working.filter(({ intensity }) => intensity.value > 0);
  const roofs = kinds.filter((kind) =>
    kind.peak.value > 0 && (kind.label !== "FP64" || points.includes(kind)));

  if (!working.length) return kinds[0].achieved.absent || "it counted no floating-point work";
  if (metric("dram__bytes.sum").value === 0) return "it moved no bytes to or from DRAM";
  if (!points.length || !(bandwidth.value > 0)) {
    return bandwidth.absent || working[0].intensity.absent || "the limit of DRAM is unknown";
  }
  return [
    drawRoofline(points.map(({ label, colour, achieved, intensity }) =>
      ({ label, colour, achieved: achieved.value, intensity: intensity.value })),
    roofs, bandwidth.value),
    legend([
      ...points.map(({ label, colour, achieved, intensity }) => /** @type {[string, string]} */ (
        [`${label}: ${formatQuantity(achieved)} at ${formatQuantity(intensity)}`, colour])),
      [`DRAM limit: ${formatQuantity(bandwidth)}`, "memory"],
    ]),
  ];
}

const ROOF_COLOURS = ["memory", "compute", "shared", "barrier"];

/**
 * The chart that a section file describes. A roof and a point in the same place share a colour.
 * @param {Launch} launch
 * @param {Roofline} chart
 * @returns {Chart}
 */
function ownRooflineChart({ metric }, chart) {
  const read = (/** @type {Rates[]} */ list) => list.map(({ label, work, traffic }, i) => ({
    label,
    colour: ROOF_COLOURS[i % ROOF_COLOURS.length],
    work: metric(work),
    traffic: metric(traffic),
    intensity: metric(work).value / metric(traffic).value,
  }));
  const all = read(chart.points);
  const [roofs, points] = [read(chart.roofs), all].map((list) =>
    list.filter(({ work, traffic }) => work.value > 0 && traffic.value > 0));

  if (!points.length) {
    return all.map(({ work, traffic }) => work.absent || traffic.absent).find(Boolean) ||
      "it counted no such work, or no such traffic";
  }

  const { width, height, left, right, top, bottom } = ROOFLINE;
  const shown = [...roofs, ...points];
  const x = logAxis(shown.map(({ intensity }) => intensity), left, width - right);
  const y = logAxis(shown.map(({ work }) => work.value), height - bottom, top);
  const entry = (/** @type {string} */ text, /** @type {string} */ colour) =>
    /** @type {[string, string]} */ ([text, colour]);

  return [
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Roofline" },
      rooflineGrid(x, y, chart.intensity || "Operations for each byte", chart.work),
      ...roofs.map(({ colour, work, traffic, intensity }) => {
        const foot = Math.max(x.least, y.least / traffic.value);
        return svg("path", {
          class: `roof ${colour}`,
          d: `M${x.place(foot)} ${y.place(foot * traffic.value)}` +
            `L${x.place(intensity)} ${y.place(work.value)}H${width - right}`,
        });
      }),
      ...points.map(({ colour, work, intensity }) => svg("circle", {
        class: colour, cx: x.place(intensity), cy: y.place(work.value), r: 6,
      }))),
    legend([
      ...points.map(({ label, colour, work, intensity }) => entry(`${label || "Achieved"}: ` +
        `${formatQuantity(work)} at ${formatNumber(intensity)} for each byte`, colour)),
      ...roofs.map(({ label, colour, work, traffic }) => entry(
        `${label || "Peak"}: ${formatQuantity(work)}, ${formatQuantity(traffic)}`, colour)),
    ]),
  ];
}
