// The console's page: its views, and who is signed in.

import { accountView, usersView } from "./access.js";
import { Refusal, request } from "./api.js";
import { applicationView } from "./application.js";
import { applicationsView } from "./applications.js";
import { auditView } from "./audit.js";
import { show } from "./dom.js";
import { announce, banner, byId, leave, start } from "./shell.js";
import { explainLockOut, returnFromProvider, signInForm } from "./sign-in.js";

const STORAGE_FAILING = "The console cannot store reports: its database may be full or read-only. The figures are old, and no rollout is judged. Instances still get their documents.";

/** @type {Caller | null} */
let caller = null;

/** @param {Caller | null} status */
function showStatus(status) {
  caller = status;
  const isAdministrator = status?.role === "administrator";
  const shown = { "to-apps": status, "to-users": isAdministrator, "to-audit": isAdministrator, "to-account": status?.is_session, access: status };
  Object.entries(shown).forEach(([id, isShown]) => (byId(id).hidden = !isShown));
  show(byId("user"), status && ` · ${status.user}`);
  banner("storage", status?.is_storage_failing ? STORAGE_FAILING : null);
  return status?.user ?? "";
}

byId("access").addEventListener("click", async () => {
  try {
    if (caller?.is_session) await request("DELETE", "session");
  } catch (error) {
    const hasEnded = error instanceof Refusal && error.status === 401;
    if (!hasEnded) return announce("You are still signed in: the console did not end your session. Try again.");
  }
  leave();
});

await returnFromProvider();
const form = signInForm();
start({
  route([page, name, ...rest]) {
    if (page === "apps" && name) return applicationView(name, rest);
    return (page === "users" ? usersView : page === "audit" ? auditView : page === "account" ? accountView : applicationsView)();
  },
  showStatus,
  locked(refusal) {
    explainLockOut(refusal);
    showStatus(null);
    return form;
  },
});
