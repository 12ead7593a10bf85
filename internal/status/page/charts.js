// Line charts, histograms and meters. Each SVG is 100 by 100 and stretches to its box; labels are HTML.

import { html, svg } from "./dom.js";
import { duration, percent, secondsBetween } from "./format.js";

const canvas = (className, label, ...shapes) =>
  svg("svg", { class: className, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, ...shapes);

const axis = (className, ...labels) => html("div", className, labels.map((label) => html("span", "", label)));

// The first round number that is not below value.
export function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// Splits points into runs that have a value, so that a gap stays a gap.
function runs(points, field) {
  const found = [[]];
  for (const point of points) {
    if (point[field] === undefined) found.push([]);
    else found.at(-1).push(point);
  }
  return found.filter((run) => run.length > 1);
}

// Draws the fields of points between bottom and top, and a dashed line at limit.
export function lineChart({ title, value, note, points, fields, bottom = 0, top, limit, format }) {
  const end = points.at(-1)?.time;
  const span = 60 * Math.max(1, Math.ceil(points.length ? secondsBetween(points[0].time, end) / 60 : 0));
  const x = (point) => (100 - (100 * secondsBetween(point.time, end)) / span).toFixed(2);
  const y = (level) => (100 - (100 * (level - bottom)) / (top - bottom)).toFixed(2);
  const across = (className, level) => svg("path", { class: className, d: `M0,${y(level)}H100` });
  const lines = fields.flatMap((field, i) => runs(points, field).map((run) => {
    const d = `M${run.map((point) => `${x(point)},${y(point[field])}`).join("L")}`;
    return svg("g", { class: `series${i}` }, svg("path", { class: "area", d: `${d}V100H${x(run[0])}Z` }), svg("path", { class: "line", d }));
  }));
  const levels = [top, (top + bottom) / 2, bottom];
  return html("section", "card chart",
    html("h3", "", title),
    html("p", "reading", html("strong", "", value), html("span", "muted", note)),
    html("div", "plot",
      axis("levels", ...levels.map(format)),
      canvas("", `${title} over the last ${span / 60} min`, levels.map((level) => across("grid", level)), limit < top && across("limit", limit), lines),
      axis("ticks", `${span / 60} min ago`, "now")));
}

export function histogram(counts, maxSeconds) {
  const width = 100 / counts.length;
  const tallest = Math.max(...counts);
  const bars = counts.map((keys, i) => {
    const height = Math.max((100 * keys) / tallest, keys ? 4 : 0);
    const range = `${duration((maxSeconds * i) / counts.length)} to ${duration((maxSeconds * (i + 1)) / counts.length)}`;
    return svg("rect", { x: (i + 0.08) * width, y: 100 - height, width: 0.84 * width, height }, svg("title", {}, `${range}: ${keys} keys`));
  });
  return [
    canvas("histogram", "Sampled keys by time to live", bars),
    axis("ticks", "0", duration(maxSeconds / 2), duration(maxSeconds)),
  ];
}

export const meter = (share, warnAbove = Infinity) =>
  canvas(share > warnAbove ? "meter warning" : "meter", percent(share), svg("rect", { width: Math.min(100 * share, 100), height: 100 }));
