// Drives the page for clients.rs. Each step waits for what it expects, and fails if that never comes.

import assert from "node:assert/strict";
import { answer, button, drive, fitsEveryScreen, hasValue, page, see } from "../../../livepool/tests/support/browser.js";
import { PASSWORD, signIn, tab, version } from "./rig/page.js";

const [url, token, html] = process.argv.slice(2);

async function isTextAndFits() {
  assert.equal(await page.locator("main img").count(), 0);
  await fitsEveryScreen();
}

async function theFirstAdministratorAddsAnother() {
  await page.goto(url);
  await signIn("", token);
  await button("Add the first administrator").click();
  await answer("Add", { User: "ada", Password: PASSWORD });
  await see("#user", "ada");
  await tab("Users");
  await button("Add a user").click();
  await answer("Save", { User: "bob", Password: PASSWORD });
  await see("tbody", "bob");
}

async function theFleetShowsAndNamesStayText() {
  await tab("Applications");
  await see(".applications h2", html);
  await isTextAndFits();
  await page.getByRole("link", { name: "shop" }).click();
  await see("tbody", html);
  await tab("Instances");
  await page.getByRole("link", { name: "<img src=x>" }).click();
  await see(".members", html);
  await isTextAndFits();
}

async function oneInstanceIsOverridden() {
  await page.getByLabel("Pool", { exact: true }).selectOption("a");
  assert.ok((await page.getByLabel("Pool", { exact: true }).boundingBox()).width > 100);
  await hasValue("max_size", "4");
  await page.getByLabel("Max size").fill("7");
  await see("#verdict", "max_size 4 → 7 until");
  await button("Apply").click();
  await see(".members", "/ 7");
  await page.locator(".plot path.line[d^=M]").first().waitFor({ state: "attached" });
  await page.getByLabel("Max size").fill("7*cpus");
  await see("#verdict", "max_size 7 → 7 * cpus until");
  await button("Apply").click();
  await hasValue("max_size", "7 * cpus");
  await button("End the override").click();
  await answer("End it");
  await see(".members", "/ 4");
}

async function theTextIsCheckedAndReleased() {
  await tab("Document");
  await page.getByLabel("Document").fill("[pools.a]\nmax_sise = 4");
  await see("#verdict", "did you mean");
  await page.getByLabel("Document").fill("[pools.a]\nmax_size = 4\nkeep_alive = '9s'");
  await see("#verdict", "It goes to 3 instances");
  await page.getByLabel("Reason").fill(html);
  await isTextAndFits();
  await button("Apply").click();
  await see("#toast", "Version 2 is released");
}

async function editByForm(max, stage) {
  await page.goto(`${url}#/apps/shop/pools/a`);
  await page.locator(".plot path.line[d^=M]").first().waitFor({ state: "attached" });
  await page.getByLabel("Rollout").selectOption(stage);
  if (stage) await page.getByLabel("How long to watch").selectOption("1h");
  await page.getByLabel("Max size").fill(max);
  await see("#verdict", `max_size 4 → ${max}`);
  await isTextAndFits();
  await button("Apply").click();
  await page.getByRole("link", { name: "Review" }).click();
}

async function thePoolSaysWhyAndOffersToStageItAgain() {
  await page.goto(`${url}#/apps/shop/pools/a`);
  await see(".setback", "Version 3 is not in force. Rolled back by ada");
  await isTextAndFits();
  await button("Stage again").click();
  await see("dialog", "max_size 4 → 8");
  await page.keyboard.press("Escape");
}

async function aChangeWaitsForASecondPersonWhoThenRollsItBack() {
  await tab("Settings");
  await button("Give a role").click();
  await answer("Give", { User: "bob", Role: "operator" });
  await see("tbody", "operator in shop");
  await button("Edit").click();
  await answer("Save", { Changes: "yes" });
  await see("tbody", "second person");
  await editByForm("16", "");
  await button("Withdraw").waitFor();
  assert.equal(await button("Approve").count(), 0);

  await button("Sign out").click();
  await signIn("bob", "a wrong guess");
  await see(".callout", "the user or the password is wrong");
  await signIn("bob", PASSWORD);
  await button("Approve").click();
  await answer("Approve");
  await see(".version", "approved by bob");
  await tab("Pools");
  await see("tbody", "48");
  await tab("Versions");
  await button("Roll back", version(4)).click();
  await answer("Roll back");
  await see(".version", "restores version 2");
  await isTextAndFits();
  assert.equal(await page.getByRole("link", { name: /Audit|Settings|Users/ }).count(), 0);
}

async function aLimitIsShownAndEditedAndAnExternalPoolOnlyWatched() {
  await tab("Pools");
  await see("tbody tr:has-text('memory')", "9 MiB / 1.5 GiB");
  await see("tbody tr:has-text('external')", "9 / 30");
  await page.getByRole("link", { name: "io", exact: true }).click();
  await see(".members", "unknown");
  await see(".access", "only watched");
  assert.ok(await page.getByLabel("Max size").isDisabled());
  await isTextAndFits();

  await page.goto(`${url}#/apps/shop/instances/one`);
  await page.getByLabel("Pool", { exact: true }).selectOption("memory");
  await page.getByLabel("Min size").waitFor();

  await page.goto(`${url}#/apps/shop/pools/memory`);
  await see(".members", "3 MiB / 512 MiB");
  await see(".tasks tr:has-text('3 MiB')", html);
  await see(".chart:has-text('Permits')", "in use 9 MiB");
  await page.getByLabel("Max size").fill("1GiB");
  await see("#verdict", "max_size unset → 1GiB");
  await isTextAndFits();
  await button("Apply").click();
  await page.getByRole("link", { name: "Review" }).waitFor();
}

async function aBudgetShowsItsSharesAndThatTheFloorsExceedIt() {
  await page.goto(`${url}#/apps/shop/pools/db`);
  await see(".budget", "Of the fleet's budget of 10, 12 is shared out");
  await see(".budget .callout", "floors alone come to 12");
  await see(".budget tr:has-text('two')", "4");
  await isTextAndFits();
}

await drive(async () => {
  await theFirstAdministratorAddsAnother();
  await theFleetShowsAndNamesStayText();
  await oneInstanceIsOverridden();
  await theTextIsCheckedAndReleased();
  await tab("Audit");
  await see(".audit", html);
  await isTextAndFits();
  await button("Sign out").click();
  await signIn("ada", PASSWORD);
  await see(".audit", "version 2");
  await editByForm("8", "1");
  await button("Roll back", version(3)).click();
  await answer("Roll back");
  await see(".version", "Rolled back by ada");
  await thePoolSaysWhyAndOffersToStageItAgain();
  await aChangeWaitsForASecondPersonWhoThenRollsItBack();
  await aLimitIsShownAndEditedAndAnExternalPoolOnlyWatched();
  await aBudgetShowsItsSharesAndThatTheFloorsExceedIt();
});
