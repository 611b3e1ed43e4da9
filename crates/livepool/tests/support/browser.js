// The browser, for the scripts that drive a page: Firefox if `PAGE_BROWSER` says so, and otherwise Chromium.

import assert from "node:assert/strict";
import { chromium, firefox } from "playwright-core";

const DESKTOP = { width: 1280, height: 900 };

export const isFirefox = process.env.PAGE_BROWSER === "firefox";
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr" })
  : chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" }));
export const page = await browser.newPage({ viewport: DESKTOP, ignoreHTTPSErrors: true });
page.setDefaultTimeout(60_000);

export const dialog = page.locator("dialog");
export const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
export const gone = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor({ state: "hidden" });
export const button = (name, within = page) => within.getByRole("button", { name, exact: true });
export const hasValue = (key, value) => page.waitForFunction(([id, it]) => document.getElementById(id)?.value === it, [`set-${key}`, value]);

/** Fills in the open dialog, and confirms it. With `refusal`, the dialog must stay and say that. */
export async function answer(verb, fields = {}, refusal = undefined) {
  for (const [label, value] of Object.entries(fields)) {
    const field = dialog.getByLabel(label);
    await ((await field.evaluate((it) => it.tagName)) === "SELECT" ? field.selectOption(value) : field.fill(value));
  }
  await button(verb, dialog).click();
  await (refusal ? see("dialog .callout", refusal) : dialog.waitFor({ state: "detached" }));
}

/** Runs in the page. Returns what is cut off at the side, and each short word that is broken over lines. */
function faultsOfLayout() {
  const boxes = [document.documentElement, ...document.querySelectorAll(".card, dialog, nav, .identity, .field input:not(:placeholder-shown)")];
  const faults = boxes.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => `cut off: ${it.value ?? it.innerText.slice(0, 60)}`);
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/(?<!\S)[\w.%]{2,12}(?!\S)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].filter((it) => it.width > 0).map((it) => it.top)).size > 1) faults.push(`broken: ${word[0]}`);
    }
  }
  return faults;
}

let screens = 0;

/** Checks the layout on a desktop and two phones. Chromium saves pictures in the folder `PAGE_PICTURES`, if that is set. */
export async function fitsEveryScreen() {
  screens += 1;
  for (const width of [320, 390, DESKTOP.width]) {
    await page.setViewportSize({ ...DESKTOP, width });
    await page.waitForFunction((it) => innerWidth === it, width);
    const name = `${process.argv[1].split("/").slice(-2).join("-")}-${screens}-${width}.png`;
    if (process.env.PAGE_PICTURES && !isFirefox) await page.screenshot({ path: `${process.env.PAGE_PICTURES}/${name}`, fullPage: true, caret: "initial" });
    assert.deepEqual(await page.evaluate(faultsOfLayout), [], `at ${width} px`);
  }
}

/** It also fails if the page throws, logs, or loads anything from elsewhere. */
export async function drive(steps) {
  const faults = [];
  page.on("pageerror", (error) => faults.push(error));
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()));
  try {
    await steps();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, `The page at ${page.url()} shows:\n${await page.locator("body").innerText()}`);
    throw error;
  } finally {
    await browser.close();
  }
}
