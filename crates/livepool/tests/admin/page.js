// Drives the page for browser.rs. Each step waits for what it expects, and fails if that never comes.

import assert from "node:assert/strict";
import { button, drive, fitsEveryScreen, hasValue, isFirefox, page, see } from "../support/browser.js";

const [url, exposedUrl, token, html] = process.argv.slice(2);

async function troubleComesFirstAndNamesStayText() {
  await page.goto(url);
  await see("tbody tr.trouble:first-child", `z${html}`);
  await see("tbody tr:first-child", "+ 1,200 waiting");
  await see(".tile.trouble", "1,200 for room");
  await see(".footer", "Showing 50 of 505 pools");
  await fitsEveryScreen();
  await page.locator("tbody a").first().click();
  await see("h1", `z${html}`);
  await see(".tasks td", html);
  await see(".callout", "no task has ended");
  await see(".legend", "waiting for room 1,200");
  await hasValue("max_waiting", "unbounded");
  await fitsEveryScreen();
  assert.equal(await page.locator("main img").count(), 0);
  await page.getByRole("link", { name: "Alerts" }).click();
  await see(".entries a", html);
  assert.equal(await page.locator("main img").count(), 0);

  await page.getByRole("link", { name: "Pools" }).click();
  await page.getByLabel("Filter pools").fill("IDLE-499");
  await see("tbody tr:only-child", "idle-499");
}

async function numbersAreLive() {
  await page.goto(`${url}#/pools/a`);
  const completed = await page.locator(".tile strong").first().textContent();
  await page.waitForFunction((before) => document.querySelector(".tile strong").textContent !== before, completed);
  await page.locator(".plot path.line[d^=M]").first().waitFor({ state: "attached" });
}

async function changesNeedTheToken() {
  assert.ok(await page.getByLabel("Max size").isDisabled());
  await button("Sign in to make changes").click();
  for (const attempt of ["wrong", token]) {
    await page.getByLabel("Token").fill(attempt);
    await page.keyboard.press("Enter");
    await see(...(attempt === token ? ["#access", "Sign out"] : ["dialog", "That token is wrong"]));
  }
}

async function anInvalidEditIsRefusedAndAValidOneAppliedAndUndone() {
  await page.getByLabel("Max size").fill("1");
  await see("#verdict", "core_size is 2, above max_size 1");
  assert.ok(await button("Apply").isDisabled());
  await page.keyboard.press("Enter");

  await page.getByLabel("How long it lasts").selectOption("30m");
  await page.getByLabel("Max size").fill("16");
  await see("#verdict", "max_size 4 → 16 until");
  await page.keyboard.press("Enter");
  await see(".tag.override", "min left");
  await page.locator(".plot .mark").first().waitFor({ state: "attached" });

  await button("Undo").click();
  await see("dialog", "max_size 16 → 4");
  await button("Undo", page.locator("dialog")).click();
  await see(".entries", "undone");
  await hasValue("max_size", "4");
}

async function aStaleEditIsShownAgainAndAnOverrideCleared() {
  await page.getByLabel("Max size").fill("9");
  await see("#verdict", "max_size 4 → 9");
  const headers = { Authorization: `Bearer ${token}` };
  await fetch(`${url}api/v1/pools/a`, { method: "PATCH", headers, body: '{"core_size": 1}' });
  await hasValue("core_size", "1");
  await see("#verdict", /changed while you were editing.*core_size 2 → 1/);
  assert.ok(await button("Apply").isDisabled());
  await button("Keep my edit").click();
  await button("Apply").click();
  await see(".entries li:first-child", "max_size 4 → 9");
  await button("Clear the override of max_size").click();
  await see("#verdict", "max_size 9 → 4");
  await button("Apply").click();
  await see(".entries li:first-child", "max_size 9 → 4");
}

