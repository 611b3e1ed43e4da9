// Drives the sign-ins for directory.rs, through nginx.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { button, drive, fitsEveryScreen, page, see } from "../../../livepool/tests/support/browser.js";

const [url, accountsFile] = process.argv.slice(2);

async function signOn(account) {
  await page.context().clearCookies();
  await button("Use single sign-on").click();
  await page.getByLabel("Account").fill(account);
  await page.keyboard.press("Enter");
}

async function theProviderSendsSomeoneBackToWhereTheyWere() {
  await page.goto(`${url.slice(0, -1)}#/apps/shop/instances`);
  await fitsEveryScreen();
  const finish = page.waitForRequest((it) => it.url().endsWith("oidc/finish"));
  await signOn("1");
  await see("#user", "oidc:first");
  assert.equal(page.url(), `${url}#/apps/shop/instances`);
  await see(".note", `console://${new URL(url).host}/shop?tls=true&base=/livepool`);
  const again = await page.request.post((await finish).url(), { data: (await finish).postData() });
  assert.equal(again.status(), 401);
  await button("Sign out").click();
}

async function aStolenCodeIsOfNoUse() {
  await page.route("**/oidc/finish", (route) => route.continue({ postData: { ...route.request().postDataJSON(), verifier: "v".repeat(43) } }), { times: 1 });
  await signOn("1");
  await see(".callout", "invalid_grant");
  await page.goto(`${url}?code=theirs&state=theirs`);
  await see(".callout", "did not begin in this tab");
}

async function aNewNameAtTheProviderChangesNothing() {
  const accounts = JSON.parse(readFileSync(accountsFile, "utf8"));
  accounts[1].preferred_username = "renamed";
  writeFileSync(accountsFile, JSON.stringify(accounts));
  await signOn("1");
  await see("#user", "oidc:first");
  await page.getByRole("link", { name: "Account" }).click();
  await see(".note", "come from the directory");
  await button("Make a token").click();
  await page.getByLabel("Name").fill("deploy");
  await button("Make").click();
  assert.match(await page.getByLabel("The token", { exact: true }).inputValue(), /^lp_/);
  await page.keyboard.press("Escape");
  await button("Sign out").click();
}

await drive(async () => {
  await theProviderSendsSomeoneBackToWhereTheyWere();
  await aStolenCodeIsOfNoUse();
  for (const [account, refusal] of [["2", "in no group"], ["3", "someone else has signed in as"], ["", "they said no"]]) {
    await signOn(account);
    await see(".callout", refusal);
  }
  await aNewNameAtTheProviderChangesNothing();
  await page.getByLabel("User").fill("ada");
  await page.getByLabel("Password").fill("ldap-ada");
  await page.keyboard.press("Enter");
  await see("#user", "ldap:ada");
});
