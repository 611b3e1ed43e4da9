// One pool across the fleet: its charts, its instances, and the form that changes it on all of them.

import { poolPath, request } from "./api.js";
import { changeOptions, describePlan, names, restage } from "./change.js";
import { meter } from "./chart.js";
import { button, callout, card, html, kindTag, note, pill, select, show, table } from "./dom.js";
import { editor, jumpTo } from "./editor.js";
import { charts, fixedSizeNote, tasksCard, totals } from "./figures.js";
import { amountOf, count, duration, healthText, some, spelled } from "./format.js";
import { appPath, instanceLink } from "./forms.js";
import { changeList } from "./history.js";
import { listing } from "./listing.js";
import { rememberedControl } from "./memory.js";
import { refresh } from "./shell.js";

const TEXT_ONLY = "This form would lose the document's profiles or placeholders. Edit the document as text, or override one instance.";
/** @type {[number, string][]} */
const SPANS = [[900, "15 minutes"], [3600, "hour"], [6 * 3600, "6 hours"], [86_400, "day"], [7 * 86_400, "week"], [30 * 86_400, "30 days"]];

/**
 * Pools on instances, with whatever makes one an outlier marked.
 * @param {string} heading
 * @param {Member[]} members
 * @param {(name: string) => Node} link
 */
function memberTable(heading, members, link) {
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
  const headings = [heading, "Health", "In use", "Queued", "Waiting", "Done/s", "Failed/s", "Rejected/s", "Wait p95", "Run p95"];
  const warnings = members.flatMap(({ name, warnings }) => warnings.map((text) => callout("warning", `${name}: ${text}`)));
  return html("div", { class: "members callouts" }, table(headings, rows, members.map((it) => it.name)), ...warnings);
}

/**
 * @param {string} heading
 * @param {(name: string) => Node} link
 */
export const memberList = (heading, link) =>
  listing({ noun: heading.toLowerCase(), page: 12, text: (/** @type {Member} */ it) => `${it.name} ${healthText(it.health)}`, draw: (members) => memberTable(heading, members, link) });

/**
 * @param {string} app
 * @param {string} name
 */
function budgetCard(app, name) {
  /** @type {(value: number | null) => string} */
  let amount = count;
  /** @param {Member & ConsoleApi.InstanceShare} member */
  const row = ({ name: instance, stats, share, holding, demand }) => [
    instanceLink(app, instance, name),
    html("span", {}, amount(share), holding > share && html("span", { class: "quiet" }, ` (may still hold ${amount(holding)})`)),
    amount(demand),
    amount(stats.in_use),
  ];
  const shares = listing({
    noun: "share",
    page: 12,
    text: (/** @type {Parameters<typeof row>[0]} */ it) => it.name,
    draw: (members) => table(["Instance", "Share", "Demand", "In use"], members.map(row), members.map((it) => it.name)),
  });
  const about = html("div", { class: "callouts" });
  const element = html("div", { class: "callouts" }, card("Budget", html("div", { class: "callouts budget" }, about, shares.element)));
  return {
    element,
    /** @param {FleetPool} pool */
    update(pool) {
      const { budget } = pool;
      [element.hidden, amount] = [!budget, amountOf(pool)];
      if (!budget) return;
      const without = (pool.fleet?.instances ?? 0) - budget.instances;
      const sentences = [
        `Of the fleet's budget of ${amount(budget.size)}, ${amount(budget.reserved)} is shared out, for a demand of ${amount(budget.demand)}.`,
        budget.kept > 0 && `That includes ${amount(budget.kept)} kept for instances that have gone quiet.`,
        without > 0 && `It does not bound ${some(without, "instance")} without fleet_max_size.`,
      ];
      show(about, note(sentences.filter(Boolean).join(" ")), ...budget.warnings.map((it) => callout("warning", it)));
      const members = pool.instances.flatMap((it) => (it.budget ? [{ ...it, ...it.budget }] : []));
      shares.update(members.toSorted((a, b) => b.demand - a.demand), "", budget.instances);
    },
  };
}

/**
 * Says why the pool's latest change is not in force, if it was rolled back or is held.
 * @param {PoolChange | undefined} change
 * @param {AppContext} context
 */
function setback(change, context) {
  if (change?.state !== "rolled_back" && change?.state !== "held") return false;
  const isHeld = change.state === "held";
  const text = html("p", {}, html("b", {}, `Version ${change.number} ${isHeld ? "is held" : "is not in force"}. `), !isHeld && !change.outcome?.startsWith("Rolled back") && "It was rolled back. ", change.outcome);
  const mayRestage = !isHeld && context.mayChange && !context.rollout;
  const again = mayRestage && button("Stage again", () => restage(context, change.number));
  return html("div", { class: `callout setback ${isHeld ? "warning" : "red"}`, "data-key": change.number }, text, again);
}

/**
 * The form has the document's values as they are written, so that an edit starts from those. It has
 * what the instances run if they all refuse the document, or if the form cannot change it.
 * @param {FleetPool} pool
 * @param {AppContext} context
 * @returns {Description}
 */
