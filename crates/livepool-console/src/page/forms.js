// Controls and dialogs that the console's views share.

import { ask } from "./dialogs.js";
import { html, input } from "./dom.js";

export const ROLES = ["viewer", "operator", "administrator"].map((it) => [it, it]);

/** @param {Record<string, string>} roles By application. */
export const describeRoles = (roles) => Object.entries(roles).map(([app, role]) => `${role} in ${app === "*" ? "every application" : app}`).join(", ") || "none";

/**
 * @param {string} title
 * @param {Node} control
 * @param {import("./dom.js").Child[]} content
 */
export const section = (title, control, ...content) =>
  html("section", { class: "card stack" }, html("div", { class: "heading" }, html("h2", {}, title), control), ...content);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const labelled = (label, control) => html("label", { class: "labelled" }, html("span", {}, label), control);

export const newPassword = () => input({ type: "password", required: true, minlength: 10, autocomplete: "new-password" });

export const reasonInput = () => input({ class: "reason", placeholder: "Reason", "aria-label": "Reason", maxlength: 300 });

/**
 * Shows what an action will do, and takes a reason for the audit log.
 * @template T
 * @param {string} title
 * @param {Parameters<typeof ask>[1]} content
 * @param {string} verb
 * @param {(reason: string | undefined) => Promise<T>} act
 */
export function confirm(title, content, verb, act) {
  const reason = reasonInput();
  return ask(title, Promise.resolve(content).then((it) => [...it, reason]), verb, () => act(reason.value.trim() || undefined));
}

/**
 * The body that changes only the values which were edited, and only if they are still as they were seen.
 * @param {Record<string, unknown>} seen
 * @param {Record<string, unknown>} edited
 */
export function changed(seen, edited) {
  const keys = Object.keys(edited).filter((key) => edited[key] !== seen[key]);
  /** @param {Record<string, unknown>} values */
  const pick = (values) => Object.fromEntries(keys.map((key) => [key, values[key]]));
  return { ...pick(edited), was: pick(seen) };
}

/** @param {string} app */
export const appPath = (app) => `apps/${encodeURIComponent(app)}`;

/**
 * @param {string} app
 * @param {string} name
 * @param {string} [pool] The pool to chart there.
 */
export function instanceLink(app, name, pool) {
  const rest = (pool ? [name, pool] : [name]).map(encodeURIComponent).join("/");
  return html("a", { class: "name", href: `#/${appPath(app)}/instances/${rest}` }, name);
}
