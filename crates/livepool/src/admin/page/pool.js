// One pool, limit or external pool: its charts, its settings, its running tasks and its history.

import { alertCallout } from "./alerts.js";
import { poolPath, request } from "./api.js";
import { ask, overtaken } from "./dialogs.js";
import { button, card, html, kindTag, note, pill, show, table } from "./dom.js";
import { editor, jumpTo } from "./editor.js";
import { charts, fixedSizeNote, tasksCard, totals } from "./figures.js";
import { amountOf, count, healthText } from "./format.js";
import { changeList, differences, noChanges } from "./history.js";
import { announce } from "./shell.js";

const SAMPLES_KEPT = 300;
const SAMPLES_A_REFRESH = 8;

/**
 * @param {PoolWorker[]} workers
 * @param {Pool} pool
 */
function busyWords(workers, pool) {
  const busy = workers.filter((it) => it.task).length;
  return pool.kind === "limit" ? `${count(busy)} ${busy === 1 ? "permit is" : "permits are"} held.` : `${count(busy)} of ${count(workers.length)} threads have a task.`;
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
 * @param {((settings: Advice["settings"]) => void) | null} use
 */
function adviceList(advice, { sizing }, use) {
  const items = advice.map(({ kind, text, settings }) =>
    html("li", { "data-key": kind }, html("div", {}, text), use && Object.keys(settings).length > 0 && button("Use", () => use(settings))),
  );
  const move = sizing?.last_move && html("li", { class: "quiet" }, `Automatic limit ${sizing.last_move.text}`);
  return html("ol", { class: "entries advice" }, ...items, move);
}

/**
 * @param {string} path
 * @returns {EditorTarget<Amended>}
 */
const overriding = (path) => ({
  expiry: "optional",
  send: (query, values) => request("PATCH", path, query, values),
  describe({ changes, layers }) {
    const marked = changes.map((it) => ({ ...it, isLasting: layers[it.key] === "override" }));
    return [changes.length > 0 ? differences(marked) : "No value would change."];
  },
  applied(answer, before) {
    const isCleared = answer.version !== before.version;
    announce(answer.changes.length > 0 ? "The change is applied." : isCleared ? "The override is cleared, and no value has changed." : "Nothing has changed.");
    return answer;
  },
});

/**
 * @param {Pool} pool As it was when `change` was its latest.
 * @param {Change} change
 */
function undo({ name, version, incarnation }, change) {
  /** @type {(dry_run: boolean) => Promise<Amended>} */
  const send = (dry_run) => request("POST", `${poolPath(name)}/undo`, { dry_run, version, incarnation });
  async function preview() {
    const [{ changes }, { undoable }] = await Promise.all([send(true), request("GET", "changes", { pool: name })]);
    if (undoable !== change.number) throw overtaken();
    return [changes.length > 0 ? differences(changes) : note("This change has already ended, so no value would change. The one before it can be undone next.")];
  }
  return ask(`Undo this change to ${name}?`, preview(), "Undo", async () => {
    announce((await send(false)).changes.length > 0 ? "The change is undone." : "Nothing has changed: that change had already ended.");
    return true;
  });
}

/**
 * @param {string} name
 * @param {() => void} signIn
 * @returns {View}
 */
export function poolView(name, signIn) {
  const path = poolPath(name);
  const [health, callouts, tiles, advice, groups, access] = ["actions", "callouts", "tiles", "", "groups", "access"].map((kind) => html("div", { class: kind }));
  const [plots, tasks] = [charts(), tasksCard({ threads: ["Running tasks", "Thread"], limit: ["Holders", null] })];
  const form = editor(name, overriding(path));
  /** @type {Pool} */
  let latest;
  const history = changeList(20, false, async (change) => {
    // The button that had the focus is about to go.
    if (await undo(latest, change)) history.element.focus();
  });
  history.element.tabIndex = -1;
  /** @type {Sample[]} */
  let samples = [];

  async function loadSamples() {
    const last = samples.at(-1)?.time;
    /** @type {Sample[]} */
    const latest = last ? (await request("GET", `${path}/samples`, { last: SAMPLES_A_REFRESH })).samples : [];
    const overlap = latest.findIndex((sample) => sample.time === last);
    if (overlap >= 0) samples = [...samples, ...latest.slice(overlap + 1)].slice(-SAMPLES_KEPT);
    else ({ samples } = await request("GET", `${path}/samples`));
  }

  const back = html("a", { href: "#/", class: "quiet" }, "Pools /");
  const settings = card("Settings", access, form.element);
  const heading = html("div", { class: "heading start" }, back, html("h1", { class: "name" }, name), health, jumpTo(settings));
  const layout = html(
    "div",
    { class: "detail" },
    html("div", { class: "charts" }, callouts, plots.element),
    html("div", { class: "stack side" }, settings, card("Advice", advice), card("History", history.element)),
    html("div", { class: "stack rest" }, tiles, groups, tasks.element),
  );

  return {
    title: name,
    element: html("div", { class: "stack" }, heading, layout),
    async refresh(status) {
      /** @type {[Pool, { workers: PoolWorker[] }, Changes, { pools: { advice: Advice[] }[] }, void]} */
      const [pool, { workers }, changed, advised] = await Promise.all([
        request("GET", path),
        request("GET", `${path}/workers`),
        request("GET", "changes", { pool: name }),
        request("GET", "advice", { pool: name }),
        loadSamples(),
      ]);
      /** @type {Alert[]} */
      const firing = pool.firing.length > 0 ? (await request("GET", "alerts")).firing : [];
      const mayChange = status.access === "change";
      latest = pool;
      plots.update(pool, samples, changed.changes);
      form.update(pool, { time: status.time, mayChange });
      show(
        access,
        fixedSizeNote(pool),
        status.access === "read_only" && note(status.actor == null ? "Read-only: the service has no token for changes, or yours only reads." : "Read-only: you are signed in as a viewer."),
        status.access === "needs_token" && button("Sign in to make changes", signIn),
      );
      show(health, kindTag(pool), pill(pool.health.level, healthText(pool.health)));
      show(callouts, ...firing.filter((alert) => alert.pool === name).map((alert) => alertCallout(alert, false)));
      show(advice, adviceList(advised.pools[0]?.advice ?? [], pool, mayChange && !pool.has_fixed_size ? form.propose : null));
      show(tiles, ...totals(pool));
      groups.hidden = pool.groups.length === 0;
      show(groups, busiestGroups(pool));
      tasks.update(workers, pool, busyWords(workers, pool));
      history.update(changed.changes, noChanges(changed), mayChange ? changed.undoable : null);
    },
  };
}
