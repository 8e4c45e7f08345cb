"""The built-in network's input. Training and serving both take it from here."""

import math

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.measuring import layout as at
from railwatch.processors.diagnosis.measuring.layout import Measurements
from railwatch.schemas.diagnosis import FAULTS
from railwatch.schemas.diagnosis_settings import FaultLimits

FEATURES = (
    *(f"{fault}_over_limit" for fault in FAULTS),
    *(f"band_{band}_{name}" for name in ("share", "energy", "peakiness") for band in range(8)),
    "noise",
    "samples_per_cycle",
    "cycles",
)
_FLOORS = np.repeat([1e-6, 1e-6, 1.0], 8)  # about what 12 bits can resolve


def limit_values(limits: FaultLimits) -> NDArray[np.float64]:
    """In the order of FAULTS, with per cent as shares."""
    return np.array(
        [
            limits.interruption_pu,
            limits.sag_pu,
            limits.swell_pu,
            limits.fluctuation_pct / 100,
            limits.frequency_pct / 100,
            limits.pulse_pu,
            limits.oscillation_pu,
            limits.thd_pct / 100,
            limits.unbalance_pct / 100,
        ]
    )


def features(found: Measurements, cycle_samples: float, samples: int) -> NDArray[np.float64]:
    """(windows, FEATURES). Sizes are relative to their limits, so new limits need no training.

    Every feature is bounded to the range of the training signals.
    """
    rows = np.empty((len(found.sizes), len(FEATURES)))
    rows[:, :9] = np.tanh(2 * np.maximum(found.sizes, 0) - 2)
    rows[:, 9:33] = np.log(np.minimum(found.bands.reshape(-1, 24), 30) + _FLOORS)
    rows[:, 33] = np.minimum(np.maximum(found.readings[:, at.NOISE_PU], 0), 0.03)
    rows[:, 34] = math.log(min(max(cycle_samples, 33), 2000))
    rows[:, 35] = math.log(min(max(samples / cycle_samples, 5), 120))
    return rows
