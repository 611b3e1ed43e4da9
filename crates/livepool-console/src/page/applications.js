// Every application, by team and environment.

import { addFirstAdministrator } from "./access.js";
import { request } from "./api.js";
import { ask } from "./dialogs.js";
import { button, html, input, note, pill, show, table, tile } from "./dom.js";
import { count, some } from "./format.js";
import { appPath, labelled } from "./forms.js";
import { rememberedControl } from "./memory.js";

/** @param {App} app */
export function appPills(app) {
  const pills = [
    app.is_behind && pill("trouble", "console is behind"),
    app.troubled > 0 && pill("trouble", `${count(app.troubled)} in trouble`),
    app.lagging > 0 && pill("warning", `${count(app.lagging)} lagging`),
    app.silent > 0 && pill("warning", `${count(app.silent)} silent`),
  ].filter(Boolean);
  return pills.length > 0 ? pills : [app.instances > 0 ? pill("ok", "healthy") : pill("idle", "no instance")];
}

/** @param {App} app */
function row(app) {
  const rollout = app.rollout && (app.rollout.state === "held" ? pill("warning", "rollout needs a person") : pill("blue", "rolling out"));
  return [
    html("a", { class: "name", href: `#/${appPath(app.name)}` }, app.name),
    count(app.instances),
    html("div", { class: "actions" }, ...appPills(app)),
    html("div", { class: "actions" }, app.version ? `version ${app.version}` : "none", rollout, app.proposals > 0 && pill("blue", `${app.proposals} to approve`)),
  ];
}

/**
 * In order of name, and those with none last.
 * @param {App[]} apps
 * @param {"team" | "environment"} key
 * @returns {[string, App[]][]}
 */
function groups(apps, key) {
  const names = [...new Set(apps.map((it) => it[key]))].sort((a, b) => Number(!a) - Number(!b) || a.localeCompare(b));
  return names.map((name) => [name || `No ${key}`, apps.filter((it) => it[key] === name)]);
}

async function add() {
  const [name, team, environment] = [input({ required: true }), input(), input({ placeholder: "production" })];
  const fields = [labelled("Name", name), labelled("Team", team), labelled("Environment", environment)];
  const send = () => request("PUT", appPath(name.value.trim()), {}, { team: team.value, environment: environment.value, is_new: true });
  const added = await ask("Add an application", fields, "Add", send);
  if (added) location.hash = `#/${appPath(added.name)}/document`;
}

/** @returns {View<Caller>} */
export function applicationsView() {
  /** @type {App[]} */
  let apps = [];
  const [controls, first, tiles, teams] = ["actions", "callouts", "tiles", "stack"].map((kind) => html("div", { class: kind }));
  const filter = rememberedControl("Filter applications", input({ type: "search", placeholder: "Filter", input: draw }));
  let ifEmpty = "";

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matching = apps.filter((it) => `${it.name} ${it.team} ${it.environment}`.toLowerCase().includes(wanted));
    const cards = groups(matching, "team").map(([team, own]) =>
      html("section", { class: "card applications", "data-key": team }, html("h2", { class: "name" }, team), ...groups(own, "environment").map(
        ([environment, listed]) => table([environment, "Instances", "Health", "Document"], listed.map(row), listed.map((it) => it.name)),
      )),
    );
    const empty = apps.length > 0 ? "No application matches." : ifEmpty;
    show(teams, ...cards, cards.length === 0 && html("div", { class: "card empty" }, note(empty)));
  }

  const heading = html("div", { class: "heading" }, html("h1", {}, "Applications"), html("div", { class: "actions" }, filter, controls));
  return {
    title: "Applications",
    element: html("div", { class: "stack" }, heading, first, tiles, teams),
    async refresh(caller) {
      ({ apps } = await request("GET", "apps"));
      /** @param {"instances" | "troubled" | "lagging" | "silent" | "proposals"} key */
      const sum = (key) => apps.reduce((total, it) => total + it[key], 0);
      show(controls, caller.role === "administrator" && button("Add an application", add));
      const advice = "There is no user yet. Add one, so that people sign in by name.";
      show(first, !caller.has_users && html("div", { class: "callout heading" }, advice, button("Add the first administrator", addFirstAdministrator, true)));
      show(
        tiles,
        tile("Instances", count(sum("instances")), `in ${some(apps.length, "application")}`),
        tile("In trouble", count(sum("troubled")), "", sum("troubled") > 0),
        tile("Lagging", count(sum("lagging"))),
        tile("Silent", count(sum("silent"))),
        tile("To approve", count(sum("proposals"))),
      );
      ifEmpty = caller.app
        ? `Your token is only for the application ${caller.app}. There is none of that name, or you have no role in it.`
        : "There is no application that you can see. An administrator adds one, or gives you a role in one.";
      draw();
    },
  };
}
