// The audit log, of one application or of everything.

import { request } from "./api.js";
import { someDifferences } from "./change.js";
import { button, html, input, note, select, show, table } from "./dom.js";
import { clock, some } from "./format.js";
import { appPath, labelled } from "./forms.js";
import { remembered, rememberedControl } from "./memory.js";
import { refresh } from "./shell.js";

/** @param {AuditEntry} entry */
const row = ({ time, actor, app, action, subject, reason, changes }) => [
  clock(time),
  actor,
  html("div", {}, `${action} `, html("span", { class: "name" }, subject), app && app !== subject && ` in ${app}`, reason && note(reason)),
  changes.length > 0 && someDifferences(changes, 10),
];

/**
 * @param {HTMLInputElement} field It has a time in the browser's zone, to the minute.
 * @param {number} [extra] Milliseconds.
 */
function inUtc(field, extra = 0) {
  const time = Date.parse(field.value) + extra;
  // A year that is still being typed is no filter yet.
  return time >= 0 && time < Date.UTC(9999) ? new Date(time).toISOString() : undefined;
}

/**
 * @param {string} [app]
 * @returns {View<unknown>}
 */
export function auditView(app) {
  /** @type {{ before?: number }} */
  const page = remembered("page", {});
  /** @param {number} [before] */
  function turn(before) {
    page.before = before;
    refresh();
  }
  const [actor, text] = ["Person", "Text"].map((label) => rememberedControl(label, input({ type: "search", maxlength: 300 })));
  const [since, until] = ["From", "To"].map((label) => rememberedControl(label, input({ type: "datetime-local" })));
  // Only the log of everything has sign-ins.
  const kind = rememberedControl("Show", select([["false", "Changes"], ["true", "Sign-ins"], ["", "Both"]]));
  const controls = [actor, text, since, until, ...(app ? [] : [kind])].map((it) => labelled(it.ariaLabel ?? "", it));
  const [filters, list, footer] = [html("div", { class: "filters", input: () => turn() }, ...controls), html("div"), html("div", { class: "footer" })];
  return {
    title: "Audit",
    element: html("div", { class: "stack" }, !app && html("h1", {}, "Audit"), filters, html("div", { class: "card audit" }, list, footer)),
    async refresh() {
      const query = { ...page, actor: actor.value, text: text.value, since: inUtc(since), until: inUtc(until, 59_999), sign_ins: kind.value || undefined };
      /** @type {{ entries: AuditEntry[], more: boolean, total: number }} */
      const { entries, more, total } = await request("GET", app ? `${appPath(app)}/audit` : "audit", query);
      show(list, entries.length > 0 && table(["Time", "Who", "What", "Old and new"], entries.map(row), entries.map((it) => it.number)));
      show(
        footer,
        note(`${entries.length < total ? `Showing ${entries.length} of ` : ""}${some(total, "entry", "entries")}.`),
        html("div", { class: "actions" }, Boolean(page.before) && button("Latest", () => turn()), more && button("Older", () => turn(entries.at(-1)?.number))),
      );
    },
  };
}
