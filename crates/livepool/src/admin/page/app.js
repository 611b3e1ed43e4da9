// A service's page: its views, and the sign-in, which is by a token unless the service has its own.

import { alertsView } from "./alerts.js";
import { Refusal, hasToken, request, setToken } from "./api.js";
import { askForToken } from "./dialogs.js";
import { html, show } from "./dom.js";
import { changesView } from "./history.js";
import { overview } from "./overview.js";
import { poolView } from "./pool.js";
import { banner, byId, refresh, start } from "./shell.js";

let isSignedIn = false;
let hasHostSignIn = false;

async function signIn() {
  for (let token = await askForToken(false); token !== null; token = await askForToken(true)) {
    setToken(token);
    const isWrong = await request("GET", "status").then(
      (status) => status.access === "needs_token",
      (error) => error instanceof Refusal,
    );
    if (!isWrong) break;
    setToken("");
  }
  refresh();
}

/** @param {Status["access"]} access */
function showAccess(access) {
  isSignedIn = access !== "needs_token" && hasToken();
  show(byId("access"), isSignedIn ? "Sign out" : "Sign in");
  byId("access").hidden = hasHostSignIn || (access !== "needs_token" && !isSignedIn);
}

byId("access").addEventListener("click", () => {
  if (!isSignedIn) return signIn();
  setToken("");
  refresh();
});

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
  },
  locked() {
    showAccess("needs_token");
    // A reload leads to the service's own sign-in.
    const click = hasHostSignIn ? () => location.reload() : signIn;
    const heading = hasHostSignIn ? "You are no longer signed in" : "This service needs its token";
    const button = html("button", { type: "button", class: "primary", click }, "Sign in");
    return html("div", { class: "card empty" }, html("h1", {}, heading), button);
  },
});
