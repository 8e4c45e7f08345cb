"""The published method's features."""

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.wavelet_packet import band_energies

PAPER_LEVEL = 3


def paper_features(windows: NDArray[np.float32], level: int = PAPER_LEVEL) -> NDArray[np.float64]:
    """Each channel's `db4` band energies over their sum, from low to high frequency."""
    return band_energies(windows, level).reshape(len(windows), -1)
