// Questions that need an answer. The browser's own dialog keeps the focus, and closes on Escape.

import { Refusal, explain } from "./api.js";
import { button, callout, html, note, present, show } from "./dom.js";
import { announce, refresh } from "./shell.js";

/** @typedef {import("./dom.js").Child} Child */

/** What to throw when the subject of a dialog is no longer as the dialog shows it. */
export const overtaken = () => new Refusal(409, { message: "This has changed meanwhile, and nothing was done. Close this, and look again." });

/**
 * Opens a dialog at once, so that it belongs to the page that is on the screen. It stays, with what
 * has been typed, until `act` succeeds or the person gives up.
 * @template T
 * @param {string} title
 * @param {Child[] | Promise<Child[]>} content Nothing can be done until it has come.
 * @param {string} [verb] With none, there is nothing to decide.
 * @param {() => Promise<T>} [act]
 * @returns {Promise<T | null>}
 */
export function ask(title, content, verb, act) {
  const [body, fault] = [html("div", { class: "stack" }, note("Looking…")), html("div", { class: "callouts", role: "alert" })];
  // Not `disabled`, which would throw the keyboard's focus away.
  const yes = html("button", { class: "primary", "aria-disabled": "true" }, verb);
  const no = button(verb ? "Cancel" : "Close", () => dialog.close());
  const form = html("form", { class: "stack", submit }, html("h2", {}, title), body, fault, html("div", { class: "actions" }, verb && yes, no));
  const dialog = html("dialog", { "aria-label": title }, form);
  /** @type {Promise<T | null> | null} */
  let outcome = null;

  /** @param {string} text */
  const complain = (text) => (dialog.open ? show(fault, callout("trouble", text)) : announce(text));

  /** @param {() => Promise<T>} act */
  async function attempt(act) {
    yes.ariaDisabled = "true";
    show(fault);
    try {
      const result = await act();
      dialog.close();
      return result;
    } catch (error) {
      complain(explain(error, true));
      yes.ariaDisabled = null;
      return null;
    } finally {
      refresh();
    }
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    if (act && !yes.ariaDisabled) outcome = attempt(act);
  }

  /** @param {Child[]} children */
  function fill(children) {
    body.replaceChildren(...present(children));
    // Where only a reason is asked for, the focus stays on Cancel, so that a second Enter confirms nothing unread.
    body.querySelector(/** @type {"input"} */ ("input:not([readonly], .reason), select"))?.focus({ preventScroll: true });
    yes.ariaDisabled = null;
  }

  document.body.append(dialog);
  dialog.showModal();
  no.focus();
  Promise.resolve(content).then(fill, (error) => {
    show(body);
    if (dialog.open) complain(explain(error));
  });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(outcome);
    });
  });
}
