// How a change is to be made, and the words for what it would do.

import { request } from "./api.js";
import { html } from "./dom.js";
import { appPath, askAndAct, input, select, some } from "./forms.js";
import { differences } from "./history.js";
import { announce } from "./shell.js";

const NAMES_SHOWN = 6;
const CHANGES_SHOWN = 200;
const WARNINGS_SHOWN = 50;

export const reasonInput = () => input({ class: "reason", placeholder: "Reason", "aria-label": "Reason", maxlength: 300 });

export function changeOptions() {
  const reason = reasonInput();
  const stage = select([["", "All instances at once"], ["1", "1 instance first"], ["10%", "10% first"], ["25%", "25% first"], ["1,10%,50%", "1, then 10%, then 50%"]]);
  const watch = select([["2m", "watch for 2 min"], ["30s", "watch for 30 s"], ["10m", "watch for 10 min"], ["1h", "watch for an hour"]]);
  [stage.ariaLabel, watch.ariaLabel, watch.hidden] = ["Rollout", "How long to watch", true];
  stage.addEventListener("input", () => (watch.hidden = !stage.value));
  return {
    element: html("div", { class: "actions options" }, reason, stage, watch),
    query: () => ({ reason: reason.value.trim() || undefined, ...(stage.value && { stage: stage.value, watch: watch.value }) }),
    /** @param {Plan} plan */
    applied(plan) {
      reason.value = "";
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
    rejected: `Version ${number} is rejected.`,
    rolled_back: `Version ${number} is rolled back.`,
    override: "The override is in force.",
  };
  announce(outcomes[state] ?? "Nothing has changed.");
}

/** @param {Named} instances */
export function names({ count, names }) {
  const shown = names.slice(0, NAMES_SHOWN);
  return shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "");
}

/** @param {Plan} plan */
export function describePlan({ state, changes, instances, first, later_steps = [], report_only }) {
  if (state === "unchanged") return ["Nothing would change."];
  const sentences = [
    state === "proposed" && "It needs a second person's approval.",
    first && `It goes first to ${names(first)}, ${later_steps.map((it) => `then to ${it}, `).join("")}and to all ${instances.count} if it does no harm.`,
    !first && (instances.count > 0 ? `It goes to ${some(instances.count, "instance")}: ${names(instances)}.` : "No instance follows this document now."),
    report_only && `It cannot reach ${some(report_only, "instance")} with settings from elsewhere.`,
  ];
  return [
    changes.length > 0 ? differences(changes.slice(0, CHANGES_SHOWN)) : "No value would change.",
    changes.length > CHANGES_SHOWN && `And ${changes.length - CHANGES_SHOWN} more.`,
    html("p", { class: "quiet" }, sentences.filter(Boolean).join(" ")),
  ];
}

/** @param {Plan} plan */
export const planWarnings = ({ warnings }) => warnings.slice(0, WARNINGS_SHOWN).map((it) => html("p", { class: "callout warning" }, it));

/**
 * Shows what would become of the document, and sends that change if the person agrees.
 * @param {string} app
 * @param {string} number The version.
 * @param {"restore" | "restage"} action
 */
export async function bringBack(app, number, action) {
  const path = `${appPath(app)}/versions/${number}/${action}`;
  const [title, verb] = action === "restore" ? [`Restore version ${number}?`, "Restore"] : [`Stage version ${number}'s change again?`, "Stage again"];
  /** @type {Plan} */
  const plan = await request("POST", path, { dry_run: true });
  const reason = reasonInput();
  const send = () => request("POST", path, { version: plan.version, reason: reason.value.trim() || undefined });
  await askAndAct(title, verb, [html("div", {}, ...describePlan(plan)), ...planWarnings(plan), reason], () => send().then(announceOutcome));
}
