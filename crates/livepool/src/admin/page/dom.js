// Building elements. Text only ever becomes text nodes, so no name can become markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | EventListener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is the handler of the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [`on${name}`]: value });
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
export const present = (children) => children.flatMap((child) => (child ? [child] : []));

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
 * What a node stands for. A row says so in `data-key`, and a link, an option or a button by what it leads to.
 * @param {Node} node
 */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const named = node.getAttribute("data-key") ?? node.getAttribute("href") ?? node.getAttribute("value");
  return `${node.nodeName} ${named ?? (node instanceof HTMLButtonElement ? node.textContent : "")}`;
}

/**
 * Makes `parent` show these children, and touches only what differs, so that a refresh costs nobody
 * their focus or their selection. An element is never reused for something else, so neither is a click.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const unclaimed = new Map();
  for (const node of parent.childNodes) {
    const key = identity(node);
    if (!unclaimed.get(key)?.push(node)) unclaimed.set(key, [node]);
  }
  const wanted = present(children).map((child) => {
    const next = typeof child === "string" ? new Text(child) : child;
    const current = unclaimed.get(identity(next))?.shift();
    if (current) patch(current, next);
    return current ?? next;
  });
  [...unclaimed.values()].flat().forEach((it) => it.remove());

  const focused = document.activeElement;
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} current
 * @param {Node} next
 */
function patch(current, next) {
  if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
  if (!(current instanceof Element && next instanceof Element)) return;
  for (const name of current.getAttributeNames()) {
    if (!next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  if (current instanceof HTMLElement && next instanceof HTMLElement) current.onclick = next.onclick;
  show(current, ...next.childNodes);
}

/**
 * @param {string} text
 * @param {() => unknown} click
 * @param {boolean} [isPrimary]
 */
export const button = (text, click, isPrimary = false) => html("button", { type: "button", class: isPrimary && "primary", click: () => void click() }, text);

/**
 * @param {string} level
 * @param {Child[]} children
 */
export const callout = (level, ...children) => html("div", { class: `callout ${level}` }, ...children);

/** @param {Attributes} attributes */
export const input = (attributes = {}) => html("input", { autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {string[][]} choices Each value, and its text. */
export const select = (choices) => html("select", {}, ...choices.map(([value, text]) => html("option", { value }, text)));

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
 * On a phone each row is a block, and each cell has its heading beside it.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {(string | number)[]} [keys] What each row stands for, if it has a link or a button.
 */
export function table(headings, rows, keys = []) {
  /** @type {(cells: Child[], index: number) => Node} */
  const row = (cells, index) => html("tr", { "data-key": keys[index] ?? false }, ...cells.map((cell, column) => html("td", { "data-label": headings[column] }, cell)));
  const head = html("thead", {}, html("tr", {}, ...headings.map((text) => html("th", { scope: "col" }, text))));
  return html("table", { class: "plain" }, head, html("tbody", {}, ...rows.map(row)));
}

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
