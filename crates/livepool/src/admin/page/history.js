// Changes: their old and new values, and the page of all of them.

import { request } from "./api.js";
import { button, card, html, note, poolLink, show } from "./dom.js";
import { clock, some, spelled } from "./format.js";
import { listing } from "./listing.js";

/** @type {Record<string, string>} */
const ORIGINS = { code: "From code", document: "From", admin: "By", expiry: "An override expired" };

/** @param {ChangedSetting} setting */
const lasting = ({ old, new: value, expires, isLasting }) => (expires ? ` until ${clock(expires)}` : (isLasting ?? (expires === null && old === value)) && " for good");

/** @param {ChangedSetting} setting */
const oldAndNew = ({ key, old, new: value }) => [html("code", {}, key), " ", html("del", {}, spelled(key, old)), " → ", html("ins", {}, spelled(key, value))];

/** @param {ChangedSetting[]} settings */
export const differences = (settings) =>
  html("ul", { class: "differences" }, ...settings.map((it) =>
    html(
      "li",
      {},
      it.pool && html("span", { class: "name" }, `${it.pool} `),
      ...(it.key === "declared" ? [it.new === "true" ? "enters the document" : "leaves the document"] : oldAndNew(it)),
      html("span", { class: "quiet" }, lasting(it)),
    ),
  ));

/** @param {Change} change */
const originOf = (change) => `${change.undoes ? "Undo by" : (ORIGINS[change.origin] ?? change.origin)} ${change.from ?? ""}`.trim();

/**
 * A list of changes, the latest first.
 * @param {number} page
 * @param {boolean} namesPools
 * @param {(change: Change) => void} [undo]
 */
export function changeList(page, namesPools, undo) {
  /** @type {number | null} */
  let undoable = null;
  /** @type {Set<number | null>} */
  let takenBack = new Set();

  /** @param {Change} change */
  function entry(change) {
    // An undo of an override that has already expired changes nothing, and leaves no record.
    const fate = change.undone && (change.undoes === undefined ? "rolled back" : takenBack.has(change.number) ? "undone" : "had already ended");
    const about = [clock(change.time), originOf(change), fate].filter(Boolean).join(" · ");
    return html(
      "li",
      { "data-key": `${change.number} ${change.time}`, class: change.undone && "undone" },
      html("div", {}, namesPools && poolLink(change.pool), differences(change.changes), html("small", { class: "quiet" }, about)),
      undo && change.number === undoable && button("Undo", () => undo(change)),
    );
  }

  const list = listing({
    noun: "change",
    page,
    text: (/** @type {Change} */ it) => [namesPools ? it.pool : "", originOf(it), ...it.changes.flatMap(({ key, old, new: value }) => [key, old, value])].join(" "),
    isPinned: (it) => it.number === undoable,
    draw: (changes) => html("ol", { class: "entries" }, ...changes.map(entry)),
  });
  return {
    element: list.element,
    /** @type {(changes: Change[], empty: string, undoable?: number | null) => void} */
    update(changes, empty, number = null) {
      [undoable, takenBack] = [number, new Set(changes.map((it) => it.undoes))];
      list.update(changes.toReversed(), empty);
    },
  };
}

/** @param {Changes} reply */
export const noChanges = ({ dropped }) => (dropped > 0 ? "None of the changes that are still kept is to this pool." : "Nothing has changed since the service started.");

/** @returns {View} */
export function changesView() {
  const [list, older] = [changeList(100, true), html("div")];
  return {
    title: "Changes",
    element: html("div", { class: "stack" }, html("h1", {}, "Changes"), card("The latest, of every pool", list.element), older),
    async refresh() {
      /** @type {Changes} */
      const reply = await request("GET", "changes");
      list.update(reply.changes, noChanges(reply));
      show(older, reply.dropped > 0 && note(`The service no longer keeps ${some(reply.dropped, "older change")}.`));
    },
  };
}
