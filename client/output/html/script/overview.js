// The whole program: the verdict, the next steps, a roofline, and a row for each group.
"use strict";

/** @type {[key: string, label: string, colour: string][]} */
const TIME_PARTS = [
  ["kernels_ns", "Kernels", "compute"], ["communication_ns", "Communication", "barrier"],
  ["copies_ns", "Copies and fills", "memory"], ["short_pauses_ns", "Short pauses", "ready"],
  ["long_pauses_ns", "Long pauses", "shared"],
];

const GROUPINGS = /** @type {const} */ (["kernel", "operator", "module", "line", "range"]);

/**
 * @param {number | null} value
 * @param {string} unit
 * @param {string} absent
 * @returns {Quantity}
 */
function known(value, unit, absent) {
  return value === null ? { value: NaN, unit, absent } : { value, unit };
}

/** @param {number} value */
function timeText(value) {
  return formatQuantity({ value, unit: "nsecond" });
}

/** @param {Overview} overview */
function verdictCard({ verdict, time }) {
  const parts = time ? TIME_PARTS.filter(([key]) => time[key] > 0) : [];
  const steady = parts.reduce((sum, [key]) => sum + Number(time && time[key]), 0);
  return html("section", { class: "card" },
    html("h1", { class: "verdict" }, verdict.title),
    html("p", {}, verdict.evidence.join(" ")),
    time && steady > 0 && stackedBar(parts.map(([key, , colour]) => [time[key] / steady, colour])),
    time && legend(parts.map(([key, label, colour]) =>
      [`${label}: ${timeText(time[key])}`, colour])));
}

/** @param {Overview} overview */
function stepsCard({ next_steps: steps, groups }) {
  return steps.length > 0 && card("Next steps", ...steps.map((step) => {
    const row = step.kernel !== null && groups.kernel[step.kernel];
    const link = step.launch !== null && row && row.members.includes(step.launch) &&
      html("a", { href: kernelAddress(step.launch) }, step.title);
    return html("article", { class: "advice fault" },
      html("h3", {}, link || step.title, step.stake_ns !== null &&
        html("span", { class: "quiet" }, ` up to ${timeText(step.stake_ns)}`)),
      html("p", {}, step.text),
      html("code", { class: "command" }, step.command));
  }));
}

/**
 * A point for each row, at the kind of work that it does most.
 * @param {Overview} overview
 * @param {Row[]} rows
 */
function programRoofline({ peaks, total_ns: total }, rows) {
  const points = rows.flatMap((row) => {
    const [{ work, label, colour }] = WORK_KINDS.map(([name, stem, hue]) =>
      ({ work: Number(row[`${stem}_operations`]), label: name, colour: hue }))
      .sort((a, b) => b.work - a.work);
    const achieved = 1e9 * work / Number(row.counted_ns);
    const share = Number(row.total_ns) / Number(total);
    return work > 0 && Number(row.dram_bytes) > 0 ? [{
      label,
      colour,
      achieved,
      intensity: work / Number(row.dram_bytes),
      radius: 3 + 12 * Math.sqrt(Math.min(share, 1)),
      title: `${row.label}: ${formatQuantity({ value: achieved, unit: "op/second" })}, ` +
        `${formatPercent(Number(row.share_pct))} of the time`,
      href: row.typical === null ? undefined : kernelAddress(row.typical),
    }] : [];
  });
  const kinds = WORK_KINDS.filter(([label]) => points.some((point) => point.label === label));
  const roofs = kinds.flatMap(([label, stem, colour, unit]) => (peaks[stem] ?
    [{ label, colour, peak: { value: Number(peaks[stem]), unit } }] : []));

  return points.length > 0 && peaks.dram !== null && card("Roofline",
    drawRoofline(points, roofs, peaks.dram),
    legend([
      ...kinds.map(([label, , colour]) => /** @type {[string, string]} */ ([label, colour])),
      [`DRAM limit: ${formatQuantity({ value: peaks.dram, unit: "byte/second" })}`, "memory"],
    ]),
    hint("A larger point takes more of the time.", points.length < rows.length &&
      ` Left out, for lack of work or traffic: ${plural(rows.length - points.length, "row")}.`));
}

/**
 * @param {Overview} overview
 * @param {URLSearchParams} query
 */
function groupingOf(overview, query) {
  return GROUPINGS.find((name) => name === query.get("group")) || overview.group_by;
}

/**
 * The launches of a row that the search finds: all of them, if it finds the row itself.
 * @param {Row} row
 * @param {Table<number>} launches
 * @param {(text: string) => boolean} matches
 */
function foundMembers({ label, name, owner, bound, members }, launches, matches) {
  return matches(`${label} ${name} ${owner || ""} ${bound || ""}`) ? members :
    members.filter((i) => launches.isFound(i, matches));
}

/**
 * The same, with the typical one first.
 * @param {Row} row
 * @param {Table<number>} launches
 * @param {(text: string) => boolean} matches
 */
function orderedMembers(row, launches, matches) {
  const found = foundMembers(row, launches, matches);
  return [...found.filter((i) => i === row.typical), ...found.filter((i) => i !== row.typical)];
}

/**
 * @param {Overview} overview
 * @param {Row[]} rows
 * @param {string} title
 * @returns {TableColumn<Row>[]}
 */
