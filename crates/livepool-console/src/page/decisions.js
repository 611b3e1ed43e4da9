// What a person decides about a version that waits. Each dialog says what will happen, and does only that.

import { request } from "./api.js";
import { announceOutcome, names, planWarnings, someDifferences } from "./change.js";
import { overtaken } from "./dialogs.js";
import { callout, html, note } from "./dom.js";
import { appPath, confirm } from "./forms.js";

/** @typedef {ConsoleApi.VersionWithText} Detail */
/** @typedef {{ route: string, question: string, effect: (version: Detail) => string, releases?: boolean }} Decision */

/** @type {(version: Detail) => string} */
const firstOf = ({ stage }) => (stage ? names(stage.first) : "");

/** @type {Record<string, Decision>} By the text of its button. */
const DECISIONS = {
  Approve: {
    route: "approve",
    question: "Approve version #?",
    effect: ({ stage }) => (stage ? `Its rollout begins, in the steps ${stage.steps.join(", ")}.` : "It goes to every instance at once."),
    releases: true,
  },
  Reject: { route: "reject", question: "Reject version #?", effect: () => "It will not be released. Its author can propose it again." },
  Withdraw: { route: "reject", question: "Withdraw version #?", effect: () => "It will not be released." },
  "Next step": {
    route: "continue",
    question: "Take version # to its next step?",
    effect: ({ stage }) => `The watch of this step ends, and the version goes to ${stage?.steps[stage.step]} of the instances.`,
  },
  Promote: { route: "promote", question: "Promote version #?", effect: () => "The watch ends, and it goes to every instance at once.", releases: true },
  "Roll back": { route: "abort", question: "Roll version # back?", effect: (it) => `These changes are undone on ${firstOf(it)}. No other instance has them.` },
};

/**
 * @param {string} app
 * @param {Version} version As it was on the screen.
 * @param {string} verb
 */
export function decide(app, version, verb) {
  const [{ route, question, effect, releases }, path] = [DECISIONS[verb], `${appPath(app)}/versions/${version.number}`];
  /** @returns {Promise<Detail>} */
  const look = () => request("GET", path, { warnings: releases });
  /** @param {Version & { warnings?: string[] }} it */
  const gist = ({ state, stage, warnings }) => JSON.stringify([state, stage?.step, releases && warnings]);

  const seen = look();
  const content = seen.then((it) => {
    if (gist({ ...it, warnings: undefined }) !== gist(version)) throw overtaken();
    return [
      html("p", {}, `By ${it.author}${it.reason ? `: ${it.reason}` : "."}`),
      it.changes.length > 0 ? someDifferences(it.changes, 30) : note("It changes no value."),
      note(effect(it)),
      it.state === "held" && it.outcome && callout("warning", it.outcome),
      ...(releases ? planWarnings(it) : []),
    ];
  });
  return confirm(question.replace("#", String(version.number)), content, verb, async (reason) => {
    // A rollback is right at whichever step the rollout is by now.
    if (route !== "abort" && gist(await look()) !== gist(await seen)) throw overtaken();
    announceOutcome(await request("POST", `${path}/${route}`, { reason, step: route === "continue" ? version.stage?.step : undefined }));
  });
}
