// A line chart over time, a sparkline and a meter.

import { html, show, svg } from "./dom.js";
import { shortClock } from "./format.js";

/**
 * @template Point
 * @typedef {object} Series
 * @property {string} name
 * @property {string} colour
 * @property {"area" | "line" | "limit"} shape
 * @property {boolean} [isOptional] It is left out of the legend while it has no value.
 * @property {(point: Point) => number | null | undefined} value
 */

/** @typedef {{ time: string, text: string }} Mark */

const HEIGHT = 150;
const MARGIN = { top: 12, right: 8, bottom: 22, left: 58 };
const SHORTEST_SPAN_MS = 60_000;
const TICKS = [15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400];

/** @param {string} shape */
const dashes = (shape) => (shape === "limit" ? "limit" : "");

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `value`.
 * @param {number} value
 */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((digit) => digit * power >= value) ?? 10);
}

/**
 * @template {{ time: string }} Point
 * @param {string} title
 * @param {Series<Point>[]} series
 * @param {(value: number) => string} format
 * @param {number} leastStep
 */
export function lineChart(title, series, format, leastStep) {
  const legend = html("div", { class: "legend" });
  const plot = svg("svg", { class: "plot", height: HEIGHT, tabindex: 0, role: "img" });
  const element = html("figure", { class: "card chart" }, html("figcaption", {}, html("h2", {}, title), legend), plot);
  /** @type {Point[]} */
  let points = [];
  /** @type {Mark[]} */
  let marks = [];
  /** @type {number | null} The time that the pointer or the arrow keys have chosen. */
  let cursor = null;

  function frame() {
    const times = points.map((point) => Date.parse(point.time));
    const end = times.at(-1) ?? Date.now();
    const start = Math.min(times[0] ?? end, end - SHORTEST_SPAN_MS);
    const width = Math.max(plot.clientWidth - MARGIN.left - MARGIN.right, 1);
    /** @param {number} time */
    const x = (time) => MARGIN.left + ((time - start) / (end - start)) * width;
    return { times, start, end, width, x };
  }

  function draw() {
    const { times, start, end, width, x } = frame();
    const highest = Math.max(...series.flatMap((it) => points.map((point) => it.value(point) ?? 0)), leastStep);
    const step = roundStep(Math.max(highest / 4, leastStep));
    const steps = Math.ceil(highest / step);
    const floor = HEIGHT - MARGIN.bottom;
    /** @param {number} value */
    const y = (value) => floor - (value / (steps * step)) * (floor - MARGIN.top);
    /** @type {(time: number, kind: string) => Element} */
    const upright = (time, kind) => svg("line", { class: kind, x1: x(time), x2: x(time), y1: MARGIN.top - 6, y2: floor });

    const grid = Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((value) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: MARGIN.left + width, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]);
    const tick = TICKS.map((it) => it * 1000).find((it) => x(start + it) - x(start) > 75) ?? end - start;
    for (let time = Math.ceil(start / tick) * tick; x(time) < MARGIN.left + width - 20; time += tick) {
      grid.push(svg("text", { x: x(time), y: HEIGHT - 5, "text-anchor": "middle" }, shortClock(time)));
    }

    const lines = series.toReversed().flatMap(({ value, colour, shape }) => {
      const runs = unbrokenRuns(points.map((point, index) => [times[index], value(point)]));
      /** @param {number[][]} run */
      const trace = (run) => {
        const places = run.map(([time, level]) => [x(time).toFixed(1), y(level).toFixed(1)]);
        const moves = places.map(([left, top]) => (shape === "limit" ? `H${left}V${top}` : `L${left},${top}`));
        return `M${places[0]}${moves.join("")}`;
      };
      const areas = runs.map((run) => `${trace(run)}V${floor}H${x(run[0][0]).toFixed(1)}Z`);
      return [
        shape === "area" && svg("path", { class: `area ${colour}`, d: areas.join("") }),
        svg("path", { class: `line ${dashes(shape)} ${colour}`, d: runs.map(trace).join("") }),
      ];
    });

    const flags = marks.filter((mark) => Date.parse(mark.time) >= start).map((mark) => {
      const time = Math.min(Date.parse(mark.time), end);
      const flag = svg("path", { d: `M${x(time) - 5},1h10l-5,8z` });
      return svg("g", { class: "mark" }, svg("title", {}, mark.text), upright(time, ""), flag);
    });

    const chosen = cursor === null ? times.length - 1 : nearest(times, cursor);
    const listed = series.filter((it) => !it.isOptional || points.some((point) => typeof it.value(point) === "number"));
    const readings = listed.map(({ name, colour, shape, value }) => {
      const level = points[chosen] && value(points[chosen]);
      return { name, kind: `key ${dashes(shape)} ${colour}`, text: typeof level === "number" ? format(level) : "–" };
    });
    const isChosen = cursor !== null && chosen >= 0;
    show(plot, svg("g", {}, ...grid), svg("g", {}, ...lines), svg("g", {}, ...flags), isChosen && upright(times[chosen], "cursor"));
    show(
      legend,
      ...readings.map(({ name, kind, text }) => html("span", { class: kind }, `${name} `, html("b", {}, text))),
      isChosen && html("span", {}, shortClock(times[chosen])),
    );
    plot.setAttribute("aria-label", `${title}: ${readings.map(({ name, text }) => `${name} ${text}`).join(", ")}`);
  }

  /** @param {number | null} time */
  function choose(time) {
    cursor = time;
    draw();
  }
  plot.addEventListener("pointermove", (event) => {
    const { start, end, width } = frame();
    const left = event.clientX - plot.getBoundingClientRect().left - MARGIN.left;
    choose(start + (left / width) * (end - start));
  });
  plot.addEventListener("keydown", (event) => {
    const { times, end } = frame();
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) choose(times[nearest(times, cursor ?? end) + move] ?? cursor);
  });
  for (const event of ["pointerleave", "blur"]) plot.addEventListener(event, () => choose(null));
  new ResizeObserver(draw).observe(element);

  return {
    element,
    /** @type {(points: Point[], marks: Mark[]) => void} */
    update(newPoints, newMarks) {
      [points, marks] = [newPoints, newMarks];
      draw();
    },
  };
}

