"""Finds where healthy readings lie: a range for each index, and the states of them all together.

`sides` has one row for each side of each index, the low sides negated, so that outward is always
up: rows 2k and 2k + 1 are index k's low and high. Its columns are windows, NaN where missing.
"""

import numpy as np
from sklearn.cluster import KMeans

from railwatch.processors.health.combination import Floats
from railwatch.schemas.profile import HealthyState, Pattern

IDEAL_QUANTILE = 0.975
TAIL_CHANCE = 1e-4  # of a healthy window passing one side's alarm, if that tail is light
FENCE = 2.5  # in spans from the 75th to the 95th percentile; about 4 sigma of a normal variable
MIN_FENCE_WINDOWS = 250  # with fewer, an outlier can't be told from a tail
MIN_RAMP = 0.05  # from ideal to alarm, as a share of the ideal range

STATES = 32
MIN_SPREAD = 0.1  # of a reading within a state, in its overall standard deviations
MIN_STATE_SHARE = 0.005  # a rarer state is more likely a fault that went unnoticed


def fit_box(sides: Floats, steps: Floats, budget: float) -> tuple[Floats, Floats]:
    """Each side's ideal limit, and its alarm, which at most `budget` of the windows pass.

    An alarm lies just beyond where the bulk's own tail would end. Where too many windows lie
    further out, in a heavy tail or a rare mode, the alarms move out to the same number of standard
    deviations. `steps` is the resolution of each side's readings, or 0 for a constant.
    """
    ideal, tight, mean, deviation, extreme = np.array([_describe(side) for side in sides]).T
    width = np.maximum(np.repeat(ideal.reshape(-1, 2).sum(axis=1), 2), 0)
    # Of a constant, nothing is known but its size; one that is always 0 is taken for a flag.
    least = np.where(steps > 0, 0.75 * steps, np.where(ideal == 0, 0.5, MIN_RAMP * np.abs(ideal)))
    tight = np.maximum(tight, ideal + np.maximum(MIN_RAMP * width, least))
    sigmas = np.divide(
        sides.T - mean, deviation, out=np.zeros(sides.T.shape), where=tight < sides.T
    ).max(axis=1)
    reach = np.sort(sigmas)[-1 - int(budget * len(sigmas))]
    # Half a step keeps the outermost value that is let in clear of the alarm.
    return ideal, np.maximum(tight, np.minimum(mean + reach * deviation, extreme) + steps / 2)


def _describe(side: Floats) -> tuple[float, ...]:
    """The ideal limit, the end of the bulk's tail, the mean, standard deviation and maximum."""
    side = np.sort(side[~np.isnan(side)])
    if not len(side):
        return (np.nan,) * 5
    quartile, shoulder, ideal = np.quantile(side, [0.75, 0.95, IDEAL_QUANTILE])
    # An exponential tail, fitted to the largest values, follows a bounded or a second mode too.
    count = min(max(10, len(side) // 50), len(side) // 2)
    foot = side[-count - 1]
    excess = side[-count:].mean() - foot
    end = foot + excess * np.log(max(count, 1) / (len(side) * TAIL_CHANCE))
    if len(side) >= MIN_FENCE_WINDOWS:
        end = min(end, shoulder + FENCE * (shoulder - quartile))
    return ideal, end, side.mean(), side.std(), side[-1]


def fit_pattern(values: Floats, readings: tuple[str, ...], scales: Floats) -> Pattern:
    """The common states among complete rows of `values`, by k-means in units of `scales`."""
    points = values / scales
    count = min(STATES, len(points) // 25, len(np.unique(points, axis=0)))
    labels = KMeans(count, n_init=1, random_state=0).fit_predict(points)
    digits = (2 - np.floor(np.log10(MIN_SPREAD * scales))).astype(int).tolist()
    sizes = np.bincount(labels)
    states = []
    for label in np.argsort(-sizes, kind="stable"):
        if sizes[label] >= MIN_STATE_SHARE * len(points):
            members = values[labels == label]
            spread = np.hypot(members.std(axis=0), MIN_SPREAD * scales)
            states.append(
                HealthyState(
                    share=round(len(members) / len(points), 4),
                    centre=tuple(map(round, members.mean(axis=0).tolist(), digits)),
                    spread=tuple(map(round, spread.tolist(), digits)),
                )
            )
    return Pattern(readings=readings, states=tuple(states))
