// Shows what the address names: #/, #/launches, #/run or #/kernel/NUMBER/PAGE.
"use strict";

/**
 * @typedef {object} Site
 * @property {string} subject
 * @property {Place[]} places The first is that of #/.
 * @property {number} kernelCount Of those that have a page.
 * @property {(number: number, path: string[]) => Promise<Child[]>} kernel
 */

/** @typedef {{label: string, name: string, draw: () => Child[]}} Place */

const SCROLL_NOTE_MS = 150;

/** The theme that the user has chosen, or "" for the system's. */
let theme = "";

/** The last address of each place, so that its search and order outlast a visit to another. */
const visited = new Map();

/** The id of the list's link to the kernel that was shown last. */
let lastLink = "";

/** @param {unknown} error */
function showFailure(error) {
  const text = `This page is damaged, or the browser is too old: ${error}`;
  fill(byId("view"), [banner(text)]).dataset.failure = text;
}

/** A list makes its rows only as they are needed, so it must first grow to that length. */
function restoreScroll() {
  const top = history.state ? history.state.top : 0;
  const more = /** @type {HTMLElement | null} */ (document.querySelector(".more"));
  while (more && !more.hidden && document.documentElement.scrollHeight < top + innerHeight) {
    more.click();
  }
  window.scrollTo(0, top);
}

function noteScroll() {
  if (byId("view").dataset.address === location.hash) history.replaceState({ top: scrollY }, "");
}

/** @param {Site} site */
function drawTitle(site) {
  const parts = [...document.querySelectorAll("h1:not(.verdict), .tabs [aria-current]")];
  const names = (parts.length ? parts : [...document.querySelectorAll("#places [aria-current]")])
    .map((part) => part.getAttribute("data-title") || part.textContent);
  document.title = printable(`${names.join(" · ")} · acu: ${site.subject}`);
}

/** @param {Site} site */
async function route(site) {
  theme = addressValue("theme") || theme;
  amendAddress({ theme });
  drawTheme();

  const address = location.hash;
  const [name, digits, ...path] = parseAddress().path;
  const number = Number(digits);
  const isKernel = name === "kernel" && /^\d+$/.test(digits) && number < site.kernelCount;
  const [listName] = parseAddress(listAddress()).path;
  const place = site.places.find((one) => one.name === listName) || site.places[0];
  const content = isKernel ? await site.kernel(number, path) : place.draw();
  if (address !== location.hash) return;

  const view = byId("view");
  const focused = document.activeElement ? document.activeElement.id : "";
  if (isKernel) visited.set(place.name, listAddress());
  fill(byId("places"), site.places.map((one) =>
    tab(one.label, visited.get(one.name) || `#/${one.name}`, one === place)));
  fill(view, content).dataset.address = address;
  drawTitle(site);
  restoreScroll();
  // Tabs, Next and the list's links keep the keyboard's place.
  const successor = document.getElementById(isKernel ? focused : lastLink);
  (successor && successor.hasAttribute("href") ? successor : view).focus({ preventScroll: true });
  if (isKernel) lastLink = `link-${number}`;
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function otherTheme() {
  return (theme ? theme === "dark" : darkSystem.matches) ? "light" : "dark";
}

function drawTheme() {
  document.documentElement.style.colorScheme = theme;
  fill(byId("theme"), [otherTheme() === "dark" ? "Dark theme" : "Light theme"]);
}

function switchTheme() {
  theme = otherTheme();
  amendAddress({ theme });
  drawTheme();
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
  const show = () => route(site).catch(showFailure);
  let pendingNote = 0;

  fill(byId("subject"), [site.subject]);
  byId("theme").addEventListener("click", switchTheme);
  darkSystem.addEventListener("change", drawTheme);
  history.scrollRestoration = "manual";
  // Browsers refuse to change the history as often as a page scrolls.
  addEventListener("scroll", () => {
    clearTimeout(pendingNote);
    pendingNote = setTimeout(noteScroll, SCROLL_NOTE_MS);
  });
  addEventListener("click", noteScroll, true);
  addEventListener("keydown", jumpToSearch);
  addEventListener("hashchange", show);
  await show();
}

start().catch(showFailure);
