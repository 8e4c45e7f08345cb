"""Index weights: by the analytic hierarchy process (AHP), by entropy and by grey correlation."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import msgspec
import numpy as np

from railwatch.processors.health.combination import Combination, Floats, combine
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.profile import Component, Judgments, Profile

RANDOM_INDEX = (0, 0, 0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49)
MAX_CONSISTENCY_RATIO = 0.1
RECIPROCAL_TOLERANCE = 0.05  # lets 0.33 stand for 1/3
GREY_RESOLUTION = 0.5


class Priorities(NamedTuple):
    weights: Floats
    eigenvalue: float
    consistency_ratio: float


class ComponentWeights(NamedTuple):
    """One component's index weights by each method. Each vector sums to 1."""

    share: float  # of the component in the system
    ahp: Floats
    entropy: Floats | None
    grey: Floats | None
    combination: Combination | None

    @property
    def combined(self) -> Floats:
        return self.combination.weights if self.combination else self.ahp


class WeightRow(msgspec.Struct, frozen=True):
    """One index's weights: within its component by each method, then in the whole system."""

    component: str
    code: str
    name: str
    ahp: float
    entropy: float | None
    grey: float | None
    combined: float
    system: float


def ahp(judgments: Judgments) -> Priorities:
    """The principal eigenvector of a reciprocal matrix, and how consistent the matrix is."""
    upper = np.triu(np.array(judgments, dtype=float), 1)
    size = len(upper)
    matrix = upper + np.divide(1, upper, out=np.zeros_like(upper), where=upper > 0).T + np.eye(size)
    values, vectors = np.linalg.eig(matrix)
    principal = values.real.argmax()
    eigenvalue, vector = float(values[principal].real), vectors[:, principal].real
    ratio = max(eigenvalue - size, 0) / (size - 1) / _random_index(size) if size > 2 else 0.0
    return Priorities(vector / vector.sum(), eigenvalue, ratio)


def _random_index(size: int) -> float:
    if size <= len(RANDOM_INDEX):
        return RANDOM_INDEX[size - 1]
    # The mean eigenvalue of random matrices grows linearly with their size.
    return (1.7699 * size - 4.3513) / (size - 1)


def entropy_weights(r: Floats) -> Floats:
    """Weights that grow with each column's variation. `r` is (rows, indexes), from 0 to 1."""
    varies = np.ptp(r, axis=0) > 0
    shares = r[:, varies] / r[:, varies].sum(axis=0)
    logs = np.log(shares, out=np.zeros_like(shares), where=shares > 0)
    information = np.zeros(r.shape[1])
    information[varies] = np.maximum(1 + (shares * logs).sum(axis=0) / np.log(len(r)), 0)
    return _scaled(information if information.any() else np.ones(r.shape[1]))


def grey_weights(r: Floats) -> Floats:
    """Weights that grow with each column's closeness to the others. `r` is (rows, indexes)."""
    closeness = np.full(r.shape[1], float(r.shape[1]))
    for reference in range(r.shape[1]):
        distances = np.abs(r - r[:, [reference]])
        if scale := GREY_RESOLUTION * distances.max():
            closeness[reference] = (scale / (distances + scale)).mean(axis=0).sum()
    return _scaled(closeness)


def check_judgments(profile: Profile) -> None:
    """Refuses a matrix that contradicts itself, naming the judgment most at odds."""
    _check_matrix("components", profile.judgments, [part.name for part in profile.components])
    for part in profile.components:
        _check_matrix(part.name, part.judgments, [index.code for index in part.indexes])


def _check_matrix(layer: str, judgments: Judgments | None, names: Sequence[str]) -> None:
    if judgments is None:
        return
    matrix = np.array(judgments)
    for i, j in np.argwhere(np.abs(matrix * matrix.T - 1) > RECIPROCAL_TOLERANCE)[:1]:
        raise RailwatchError(
            f"{layer}: {names[i]} over {names[j]} is {matrix[i, j]:.3g}, so "
            + (
                "the diagonal is not 1"
                if i == j
                else f"the reverse must be {1 / matrix[i, j]:.3g}, not {matrix[j, i]:.3g}"
            )
        )
    ratio = ahp(judgments).consistency_ratio
    if ratio < MAX_CONSISTENCY_RATIO:
        return
    # What the paths through each third item say of a pair, as a geometric mean.
    logs = np.log(matrix)
    sums = logs.sum(axis=1)
    implied = (sums[:, None] - sums - 2 * logs) / (len(names) - 2)
    odds = np.abs(logs - implied).round(9)
    i, j = max(combinations(range(len(names)), 2), key=lambda pair: odds[pair])
    raise RailwatchError(
        f"{layer}: the judgments are inconsistent (ratio {ratio:.2f}, limit "
        f"{MAX_CONSISTENCY_RATIO}); most at odds is {names[i]} over {names[j]}: "
        f"{matrix[i, j]:.3g}, where the others imply {np.exp(implied[i, j]):.3g}"
    )


def profile_weights(profile: Profile) -> list[ComponentWeights]:
    shares = _stated(profile.judgments, [part.weight for part in profile.components])
    return list(map(_component_weights, profile.components, shares.tolist()))


def _component_weights(component: Component, share: float) -> ComponentWeights:
    stated = _stated(component.judgments, [index.weight for index in component.indexes])
    if component.indexes[0].entropy_weight is None:
        return ComponentWeights(share, stated, None, None, None)
    entropy = _scaled(np.array([index.entropy_weight for index in component.indexes]))
    grey = _scaled(np.array([index.grey_weight for index in component.indexes]))
    combination = combine(np.stack([stated, entropy, grey]))
    return ComponentWeights(share, stated, entropy, grey, combination)


def weight_rows(profile: Profile) -> list[WeightRow]:
    return [
        WeightRow(
            part.name,
            index.code,
            index.name,
            float(weights.ahp[k]),
            None if weights.entropy is None else float(weights.entropy[k]),
            None if weights.grey is None else float(weights.grey[k]),
            float(weights.combined[k]),
            float(weights.combined[k] * weights.share),
        )
        for part, weights in zip(profile.components, profile_weights(profile), strict=True)
        for k, index in enumerate(part.indexes)
    ]


def _stated(judgments: Judgments | None, weights: Sequence[float | None]) -> Floats:
    if judgments is not None:
        return ahp(judgments).weights
    return _scaled(np.array([weight or 1.0 for weight in weights]))


def _scaled(weights: Floats) -> Floats:
    return weights / weights.sum()
