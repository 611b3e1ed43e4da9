// A pool's charts, totals and running tasks, in the words of its kind. The console shows them too.

import { lineChart } from "./chart.js";
import { html, note, show, table, tile } from "./dom.js";
import { MEBIBYTE, amountOf, bytes, count, duration, isBytes, percent, shortClock, spelled } from "./format.js";
import { listing } from "./listing.js";

/** @typedef {import("./chart.js").Series<Sample>} Series */
/** @type {(title: string, format: (value: number) => string, step: number, series: Series[]) => ReturnType<typeof lineChart<Sample>>} */
const chart = (title, format, step, series) => lineChart(title, series, format, step);

/**
 * @param {Kind} kind
 * @param {boolean} inBytes
 */
function capacityChart(kind, inBytes) {
  if (kind === "threads") {
    return chart("Threads", count, 1, [
      { name: "active", colour: "blue", shape: "area", value: (it) => it.active },
      { name: "started", colour: "teal", shape: "line", value: (it) => it.threads },
      { name: "limit", colour: "amber", shape: "line", value: (it) => it.thread_limit, isOptional: true },
      { name: "core", colour: "grey", shape: "limit", value: (it) => it.core_size },
      { name: "max", colour: "red", shape: "limit", value: (it) => it.max_size },
    ]);
  }
  // Bytes are drawn as mebibytes, so that the grid's lines fall on round amounts.
  /** @param {number | null} value */
  const scaled = (value) => value && value / (inBytes ? MEBIBYTE : 1);
  return chart(kind === "limit" ? "Permits" : "Capacity", inBytes ? (it) => bytes(it * MEBIBYTE) : count, 1, [
    { name: "in use", colour: "blue", shape: "area", value: (it) => scaled(it.in_use) },
    { name: "limit", colour: "amber", shape: "line", value: (it) => scaled(it.limit === it.max_size ? null : it.limit), isOptional: true },
    { name: "max", colour: "red", shape: "limit", value: (it) => scaled(it.max_size) },
  ]);
}

/**
 * @param {Kind} kind
 * @param {boolean} inBytes
 */
function chartsOf(kind, inBytes) {
  /** @type {(latency: (sample: Sample) => Latency | null) => Series[]} */
  const percentiles = (latency) => [
    { name: "p50", colour: "blue", shape: "line", value: (it) => latency(it)?.p50 },
    { name: "p95", colour: "teal", shape: "line", value: (it) => latency(it)?.p95 },
    { name: "p99", colour: "amber", shape: "line", value: (it) => latency(it)?.p99 },
  ];
  /** @type {Series[]} */
  const queue = [
    { name: kind === "external" ? "waiting" : "queued", colour: "blue", shape: "area", value: (it) => it.queued },
    { name: "waiting for room", colour: "amber", shape: "line", value: (it) => (kind === "threads" ? it.waiting : null), isOptional: true },
    { name: "capacity", colour: "red", shape: "limit", value: (it) => (typeof it.queue_capacity === "number" ? it.queue_capacity : null) },
  ];
  const usage = [capacityChart(kind, inBytes), chart("Queue", count, 1, kind === "external" ? queue.slice(0, 1) : queue)];
  const utilisation = chart("Utilisation", percent, 0.5, [{ name: "of its limit", colour: "blue", shape: "area", value: (it) => it.utilisation }]);
  if (kind === "external") return [...usage, utilisation];
  return [
    ...usage,
    chart(`${kind === "limit" ? "Requests" : "Tasks"} a second`, count, 1, [
      { name: "completed", colour: "blue", shape: "area", value: (it) => it.completed_rate },
      { name: "submitted", colour: "grey", shape: "line", value: (it) => it.submitted_rate },
      { name: "rejected", colour: "red", shape: "line", value: (it) => it.rejected_rate },
      { name: "failed", colour: "amber", shape: "line", value: (it) => it.failed_rate, isOptional: true },
    ]),
    utilisation,
    chart("Wait time", duration, 1e-6, percentiles((it) => it.wait_seconds)),
    chart(kind === "limit" ? "Hold time" : "Run time", duration, 1e-6, percentiles((it) => it.run_seconds)),
  ];
}

