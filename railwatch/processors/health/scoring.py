"""Scores normalised indexes: an SVM's score, held to what the worst index allows.

Each row is scored alone, in a fixed order of operations, so batching can't change a bit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import exact_kernel, exact_step
from railwatch.processors.health.combination import Floats
from railwatch.processors.health.svm import ADJACENT, PAIRS, fit_machine
from railwatch.processors.health.weights import profile_weights
from railwatch.schemas.health import EDGES, LEVELS
from railwatch.schemas.profile import Profile

Integers = NDArray[np.int64]

UNKNOWN = len(LEVELS)  # levels count from 0, the healthiest
ORDINARY = LEVELS.index("ordinary")
INCOMPLETE_LIMIT = 0.874  # just short of `better`, so that a gap never lengthens an interval
CONTRIBUTORS = 3
# The best score that the lowest r allows, with straight lines in between.
CAP_R = (0.0, 0.125, 0.25, 0.5, 0.875, 1.0)
CAP_SCORE = (0.0, 0.125, 0.375, 0.625, 0.875, 1.0)
_PAIRS = np.array(PAIRS)


class Scores(NamedTuple):
    """In `scores` and `levels`, column 0 is the system and the rest are its components."""

    scores: Floats  # from 0 to 100, NaN where unknown
    levels: Integers
    published_levels: Integers
    contributors: Integers  # (rows, CONTRIBUTORS) positions of indexes, padded with -1


class Scorer:
    """One SVM for the system and one for each component."""

    def __init__(self, profile: Profile) -> None:
        components = profile_weights(profile)
        self._is_pattern = np.array([index.pattern is not None for index in profile.indexes])
        self.weights = np.concatenate([part.share * part.combined for part in components])
        machines = [fit_machine(w) for w in (self.weights, *(p.combined for p in components))]
        # The machines' inputs lie end to end: all indexes, then each component's again.
        self._packed = (
            np.cumsum([0, *(len(machine.scales) for machine in machines)]),
            np.concatenate([machine.scales for machine in machines]),
            np.concatenate([machine.vectors.T for machine in machines]).copy(),
            np.stack([machine.coefficients for machine in machines]),
            np.stack([machine.intercepts for machine in machines]),
            np.array(
                [
                    (
                        machine.decisions(np.ones_like(machine.scales))[ADJACENT[0]],
                        machine.decisions(np.zeros_like(machine.scales))[ADJACENT[-1]],
                    )
                    for machine in machines
                ]
            ),
        )

    def score(self, r: Floats, waiting: NDArray[np.bool_] | None = None) -> Scores:
        """`r` is (rows, indexes), NaN where missing; `waiting` marks unmet conditions."""
        r = np.ascontiguousarray(r, dtype=np.float64)
        waiting = np.zeros(r.shape, bool) if waiting is None else np.ascontiguousarray(waiting)
        shape = (len(r), len(self._packed[0]) - 1)
        result = Scores(
            np.empty(shape),
            np.empty(shape, np.int64),
            np.empty(len(r), np.int64),
            np.full((len(r), CONTRIBUTORS), -1),
        )
        scratch = np.empty(self._packed[2].shape[1]), np.empty(len(PAIRS))
        arrays: list[np.ndarray] = [
            self.weights,
            self._is_pattern,
            *self._packed,
            *scratch,
            *result,
        ]
        _score(r, waiting, *arrays)
        return result


@exact_kernel
def _score(
    r: Floats,
    waiting: NDArray[np.bool_],
    weights: Floats,
    is_pattern: NDArray[np.bool_],
    bounds: Integers,
    scales: Floats,
    vectors: Floats,
    coefficients: Floats,
    intercepts: Floats,
    extremes: Floats,
    distances: Floats,
    decisions: Floats,
    scores: Floats,
    levels: Integers,
    published_levels: Integers,
    contributors: Integers,
) -> None:
    width = r.shape[1]
    for row in range(len(r)):
        system, blind = 1.0, False
        for machine in range(len(intercepts)):
            first, stop = bounds[machine], bounds[machine + 1]
            shift = width if machine else 0
            lowest, ceiling, heard = 1.0, 1.0, False
            for k in range(first - shift, stop - shift):
                if np.isnan(r[row, k]):
                    ceiling = INCOMPLETE_LIMIT
                    heard |= waiting[row, k]
                else:
                    lowest = r[row, k] if r[row, k] < lowest else lowest
                    heard = True
            score, cap = lowest, _cap(lowest)

            # In the outer bands the cap leaves an SVM no say, except for the published level.
            if cap > lowest or (machine == 0 and lowest < 1):
                for i in range(len(distances)):
                    distances[i] = 0.0
                for k in range(first, stop):
                    value = r[row, k - shift]
                    z = scales[k] if np.isnan(value) else scales[k] * value
                    for i in range(len(distances)):
                        distances[i] += (vectors[k, i] - z) * (vectors[k, i] - z)
                for pair in range(len(_PAIRS)):
                    decisions[pair] = intercepts[machine, pair]
                for i in range(len(distances)):
                    similarity = np.exp(-distances[i])
                    for pair in range(len(_PAIRS)):
                        decisions[pair] += similarity * coefficients[machine, i, pair]
                score = _svm_score(decisions, extremes[machine, 0], extremes[machine, 1])
                score = lowest if score < lowest else cap if score > cap else score
            if machine == 0:
                published_levels[row] = _vote(decisions) if lowest < 1 else 0 if heard else UNKNOWN

            score = score if score < ceiling else ceiling
            system = score if score < system else system
            blind |= not heard
            scores[row, machine] = 100 * score if heard else np.nan
            levels[row, machine] = _band(score) if heard else UNKNOWN
        known = not blind or _band(system) >= ORDINARY
        scores[row, 0] = 100 * system if known else np.nan
        levels[row, 0] = _band(system) if known else UNKNOWN
        _blame(r, weights, is_pattern, row, contributors)


@exact_step
def _svm_score(decisions: Floats, at_ones: float, at_zeros: float) -> float:
    """The bands below the row's, and its way through its own. Each term is monotone."""
    score = 0.0
    upper = decisions[ADJACENT[0]] - at_ones
    for level in range(UNKNOWN):
        last = level == UNKNOWN - 1
        lower = decisions[ADJACENT[-1]] - at_zeros if last else decisions[ADJACENT[level]]
        if lower >= 0:
            way = 1.0 if upper >= 0 else lower / (lower - upper)
            score += way * (EDGES[level] - EDGES[level + 1])
        upper = lower
    return score


