// Changes: their old and new values, and the page of all of them.

import { request } from "./api.js";
import { card, html, note, poolLink, show } from "./dom.js";
import { clock, spelled } from "./format.js";

/** @type {Record<string, string>} */
const ORIGINS = { code: "From code", document: "From", admin: "By", expiry: "An override expired" };

/** @param {ChangedSetting[]} settings */
export const differences = (settings) =>
  html("ul", { class: "differences" }, ...settings.map((it) =>
    html(
      "li",
      {},
      it.pool && html("span", { class: "name" }, `${it.pool} `),
      html("code", {}, it.key), " ", html("del", {}, spelled(it.key, it.old)), " → ", html("ins", {}, spelled(it.key, it.new)),
      (it.expires || (it.expires === null && it.old === it.new)) && html("span", { class: "quiet" }, it.expires ? ` until ${clock(it.expires)}` : " for good"),
    ),
  ));

/**
 * The latest first.
 * @param {Change[]} changes
 * @param {{ most: number, namesPools?: boolean, undoable?: number | null, undo?: () => void }} options
 */
export function changeList(changes, { most, namesPools, undoable, undo }) {
  if (changes.length === 0) return note("Nothing has changed since the service started.");
  const items = changes.slice(-most).toReversed().map((change) => {
    const origin = `${change.undoes ? "Undo by" : (ORIGINS[change.origin] ?? change.origin)} ${change.from ?? ""}`;
    const about = [clock(change.time), origin.trim(), change.undone && "undone"].filter(Boolean).join(" · ");
    return html(
      "li",
      { class: change.undone ? "undone" : "" },
      html("div", {}, namesPools && poolLink(change.pool), differences(change.changes), html("small", { class: "quiet" }, about)),
      undo && change.number === undoable && html("button", { type: "button", click: undo }, "Undo"),
    );
  });
  return html("ol", { class: "entries" }, ...items);
}

/** @returns {View} */
export function changesView() {
  const list = html("div");
  return {
    title: "Changes",
    element: html("div", { class: "stack" }, html("h1", {}, "Changes"), card("The latest, of every pool", list)),
    async refresh() {
      /** @type {Changes} */
      const { changes } = await request("GET", "changes");
      show(list, changeList(changes, { most: 200, namesPools: true }));
    },
  };
}
