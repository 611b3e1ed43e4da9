// Drives the page for care.rs, where a careless page would change the wrong thing or say what is not so.

import assert from "node:assert/strict";
import { answer, button, dialog, drive, fitsEveryScreen, gone, hasValue, page, see } from "../../../livepool/tests/support/browser.js";
import { PASSWORD, signIn, tab, version } from "./rig/page.js";

const [url, root] = process.argv.slice(2);
const LONG = "a".repeat(60);

async function api(method, path, body) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const reply = await fetch(`${url}api/v1/${path}`, { method, headers: { Authorization: `Bearer ${root}` }, body: text });
  assert.ok(reply.ok, `${path}: ${reply.status}`);
  return reply.json();
}

const release = (size, query = "") => api("PUT", `apps/shop/config?${query}`, `[pools.a]\nmax_size = ${size}\n`);
const row = (text) => page.locator("tbody tr", { hasText: text });
const open = (path) => page.goto(`${url}#/${path}`);

async function become(user) {
  await button("Sign out").click();
  await signIn(user);
  await see("#user", user);
}

async function aLinkThatFailsSaysWhy() {
  await page.goto(`${url}#token=lp_used`);
  await see(".callout", "A set-up link works only until the first user is added");
  await fitsEveryScreen();
  await signIn("ada");
  await see("#user", "ada");
}

async function dialogsSendOnlyWhatWasEdited() {
  await button("Add an application").click();
  await answer("Add", { Name: "shop", Team: "intruders" }, "exists already");
  assert.equal(await dialog.getByLabel("Team").inputValue(), "intruders");
  await fitsEveryScreen();

  await open("apps/shop/settings");
  await dialog.waitFor({ state: "detached" });
  await button("Edit").click();
  await api("PUT", "apps/shop", { needs_approval: true, environment: "theirs" });
  await answer("Save", { Environment: "mine" }, "changed meanwhile");
  await answer("Save", { Environment: "", Team: "sales" });
  await see("tbody", /sales.*theirs.*second person/);
  await api("PUT", "apps/shop", { needs_approval: false });

  await api("PUT", `users/${LONG}`, { password: PASSWORD, role: "administrator" });
  await tab("Users");
  await button("Edit", row(LONG)).click();
  await api("PUT", `users/${LONG}`, { role: "viewer" });
  await answer("Save", { Password: `${PASSWORD}!` });
  await row(LONG).getByText("viewer in every application").waitFor();
  await fitsEveryScreen();
  await button("Edit", row(LONG)).click();
  await api("DELETE", `users/${LONG}`);
  await answer("Save", { Password: PASSWORD }, "has been removed meanwhile");
  await page.keyboard.press("Escape");
}

async function aDoubleClickActsOnce() {
  await open("apps/shop/settings");
  await button("Take away", row("carol")).dblclick();
  await see("dialog", "Take carol's role away?");
  await dialog.getByLabel("Reason").fill("left the team");
  await button("Take away", dialog).dblclick();
  await gone("tbody tr", "carol");
  assert.equal(await dialog.count(), 0);
  await row("dave").waitFor();
  await fitsEveryScreen();

  await release(5);
  await tab("Versions");
  await button("Roll back", version(2)).dblclick();
  await see("dialog", /Roll version 2 back, to version 1\?.*max_size 5 → 4/);
  await button("Roll back", dialog).dblclick();
  await version(3).getByText("in force").waitFor();
  assert.equal(await dialog.count(), 0);
}

async function aKeyPressStaysWithItsVersion() {
  await api("PUT", "apps/shop", { needs_approval: true });
  await release(6);
  await button("Approve", version(4)).focus();
  await release(7);
  await version(5).waitFor();
  await page.keyboard.press("Enter");
  await see("dialog", /Approve version 4\?.*max_size 4 → 6.*supersedes version 5/);
  await fitsEveryScreen();
  await release(8);
  await answer("Approve", {}, "changed meanwhile");
  await page.keyboard.press("Escape");
  await button("Approve", version(4)).click();
  await answer("Approve", { Reason: "looks right" });
  await version(5).getByText("not released").waitFor();

  await button("Compare", version(1)).click();
  await see("dialog", "max_size 4 → 6");
  await dialog.getByLabel("From version").fill("6");
  await see("dialog", "max_size 8 → 6");
  await fitsEveryScreen();
  await page.keyboard.press("Escape");
}

async function anOperatorIsOfferedOnlyWhatWillBeTaken() {
  await become("bob");
  await open("apps/shop/instances/one");
  await see(".access", "only an administrator can override");
  assert.ok(await page.getByLabel("Max size").isDisabled());

  await open("apps/shop/pools/a");
  await page.getByLabel("Max size").fill("7");
  await button("Apply").click();
  await page.getByRole("link", { name: "Review" }).click();
  await button("Withdraw").click();
  await answer("Withdraw");
  await see(".version", "Withdrawn by bob");

  await tab("Account");
  await button("Make a token").click();
  assert.deepEqual(await dialog.getByLabel("Role").locator("option").allTextContents(), ["viewer", "operator"]);
  await dialog.getByLabel("Name").fill("deploy");
  await dialog.getByLabel("Role").selectOption("operator");
  await button("Make").click();
  await button("Copy").click();
  await button("Copied").waitFor();
  await fitsEveryScreen();
  await page.keyboard.press("Escape");
  await see("tbody", "operator in shop");

  await page.route("**/api/v1/session", (route) => route.abort(), { times: 1 });
  await button("Sign out").click();
  await see("#toast", "You are still signed in");
  await become("ada");
  await api("PUT", "apps/shop", { needs_approval: false });
}

