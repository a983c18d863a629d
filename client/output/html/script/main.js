// Shows what the address names: #/, #/run or #/kernel/NUMBER/PAGE.
"use strict";

/**
 * @typedef {object} Site
 * @property {string} subject
 * @property {Child[]} list Made once, so that its order and search outlast a visit to a kernel.
 * @property {(number: number, path: string[]) => Promise<Child[]>} kernel
 * @property {() => Child[]} run
 */

/** The id of the list's link to the kernel that was shown last. */
let lastLink = "";

/** @param {unknown} error */
function showFailure(error) {
  const text = `This page is damaged, or the browser is too old: ${error}`;
  fill(byId("view"), [banner(text)]).dataset.failure = text;
}

/**
 * @param {Site} site
 * @param {number} kernelCount
 */
async function route(site, kernelCount) {
  const address = location.hash;
  const [, place, digits, ...path] = address.split("/");
  const number = Number(digits);
  const isKernel = place === "kernel" && /^\d+$/.test(digits) && number < kernelCount;
  const isRun = place === "run";
  const content = isKernel ? await site.kernel(number, path) : isRun ? site.run() : site.list;
  if (address !== location.hash) return;

  const view = byId("view");
  const focused = document.activeElement ? document.activeElement.id : "";
  fill(byId("places"), [tab("Kernels", "#/", !isRun), tab("Run", "#/run", isRun)]);
  fill(view, content).dataset.address = address;
  window.scrollTo(0, 0);
  // Tabs, Next and the list's links keep the keyboard's place.
  const successor = document.getElementById(content === site.list ? lastLink : focused);
  if (successor && successor.hasAttribute("href")) successor.focus();
  else view.focus({ preventScroll: true });
  if (isKernel) lastLink = `link-${number}`;
}

function offerThemes() {
  const button = byId("theme");
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => ((style.colorScheme ? style.colorScheme === "dark" : system.matches) ?
    "light" : "dark");
  const label = () => fill(button, [other() === "dark" ? "Dark theme" : "Light theme"]);

  label();
  system.addEventListener("change", label);
  button.addEventListener("click", () => {
    style.colorScheme = other();
    label();
  });
}

/** @param {KeyboardEvent} event */
function jumpToSearch(event) {
  const box = document.querySelector("input");
  if (event.key !== "/" || !box || event.target === box) return;
  event.preventDefault();
  box.focus();
}

async function start() {
  const index = await loadRecord("index", 0);
  const site = index.kind === "diff" ? diffSite(index) : reportSite(index);
  const show = () => route(site, index.kernels.length).catch(showFailure);

  document.title = printable(`acu: ${site.subject}`);
  fill(byId("subject"), [site.subject]);
  offerThemes();
  addEventListener("keydown", jumpToSearch);
  addEventListener("hashchange", show);
  await show();
}

start().catch(showFailure);
