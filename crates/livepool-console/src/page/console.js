// The console's page: its views, and who is signed in.

import { accountView, usersView } from "./access.js";
import { request, setToken } from "./api.js";
import { applicationView } from "./application.js";
import { applicationsView } from "./applications.js";
import { auditView } from "./audit.js";
import { show } from "./dom.js";
import { banner, byId, open, start } from "./shell.js";
import { returnFromProvider, signInForm } from "./sign-in.js";

const STORAGE_FAILING = "The console cannot store reports: its database may be full or read-only. The figures are old, and no rollout is judged. Instances still get their documents.";

/** @type {Caller | null} */
let caller = null;

/** @param {Caller | null} status */
function showStatus(status) {
  caller = status;
  const isAdministrator = status?.role === "administrator";
  const shown = { "to-apps": status, "to-users": isAdministrator, "to-audit": isAdministrator, "to-account": status?.is_session, access: status };
  Object.entries(shown).forEach(([id, isShown]) => (byId(id).hidden = !isShown));
  show(byId("user"), status?.user);
  banner("storage", status?.is_storage_failing ? STORAGE_FAILING : null);
}

byId("access").addEventListener("click", async () => {
  if (caller?.is_session) await request("DELETE", "session").catch(() => {});
  setToken("");
  open();
});

await returnFromProvider();
const form = signInForm();
start({
  route([page, name, ...rest]) {
    if (page === "apps" && name) return applicationView(name, rest);
    return (page === "users" ? usersView : page === "audit" ? auditView : page === "account" ? accountView : applicationsView)();
  },
  showStatus,
  locked() {
    showStatus(null);
    return form;
  },
});
