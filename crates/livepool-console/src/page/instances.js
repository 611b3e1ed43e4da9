// An application's instances, and one of them with its override.

import { poolPath, request } from "./api.js";
import { describePlan } from "./change.js";
import { overtaken } from "./dialogs.js";
import { button, callout, card, html, note, pill, poolLink, select, show, table } from "./dom.js";
import { editor, jumpTo } from "./editor.js";
import { charts, fixedSizeNote, tasksCard } from "./figures.js";
import { memberList } from "./fleet-pool.js";
import { clock, duration, some, spelled } from "./format.js";
import { appPath, confirm, instanceLink, reasonInput } from "./forms.js";
import { listing } from "./listing.js";
import { remembered, rememberedControl } from "./memory.js";
import { announce, refresh } from "./shell.js";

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
  const heading = html("div", { class: "heading" }, html("h2", {}, "Instances"));
  let now = "";
  /** @param {Instance} instance */
  const row = (instance) => [
    html("div", {}, instanceLink(app, instance.name), instance.error && html("div", { class: "bad" }, instance.error)),
    html("div", { class: "actions" }, ...marks(instance)),
    version(instance),
    lastHeard(instance, now),
  ];
  const list = listing({
    noun: "instance",
    page: 100,
    text: (/** @type {Instance} */ it) => `${it.name} ${STANDINGS[it.standing][1]} ${it.override ? "overridden" : ""}`,
    draw: (instances) => table(["Instance", "Standing", "Applied version", "Last report"], instances.map(row), instances.map((it) => it.name)),
    heading,
  });
  return {
    title: "Instances",
    element: html("div", { class: "stack" }, heading, html("div", { class: "card" }, list.element)),
    async refresh({ time }) {
      const { instances } = await request("GET", `${appPath(app)}/instances`);
      now = time;
      list.update(instances, `No instance has reported. One joins with Registry::open("${joinUrl(app)}").`);
    },
  };
}

/** @param {ConsoleApi.InstanceOverride} override */
const overrideTable = ({ values }) =>
  table(["Pool", "Value", "Until", "By"], values.map((it) => [it.pool, `${it.key} = ${spelled(it.key, it.value)}`, clock(it.expires), it.author + (it.reason && `: ${it.reason}`)]));

/**
 * Only the instance's own report says whether its override is in force.
 * @param {Instance} instance
 */
function overrideState({ override, standing, error }) {
  if (!override?.fits) return "The override does not fit this version of the document, so it is not in force.";
  if (standing === "silent") return "The instance is silent, so nobody knows whether the override is in force.";
  if (standing === "current") return "The override is in force.";
  return error ? "The override is not in force." : "The instance has yet to report that it has the override.";
}

/**
 * @param {Member} pool
 * @param {Instance} instance
 * @param {number} version
 * @returns {Description}
 */
function describe(pool, { override }, version) {
  const held = override?.values.filter((it) => it.pool === pool.name) ?? [];
  /** @param {(value: ConsoleApi.OverriddenValue) => string} part */
  const each = (part) => Object.fromEntries(held.map((it) => [it.key, part(it)]));
  const settings = { ...pool.settings, ...each((it) => String(it.value)) };
  return { ...pool, settings, version, layers: each(() => "override"), expires: each((it) => it.expires), yielding: null, warnings: [] };
}

/**
 * Why the console would refuse to begin or end an override.
 * @param {AppContext} context
 */
const barred = ({ needs_approval, role, is_behind }) =>
  is_behind ? "The console is behind its instances, and changes none of them." : needs_approval && role !== "administrator" && "Changes here need approval, so only an administrator can override an instance.";

/**
 * @param {string} app
 * @param {string} name
 * @param {string} [firstPool] The pool to chart, until another is chosen.
 * @returns {View<AppContext>}
 */
