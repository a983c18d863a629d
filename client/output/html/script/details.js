// Every metric of a launch with its description, by section.
"use strict";

/**
 * @param {string} label
 * @param {Metric} metric
 */
function metricRow(label, metric) {
  const { name, description, approximate, formula, absent } = metric;
  return html("tr", {},
    html("th", { scope: "row" }, label,
      html("code", { title: formula ? `= ${formula}` : undefined }, name)),
    html("td", { class: "number" }, showQuantity(metric)),
    html("td", {}, description,
      !absent && approximate && html("small", {}, `Approximate: ${approximate}`)));
}

/**
 * @param {Launch} launch
 * @param {Section} section
 * @param {Child[]} advice
 * @param {(text: string) => boolean} matches
 */
function sectionCard({ metric, has }, section, advice, matches) {
  const rows = section.tables.flatMap((table) => table.rows.map(([label, name]) =>
    ({ table, label, ...metric(name) }))).filter(({ label, name, description }) =>
    has(name) && matches(`${section.title} ${label} ${name} ${description}`));
  const tableOf = (/** @type {typeof rows} */ some) =>
    html("table", { class: "metrics" }, ...some.map((row) => metricRow(row.label, row)));

  const measured = section.tables.flatMap((table) => {
    const own = rows.filter((row) => row.table === table && row.absent === undefined);
    return own.length ? [table.label && html("h3", {}, table.label), tableOf(own)] : [];
  });
  // A device without counters would otherwise fill the page with one sentence.
  const folded = [...new Set(rows.map(({ absent }) => absent))].map((reason) => {
    const own = rows.filter(({ absent }) => absent === reason);
    return reason !== undefined && html("details", { open: matches("") ? undefined : "" },
      html("summary", {}, `Not measured: ${plural(own.length, "metric")} (${reason})`),
      tableOf(own));
  });
  return rows.length > 0 &&
    card(section.title, hint(section.description), ...advice, ...measured, ...folded);
}

/**
 * The report's sections, and one for the metrics that none of them shows.
 * @param {Layout} layout
 * @returns {Section[]}
 */
function sectionsOf({ sections, columns }) {
  const placed = new Set(sections.flatMap(({ tables }) => tables)
    .flatMap(({ rows }) => rows.map(([, name]) => name)));
  /** @type {[string, string][]} */
  const rows = columns.filter(({ name }) => !placed.has(name)).map(({ name }) => ["", name]);
  const title = sections.length ? "Other metrics" : "Metrics";
  return [...sections, { identifier: "", title, description: "", tables: [{ label: "", rows }] }];
}

/** @param {Launch} launch */
async function detailsPage(launch) {
  const sections = sectionsOf(launch.layout);
  const content = html("div", { class: "stack" });
  const code = await loadRecord("code", Number(launch.listed.run));
  const adviceFor = (/** @type {string | null} */ identifier) =>
    adviceList(launch, code, launch.advice.filter(({ section }) => section === identifier));

  function show() {
    const matches = matcher(addressValue("q"));
    const cards = sections.map((section) =>
      sectionCard(launch, section, adviceFor(section.identifier), matches));
    fill(content, [...adviceFor(null), ...cards, !cards.some(Boolean) && hint("No metric.")]);
  }

  show();
  return [html("div", { class: "toolbar" }, searchBox("Search metrics", show)), content];
}
