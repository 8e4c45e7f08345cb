"""The rows of features that a model is fitted to and validated on."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.learned import window_features
from railwatch.processors.diagnosis.learned_settings import cut
from railwatch.schemas.trained_model import FeatureSettings
from railwatch.training.augmentation import vary
from railwatch.training.labelled import Floats
from railwatch.training.windows import Piece

# However much was recorded, training takes about this much of it, and so a bounded time.
_BUDGET_SAMPLES = 24_000_000
_BATCH_SAMPLES = 200_000


class Rows(NamedTuple):
    features: NDArray[np.floating]
    pieces: NDArray[np.intp]  # which piece each row came from


def plain_rows(pieces: list[Piece], window: int, settings: FeatureSettings | None) -> Rows:
    """Windows as they were recorded, side by side; evenly thinned where there are too many."""
    each = max(1, _row_count(pieces, window) // len(pieces))
    found = []
    for number, piece in enumerate(pieces):
        windows = cut(piece.example.samples, window)
        found += [(number, samples) for samples in windows[:: -(-len(windows) // each)]]
    features = _features([samples for _, samples in found], settings)
    return Rows(features, np.array([number for number, _ in found]))


def varied_rows(
    pieces: list[Piece],
    window: int,
    settings: FeatureSettings,
    strength: float,
    rng: np.random.Generator,
) -> Rows:
    """Windows from random places, most of them changed, with as many for every class."""
    sizes = Counter(piece.example.label for piece in pieces)
    chances = np.cumsum([1 / sizes[piece.example.label] for piece in pieces])
    count = _row_count(pieces, window)
    numbers = rng.permutation(np.searchsorted(chances, np.arange(count) * chances[-1] / count))
    step = max(1, min(100, _BATCH_SAMPLES // (window * len(pieces[0].example.samples))))
    features = []
    for batch, first in enumerate(range(0, count, step)):
        # Changing a window shortens it by about a twentieth.
        length = window * 21 // 20 if batch % 8 else window
        windows = [
            _somewhere(pieces[number].example.samples, length, rng)
            for number in numbers[first : first + step]
        ]
        if batch % 8:
            windows = [
                changed
                for alike in _stacked(windows)
                for changed in vary(alike, strength, settings.carrier is not None, rng)
            ]
        features.append(_features(windows, settings))
    return Rows(np.vstack(features), numbers)


def _row_count(pieces: list[Piece], window: int) -> int:
    classes = len({piece.example.label for piece in pieces})
    affordable = _BUDGET_SAMPLES // (window * len(pieces[0].example.samples))
    return max(min(affordable, 600 * max(classes, 2), 16_000), 40 * classes, 300)


def _somewhere(samples: Floats, length: int, rng: np.random.Generator) -> Floats:
    start = rng.integers(max(0, samples.shape[1] - length) + 1)
    return samples[:, start : start + length]


def _stacked(windows: list[Floats]) -> list[Floats]:
    """Runs of windows of one length."""
    return [np.stack(list(run)) for _, run in groupby(windows, np.shape)]


def _features(windows: list[Floats], settings: FeatureSettings | None) -> NDArray[np.floating]:
    return np.vstack([window_features(alike, settings) for alike in _stacked(windows)])
