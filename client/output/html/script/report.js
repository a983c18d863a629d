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
    html("a", { id: `link-${number}`, href: kernelAddress(number), title: signature }, name),
    remark && html("small", {}, remark));
}

/** @param {Listed} listed */
function faultsOf({ faults = [] }) {
  return faults;
}

/**
 * @param {ReportIndex} index
 * @param {string[]} labels Of each launch's kernel.
 */
function launchColumns(index, labels) {
  const { kernels, texts } = index;
  const isTrace = index.overview.kind === "trace";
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
    key: (i) => labels[i],
    cell: (i) => {
      const ranges = kernels[i].ranges.map((range) => texts[range]).join(" ");
      const signature = texts[kernels[i].demangled];
      return isTrace ? html("span", { title: signature }, labels[i], html("small", {}, ranges)) :
        kernelLink(i, labels[i], signature, ranges);
    },
  };
  /** @type {TableColumn<number>} */
  const callers = {
    title: "Launched by",
    kind: "words",
    key: (i) => texts[kernels[i].caller[0]] || "",
    cell: (i) => html("span", { title: texts[kernels[i].caller[1]] }, texts[kernels[i].caller[0]]),
  };
  /** @type {TableColumn<number>} */
  const starts = {
    title: "Start",
    kind: "number",
    key: (i) => Number(kernels[i].start),
    cell: (i) => showQuantity({ value: Number(kernels[i].start), unit: "nsecond" }),
  };

  /** @type {TableColumn<number>} */
  const faults = {
    title: "Advice",
    kind: "faults",
    key: (i) => -faultsOf(kernels[i]).length,
    cell: (i) => html("ul", {}, ...faultsOf(kernels[i]).map(([title, rule]) =>
      html("li", { title: texts[rule] }, texts[title]))),
  };
  /** @type {TableColumn<number>[]} */
  const columns = [
    plain("ID", ({ id }) => id),
    names,
    ...(kernels.some(({ caller }) => caller.length) ? [callers] : []),
    ...(hasProcesses ? [plain("Process", ({ process }) => texts[process])] : []),
    { ...plain("Grid x block", ({ shape }) => shape), key: (i) => shapeKey(kernels[i].shape) },
    ...(isTrace ? [plain("Stream", ({ stream }) => Number(stream)), starts] : []),
    ...measured("Duration", "duration", "accent"),
    ...measured("Share of trace", "share", "accent"),
    ...measured("Compute", "compute", "compute"),
    ...measured("Memory", "memory", "memory"),
    ...measured("Occupancy", "occupancy", "ready"),
    ...measured("Registers", "registers"),
    ...(kernels.some((listed) => faultsOf(listed).length) ? [faults] : []),
  ];
  return columns;
}

/**
 * @param {ReportIndex} index
 * @param {string[]} labels
 * @returns {Table<number>}
 */
function launchTable(index, labels) {
  const { kernels, texts } = index;
  return {
    noun: "launches",
    items: [...kernels.keys()],
    columns: launchColumns(index, labels),
    isFound: (i, matches) => {
      const { id, name, demangled, process, ranges, caller, shape } = kernels[i];
      const numbers =
        [name, demangled, process, ...ranges, ...caller, ...faultsOf(kernels[i]).flat()];
      return matches([`#${id}`, labels[i], shape, ...numbers.map((text) => texts[text])].join(" "));
    },
  };
}

/**
 * @param {ReportIndex} index
 * @returns {Site}
 */
function reportSite(index) {
  const { overview: { groups, kind }, kernels, runs } = index;
  const isTrace = kind === "trace";
  /** @type {string[]} */
  const labels = [];
  for (const { members, label } of groups.kernel) for (const i of members) labels[i] = label;
  const launches = launchTable(index, labels);

  function listOrder() {
    const { path, query } = parseAddress(listAddress());
    return path[0] === "launches" ? arrange(launches, query) :
      overviewOrder(index, launches, query);
  }

  return {
    subject: runs.length === 1 ? shellCommand(runs[0].command) : plural(runs.length, "report"),
    places: [
      { label: "Overview", name: "", draw: () => overviewPlace(index, launches) },
      {
        label: "Launches",
        name: "launches",
        draw: () => [...runBanners(index), sortableTable(launches)],
      },
      { label: "Run", name: "run", draw: () => runs.map((run) => runCards(run, isTrace)) },
    ],
    kernelCount: isTrace ? 0 : kernels.length,
    kernel: (number, path) => launchView(index, number, labels[number], listOrder(), path),
  };
}
