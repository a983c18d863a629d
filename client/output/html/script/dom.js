// Builds elements. Strings only ever become text nodes and attribute values.
"use strict";

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

const UNPRINTABLE = /[^\P{Cc}\t]|[\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * Spells out control characters and direction overrides, as acu's other pages do.
 * @param {string} text
 */
function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = Number(character.codePointAt(0));
    const digits = code.toString(16);
    return code < 0x80 ? `\\x${digits.padStart(2, "0")}` : `\\u${digits.padStart(4, "0")}`;
  });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
function fill(element, children) {
  element.replaceChildren();
  for (const child of children) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, printable(String(value)));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function html(tag, attributes, ...children) {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(withAttributes(element, attributes), children);
}

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the file has no ${id}`);
  return element;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function card(title, ...children) {
  return html("section", { class: "card" }, html("h2", {}, title), ...children);
}

/** @param {Child[]} children */
function hint(...children) {
  return html("p", { class: "hint" }, ...children);
}

/** @param {Child[]} children */
function banner(...children) {
  return html("p", { class: "banner" }, ...children);
}

/**
 * Leaves out the entries that have no value.
 * @param {[string, Child][]} entries
 */
function factList(entries) {
  const items = entries.filter(([, value]) => value).flatMap(([term, value]) =>
    [html("dt", {}, term), html("dd", {}, value)]);
  return html("dl", { class: "facts" }, ...items);
}

/** @param {[string, Child][]} entries */
function tiles(entries) {
  return html("dl", { class: "tiles" }, ...entries.map(([term, value]) =>
    html("div", {}, html("dt", {}, term), html("dd", {}, value))));
}

/**
 * @param {string} label
 * @param {string} href
 * @param {boolean} isCurrent
 */
function tab(label, href, isCurrent) {
  return html("a", { href, "aria-current": isCurrent ? "page" : undefined }, label);
}

/**
 * Text matches if it has every word. A number matches only a whole one, and #N only launch N.
 * @param {string} search
 * @returns {(text: string) => boolean}
 */
function matcher(search) {
  const tests = search.toLowerCase().split(/\s+/).map((word) => {
    const whole = /^#?\d+$/.test(word) && new RegExp(`(?<!\\w)${word}(?!\\d)`);
    return (/** @type {string} */ text) => (whole ? whole.test(text) : text.includes(word));
  });
  return (text) => {
    const lower = text.toLowerCase();
    return tests.every((test) => test(lower));
  };
}

/**
 * Its text is the address's q.
 * @param {string} label
 * @param {() => void} onChange
 */
function searchBox(label, onChange) {
  const box = html("input",
    { type: "search", placeholder: `${label}  ( / )`, "aria-label": label });
  box.value = addressValue("q");
  box.addEventListener("input", () => {
    amendAddress({ q: box.value });
    onChange();
  });
  return box;
}