/**
 * A line has a gap wherever there is no value.
 * @param {[number, number | null | undefined][]} pairs
 */
function unbrokenRuns(pairs) {
  /** @type {number[][][]} */
  const runs = [[]];
  for (const [time, value] of pairs) {
    if (typeof value === "number") runs[runs.length - 1].push([time, value]);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

/**
 * @param {number[]} times
 * @param {number} time
 */
function nearest(times, time) {
  const distances = times.map((it) => Math.abs(it - time));
  return distances.indexOf(Math.min(...distances));
}

/** @param {number[]} values */
export function sparkline(values) {
  const highest = Math.max(...values, 1);
  const line = values.map((value, index) => `L${index},${(22 - (value / highest) * 20).toFixed(1)}`).join("");
  return svg(
    "svg",
    { class: "spark", viewBox: `0 0 ${Math.max(values.length - 1, 1)} 24`, preserveAspectRatio: "none", "aria-hidden": "true" },
    line && svg("path", { class: "area blue", d: `M0,24${line}V24Z` }),
    line && svg("path", { class: "line blue", d: line.replace("L", "M") }),
  );
}

/**
 * @param {number} share
 * @param {number} [fainterShare] Drawn behind it.
 */
export function meter(share, fainterShare = 0) {
  /** @type {(kind: string, part: number) => Element} */
  const bar = (kind, part) => svg("rect", { class: kind, width: `${Math.min(part, 1) * 100}%`, height: "100%" });
  const colour = share > 0.8 ? "amber" : "blue";
  return svg("svg", { class: "meter", "aria-hidden": "true" }, bar(`faint ${colour}`, fainterShare), bar(colour, share));
}
