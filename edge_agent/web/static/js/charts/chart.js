// Line charts in SVG. All positions are shares of the plot, so a chart fits any width unmeasured.

import { h, redraw } from "../dom.js";

const GRID = 1000;
let pointer = null;

const percent = (share) => `${(100 * share).toFixed(2)}%`;

/**
 * `series`: [{ kind, name, values }], one value for each of `xs`. A null breaks the line.
 * `limits`: [{ kind, name, value }], level lines. `marks`: [{ kind, name, value }], upright lines.
 * `readout(index)` is the text shown for the point under the pointer.
 */
export function lineChart({ title, unit, x, y, xs, series, limits = [], marks = [], readout }) {
  const shares = xs.map(x.at);
  const pointed = pointer?.title === title ? nearest(shares, pointer.share) : null;
  const legend = series
    .filter(({ name }) => name)
    .map(({ kind, name }) => h("span.key", { class: kind }, name));
  const point = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? null : { title, share: (event.clientX - left) / width };
    redraw();
  };
  return figure(
    { title, unit, aside: pointed == null ? legend : readout(pointed) },
    h(
      "svg.plot",
      { role: "img", "aria-label": title, onpointermove: point, onpointerdown: point, onpointerleave: point },
      axes(x, y),
      marks.filter(({ value }) => x.at(value) >= 0 && x.at(value) <= 1).map((mark) => upright(mark, x)),
      stretched(
        series.map(({ kind, values }) => h("path.series", { class: kind, d: path(shares, values, y) })),
      ),
      limits.map((limit) => level(limit, y)),
      pointed != null && upright({ kind: "pointer", value: xs[pointed] }, x),
    ),
  );
}

export function figure({ title, unit, aside }, ...content) {
  return h(
    "figure.chart",
    { key: title },
    h("figcaption", h("h3", title, unit && h("small", ` ${unit}`)), h("span.legend", aside)),
    h("div.frame", ...content),
  );
}

export function axes(x, y) {
  return [
    y.ticks.map(({ at, text }) => [
      h("line.grid", { x2: "100%", y1: percent(1 - at), y2: percent(1 - at) }),
      h("text.y", { x: -8, y: percent(1 - at) }, text),
    ]),
    h("line.axis", { x2: "100%", y1: "100%", y2: "100%" }),
    x.ticks.map(({ at, text }) =>
      h("text.x", { class: at > 0.95 && "last", x: percent(at), y: "100%", dy: 18 }, text),
    ),
  ];
}

/** A drawing area for `path`, stretched to fill its parent. */
export function stretched(...content) {
  return h("svg", { viewBox: `0 0 ${GRID} ${GRID}`, preserveAspectRatio: "none" }, ...content);
}

export function path(shares, values, y) {
  const step = (value, index) => {
    if (value == null) return "";
    const place = `${(GRID * shares[index]).toFixed(1)} ${(GRID * (1 - y.at(value))).toFixed(1)}`;
    // A line of no length still shows its round ends, so a lone reading is a dot.
    return values[index - 1] == null ? `M${place}h0` : `L${place}`;
  };
  return values.map(step).join("");
}

function level({ kind, name, value }, y) {
  const height = percent(1 - y.at(value));
  return h(
    "g.limit",
    { class: kind },
    h("line", { x2: "100%", y1: height, y2: height }),
    h("text", { x: 6, y: height, dy: -5 }, name),
  );
}

function upright({ kind, name, value, row = 0 }, x) {
  const [share, place] = [x.at(value), percent(x.at(value))];
  const side = share > 0.8 ? { class: "last", dx: -4 } : { dx: 4 };
  return h(
    "g.mark",
    { class: kind },
    h("line", { x1: place, x2: place, y1: 13 * row, y2: "100%" }),
    name && h("text", { x: place, y: 10 + 13 * row, ...side }, name),
  );
}

function nearest(shares, share) {
  const distance = (index) => Math.abs(shares[index] - share);
  return shares.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
}
