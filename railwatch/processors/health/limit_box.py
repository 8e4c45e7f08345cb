"""Finds the box that healthy windows stay inside.

Every array here has one row for each side of each index, the low sides negated, so that outward is
always up: rows 2k and 2k + 1 are index k's low and high. Columns are windows, NaN where missing.
"""

import numpy as np

from railwatch.processors.health.combination import Floats

IDEAL_QUANTILE = 0.975
TAIL_CHANCE = 1e-4  # of a healthy window passing one side's alarm, if that tail is light
FENCE = 2.5  # in spans from the 75th to the 95th percentile; about 4 sigma of a normal variable
MIN_FENCE_WINDOWS = 250  # with fewer, an outlier can't be told from a tail
MIN_RAMP = 0.05  # from ideal to alarm, as a share of the ideal range


def fit_box(sides: Floats, steps: Floats, budget: float) -> tuple[Floats, Floats]:
    """Each side's ideal limit, and its alarm, which at most `budget` of the windows pass.

    An alarm lies just beyond where the bulk's own tail would end. Where healthy windows lie
    further out, in a heavy tail or a rare mode, it moves out to take in all but the budget.
    `steps` is the resolution of each side's readings, or 0 for a constant.
    """
    ideal, tight = np.array([_bulk(side[~np.isnan(side)]) for side in sides]).T
    width = np.maximum(ideal + _opposite(ideal), 0)
    # Of a constant, nothing is known but its size; one that is always 0 is taken for a flag.
    least = np.where(steps > 0, 0.75 * steps, np.where(ideal == 0, 0.5, MIN_RAMP * np.abs(ideal)))
    tight = np.maximum(tight, ideal + np.maximum(MIN_RAMP * width, least))
    return ideal, _peel(sides, tight, int(budget * sides.shape[1]))


def _bulk(side: Floats) -> tuple[float, float]:
    if not len(side):
        return np.inf, np.inf
    side = np.sort(side)
    quartile, shoulder, ideal = np.quantile(side, [0.75, 0.95, IDEAL_QUANTILE])
    # An exponential tail, fitted to the largest values, follows a bounded or a second mode too.
    count = min(max(10, len(side) // 50), len(side) // 2)
    foot = side[-count - 1]
    excess = side[-count:].mean() - foot
    reach = foot + excess * np.log(max(count, 1) / (len(side) * TAIL_CHANCE))
    if len(side) >= MIN_FENCE_WINDOWS:
        reach = min(reach, shoulder + FENCE * (shoulder - quartile))
    return ideal, reach


def _peel(sides: Floats, tight: Floats, allowed: int) -> Floats:
    """Shrinks the box around all windows towards `tight`, leaving out at most `allowed`.

    Each step gives up the windows that buy the most volume apiece. A window that is odd in several
    indexes is paid for once.
    """
    filled = np.nan_to_num(sides, nan=-np.inf)
    order = np.argsort(-filled, axis=1, kind="stable")[:, : allowed + 1]
    stops = np.maximum(np.take_along_axis(filled, order, axis=1), tight[:, None])
    outside = np.zeros(sides.shape[1], bool)
    while True:
        paid = ~outside[order] & (stops > tight[:, None])
        costs = np.cumsum(paid, axis=1) - paid
        alarm = np.where(costs == 0, stops, np.inf).min(axis=1)
        with np.errstate(invalid="ignore"):  # a side without windows is infinite
            gains = np.log(
                (alarm + _opposite(alarm))[:, None] / (stops + _opposite(alarm)[:, None])
            )
        worth = np.where(
            (costs > 0) & (costs <= allowed - outside.sum()),
            gains / np.maximum(costs, 1 + allowed // 50),
            0,
        )
        side, stop = np.unravel_index(np.nan_to_num(worth).argmax(), worth.shape)
        if not worth[side, stop] > 0:
            return alarm
        outside[order[side, :stop][paid[side, :stop]]] = True


def _opposite(values: Floats) -> Floats:
    return values.reshape(-1, 2)[:, ::-1].ravel()
