import { h } from "../dom.js";
import { path, stretched } from "./chart.js";
import { linear } from "./scales.js";

/** The scale starts at zero and includes the limit, so that harmless wobble looks harmless. */
export function sparkline(values, limit) {
  if (values.length < 2) return null;
  const top = 1.1 * Math.max(...values, limit ?? 1.5 * Math.max(...values));
  const y = linear(1.1 * Math.min(...values, 0), Math.max(top, 1e-3));
  const shares = values.map((_, index) => index / (values.length - 1));
  return stretched(
    limit != null && h("path.series.baseline", { d: path([0, 1], [limit, limit], y) }),
    h("path.series", { d: path(shares, values, y) }),
  );
}
