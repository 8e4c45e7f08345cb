"""The built-in diagnosis of an auxiliary inverter's output voltage."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.channels import phase_channels
from railwatch.processors.diagnosis.wavelet_packet import band_energies
from railwatch.schemas.diagnosis import NORMAL, OFF, Verdict
from railwatch.schemas.diagnosis_settings import UnitSettings


class BuiltinDiagnoser:
    """Checks each cycle's rms against the limits."""

    def __init__(self, unit: UnitSettings) -> None:
        self._unit = unit
        self.window_s = unit.window_s
        self.model_id = hashlib.sha256(unit.model_dump_json().encode()).hexdigest()[:12]

    def select(self, channels: tuple[str, ...], sample_rate_hz: float) -> tuple[int, ...]:
        return phase_channels(channels, self._unit.channels)

    def diagnose(self, windows: NDArray[np.float32], sample_rate_hz: float) -> list[Verdict]:
        return [self._verdict(window, sample_rate_hz) for window in windows]

    def _verdict(self, window: NDArray[np.float32], sample_rate_hz: float) -> Verdict:
        unit, limits = self._unit, self._unit.limits
        cycle = min(round(sample_rate_hz / unit.nominal_frequency_hz), window.shape[1])
        squares = window[:, : window.shape[1] // cycle * cycle].astype(float) ** 2
        rms = np.sqrt(squares.reshape(len(window), -1, cycle).mean(2)) / unit.nominal_voltage_v
        dead = rms.max(0) < limits.interruption_pu
        found = {
            "interruption": dead.any() and not dead.all(),
            "sag": rms.min() < limits.sag_pu and not dead.any(),
            "swell": rms.max() > limits.swell_pu,
        }
        faults = tuple(name for name, present in found.items() if present)
        label = faults[0] if faults else OFF if dead.all() else NORMAL
        rms_v = float(np.sqrt(squares.mean(1)).mean())
        low, high = float(rms.min()), float(rms.max())
        bands = tuple(band_energies(window).mean(0).tolist())
        return Verdict(label, faults, 1.0, rms_v, low, high, None, None, None, bands)
