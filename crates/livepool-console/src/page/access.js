// Users, roles and tokens, and an application's own settings.

import { request, setToken } from "./api.js";
import { ask } from "./dialogs.js";
import { html, note, show, table } from "./dom.js";
import { clock } from "./format.js";
import { appPath, askAndAct, button, input, labelled, newPassword, select, withActions } from "./forms.js";
import { announce } from "./shell.js";

/** @type {[string, string][]} */
const ROLES = [["viewer", "viewer"], ["operator", "operator"], ["administrator", "administrator"]];

/** @param {string} name */
const userPath = (name) => `users/${encodeURIComponent(name.trim())}`;
/** @param {string} name */
const isFromDirectory = (name) => name.includes(":");
/** @param {string} app */
const place = (app) => (app === "*" ? "every application" : app);

/**
 * @param {string} title
 * @param {Node} control
 * @param {import("./dom.js").Child[]} content
 */
const section = (title, control, ...content) =>
  html("section", { class: "card stack" }, html("div", { class: "heading" }, html("h2", {}, title), control), ...content);

export async function addFirstAdministrator() {
  const [user, password] = [input({ required: true, autocomplete: "username" }), newPassword()];
  await askAndAct("Add the first administrator", "Add", [labelled("User", user), labelled("Password", password)], async () => {
    await request("PUT", userPath(user.value), {}, { password: password.value });
    setToken((await request("POST", "session", {}, { user: user.value, password: password.value })).token);
  });
}

/**
 * A user's own tokens, or those of an application's instances.
 * @param {string} [app]
 */
function tokens(app) {
  const [path, list] = [app ? `${appPath(app)}/tokens` : "tokens", html("div")];
  const about = app
    ? "With one, an instance can read this document and report, and do nothing else."
    : "For the command line and scripts. A token acts as you, with at most its own role.";

  async function make() {
    const [name, within, role] = [input({ required: true }), input({ placeholder: "every one" }), select(ROLES)];
    const lasting = select([["", "never"], ["30d", "in 30 days"], ["365d", "in a year"]]);
    const fields = [labelled("Name", name), labelled("Expires", lasting), ...(app ? [] : [labelled("Role", role), labelled("Application", within)])];
    const scope = () => (app ? {} : { role: role.value, app: within.value.trim() || undefined });
    const made = await askAndAct("Make a token", "Make", fields, () => request("POST", path, {}, { name: name.value, for: lasting.value || undefined, ...scope() }));
    if (made) await ask("The new token", "", note("Put it in LIVEPOOL_CONSOLE_TOKEN. It is not shown again."), html("pre", {}, made.token));
  }

  /** @param {string} id */
  const revoke = (id) => askAndAct("Revoke this token?", "Revoke", [note("Whatever uses it is refused from then on.")], () => request("DELETE", `${path}/${id}`));

  return {
    element: withActions(section(app ? "Instances' tokens" : "Your tokens", button("Make a token", "make"), note(about), list), { make, revoke }),
    async refresh() {
      /** @type {{ tokens: ListedToken[] }} */
      const { tokens } = await request("GET", path);
      const rows = tokens.map((it) => [it.name, `${it.role} in ${place(it.app)}`, clock(it.created), it.expires ? clock(it.expires) : "never", button("Revoke", "revoke", it.id)]);
      show(list, rows.length > 0 && table(["Name", "Role", "Made", "Expires", ""], rows));
    },
  };
}

/** @returns {View<Caller>} */
export function accountView() {
  const own = tokens();
  async function password() {
    const [old, next] = [input({ type: "password", required: true, autocomplete: "current-password" }), newPassword()];
    const send = () => request("PUT", "password", {}, { old: old.value, new: next.value });
    if (await askAndAct("Change your password", "Change", [labelled("Old password", old), labelled("New password", next)], send)) announce("The password is changed.");
  }
  const controls = html("div", { class: "actions" });
  const heading = withActions(html("div", { class: "heading" }, html("h1", {}, "Account"), controls), { password });
  return {
    title: "Account",
    element: html("div", { class: "stack" }, heading, own.element),
    refresh({ user }) {
      show(controls, isFromDirectory(user) ? note("Your password and roles come from the directory. Your tokens work while it vouches for you.") : button("Change your password", "password"));
      return own.refresh();
    },
  };
}