/** @param {Change[]} changes */
const marksOf = (changes) =>
  changes.map(({ time, changes }) => {
    const text = changes.map((it) => `${it.key} ${spelled(it.key, it.old)} → ${spelled(it.key, it.new)}`).join(", ");
    return { time, text: `${shortClock(time)}: ${text}` };
  });

/** The charts are made at the first update, since the pool's kind decides which there are. */
export function charts() {
  const element = html("div", { class: "contents" });
  /** @type {ReturnType<typeof chartsOf>} */
  let plots = [];
  let madeFor = "";
  return {
    element,
    /** @type {(pool: Description, samples: Sample[], changes: Change[]) => void} */
    update({ kind, settings }, samples, changes) {
      const inBytes = isBytes(settings.max_size);
      if (madeFor !== `${kind} ${inBytes}`) {
        [madeFor, plots] = [`${kind} ${inBytes}`, chartsOf(kind, inBytes)];
        element.replaceChildren(...plots.map((it) => it.element));
      }
      plots.forEach((plot) => plot.update(samples, marksOf(changes)));
    },
  };
}

/** @param {Pool} pool */
export function totals(pool) {
  const [{ stats }, amount] = [pool, amountOf(pool)];
  if (pool.kind === "external") return [tile("In use", amount(stats.in_use)), tile("Size", amount(stats.limit)), tile("Waiting", count(stats.queued))];
  return [
    tile("Completed", count(stats.completed)),
    tile("Failed", count(stats.failed)),
    tile("Rejected", count(stats.rejected)),
    tile("Expired", count(stats.expired)),
    tile("Run timeouts", count(stats.run_timeouts)),
    tile("Panicked", count(stats.panicked)),
    Boolean(stats.futures) && tile("Pending futures", count(stats.futures)),
  ];
}

/** @typedef {{ thread: string, task: Task }} Running */

/**
 * The card of running tasks, or of a limit's holders. An external pool's library lists none, so it has no card.
 * @param {Record<"threads" | "limit", [string, string | null]>} kinds The title, and what `thread` is if it is to be shown.
 */
export function tasksCard(kinds) {
  const [title, about] = [html("h2"), html("p", { class: "note" })];
  /** @type {((weight: number) => string) | null} */
  let weight = null;
  /** @type {string | null} */
  let place = null;

  /** @param {Running[]} running */
  function draw(running) {
    const rows = running.map(({ thread, task }) => {
      const more = [...(weight ? [weight(task.weight)] : []), ...(place ? [thread] : [])];
      return [duration(task.running_for_seconds), task.name ?? "–", html("code", {}, task.location), ...more];
    });
    const headings = weight ? ["Held for", "Holder", "Acquired at", "Weight"] : ["Running for", "Task", "Submitted at"];
    return table([...headings, ...(place ? [place] : [])], rows);
  }

  const list = listing({ noun: "task", page: 16, text: ({ thread, task }) => `${thread} ${task.name ?? ""} ${task.location}`, draw });
  const content = html("div", {}, about, list.element);
  const element = html("section", { class: "card" }, title, content);
  return {
    element,
    /** @type {(workers: PoolWorker[], pool: { kind: Kind, settings: Settings } | null, words: string) => void} */
    update(workers, pool, words) {
      const kind = pool?.kind ?? "threads";
      element.hidden = kind === "external";
      if (kind === "external") return;
      content.className = `tasks ${kind}`;
      [title.textContent, place] = kinds[kind];
      weight = pool?.kind === "limit" ? amountOf(pool) : null;
      show(about, words);
      list.update(workers.flatMap(({ thread, task }) => (task ? [{ thread, task }] : [])));
    },
  };
}

/** @param {{ has_fixed_size: boolean }} pool */
export const fixedSizeNote = (pool) => pool.has_fixed_size && note("This pool is only watched: the service gave livepool no way to resize it.");
