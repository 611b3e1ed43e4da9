// An OpenID Connect provider for `scripts/servers`. It runs in a folder with its certificate, the
// console's address in `redirect`, and `accounts.json`. Whoever opens /interaction/ID?as=ACCOUNT is signed in.

import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const read = (name) => readFileSync(name, "utf8");

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [{ client_id: "console", client_secret: "open-sesame", redirect_uris: [read("redirect")] }],
  claims: { profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(read("accounts.json"))[sub] }) }),
});

async function interact(request, response) {
  const accountId = new URL(request.url, provider.issuer).searchParams.get("as");
  if (accountId === null) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><input name="as" aria-label="Account"></form>');
  }
  if (accountId === "") return provider.interactionFinished(request, response, { error: "access_denied", error_description: "they said no" });
  const grant = new provider.Grant({ accountId, clientId: "console" });
  grant.addOIDCScope("openid profile groups");
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
const respond = (request, response) => (request.url.startsWith("/interaction/") ? interact : serve)(request, response);
createServer({ cert: read("cert.pem"), key: read("key.pem") }, respond).listen(port, "127.0.0.1");
