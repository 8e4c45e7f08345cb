"""Each channel's level over a whole recording."""

from dataclasses import dataclass

import numpy as np

from railwatch.connectors.recordings.recording import Recording

BLOCK_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Level:
    rms: float  # NaN, like min and max, where every sample is missing
    min: float
    max: float
    missing: int


def channel_levels(recording: Recording) -> list[Level]:
    width = len(recording.channels)
    energy, present = np.zeros(width), np.zeros(width, np.int64)
    low, high = np.full((2, width), np.nan)
    rows = 1 + BLOCK_SAMPLES // width
    for start in range(0, recording.length, rows):
        block = recording.read(start, min(start + rows, recording.length))
        finite = np.isfinite(block)
        energy += np.square(block, dtype=np.float64).sum(axis=1, where=finite)
        present += finite.sum(axis=1)
        low = np.fmin(low, np.fmin.reduce(block, axis=1))
        high = np.fmax(high, np.fmax.reduce(block, axis=1))
    rms = np.sqrt(energy / np.where(present, present, np.nan))
    columns = (rms, low, high, recording.length - present)
    return [Level(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
