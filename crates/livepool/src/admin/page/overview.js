// Every pool, the one in trouble first.

import { request } from "./api.js";
import { meter, sparkline } from "./chart.js";
import { html, kindTag, note, pill, poolLink, show, tile } from "./dom.js";
import { amountOf, count, duration, healthText } from "./format.js";

const PAGE = 50;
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
    tile("Queued", count(sum((pool) => pool.stats.queued)), "tasks"),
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
  let sortedBy = 1;
  let limit = PAGE;
  /** @type {Map<string, HTMLTableRowElement>} A pool keeps its row, and so its link's focus. */
  let rows = new Map();

  const tiles = html("div", { class: "tiles" });
  const warnings = html("div", { class: "callouts" });
  const filter = html("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter pools by name", input: draw });
  const headings = COLUMNS.map(([title], index) => {
    const sort = () => {
      sortedBy = index;
      draw();
    };
    return html("th", { scope: "col" }, html("button", { type: "button", click: sort }, title));
  });
  const body = html("tbody");
  const footer = html("div", { class: "footer" });
  const list = html("table", { class: "pools" }, html("thead", {}, html("tr", {}, ...headings)), body);
  const heading = html("div", { class: "heading" }, html(under ? "h2" : "h1", {}, "Pools"), filter);

  function draw() {
    const [wanted, rank] = [filter.value.trim().toLowerCase(), COLUMNS[sortedBy][1]];
    // The sort is stable, and the server sends them in order of name.
    const matching = pools.filter((pool) => pool.name.toLowerCase().includes(wanted)).sort((a, b) => rank(b) - rank(a));
    const focused = document.activeElement;
    rows = new Map(matching.slice(0, limit).map((pool, index) => {
      const row = rows.get(pool.name) ?? html("tr");
      row.className = pool.health.level;
      show(row, ...COLUMNS.map(([title, , cell]) => html("td", { "data-label": title }, ...cell(pool, under))));
      if (body.children[index] !== row) body.insertBefore(row, body.children[index] ?? null);
      return [pool.name, row];
    }));
    while (body.children.length > rows.size) body.lastChild?.remove();
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });

    headings.forEach((it, index) => (it.ariaSort = index !== sortedBy ? null : index === 0 ? "ascending" : "descending"));
    const more = () => {
      limit += 4 * PAGE;
      draw();
    };
    show(
      footer,
      matching.length === 0 && note(pools.length === 0 ? "There are no pools yet." : "No pool has that in its name."),
      matching.length > limit && note(`Showing ${limit} of ${count(matching.length)} pools.`),
      matching.length > limit && html("button", { type: "button", click: more }, "Show more"),
    );
    show(tiles, ...totals(pools));
  }

  return {
    title: "Pools",
    element: html("div", { class: "stack" }, heading, tiles, html("section", { class: "card flush" }, list, footer), warnings),
    async refresh(status) {
      ({ pools } = await request("GET", `${under}pools`));
      draw();
      show(warnings, ...(status.warnings ?? []).slice(0, PAGE).map((text) => html("p", { class: "callout warning" }, text)));
    },
  };
}
