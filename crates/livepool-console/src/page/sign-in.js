// The sign-in form, and the two halves of a sign-in through an OpenID Connect provider.

import { explain, request, setToken, storage } from "./api.js";
import { callout, html, input, note, show } from "./dom.js";
import { labelled } from "./forms.js";
import { forgetAll } from "./memory.js";
import { dropToken, open } from "./shell.js";

const PENDING = "livepool-sign-in";

const fault = html("div", { class: "callouts", role: "alert" });

/** @param {string} text */
const showFault = (text) => show(fault, callout("trouble", text));

/** @param {Error & { status: number }} refusal */
export function explainLockOut({ status, message }) {
  const why = dropToken();
  if (why === "link" && status === 401) showFault("The link's token is wrong, has expired or has been used. A set-up link works only until the first user is added.");
  else if (why) showFault(status === 401 ? "Your session has ended, or the console does not take your token." : `That does not sign you in: ${message}.`);
}

async function goToProvider() {
  try {
    /** @type {{ url: string, state: string, verifier: string }} */
    const { url, state, verifier } = await request("POST", "session/oidc/begin");
    storage.setItem(PENDING, JSON.stringify({ state, verifier, hash: location.hash }));
    location.assign(url);
  } catch (error) {
    showFault(explain(error));
  }
}

/** If the provider has just sent the browser back, this ends the sign-in. Only the tab that began it can. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const pending = JSON.parse(storage.getItem(PENDING) ?? "null");
  storage.removeItem(PENDING);
  history.replaceState(null, "", `${location.pathname}${pending?.hash ?? ""}`);
  if (pending?.state !== answer.get("state")) return showFault("That sign-in did not begin in this tab. Try again.");
  if (!answer.has("code")) return showFault(`The provider did not sign you in: ${answer.get("error_description") ?? answer.get("error")}`);
  try {
    setToken((await request("POST", "session/oidc/finish", {}, { code: answer.get("code"), verifier: pending.verifier })).token);
  } catch (error) {
    showFault(explain(error));
  }
}

export function signInForm() {
  const user = input({ autocomplete: "username", autofocus: true });
  const secret = input({ type: "password", required: true, autocomplete: "current-password" });
  const provider = html("button", { type: "button", hidden: true, click: goToProvider }, "Use single sign-on");
  const directory = note("Your directory's name and password work here.");
  directory.hidden = true;
  request("GET", "session/methods").then(({ oidc, ldap }) => ([provider.hidden, directory.hidden] = [!oidc, !ldap]), () => {});
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    try {
      const given = { user: user.value, password: secret.value };
      const token = given.user.trim() ? (await request("POST", "session", {}, given)).token : given.password.trim();
      await request("GET", "status", {}, undefined, token);
      setToken(token);
      secret.value = "";
      show(fault);
      forgetAll();
      open();
    } catch (error) {
      showFault(explain(error));
    }
  }
  return html(
    "form",
    { class: "card stack sign-in", submit },
    html("h1", {}, "Sign in"),
    directory,
    labelled("User", user),
    labelled("Password", secret),
    fault,
    html("button", { class: "primary" }, "Sign in"),
    provider,
    note("To sign in with a token, leave the user empty and give the token as the password."),
  );
}
