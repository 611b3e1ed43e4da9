// What is firing, what was sent, and how the channels are doing.

import { request } from "./api.js";
import { card, html, note, pill, poolLink, show, table } from "./dom.js";
import { clock, count } from "./format.js";
import { listing } from "./listing.js";

/**
 * @param {Alert} alert
 * @param {boolean} namesPool
 */
export const alertCallout = (alert, namesPool) =>
  html(
    "p",
    { class: "callout trouble", "data-key": `${alert.rule} ${alert.pool}` },
    html("strong", {}, alert.rule), " ",
    namesPool && alert.pool && html("span", {}, "in ", poolLink(alert.pool), " "),
    html("span", {}, `at ${clock(alert.time)}: ${alert.summary}`),
  );

/** @param {Alert} alert */
function entry({ rule, status, pool, time, summary, folded }) {
  const [level, word] = rule === "changed" ? ["idle", "notice"] : [status === "firing" ? "trouble" : "ok", status];
  const about = clock(time) + (folded > 0 ? ` · ${count(folded)} more folded in` : "");
  const title = html("div", {}, html("strong", {}, rule), pool && html("span", {}, " in ", poolLink(pool)));
  return html("li", { "data-key": `${rule} ${pool} ${time}` }, html("div", {}, title, html("div", {}, summary), html("small", { class: "quiet" }, about)), pill(level, word));
}

/** @param {Channel[]} channels */
function channelTable(channels) {
  if (channels.length === 0) return note("There is no channel, so nobody is told. Add one under [alerts.channels].");
  const rows = channels.map((it) => [
    it.name,
    ...[it.sent, it.failed, it.dropped, it.queued].map(count),
    it.last_error ? html("span", { class: "bad" }, it.last_error) : "–",
  ]);
  return table(["Channel", "Sent", "Failed", "Dropped", "Queued", "Last error"], rows);
}

/** @param {Alert} alert */
const text = ({ rule, status, pool, summary }) => `${rule} ${status} ${pool ?? ""} ${summary}`;

/** @returns {View} */
export function alertsView() {
  const [amount, channels, absent] = [html("span"), html("div"), note("This service was built without livepool's alerts feature.")];
  const firing = listing({ noun: "firing alert", page: 50, text, draw: (alerts) => html("div", { class: "callouts" }, ...alerts.map((it) => alertCallout(it, true))) });
  const recent = listing({ noun: "recent alert", page: 50, text, draw: (alerts) => html("ol", { class: "entries" }, ...alerts.map(entry)) });
  const first = html("section", { class: "card" }, html("h2", {}, "Firing", amount), firing.element);
  const content = html("div", { class: "stack" }, first, card("Channels", channels), card("Recent", recent.element));
  return {
    title: "Alerts",
    element: html("div", { class: "stack" }, html("h1", {}, "Alerts"), absent, content),
    async refresh() {
      /** @type {Alerts} */
      const alerts = await request("GET", "alerts");
      [absent.hidden, content.hidden] = [alerts.enabled, !alerts.enabled];
      show(amount, ` (${alerts.firing.length})`);
      firing.update(alerts.firing, "All is well.");
      recent.update(alerts.recent.toReversed(), "No alert has been raised.");
      show(channels, channelTable(alerts.channels));
    },
  };
}
