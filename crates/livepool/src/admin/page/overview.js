// Every pool, the one in trouble first.

import { request } from "./api.js";
import { meter, sparkline } from "./chart.js";
import { button, callout, html, kindTag, pill, poolLink, show, tile } from "./dom.js";
import { amountOf, count, duration, healthText } from "./format.js";
import { listing } from "./listing.js";
import { remembered } from "./memory.js";

const SEVERITY = { trouble: 2, warning: 1, ok: 0, idle: 0, stopped: -1 };

/**
 * On the console, the statistics are sums over the instances, and so are these.
 * @param {Pool} pool
 */
const limits = (pool) => pool.fleet ?? pool.settings;
/** @param {Pool} pool */
const maxSize = (pool) => (pool.kind === "external" ? pool.stats.limit : limits(pool).max_size);
/**
 * @param {number | null} part
 * @param {Pool} pool
 */
const share = (part, pool) => (part ?? 0) / (maxSize(pool) ?? 0) || 0;
/** @param {Pool} pool */
const backlog = (pool) => (pool.stats.queued ?? 0) + (pool.stats.waiting ?? 0);
/** @param {Pool} pool */
const queueShare = (pool) => backlog(pool) / Number(limits(pool).queue_capacity) || 0;

/**
 * Each column's heading, what it sorts by, and what it shows.
 * @type {[string, (pool: Pool) => number, (pool: Pool, under: string) => import("./dom.js").Child[]][]}
 */
const COLUMNS = [
  ["Pool", () => 0, (pool, under) => [poolLink(pool.name, under), kindTag(pool)]],
  ["Health", (pool) => SEVERITY[pool.health.level], (pool) => [pill(pool.health.level, healthText(pool.health))]],
  ["In use", (pool) => share(pool.stats.in_use, pool), (pool) => {
    const [{ in_use, threads }, amount] = [pool.stats, amountOf(pool)];
    return in_use === null ? [unknown()] : [ratio(amount(in_use), amount(maxSize(pool))), meter(share(in_use, pool), share(threads, pool))];
  }],
  ["Queue", backlog, (pool) => {
    const [capacity, { queued, waiting }] = [limits(pool).queue_capacity, pool.stats];
    if (pool.kind === "external") return [queued === null ? unknown() : count(queued)];
    const waiters = Boolean(waiting) && html("small", { class: "bad" }, `+ ${count(waiting)} waiting`);
    return [ratio(count(queued), typeof capacity === "number" ? count(capacity) : "∞"), meter(queueShare(pool)), waiters];
  }],
  ["Completed/s", (pool) => pool.recent?.completed_rate ?? 0, (pool) => [
    pool.kind === "external" ? unknown() : html("div", { class: "trend" }, html("span", {}, count(pool.recent?.completed_rate ?? 0)), sparkline(pool.trend.completed_rate)),
  ]],
  ["Failed/s", (pool) => pool.recent?.failed_rate ?? 0, (pool) => [badRate(pool, pool.recent?.failed_rate)]],
  ["Rejected/s", (pool) => pool.recent?.rejected_rate ?? 0, (pool) => [badRate(pool, pool.recent?.rejected_rate)]],
  ["Wait p99", (pool) => pool.recent?.wait_seconds?.p99 ?? 0, (pool) => [duration(pool.recent?.wait_seconds?.p99)]],
  ["Run p99", (pool) => pool.recent?.run_seconds?.p99 ?? 0, (pool) => [duration(pool.recent?.run_seconds?.p99)]],
];

/**
 * @param {string} used
 * @param {string} limit
 */
const ratio = (used, limit) => html("span", {}, used, html("span", { class: "quiet" }, ` / ${limit}`));
const unknown = () => html("span", { class: "quiet" }, count(null));
/** @type {(pool: Pool, rate?: number | null) => HTMLElement} */
const badRate = (pool, rate) => (pool.kind === "external" ? unknown() : html("span", { class: rate ? "bad" : "quiet" }, count(rate ?? 0)));

/** @param {Pool[]} pools */
function totals(pools) {
  /** @param {(pool: Pool) => number | null | undefined} value */
  const sum = (value) => pools.reduce((total, pool) => total + (value(pool) ?? 0), 0);
  const troubled = sum((pool) => Number(pool.health.level === "trouble"));
  const rejected = sum((pool) => pool.recent?.rejected_rate);
  const waiting = sum((pool) => pool.stats.waiting);
  return [
    tile("Pools in trouble", count(troubled), `of ${count(pools.length)}`, troubled > 0),
    tile("Active threads", count(sum((pool) => pool.stats.active)), `of ${count(sum((pool) => pool.stats.threads))} started`),
    tile("Queued", count(sum((pool) => pool.stats.queued)), "in all"),
    tile("Waiting", count(waiting), "for room", waiting > 0),
    tile("Completed", count(sum((pool) => pool.recent?.completed_rate)), "a second"),
    tile("Rejected", count(rejected), "a second", rejected > 0),
  ];
}

/**
 * @param {string} [under] On the console, the application's path, with a slash at its end.
 * @returns {View<{ warnings?: string[] }>}
 */
export function overview(under = "") {
  /** @type {Pool[]} */
  let pools = [];
  const order = remembered("order", { column: 1 });
  const tiles = html("div", { class: "tiles" });
  const heading = html("div", { class: "heading" }, html(under ? "h2" : "h1", {}, "Pools"));

  /** @param {Pool[]} shown */
  function draw(shown) {
    const headings = COLUMNS.map(([title], index) => {
      const direction = index === order.column && (index === 0 ? "ascending" : "descending");
      return html("th", { scope: "col", "aria-sort": direction }, button(title, () => sortBy(index)));
    });
    const rows = shown.map((pool) =>
      html("tr", { "data-key": pool.name, class: pool.health.level }, ...COLUMNS.map(([title, , cell]) => html("td", { "data-label": title }, ...cell(pool, under)))),
    );
    return html("table", { class: "pools" }, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows));
  }

  /** @param {number} column */
  function sortBy(column) {
    order.column = column;
    const rank = COLUMNS[column][1];
    // The sort is stable, and the server sends them in order of name.
    list.update(pools.toSorted((a, b) => rank(b) - rank(a)), "There are no pools yet.");
  }

  const list = listing({ noun: "pool", page: 50, text: (it) => it.name, draw, heading });
  const warnings = listing({ noun: "warning", page: 10, text: String, draw: (texts) => html("div", { class: "callouts" }, ...texts.map((it) => callout("warning", it))) });
  return {
    title: "Pools",
    element: html("div", { class: "stack" }, heading, tiles, html("section", { class: "card flush" }, list.element), warnings.element),
    async refresh(status) {
      ({ pools } = await request("GET", `${under}pools`));
      sortBy(order.column);
      show(tiles, ...totals(pools));
      warnings.update(status.warnings ?? []);
    },
  };
}
