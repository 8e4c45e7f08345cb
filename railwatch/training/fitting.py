"""Fits standardising, PCA and the wavelet network to rows of features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.processors.diagnosis.network_estimator import WaveletNetwork

Array = NDArray[np.floating]
Numbers = NDArray[np.intp]

_MOST_FEATURES = 300
# Windows of one recording share its quirks, so what varies between recordings counts for more.
_RECORDING_WEIGHT = 6
_BATCH = 128


@dataclass(frozen=True)
class Size:
    components: int = 32
    hidden_units: int = 48


@dataclass(frozen=True)
class Standardised:
    """Rows with a mean of 0 and a deviation of 1, and how well each feature parts the classes."""

    rows: Array
    classes: Numbers
    mean: Array
    deviation: Array
    separation: Array


def standardise(features: Array, classes: Numbers, recordings: Numbers) -> Standardised:
    mean, deviation = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    rows = (features - mean) / deviation
    centres, own = _group_means(rows, classes), _group_means(rows, recordings)
    within = ((rows - centres) ** 2 + _RECORDING_WEIGHT * (own - centres) ** 2).mean(axis=0)
    separation = np.sqrt((centres**2).mean(axis=0) / (within + 1e-3))
    return Standardised(rows, classes, mean, deviation, separation)


def fit_network(
    data: Standardised, allowed: NDArray[np.bool_], size: Size, steps: int, networks: int, seed: int
) -> FrozenNetwork:
    """PCA keeps what varies most, so each feature is first scaled by how well it parts classes."""
    columns = np.flatnonzero(allowed)
    columns = columns[np.argsort(-data.separation[columns], kind="stable")[:_MOST_FEATURES]]
    weights = np.clip(data.separation[columns], 1e-3, 3) ** 1.5
    weighted = (data.rows[:, columns] * weights).astype(float)
    pca = PCA(min(size.components, len(columns)), svd_solver="covariance_eigh")
    with np.errstate(invalid="ignore"):  # its shares of no variance at all
        pca.fit(weighted)
    axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean() + 1e-12)
    network = WaveletNetwork(
        size.hidden_units,
        epochs=max(1, round(steps * _BATCH / len(weighted))),
        batch_size=_BATCH,
        weight_decay=0.1,
        input_noise=0.6,
        networks=networks,
        random_state=seed,
    ).fit(weighted @ axes, data.classes)
    components = np.zeros((len(allowed), axes.shape[1]))
    components[columns] = axes * weights[:, None]
    return FrozenNetwork.from_arrays(
        {"mean": data.mean, "deviation": data.deviation, "components": components}
        | {"omega": network.omega, "exclusive": True}
        | network.parameters_._asdict()
    )


def _group_means(rows: Array, groups: Numbers) -> Array:
    """For each row, the mean of its group."""
    order = np.argsort(groups, kind="stable")
    _, places, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(rows[order], np.cumsum(counts) - counts)
    return (sums / counts[:, None].astype(rows.dtype))[places]
