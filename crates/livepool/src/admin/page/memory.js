// What a view keeps for when Back, Forward or a reload returns to it: its filters, edits and place.

import { storage } from "./api.js";

const KEPT = "livepool-memory";

/** @type {Map<number, Record<string, any>>} For each entry in the browser's history. */
const entries = new Map(JSON.parse(storage.getItem(KEPT) ?? "[]", (_, value) => (Array.isArray(value?.pairs) ? new Map(value.pairs) : value)));
/** @type {Record<string, any>} */
let current = {};

addEventListener("pagehide", () => {
  current.scroll = scrollY;
  const latest = [...entries].slice(-20);
  storage.setItem(KEPT, JSON.stringify(latest, (_, value) => (value instanceof Map ? { pairs: [...value] } : value)));
});

/** Turns to the memory of the entry that the address now shows, and returns how far that was scrolled. */
export function turnToEntry() {
  current.scroll = scrollY;
  history.scrollRestoration = "manual";
  if (!history.state) history.replaceState(Math.random(), "");
  current = entries.get(history.state) ?? {};
  entries.delete(history.state);
  entries.set(history.state, current);
  return current.scroll ?? 0;
}

export const forgetAll = () => entries.clear();

/**
 * @template {object} T
 * @param {string} name
 * @param {T} initial
 * @returns {T}
 */
export const remembered = (name, initial) => (current[name] ??= initial);

/**
 * Labels a control, and gives it the value that it had.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} label
 * @param {Control} control
 */
export function rememberedControl(label, control) {
  const state = remembered(label, { value: control.value });
  [control.ariaLabel, control.value] = [label, state.value];
  control.addEventListener("input", () => (state.value = control.value));
  return control;
}
