"""Line charts as SVG, and the self-contained pages that hold them. A plain install has no matplotlib."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 960, 300
LEFT, RIGHT, TOP, BOTTOM = 64, 940, 36, 254
MAX_POINTS = 1800

Tone = Literal["main", "second", "muted", "warning", "critical", "good"]


class Series(NamedTuple):
    """NaN in `y` breaks the line."""

    name: str
    x: ArrayLike
    y: ArrayLike
    tone: Tone = "main"


class Mark(NamedTuple):
    """A labelled rule across the chart."""

    at: float
    name: str
    tone: Tone = "muted"


class Axis(NamedTuple):
    title: str
    log: bool = False
    marks: Sequence[Mark] = ()
    format: Callable[[float], str] = "{:g}".format


class _Scale:
    """Maps the values of one axis to pixels."""

    def __init__(self, axis: Axis, values: np.ndarray, start_px: int, end_px: int, margin: float) -> None:
        self._log = axis.log
        positions = self._position(values)
        positions = positions[np.isfinite(positions)]
        low, high = (float(positions.min()), float(positions.max())) if len(positions) else (0.0, 1.0)
        padding = margin * (high - low) if high > low else 0.5
        self._range, self._pixels = (low - padding, high + padding), (start_px, end_px)
        self.ticks = [(self(value), axis.format(value)) for value in self._round_values()]
        self.marks = [(self(mark.at), mark) for mark in axis.marks if self._shows(mark.at)]

    def __call__(self, values: Any) -> Any:
        return np.interp(self._position(values), self._range, self._pixels).round(1)

    def _position(self, values: Any) -> np.ndarray:
        values = np.asarray(values, np.float64)
        return np.log10(np.where(values > 0, values, np.nan)) if self._log else values

    def _shows(self, value: float) -> bool:
        return bool(self._range[0] <= self._position(value) <= self._range[1])

    def _round_values(self) -> list[float]:
        low, high = self._range
        if self._log:
            digits = (1, 2, 5) if high - low < 3 else (1,)
            values = [
                digit * 10.0**power for power in range(math.floor(low), math.ceil(high)) for digit in digits
            ]
            return [value for value in values if self._shows(value)]
        magnitude = 10 ** math.floor(math.log10((high - low) / 7))
        step = next(digit * magnitude for digit in (1, 2, 5, 10) if digit * magnitude >= (high - low) / 7)
        return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def line_chart(title: str, series: Sequence[Series], x: Axis, y: Axis) -> Markup:
    """A whole SVG document, which also stands inline in a page."""
    points = [_thinned(np.asarray(each.x, np.float64), np.asarray(each.y, np.float64)) for each in series]
    x_scale = _Scale(x, np.concatenate([xs for xs, _ in points]), LEFT, RIGHT, margin=0.005)
    y_values = np.concatenate([*(ys for _, ys in points), [mark.at for mark in y.marks]])
    y_scale = _Scale(y, y_values, BOTTOM, TOP, margin=0.06)
    paths = [(each, _path(x_scale(xs), y_scale(ys))) for each, (xs, ys) in zip(series, points, strict=True)]
    box = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    return Markup(render("chart.svg", title=title, paths=paths, x=x, y=y, xs=x_scale, ys=y_scale, **box))


def render(template: str, **values: Any) -> str:
    """A template of `reports/templates`. Values are escaped, so users' names stay text."""
    return _templates().get_template(template).render(values)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("edge_agent.reports")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def _thinned(xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the highest of each run of points, as peaks are what people look for."""
    starts = np.arange(0, len(xs), -(-len(xs) // MAX_POINTS) or 1)
    return xs[starts], np.fmax.reduceat(ys, starts) if len(xs) else ys


def _path(xs: np.ndarray, ys: np.ndarray) -> str:
    steps, drawing = [], False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if visible := math.isfinite(x + y):
            steps.append(f"L{x:g} {y:g}" if drawing else f"M{x:g} {y:g}h0")
        drawing = visible
    return "".join(steps)
