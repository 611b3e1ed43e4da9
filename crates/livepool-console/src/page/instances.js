// An application's instances, and one of them with its override.

import { poolPath, request } from "./api.js";
import { announceOutcome, describePlan, reasonInput } from "./change.js";
import { card, html, note, pill, poolLink, show, table } from "./dom.js";
import { editor, expirySelect } from "./editor.js";
import { charts, taskTable } from "./figures.js";
import { memberTable, warningsOf } from "./fleet-pool.js";
import { clock, count, duration, spelled } from "./format.js";
import { appPath, button, input, instanceLink, select, some, withActions } from "./forms.js";
import { announce, refresh } from "./shell.js";

const PAGE = 100;
/** @type {Record<Instance["standing"], [string, string]>} */
const STANDINGS = { current: ["ok", "up to date"], lagging: ["warning", "lagging"], silent: ["trouble", "silent"], reports_only: ["idle", "reports only"] };

/** @param {Instance} instance */
function version({ standing, version, expected }) {
  if (standing === "reports_only") return "–";
  return `${version ?? "unknown"}${expected && expected !== version ? `, should be ${expected}` : ""}`;
}

/** @param {Instance} instance */
const marks = (instance) => [
  pill(...STANDINGS[instance.standing]),
  instance.troubled > 0 && instance.standing !== "silent" && pill("trouble", `${some(instance.troubled, "pool")} in trouble`),
  instance.is_first && pill("blue", "first in the rollout"),
  instance.override && pill("amber", "overridden"),
];

/**
 * @param {Instance} instance
 * @param {string} now
 */
const lastHeard = ({ seen }, now) => `${duration(Math.max(1, Math.round((Date.parse(now) - Date.parse(seen)) / 1000)))} ago`;

/**
 * The URL by which an instance reaches the console as this browser does.
 * @param {string} app
 */
