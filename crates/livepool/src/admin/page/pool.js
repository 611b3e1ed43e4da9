// One pool, limit or external pool: its charts, its settings, its running tasks and its history.

import { explain, poolPath, request } from "./api.js";
import { alertCallout } from "./alerts.js";
import { confirmChange } from "./dialogs.js";
import { card, html, kindTag, note, pill, show, table } from "./dom.js";
import { editor, expirySelect } from "./editor.js";
import { TASKS_SHOWN, charts, fixedSizeNote, taskTable, tasksCard, totals } from "./figures.js";
import { amountOf, count, healthText } from "./format.js";
import { changeList, differences } from "./history.js";
import { announce, refresh } from "./shell.js";

const SAMPLES_KEPT = 300;
const SAMPLES_A_REFRESH = 8;

/**
 * @param {PoolWorker[]} workers
 * @param {Pool} pool
 */
function runningTasks(workers, pool) {
  const busy = workers.filter((it) => it.task).length;
  const shown = busy > TASKS_SHOWN ? ` These are the ${TASKS_SHOWN} oldest.` : "";
  if (pool.kind === "limit") return [note(`${count(busy)} ${busy === 1 ? "permit is" : "permits are"} held.${shown}`), taskTable(workers, null, pool)];
  return [note(`${count(busy)} of ${count(workers.length)} threads have a task.${shown}`), taskTable(workers, "Thread", pool)];
}

/** @param {Pool} pool */
function busiestGroups(pool) {
  const columns = pool.kind === "limit" ? 3 : 4;
  const rows = pool.groups.map((it) => [html("span", { class: "name" }, it.name), amountOf(pool)(it.in_use), count(it.queued), count(it.waiting)].slice(0, columns));
  return rows.length > 0 && card("Busiest groups", table(["Group", "In use", "Queued", "Waiting for room"].slice(0, columns), rows));
}

/**
 * @param {Advice[]} advice
 * @param {Pool} pool
 * @param {((index: number) => void) | null} use
 */
function adviceList(advice, { sizing }, use) {
  const items = advice.map(({ text, settings }, index) =>
    html("li", {}, html("div", {}, text), use && Object.keys(settings).length > 0 && html("button", { type: "button", click: () => use(index) }, "Use")),
  );
  const move = sizing?.last_move && html("li", { class: "quiet" }, `Automatic limit ${sizing.last_move.text}`);
  return html("ol", { class: "entries advice" }, ...items, move);
}

/**
 * @param {string} name
 * @param {() => void} signIn
 * @returns {View}
 */
export function poolView(name, signIn) {
  const path = poolPath(name);
  const [health, callouts, tiles, history, advice] = ["actions", "callouts", "tiles", "", ""].map((kind) => html("div", { class: kind }));
  const groups = html("div", { class: "groups" });
  const [plots, tasks] = [charts(), tasksCard({ threads: "Running tasks", limit: "Holders" })];
  const [expiry, access] = [expirySelect(true), html("div", { class: "access" })];
  const form = editor({
    options: expiry,
    send: (query, values) => request("PATCH", path, { ...query, for: expiry.value || undefined }, values),
    describe: ({ changes }) => [changes.length > 0 ? differences(changes) : "No value would change."],
    applied() {
      expiry.value = "";
      announce("The change is applied.");
    },
  });
  /** @type {Sample[]} */
  let samples = [];
  /** @type {Advice[]} */
  let offered = [];

  async function loadSamples() {
    const last = samples.at(-1)?.time;
    /** @type {Sample[]} */
    const latest = last ? (await request("GET", `${path}/samples`, { last: SAMPLES_A_REFRESH })).samples : [];
    const overlap = latest.findIndex((sample) => sample.time === last);
    if (overlap >= 0) samples = [...samples, ...latest.slice(overlap + 1)].slice(-SAMPLES_KEPT);
    else ({ samples } = await request("GET", `${path}/samples`));
  }

  async function undo() {
    try {
      /** @type {Amended} */
      const preview = await request("POST", `${path}/undo`, { dry_run: true });
      if (!(await confirmChange("Undo this change?", "Undo", preview.changes))) return;
      await request("POST", `${path}/undo`, { version: preview.version });
      announce("The change is undone.");
    } catch (error) {
      announce(explain(error, true));
    }
    // The button that had the focus is about to go.
    history.tabIndex = -1;
    history.focus();
    refresh();
  }

  const back = html("a", { href: "#/", class: "quiet" }, "Pools /");
  const heading = html("div", { class: "heading start" }, back, html("h1", { class: "name" }, name), health);
  const layout = html(
    "div",
    { class: "detail" },
    html("div", { class: "charts" }, callouts, plots.element),
    html("div", { class: "stack side" }, card("Settings", access, form.element), card("Advice", advice), card("History", history)),
    html("div", { class: "stack rest" }, tiles, groups, tasks.element),
  );

  return {
    title: name,
    element: html("div", { class: "stack" }, heading, layout),
    async refresh(status) {
      /** @type {[Pool, { workers: PoolWorker[] }, Changes, { pools: { advice: Advice[] }[] }, void]} */
      const [pool, { workers }, { changes, undoable }, advised] = await Promise.all([
        request("GET", path),
        request("GET", `${path}/workers`),
        request("GET", "changes", { pool: name }),
        request("GET", "advice", { pool: name }),
        loadSamples(),
      ]);
      /** @type {Alert[]} */
      const firing = pool.firing.length > 0 ? (await request("GET", "alerts")).firing : [];
      plots.update(pool, samples, changes);
      form.update(pool, { time: status.time, mayChange: status.access === "change" });
      show(
        access,
        fixedSizeNote(pool),
        status.access === "read_only" && note(status.actor == null ? "Read-only: the service has no token for changes, or yours only reads." : "Read-only: you are signed in as a viewer."),
        status.access === "needs_token" && html("button", { type: "button", click: signIn }, "Sign in to make changes"),
      );
      show(health, kindTag(pool), pill(pool.health.level, healthText(pool.health)));
      show(callouts, ...firing.filter((alert) => alert.pool === name).map((alert) => alertCallout(alert, false)));
      offered = advised.pools[0]?.advice ?? [];
      show(advice, adviceList(offered, pool, status.access === "change" ? (index) => form.propose(offered[index].settings) : null));
      show(tiles, ...totals(pool));
      groups.hidden = pool.groups.length === 0;
      show(groups, busiestGroups(pool));
      tasks.update(pool.kind);
      show(tasks.content, ...runningTasks(workers, pool));
      show(history, changeList(changes, { most: 20, undoable: status.access === "change" ? undoable : null, undo }));
    },
  };
}
