"""Trains the built-in model on simulated signals."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from railwatch.connectors.diagnosers import BUILTIN_KIND, BuiltinMetadata
from railwatch.connectors.model_archive import write_model
from railwatch.processors.diagnosis.builtin_features import FEATURES, features, limit_values
from railwatch.processors.diagnosis.measuring.window import measure
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.processors.diagnosis.network_estimator import WaveletNetwork
from railwatch.schemas.diagnosis import FAULTS
from railwatch.schemas.diagnosis_settings import FaultLimits
from railwatch.simulation.waveforms import labelled_window

# The solver, and the share of the variance that PCA keeps.
CANDIDATES = (("adam", 0.95), ("adam", 0.99), ("adam", 0.999), ("momentum", 0.99))


def rebuild(
    path: Path, windows: int, seed: int, advance: Callable[[float, float], None]
) -> tuple[BuiltinMetadata, dict[tuple[str, float], float]]:
    """Writes the candidate that validates best. Returns its metadata, and every one's accuracy."""
    rows, targets = _examples(windows, seed, lambda done: advance(done, 1.4 * windows))
    split = windows * 4 // 5
    chains, scores = {}, {}
    for number, candidate in enumerate(CANDIDATES, 1):
        chains[candidate] = _chain(*candidate, split, seed).fit(rows[:split], targets[:split])
        scores[candidate] = chains[candidate].score(rows[split:], targets[split:])
        advance(1 + 0.4 * number / len(CANDIDATES), 1.4)
    best = max(scores, key=scores.__getitem__)
    metadata = BuiltinMetadata(
        features=FEATURES,
        classes=FAULTS,
        seed=seed,
        training_windows=split,
        solver=best[0],
        variance_kept=best[1],
        validation_accuracy=scores[best],
        provenance="simulated by railwatch.simulation.waveforms; no measured signal",
        libraries={name: version(name) for name in ("numpy", "numba", "scikit-learn")},
    )
    write_model(path, BUILTIN_KIND, metadata, FrozenNetwork.from_pipeline(*chains[best]).arrays())
    return metadata, scores


def _examples(
    count: int, seed: int, advance: Callable[[int], None]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    rng, limits = np.random.default_rng(seed), limit_values(FaultLimits())
    rows, targets = np.empty((count, len(FEATURES))), np.empty((count, len(FAULTS)), np.int64)
    for number in range(count):
        window = labelled_window(rng)
        rate_hz, nominal_hz = window.sample_rate_hz, window.nominal_frequency_hz
        found = measure(window.samples[None], rate_hz, 0.5**0.5, nominal_hz, limits)
        rows[number] = features(found, rate_hz / nominal_hz, window.samples.shape[1])[0]
        targets[number] = [fault in window.faults for fault in FAULTS]
        advance(number + 1)
    return rows, targets


def _chain(solver: str, variance_kept: float, rows: int, seed: int) -> Pipeline:
    network = WaveletNetwork(32, solver=solver, epochs=100, batch_size=256, random_state=seed)
    if solver == "momentum":  # its error is summed over the rows, and it steps once an epoch
        network.set_params(learning_rate=2 / rows, epochs=400)
    return make_pipeline(StandardScaler(), PCA(variance_kept, svd_solver="full"), network)
