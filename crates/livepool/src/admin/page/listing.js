// A list that may be long: it has a filter, says how much of it is shown, and shows more when asked.

import { button, html, input, note, show } from "./dom.js";
import { some } from "./format.js";
import { remembered, rememberedControl } from "./memory.js";

/**
 * @template Item
 * @param {object} options
 * @param {string} options.noun What one item is called.
 * @param {number} options.page How many are shown at first.
 * @param {(item: Item) => string} options.text What the filter looks in.
 * @param {(items: Item[]) => import("./dom.js").Child} options.draw
 * @param {(item: Item) => boolean} [options.isPinned] Such an item is shown however far down it is.
 * @param {HTMLElement} [options.heading] The filter goes here, and then shows even for a short list.
 */
export function listing({ noun, page, text, draw, isPinned = () => false, heading }) {
  const state = remembered(`${noun}s shown`, { most: page });
  const filter = rememberedControl(`Filter ${noun}s`, input({ type: "search", placeholder: "Filter", input: redraw }));
  const [body, footer] = [html("div"), html("div", { class: "footer" })];
  const element = html("div", { class: "listing" }, filter, body, footer);
  heading?.append(filter);
  /** @type {Item[]} */
  let items = [];
  let [ifEmpty, total] = ["", 0];

  function more() {
    state.most *= 4;
    redraw();
  }

  function redraw() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = words.length === 0 ? items : items.filter((item) => words.every((word) => text(item).toLowerCase().includes(word)));
    const shown = matching.filter((item, index) => index < state.most || isPinned(item));
    filter.hidden = !heading && !filter.value && items.length <= page && document.activeElement !== filter;
    show(body, shown.length > 0 && draw(shown));
    const amount = words.length > 0 ? `${some(matching.length, "match", "matches")} among ${some(items.length, noun)}` : some(total, noun);
    const isPart = shown.length < (words.length > 0 ? matching.length : total);
    show(
      footer,
      items.length === 0 ? ifEmpty && note(ifEmpty) : (isPart || total > page || words.length > 0) && note(isPart ? `Showing ${shown.length} of ${amount}.` : `${amount}.`),
      shown.length < matching.length && button("Show more", more),
    );
  }

  return {
    element,
    /**
     * @param {Item[]} latest
     * @param {string} [empty] What to say if there is none.
     * @param {number} [all] How many there are, if the server has sent only some.
     */
    update(latest, empty = "", all = latest.length) {
      [items, ifEmpty, total] = [latest, empty, all];
      redraw();
    },
  };
}
