// The page of one or more reports, and its list of launches.
"use strict";

/**
 * @param {number} number
 * @param {string} name
 * @param {string} signature
 * @param {string} remark
 */
function kernelLink(number, name, signature, remark) {
  return html("span", {},
    html("a", { id: `link-${number}`, href: `#/kernel/${number}`, title: signature }, name),
    remark && html("small", {}, remark));
}

/** @param {ReportIndex} index */
function launchColumns(index) {
  const { kernels, texts } = index;
  const hasProcesses = kernels.some(({ process }) => process !== kernels[0].process);

  /**
   * @param {string} title
   * @param {keyof HEADLINE_UNITS} key
   * @param {string} [colour]
   * @returns {TableColumn<number>[]} Nothing if no launch has a value; its own page says why.
   */
  function measured(title, key, colour) {
    const quantities = kernels.map((listed) => headline(index, listed, key));
    const full = HEADLINE_UNITS[key] === "%" ? 100 : greatest(quantities.map(({ value }) => value));
    if (key !== "duration" && quantities.every(({ absent }) => absent)) return [];
    return [{
      title,
      kind: "number",
      key: (i) => quantities[i].value,
      cell: (i) => (colour ? gauge(quantities[i], full, colour) : showQuantity(quantities[i])),
    }];
  }

  /**
   * @param {string} title
   * @param {(listed: Listed) => string | number} key
   * @returns {TableColumn<number>}
   */
  const plain = (title, key) =>
    ({ title, kind: "quiet", key: (i) => key(kernels[i]), cell: (i) => String(key(kernels[i])) });

  /** @type {TableColumn<number>} */
  const names = {
    title: "Kernel",
    kind: "name",
    key: (i) => texts[kernels[i].name],
    cell: (i) => kernelLink(i, texts[kernels[i].name], texts[kernels[i].demangled],
      kernels[i].ranges.map((range) => texts[range]).join(" ")),
  };
  /** @type {TableColumn<number>} */
  const faults = {
    title: "Advice",
    kind: "faults",
    key: (i) => -kernels[i].faults.length,
    cell: (i) => html("ul", {}, ...kernels[i].faults.map((title) => html("li", {}, texts[title]))),
  };
  return [
    plain("ID", ({ id }) => id),
    names,
    ...(hasProcesses ? [plain("Process", ({ process }) => texts[process])] : []),
    plain("Grid x block", ({ shape }) => shape),
    ...measured("Duration", "duration", "accent"),
    ...measured("Share of trace", "share", "accent"),
    ...measured("Compute", "compute", "compute"),
    ...measured("Memory", "memory", "memory"),
    ...measured("Occupancy", "occupancy", "ready"),
    ...measured("Registers", "registers"),
    ...(kernels.some((listed) => listed.faults.length) ? [faults] : []),
  ];
}

/**
 * @param {ReportIndex} index
 * @returns {Child[]}
 */
function launchList(index) {
  const { kernels, texts, runs } = index;
  const durations = kernels.flatMap(({ duration }) =>
    (typeof duration === "number" ? duration : []));
  const total = { value: durations.reduce((sum, value) => sum + value, 0), unit: "nsecond" };
  const devices = new Set(runs.flatMap((run) => run.devices.map(({ name }) => name)));
  const textOf = (/** @type {number} */ i) => {
    const { name, demangled, process, ranges, faults, shape } = kernels[i];
    const numbers = [name, demangled, process, ...ranges, ...faults];
    return [shape, ...numbers.map((text) => texts[text])].join(" ");
  };

  if (!kernels.length) return [...runBanners(index), card("Launches", hint("There are none."))];
  return [
    ...runBanners(index),
    tiles([
      ["Launches", formatNumber(kernels.length)],
      ["Kernels", formatNumber(new Set(kernels.map(({ demangled }) => demangled)).size)],
      [durations.length === kernels.length ? "Sum of durations" :
        `Sum of the ${formatNumber(durations.length)} known durations`,
      durations.length ? showQuantity(total) : "n/a"],
      ["Device", html("span", { class: "words" }, [...devices].join(", "))],
    ]),
    sortableTable("launches", [...kernels.keys()], launchColumns(index), textOf),
  ];
}

/**
 * @param {ReportIndex} index
 * @returns {Site}
 */
function reportSite(index) {
  return {
    subject: index.runs.length === 1 ?
      shellCommand(index.runs[0].command) : plural(index.runs.length, "report"),
    list: launchList(index),
    kernel: (number, path) => launchView(index, number, path),
    run: () => index.runs.map(runCards),
  };
}
