// One application: its heading, its tabs, and whatever waits for a person.

import { settingsView } from "./access.js";
import { request } from "./api.js";
import { appPills } from "./applications.js";
import { auditView } from "./audit.js";
import { documentView } from "./document.js";
import { callout, html, show } from "./dom.js";
import { fleetPoolView } from "./fleet-pool.js";
import { some } from "./format.js";
import { appPath } from "./forms.js";
import { instanceView, instancesView } from "./instances.js";
import { overview } from "./overview.js";
import { versionsView } from "./versions.js";

/** @type {[string, string, boolean][]} Each tab's path, its text, and whether it is for administrators. */
const TABS = [
  ["pools", "Pools", false],
  ["instances", "Instances", false],
  ["document", "Document", false],
  ["versions", "Versions", false],
  ["settings", "Settings", true],
  ["audit", "Audit", true],
];

/**
 * @param {string} app
 * @param {string} tab
 * @param {string[]} rest
 * @returns {View<AppContext>}
 */
function tabView(app, tab, [name, pool]) {
  switch (tab) {
    case "instances": return name ? instanceView(app, name, pool) : instancesView(app);
    case "document": return documentView(app);
    case "versions": return versionsView(app);
    case "settings": return settingsView(app);
    case "audit": return auditView(app);
    default: return name ? fleetPoolView(app, name) : overview(`${appPath(app)}/`);
  }
}

/** @param {App} app */
function behind({ name, version }) {
  const text = `The console is behind this application's instances, as after a restore: they run changes that came after version ${version}. It changes none of them until the next release. Each pool's page has the settings that they run. `;
  return html("p", { class: "callout trouble" }, text, html("a", { href: `#/${appPath(name)}/document` }, "Release a document"));
}

/** @param {App} app */
function waiting({ name, rollout, proposals }) {
  /** @type {(kind: string, text: string) => Node} */
  const toReview = (kind, text) => callout(kind, `${text} `, html("a", { href: `#/${appPath(name)}/versions` }, "Review"));
  return [
    rollout?.state === "staging" && toReview("", `Version ${rollout.version} is being rolled out.`),
    rollout?.state === "held" && toReview("warning", `The rollout of version ${rollout.version} waits for a person.`),
    proposals > 0 && toReview("", `${some(proposals, "change")} to approve.`),
  ];
}

/**
 * @param {string} app
 * @param {string[]} parts
 * @returns {View<Caller>}
 */
export function applicationView(app, [tab = "pools", ...rest]) {
  const [path, inner] = [appPath(app), tabView(app, tab, rest)];
  const [about, callouts] = ["actions", "callouts"].map((kind) => html("div", { class: kind }));
  const tabs = html("nav", { class: "tabs", "aria-label": "Application" });
  const heading = html("div", { class: "heading start" }, html("h1", { class: "name" }, app), about);
  return {
    title: `${inner.title} · ${app}`,
    element: html("div", { class: "stack" }, heading, tabs, callouts, inner.element),
    async refresh({ user }) {
      const status = await request("GET", `${path}/status`);
      /** @type {AppContext} */
      const context = { ...status, user, mayChange: status.role !== "viewer" };
      await inner.refresh(context);
      const tags = [context.team, context.environment, some(context.instances, "instance"), context.version > 0 && `version ${context.version}`];
      show(about, ...appPills(context), html("span", { class: "quiet" }, tags.filter(Boolean).join(" · ")));
      const allowed = TABS.filter(([, , isGuarded]) => !isGuarded || context.role === "administrator");
      show(tabs, ...allowed.map(([key, text]) => html("a", { href: `#/${path}/${key}`, "aria-current": key === tab && "page" }, text)));
      const full = context.is_full && html("p", { class: "callout warning" }, "The application has as many instances as --max-instances allows. Any others are refused, and the console's log names them.");
      const unsent = context.alert_warnings.map((it) => callout("warning", it));
      show(callouts, context.is_behind && behind(context), full, ...unsent, ...(tab === "versions" ? [] : waiting(context)));
    },
  };
}
