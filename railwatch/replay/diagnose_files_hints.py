"""Tells a nominal value that is wrong for a whole file from a fault in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.diagnosis import Verdict
from railwatch.schemas.diagnosis_settings import UnitSettings

PLAUSIBLE_PU = (0.8, 1.2)
HIGHEST_SWELL_PU = 1.5
LINE_FREQUENCIES_HZ = (16.7, 25.0, 50.0, 60.0, 400.0)


def nominal_hints(
    unit: UnitSettings,
    verdicts: Sequence[Verdict],
    typical: NDArray[np.float32],
    sample_rate_hz: float,
    volts_per_unit: float,
) -> list[str]:
    """Hints for a file whose `typical` window, shaped (channels, samples), is a steady sine."""
    frequency_hz = _tone_hz(typical, sample_rate_hz)
    if frequency_hz is None:  # a supply that is really off shows only noise
        return []
    hints = []
    low, high = (pu * unit.nominal_voltage_v for pu in PLAUSIBLE_PU)
    levels = [verdict.rms_v for verdict in verdicts]
    # A supply that fails early, or in one phase, still shows its nominal somewhere.
    peaks = [v.rms_max_pu for v in verdicts if v.rms_max_pu]
    shown = any(PLAUSIBLE_PU[0] <= peak <= HIGHEST_SWELL_PU for peak in peaks)
    if not shown and not any(low <= level <= high for level in levels):
        recorded = float(f"{np.median(levels) / volts_per_unit:.3g}")
        hints.append(
            f"no window is near the nominal {unit.nominal_voltage_v / volts_per_unit:g}; "
            f"if its level is normal, give --nominal-voltage {recorded:g}"
        )
    if abs(frequency_hz / unit.nominal_frequency_hz - 1) > 0.12:
        nearest = min(LINE_FREQUENCIES_HZ, key=lambda line_hz: abs(line_hz - frequency_hz))
        advice = "check --sample-rate and --nominal-frequency"
        if abs(frequency_hz / nearest - 1) < 0.03:
            advice = f"if that is normal, give --nominal-frequency {nearest:g}"
        hints.append(
            f"it runs at about {frequency_hz:.0f} Hz, far from the nominal "
            f"{unit.nominal_frequency_hz:g}; {advice}"
        )
    return hints


def _tone_hz(samples: NDArray[np.float32], sample_rate_hz: float) -> float | None:
    """The frequency of the tone that holds most of the power, where one does."""
    length = samples.shape[1]
    centred = samples - samples.mean(axis=1, keepdims=True, dtype=np.float64)
    power = (np.abs(np.fft.rfft(centred * np.hanning(length))) ** 2).sum(axis=0)
    peak = int(power.argmax())
    lobe = np.arange(max(0, peak - 2), min(len(power), peak + 3))
    if power[lobe].sum() <= 0.8 * power.sum():
        return None
    return float(np.average(lobe, weights=power[lobe])) * sample_rate_hz / length