export function instanceView(app, name, firstPool) {
  const [path, reason, chosen] = [`${appPath(app)}/instances/${encodeURIComponent(name)}`, rememberedControl("Reason", reasonInput()), select([])];
  const [about, callouts, unlisted, overridden, place] = ["actions", "callouts", "", "access", ""].map((kind) => html("div", { class: kind }));
  const [pools, tasks, plots] = [memberList("Pool", (it) => poolLink(it, `${appPath(app)}/`)), tasksCard({ threads: ["Longest-running tasks", "Pool"], limit: ["", null] }), charts()];
  const choice = remembered("pool", { name: firstPool });
  chosen.ariaLabel = "Pool";
  chosen.addEventListener("input", () => {
    choice.name = chosen.value;
    refresh();
  });
  /** What was typed for one pool must not go to another, so each has its own form. @type {Map<string, ReturnType<typeof formOf>>} */
  const forms = new Map();

  /** @param {string} pool */
  function formOf(pool) {
    const options = html("div", { class: "contents" });
    /** @type {EditorTarget<Plan>} */
    const target = {
      options,
      expiry: "required",
      send: (query, values) => request("PATCH", `${appPath(app)}/${poolPath(pool)}`, { ...query, instance: name, reason: reason.value.trim() || undefined }, values),
      describe: describePlan,
      applied({ changes }) {
        reason.value = "";
        reason.dispatchEvent(new Event("input"));
        announce(changes.length === 0 ? "Nothing has changed." : `The override is ${changes.some((it) => it.expires) ? "saved" : "removed"}.`);
      },
    };
    return { ...editor(pool, target), options };
  }

  /** @param {ConsoleApi.InstanceOverride} override */
  const end = (override) =>
    confirm(`End the override of ${name}?`, [overrideTable(override), note("The instance goes back to the document's values.")], "End it", async (reason) => {
      if (JSON.stringify((await request("GET", path)).override?.values) !== JSON.stringify(override.values)) throw overtaken();
      await request("DELETE", `${path}/override`, { reason });
      announce("The override is removed.");
    });

  const side = card("Override this instance", overridden, place);
  const chooser = html("div", { class: "chooser" }, html("h2", {}, "On this instance"), chosen);
  const past = html("div", { class: "stack" }, chooser, html("div", { class: "charts" }, plots.element));
  const latest = card("Pools", pools.element, unlisted);
  const jump = jumpTo(side);
  const heading = html("div", { class: "heading start" }, html("h2", { class: "name large" }, name), about, jump);
  return {
    title: name,
    element: html("div", { class: "stack" }, heading, callouts, html("div", { class: "with-side" }, html("div", { class: "stack" }, latest, past, tasks.element), side)),
    async refresh(context) {
      /** @type {Instance & { pools: Member[], source: string | null, livepool: string, more_pools: number }} */
      const instance = await request("GET", path);
      const [{ override, standing }, obstacle, ago] = [instance, barred(context), lastHeard(instance, context.time)];
      const follows = standing === "reports_only" ? `settings from ${instance.source ?? "code"}` : `version ${version(instance)}`;
      show(about, ...marks(instance), html("span", { class: "quiet" }, `${follows} · reported ${ago} · livepool ${instance.livepool}`));
      const mayEnd = context.mayChange && !obstacle;
      show(
        callouts,
        standing === "silent" && callout("trouble", `The instance has stopped reporting. Every figure here is from ${ago}.`),
        instance.error && callout("trouble", `Its last good settings stay in force. ${instance.error}`),
        override && callout("warning override", html("div", { class: "heading" }, overrideState(instance), mayEnd && button("End the override", () => end(override))), overrideTable(override)),
      );
      [latest, tasks.element].forEach((it) => it.classList.toggle("stale", standing === "silent"));
      pools.update(instance.pools, "It has no pools.");
      show(unlisted, instance.more_pools > 0 && note(`It has ${some(instance.more_pools, "more pool")}, which a report has no room for.`));
      const running = instance.pools.flatMap((pool) => (pool.running ?? []).map((task) => ({ thread: pool.name, task })));
      running.sort((a, b) => b.task.running_for_seconds - a.task.running_for_seconds);
      tasks.update(running, null, running.length > 0 ? "It reports the three longest of each pool." : "No task was running at its last report.");

      const pool = instance.pools.find((it) => it.name === choice.name) ?? instance.pools.at(0);
      show(chosen, ...instance.pools.map((it) => html("option", { value: it.name }, it.name)));
      jump.hidden = side.hidden = !pool || !context.mayChange || standing === "reports_only";
      past.hidden = !pool;
      if (!pool) return;
      if (chosen.value !== pool.name) chosen.value = pool.name;
      show(overridden, note(`These are the settings of ${pool.name}. To change another pool, choose it under "On this instance".`), fixedSizeNote(pool));
      const form = forms.get(pool.name) ?? formOf(pool.name);
      forms.set(pool.name, form);
      if (!form.element.parentNode) {
        form.options.append(reason);
        place.replaceChildren(form.element);
      }
      const described = describe(pool, instance, context.version);
      form.update(described, { ...context, obstacle: obstacle || (context.version === 0 && "The application has no document to override yet."), basis: standing === "silent" });
      const { samples } = await request("GET", `${appPath(app)}/${poolPath(pool.name)}/samples`, { instance: name, within: "30m" });
      if (chosen.value === pool.name) plots.update({ ...described, settings: pool.settings }, samples, []);
    },
  };
}
