// Users and their roles, and an application's own settings.

import { request, setToken } from "./api.js";
import { ask } from "./dialogs.js";
import { button, html, input, note, select, show, table } from "./dom.js";
import { some } from "./format.js";
import { ROLES, appPath, changed, confirm, describeRoles, labelled, newPassword, section } from "./forms.js";
import { listing } from "./listing.js";
import { announce } from "./shell.js";
import { tokens } from "./tokens.js";

/** @typedef {{ name: string, roles: Record<string, Role> }} User */
/** @typedef {{ user: string, app: string, role: Role }} Grant */

const AT_ONCE = "take effect at once";
const SENDERS = [["", "are sent by each instance"], ["yes", "are merged and sent by the console"]];
const WITH_APPROVAL = "need a second person's approval";

/** @param {string} name */
const userPath = (name) => `users/${encodeURIComponent(name.trim())}`;
/** @param {string} name */
const isFromDirectory = (name) => name.includes(":");

export function addFirstAdministrator() {
  const [user, password] = [input({ required: true, autocomplete: "username" }), newPassword()];
  return ask("Add the first administrator", [labelled("User", user), labelled("Password", password)], "Add", async () => {
    await request("PUT", userPath(user.value), {}, { password: password.value, is_new: true });
    setToken((await request("POST", "session", {}, { user: user.value, password: password.value })).token);
  });
}

function changePassword() {
  const [old, next] = [input({ type: "password", required: true, autocomplete: "current-password" }), newPassword()];
  return ask("Change your password", [labelled("Old password", old), labelled("New password", next)], "Change", async () => {
    await request("PUT", "password", {}, { old: old.value, new: next.value });
    announce("The password is changed.");
  });
}

/** @returns {View<Caller>} */
export function accountView() {
  const [own, controls] = [tokens(), html("div", { class: "actions" })];
  return {
    title: "Account",
    element: html("div", { class: "stack" }, html("div", { class: "heading" }, html("h1", {}, "Account"), controls), own.element),
    refresh({ user, role }) {
      show(controls, isFromDirectory(user) ? note("Your password and roles come from the directory. Your tokens work while it vouches for you.") : button("Change your password", changePassword));
      return own.refresh(role);
    },
  };
}

/** @param {User} [seen] With none, a user is added. */
function editUser(seen) {
  const [user, password, role] = [input({ required: true, value: seen?.name ?? "", readonly: Boolean(seen) }), newPassword(), select([["", "none"], ...ROLES])];
  [password.required, password.placeholder, role.value] = [!seen, seen ? "unchanged" : "", seen?.roles["*"] ?? ""];
  const fields = [labelled("User", user), labelled("Password", password), labelled("Role in every application", role)];
  return ask(seen ? `Edit ${seen.name}` : "Add a user", fields, "Save", () => {
    const edited = { role: role.value || null };
    const values = seen ? changed({ role: seen.roles["*"] ?? null }, edited) : { ...edited, is_new: true };
    return request("PUT", userPath(user.value), {}, { password: password.value || undefined, ...values });
  });
}

/** @param {User} user */
function removeUser({ name, roles }) {
  const warning = note(`Their tokens and waiting proposals go too, and their roles: ${describeRoles(roles)}.`);
  return confirm(`Remove ${name}?`, [warning], "Remove", (reason) => request("DELETE", userPath(name), { reason }));
}

/** @returns {View<Caller>} */
export function usersView() {
  /** @param {User} user */
  const row = (user) => [
    html("span", { class: "name" }, user.name),
    describeRoles(user.roles),
    html("div", { class: "actions end" }, !isFromDirectory(user.name) && button("Edit", () => editUser(user)), button("Remove", () => removeUser(user))),
  ];
  const list = listing({
    noun: "user",
    page: 50,
    text: (/** @type {User} */ it) => `${it.name} ${describeRoles(it.roles)}`,
    draw: (users) => table(["User", "Roles", ""], users.map(row), users.map((it) => it.name)),
  });
  const heading = html("div", { class: "heading" }, html("h1", {}, "Users"), button("Add a user", () => editUser()));
  return {
    title: "Users",
    element: html("div", { class: "stack" }, heading, html("div", { class: "card" }, list.element), note("A role in one application is given in its settings.")),
    refresh: async () => list.update((await request("GET", "users")).users, "There is no user yet."),
  };
}

