// One pool across the fleet: its charts, its instances, and the form that changes it on all of them.

import { poolPath, request } from "./api.js";
import { bringBack, changeOptions, describePlan } from "./change.js";
import { meter } from "./chart.js";
import { card, html, kindTag, note, pill, show, table } from "./dom.js";
import { editor } from "./editor.js";
import { charts, fixedSizeNote, taskTable, tasksCard, totals } from "./figures.js";
import { amountOf, count, duration, healthText } from "./format.js";
import { appPath, button, instanceLink, select, some, withActions } from "./forms.js";
import { changeList } from "./history.js";
import { refresh } from "./shell.js";

const INSTANCES_SHOWN = 12;
const SHARES_SHOWN = 50;
/** @type {[number, string][]} */
const SPANS = [[900, "15 minutes"], [3600, "hour"], [6 * 3600, "6 hours"], [86_400, "day"], [7 * 86_400, "week"], [30 * 86_400, "30 days"]];

/**
 * Pools on instances, with whatever makes one an outlier marked.
 * @param {string} heading
 * @param {Member[]} members
 * @param {(name: string) => Node} link
 */
export function memberTable(heading, members, link) {
  const rows = members.map((member) => {
    const { name, kind, health, stats, settings, recent, budget, outlier = [] } = member;
    const [amount, size] = [amountOf(member), kind === "external" || budget ? stats.limit : settings.max_size];
    /** @type {(measure: string, text: string) => Node} */
    const value = (measure, text) => html("span", outlier.includes(measure) ? { class: "outlier", title: "Far above the median instance" } : {}, text);
    return [
      html("div", {}, link(name), heading === "Pool" && kindTag(member), outlier.length > 0 && html("span", { class: "tag override" }, "outlier")),
      pill(health.level, healthText(health)),
      stats.in_use === null ? count(null) : html("div", {}, `${amount(stats.in_use)} / ${amount(size)}`, meter(stats.in_use / (size ?? 0) || 0)),
      value("queued", count(stats.queued)),
      value("waiting", kind === "threads" ? count(stats.waiting) : "–"),
      count(recent.completed_rate),
      value("failed", count(recent.failed_rate ?? null)),
      value("rejected", count(recent.rejected_rate)),
      value("wait", duration(recent?.wait_seconds?.p95)),
      value("run", duration(recent?.run_seconds?.p95)),
    ];
  });
  return html("div", { class: "members" }, table([heading, "Health", "In use", "Queued", "Waiting", "Done/s", "Failed/s", "Rejected/s", "Wait p95", "Run p95"], rows));
}

/** @param {Member} member */
export const warningsOf = ({ name, warnings }) => warnings.map((text) => html("p", { class: "callout warning" }, `${name}: ${text}`));

/**
 * @param {string} app
 * @param {FleetPool} pool
 */
function budgetCard(app, pool) {
  const [{ budget }, amount] = [pool, amountOf(pool)];
  if (!budget) return false;
  const without = (pool.fleet?.instances ?? 0) - budget.instances;
  const sentences = [
    `Of the fleet's budget of ${amount(budget.size)}, ${amount(budget.reserved)} is shared out, for a demand of ${amount(budget.demand)}.`,
    budget.kept > 0 && `That includes ${amount(budget.kept)} kept for instances that have gone quiet.`,
    without > 0 && `It does not bound ${some(without, "instance")} without fleet_max_size.`,
  ];
  const members = pool.instances.flatMap(({ name, stats, budget }) => (budget ? [{ name, stats, ...budget }] : []));
  const rows = members.toSorted((a, b) => b.demand - a.demand).slice(0, SHARES_SHOWN).map(({ name, stats, share, holding, demand }) => [
    instanceLink(app, name, pool.name),
    html("span", {}, amount(share), holding > share && html("span", { class: "quiet" }, ` (may still hold ${amount(holding)})`)),
    amount(demand),
    amount(stats.in_use),
  ]);
  const content = html(
    "div",
    { class: "callouts budget" },
    html("p", { class: "quiet" }, sentences.filter(Boolean).join(" ")),
    ...budget.warnings.map((it) => html("p", { class: "callout warning" }, it)),
    table(["Instance", "Share", "Demand", "In use"], rows),
    budget.instances > rows.length && note(`These are ${rows.length} of ${count(budget.instances)} instances.`),
  );
  return card("Budget", content);
}

/**
 * Says why the pool's latest change is not in force, if it was rolled back or is held.
 * @param {PoolChange | undefined} change
 * @param {AppContext} context
 */