function describe(pool, context) {
  const described = { ...pool, expressions: {}, expires: {}, yielding: null, warnings: [] };
  if (pool.refusals?.instances.count === pool.fleet?.instances) {
    const refused = Object.entries(pool.written).filter(([key, text]) => !/\$\{|cpus/.test(text) && spelled(key, text) !== spelled(key, pool.settings[key]));
    return { ...described, layers: { ...pool.layers, ...Object.fromEntries(refused.map(([key]) => [key, "refused"])) } };
  }
  return context.is_text_only ? described : { ...described, settings: { ...pool.settings, ...pool.expressions, ...pool.written } };
}

/** @param {FleetPool} pool */
function disagreement({ refusals, settings_differ }) {
  if (!refusals) return settings_differ && note("Not every instance has these values now.");
  const { instances, error } = refusals;
  return callout("trouble", `The document is not in force on ${names(instances)}: ${instances.count > 1 ? "they refuse" : "it refuses"} it. ${error}`);
}

/**
 * @param {string} app
 * @param {string} name
 * @returns {View<AppContext>}
 */
export function fleetPoolView(app, name) {
  const [path, plots, options] = [`${appPath(app)}/${poolPath(name)}`, charts(), changeOptions()];
  const [health, tiles, differ, notice] = ["actions", "tiles", "access", "access"].map((kind) => html("div", { class: kind }));
  const tasks = tasksCard({ threads: ["Longest-running tasks", "Instance"], limit: ["Longest holders", "Instance"] });
  const [instances, budget, history] = [memberList("Instance", (it) => instanceLink(app, it, name)), budgetCard(app, name), changeList(10, false)];
  const span = rememberedControl("How far back", select(SPANS.map(([seconds, text]) => [`${seconds}s`, `The last ${text}`])));
  span.addEventListener("input", refresh);

  /** @type {EditorTarget<Plan>} */
  const target = {
    options: options.element,
    send: (query, values) => request("PATCH", path, { ...query, ...options.query() }, values),
    describe: describePlan,
    applied(plan, before) {
      options.applied(plan);
      const values = Object.fromEntries(plan.changes.filter((it) => it.pool === name && it.key in before.settings).map((it) => [it.key, it.new]));
      if (plan.state === "released") return { ...before, version: plan.version, settings: { ...before.settings, ...values } };
    },
  };
  const form = editor(name, target);

  const [settings, older] = [card("Settings of each instance", differ, form.element), html("div")];
  const heading = html("div", { class: "heading" }, html("div", { class: "heading start" }, html("h2", { class: "name large" }, name), health, jumpTo(settings)), span);
  const layout = html(
    "div",
    { class: "detail" },
    html("div", { class: "charts" }, html("div", { class: "callouts" }, card("Instances", instances.element)), budget.element, plots.element),
    html("div", { class: "stack side" }, settings, card("History", history.element, older)),
    html("div", { class: "stack rest" }, tiles, tasks.element),
  );

  return {
    title: name,
    element: html("div", { class: "stack" }, heading, notice, layout),
    async refresh(context) {
      /** @type {[FleetPool, { samples: Sample[] }, { workers: PoolWorker[] }, { changes: PoolChange[], more: boolean }]} */
      const [pool, { samples }, { workers }, { changes, more }] = await Promise.all([
        request("GET", path),
        request("GET", `${path}/samples`, { within: span.value }),
        request("GET", `${path}/workers`),
        request("GET", `${appPath(app)}/changes`, { pool: name }),
      ]);
      const made = changes.filter((it) => !["proposed", "rejected"].includes(it.state));
      const own = made.map((it) => ({ ...it, changes: it.changes.map((change) => ({ ...change, pool: null })) }));
      [...span.options].forEach((it, index) => (it.hidden = index > 0 && SPANS[index - 1][0] >= context.retention_seconds));
      plots.update(pool, samples, made);
      const obstacle = context.rollout ? `Version ${context.rollout.version} is being rolled out. Promote it or roll it back first.` : context.is_text_only && TEXT_ONLY;
      form.update(describe(pool, context), { ...context, obstacle, basis: options.update(context) });
      show(notice, setback(made.at(-1), context));
      show(differ, fixedSizeNote(pool), disagreement(pool));
      show(health, kindTag(pool), pill(pool.health.level, healthText(pool.health)));
      instances.update(pool.instances, "No instance reports this pool.", pool.fleet?.instances);
      budget.update(pool);
      show(tiles, ...totals(pool));
      const none = `${pool.kind === "limit" ? "No permit was held" : "No task was running"} at the last reports.`;
      tasks.update(workers, pool, workers.length > 0 ? "Each instance reports its three longest." : none);
      history.update(own, `No ${more ? "recent " : ""}version has changed this pool.`);
      show(older, more && html("a", { href: `#/${appPath(app)}/versions` }, "Older changes are under Versions"));
    },
  };
}
