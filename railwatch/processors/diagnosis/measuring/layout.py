"""What `measure` takes and gives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Limits(NamedTuple):
    """In the order of FAULTS, and as shares, not per cent."""

    dead: float
    sag: float
    swell: float
    fluctuation: float
    frequency: float
    pulse: float
    ring: float
    thd: float
    unbalance: float


class Measurements(NamedTuple):
    """A row for each window."""

    sizes: NDArray[np.float64]  # of each fault, without side effects; 1 is its limit
    places: NDArray[np.float64]  # where each fault shows best, in samples
    readings: NDArray[np.float64]  # the columns below; -1 where the window can't show it
    bands: NDArray[np.float64]  # (windows, 3, 8): share, mean square and peakiness of each band
    states: NDArray[np.int64]


INTERRUPTION, SAG, SWELL, FLUCTUATION, FREQUENCY, PULSE, RING, HARMONICS, UNBALANCE = range(9)
RMS_V, RMS_MIN_PU, RMS_MAX_PU, FREQUENCY_HZ, THD_PCT, UNBALANCE_PCT, NOISE_PU = range(7)
READINGS = 7

# States. From ODD on, the signal is unlike any that the network has learned; from OFF on, no
# fault can be read from it.
MEASURED, ODD, OFF, STUCK, CLIPPED, NOISE_ONLY, IN_PHASE, OUT_OF_RANGE, TOO_SHORT = range(9)
LEAST_CYCLES = 3