function setback(change, context) {
  if (change?.state !== "rolled_back" && change?.state !== "held") return false;
  const isHeld = change.state === "held";
  const text = html("p", {}, html("b", {}, `Version ${change.number} ${isHeld ? "is held" : "was rolled back"}. `), change.outcome);
  const mayRestage = !isHeld && context.mayChange && !context.rollout;
  return html("div", { class: `callout setback ${isHeld ? "warning" : "red"}` }, text, mayRestage && button("Stage again", "restage", change.number));
}

/**
 * @param {string} app
 * @param {string} name
 * @returns {View<AppContext>}
 */
export function fleetPoolView(app, name) {
  const [path, plots, options] = [`${appPath(app)}/${poolPath(name)}`, charts(), changeOptions()];
  const [health, tiles, history, instances, differ] = ["actions", "tiles", "", "", "access"].map((kind) => html("div", { class: kind }));
  const tasks = tasksCard({ threads: "Longest-running tasks", limit: "Longest holders" });
  const span = select(SPANS.map(([seconds, text]) => [`${seconds}s`, `The last ${text}`]));
  span.ariaLabel = "How far back";
  span.addEventListener("input", refresh);
  /** @type {Description} */
  let described;

  /** @type {EditorTarget<Amended & Plan>} */
  const target = {
    options: options.element,
    async send(query, values) {
      /** @type {Plan} */
      const plan = await request("PATCH", path, { ...query, ...options.query(), version: query.version ?? described.version }, values);
      const isShown = query.dry_run || plan.state === "released";
      return { ...described, ...plan, settings: { ...described.settings, ...(isShown && values) } };
    },
    describe: describePlan,
    applied: options.applied,
  };
  const form = editor(target);

  const shares = html("div", { class: "callouts" });
  const notice = withActions(html("div", { class: "access" }), { restage: (number) => bringBack(app, number, "restage") });
  const heading = html("div", { class: "heading" }, html("div", { class: "heading start" }, html("h2", { class: "name large" }, name), health), span);
  const layout = html(
    "div",
    { class: "detail" },
    html("div", { class: "charts" }, html("div", { class: "callouts" }, card("Instances", instances)), shares, plots.element),
    html("div", { class: "stack side" }, card("Settings of each instance", differ, form.element), card("History", history)),
    html("div", { class: "stack rest" }, tiles, tasks.element),
  );

  return {
    title: name,
    element: html("div", { class: "stack" }, heading, notice, layout),
    async refresh(context) {
      /** @type {[FleetPool, { samples: Sample[] }, { workers: PoolWorker[] }, { changes: PoolChange[] }]} */
      const [pool, { samples }, { workers }, { changes }] = await Promise.all([
        request("GET", path),
        request("GET", `${path}/samples`, { within: span.value }),
        request("GET", `${path}/workers`),
        request("GET", `${appPath(app)}/changes`, { pool: name }),
      ]);
      const made = changes.filter((it) => !["proposed", "rejected"].includes(it.state));
      const own = made.map((it) => ({ ...it, changes: it.changes.map((change) => ({ ...change, pool: null })) }));
      [...span.options].forEach((it, index) => (it.hidden = index > 0 && SPANS[index - 1][0] >= context.retention_seconds));
      plots.update(pool, samples, made);
      described = { ...pool, settings: { ...pool.settings, ...pool.expressions, ...pool.written }, expressions: {}, expires: {}, yielding: null, warnings: [] };
      form.update(described, context);
      show(notice, setback(made.at(-1), context));
      show(differ, fixedSizeNote(pool), pool.settings_differ && note("Not every instance has these values now."));
      show(health, kindTag(pool), pill(pool.health.level, healthText(pool.health)));
      const [all, shown] = [pool.fleet?.instances ?? 0, pool.instances.slice(0, INSTANCES_SHOWN)];
      show(
        instances,
        all > 0 ? memberTable("Instance", shown, (it) => instanceLink(app, it, name)) : note("No instance reports this pool."),
        ...shown.flatMap(warningsOf),
        all > shown.length && note(`These are the ${shown.length} worst off of ${count(all)}.`),
      );
      show(shares, budgetCard(app, pool));
      show(tiles, ...totals(pool));
      tasks.update(pool.kind);
      show(tasks.content, taskTable(workers, "Instance", pool) || note(`${pool.kind === "limit" ? "No permit was held" : "No task was running"} at the last reports.`));
      show(history, own.length > 0 ? changeList(own, { most: 10 }) : note("No version has changed this pool."));
    },
  };
}
