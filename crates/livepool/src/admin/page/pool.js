// One pool: its charts, its settings, its running tasks and its history.

import { explain, poolPath, request } from "./api.js";
import { alertCallout } from "./alerts.js";
import { lineChart } from "./chart.js";
import { confirmChange } from "./dialogs.js";
import { card, html, note, pill, show, table, tile } from "./dom.js";
import { editor, expirySelect } from "./editor.js";
import { count, duration, healthText, percent, shortClock } from "./format.js";
import { changeList, differences } from "./history.js";
import { announce, refresh } from "./shell.js";

const SAMPLES_KEPT = 300;
const SAMPLES_A_REFRESH = 8;
const TASKS_SHOWN = 8;

/** @typedef {import("./chart.js").Series<Sample>} Series */

export function charts() {
  /** @type {(title: string, format: (value: number) => string, step: number, series: Series[]) => ReturnType<typeof lineChart<Sample>>} */
  const chart = (title, format, step, series) => lineChart(title, series, format, step);
  /** @type {(latency: (sample: Sample) => Latency | null) => Series[]} */
  const percentiles = (latency) => [
    { name: "p50", colour: "blue", shape: "line", value: (it) => latency(it)?.p50 },
    { name: "p95", colour: "teal", shape: "line", value: (it) => latency(it)?.p95 },
    { name: "p99", colour: "amber", shape: "line", value: (it) => latency(it)?.p99 },
  ];
  return [
    chart("Threads", count, 1, [
      { name: "active", colour: "blue", shape: "area", value: (it) => it.active },
      { name: "started", colour: "teal", shape: "line", value: (it) => it.threads },
      { name: "limit", colour: "amber", shape: "line", value: (it) => it.thread_limit, isOptional: true },
      { name: "core", colour: "grey", shape: "limit", value: (it) => it.core_size },
      { name: "max", colour: "red", shape: "limit", value: (it) => it.max_size },
    ]),
    chart("Queue", count, 1, [
      { name: "queued", colour: "blue", shape: "area", value: (it) => it.queued },
      { name: "waiting for room", colour: "amber", shape: "line", value: (it) => it.waiting },
      { name: "capacity", colour: "red", shape: "limit", value: (it) => (it.queue_capacity === "unbounded" ? null : it.queue_capacity) },
    ]),
    chart("Tasks a second", count, 1, [
      { name: "completed", colour: "blue", shape: "area", value: (it) => it.completed_rate },
      { name: "submitted", colour: "grey", shape: "line", value: (it) => it.submitted_rate },
      { name: "rejected", colour: "red", shape: "line", value: (it) => it.rejected_rate },
    ]),
    chart("Utilisation", percent, 0.5, [{ name: "of its threads", colour: "blue", shape: "area", value: (it) => it.utilisation }]),
    chart("Wait time", duration, 1e-6, percentiles((it) => it.wait_seconds)),
    chart("Run time", duration, 1e-6, percentiles((it) => it.run_seconds)),
  ];
}

/** @param {Pool} pool */
export function totals({ stats }) {
  return [
    tile("Completed", count(stats.completed)),
    tile("Rejected", count(stats.rejected)),
    tile("Expired", count(stats.expired)),
    tile("Run timeouts", count(stats.run_timeouts)),
    tile("Panicked", count(stats.panicked)),
  ];
}

/**
 * @param {PoolWorker[]} workers
 * @param {string} place What `thread` is.
 */
export function taskTable(workers, place) {
  const rows = workers.flatMap(({ thread, task }) =>
    task ? [[duration(task.running_for_seconds), task.name ?? "–", html("code", {}, task.location), thread]] : [],
  );
  return rows.length > 0 && table(["Running for", "Task", "Submitted at", place], rows.slice(0, TASKS_SHOWN));
}

/** @param {Change[]} changes */
export const marksOf = (changes) =>
  changes.map(({ time, changes }) => {
    const text = changes.map((it) => `${it.key} ${it.old} → ${it.new}`).join(", ");
    return { time, text: `${shortClock(time)}: ${text}` };
  });

/** @param {PoolWorker[]} workers */
function runningTasks(workers) {
  const busy = workers.filter((it) => it.task).length;
  const shown = busy > TASKS_SHOWN ? ` These are the ${TASKS_SHOWN} longest-running.` : "";
  return [note(`${count(busy)} of ${count(workers.length)} threads have a task.${shown}`), taskTable(workers, "Thread")];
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
  const [health, callouts, tiles, tasks, history, advice] = ["", "callouts", "tiles", "tasks", "", ""].map((kind) => html("div", { class: kind }));
  const plots = charts();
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
    html("div", { class: "charts" }, callouts, ...plots.map((plot) => plot.element)),
    html("div", { class: "stack side" }, card("Settings", access, form.element), card("Advice", advice), card("History", history)),
    html("div", { class: "stack rest" }, tiles, card("Running tasks", tasks)),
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
      plots.forEach((plot) => plot.update(samples, marksOf(changes)));
      form.update(pool, { time: status.time, mayChange: status.access === "change" });
      show(
        access,
        status.access === "read_only" && note(status.actor == null ? "Read-only: the service has no token for changes, or yours only reads." : "Read-only: you are signed in as a viewer."),
        status.access === "needs_token" && html("button", { type: "button", click: signIn }, "Sign in to make changes"),
      );
      show(health, pill(pool.health.level, healthText(pool.health)));
      show(callouts, ...firing.filter((alert) => alert.pool === name).map((alert) => alertCallout(alert, false)));
      offered = advised.pools[0]?.advice ?? [];
      show(advice, adviceList(offered, pool, status.access === "change" ? (index) => form.propose(offered[index].settings) : null));
      show(tiles, ...totals(pool));
      show(tasks, ...runningTasks(workers));
      show(history, changeList(changes, { most: 20, undoable: status.access === "change" ? undoable : null, undo }));
    },
  };
}
