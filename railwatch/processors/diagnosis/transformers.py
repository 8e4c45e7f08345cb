"""The features as scikit-learn transformers, to go ahead of PCA and `WaveletNetwork`.

Each takes (windows, samples) or (windows, channels, samples).
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from railwatch.processors.diagnosis.learned_features import learned_features
from railwatch.processors.diagnosis.learned_settings import FLOOR, fit_settings
from railwatch.processors.diagnosis.paper import PAPER_LEVEL, paper_features
from railwatch.schemas.trained_model import MIN_WINDOW_SAMPLES


class _WindowTransformer(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _windows(self, X: ArrayLike, reset: bool) -> NDArray[np.float32]:
        if not reset:
            check_is_fitted(self)
        windows = validate_data(self, X, reset=reset, allow_nd=True, dtype=np.float32)
        if windows.ndim > 3 or not windows.size:
            raise ValueError(f"expected (windows, channels, samples), not {windows.shape}")
        return windows.reshape(len(windows), -1, windows.shape[-1])


class WaveletPacketEnergy(_WindowTransformer):
    """The published features: each channel's `2**level` shares of energy, low band first."""

    def __init__(self, level: int = PAPER_LEVEL) -> None:
        self.level = level

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if self.level not in range(1, 13):
            raise ValueError(f"level must be from 1 to 12, not {self.level!r}")
        self._windows(X, reset=True)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        return paper_features(self._windows(X, reset=False), self.level)


class WaveformFeatures(_WindowTransformer):
    """The features of `railwatch train`. `fit` looks for a carrier and sets the packet's depth.

    `floor` is the share of a channel's rms below which detail is taken for noise.
    """

    def __init__(self, floor: float = FLOOR) -> None:
        self.floor = floor

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if not self.floor > 0:
            raise ValueError(f"floor must be above 0, not {self.floor!r}")
        windows = self._long_windows(X, MIN_WINDOW_SAMPLES, reset=True)
        self.window_samples_ = windows.shape[-1]
        self.settings_ = fit_settings(list(windows), self.window_samples_, self.floor)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        windows = self._long_windows(X, -(-self.window_samples_ // 2), reset=False)
        return learned_features(windows, self.settings_)

    def _long_windows(self, X: ArrayLike, least: int, reset: bool) -> NDArray[np.float32]:
        windows = self._windows(X, reset)
        if windows.shape[-1] < least:
            raise ValueError(f"a window needs {least} samples, not {windows.shape[-1]}")
        return windows
