"""The Morlet wavelet network as a scikit-learn classifier."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from railwatch.processors.diagnosis.network_descent import (
    Array,
    Parameters,
    adam_descent,
    logits,
    momentum_descent,
)

_COUNT = [Interval(Integral, 1, None, closed="left")]
_AMOUNT = [Interval(Real, 0, None, closed="left")]


class WaveletNetwork(ClassifierMixin, BaseEstimator):
    """Three layers. Hidden unit j gives ψ((x·w_j − b_j) / a_j), with ψ(u) = cos(ω u) exp(−u²/2).

    Both weight layers, the scales a and the shifts b are trained. Inputs should be standardised.
    `y` is one label a row, or a matrix of 0 and 1 for several labels a row, which are then
    read from independent sigmoid outputs.

    Parameters
    ----------
    hidden_units : wavelets in each network.
    omega : the wavelet's frequency ω.
    solver : "adam" minimises cross-entropy on batches. "momentum" is the published rule:
        whole-set gradient descent on half the summed squared error of sigmoid outputs.
    epochs : passes over the data, at most.
    learning_rate : the step size.
    target_error : training stops once an epoch's error is this low.
    momentum : for "momentum" only.
    batch_size, weight_decay : for "adam" only.
    input_noise : the deviation of noise added to each batch, for "adam" only.
    networks : how many to train from different starts. Their outputs are averaged ahead of
        the sigmoid or softmax, so the result is still one network, only wider.
    random_state : the seed.

    Attributes
    ----------
    classes_ : the labels, or the column numbers of a matrix `y`.
    parameters_ : weights, shifts, scales, output_weights and output_biases.
    loss_curve_ : the error in each epoch, of the last network.
    n_iter_ : its number of epochs.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "solver": [StrOptions({"adam", "momentum"})],
        "random_state": ["random_state"],
        **dict.fromkeys(["hidden_units", "epochs", "batch_size", "networks"], _COUNT),
        **dict.fromkeys(["omega", "learning_rate", "target_error", "momentum"], _AMOUNT),
        **dict.fromkeys(["weight_decay", "input_noise"], _AMOUNT),
    }

    def __init__(
        self,
        hidden_units: int = 32,
        *,
        omega: float = 1.75,
        solver: str = "adam",
        epochs: int = 200,
        learning_rate: float = 0.01,
        target_error: float = 0.0,
        momentum: float = 0.923,
        batch_size: int = 128,
        weight_decay: float = 0.01,
        input_noise: float = 0.0,
        networks: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.omega = omega
        self.solver = solver
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.target_error = target_error
        self.momentum = momentum
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.input_noise = input_noise
        self.networks = networks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        dtype = np.float32 if self.solver == "adam" else np.float64
        inputs, labels = validate_data(self, X, y, multi_output=True, dtype=dtype)
        labels = labels.toarray() if issparse(labels) else labels
        targets = self._targets(labels).astype(inputs.dtype)
        self.exclusive_ = self.solver == "adam" and not self.multilabel_
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        members = []
        for _ in range(self.networks):
            members.append(self._start(inputs, targets, rng))
            self.loss_curve_ = []
            for error in islice(self._descend(members[-1], inputs, targets, rng), self.epochs):
                self.loss_curve_.append(error)
                if error <= self.target_error:
                    break
        self.n_iter_ = len(self.loss_curve_)
        weights, shifts, scales, output_weights, output_biases = zip(*members, strict=True)
        self.parameters_ = Parameters(
            np.hstack(weights, dtype=float),
            np.hstack(shifts, dtype=float),
            np.hstack(scales, dtype=float),
            np.vstack(output_weights, dtype=float) / self.networks,
            np.mean(output_biases, axis=0, dtype=float),
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Shaped (rows, classes). Rows sum to 1, unless `y` was a matrix."""
        z = self._logits(X)
        if self.multilabel_:
            return expit(z)
        return softmax(z if self.exclusive_ else log_expit(z), axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        z = self._logits(X)
        return (z > 0).astype(int) if self.multilabel_ else self.classes_[z.argmax(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _logits(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return logits(self.parameters_, validate_data(self, X, reset=False), self.omega)

    def _targets(self, labels: NDArray[Any]) -> NDArray[Any]:
        check_classification_targets(labels)
        self.multilabel_ = type_of_target(labels) == "multilabel-indicator"
        if self.multilabel_:
            self.classes_ = np.arange(labels.shape[1])
            return labels
        self.classes_, numbers = np.unique(column_or_1d(labels, warn=True), return_inverse=True)
        return np.eye(len(self.classes_))[numbers]

    def _start(self, inputs: Array, targets: Array, rng: np.random.Generator) -> Parameters:
        """Wavelets that are wide and lie on the data: one that misses it has no gradient."""
        units = self.hidden_units
        weights = rng.standard_normal((inputs.shape[1], units)) / np.sqrt(inputs.shape[1])
        sums = inputs @ weights
        scales = np.maximum(2 * sums.std(axis=0), 0.5)
        shifts = sums.mean(axis=0) + rng.uniform(-1, 1, units) * scales
        output_weights = rng.uniform(-1, 1, (units, targets.shape[1])) / np.sqrt(units)
        arrays = weights, shifts, scales, output_weights, np.zeros(targets.shape[1])
        return Parameters(*(array.astype(inputs.dtype) for array in arrays))

    def _descend(
        self, start: Parameters, inputs: Array, targets: Array, rng: np.random.Generator
    ) -> Iterator[float]:
        omega, rate = float(self.omega), float(self.learning_rate)
        if self.solver == "momentum":
            return momentum_descent(start, inputs, targets, omega, rate, self.momentum)
        return adam_descent(
            start,
            inputs,
            targets,
            omega,
            "softmax" if self.exclusive_ else "sigmoid",
            rate=rate,
            decay=self.weight_decay,
            noise=self.input_noise,
            epochs=self.epochs,
            batch_size=self.batch_size,
            rng=rng,
        )
