// The form that changes a pool. The server checks each edit, in a dry run, as it is typed.

import { Refusal, explain } from "./api.js";
import { html, show } from "./dom.js";
import { duration, spelled } from "./format.js";
import { FIELDS } from "./settings.js";
import { refresh } from "./shell.js";

const TYPING_PAUSE_MS = 250;

/** @type {Record<string, [string, string]>} Each layer's tag, and what that means. */
const LAYERS = {
  built_in: ["built in", "livepool's own default"],
  defaults: ["defaults", "From the document's [defaults]"],
  code: ["code", "Given to the pool's builder"],
  document: ["document", "From the pool's entry in the document"],
  instance: ["instance", "Not in the document: from the instance's code, or livepool's default"],
  override: ["override", "Set while the service runs"],
};

const EXPIRIES = [["", "until cleared"], ["5m", "for 5 minutes"], ["30m", "for 30 minutes"], ["2h", "for 2 hours"], ["24h", "for a day"]];

/** @param {boolean} mayLast Whether it may have no end. */
export const expirySelect = (mayLast) =>
  html("select", { "aria-label": "How long it lasts" }, ...EXPIRIES.slice(mayLast ? 0 : 1).map(([value, text]) => html("option", { value }, text)));

/**
 * A size by CPUs is shown as its expression, so that an edit starts from that.
 * @type {(key: string, pool?: Description) => string}
 */
const written = (key, pool) => pool?.expressions?.[key] ?? spelled(key, pool?.settings[key]);

/** @typedef {{ time: string, mayChange: boolean }} Moment */

/**
 * @template {Amended} Answer
 * @param {EditorTarget<Answer>} target
 */
