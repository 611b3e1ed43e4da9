// Building elements. Text only ever becomes text nodes, so no name can become markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | EventListener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is a listener for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes `parent` show these children, and touches only what differs, so that a refresh costs
 * nobody their focus, their selection or a click. An element that stays keeps its first listeners.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((next, index) => {
    const current = parent.childNodes[index];
    if (!current) parent.append(next);
    else if (current.nodeName !== next.nodeName) current.replaceWith(next);
    else if (current instanceof Element && next instanceof Element) patch(current, next);
    else if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Element} current
 * @param {Element} next
 */
function patch(current, next) {
  if (current.isEqualNode(next)) return;
  for (const name of current.getAttributeNames()) {
    if (!next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  show(current, ...next.childNodes);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), ...children);

/** @param {string} text */
export const note = (text) => html("p", { class: "note" }, text);

/**
 * @param {string} level
 * @param {string} text
 */
export const pill = (level, text) => html("span", { class: `pill ${level}` }, text);

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [detail]
 * @param {boolean} [isBad]
 */
export const tile = (label, value, detail, isBad) =>
  html(
    "div",
    { class: isBad ? "tile trouble" : "tile" },
    html("span", { class: "label" }, label),
    html("span", {}, html("strong", {}, value), detail && html("small", {}, ` ${detail}`)),
  );

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export const table = (headings, rows) =>
  html(
    "table",
    {},
    html("thead", {}, html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...rows.map((cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell))))),
  );

/**
 * @param {string} name
 * @param {string} [under] The path of what it belongs to, with a slash at its end.
 */
export const poolLink = (name, under = "") => html("a", { href: `#/${under}pools/${encodeURIComponent(name)}`, class: "name" }, name);

/**
 * Most are thread pools, so only the other kinds are marked.
 * @param {{ kind: Kind }} pool
 */
export const kindTag = ({ kind }) => kind !== "threads" && html("span", { class: "tag kind" }, kind);