function rowColumns(overview, rows, title) {
  const why = overview.why_no_bound || "it was not collected";

  /**
   * @param {string} heading
   * @param {(row: Row) => Quantity} quantityIn
   * @param {string} [colour]
   * @returns {TableColumn<Row>[]} Nothing if no row has a value.
   */
  const measured = (heading, quantityIn, colour) => (
    rows.every((row) => quantityIn(row).absent) ? [] : [{
      title: heading,
      kind: "number",
      key: (row) => quantityIn(row).value,
      cell: (row) => (colour ? gauge(quantityIn(row), 100, colour) : showQuantity(quantityIn(row))),
    }]);

  /**
   * @param {string} heading
   * @param {(row: Row) => string | null} textIn
   * @returns {TableColumn<Row>[]}
   */
  const worded = (heading, textIn) => (rows.some(textIn) ?
    [{ title: heading, kind: "words", key: (row) => textIn(row) || "", cell: textIn }] : []);

  return [
    {
      title,
      kind: "name",
      key: ({ label }) => label,
      cell: ({ label, name, owner }) => html("span", {},
        html("button", { type: "button", class: "fold", title: name || undefined }, label),
        owner && html("span", { class: "owner" }, owner)),
    },
    ...measured("Launches", ({ launches }) => ({ value: launches, unit: "" })),
    ...measured("Time", (row) => known(row.total_ns, "nsecond", "no launch was timed")),
    ...measured("Share", (row) => known(row.share_pct, "%", "no launch was timed"), "accent"),
    ...worded("Bound by", ({ bound }) => bound),
    ...measured("Roof", (row) => known(row.roof_pct, "%", why), "memory"),
    ...measured("To gain", (row) => known(row.saving_ns, "nsecond", why)),
    ...measured("DRAM", (row) => known(row.dram_bytes, "byte", why)),
    ...worded("Launched by", (row) => row.launched_by),
    ...worded("Launched in", ({ range }) => range),
  ];
}

/**
 * @param {Row} row
 * @param {Table<number>} launches
 */
function memberTable(row, launches) {
  const body = html("tbody", {});
  const more = growRows(body, orderedMembers(row, launches, matcher(addressValue("q"))), {
    columns: launches.columns,
    onRow: (i, line) => i === row.typical && line.children[0].append(html("span", {
      class: "typical", title: "Its duration is the median",
    }, "typical")),
  }, false);

  return html("div", {},
    html("table", { class: "members" },
      html("tr", {}, ...launches.columns.map(({ title, kind }) =>
        html("th", { class: kind, scope: "col" }, title))), body),
    more);
}

/**
 * @param {ReportIndex} index
 * @param {Table<number>} launches
 * @param {URLSearchParams} query
 * @returns {Table<Row>}
 */
function rowTable({ overview }, launches, query) {
  const grouping = groupingOf(overview, query), rows = overview.groups[grouping];
  const columns = rowColumns(overview, rows, grouping[0].toUpperCase() + grouping.slice(1));
  const unfolded = () => addressValue("open").split("-").filter(Boolean);

  return {
    noun: `${grouping}s`,
    items: rows,
    columns,
    isFound: (row, matches) => {
      const found = foundMembers(row, launches, matches);
      return found === row.members || found.length > 0;
    },
    onRow: (row, line) => {
      const button = /** @type {HTMLElement} */ (line.querySelector(".fold"));
      const place = String(rows.indexOf(row));
      const inner = html("tr", { class: "unfolded" });

      function draw() {
        const isOpen = unfolded().includes(place);
        button.setAttribute("aria-expanded", String(isOpen));
        inner.remove();
        if (!isOpen) return;
        line.after(fill(inner,
          [html("td", { colspan: columns.length }, memberTable(row, launches))]));
      }

      button.addEventListener("click", () => {
        const others = unfolded().filter((one) => one !== place);
        const open = unfolded().includes(place) ? others : [...others, place];
        amendAddress({ open: open.join("-") });
        draw();
      });
      draw();
    },
  };
}

/**
 * The launches in the order in which the overview would list them.
 * @param {ReportIndex} index
 * @param {Table<number>} launches
 * @param {URLSearchParams} query
 */
function overviewOrder(index, launches, query) {
  const matches = matcher(query.get("q") || "");
  return arrange(rowTable(index, launches, query), query).flatMap((row) =>
    orderedMembers(row, launches, matches));
}

/**
 * @param {ReportIndex} index
 * @param {Table<number>} launches
 * @returns {Child[]}
 */
function overviewPlace(index, launches) {
  const { overview } = index, { query } = parseAddress();
  const grouping = groupingOf(overview, query);
  const table = rowTable(index, launches, query);
  const groupings = html("nav", { class: "groupings", "aria-label": "Group by" },
    ...GROUPINGS.filter((name) => name === grouping || name === "kernel" || name === "range" ||
      overview.groups[name].some((row) => row.name)).map((name) =>
      tab(`By ${name}`, makeAddress([], { group: name }), name === grouping)));
  const cards = [stepsCard(overview), programRoofline(overview, table.items)];

  return [
    ...runBanners(index),
    cards[1] ? html("div", { class: "charts" },
      html("div", { class: "stack" }, verdictCard(overview), cards[0]), cards[1]) :
      html("div", { class: "charts" }, verdictCard(overview), cards[0]),
    sortableTable(table, groupings),
    overview.launches > 0 && (overview.why_no_bound ?
      hint(`Bounds are missing: ${overview.why_no_bound}.`) :
      hint("Roof is how near its peak the busiest unit runs, and To gain is the time that " +
        "reaching it would save.")),
  ];
}
