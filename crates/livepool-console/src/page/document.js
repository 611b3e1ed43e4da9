// The document as text. The console checks each edit, in a dry run, as it is typed.

import { Refusal, explain, request } from "./api.js";
import { changeOptions, describePlan, planWarnings } from "./change.js";
import { card, html, note, show } from "./dom.js";
import { appPath } from "./forms.js";
import { refresh } from "./shell.js";

const TYPING_PAUSE_MS = 400;
const EXAMPLE = "[pools.query]\ncore_size = 4\nmax_size = 16";

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function documentView(app) {
  const [path, options] = [appPath(app), changeOptions()];
  /** The version that the text in the box started from. */
  let base = { version: -1, text: "" };
  /** @type {Plan | null} */
  let preview = null;
  let fault = "";
  /** Counts edits, so that the answer to an earlier one is dropped. */
  let edition = 0;
  let latest = 0;

  const text = html("textarea", { "aria-label": "Document", spellcheck: "false", wrap: "off", placeholder: EXAMPLE, input: check });
  const verdict = html("div", { id: "verdict", class: "verdict", "aria-live": "polite" });
  const apply = html("button", { type: "submit", class: "primary" }, "Apply");
  const reset = html("button", { type: "button", click: discard }, "Reset");
  const controls = html("fieldset", {}, verdict, html("div", { class: "actions" }, options.element, apply, reset));
  const hint = html("div");
  options.element.addEventListener("input", check);

  const isEdited = () => text.value !== base.text;
  /** @param {boolean} isDryRun */
  const send = (isDryRun) => request("PUT", `${path}/config`, { ...options.query(), version: base.version, dry_run: isDryRun }, text.value);

  function discard() {
    text.value = base.text;
    check();
    refresh();
  }

  async function check() {
    const own = ++edition;
    [preview, fault] = [null, ""];
    draw();
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (own !== edition || !isEdited()) return;
    const answer = await send(true).catch((error) => explain(error));
    if (own === edition) [preview, fault] = typeof answer === "string" ? [null, answer] : [answer, ""];
    draw();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!preview) return;
    const sent = text.value;
    preview = null;
    draw();
    try {
      options.applied(await send(false));
      // What has been typed meanwhile stays.
      if (text.value === sent) discard();
    } catch (error) {
      fault = explain(error, !(error instanceof Refusal));
      draw();
    }
  }

  function draw() {
    const isStale = isEdited() && latest !== base.version;
    const stale = `Version ${latest} was released while you edited version ${base.version}. Copy your edit, and reset.`;
    show(
      verdict,
      isStale ? html("p", { class: "callout warning" }, stale) : fault && html("p", { class: "callout trouble" }, fault),
      preview && html("div", { class: "callout" }, ...describePlan(preview)),
      ...(preview ? planWarnings(preview) : []),
      !isEdited() && note("Edit the text to see what would change, and where."),
    );
    apply.ariaDisabled = String(!preview);
    reset.ariaDisabled = String(!isEdited());
  }

  const side = card("Change", controls);
  return {
    title: "Document",
    element: html("form", { class: "with-side", submit }, html("section", { class: "card stack" }, text, hint), side),
    async refresh({ version, mayChange }) {
      latest = version;
      if (version !== base.version && !isEdited()) {
        const loaded = version > 0 ? (await request("GET", `${path}/versions/${version}`)).text : "";
        // The box has its own way with line endings.
        if (!isEdited()) base = { version, text: (text.value = loaded) && text.value };
      }
      [text.readOnly, side.hidden] = [!mayChange, !mayChange];
      show(hint, note(mayChange
        ? "TOML, YAML, JSON, or the text of dynamic-tp or hippo4j. Each instance fills in its own ${PLACEHOLDERS}."
        : "A viewer sees the document as livepool's TOML, with its secrets hidden."));
      draw();
    },
  };
}
