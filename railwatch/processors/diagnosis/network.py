"""A trained chain of standardising, PCA and wavelet network, as plain arrays.

This is the form that serves. It imports no scikit-learn, and it sums each row in a fixed
order, so a row's result is bit-identical whatever else is in the batch.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import kernel
from railwatch.schemas.errors import RailwatchError

Floats = NDArray[np.float64]

MAX_ARGUMENT = 9.0  # the wavelet is nil further out, where exp gives slow, subnormal numbers

# The axes of each array: features, components, hidden units, outputs.
_AXES = {
    "mean": "f",
    "deviation": "f",
    "components": "fc",
    "weights": "ch",
    "shifts": "h",
    "scales": "h",
    "output_weights": "ho",
    "output_biases": "o",
    "omega": "",
    "exclusive": "",
}


@kernel
def affine(rows: Floats, matrix: Floats, offsets: Floats) -> Floats:
    """`rows @ matrix + offsets`. BLAS would round a row by its place in the batch."""
    inputs, width = matrix.shape
    result = np.empty((rows.shape[0], width))
    for row in range(rows.shape[0]):
        for j in range(width):
            result[row, j] = offsets[j]
        for i in range(0, inputs - 3, 4):  # four at once, since storing the sums is the slow part
            a, b, c, d = rows[row, i], rows[row, i + 1], rows[row, i + 2], rows[row, i + 3]
            for j in range(width):
                result[row, j] += (a * matrix[i, j] + b * matrix[i + 1, j]) + (
                    c * matrix[i + 2, j] + d * matrix[i + 3, j]
                )
        for i in range(inputs - inputs % 4, inputs):
            for j in range(width):
                result[row, j] += rows[row, i] * matrix[i, j]
    return result


def _morlet(u: Floats, omega: float) -> Floats:
    """In float32, where NumPy's cosine and exponential are ten times as fast."""
    near = np.maximum(np.minimum(u, MAX_ARGUMENT), -MAX_ARGUMENT).astype(np.float32)
    return (np.cos(omega * near) * np.exp(-0.5 * near * near)).astype(np.float64)


@kernel
def _squash(logits: Floats, exclusive: bool) -> Floats:
    result = np.empty(logits.shape)
    for row in range(logits.shape[0]):
        top, total = -np.inf, 0.0
        for k in range(logits.shape[1]):
            top = max(top, logits[row, k])
        for k in range(logits.shape[1]):
            if exclusive:
                result[row, k] = math.exp(logits[row, k] - top)
                total += result[row, k]
            else:
                result[row, k] = 0.5 + 0.5 * math.tanh(0.5 * logits[row, k])
        if exclusive:
            for k in range(logits.shape[1]):
                result[row, k] /= total
    return result


@dataclasses.dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """Hidden unit j gives ψ((x·w_j − b_j) / a_j), where ψ(u) = cos(ω u) exp(−u²/2)."""

    mean: Floats
    deviation: Floats
    components: Floats  # from standardised features to the network's inputs
    weights: Floats
    shifts: Floats
    scales: Floats
    output_weights: Floats
    output_biases: Floats
    omega: float
    exclusive: bool  # softmax outputs; else independent sigmoids

    @classmethod
    def from_pipeline(cls, scaler: Any, pca: Any, network: Any) -> Self:
        """Freeze a fitted StandardScaler, PCA (or None) and WaveletNetwork."""
        mean, components = scaler.mean_, np.eye(len(scaler.mean_))
        if pca is not None:
            mean = mean + pca.mean_ * scaler.scale_
            components = pca.components_.T
            if pca.whiten:
                components = components / np.sqrt(pca.explained_variance_)
        return cls.from_arrays(
            {
                "mean": mean,
                "deviation": scaler.scale_,
                "components": components,
                "omega": network.omega,
                "exclusive": network.exclusive_,
            }
            | network.parameters_._asdict()
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The inverse of `arrays`. Shapes are checked, since compiled loops do not check them."""
        sizes: dict[str, int] = {}
        fields: dict[str, Any] = {}
        for name, axes in _AXES.items():
            if name not in arrays:
                raise RailwatchError(f"the model is damaged: it lacks the array {name}")
            array = np.array(arrays[name], np.float64, order="C")
            if array.ndim != len(axes) or any(
                size == 0 or sizes.setdefault(axis, size) != size
                for axis, size in zip(axes, array.shape, strict=True)
            ):
                raise RailwatchError(f"the model is damaged: the array {name} has a wrong shape")
            if name in ("deviation", "scales") and not array.all():
                raise RailwatchError(f"the model is damaged: the array {name} holds a zero")
            fields[name] = array if axes else float(array)
        fields["exclusive"] = bool(fields["exclusive"])
        return cls(**fields)

    def arrays(self) -> dict[str, Floats]:
        return {name: np.asarray(getattr(self, name), np.float64) for name in _AXES}

    def standardise(self, features: NDArray[np.floating]) -> Floats:
        return np.ascontiguousarray((features - self.mean) / self.deviation)

    def project(self, features: NDArray[np.floating]) -> Floats:
        """The principal components of `features`, shaped (rows, components)."""
        return affine(self.standardise(features), self.components, np.zeros(len(self.weights)))

    def outputs(self, projected: Floats) -> Floats:
        """The network's outputs, 0 to 1, for what `project` gave."""
        hidden = _morlet(affine(projected, self.weights, -self.shifts) / self.scales, self.omega)
        return _squash(affine(hidden, self.output_weights, self.output_biases), self.exclusive)

    def probabilities(self, features: NDArray[np.floating]) -> Floats:
        """The whole chain: (rows, features) to (rows, outputs)."""
        return self.outputs(self.project(features))
