// The conditions under which a report was made.
"use strict";

const ROUTES = new Map([
  ["context", "the program read the counters of its own context"],
  ["device", "acud read the counters of the whole device"],
  ["process", "the CPU's counters for the whole process"],
  ["none", "no hardware counters"],
]);

/** @param {string[]} words */
function shellCommand(words) {
  return words.map((word) =>
    (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`)).join(" ");
}

/**
 * @param {Origin} origin
 * @returns {[string, Child][]}
 */
function originFacts({ command, host, started_unix_us: started, partial }) {
  const time = new Date(started / 1000);
  return [
    ["Command", command.length > 0 && html("code", {}, shellCommand(command))],
    ["Host", host],
    ["Started", time.getTime() > 0 && time.toISOString().replace(/T(.*)\..*/, " $1 UTC")],
    ["Complete", partial ? `No: ${partial}` : "Yes"],
  ];
}

/** @param {string[]} notes */
function noteList(notes) {
  return notes.length > 0 && html("ul", {}, ...notes.map((note) => html("li", {}, note)));
}

/** @param {Frequency} frequency */
function frequencyText(frequency) {
  if ("absent" in frequency) return `Unknown: ${frequency.absent}`;
  const ends = new Set([frequency.minimum, frequency.maximum]);
  return `${[...ends].map((mhz) => formatNumber(mhz)).join(" to ")} MHz`;
}

/** @param {Throttling} throttling */
function throttlingText(throttling) {
  if ("absent" in throttling) return `Unknown: ${throttling.absent}`;
  const samples = plural(throttling.samples, "sample");
  return Object.entries(throttling.throttled).map(([cause, count]) =>
    `In ${formatNumber(count)} of ${samples} ${cause}`).join(". ") || `Not in ${samples}`;
}

/** @param {Device} device */
function deviceCard({ index, name, backend, chip, route, passes, clocks, attributes }) {
  return card(`Device ${index}: ${name}`,
    factList([
      ["Back end", backend],
      ["Chip", chip],
      ["Route", ROUTES.has(route) ? `${route}: ${ROUTES.get(route)}` : route],
      ["Passes", passes > 0 && String(passes)],
      ["Core clock", frequencyText(clocks.core_mhz)],
      ["Memory clock", frequencyText(clocks.memory_mhz)],
      ["Throttled", throttlingText(clocks.throttling)],
    ]),
    html("details", {}, html("summary", {}, "Attributes"),
      factList(Object.entries(attributes).map(([key, value]) =>
        [key, value !== null && formatNumber(value)]))));
}

/**
 * @param {Run} run
 * @param {boolean} isTrace
 */
function runCards(run, isTrace) {
  const settings = !isTrace && run.settings;
  return html("div", { class: "charts" },
    card("Run", factList([
      ...originFacts(run),
      ["Replay", settings &&
        `${settings.replay_mode}, in windows of at most ${settings.replay_window}`],
      ["Clocks", settings && (settings.lock_clocks ?
        "Base clocks were asked for; the notes say whether they were granted" :
        "Not controlled, so they may have varied")],
      ["Caches", settings &&
        (settings.flush_caches ? "Flushed before each launch" : "Not flushed")],
      ["acu", run.tool_version],
      ["Notes", noteList(run.notes.map(({ text }) => text)) || "None"],
    ])),
    ...run.devices.map(deviceCard));
}

/** @param {number} count */
function leftOutBanner(count) {
  return count > 0 && banner(`The last ${plural(count, "kernel")} did not fit into the list.`);
}

/** @param {ReportIndex} index */
function runBanners({ runs, left_out: leftOut }) {
  const reasons = new Set(runs.flatMap(({ partial }) => partial || []));
  const warnings = runs.flatMap(({ notes }) => notes.filter((note) => !note.is_routine));
  const others = warnings.length > 1 &&
    html("a", { href: "#/run" }, `All ${formatNumber(warnings.length)} warnings`);
  return [
    ...[...reasons].map((reason) => banner(`This report is partial: ${reason}.`)),
    leftOutBanner(leftOut),
    warnings.length > 0 && banner(`${warnings[0].text} `, others),
  ];
}