async function aSizeByCpusStaysAnExpression() {
  await page.getByLabel("Max size").fill("4*cpus");
  await see("#verdict", "max_size 4 → 4 * cpus");
  await button("Apply").click();
  await see(".entries li:first-child", "max_size 4 → 4 * cpus");
  await page.reload();
  await hasValue("max_size", "4 * cpus");
}

const labels = () => page.locator(".field label").allTextContents();

async function aLimitShowsItsHoldersAndIsResized() {
  await page.goto(`${url}#/`);
  await page.getByLabel("Filter pools").fill("memory");
  await see("tbody tr:only-child:has-text('limit')", "3 MiB / 512 MiB");
  await page.getByRole("link", { name: "memory" }).click();
  await see(".chart:has-text('Permits')", "in use 3 MiB");
  await see(".tile:has-text('Failed')", "1");
  await see(".tasks tr:has-text('3 MiB'):has-text('browser.rs')", html);
  await see(".groups tr:has-text('3 MiB')", "<img src=x onerror=");
  assert.equal(await page.locator("main img").count(), 0);
  assert.doesNotMatch(await page.locator(".charts, .rest").allInnerTexts().then(String), /thread/i);
  assert.deepEqual((await labels()).slice(0, 4), ["Min size", "Max size", "Queue capacity", "Growth"]);
  await hasValue("max_size", "512MiB");
  await fitsEveryScreen();
  await page.getByLabel("Max size").fill("1 GiB");
  await see("#verdict", "max_size 512MiB → 1GiB");
  await button("Apply").click();
  await see(".legend", "max 1 GiB");
}

async function anExternalPoolSaysWhatIsUnknown() {
  await page.goto(`${url}#/`);
  await page.getByLabel("Filter pools").fill("broken");
  await see("tbody tr:only-child td[data-label='In use']", "unknown");
  assert.doesNotMatch(await page.locator("tbody").innerText(), /\d/);
  await page.getByRole("link", { name: "broken" }).click();
  await see(".callout", "its callback panicked");
  await see(".access", "only watched");
  assert.ok(await page.getByLabel("Max size").isDisabled());
  await fitsEveryScreen();

  await page.goto(`${url}#/pools/db`);
  await see(".legend", "in use 3");
  await see(".tile:has-text('Waiting')", "unknown");
  assert.deepEqual(await labels(), ["Max size", "Fleet budget"]);
  await page.getByLabel("Max size").fill("20");
  await see("#verdict", "max_size 10 → 20");
  await button("Apply").click();
  await see(".entries li:first-child", "max_size 10 → 20");
}

async function aLostConnectionShowsAndMends() {
  await page.route("**/api/**", (route) => route.abort());
  await see("#lost", "What you see is from");
  await page.locator("main.stale").waitFor();
  await page.unroute("**/api/**");
  await page.locator("#lost").waitFor({ state: "hidden" });
}

async function theThemeFollowsTheSystemUntilItIsChosen() {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#theme").click();
  await page.reload();
  await see("#connection", "Live");
  assert.equal(await background(), light);
}

async function beyondLoopbackEvenReadingNeedsTheToken() {
  await page.goto(exposedUrl);
  await see("h1", "This service needs its token");
  await page.goto(`${exposedUrl}#token=${token}`);
  await see("tbody", "idle-0");
  assert.ok(!page.url().includes(token));
}

await drive(async () => {
  await troubleComesFirstAndNamesStayText();
  await numbersAreLive();
  await changesNeedTheToken();
  await anInvalidEditIsRefusedAndAValidOneAppliedAndUndone();
  await aStaleEditIsShownAgainAndAnOverrideCleared();
  await aSizeByCpusStaysAnExpression();
  await aLimitShowsItsHoldersAndIsResized();
  await anExternalPoolSaysWhatIsUnknown();
  await aLostConnectionShowsAndMends();
  // Playwright cannot tell Firefox what the system prefers.
  if (!isFirefox) await theThemeFollowsTheSystemUntilItIsChosen();
  await beyondLoopbackEvenReadingNeedsTheToken();
});
