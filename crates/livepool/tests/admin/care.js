// Drives the page for browser.rs, where a careless page would change the wrong thing or say what is not so.

import assert from "node:assert/strict";
import { answer, button, dialog, drive, fitsEveryScreen, gone, hasValue, page, see } from "../support/browser.js";

const [url, token, readToken] = process.argv.slice(2);

async function api(method, path, body) {
  const reply = await fetch(`${url}api/v1/${path}`, { method, headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  assert.equal(reply.status, 200, path);
  return reply.json();
}

async function eachTokenIsExplained() {
  await page.goto(`${url}#token=wröng`);
  await see("#token", "The token in the link is wrong");
  await see("h1", "This service needs its token");
  await page.route("**/api/**", (route) => route.abort());
  await see("#lost", "The connection is lost");
  await page.evaluate(() => scrollTo(0, 1000));
  const [lost, wrong] = await Promise.all(["#lost", "#token"].map((it) => page.locator(it).boundingBox()));
  assert.ok(lost.y + lost.height <= wrong.y + 1);
  await fitsEveryScreen();
  await page.unroute("**/api/**");

  await button("Sign in", page.locator("main")).click();
  await answer("Sign in", { Token: readToken });
  await gone("#token");
  await page.goto(`${url}#/pools/a`);
  await see(".access", "Read-only");
  assert.ok(await page.getByLabel("Max size").isDisabled());
  await page.goto(`${url}#token=${token}`);
}

async function eachKindOfTroubleShows() {
  await page.getByLabel("Filter pools").fill("odd-");
  await see("tr:has-text('odd-stalls') .pill.trouble", "stalled");
  await see("tr:has-text('odd-fails') .pill.trouble", "fail");
  await see("tr:has-text('odd-stopped') .pill", "terminated");
  await fitsEveryScreen();
  await page.getByRole("link", { name: "odd-panics" }).click();
  await see(".tile:has-text('Panicked') strong", "3");
  await page.goto(`${url}#/pools/odd-stopped`);
  await see(".heading .pill", "terminated");
}

async function longListsCanBeSearchedAndShownWhole() {
  await page.goto(`${url}#/pools/odd-stalls`);
  await see(".tasks .footer", "Showing 16 of 20 tasks");
  await page.getByLabel("Filter tasks").fill("job-19");
  await see(".tasks tbody tr:only-child", "job-19");
  await page.getByLabel("Filter tasks").fill("");
  await button("Show more").click();
  await see(".tasks .footer", /^20 tasks/);
  await fitsEveryScreen();
  await page.getByRole("link", { name: "Alerts" }).click();
  await see(".footer", /Showing 50 of \d+ recent alerts/);
  await fitsEveryScreen();
  await page.getByRole("link", { name: "Changes" }).click();
  await see(".note", /no longer keeps \d+ older changes/);
  await page.getByLabel("Filter changes").fill("idle-299");
  await see(".footer", "4 matches");
  await fitsEveryScreen();
}

async function backKeepsTheFilterThePlaceAndTheEdit() {
  await page.goto(`${url}#/`);
  await page.getByLabel("Filter pools").fill("idle-1");
  await button("Show more").click();
  await page.getByRole("link", { name: "idle-199" }).scrollIntoViewIfNeeded();
  const place = await page.evaluate(() => scrollY);
  assert.ok(place > 1000);
  await page.getByRole("link", { name: "idle-199" }).click();
  await page.getByLabel("Max size").fill("77");
  await page.goBack();
  await page.waitForFunction((it) => Math.abs(scrollY - it) < 2, place);
  assert.equal(await page.getByLabel("Filter pools").inputValue(), "idle-1");
  await page.goForward();
  await see("#verdict", "→ 77 for good");
  await page.reload();
  await see("#verdict", "→ 77");
}

async function anOverrideKeepsItsEndUntilThatIsChanged() {
  const { expires } = await api("PATCH", "pools/a?for=24h", { max_size: 8, queue_capacity: 1024000 });
  await page.goto(`${url}#/pools/a`);
  await hasValue("max_size", "8");
  await fitsEveryScreen();
  await page.getByLabel("Max size").fill("9");
  await see("#verdict", "max_size 8 → 9 until");
  await button("Apply").click();
  await see("#toast", "The change is applied");
  assert.deepEqual((await api("GET", "pools/a")).expires, expires);

  await button("Change when the override of max_size ends").click();
  await page.getByLabel("How long it lasts").selectOption("");
  await see("#verdict", "max_size 9 → 9 for good");
  await page.getByLabel("How long it lasts").selectOption("2h");
  await see("#verdict", "max_size 9 → 9 until");
  await button("Apply").click();
  await see(".tag.override", "2 h left");
  assert.equal((await api("GET", "pools/a")).expires.queue_capacity, expires.queue_capacity);

  await page.getByLabel("Keep").first().fill("4000ms");
  await see("#verdict", "No value would change");
  await button("Apply").click();
  await see("#toast", "Nothing has changed");
}

async function anUndoNamesItsPoolAndGoesWithItsPage() {
  await button("Undo").click();
  await see("dialog", /Undo this change to a\?.*max_size 9 → 9/);
  await fitsEveryScreen();
  await page.goBack();
  await dialog.waitFor({ state: "detached" });

  await page.goto(`${url}#/pools/a`);
  await button("Undo").click();
  await see("dialog", "max_size 9 → 9");
  await api("PATCH", "pools/a?for=1ms", { core_size: 1 });
  await answer("Undo", {}, "changed meanwhile");
  await page.keyboard.press("Escape");
  await see(".entries li:first-child", "An override expired");
  await button("Undo").click();
  await see("dialog", "has already ended");
  await answer("Undo");
  await see("#toast", "Nothing has changed: that change had already ended");
  await see(".entries", "had already ended");
}

async function undoShowsHoweverFarDownItIs() {
  for (let size = 10; size < 31; size += 1) {
    await api("PATCH", "pools/a", { max_size: size });
    await api("POST", "pools/a/undo");
  }
  await see(".footer", /Showing 21 of \d+ changes/);
  await button("Undo").waitFor();
}

async function aPreviewDoesNotOutliveItsPool() {
  await page.goto(`${url}#/pools/remade`);
  await page.getByLabel("Max size").fill("9");
  await see("#verdict", "max_size 2 → 9");
  // The scene answers this by making the pool anew, with other settings and the same version.
  await api("PATCH", "pools/remake", { max_size: 77 });
  await see("#verdict", /made anew.*max_size 2 → 3/);
  assert.ok(await button("Apply").isDisabled());
}

async function aRefusalThatPassesGoesAway() {
  await page.goto(`${url}#/pools/picky`);
  await page.getByLabel("Max size").fill("9");
  await see("#verdict", "not just now");
  await api("PATCH", "pools/relent", { max_size: 77 });
  await see("#verdict", "max_size 2 → 9");
}

await drive(async () => {
  await eachTokenIsExplained();
  await eachKindOfTroubleShows();
  await longListsCanBeSearchedAndShownWhole();
  await backKeepsTheFilterThePlaceAndTheEdit();
  await anOverrideKeepsItsEndUntilThatIsChanged();
  await anUndoNamesItsPoolAndGoesWithItsPage();
  await undoShowsHoweverFarDownItIs();
  await aPreviewDoesNotOutliveItsPool();
  await aRefusalThatPassesGoesAway();
});
