"""Fits the features' settings to a set of recordings, each shaped (channels, samples)."""

from collections.abc import Sequence

import numpy as np

from railwatch.processors.diagnosis.learned_cycles import Floats
from railwatch.schemas.trained_model import FeatureSettings

FLOOR = 0.01

_MIN_CYCLES = 3
_MIN_PERIOD = 8


def fit_settings(recordings: Sequence[Floats], window: int, floor: float) -> FeatureSettings:
    levels = np.mean([samples[:, : 8 * window].std(axis=1) for samples in recordings], axis=0)
    return FeatureSettings(
        depth=int(np.clip(np.log2(window / 24), 4, 6)),  # leaves a band 24 coefficients
        floor=floor,
        least_level=1e-3 * float(min(levels[levels > 0], default=1)),
        carrier=find_carrier(recordings, window),
    )


def cut(samples: Floats, window: int) -> Floats:
    """Whole windows side by side, as (windows, channels, samples); a short recording is one."""
    window = min(window, samples.shape[1])
    count = samples.shape[1] // window
    return samples[:, : count * window].reshape(len(samples), count, window).swapaxes(0, 1)


def find_carrier(recordings: Sequence[Floats], window: int) -> tuple[float, float, float] | None:
    """The shortest, usual and longest period of a tone that dominates most recordings."""
    looked_at = recordings[:: -(-len(recordings) // 300)]
    periods = [
        _dominant_period(part)
        for samples in looked_at
        for parts in [cut(samples, window)]
        for part in parts[:: -(-len(parts) // 4)]
    ]
    found = [period for period in periods if period]
    if len(found) < 0.7 * len(periods):
        return None
    shortest, usual, longest = np.quantile(found, [0.02, 0.5, 0.98], method="nearest").tolist()
    if longest > 6 * shortest:
        return None
    return shortest / 1.2, usual, longest * 1.2


def _dominant_period(window: Floats) -> float | None:
    """In samples, where one tone holds over half of some channel's varying energy."""
    samples = window.shape[1]
    varying = window - window.mean(axis=1, keepdims=True, dtype=float)
    power = np.abs(np.fft.rfft(varying * np.hanning(samples) ** 0.5, 4 * samples)) ** 2
    best, period = 0.5, None
    for spectrum in power:
        peak = int(spectrum.argmax())
        reach = max(8, peak // 20)  # takes in the sidebands of a tone that wavers
        share = spectrum[max(0, peak - reach) : peak + reach + 1].sum() / (spectrum.sum() + 1e-300)
        if share > best and 4 * _MIN_CYCLES - 2 <= peak <= 4 * samples / _MIN_PERIOD:
            best, period = share, 4 * samples / peak
    return period
