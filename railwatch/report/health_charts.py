"""Charts of a health score and of the indexes behind it."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from railwatch.report.charts import Axis, Chart, linear_axis
from railwatch.report.wording import index_name
from railwatch.schemas.health import EDGES, LEVELS
from railwatch.schemas.profile import Index

MAX_INDEX_CHARTS = 5

_TICKS = [
    (100 - 25 * number, f"{level} {100 - 25 * number}") for number, level in enumerate(LEVELS)
]
_SCORES = Axis("Score, of 100", -4, 104, _TICKS)


def score_chart(title: str, time: Axis) -> Chart:
    """Empty but for the levels."""
    chart = Chart(title, time, _SCORES, height_px=130)
    edges = [_SCORES.high, *(100 * edge for edge in EDGES[1:-1]), _SCORES.low]
    for level, (top, bottom) in zip(LEVELS, pairwise(edges), strict=True):
        chart.zone(bottom, top, level)
    return chart


def score_sketch(times_ns: ArrayLike, scores: ArrayLike, time: Axis) -> Chart:
    chart = Chart("Health score over time", time, _SCORES)
    chart.zone(_SCORES.low, 100 * EDGES[3], "bad")
    chart.history(times_ns, scores)
    return chart


def index_chart(
    code: str, index: Index | None, times_ns: ArrayLike, values: ArrayLike, time: Axis
) -> Chart:
    """The readings, with the limits of each side that they come near. `index` may be unknown."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    shown = [known.min(), known.max()]
    if index:
        fail_low, ideal_low, ideal_high, fail_high = index.limits
        room_below, room_above = shown[0] - ideal_low, ideal_high - shown[1]
        if room_below <= max(room_above, 0):
            shown += [fail_low, ideal_low]
        if room_above <= max(room_below, 0):
            shown += [ideal_high, fail_high]
    label = (index and index.unit) or "Reading"
    y = linear_axis(label, min(shown), max(shown), margin=0.1)
    chart = Chart(index_name(code, index), time, y, height_px=130)
    if index:
        chart.zone(ideal_low, ideal_high, "better", "ideal")
        chart.levels(filter(math.isfinite, (fail_low, fail_high)), "limit", "failure limit")
    chart.history(times_ns, values)
    return chart
