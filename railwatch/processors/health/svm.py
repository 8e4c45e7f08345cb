"""The weighted SVM: trained on random rows drawn inside each level's band, times the weights."""

from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from railwatch.processors.health.combination import Floats
from railwatch.schemas.health import EDGES, LEVELS

if TYPE_CHECKING:
    from sklearn.svm import SVC

ROWS_PER_LEVEL = 40  # to train on, and as many again to test
PENALTY = 2.0
PAIRS = tuple(combinations(range(len(LEVELS)), 2))  # in the order of scikit-learn's decisions
ADJACENT = tuple(PAIRS.index((level, level + 1)) for level in range(len(LEVELS) - 1))
# Over hundreds of small weights, gamma = 1 leaves decisions as small as the solver's tolerance.
MIN_KERNEL_REACH = 0.05


class Machine(NamedTuple):
    """A fitted SVM as plain arrays, with gamma folded into the scales and the vectors."""

    scales: Floats  # (indexes,)
    vectors: Floats  # (training rows, indexes)
    coefficients: Floats  # (training rows, PAIRS); zero for a row that is no support vector
    intercepts: Floats  # (PAIRS,)

    def decisions(self, r: Floats) -> Floats:
        """For one row, a value for each of PAIRS, positive on the healthier side."""
        kernel = np.exp(-((self.vectors - r * self.scales) ** 2).sum(axis=1))
        return np.einsum("i,ij->j", kernel, self.coefficients) + self.intercepts


class Trial(NamedTuple):
    """The share of test rows given their own level."""

    seed: int
    weighted: float
    unweighted: float


def draw_rows(indexes: int, seed: int) -> tuple[Floats, Floats, np.ndarray]:
    """Training rows, test rows, and the level of each row of either."""
    rng = np.random.default_rng(seed)
    shape = (2 * ROWS_PER_LEVEL, indexes)
    rows = np.stack([rng.uniform(EDGES[k + 1], EDGES[k], shape) for k in range(len(LEVELS))])
    train, test = (half.reshape(-1, indexes) for half in np.split(rows, 2, axis=1))
    return train, test, np.repeat(np.arange(len(LEVELS)), ROWS_PER_LEVEL)


def fit_classifier(weights: Floats, seed: int = 0, gamma: float = 1.0) -> "SVC":
    """The published model. Its input is r times `weights`, never rescaled."""
    from sklearn.svm import SVC  # slow to import, and waveforms don't need it

    train, _, levels = draw_rows(len(weights), seed)
    return SVC(C=PENALTY, gamma=gamma, decision_function_shape="ovo").fit(train * weights, levels)


def published_experiment(weights: Floats, seeds: Iterable[int]) -> list[Trial]:
    """The published test of accuracy, once for each seed, with and without `weights`."""

    def accuracy(scales: Floats, seed: int) -> float:
        _, test, levels = draw_rows(len(scales), seed)
        return float(fit_classifier(scales, seed).score(test * scales, levels))

    ones = np.ones_like(weights)
    return [Trial(seed, accuracy(weights, seed), accuracy(ones, seed)) for seed in seeds]


def fit_machine(weights: Floats) -> Machine:
    """The published model, with its kernel widened if that is needed to prove it monotone."""
    gamma = max(1.0, MIN_KERNEL_REACH / float(weights @ weights))
    # A wide kernel is nearly linear, and each column alone separates the levels, so this ends.
    while not is_monotone(machine := _unpacked(weights, gamma)):
        gamma /= 2
    return machine


def _unpacked(weights: Floats, gamma: float) -> Machine:
    classifier = fit_classifier(weights, gamma=gamma)
    train, _, levels = draw_rows(len(weights), 0)
    support = classifier.support_
    coefficients = np.zeros((len(train), len(PAIRS)))
    for pair, (first, second) in enumerate(PAIRS):
        for level, row in ((first, second - 1), (second, first)):
            own = levels[support] == level
            coefficients[support[own], pair] = classifier.dual_coef_[row, own]
    scales = weights * np.sqrt(gamma)
    return Machine(scales, train * scales, coefficients, classifier.intercept_)


def is_monotone(machine: Machine) -> bool:
    """Whether no decision between adjacent levels can fall as any r rises from 0 to 1.

    Along input z_j the slope is a positive factor times the sum of c_i (v_ij - z_j) u_i(z), where
    u_i is vector i's kernel over that of the vectors' centre. Each log u_i is linear in z, which
    bounds it; the sum is linear in z_j, so the ends of z_j's range suffice.
    """
    scales = machine.scales
    for pair in ADJACENT:
        used = machine.coefficients[:, pair] != 0
        vectors, coefficients = machine.vectors[used], machine.coefficients[used, pair]
        centre = np.average(vectors, axis=0, weights=np.abs(coefficients))
        offsets = vectors - centre
        corners = 2 * offsets * np.stack([-centre, scales - centre])[:, None]
        logs = np.stack([corners.min(axis=0), corners.max(axis=0)]).sum(axis=2)
        bounds = np.exp(logs - (offsets**2).sum(axis=1))[:, :, None]
        for end in (0.0, scales):
            terms = coefficients[:, None] * (vectors - end)
            if (terms * bounds).min(axis=0).sum(axis=0).min() < 0:
                return False
    return True
