// A user's own tokens, or those of an application's instances.

import { request } from "./api.js";
import { ask } from "./dialogs.js";
import { button, callout, html, input, note, select, show, table } from "./dom.js";
import { clock } from "./format.js";
import { ROLES, appPath, confirm, describeRoles, labelled, section } from "./forms.js";

/** @param {{ token: string, warnings: string[] }} made */
function showToken({ token, warnings }) {
  const text = input({ readonly: true, value: token, class: "token", "aria-label": "The token" });
  const copy = button("Copy", () => {
    text.select();
    // The clipboard's own API is missing from a page that is served without TLS.
    show(copy, document.execCommand("copy") ? "Copied" : "Copy it by hand");
  });
  const about = note("Put it in LIVEPOOL_CONSOLE_TOKEN. It is not shown again.");
  return ask("The new token", [about, html("div", { class: "actions" }, text, copy), ...warnings.map((it) => callout("warning", it))]);
}

/**
 * Offers only what the user has: the applications that they see, and no role above their highest.
 * @param {App[]} apps
 * @param {Role | null} own Their role in every application.
 */
function scope(apps, own) {
  const highest = Math.max(0, ...[own, ...apps.map((it) => it.role)].map((role) => ROLES.findIndex(([name]) => name === role)));
  const [role, within] = [select(ROLES.slice(0, highest + 1)), select([["", "every one"], ...apps.map((it) => [it.name, it.name])])];
  return { fields: [labelled("Role", role), labelled("Application", within)], values: () => ({ role: role.value, app: within.value || undefined }) };
}

/** @param {string} [app] */
export function tokens(app) {
  const [path, list] = [app ? `${appPath(app)}/tokens` : "tokens", html("div")];
  const about = app
    ? "With one, an instance can read this document and report, and do nothing else."
    : "For the command line and scripts. A token acts as you, with at most its own role.";
  /** @type {App[]} */
  let apps = [];
  /** @type {Role | null} */
  let own = null;

  async function make() {
    const [name, lasting] = [input({ required: true }), select([["", "never"], ["30d", "in 30 days"], ["365d", "in a year"]])];
    const chosen = app ? null : scope(apps, own);
    const send = () => request("POST", path, {}, { name: name.value, for: lasting.value || undefined, ...chosen?.values() });
    const made = await ask("Make a token", [labelled("Name", name), labelled("Expires", lasting), ...(chosen?.fields ?? [])], "Make", send);
    if (made) await showToken(made);
  }

  /** @param {ListedToken} token */
  function revoke({ id, name, created }) {
    const warning = note(`It was made at ${clock(created)}. Whatever uses it is refused from now on.`);
    return confirm(`Revoke the token ${name}?`, [warning], "Revoke", (reason) => request("DELETE", `${path}/${id}`, { reason }));
  }

  /** @param {ListedToken} token */
  function reach(token) {
    if (app) return `instance of ${app}`;
    const isUnseen = token.app !== "*" && !apps.some((it) => it.name === token.app);
    return isUnseen ? `none: you have no application ${token.app}` : describeRoles(token.roles);
  }

  return {
    element: section(app ? "Instances' tokens" : "Your tokens", button("Make a token", make), note(about), list),
    /** @param {Role | null} role */
    async refresh(role = null) {
      /** @type {[{ tokens: ListedToken[] }, { apps: App[] }]} */
      const [{ tokens }, seen] = await Promise.all([request("GET", path), app ? { apps } : request("GET", "apps")]);
      [apps, own] = [seen.apps, role];
      const rows = tokens.map((it) => [html("span", { class: "name" }, it.name), reach(it), clock(it.created), it.expires ? clock(it.expires) : "never", button("Revoke", () => revoke(it))]);
      show(list, rows.length > 0 && table(["Name", "Role", "Made", "Expires", ""], rows, tokens.map((it) => it.id)));
    },
  };
}
