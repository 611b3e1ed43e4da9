// The form that changes a pool. It sends only what was edited, against the pool as the operator saw it.

import { button, callout, html, input, note, select, show } from "./dom.js";
import { clock, duration, spelled } from "./format.js";
import { differences } from "./history.js";
import { remembered } from "./memory.js";
import { previewer } from "./preview.js";
import { FIELDS } from "./settings.js";
import { refresh } from "./shell.js";

/** @type {Record<string, [string, string]>} Each layer's tag, and what that means. */
const LAYERS = {
  built_in: ["built in", "livepool's own default"],
  defaults: ["defaults", "From the document's [defaults]"],
  code: ["code", "Given to the pool's builder"],
  document: ["document", "From the pool's entry in the document"],
  instance: ["instance", "Not in the document: from the instance's code, or livepool's default"],
  override: ["override", "Set while the service runs. Press this to change when it ends"],
  refused: ["refused", "The instances refuse the document's value, and run this one. Press this to put it back in the document"],
};

const EXPIRIES = [["same", "keep its end"], ["", "until cleared"], ["5m", "for 5 minutes"], ["30m", "for 30 minutes"], ["2h", "for 2 hours"], ["24h", "for a day"]];

/**
 * A size by CPUs is shown as its expression, so that an edit starts from that.
 * @type {(key: string, pool: Description) => string}
 */
const written = (key, pool) => pool.expressions?.[key] ?? spelled(key, pool.settings[key]);

/**
 * The values and ends that differ between two sights of a pool.
 * @type {(seen: Description, now: Description) => ChangedSetting[]}
 */
function changesSince(seen, now) {
  /** @type {(key: string, pool: Description) => string} */
  const whole = (key, pool) => written(key, pool) + (pool.expires[key] ? ` until ${clock(pool.expires[key])}` : "");
  const shared = Object.keys(now.settings).filter((key) => key in seen.settings);
  return shared.map((key) => ({ key, old: whole(key, seen), new: whole(key, now) })).filter((it) => it.old !== it.new);
}

/**
 * @template {import("./preview.js").Effects} Answer
 * @param {string} name Tells this form's edits from those of another on the same page.
 * @param {EditorTarget<Answer & { settings?: unknown }>} target
 */
