"""The wavelet network's error, its gradients, and two ways down them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax

from railwatch.processors.diagnosis.network import MAX_ARGUMENT

Array = NDArray[np.floating]
Loss = Literal["squared", "sigmoid", "softmax"]  # the last two are cross-entropies

MIN_SCALE = 0.05  # a scale that crossed zero would divide by it


class Parameters(NamedTuple):
    weights: Array  # (inputs, hidden)
    shifts: Array  # (hidden,)
    scales: Array  # (hidden,)
    output_weights: Array  # (hidden, outputs)
    output_biases: Array  # (outputs,)


def _hidden(p: Parameters, inputs: Array, omega: float) -> tuple[Array, Array, Array]:
    """Each unit's argument, its Gaussian envelope and its output."""
    u = np.clip((inputs @ p.weights - p.shifts) / p.scales, -MAX_ARGUMENT, MAX_ARGUMENT)
    envelope = np.exp(-0.5 * u * u)
    return u, envelope, np.cos(omega * u) * envelope


def logits(p: Parameters, inputs: Array, omega: float) -> Array:
    return _hidden(p, inputs, omega)[2] @ p.output_weights + p.output_biases


def error_and_gradients(
    p: Parameters, inputs: Array, targets: Array, omega: float, loss: Loss
) -> tuple[float, Parameters]:
    """The error summed over rows and outputs, and its gradient by every parameter."""
    u, envelope, hidden = _hidden(p, inputs, omega)
    z = hidden @ p.output_weights + p.output_biases
    if loss == "softmax":
        log_outputs = np.maximum(log_softmax(z, axis=1), -40)
        error, by_z = -np.vdot(targets, log_outputs), np.exp(log_outputs) - targets
    elif loss == "sigmoid":
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.minimum(np.abs(z), 40)))
        error, by_z = softplus.sum() - np.vdot(targets, z), expit(np.maximum(z, -40)) - targets
    else:
        outputs = expit(z)
        miss = outputs - targets
        error, by_z = 0.5 * np.vdot(miss, miss), miss * outputs * (1 - outputs)
    slope = -omega * np.sin(omega * u) * envelope - u * hidden
    by_sum = (by_z @ p.output_weights.T) * slope / p.scales
    return float(error), Parameters(
        inputs.T @ by_sum,
        -by_sum.sum(axis=0),
        -np.einsum("ij,ij->j", by_sum, u),
        hidden.T @ by_z,
        by_z.sum(axis=0),
    )


def momentum_descent(
    p: Parameters, inputs: Array, targets: Array, omega: float, rate: float, momentum: float
) -> Iterator[float]:
    """The published rule: one step an epoch on the summed squared error, with no output bias.

    Yields the error of `p` as it stands, then changes `p` in place.
    """
    steps = [np.zeros_like(array) for array in p[:-1]]
    while True:
        error, gradients = error_and_gradients(p, inputs, targets, omega, "squared")
        yield error
        for array, step, gradient in zip(p[:-1], steps, gradients[:-1], strict=True):
            step *= momentum
            step -= rate * gradient
            array += step
        np.maximum(p.scales, MIN_SCALE, out=p.scales)


def adam_descent(
    p: Parameters,
    inputs: Array,
    targets: Array,
    omega: float,
    loss: Loss,
    *,
    rate: float,
    decay: float,
    noise: float,
    epochs: int,
    batch_size: int,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Adam on shuffled batches, with weight decay and a rate that falls along a half cosine.

    Changes `p` in place, and yields each epoch's mean error a row.
    """
    means = [np.zeros_like(array) for array in p]
    squares = [np.zeros_like(array) for array in p]
    batches = -(-len(inputs) // batch_size)
    step = 0
    for _ in range(epochs):
        total = 0.0
        for rows in np.array_split(rng.permutation(len(inputs)), batches):
            batch = inputs[rows]
            if noise:
                batch += noise * rng.standard_normal(batch.shape, np.float32)
            error, gradients = error_and_gradients(p, batch, targets[rows], omega, loss)
            total += error
            now = rate * (0.5 + 0.5 * float(np.cos(np.pi * step / (epochs * batches))))
            step += 1
            size = now * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for array, mean, square, gradient in zip(p, means, squares, gradients, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient + 1e-12 - square)
                array -= size * mean / np.sqrt(square)
            for array in (p.weights, p.output_weights):
                array *= 1 - now * decay
            np.maximum(p.scales, MIN_SCALE, out=p.scales)
        yield total / len(inputs)
