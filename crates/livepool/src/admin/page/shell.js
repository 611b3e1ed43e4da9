// The frame around the views: the address, the theme, the refresh, and the word on the connection.

import { Refusal, explain, getToken, request, setToken, storage } from "./api.js";
import { html, note, show } from "./dom.js";
import { clock } from "./format.js";
import { forgetAll, turnToEntry } from "./memory.js";

const REFRESH_MS = 1000;
const TOAST_MS = 6000;
const THEME = "livepool-theme";

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Site<any>} */
let site;
/** @type {View<any>} */
let view;
/** @type {number | null} */
let heardAt = null;
let isRefreshing = false;
let isWantedAgain = false;
let timer = 0;
let toastTimer = 0;
/** How far to scroll once the view is on the screen. */
let place = 0;
/** Who is signed in. It is null until the server has said. @type {string | null} */
let session = null;
/** True from a link with a token until the server has judged that. */
let isFromLink = false;

const closeDialogs = () => document.querySelectorAll("dialog").forEach((it) => it.close());

/** @param {string} who */
function enterSession(who) {
  if (session !== null && who !== session) closeDialogs();
  session = who;
}

/** Drops a token that the server does not take, and returns what to say of it. */
export function dropToken() {
  const why = isFromLink ? "link" : getToken() !== "" && "stored";
  setToken("");
  isFromLink = false;
  return why;
}

/** Forgets the token, and all that was typed with it. */
export function leave() {
  storage.clear();
  forgetAll();
  open();
}

/** @param {string} text */
export function announce(text) {
  show(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast")), TOAST_MS);
}

/**
 * @param {string} id
 * @param {string | null | undefined} text
 */
export function banner(id, text) {
  show(byId(id), text);
  byId(id).hidden = !text;
}

/** @param {boolean} isConnected */
function showConnection(isConnected) {
  heardAt = isConnected ? Date.now() : heardAt;
  const shown = heardAt ? `What you see is from ${clock(heardAt)}. ` : "";
  banner("lost", isConnected ? null : `The connection is lost. ${shown}Trying again…`);
  byId("connection").className = `pill ${isConnected ? "ok" : "trouble"}`;
  show(byId("connection"), isConnected ? "Live" : "Offline");
  byId("view").classList.toggle("stale", !isConnected);
}

/**
 * @param {Refusal} refusal
 * @param {boolean} isAdmitted Whether the server has said who is signed in.
 */
function refusalPage(refusal, isAdmitted) {
  if (refusal.status === 401 || (!isAdmitted && getToken() !== "")) {
    enterSession("");
    return site.locked(refusal);
  }
  const home = html("a", { href: "#/" }, "Back to the start");
  return html("div", { class: "card empty" }, html("h1", {}, "Nothing to show"), note(explain(refusal)), home);
}

export async function refresh() {
  clearTimeout(timer);
  isWantedAgain = isRefreshing;
  if (isRefreshing) return;
  isRefreshing = true;
  const [began, current, main] = [performance.now(), view, byId("view")];
  const token = getToken();
  let isAdmitted = false;
  try {
    const status = await request("GET", "status");
    // An answer about an earlier token says nothing of this one.
    if (token === getToken()) {
      enterSession(site.showStatus(status));
      [isAdmitted, isFromLink] = [true, false];
      await current.refresh(status);
    }
    if (isAdmitted && current === view && !view.element.isConnected) {
      main.replaceChildren(view.element);
      scrollTo(0, place);
    }
    showConnection(true);
  } catch (error) {
    // A server that is failing keeps the last view on the screen, as one that is gone does.
    const refusal = error instanceof Refusal && error.status < 500 ? error : null;
    showConnection(refusal !== null);
    if (refusal && current === view && token === getToken()) {
      const page = refusalPage(refusal, isAdmitted);
      if (!page.isEqualNode(main.firstChild)) main.replaceChildren(page);
    }
  }
  isRefreshing = false;
  // A server with thousands of pools is asked less often.
  const pause = Math.min(Math.max(REFRESH_MS, 5 * (performance.now() - began)), 5 * REFRESH_MS);
  if (isWantedAgain || !document.hidden) timer = setTimeout(refresh, isWantedAgain ? 0 : pause);
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Opens the view that the address names, afresh. */
export function open() {
  // A fragment reaches no server and no log. It is taken out of the address at once.
  if (location.hash.startsWith("#token=")) {
    setToken(decode(location.hash.slice("#token=".length)));
    history.replaceState(null, "", "#/");
    isFromLink = true;
  }
  closeDialogs();
  place = turnToEntry();
  const parts = location.hash.split("/").slice(1).map(decode);
  view = site.route(parts);
  document.title = `${view.title} · livepool`;
  const links = [...document.querySelectorAll(".bar nav a")];
  const section = links.find((it) => it.getAttribute("href") === `#/${parts[0]}`) ?? links[0];
  links.forEach((it) => (it.ariaCurrent = it === section ? "page" : null));
  byId("view").replaceChildren();
  refresh();
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * @template S
 * @param {Site<S>} given
 */
export function start(given) {
  site = given;
  const root = document.documentElement;
  byId("theme").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem(THEME, root.dataset.theme);
  });
  addEventListener("hashchange", () => {
    open();
    byId("view").focus({ preventScroll: true });
  });
  document.addEventListener("visibilitychange", refresh);
  // The second half of a double click, or a key that is held, would land on whatever the first brought up.
  addEventListener("click", (event) => event.detail > 1 && event.target instanceof HTMLButtonElement && swallow(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && swallow(event), true);
  open();
  // Last, since a browser that blocks storage throws here.
  const theme = localStorage.getItem(THEME);
  if (theme) root.dataset.theme = theme;
}
