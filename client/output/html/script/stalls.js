// What the hardware's stall reasons mean, and their colours.
"use strict";

/** @type {[label: string, colour: string][]} */
const STALL_KINDS = [
  ["Global memory", "memory"], ["Shared memory", "shared"], ["Arithmetic", "compute"],
  ["Barriers", "barrier"], ["Other", "control"], ["Ready", "ready"],
];

/** @type {Map<string, [colour: string, meaning: string]>} */
const STALL_REASONS = new Map([
  ["long_scoreboard", ["memory", "Waits for a global, local or texture load"]],
  ["lg_throttle", ["memory", "The queue for global and local accesses is full"]],
  ["tex_throttle", ["memory", "The queue of the texture unit is full"]],
  ["drain", ["memory", "Has exited, and waits for its stores to finish"]],
  ["imc_miss", ["memory", "Waits for a constant that is not in the cache"]],
  ["short_scoreboard", ["shared", "Waits for shared memory or a special function"]],
  ["mio_throttle", ["shared", "The queue to shared memory and the like is full"]],
  ["wait", ["compute", "Waits out an earlier instruction's latency"]],
  ["math_pipe_throttle", ["compute", "The arithmetic pipe that it needs is busy"]],
  ["gmma", ["compute", "Waits for a matrix instruction of its warp group"]],
  ["barrier", ["barrier", "Waits for the other warps of its block"]],
  ["membar", ["barrier", "Waits at a memory fence"]],
  ["sleeping", ["barrier", "All its threads sleep or yield"]],
  ["branch_resolving", ["control", "Waits for the target of a branch"]],
  ["no_instructions", ["control", "Waits for instructions to be fetched"]],
  ["dispatch_stall", ["control", "The dispatcher holds it back"]],
  ["not_selected", ["ready", "Was ready, but another warp issued"]],
  ["selected", ["ready", "Issued an instruction, which is no stall"]],
]);

/** @param {string} reason */
function describeStall(reason) {
  const [colour, meaning] = STALL_REASONS.get(reason) || ["control", ""];
  return { colour, meaning };
}

/**
 * @param {Counts} counts
 * @param {number} full The samples that fill the track.
 */
function stallBar(counts, full) {
  const stalls = Object.entries(counts.stalls || {});
  return stackedBar(STALL_KINDS.map(([, colour]) => [
    stalls.reduce((sum, [reason, [samples]]) =>
      sum + (describeStall(reason).colour === colour ? samples : 0), 0) / full,
    colour,
  ]));
}

/**
 * @param {Counts} counts
 * @param {number} most How many reasons to show.
 */
function stallChart(counts, most) {
  const stalls = Object.entries(counts.stalls || {}).slice(0, most);
  const full = greatest(stalls.map(([, [samples]]) => samples));
  return barChart(stalls.map(([reason, [samples, notIssued]]) => {
    const { colour, meaning } = describeStall(reason);
    return {
      label: html("span", {}, reason.replace(/_/g, " "), html("small", {}, meaning)),
      text: formatPercent(100 * samples / Number(counts.samples)),
      bar: plainBar(samples / full, colour),
      title: `${plural(samples, "sample")}; in ${formatNumber(notIssued)}, no warp issued`,
    };
  }));
}
