// How a change is to be made, and the words for what it would do.

import { request } from "./api.js";
import { ask, overtaken } from "./dialogs.js";
import { button, callout, html, select } from "./dom.js";
import { some } from "./format.js";
import { appPath, confirm, reasonInput } from "./forms.js";
import { differences } from "./history.js";
import { listing } from "./listing.js";
import { rememberedControl } from "./memory.js";
import { hasSameEffects } from "./preview.js";
import { announce } from "./shell.js";

const NAMES_SHOWN = 6;
const WARNINGS_SHOWN = 50;

export function changeOptions() {
  const reason = rememberedControl("Reason", reasonInput());
  const stage = rememberedControl("Rollout", select([["", "All instances at once"], ["1", "1 instance first"], ["10%", "10% first"], ["25%", "25% first"], ["1,10%,50%", "1, then 10%, then 50%"]]));
  const watch = rememberedControl("How long to watch", select([["2m", "watch for 2 min"], ["30s", "watch for 30 s"], ["10m", "watch for 10 min"], ["1h", "watch for an hour"]]));
  const showWatch = () => (watch.hidden = !stage.value);
  stage.addEventListener("input", showWatch);
  showWatch();
  return {
    element: html("div", { class: "actions options" }, reason, stage, watch),
    query: () => ({ reason: reason.value.trim() || undefined, ...(stage.value && { stage: stage.value, watch: watch.value }) }),
    /** @param {{ reason?: string, stage?: string, watch?: string }} query */
    restore(query) {
      [reason.value, stage.value, watch.value] = [query.reason ?? "", query.stage ?? "", query.watch ?? watch.value];
      showWatch();
    },
    /**
     * Returns what a preview depends on.
     * @param {AppContext} context
     */
    update({ instances, silent, needs_approval, rollout, proposals, is_behind }) {
      // A rollout compares some instances with the others.
      stage.hidden = instances - silent < 2 && !stage.value;
      return [instances - silent < 2, needs_approval, rollout, proposals, is_behind];
    },
    /** @param {Plan} plan */
    applied(plan) {
      reason.value = "";
      reason.dispatchEvent(new Event("input"));
      announceOutcome(plan);
    },
  };
}

/** @param {{ state: Plan["state"] | VersionState, number?: number | null }} plan */
export function announceOutcome({ state, number }) {
  /** @type {Partial<Record<typeof state, string>>} */
  const outcomes = {
    released: `Version ${number} is released.`,
    staging: `Version ${number} is being rolled out.`,
    proposed: `Version ${number} waits for a second person's approval.`,
    rejected: `Version ${number} will not be released.`,
    rolled_back: `Version ${number} is rolled back.`,
  };
  announce(outcomes[state] ?? "Nothing has changed.");
}

/** @param {Named} instances */
export function names({ count, names }) {
  const shown = names.slice(0, NAMES_SHOWN);
  return shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "");
}

/** @param {ChangedSetting[]} changes */
export function allDifferences(changes) {
  const list = listing({ noun: "difference", page: 50, text: (it) => `${it.pool ?? ""} ${it.key} ${it.old} ${it.new}`, draw: differences });
  list.update(changes, "No value differs.");
  return list.element;
}

/**
 * The first of them, and a button for all.
 * @param {ChangedSetting[]} changes
 * @param {number} most
 */
export const someDifferences = (changes, most) =>
  html("div", {}, differences(changes.slice(0, most)), changes.length > most && button(`All ${changes.length}`, () => ask("Every difference", [allDifferences(changes)])));

/** @param {Plan} plan */
export function describePlan({ state, changes, instances, first, later_steps = [], report_only }) {
  if (state === "unchanged") return ["Nothing would change."];
  const sentences = [
    state === "proposed" && "It needs a second person's approval.",
    first && `It goes first to ${names(first)}, ${later_steps.map((it) => `then to ${it}, `).join("")}and to all ${instances.count} if it does no harm.`,
    !first && (instances.count > 0 ? `It goes to ${some(instances.count, "instance")}: ${names(instances)}.` : "No instance follows this document now."),
    report_only && `It cannot reach ${some(report_only, "instance")} with settings from elsewhere.`,
  ];
  return [changes.length > 0 ? someDifferences(changes, 30) : "No value would change.", html("p", { class: "quiet" }, sentences.filter(Boolean).join(" "))];
}

/** @param {{ warnings: string[] }} plan */
export function planWarnings({ warnings }) {
  const more = warnings.length > WARNINGS_SHOWN ? [`And ${some(warnings.length - WARNINGS_SHOWN, "more warning")}.`] : [];
  return [...warnings.slice(0, WARNINGS_SHOWN), ...more].map((it) => callout("warning", it));
}

/**
 * Shows what would become of the document, and sends that change if the person agrees. The console
 * refuses it unless the version in force is still the one that was on the screen.
 * @param {App} app
 * @param {string} route
 * @param {string} title
 * @param {string} verb
 * @param {string} [usualReason]
 */
function bringBack({ name, version }, route, title, verb, usualReason) {
  /** @type {(query: { dry_run?: boolean, reason?: string }) => Promise<Plan>} */
  const send = (query) => request("POST", `${appPath(name)}/versions/${route}`, { ...query, version });
  const seen = send({ dry_run: true });
  const content = seen.then((plan) => [html("div", {}, ...describePlan(plan)), ...planWarnings(plan)]);
  return confirm(title, content, verb, async (reason = usualReason) => {
    if (!hasSameEffects(await seen, await send({ dry_run: true }))) throw overtaken();
    announceOutcome(await send({ reason }));
  });
}

/** @type {(app: App, number: number) => unknown} */
export const restore = (app, number) => bringBack(app, `${number}/restore`, `Restore version ${number}?`, "Restore");
/** @type {(app: App, number: number) => unknown} */
export const restage = (app, number) => bringBack(app, `${number}/restage`, `Stage version ${number}'s change again?`, "Stage again");
/** @type {(app: App, version: Version) => unknown} */
export const takeBack = (app, { number, base }) => bringBack(app, `${base}/restore`, `Roll version ${number} back, to version ${base}?`, "Roll back", `Rolls back version ${number}`);
