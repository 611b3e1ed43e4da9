// Drives the page for mounted.rs, whose host signs people in by a cookie.

import assert from "node:assert/strict";
import { button, drive, fitsEveryScreen, page, see } from "../support/browser.js";

const [url] = process.argv.slice(2);
const become = (value) => page.context().addCookies([{ name: "user", value, url: new URL(url).origin }]);

async function anOperatorComesWithoutTheSlashAndMakesAChange() {
  await become("alice");
  await page.goto(`${url}#/pools/a`);
  await see("#identity", "alice");
  assert.equal(page.url(), `${url}/#/pools/a`);
  assert.ok(await page.locator("#access").isHidden());
  await page.getByLabel("Max size").fill("16");
  await see("#verdict", "max_size 4 → 16");
  await button("Apply").click();
  await see(".entries li:first-child", "alice");
  await fitsEveryScreen();
}

async function aViewerIsOfferedNoChange() {
  await become("bob");
  await page.reload();
  await see("#identity", "<b>bob");
  await see(".access", "signed in as a viewer");
  await see(".entries li:first-child", "alice");
  assert.ok(await page.getByLabel("Max size").isDisabled());
  for (const name of ["Undo", "Sign in", "Sign in to make changes"]) assert.equal(await button(name).count(), 0, name);
}

async function theEndOfASignInShowsHoweverTheHostSaysIt() {
  for (const reply of [{ status: 401, body: "who?" }, { status: 302, headers: { location: "/login" } }]) {
    await page.route("**/api/**", (route) => route.fulfill(reply));
    await see("h1", "You are no longer signed in");
    await page.unroute("**/api/**");
    await see(".access", "viewer");
  }
}

await drive(async () => {
  const strays = [];
  page.on("request", (request) => request.url().startsWith(url) || strays.push(request.url()));
  await anOperatorComesWithoutTheSlashAndMakesAChange();
  await aViewerIsOfferedNoChange();
  await theEndOfASignInShowsHoweverTheHostSaysIt();
  assert.deepEqual(strays, []);
});
