"""Charts as data, which templates/chart.html draws as inline SVG.

Shapes stretch with the page while text keeps its size, so one chart suits a phone and a sheet of
paper. Text is left to the template, which escapes it, and to the browser, which has the fonts.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, timedelta

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from railwatch.schemas.stream import NS_PER_S
from railwatch.schemas.times import EPOCH, datetime_ns

Floats = NDArray[np.float64]

SIZE = 1000  # of a chart's own grid, each way

_TIME_FORMATS = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TIME_FORMATS = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_LEAST_SPAN_NS = 4 * NS_PER_S
_FLAT, _TINY = 1e-5, 1e-30  # spreads too small for ticks to tell apart: relative and absolute
_COLUMN = 2  # of the grid
_GAP_STEPS = 5  # a pause this many times the usual one breaks a line


@dataclass(frozen=True)
class Axis:
    label: str  # with the unit
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    is_log: bool = False

    def place(self, values: ArrayLike) -> Floats:
        """From 0 at `low` to 1 at `high`."""
        scale = np.log if self.is_log else np.positive
        inside = np.clip(np.asarray(values, float), self.low, self.high)
        low, high = scale(float(self.low)), scale(float(self.high))
        return (scale(inside) - low) / (high - low)


def linear_axis(label: str, low: float, high: float, margin: float = 0.0) -> Axis:
    is_flat = high - low <= max(_FLAT * abs(low), _TINY)
    pad = (abs(low) / 20 if abs(low) > _TINY else 1) if is_flat else margin * (high - low)
    low, high = low - pad, high + pad
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return Axis(label, low, high, [(at, f"{at + 0:,.7g}") for at in ticks if low <= at <= high])


def log_axis(label: str, low: float, high: float) -> Axis:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high) - 1e-9) + 1
    first = min(first, last - 1)
    ticks = [10.0**power for power in range(last, first - 1, -math.ceil((last - first) / 5))]
    return Axis(label, 10.0**first, 10.0**last, [(at, f"{at:,g}") for at in ticks], is_log=True)


def time_axis(first_ns: int, last_ns: int) -> Axis:
    if last_ns - first_ns < _LEAST_SPAN_NS:
        first_ns, last_ns = first_ns - 60 * NS_PER_S, last_ns + 60 * NS_PER_S
    ends = [EPOCH + timedelta(microseconds=at // 1000) for at in (first_ns, last_ns)]
    locator = AutoDateLocator(UTC, minticks=2, maxticks=6)
    days = locator.tick_values(*ends)
    formatter = ConciseDateFormatter(locator, UTC, _TIME_FORMATS, zero_formats=_ROUND_TIME_FORMATS)
    ticks = zip(map(datetime_ns, num2date(days, UTC)), formatter.format_ticks(days), strict=True)
    dates = " to ".join(dict.fromkeys(f"{end:%Y-%m-%d}" for end in ends))
    inside = [tick for tick in ticks if first_ns <= tick[0] <= last_ns]
    return Axis(f"Time, UTC ({dates})", first_ns, last_ns, inside)


@dataclass(frozen=True)
class Shape:
    path: str
    style: str  # a class of templates/style.css
    label: str = ""  # in the legend


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    shapes: list[Shape] = field(default_factory=list)
    captions: list[tuple[float, str]] = field(default_factory=list)  # inside, by height
    height_px: int = 150
    is_wide: bool = False  # takes a row of its own

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str = "line0", label: str = "") -> None:
        """Broken at each NaN. A point on its own shows as a dot."""
        points = np.column_stack([self.x.place(xs), 1 - self.y.place(ys)]) * SIZE
        pieces = np.split(points, np.flatnonzero(np.isnan(points[:, 1])))
        drawn = (np.rint(piece[~np.isnan(piece[:, 1])]).astype(int) for piece in pieces)
        lines, dots = "", ""
        for piece in drawn:
            if len(piece) > 1:
                steps = " ".join(map(str, np.diff(piece, axis=0).ravel().tolist()))
                lines += f"M{piece[0, 0]} {piece[0, 1]}l{steps.replace(' -', '-')}"
            elif len(piece):
                dots += f"M{piece[0, 0]} {piece[0, 1]}h0"
        self._add(lines, style, label)
        self._add(dots, f"{style} dot", "" if lines else label)

    def history(self, xs: ArrayLike, ys: ArrayLike, style: str = "line0", label: str = "") -> None:
        """A line that is also broken where the data pauses, so that silence never looks well."""
        x, y = np.asarray(xs, float), np.asarray(ys, float)
        if len(x) > 1:
            steps = np.diff(x)
            gaps = 1 + np.flatnonzero(steps > _GAP_STEPS * np.median(steps))
            x, y = np.insert(x, gaps, x[gaps]), np.insert(y, gaps, np.nan)
        if len(x) > SIZE:
            x, y = self._extremes(x, y)
        self.line(x, y, style, label)

    def _extremes(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest point of each narrow column, so that thinning loses no peak."""
        columns = (self.x.place(x) * SIZE / _COLUMN).astype(int)
        starts = np.flatnonzero(np.diff(columns, prepend=-1))
        ends = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
        return np.repeat(x[starts], 2), ends.ravel()

    def boxes(self, corners: Iterable[Sequence[float]], style: str, label: str = "") -> None:
        """Each is (left, right, bottom, top). Those that fall on the same place are drawn once."""
        table = np.array(list(corners), float).reshape(-1, 4)
        placed = np.hstack([self.x.place(table[:, :2]), 1 - self.y.place(table[:, 2:])]) * SIZE
        boxes = np.unique(np.rint(placed).astype(int), axis=0).tolist()
        self._add("".join(f"M{a} {c}H{b}V{d}H{a}z" for a, b, c, d in boxes), style, label)

    def zone(self, bottom: float, top: float, style: str, label: str = "") -> None:
        self.boxes([(self.x.low, self.x.high, bottom, top)], f"zone {style}", label)

    def levels(self, heights: Iterable[float], style: str, label: str = "") -> None:
        """Horizontal lines, of which those off the chart are left out."""
        shown = [height for height in heights if self.y.low <= height <= self.y.high]
        rows = np.rint((1 - self.y.place(shown)) * SIZE).astype(int)
        self._add("".join(f"M0 {row}H{SIZE}" for row in rows), style, label)

    def moment(self, at: float, style: str, label: str) -> None:
        if self.x.low <= at <= self.x.high:
            self._add(f"M{self.x.place(at) * SIZE:.0f} 0V{SIZE}", style, label)

    def _add(self, path: str, style: str, label: str) -> None:
        if path:
            self.shapes.append(Shape(path, style, label))