function joinUrl(app) {
  const [hasTls, base] = [location.protocol === "https:", location.pathname.replace(/\/$/, "")];
  const query = [hasTls && "tls=true", base && `base=${base}`].filter(Boolean).join("&");
  return `console://${location.hostname}:${location.port || (hasTls ? 443 : 80)}/${app}${query && "?"}${query}`;
}

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function instancesView(app) {
  const list = html("div", { class: "card" });
  const filter = input({ type: "search", placeholder: "Filter by name", "aria-label": "Filter instances by name", input: refresh });
  return {
    title: "Instances",
    element: html("div", { class: "stack" }, html("div", { class: "heading" }, html("h2", {}, "Instances"), filter), list),
    async refresh({ time }) {
      /** @type {{ instances: Instance[] }} */
      const { instances } = await request("GET", `${appPath(app)}/instances`);
      const matching = instances.filter((it) => it.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
      const rows = matching.slice(0, PAGE).map((it) => [
        html("div", {}, instanceLink(app, it.name), it.error && html("div", { class: "bad" }, it.error)),
        html("div", { class: "actions" }, ...marks(it)),
        version(it),
        lastHeard(it, time),
      ]);
      show(
        list,
        rows.length > 0 && table(["Instance", "Standing", "Applied version", "Last report"], rows),
        instances.length === 0 && note(`No instance has reported. One joins with Registry::open("${joinUrl(app)}").`),
        matching.length !== rows.length && note(`Showing ${PAGE} of ${count(matching.length)}, those that need a look first.`),
      );
    },
  };
}

/** @param {NonNullable<Instance["override"]>} held */
function overrideCallout({ pools, expires, author, reason, fits }) {
  const values = Object.entries(pools).flatMap(([pool, settings]) => Object.entries(settings).map(([key, value]) => `${pool} ${key} = ${spelled(key, value)}`));
  const misfit = fits ? "" : " It does not fit this version of the document, so it is not in force.";
  return `Overridden by ${author} until ${clock(expires)}${reason && ` (${reason})`}: ${values.join(", ")}.${misfit}`;
}

/**
 * @param {string} app
 * @param {string} name
 * @param {string} [firstPool] The pool to chart, until another is chosen.
 * @returns {View<AppContext>}
 */
export function instanceView(app, name, firstPool) {
  const [path, reason, expiry, chosen] = [`${appPath(app)}/instances/${encodeURIComponent(name)}`, reasonInput(), expirySelect(false), select([])];
  const [about, callouts, pools, tasks] = ["actions", "callouts", "", "tasks"].map((kind) => html("div", { class: kind }));
  chosen.ariaLabel = "Pool";
  chosen.addEventListener("input", refresh);
  /** @type {Description} */
  let described;

  /** @type {EditorTarget<Amended & Plan>} */
  const target = {
    options: html("div", { class: "actions options" }, reason, expiry),
    async send(query, values) {
      const how = { ...query, instance: name, for: expiry.value, reason: reason.value.trim() || undefined };
      /** @type {Plan} */
      const plan = await request("PATCH", `${appPath(app)}/${poolPath(described.name)}`, how, values);
      return { ...described, ...plan, settings: described.settings };
    },
    describe: describePlan,
    applied: announceOutcome,
  };
  let form = editor(target);

  async function end() {
    await request("DELETE", `${path}/override`);
    announce("The override has ended.");
  }

  const [plots, overridden] = [charts(), html("div", { class: "access" })];
  const side = card("Override this instance", overridden, form.element);
  const chooser = html("div", { class: "chooser" }, html("h2", {}, "On this instance"), chosen);
  const past = html("div", { class: "stack" }, chooser, html("div", { class: "charts" }, plots.element));
  const main = html("div", { class: "stack" }, card("Pools", pools), past, card("Longest-running tasks", tasks));
  const heading = html("div", { class: "heading start" }, html("h2", { class: "name large" }, name), about);
  return {
    title: name,
    element: withActions(html("div", { class: "stack" }, heading, callouts, html("div", { class: "with-side" }, main, side)), { end }),
    async refresh(context) {
      /** @type {Instance & { pools: Member[], source: string | null, livepool: string, more_pools: number }} */
      const instance = await request("GET", path);
      const { override, standing } = instance;
      const follows = standing === "reports_only" ? `settings from ${instance.source ?? "code"}` : `version ${version(instance)}`;
      show(about, ...marks(instance), html("span", { class: "quiet" }, `${follows} · reported ${lastHeard(instance, context.time)} · livepool ${instance.livepool}`));
      show(
        callouts,
        instance.error && html("p", { class: "callout trouble" }, `Its last good settings stay in force. ${instance.error}`),
        override && html("div", { class: "callout warning heading" }, overrideCallout(override), context.mayChange && button("End the override", "end")),
      );
      show(
        pools,
        memberTable("Pool", instance.pools, (it) => poolLink(it, `${appPath(app)}/`)),
        ...instance.pools.flatMap(warningsOf),
        instance.more_pools > 0 && note(`It has ${some(instance.more_pools, "more pool")}, which a report has no room for.`),
      );
      const running = instance.pools.flatMap((pool) => (pool.running ?? []).map((task) => ({ thread: pool.name, task })));
      running.sort((a, b) => b.task.running_for_seconds - a.task.running_for_seconds);
      show(tasks, taskTable(running, "Pool") || note("No task was running at its last report."));

      const isFirstShown = chosen.value === "";
      show(chosen, ...instance.pools.map((it) => html("option", { value: it.name }, it.name)));
      if (isFirstShown && instance.pools.some((it) => it.name === firstPool)) chosen.value = firstPool ?? "";
      const pool = instance.pools.find((it) => it.name === chosen.value);
      side.hidden = !pool || !context.mayChange || context.is_behind || standing === "reports_only";
      past.hidden = !pool;
      if (!pool) return;
      show(overridden, note(`The settings of ${pool.name}, which is chosen above the charts.`));
      // What was typed for one pool must not go to another.
      if (described && described.name !== pool.name) form.element.replaceWith((form = editor(target)).element);
      const held = Object.keys(override?.pools[pool.name] ?? {});
      const layers = Object.fromEntries(held.map((key) => [key, "override"]));
      const expires = Object.fromEntries(held.map((key) => [key, override?.expires ?? ""]));
      const byCpus = held.map((key) => [key, String(override?.pools[pool.name][key])]).filter(([, text]) => text.includes("cpus"));
      described = { ...pool, expressions: Object.fromEntries(byCpus), version: context.version, layers, expires, yielding: null, warnings: [] };
      form.update(described, context);
      const { samples } = await request("GET", `${appPath(app)}/${poolPath(pool.name)}/samples`, { instance: name, within: "30m" });
      if (chosen.value === pool.name) plots.update(described, samples, []);
    },
  };
}
