// Score and velocity over time, with their limits and the moments of alarm.

import { lineChart } from "../charts/chart.js";
import { extent, linear, logarithmic, time } from "../charts/scales.js";
import { h } from "../dom.js";
import { dateTime, number } from "../format.js";
import { tone } from "./alarms.js";
import { panel, segments } from "./controls.js";
import { findings } from "./episodes.js";

const SPANS = [
  ["1 h", 3600],
  ["24 h", 86_400],
  ["7 d", 604_800],
  ["30 d", 2_592_000],
  ["All", null],
];
const SHORTEST_S = 60;
// Beyond this many times the limit, a linear scale would flatten all that led up to the alarm.
const LOGARITHMIC_FROM = 8;

export function historyPanel(view) {
  const tools = h(
    "div.tools",
    segments(SPANS, view.spanS, (spanS) => view.choose({ spanS })),
    h("a", { href: view.path("/history.csv"), download: true }, "CSV"),
  );
  const charts = view.history.length ? historyCharts(view).filter(Boolean) : [];
  const nothing = "Nothing has been measured yet. A score needs a baseline, and velocity needs a unit.";
  return panel("History", tools, charts.length ? charts : h("p.muted", nothing));
}

function historyCharts({ history, episodes, detail }) {
  const points = withBreaks(history);
  // The axis runs on while no data comes, so that a silence shows as one.
  const toS = history.at(-1).time_s + (detail.summary.data_age_s ?? 0);
  const x = time(Math.min(history[0].time_s, toS - SHORTEST_S), toS);
  const marks = episodes
    .flatMap(findings)
    .map((event) => ({ kind: tone(event), value: Date.parse(event.time) / 1000 }));
  const limit = (kind, name, value) =>
    value == null ? [] : [{ kind, name: `${name} ${+number(value)}`, value }];
  const { warning, critical } = detail.velocity_limits ?? {};
  const shared = { points, x, marks };
  return [
    trendChart(
      shared,
      { title: "Score" },
      "score",
      "score_peak",
      limit("warning", "limit", detail.summary.score_limit),
    ),
    trendChart(shared, { title: "Velocity", unit: "mm/s RMS" }, "velocity_mm_s", "velocity_peak_mm_s", [
      ...limit("warning", "warning", warning),
      ...limit("critical", "critical", critical),
    ]),
  ];
}

function trendChart({ points, x, marks }, caption, meanKey, peakKey, limits) {
  const [means, peaks] = [meanKey, peakKey].map((key) => points.map((point) => point[key]));
  const [low, high] = extent([...means, ...peaks]);
  if (low > high) return null;
  const top = Math.max(high, ...limits.map(({ value }) => value), 1e-3);
  const limit = limits[0]?.value;
  const y =
    high > LOGARITHMIC_FROM * limit
      ? logarithmic(Math.min(Math.max(low, limit / 20), limit) / 1.5, 1.5 * top)
      : linear(Math.min(low, 0), 1.18 * top);
  return lineChart({
    ...caption,
    x,
    y,
    limits,
    marks,
    xs: points.map(({ time_s }) => time_s),
    series: [
      { kind: "faint", name: "peak", values: peaks },
      { kind: "live", name: "mean", values: means },
    ],
    readout: (index) =>
      `${dateTime(points[index].time_s * 1000)}: mean ${number(means[index])}, peak ${number(peaks[index])}`,
  });
}

/** Puts an empty point into each pause that is much longer than the machine's usual one. */
function withBreaks(points) {
  const pausesS = points.slice(1).map((point, index) => point.time_s - points[index].time_s);
  const usualS = [...pausesS].sort((a, b) => a - b)[Math.floor((pausesS.length - 1) / 2)];
  return points.flatMap((point, index) =>
    pausesS[index] > 2.5 * Math.max(point.step_s, usualS)
      ? [point, { time_s: point.time_s + point.step_s }]
      : [point],
  );
}
