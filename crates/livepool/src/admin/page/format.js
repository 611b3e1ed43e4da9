// Numbers and times, for people.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat("en");
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @param {number | null} value Null is a figure that nobody reports, which is not the same as 0. */
export function count(value) {
  if (value === null) return "unknown";
  if (value >= 10_000) return compact.format(value);
  return exact.format(value >= 10 ? Math.round(value) : Math.round(value * 10) / 10);
}

export const MEBIBYTE = 2 ** 20;
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {number | null} value */
export function bytes(value) {
  const power = BYTE_UNITS.findLastIndex((_, power) => value !== null && value >= 1024 ** power);
  return value && power >= 0 ? `${count(value / 1024 ** power)} ${BYTE_UNITS[power]}` : count(value);
}

/**
 * A size of whole mebibytes is taken to be in bytes, as the command takes it.
 * @param {unknown} size
 */
export const isBytes = (size) => Number(size) > 0 && Number(size) % MEBIBYTE === 0;

/**
 * How to show a part of a pool's capacity.
 * @param {{ settings: Settings }} pool
 */
export const amountOf = ({ settings }) => (isBytes(settings.max_size) ? bytes : count);

/**
 * A setting's value exactly, as a document may spell it.
 * @param {string} key
 * @param {unknown} value
 */
export function spelled(key, value) {
  if (!key.endsWith("_size") || !isBytes(value)) return String(value);
  const power = BYTE_UNITS.findLastIndex((_, power) => power < 5 && Number(value) % 1024 ** power === 0);
  return `${Number(value) / 1024 ** power}${BYTE_UNITS[power]}`;
}

/** @param {number} fraction */
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

/** @type {[number, string][]} */
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];

/** @param {number | null | undefined} seconds */
export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "–";
  const unit = UNITS.find(([size]) => seconds >= size);
  return unit ? `${count(seconds / unit[0])} ${unit[1]}` : "0";
}

/**
 * With the day, if that is not today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/** @param {string | number} time */
export const shortClock = (time) => timeOfDay.format(new Date(time));

/** @param {Pool["health"]} health */
export const healthText = ({ level, reason }) => reason ?? (level === "ok" ? "healthy" : level);

/**
 * @param {number} amount
 * @param {string} noun
 */
export const some = (amount, noun, plural = `${noun}s`) => `${exact.format(amount)} ${amount === 1 ? noun : plural}`;
