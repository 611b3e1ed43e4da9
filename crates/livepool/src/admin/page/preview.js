// The server's word on an edit as it is typed: what it would do, or why it is refused.

import { Refusal, explain } from "./api.js";

const TYPING_PAUSE_MS = 300;
/** A refusal may pass with no edit, as when a rollout ends, so it is asked about again. */
const ASK_AGAIN_MS = 2000;
const NOT_APPLIED = "Nothing was applied, since the server did not confirm the preview. Check it again.";

/** @typedef {{ state?: string, changes: ChangedSetting[], warnings: string[] }} Effects */

/**
 * A version guards the values. Overrides, proposals and the need for approval can change without one.
 * @param {Effects} seen
 * @param {Effects} now
 * @param {boolean} [keepsEnds] Otherwise an end is counted from the moment of asking.
 */
export function hasSameEffects(seen, now, keepsEnds) {
  /** @param {Effects} it */
  const gist = ({ state, changes, warnings }) => JSON.stringify([state, warnings, changes.map((it) => ({ ...it, expires: keepsEnds && it.expires }))]);
  return gist(seen) === gist(now);
}

/**
 * @template {Effects} Answer
 * @param {() => Promise<Answer> | null} dryRun Null if there is nothing to ask about.
 * @param {() => void} draw
 */
export function previewer(dryRun, draw) {
  /** Counts edits, so that the answer to an earlier one is dropped. */
  let edition = 0;
  let answeredAt = 0;
  let basis = "";

  /** @param {unknown} error */
  const faultOf = (error) => ({ message: explain(error), key: error instanceof Refusal ? error.key : null });

  async function check() {
    const own = edition;
    answeredAt = Infinity;
    const outcome = await dryRun()?.then((answer) => ({ answer, fault: null }), (error) => ({ answer: null, fault: faultOf(error) }));
    if (own !== edition) return;
    answeredAt = Date.now();
    Object.assign(preview, outcome ?? { fault: null });
    draw();
  }

  const preview = {
    /** @type {Answer | null} */
    answer: null,
    /** @type {{ message: string, key: string | null } | null} */
    fault: null,
    isApplying: false,
    /** Why the last Apply may not have worked. It stays until the next edit. */
    notice: "",

    edited() {
      preview.notice = "";
      preview.renew();
    },

    renew() {
      const own = ++edition;
      [preview.answer, preview.fault] = [null, null];
      setTimeout(() => own === edition && !preview.isApplying && check(), TYPING_PAUSE_MS);
      draw();
    },

    /**
     * Call it at each refresh.
     * @param {unknown[]} facts What the answer depends on, besides the edit.
     */
    follow(...facts) {
      const former = basis;
      basis = JSON.stringify(facts);
      if (basis !== former) return preview.renew();
      if (preview.fault && Date.now() - answeredAt > ASK_AGAIN_MS) check();
      draw();
    },

    /**
     * Applies the answer that is on the screen, once, unless the server would now give another.
     * @param {() => Promise<void>} send
     * @param {boolean} [keepsEnds]
     */
    async apply(send, keepsEnds) {
      const [{ answer }, own] = [preview, edition];
      if (!answer) return;
      Object.assign(preview, { answer: null, notice: "", isApplying: true });
      draw();
      const now = await dryRun()?.catch(() => null);
      if (now && own === edition && hasSameEffects(answer, now, keepsEnds)) {
        await send().catch((error) => (preview.notice = error instanceof Refusal && error.status < 500 ? NOT_APPLIED : explain(error, true)));
      } else {
        preview.notice = NOT_APPLIED;
      }
      preview.isApplying = false;
      preview.renew();
    },
  };
  return preview;
}
