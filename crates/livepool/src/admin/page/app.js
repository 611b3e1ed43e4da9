// A service's page: its views, and the sign-in, which is by a token unless the service has its own.

import { alertsView } from "./alerts.js";
import { Refusal, getToken, request, setToken } from "./api.js";
import { ask } from "./dialogs.js";
import { button, html, input, note, show } from "./dom.js";
import { changesView } from "./history.js";
import { overview } from "./overview.js";
import { poolView } from "./pool.js";
import { banner, byId, dropToken, leave, start } from "./shell.js";

const WRONG = {
  link: "The token in the link is wrong. If the service has restarted, it may have a new one.",
  stored: "The service no longer takes your token. If it has restarted, it may have a new one.",
};

let isSignedIn = false;
let hasHostSignIn = false;

function signIn() {
  const field = input({ type: "password", required: true, "aria-label": "Token" });
  return ask("Sign in", [note("Enter the token that the service was given, in code or in LIVEPOOL_TOKEN."), field], "Sign in", async () => {
    const token = field.value.trim();
    const isTaken = await request("GET", "status", {}, undefined, token).then(
      (status) => status.access !== "needs_token",
      (error) => (error instanceof Refusal ? false : Promise.reject(error)),
    );
    if (!isTaken) throw new Refusal(401, { message: "That token is wrong." });
    setToken(token);
  });
}

/** @param {Status["access"]} access */
function showAccess(access) {
  const wrong = access === "needs_token" && dropToken();
  isSignedIn = getToken() !== "";
  if (wrong || isSignedIn) banner("token", wrong ? WRONG[wrong] : null);
  show(byId("access"), isSignedIn ? "Sign out" : "Sign in");
  byId("access").hidden = hasHostSignIn || (access !== "needs_token" && !isSignedIn);
}

byId("access").addEventListener("click", () => (isSignedIn ? leave() : signIn()));

start({
  route([page, name]) {
    if (page === "pools" && name) return poolView(name, signIn);
    return (page === "alerts" ? alertsView : page === "changes" ? changesView : overview)();
  },
  /** @param {Status} status */
  showStatus(status) {
    hasHostSignIn = typeof status.actor === "string";
    showAccess(status.access);
    const service = status.service ? `${status.service} on ${status.instance}` : location.host;
    show(byId("identity"), hasHostSignIn ? `${service} · ${status.actor}` : service);
    banner("source", status.source?.error && `The last good settings stay in force. ${status.source.error}`);
    return `${status.access} ${status.actor}`;
  },
  locked() {
    showAccess("needs_token");
    // A reload leads to the service's own sign-in.
    const click = hasHostSignIn ? () => location.reload() : signIn;
    const heading = hasHostSignIn ? "You are no longer signed in" : "This service needs its token";
    return html("div", { class: "card empty" }, html("h1", {}, heading), button("Sign in", click, true));
  },
});
