// The document as text. The console checks each edit, in a dry run, as it is typed.

import { request, storage } from "./api.js";
import { changeOptions, describePlan, planWarnings, someDifferences } from "./change.js";
import { button, callout, card, html, note, show } from "./dom.js";
import { appPath } from "./forms.js";
import { previewer } from "./preview.js";
import { refresh } from "./shell.js";

const EXAMPLE = "[pools.query]\ncore_size = 4\nmax_size = 16";

/** @param {() => void} onEdit */
function numberedBox(onEdit) {
  const numbers = html("pre", { class: "numbers", "aria-hidden": "true" });
  const scroll = () => void (numbers.scrollTop = text.scrollTop);
  const text = html("textarea", { "aria-label": "Document", spellcheck: "false", wrap: "off", placeholder: EXAMPLE, input: onEdit, scroll });
  let lines = 0;
  return {
    element: html("div", { class: "numbered" }, numbers, text),
    text,
    number() {
      const former = lines;
      lines = text.value.split("\n").length;
      if (lines !== former) numbers.textContent = Array.from({ length: lines }, (_, index) => index + 1).join("\n");
      scroll();
    },
    /** @param {number} line */
    goTo(line) {
      const all = text.value.split("\n");
      const start = all.slice(0, line - 1).reduce((sum, it) => sum + it.length + 1, 0);
      text.focus();
      text.setSelectionRange(start, start + (all[line - 1]?.length ?? 0));
      text.scrollTo(0, (line - 4) * parseFloat(getComputedStyle(text).lineHeight));
    },
  };
}

/**
 * @param {string} app
 * @returns {View<AppContext>}
 */
export function documentView(app) {
  const [path, options, box] = [appPath(app), changeOptions(), numberedBox(edited)];
  const { text } = box;
  /** The version that the text in the box started from. */
  let base = { version: -1, text: "" };
  /** The version in force, and how it differs from the base. @type {{ version: number, changes: ChangedSetting[] }} */
  let latest = { version: -1, changes: [] };
  /** The draft is kept under this name until the tab closes or its user signs out. */
  let draftKey = "";
  let isKept = true;

  const isEdited = () => text.value !== base.text;
  const isOvertaken = () => isEdited() && latest.version !== base.version;
  /** @type {(isDryRun: boolean) => Promise<Plan>} */
  const send = (isDryRun) => request("PUT", `${path}/config`, { ...options.query(), version: base.version, dry_run: isDryRun }, text.value);
  const preview = previewer(() => (isEdited() && !isOvertaken() ? send(true) : null), draw);

  const verdict = html("div", { id: "verdict", class: "verdict", "aria-live": "polite" });
  const [apply, reset] = [html("button", { type: "submit", class: "primary" }, "Apply"), button("Reset", discard)];
  const side = card("Change", html("fieldset", {}, verdict, html("div", { class: "actions" }, options.element, apply, reset)));
  const hint = html("div");
  options.element.addEventListener("input", edited);

  /** @param {number} version */
  async function load(version) {
    const loaded = version > 0 ? (await request("GET", `${path}/versions/${version}`)).text : "";
    // The box has its own way with line endings.
    return { version, text: loaded.replace(/\r\n?/g, "\n") };
  }

  function edited() {
    storage.removeItem(draftKey);
    try {
      if (isEdited()) storage.setItem(draftKey, JSON.stringify({ version: base.version, text: text.value, options: options.query() }));
      isKept = true;
    } catch {
      isKept = false;
    }
    preview.edited();
  }

  function discard() {
    text.value = base.text;
    edited();
    refresh();
  }

  async function keepText() {
    base = await load(latest.version).catch(() => base);
    edited();
    reset.focus();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    await preview.apply(async () => {
      const sent = text.value;
      const plan = await send(false);
      options.applied(plan);
      if (plan.state === "released") base = { version: (latest.version = plan.version), text: sent };
      // What has been typed meanwhile stays.
      if (text.value === sent) discard();
      else edited();
    });
  }

  function draw() {
    const { answer, fault, notice } = preview;
    // An error begins with the document's name and the line.
    const line = Number(fault?.message.match(/^[^:]*:(\d+): /)?.[1]);
    const overtaken = `Version ${latest.version} was released while you edited version ${base.version}. Your text lacks its changes, and would undo them.`;
    show(
      verdict,
      notice && callout("warning", notice),
      isOvertaken() && !preview.isApplying && callout("warning", html("p", {}, overtaken), someDifferences(latest.changes, 10), button("Keep my text", keepText)),
      fault && callout("trouble", html("p", {}, fault.message), line > 0 && button(`Go to line ${line}`, () => box.goTo(line))),
      answer && callout("", ...describePlan(answer)),
      ...(answer ? planWarnings(answer) : []),
      !isKept && callout("warning", "The browser has no room to keep this draft, so it is lost if you leave this page."),
      !isEdited() && note("Edit the text to see what would change, and where."),
    );
    box.number();
    apply.ariaDisabled = String(!answer);
    reset.ariaDisabled = String(!isEdited());
  }

  /**
   * Puts the released text in the box, or the draft that this user left there.
   * @param {AppContext} context
   */
  async function fill({ version, user, mayChange }) {
    // A viewer gets another text, so a change of role loads it again.
    const key = `livepool-draft ${user} ${app} ${mayChange}`;
    const draft = key !== draftKey ? JSON.parse(storage.getItem(key) ?? "null") : null;
    if (key === draftKey && (version === base.version || isEdited())) return;
    const loaded = await load(Math.min(draft?.version ?? version, version));
    if (key === draftKey && isEdited()) return;
    [draftKey, base, text.value] = [key, loaded, draft?.text ?? loaded.text];
    if (draft) options.restore(draft.options);
  }

  return {
    title: "Document",
    element: html("form", { class: "with-side", submit }, html("section", { class: "card stack" }, box.element, hint), side),
    async refresh(context) {
      const { version, mayChange } = context;
      await fill(context);
      if (version !== latest.version) {
        const isApart = version !== base.version && version > 0;
        latest = { version, changes: isApart ? (await request("GET", `${path}/versions/${version}`, { against: base.version || undefined })).changes : [] };
      }
      [text.readOnly, side.hidden] = [!mayChange, !mayChange];
      show(hint, note(mayChange
        ? "TOML, YAML, JSON, or the text of dynamic-tp or hippo4j. Each instance fills in its own ${PLACEHOLDERS}."
        : "A viewer sees the document as livepool's TOML, with its secrets hidden."));
      preview.follow(version, options.update(context));
    },
  };
}
