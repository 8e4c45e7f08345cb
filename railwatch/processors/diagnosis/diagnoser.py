"""What the pipeline asks of any waveform model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.diagnosis import Verdict


class Diagnoser(Protocol):
    """A model bound to one unit's settings."""

    @property
    def model_id(self) -> str:
        """A short hash of the model and of every setting that can change a verdict."""

    @property
    def window_s(self) -> float: ...

    def select(self, channels: tuple[str, ...], sample_rate_hz: float) -> tuple[int, ...]:
        """Which of these channels to diagnose, in order.

        Raises RailwatchError, with the reason, where the model does not fit this input.
        """

    def diagnose(self, windows: NDArray[np.float32], sample_rate_hz: float) -> list[Verdict]:
        """A verdict for each of `windows`, shaped (windows, selected channels, samples).

        A verdict is bit-identical whatever else is in the batch. Jittered stamps make
        windows up to 20 ms longer or shorter than `window_s`.
        """
