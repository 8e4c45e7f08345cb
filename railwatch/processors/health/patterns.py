"""A pattern index: how far the readings of one instant lie from the nearest healthy state.

Limits on single readings can't see a combination that never occurs, such as a hot motor at no load.
"""

import numpy as np
from numba import njit

from railwatch.processors.health.combination import Floats
from railwatch.processors.health.routing import Integers, list_rows
from railwatch.processors.health.tables import Table
from railwatch.schemas.profile import Pattern


def scaled(pattern: Pattern) -> tuple[Floats, Floats]:
    """The scales, and the states in units of them."""
    scales = np.array(pattern.scales)
    return scales, np.array(pattern.states) / scales


def distances(values: Floats, pattern: Pattern) -> Floats:
    """For each row of `values`, whose columns are the pattern's readings."""
    scales, states = scaled(pattern)
    result = np.empty(len(values))
    _fill_distances(np.ascontiguousarray(values / scales), states, result)
    return result


@njit(cache=True)
def _fill_distances(points: Floats, states: Floats, result: Floats) -> None:
    for row in range(len(points)):
        result[row] = _distance(points[row], states)


@njit(cache=True)
def _distance(point: Floats, states: Floats) -> float:
    """A missing reading is taken to fit. With no reading at all, NaN."""
    nearest, supplied = np.inf, False
    for state in range(len(states)):
        total = 0.0
        for k in range(len(point)):
            if not np.isnan(point[k]):
                total += (point[k] - states[state, k]) * (point[k] - states[state, k])
                supplied = True
        nearest = total if total < nearest else nearest
    return np.sqrt(nearest if nearest < 1e60 else 1e60) if supplied else np.nan


@njit(cache=True)
def measure_pattern(
    closed: Integers,
    code: int,
    inputs: Integers,
    scales: Floats,
    states: Floats,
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
                    point[k] = samples[row, inputs[k]] / scales[k]
            begins = i == count - 1 or rows[order[i + 1]]["time_ns"] != rows[row]["time_ns"]
            samples[row, code] = _distance(point, states) if begins else np.nan
