// Controls and dialogs that the console's views share.

import { explain } from "./api.js";
import { ask } from "./dialogs.js";
import { html } from "./dom.js";
import { announce, refresh } from "./shell.js";

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const labelled = (label, control) => html("label", { class: "labelled" }, html("span", {}, label), control);

/** @param {import("./dom.js").Attributes} attributes */
export const input = (attributes = {}) => html("input", { autocomplete: "off", spellcheck: "false", ...attributes });

export const newPassword = () => input({ type: "password", required: true, minlength: 10, autocomplete: "new-password" });

/** @param {[string, string][]} choices Each value, and its text. */
export const select = (choices) => html("select", {}, ...choices.map(([value, text]) => html("option", { value }, text)));

/**
 * Asks until `act` succeeds or the person gives up, and shows each refusal.
 * @template T
 * @param {string} title
 * @param {string} verb
 * @param {Node[]} content
 * @param {() => Promise<T>} act
 * @returns {Promise<T | null>}
 */
export async function askAndAct(title, verb, content, act) {
  /** @type {Node[]} */
  let fault = [];
  while (await ask(title, verb, ...content, ...fault)) {
    try {
      return await act();
    } catch (error) {
      fault = [html("p", { class: "callout trouble", role: "alert" }, explain(error, true))];
    } finally {
      refresh();
    }
  }
  return null;
}

/**
 * @param {string} text
 * @param {string} action
 * @param {string | number} subject
 * @param {boolean} [isPrimary]
 */
export const button = (text, action, subject = "", isPrimary = false) =>
  html("button", { type: "button", class: isPrimary && "primary", "data-action": action, "data-subject": subject }, text);

/**
 * Handles each `button` in `element`. A refresh reuses a button for another row, so it is read at the click.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, (subject: string) => Promise<unknown>>} actions
 */
export function withActions(element, actions) {
  let isBusy = false;
  element.addEventListener("click", async ({ target }) => {
    const { action = "", subject = "" } = target instanceof HTMLElement ? target.dataset : {};
    if (!actions[action] || isBusy) return;
    isBusy = true;
    await actions[action](subject).catch((error) => announce(explain(error, true)));
    isBusy = false;
    refresh();
  });
  return element;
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

/**
 * @param {number} amount
 * @param {string} noun
 */
export const some = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
