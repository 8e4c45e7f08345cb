"""A pattern index: how far the readings of one instant lie from the nearest healthy state.

Limits on single readings can't see a combination that never occurs, such as a hot motor at no load.
"""

import numpy as np

from railwatch.processors.compiled import exact_kernel, exact_step
from railwatch.processors.health.combination import Floats
from railwatch.processors.health.routing import Integers, list_rows
from railwatch.processors.health.tables import Table
from railwatch.schemas.profile import Pattern


def pattern_arrays(pattern: Pattern) -> tuple[Floats, Floats, Floats]:
    """The states' centres, the inverses of their spreads, and their handicaps.

    A rare or diffuse state starts further away, as in the likelihood of a Gaussian mixture.
    """
    spreads = np.array([state.spread for state in pattern.states])
    shares = np.array([state.share for state in pattern.states])
    handicaps = 2 * (np.log(spreads).sum(axis=1) - np.log(shares))
    centres = np.array([state.centre for state in pattern.states])
    return centres, 1 / spreads, handicaps - handicaps.min()


def distances(values: Floats, pattern: Pattern) -> Floats:
    """For each row of `values`, whose columns are the pattern's readings."""
    result = np.empty(len(values))
    _fill_distances(np.ascontiguousarray(values), *pattern_arrays(pattern), result)
    return result


@exact_kernel
def _fill_distances(
    points: Floats, centres: Floats, scales: Floats, handicaps: Floats, result: Floats
) -> None:
    for row in range(len(points)):
        result[row] = _distance(points[row], centres, scales, handicaps)


@exact_step
def _distance(point: Floats, centres: Floats, scales: Floats, handicaps: Floats) -> float:
    """A missing reading is taken to fit. With no reading at all, NaN."""
    nearest, supplied = 1e60, False
    for state in range(len(centres)):
        total = handicaps[state]
        for k in range(len(point)):
            if not np.isnan(point[k]):
                offset = (point[k] - centres[state, k]) * scales[state, k]
                total += offset * offset
                supplied = True
        nearest = total if total < nearest else nearest
    return np.sqrt(nearest) if supplied else np.nan


@exact_kernel
def measure_pattern(
    closed: Integers,
    code: int,
    inputs: Integers,
    centres: Floats,
    scales: Floats,
    handicaps: Floats,
    windows: Table,
    rows: Table,
    samples: Floats,
    order: Integers,
) -> None:
    """Fills column `code` of the windows' rows, with one sample for each instant."""
    point = np.empty(len(inputs))
    for at in closed:
        list_rows(windows[at], rows, order)
        count, begins = windows[at]["rows"], True
        for i in range(count):
            row = order[i]
            for k in range(len(inputs)):
                if begins or not np.isnan(samples[row, inputs[k]]):
                    point[k] = samples[row, inputs[k]]
            begins = i == count - 1 or rows[order[i + 1]]["time_ns"] != rows[row]["time_ns"]
            samples[row, code] = _distance(point, centres, scales, handicaps) if begins else np.nan