/** @param {App} seen */
function editApplication(seen) {
  const [team, environment, approval] = [input({ value: seen.team }), input({ value: seen.environment }), select([["", AT_ONCE], ["yes", WITH_APPROVAL]])];
  const sender = select(SENDERS);
  [approval.value, sender.value] = [seen.needs_approval, seen.sends_alerts].map((it) => (it ? "yes" : ""));
  const edited = () => ({ team: team.value, environment: environment.value, needs_approval: approval.value !== "", sends_alerts: sender.value !== "" });
  const fields = [labelled("Team", team), labelled("Environment", environment), labelled("Changes", approval), labelled("Alerts", sender)];
  return ask(`Edit ${seen.name}`, fields, "Save", () => request("PUT", appPath(seen.name), {}, changed(seen, edited())));
}

/** @param {App} app */
async function removeApplication({ name, instances, silent }) {
  const title = `Remove ${name}?`;
  if (instances > silent) return ask(title, [note(`It cannot be removed while it has ${some(instances - silent, "instance")} reporting.`)]);
  const warning = note("Its versions, roles and tokens go for good. Its audit log stays.");
  if (await confirm(title, [warning], "Remove", (reason) => request("DELETE", appPath(name), { reason }))) location.hash = "#/";
}

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function settingsView(app) {
  const [path, own, facts, controls] = [appPath(app), tokens(app), html("div"), html("div", { class: "actions" })];
  /** @param {string} user */
  const grantPath = (user) => `${path}/grants/${encodeURIComponent(user.trim())}`;

  function give() {
    const [user, role] = [input({ required: true }), select(ROLES)];
    const fields = [labelled("User", user), labelled("Role", role), note(`It takes the place of any role that they have in ${app}.`)];
    return ask("Give a role", fields, "Give", () => request("PUT", grantPath(user.value), {}, { role: role.value }));
  }

  /** @param {Grant} grant */
  function take({ user, role }) {
    const send = (/** @type {string | undefined} */ reason) => request("PUT", grantPath(user), { reason }, changed({ role }, { role: null }));
    return confirm(`Take ${user}'s role away?`, [note(`They are no longer ${role} in ${app}, and nor are their tokens.`)], "Take away", send);
  }

  /** @param {Grant} grant */
  const row = (grant) => [
    html("span", { class: "name" }, grant.user),
    describeRoles({ [grant.app]: grant.role }),
    grant.app === app && !isFromDirectory(grant.user) && button("Take away", () => take(grant)),
  ];
  const people = listing({
    noun: "role",
    page: 50,
    text: (/** @type {Grant} */ it) => `${it.user} ${it.role}`,
    draw: (grants) => table(["User", "Role", ""], grants.map(row), grants.map((it) => `${it.user} ${it.app}`)),
  });
  return {
    title: "Settings",
    element: html("div", { class: "stack" }, section("Application", controls, facts), section("People", button("Give a role", give), people.element), own.element),
    async refresh(context) {
      const [{ grants }] = await Promise.all([request("GET", `${path}/grants`), own.refresh()]);
      show(controls, button("Edit", () => editApplication(context)), button("Remove", () => removeApplication(context)));
      const how = [context.needs_approval ? WITH_APPROVAL : AT_ONCE, SENDERS[Number(context.sends_alerts)][1]];
      show(facts, table(["Team", "Environment", "Changes", "Alerts"], [[context.team || "–", context.environment || "–", ...how]]));
      people.update(grants);
    },
  };
}