async function eachValueOfAnOverrideKeepsItsEndAndReason() {
  const values = async () => (await api("GET", "apps/shop/instances/one")).override.values;
  await api("PATCH", "apps/shop/pools/a?instance=one&for=24h&reason=hot", { max_size: 7, keep_alive: "7s" });
  const [kept, edited] = await values();
  await open("apps/shop/instances/one");
  await see(".callout", "The override is in force");
  await page.getByLabel("Max size").fill("8");
  await button("Apply").click();
  await see(".callout.override", "max_size = 8");
  assert.deepEqual(await values(), [kept, { ...edited, value: 8, author: "ada" }]);

  await button("Change when the override of max_size ends").click();
  await page.getByLabel("How long it lasts").selectOption("2h");
  await see("#verdict", "max_size 8 → 8 until");
  await fitsEveryScreen();
  await button("Apply").click();
  await see(".tag.override", "2 h left");
  assert.deepEqual((await values())[0], kept);

  await button("Clear the override of keep_alive").click();
  await button("Apply").click();
  await see("#toast", "The override is removed");

  await open("apps/shop/pools/a");
  await page.getByLabel("Max size").fill("7");
  await see("#verdict", /it ends the override on "one"/);
  await api("PATCH", "apps/shop/pools/a?instance=two&for=1h", { max_size: 9 });
  await button("Apply").click();
  await see("#verdict", /Nothing was applied.*it ends the override on "two"/);

  await open("apps/shop/instances/two");
  await button("End the override").click();
  await api("PATCH", "apps/shop/pools/a?instance=two&for=1h", { keep_alive: "9s" });
  await answer("End it", {}, "changed meanwhile");
  await open("apps/shop/pools/a");
}

async function aDraftOutlivesTabsReloadsAndRefusals() {
  const box = page.getByLabel("Document");
  await release(5, "stage=1&watch=1h");
  await see(".access", "Promote it or roll it back first");
  await tab("Document");
  await box.fill(`[pools.a]\n${"# a remark\n".repeat(80)}max_sise = 3`);
  await button("Go to line 82").click();
  assert.equal(await box.evaluate((it) => it.scrollTop > 0 && it.value.slice(it.selectionStart, it.selectionEnd)), "max_sise = 3");
  await see(".numbers", /\b82$/);
  await fitsEveryScreen();

  await box.fill("[pools.b]");
  await page.getByLabel("Reason").fill("tidying up");
  await see("#verdict", "is being rolled out");
  await tab("Versions");
  await see(".version", "First to");
  await fitsEveryScreen();
  await tab("Document");
  await page.reload();
  await see("#verdict", "is being rolled out");
  assert.equal(await page.getByLabel("Reason").inputValue(), "tidying up");
  await api("POST", "apps/shop/versions/8/abort");
  await see("#verdict", /keeps running, on the defaults.*"a"/);

  await release(4);
  await see("#verdict", /Version 9 was released while you edited version 4.*max_size 6 → 4/);
  await button("Keep my text").click();
  await see("#verdict", "max_size 4 → unset");
  await button("Reset").click();
}

async function theFormSaysWhatTheInstancesRun() {
  await release(99);
  await open("apps/shop/pools/a");
  await see(".access .callout", /not in force on one, two.*at most 9/);
  await hasValue("max_size", "4");
  await fitsEveryScreen();
  await button("Put max_size back in the document").click();
  await see("#verdict", "max_size 99 → 4");
  await button("Apply").click();
  await gone(".access .callout");

  await open("apps/shop/instances");
  await row("dead").getByText("silent").waitFor();
  await fitsEveryScreen();
  await page.getByRole("link", { name: "dead" }).click();
  await see(".members .pill", "no report");
  await page.getByLabel("Max size").fill("7");
  await see("#verdict", "this instance is silent");
  await button("Apply").click();
  await see(".callout", "nobody knows whether the override is in force");
}

async function theAuditLogIsFiltered() {
  await open("audit");
  await see(".audit", "withdrew version 7");
  assert.equal(await row("signed in").count(), 0);
  await fitsEveryScreen();
  await page.getByLabel("Text").fill("LEFT THE");
  await see(".audit tbody tr:only-child", "carol");
  await page.getByLabel("Text").fill("");
  await page.getByLabel("Person").fill("bob");
  await page.getByLabel("Show").selectOption("true");
  await see(".audit tbody tr:only-child", "signed in");
  await page.getByLabel("To", { exact: true }).fill("2020-01-01T00:00");
  await see(".audit .footer", /^0 entries/);
}

async function aDialogEndsWithItsSession() {
  await tab("Users");
  await button("Remove", row("dave")).click();
  await api("PUT", "users/ada", { password: `${PASSWORD}!` });
  await dialog.waitFor({ state: "detached" });
  await see(".callout", "Your session has ended");
}

await drive(async () => {
  await aLinkThatFailsSaysWhy();
  await dialogsSendOnlyWhatWasEdited();
  await aDoubleClickActsOnce();
  await aKeyPressStaysWithItsVersion();
  await anOperatorIsOfferedOnlyWhatWillBeTaken();
  await eachValueOfAnOverrideKeepsItsEndAndReason();
  await aDraftOutlivesTabsReloadsAndRefusals();
  await theFormSaysWhatTheInstancesRun();
  await theAuditLogIsFiltered();
  await aDialogEndsWithItsSession();
});