/** @returns {View<Caller>} */
export function usersView() {
  /** @type {{ name: string, roles: Record<string, Role> }[]} */
  let users = [];
  const list = html("div", { class: "card" });

  /** @param {string} name Empty for a new user. */
  function edit(name) {
    const [user, password, role] = [input({ required: true, value: name, readonly: name !== "" }), newPassword(), select([["", "none"], ...ROLES])];
    [password.required, password.placeholder] = [!name, name && "unchanged"];
    role.value = users.find((it) => it.name === name)?.roles["*"] ?? "";
    const fields = [labelled("User", user), labelled("Password", password), labelled("Role in every application", role)];
    return askAndAct(name ? "Edit a user" : "Add a user", "Save", fields, () => {
      const isTaken = !name && users.some((it) => it.name === user.value.trim().toLowerCase());
      if (isTaken) return Promise.resolve(announce("That user exists already."));
      return request("PUT", userPath(user.value), {}, { password: password.value || undefined, role: role.value || null });
    });
  }

  /** @param {string} name */
  const remove = (name) => askAndAct(`Remove ${name}?`, "Remove", [note("Their roles and tokens go too.")], () => request("DELETE", userPath(name)));

  const heading = html("div", { class: "heading" }, html("h1", {}, "Users"), button("Add a user", "edit"));
  return {
    title: "Users",
    element: withActions(html("div", { class: "stack" }, heading, list, note("A role in one application is given in its settings.")), { edit, remove }),
    async refresh() {
      ({ users } = await request("GET", "users"));
      show(list, table(["User", "Roles", ""], users.map(({ name, roles }) => [
        html("span", { class: "name" }, name),
        Object.entries(roles).map(([app, role]) => `${role} in ${place(app)}`).join(", ") || "none",
        html("div", { class: "actions end" }, !isFromDirectory(name) && button("Edit", "edit", name), button("Remove", "remove", name)),
      ])));
    },
  };
}

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function settingsView(app) {
  const [path, own, facts, people] = [appPath(app), tokens(app), html("div"), html("div")];
  /** @type {AppContext} */
  let latest;

  function edit() {
    const [team, environment] = [input({ value: latest.team }), input({ value: latest.environment })];
    const approval = select([["", "take effect at once"], ["yes", "need a second person's approval"]]);
    approval.value = latest.needs_approval ? "yes" : "";
    const send = () => request("PUT", path, {}, { team: team.value, environment: environment.value, needs_approval: approval.value !== "" });
    return askAndAct("Edit the application", "Save", [labelled("Team", team), labelled("Environment", environment), labelled("Changes", approval)], send);
  }

  async function remove() {
    const warning = note("Its versions, roles and tokens go for good. Its audit log stays.");
    if (await askAndAct(`Remove ${app}?`, "Remove", [warning], () => request("DELETE", path))) location.hash = "#/";
  }

  /** @type {(user: string, role: string | null) => Promise<unknown>} */
  const setRole = (user, role) => request("PUT", `${path}/grants/${encodeURIComponent(user.trim())}`, {}, { role });

  function grant() {
    const [user, role] = [input({ required: true }), select(ROLES)];
    return askAndAct("Give a role", "Give", [labelled("User", user), labelled("Role", role)], () => setRole(user.value, role.value));
  }

  const sections = [
    section("Application", html("div", { class: "actions" }, button("Edit", "edit"), button("Remove", "remove")), facts),
    section("People", button("Give a role", "grant"), people),
  ];
  return {
    title: "Settings",
    element: withActions(html("div", { class: "stack" }, ...sections, own.element), { edit, remove, grant, take: (user) => setRole(user, null) }),
    async refresh(context) {
      latest = context;
      /** @type {[{ grants: { user: string, app: string, role: Role }[] }, void]} */
      const [{ grants }] = await Promise.all([request("GET", `${path}/grants`), own.refresh()]);
      const changes = context.needs_approval ? "need a second person's approval" : "take effect at once";
      show(facts, table(["Team", "Environment", "Changes"], [[context.team || "–", context.environment || "–", changes]]));
      show(people, table(["User", "Role", ""], grants.map((it) => [it.user, `${it.role} in ${place(it.app)}`, it.app === app && !isFromDirectory(it.user) && button("Take away", "take", it.user)])));
    },
  };
}