export function editor(target) {
  /** @type {Map<string, string | null>} What has been edited. Null clears an override. */
  const draft = new Map();
  /** @type {Answer | null} The server's word on the draft as it is now. */
  let preview = null;
  /** @type {{ message: string, key: string | null } | null} */
  let fault = null;
  /** The fault was not the draft's, so it is checked again at the next refresh. */
  let isUnchecked = false;
  /** @type {[Description, Moment] | null} */
  let latest = null;
  /** Counts edits, so that the answer to an earlier one is dropped. */
  let edition = 0;
  let notice = "";

  /** @type {(field: (typeof FIELDS)[Kind][number]) => { key: string, input: HTMLInputElement | HTMLSelectElement, origin: HTMLElement, row: HTMLElement }} */
  const field = ([key, label, choices]) => {
    const attributes = { id: `set-${key}`, "aria-describedby": "verdict", input: () => edit(key, input.value) };
    const input = Array.isArray(choices)
      ? html("select", attributes, ...choices.map((it) => html("option", {}, it)))
      : html("input", { ...attributes, placeholder: choices, autocomplete: "off", spellcheck: "false" });
    const origin = html("div", { class: "origin" });
    return { key, input, origin, row: html("div", { class: "field" }, html("label", { for: input.id }, label), input, origin) };
  };
  /** @type {ReturnType<typeof field>[]} */
  let fields = [];
  const rows = html("div", { class: "contents" });
  target.options.addEventListener("input", check);
  const apply = html("button", { type: "submit", class: "primary" }, "Apply");
  const reset = html("button", { type: "button", click: discard }, "Reset");
  const verdict = html("div", { id: "verdict", class: "verdict", "aria-live": "polite" });
  const controls = html("fieldset", {}, rows, verdict, html("div", { class: "actions" }, target.options, apply, reset));

  /** @param {EditorQuery} query */
  const send = (query) => target.send(query, Object.fromEntries(draft));

  /**
   * @param {string} key
   * @param {string | null} value
   */
  function edit(key, value) {
    // A temporary value may be given again, to change how long it lasts.
    if (value === written(key, latest?.[0]) && !latest?.[0].expires[key]) draft.delete(key);
    else draft.set(key, value);
    notice = "";
    check();
  }

  /** @param {string} key */
  function clearOverride(key) {
    edit(key, null);
    apply.focus();
  }

  function discard() {
    draft.clear();
    notice = "";
    check();
  }

  async function check() {
    const own = ++edition;
    [preview, fault, isUnchecked] = [null, null, false];
    draw();
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (own !== edition || draft.size === 0) return;
    try {
      const answer = await send({ dry_run: true });
      if (own === edition) preview = answer;
    } catch (error) {
      if (own === edition) fault = { message: explain(error), key: error instanceof Refusal ? error.key : null };
      isUnchecked = !(error instanceof Refusal && error.status === 422);
    }
    draw();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!preview || !latest) {
      notice = draft.size > 0 && !fault ? "Not applied yet: check the difference, then apply it." : notice;
      return draw();
    }
    const sent = new Map(draft);
    // Only what was previewed is applied: if the pool has changed since, the server refuses.
    const { version } = preview;
    preview = null;
    draw();
    try {
      const applied = await send({ version });
      latest = [applied, latest[1]];
      // What has been typed meanwhile stays.
      sent.forEach((value, key) => draft.get(key) === value && draft.delete(key));
      notice = "";
      target.applied(applied);
    } catch (error) {
      const isStale = error instanceof Refusal && error.status === 409 && error.message.includes("meanwhile");
      notice = isStale ? "Not applied: the pool changed meanwhile. Check the difference again." : explain(error, true);
    }
    check();
    refresh();
  }

  /**
   * @param {string} key
   * @param {Description} pool
   * @param {Moment} status
   */
  function origin(key, pool, status) {
    const [layer, ends] = [pool.layers[key], pool.expires[key]];
    const [tag, meaning] = pool.yielding === key ? ["yields", "Gives way to the other size"] : (LAYERS[layer] ?? ["", ""]);
    const left = ends && `${duration(Math.max(1, (Date.parse(ends) - Date.parse(status.time)) / 1000))} left`;
    const clear = { type: "button", class: "clear", "aria-label": `Clear the override of ${key}`, title: "Clear this override" };
    return [
      tag && html("span", { class: `tag ${layer}`, title: meaning }, left || tag),
      layer === "override" && html("button", { ...clear, click: () => clearOverride(key) }, "×"),
    ];
  }

  function draw() {
    if (!latest) return;
    const [pool, status] = latest;
    for (const { key, input, row, origin: place } of fields) {
      // An instance of an earlier release lacks some settings, and would refuse a document that has them.
      row.hidden = !(key in pool.settings);
      const value = draft.get(key) ?? written(key, draft.has(key) && preview ? preview : pool);
      if (input instanceof HTMLSelectElement && ![...input.options].some((it) => it.value === value)) {
        input.append(html("option", { disabled: true }, value));
      }
      if (input.value !== value) input.value = value;
      input.title = pool.expressions?.[key] ? `${spelled(key, pool.settings[key])} on this instance` : "";
      input.classList.toggle("edited", draft.has(key));
      input.ariaInvalid = fault?.key === key ? "true" : null;
      show(place, ...origin(key, pool, status));
    }
    show(
      verdict,
      notice && html("p", { class: "callout warning" }, notice),
      fault && html("p", { class: "callout trouble" }, fault.message),
      preview && html("div", { class: "callout" }, ...target.describe(preview)),
      ...(preview ?? pool).warnings.map((text) => html("p", { class: "callout warning" }, text)),
    );
    // Not `disabled`, which would throw the keyboard's focus away.
    apply.ariaDisabled = String(!preview);
    reset.ariaDisabled = String(draft.size === 0);
    controls.disabled = !status.mayChange || pool.has_fixed_size;
  }

  return {
    element: html("form", { submit }, controls),
    /** @param {Record<string, string>} settings Put into the form, to be previewed and applied. */
    propose(settings) {
      Object.entries(settings).forEach(([key, value]) => edit(key, value));
      apply.focus();
    },
    /** @type {(pool: Description, status: Moment) => void} */
    update(pool, status) {
      const hasMoved = pool.version !== latest?.[0].version;
      if (pool.kind !== latest?.[0].kind) {
        draft.clear();
        fields = FIELDS[pool.kind].map(field);
        rows.replaceChildren(...fields.map((it) => it.row));
      }
      latest = [pool, status];
      if (!status.mayChange && draft.size > 0) discard();
      else if (fault && (isUnchecked || hasMoved)) check();
      else draw();
    },
  };
}