@exact_step
def _vote(decisions: Floats) -> int:
    winner, most = 0, -1
    for level in range(UNKNOWN):
        votes = 0
        for pair in range(len(_PAIRS)):
            votes += _PAIRS[pair, 0 if decisions[pair] > 0 else 1] == level
        if votes > most:
            winner, most = level, votes
    return winner


@exact_step
def _cap(lowest: float) -> float:
    k = 0
    while k < len(CAP_R) - 2 and lowest >= CAP_R[k + 1]:
        k += 1
    slope = (CAP_SCORE[k + 1] - CAP_SCORE[k]) / (CAP_R[k + 1] - CAP_R[k])
    return CAP_SCORE[k] + slope * (lowest - CAP_R[k])


@exact_step
def _band(value: float) -> int:
    """A value on an edge takes the healthier band."""
    level = 0
    while level < UNKNOWN - 1 and value < EDGES[level + 1]:
        level += 1
    return level


@exact_step
def _blame(
    r: Floats, weights: Floats, is_pattern: NDArray[np.bool_], row: int, contributors: Integers
) -> None:
    """Failed indexes first, then the worst band, then the largest weighted shortfall.

    A pattern can't say which reading is off, so it follows every index below the top band.
    """
    for place in range(CONTRIBUTORS):
        most = -1.0
        for k in range(r.shape[1]):
            free = r[row, k] < 1
            for earlier in range(place):
                free &= contributors[row, earlier] != k
            if free:
                blame = 2 * (_band(r[row, k]) + (r[row, k] == 0)) + weights[k] * (1 - r[row, k])
                blame = 1.5 if is_pattern[k] and blame > 1.5 else blame
                if blame > most:
                    most, contributors[row, place] = blame, k
