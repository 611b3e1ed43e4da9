// Every version of the document, with its approval, its rollout and the way back.

import { explain, request } from "./api.js";
import { allDifferences, names, restage, restore, takeBack } from "./change.js";
import { meter } from "./chart.js";
import { decide } from "./decisions.js";
import { ask } from "./dialogs.js";
import { button, callout, html, input, note, pill, show, table } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { appPath, labelled } from "./forms.js";
import { differences } from "./history.js";
import { remembered } from "./memory.js";
import { refresh } from "./shell.js";

/** @type {Record<VersionState, [string, string]>} */
const STATES = {
  proposed: ["blue", "waits for approval"],
  rejected: ["idle", "not released"],
  staging: ["blue", "rolling out"],
  held: ["warning", "waits for a person"],
  released: ["idle", "was released"],
  rolled_back: ["red", "rolled back"],
};

/** @param {NonNullable<Version["stage"]>} stage */
function comparison({ pools }) {
  /** @param {number} share */
  const percent = (share) => `${(share * 100).toFixed(1)}%`;
  const rows = pools.map(({ name, first, others, is_worse }) => {
    /** @param {(group: Group) => string} value */
    const both = (value) => html("span", {}, html("b", {}, value(first)), html("span", { class: "quiet" }, ` / ${value(others)}`));
    return [
      html("span", { class: is_worse ? "name bad" : "name" }, name),
      both((it) => count(it.tasks)),
      both((it) => percent(it.rejected)),
      both((it) => percent(it.timed_out)),
      both((it) => (it.failed === null ? count(null) : percent(it.failed))),
      both((it) => duration(it.wait_p95_seconds)),
      both((it) => count(it.waiting)),
    ];
  });
  return rows.length > 0 && table(["First / others", "Tasks", "Rejected", "Timed out", "Failed", "Wait p95", "Waiting for room"], rows);
}

/**
 * @param {Version} version
 * @param {AppContext} context
 */
function choices(version, context) {
  const { number, base, state, person, stage } = version;
  /** @type {(verb: string, isPrimary?: boolean) => Node} */
  const decision = (verb, isPrimary) => button(verb, () => decide(context.name, version, verb), isPrimary);
  if (!context.mayChange) return [];
  if (state === "proposed") return person === context.user ? [decision("Withdraw")] : [!context.rollout && decision("Approve", true), decision("Reject")];
  if (state === "staging" || state === "held") {
    const hasNextStep = stage !== null && stage.step < stage.steps.length;
    return [...(context.is_behind ? [] : [hasNextStep && decision("Next step"), decision("Promote")]), decision("Roll back")];
  }
  if (context.rollout || state === "rejected") return [];
  if (state === "rolled_back") return [button("Stage again", () => restage(context, number))];
  return [number !== context.version ? button("Restore", () => restore(context, number)) : base > 0 && button("Roll back", () => takeBack(context, version))];
}

/**
 * @param {string} app
 * @param {number} number
 */
function view(app, number) {
  const found = request("GET", `${appPath(app)}/versions/${number}`);
  return ask(`Version ${number}`, found.then(({ changes, text }) => [html("pre", { tabindex: 0 }, text), allDifferences(changes)]));
}

/**
 * @param {string} app
 * @param {number[]} numbers The two versions to begin with.
 */
function compare(app, numbers) {
  const [from, to] = numbers.map((value) => input({ type: "number", min: 1, value, input: look }));
  const result = html("div", { "aria-live": "polite" });
  async function look() {
    const asked = [from.value, to.value];
    result.replaceChildren();
    if (!asked.every((it) => /^\d+$/.test(it))) return;
    const found = request("GET", `${appPath(app)}/versions/${to.value}`, { against: from.value });
    const content = await found.then(({ changes }) => allDifferences(changes), (error) => callout("trouble", explain(error)));
    if (String(asked) === String([from.value, to.value])) result.replaceChildren(content);
  }
  look();
  return ask("Compare two versions", [html("div", { class: "filters" }, labelled("From version", from), labelled("To version", to)), result]);
}

/**
 * @param {Version} version
 * @param {AppContext} context
 */
function entry(version, context) {
  const { number, state, stage, outcome, changes } = version;
  const about = [clock(version.time), `by ${version.author}`, version.approver && `approved by ${version.approver}`, version.restores && `restores version ${version.restores}`];
  const title = html(
    "div",
    { class: "actions" },
    html("h2", {}, `Version ${number}`),
    number === context.version ? pill("ok", "in force") : pill(...STATES[state]),
    html("span", { class: "quiet" }, about.filter(Boolean).join(" · ")),
  );
  const pair = number === context.version ? [version.base, number] : [number, context.version].toSorted((a, b) => a - b);
  const comparing = pair[0] > 0 && button("Compare", () => compare(context.name, pair));
  const step = stage && stage.steps.length > 1 ? `Step ${stage.step} of ${stage.steps.length} (${stage.steps.join(", ")}). ` : "";
  const watched = stage && `${step}First to ${names(stage.first)}. Watched for ${duration(stage.watched_seconds)} of ${duration(stage.watch_seconds)}.`;
  return html(
    "section",
    { class: "card stack version", "data-key": number },
    html("div", { class: "heading" }, title, html("div", { class: "actions" }, ...choices(version, context), button("View", () => view(context.name, number)), comparing)),
    version.reason && html("p", {}, version.reason),
    changes.length > 0 ? differences(changes) : note("No value changed."),
    version.more_changes > 0 && note(`And ${version.more_changes} more; View shows them.`),
    watched && note(watched),
    stage && state === "staging" && meter(Math.min(stage.watched_seconds / stage.watch_seconds, 1)),
    outcome && html("p", { class: `callout ${state === "released" ? "ok" : STATES[state][0]}` }, outcome),
    stage && comparison(stage),
  );
}

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function versionsView(app) {
  const [path, list] = [`${appPath(app)}/versions`, html("div", { class: "stack" })];
  /** @type {{ before?: number }} The page shows versions below this one. */
  const page = remembered("page", {});
  /** @param {number} [before] */
  function turn(before) {
    page.before = before;
    refresh();
    scrollTo(0, 0);
  }

  return {
    title: "Versions",
    element: list,
    async refresh(context) {
      /** @type {{ version: number, versions: Version[], more: boolean }} */
      const { version, versions, more } = await request("GET", path, page);
      show(
        list,
        ...versions.map((it) => entry(it, { ...context, version })),
        versions.length === 0 && html("div", { class: "card empty" }, note("The application has no document yet.")),
        html("div", { class: "actions" }, Boolean(page.before) && button("Latest", () => turn()), more && button("Older", () => turn(versions.at(-1)?.number))),
      );
    },
  };
}
