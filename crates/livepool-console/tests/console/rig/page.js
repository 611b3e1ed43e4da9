// What the scripts that drive the console's page have in common.

import { page } from "../../../../livepool/tests/support/browser.js";

export const PASSWORD = "correct horse battery";

export const tab = (name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).last().click();
export const version = (number) => page.locator(".version", { has: page.getByRole("heading", { name: `Version ${number}`, exact: true }) });

export async function signIn(user, password = PASSWORD) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}