export function editor(name, target) {
  const state = remembered(`form ${name}`, {
    /** @type {Map<string, string | null>} What has been edited. Null clears an override. */
    draft: new Map(),
    /** @type {Description | null} The pool when the edit began. */
    seen: null,
    /** @type {string | null} How long the change lasts, once the operator has chosen. */
    lasting: null,
  });
  const { draft } = state;
  /** @type {Description} */
  let pool;
  /** @type {EditorState} */
  let status;

  const isOvertaken = () => state.seen !== null && (state.seen.incarnation !== pool.incarnation || changesSince(state.seen, pool).length > 0);
  /** @param {boolean} [isDryRun] */
  const send = (isDryRun) => {
    const query = { dry_run: isDryRun, version: pool.version, incarnation: pool.incarnation, for: (target.expiry && expiry.value) || undefined };
    return target.send(query, Object.fromEntries(draft));
  };
  const preview = previewer(() => (draft.size > 0 && !isOvertaken() && !controls.disabled ? send(true) : null), draw);

  /** @type {(field: (typeof FIELDS)[Kind][number]) => { key: string, control: HTMLInputElement | HTMLSelectElement, origin: HTMLElement, row: HTMLElement }} */
  const field = ([key, label, choices]) => {
    const attributes = { id: `set-${key}`, "aria-describedby": "verdict", input: () => type(key, control.value) };
    const control = Array.isArray(choices) ? html("select", attributes, ...choices.map((it) => html("option", {}, it))) : input({ ...attributes, placeholder: choices });
    const origin = html("div", { class: "origin" });
    return { key, control, origin, row: html("div", { class: "field" }, html("label", { for: control.id }, label), control, origin) };
  };
  /** @type {ReturnType<typeof field>[]} */
  let fields = [];
  const [rows, obstacle] = [html("div", { class: "contents" }), html("div", { class: "access" })];
  const expiry = select(EXPIRIES.filter(([value]) => value || target.expiry === "optional"));
  expiry.ariaLabel = "How long it lasts";
  expiry.addEventListener("input", () => (state.lasting = expiry.value));
  const options = html("div", { class: "contents", input: preview.edited }, target.options, target.expiry && expiry);
  const apply = html("button", { type: "submit", class: "primary" }, "Apply");
  const reset = button("Reset", discard);
  const verdict = html("div", { id: "verdict", class: "verdict", "aria-live": "polite" });
  /** @type {HTMLFieldSetElement} */
  const controls = html("fieldset", {}, rows, verdict, html("div", { class: "actions" }, options, apply, reset));

  /**
   * @param {string} key
   * @param {string} value
   */
  function type(key, value) {
    if (value !== written(key, pool)) return edit(key, value);
    draft.delete(key);
    if (draft.size === 0) state.seen = null;
    preview.edited();
  }

  /**
   * @param {string} key
   * @param {string | null} value
   * @param {HTMLElement} [next] What gets the focus.
   */
  function edit(key, value, next) {
    draft.set(key, value);
    state.seen ??= pool;
    preview.edited();
    next?.focus();
  }

  function discard() {
    draft.clear();
    [state.seen, state.lasting] = [null, null];
    preview.edited();
  }

  function keepEdit() {
    state.seen = pool;
    preview.edited();
    reset.focus();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!preview.answer && draft.size > 0 && !preview.fault && !preview.isApplying && !isOvertaken()) {
      preview.notice = "Not applied yet: check the difference, then apply it.";
      return draw();
    }
    // Any change to the pool withdraws the preview, so this is the version that was previewed.
    await preview.apply(async () => {
      const [sent, before] = [new Map(draft), pool];
      pool = target.applied(await send(), before) ?? pool;
      // What has been typed meanwhile stays.
      sent.forEach((value, key) => draft.get(key) === value && draft.delete(key));
      [state.seen, state.lasting] = [draft.size > 0 ? pool : null, null];
    }, expiry.value === "same");
    refresh();
  }

  /** @param {string} key */
  function origin(key) {
    const [layer, ends] = [pool.layers[key], pool.expires[key]];
    const [tag, title] = pool.yielding === key ? ["yields", "Gives way to the other size"] : (LAYERS[layer] ?? ["", ""]);
    const text = ends ? `${duration(Math.max(1, (Date.parse(ends) - Date.parse(status.time)) / 1000))} left` : tag;
    if (layer !== "override" && layer !== "refused") return [tag && html("span", { class: `tag ${layer}`, title }, text)];
    const label = layer === "override" ? `Change when the override of ${key} ends` : `Put ${key} back in the document`;
    const again = () => edit(key, draft.get(key) ?? written(key, pool), target.expiry ? expiry : apply);
    const clear = { type: "button", class: "clear", "aria-label": `Clear the override of ${key}`, title: "Clear this override", click: () => edit(key, null, apply) };
    return [
      html("button", { type: "button", class: `tag ${layer}`, "data-key": "tag", "aria-label": label, title, click: again }, text),
      layer === "override" && html("button", clear, "×"),
    ];
  }

  /** An override that has an end keeps it, unless the operator chooses otherwise. */
  function drawExpiry() {
    const hasEnd = [...draft].some(([key, value]) => value !== null && pool.expires[key]);
    const [same, usual] = expiry.options;
    same.hidden = same.disabled = !hasEnd;
    const value = state.lasting === null || state.lasting === "same" ? (hasEnd ? same : usual).value : state.lasting;
    if (expiry.value !== value) expiry.value = value;
  }

  /** @param {Description} seen */
  function overtaken(seen) {
    const what = seen.incarnation === pool.incarnation ? "The pool changed while you were editing." : "The pool was made anew while you were editing, as at a restart.";
    return callout("warning", html("p", {}, what), differences(changesSince(seen, pool)), button("Keep my edit", keepEdit));
  }

  function draw() {
    if (!pool) return;
    const { answer, fault, notice } = preview;
    for (const { key, control, row, origin: place } of fields) {
      // An instance of an earlier release lacks some settings, and would refuse a document that has them.
      row.hidden = !(key in pool.settings);
      const cleared = draft.has(key) && answer?.settings ? /** @type {Description} */ ({ ...pool, expressions: {}, ...answer }) : pool;
      const value = draft.get(key) ?? written(key, cleared);
      if (control instanceof HTMLSelectElement && ![...control.options].some((it) => it.value === value)) {
        control.append(html("option", { disabled: true }, value));
      }
      if (control.value !== value) control.value = value;
      control.title = pool.expressions?.[key] ? `${spelled(key, pool.settings[key])} on this instance` : "";
      control.classList.toggle("edited", draft.has(key));
      control.ariaInvalid = fault?.key === key ? "true" : null;
      show(place, ...origin(key));
    }
    drawExpiry();
    const hasOverrides = Object.values(pool.layers).includes("override");
    show(obstacle, status.mayChange && status.obstacle && note(status.obstacle));
    show(
      verdict,
      notice && callout("warning", notice),
      state.seen && !preview.isApplying && isOvertaken() && overtaken(state.seen),
      fault && callout("trouble", fault.message),
      answer && callout("", ...target.describe(answer)),
      draft.size === 0 && state.lasting !== null && hasOverrides && note("To change when an override ends, press its tag."),
      ...(answer ?? pool).warnings.map((text) => callout("warning", text)),
    );
    // Not `disabled`, which would throw the keyboard's focus away.
    apply.ariaDisabled = String(!answer);
    reset.ariaDisabled = String(draft.size === 0);
  }

  return {
    element: html("form", { submit }, obstacle, controls),
    /** @param {Record<string, string>} settings Put into the form, to be previewed and applied. */
    propose(settings) {
      Object.entries(settings).forEach(([key, value]) => type(key, value));
      apply.focus();
    },
    /** @type {(pool: Description, status: EditorState) => void} */
    update(latest, moment) {
      if (latest.kind !== pool?.kind) {
        fields = FIELDS[latest.kind].map(field);
        rows.replaceChildren(...fields.map((it) => it.row));
      }
      [pool, status] = [latest, moment];
      controls.disabled = !status.mayChange || Boolean(status.obstacle) || pool.has_fixed_size;
      if (state.seen && state.seen.kind !== pool.kind) discard();
      preview.follow(pool.version, pool.incarnation, isOvertaken(), controls.disabled, status.basis);
    },
  };
}

/**
 * On a narrow screen the form is far down the page.
 * @param {HTMLElement} place
 */
export function jumpTo(place) {
  place.tabIndex = -1;
  const jump = button("Go to the settings", () => {
    place.focus({ preventScroll: true });
    place.scrollIntoView();
  });
  jump.classList.add("jump");
  return jump;
}
