"""Combines several weight vectors into the mix of least cross entropy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Objective = Callable[[Floats], tuple[float, Floats]]  # gives a value and its gradient

WEIGHT_FLOOR = 0.01  # a zero weight would make a divergence infinite
MAX_STEP = 2.0  # a longer one could land on softmax's outskirts, where the gradient says nothing
STARTS = ((0.0, 0.0), (3.0, 0.0), (0.0, 3.0), (-3.0, -3.0))


class Combination(NamedTuple):
    weights: Floats
    shares: Floats  # of the three methods
    cross_entropy: float


def combine(methods: Floats) -> Combination:
    """The best mix of `methods`, shaped (3, indexes), whose rows each sum to 1.

    With S_n the divergence of the mix from method n, and A_n in proportion to 1 / (1 + S_n), it
    minimises the sum of A_n S_n. The shares are softmax(u1, u2, 0), so u is unconstrained.
    """
    # Among many indexes every weight is small, and the usual floor would level them all.
    methods = np.maximum(methods, WEIGHT_FLOOR * min(1, 16 / methods.shape[1]))
    methods = methods / methods.sum(axis=1, keepdims=True)

    def objective(u: Floats) -> tuple[float, Floats]:
        shares = _softmax(u)
        mix = shares @ methods
        log_ratios = np.log(mix / methods)
        support = 1 / (1 + log_ratios @ mix)
        # As A_n (1 + S_n) is the same for every n, the sum is a harmonic mean less one.
        by_mix = 3 / support.sum() ** 2 * (support**2 @ log_ratios)
        by_shares = methods @ by_mix
        return 3 / support.sum() - 1, (shares * (by_shares - shares @ by_shares))[:2]

    value, best = min((dfp(objective, np.array(u)) for u in STARTS), key=lambda end: end[0])
    return Combination(_softmax(best) @ methods, _softmax(best), float(value))


def dfp(objective: Objective, point: Floats) -> tuple[float, Floats]:
    """A local minimum and its place, by Davidon-Fletcher-Powell."""
    inverse_hessian = np.eye(len(point))
    value, gradient = objective(point)
    for _ in range(200):
        if np.linalg.norm(gradient) < 1e-10:
            break
        step = _line_search(objective, point, -inverse_hessian @ gradient)
        next_value, next_gradient = objective(point + step)
        if next_value >= value:
            break
        change = next_gradient - gradient
        if step @ change > 0:
            turned = inverse_hessian @ change
            inverse_hessian += np.outer(step, step) / (step @ change)
            inverse_hessian -= np.outer(turned, turned) / (change @ turned)
        else:
            inverse_hessian = np.eye(len(point))
        point, value, gradient = point + step, next_value, next_gradient
    return value, point


def _line_search(objective: Objective, point: Floats, direction: Floats) -> Floats:
    """The best step along `direction`. DFP stalls in a flat valley unless this is near exact."""
    from scipy.optimize import minimize_scalar  # slow to import, and waveforms don't need it

    unit = direction / np.linalg.norm(direction)
    best = minimize_scalar(
        lambda length: objective(point + length * unit)[0],
        bounds=(0, MAX_STEP),
        options={"xatol": 1e-7},
    )
    return best.x * unit


def _softmax(u: Floats) -> Floats:
    powers = np.exp(np.append(u, 0.0) - max(u.max(), 0.0))
    return powers / powers.sum()
