// Chromium, for the scripts that drive a page.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
export const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ignoreHTTPSErrors: true });
page.setDefaultTimeout(60_000);

export const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
export const button = (name, within = page) => within.getByRole("button", { name, exact: true });

export async function fitsPhone() {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
  await page.setViewportSize({ width: 1400, height: 900 });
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
    console.error(`The page at ${page.url()} shows:\n${await page.locator("body").innerText()}`);
    throw error;
  } finally {
    await browser.close();
  }
}
