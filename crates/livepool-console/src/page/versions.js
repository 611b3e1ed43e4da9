// Every version of the document, with its approval, its rollout and the way back.

import { request } from "./api.js";
import { announceOutcome, bringBack, names } from "./change.js";
import { meter } from "./chart.js";
import { ask } from "./dialogs.js";
import { html, note, pill, show, table } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { appPath, button, withActions } from "./forms.js";
import { differences } from "./history.js";

/** @type {Record<VersionState, [string, string]>} */
const STATES = {
  proposed: ["blue", "waits for approval"],
  rejected: ["idle", "rejected"],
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
function choices({ number, base, state, person, stage }, context) {
  if (!context.mayChange) return [];
  if (state === "proposed") return person === context.user
    ? [button("Withdraw", "reject", number)]
    : [button("Approve", "approve", number, true), button("Reject", "reject", number)];
  const hasNextStep = stage !== null && stage.step < stage.steps.length;
  if (state === "staging" || state === "held") return [hasNextStep && button("Next step", "continue", `${number} ${stage.step}`), button("Promote", "promote", number), button("Roll back", "abort", number)];
  if (state === "rolled_back" && !context.rollout) return [button("Stage again", "restage", number)];
  if (state !== "released" || context.rollout) return [];
  return number !== context.version ? [button("Restore", "restore", number)] : [base > 0 && button("Roll back", "undo", `${base} ${number}`)];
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
  const step = stage && stage.steps.length > 1 ? `Step ${stage.step} of ${stage.steps.length} (${stage.steps.join(", ")}). ` : "";
  const watched = stage && `${step}First to ${names(stage.first)}. Watched for ${duration(stage.watched_seconds)} of ${duration(stage.watch_seconds)}.`;
  return html(
    "section",
    { class: "card stack version" },
    html("div", { class: "heading" }, title, html("div", { class: "actions" }, ...choices(version, context), button("View", "view", number))),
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
  /** @type {string | undefined} The page shows versions below this one. */
  let before;
  /** @param {string} verb */
  const decide = (verb) => async (/** @type {string} */ number) => announceOutcome(await request("POST", `${path}/${number}/${verb}`));

  const element = withActions(list, {
    approve: decide("approve"),
    reject: decide("reject"),
    async continue(subject) {
      const [number, step] = subject.split(" ");
      announceOutcome(await request("POST", `${path}/${number}/continue`, { step }));
    },
    promote: decide("promote"),
    abort: decide("abort"),
    async undo(subject) {
      const [base, version] = subject.split(" ");
      announceOutcome(await request("POST", `${path}/${base}/restore`, { version, reason: `Rolls back version ${version}` }));
    },
    restore: (number) => bringBack(app, number, "restore"),
    restage: (number) => bringBack(app, number, "restage"),
    async view(number) {
      const { changes, text } = await request("GET", `${path}/${number}`);
      await ask(`Version ${number}`, "", html("pre", { tabindex: 0 }, text), differences(changes));
    },
    async page(number) {
      before = number || undefined;
    },
  });

  return {
    title: "Versions",
    element,
    async refresh(context) {
      /** @type {{ version: number, versions: Version[], more: boolean }} */
      const { version, versions, more } = await request("GET", path, { before });
      show(
        list,
        ...versions.map((it) => entry(it, { ...context, version })),
        versions.length === 0 && html("div", { class: "card empty" }, note("The application has no document yet.")),
        html("div", { class: "actions" }, before && button("Latest", "page"), more && button("Older", "page", versions.at(-1)?.number)),
      );
    },
  };
}
