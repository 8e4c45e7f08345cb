"""Plain signals for tests, per unit of the nominal peak."""

from functools import cache

import numpy as np

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.schemas.diagnosis_settings import FaultLimits, UnitSettings

PEAK_V = 220 * 2**0.5


class Mains:
    """A clean supply, and the parts to disturb it with."""

    def __init__(self, rate_hz=4096, hz=50.0, phases=3, seconds=1.0, rotation=1):
        self.rate_hz, self.hz = rate_hz, hz
        self.t = np.arange(round(rate_hz * seconds)) / rate_hz
        self.lag = rotation * 2 * np.pi / 3 * np.arange(phases)[:, None]
        self.angle = 2 * np.pi * hz * self.t + 0.7 - self.lag
        self.wave = np.sin(self.angle)
        self.first = np.arange(phases)[:, None] == 0

    def during(self, start_s, length_s):
        return (self.t >= start_s) & (self.t < start_s + length_s)

    def faulty(self, fault, size):
        """`size` is the value that the fault's limit is about."""
        t, wave, middle_s = self.t, self.wave, 0.3 * self.t[-1]
        age = np.maximum(t - middle_s, 0)
        match fault:
            case "interruption":
                return wave * np.where(self.during(middle_s, 2 / self.hz), size, 1)
            case "sag" | "swell":
                return wave * np.where(self.during(middle_s, 1.5 / self.hz) & self.first, size, 1)
            case "voltage_fluctuation":
                return wave * (1 + size / 100 * np.sin(2 * np.pi * 22 * t))
            case "frequency_variation":
                gained_s = np.minimum(age, 0.25 * t[-1]) * size / 100
                return np.sin(self.angle + 2 * np.pi * self.hz * gained_s)
            case "pulse_transient":
                return wave + size * self.during(middle_s, 0.001) * self.first
            case "oscillatory_transient":
                return wave + size * np.exp(-age / 0.005) * np.sin(2 * np.pi * 620 * age)
            case "harmonics":
                return wave + size / 100 * np.sin(5 * self.angle)
        return wave + size / 100 * np.sin(self.angle + 2 * self.lag)

    def verdict(self, signal, noise=0.003, **limits):
        signal = signal + noise * np.random.default_rng(0).standard_normal(np.shape(signal))
        windows = (PEAK_V * signal).astype(np.float32)[None]
        model = diagnoser(60.0 if self.hz > 55 else 50.0, **limits)
        return model.diagnose(windows, self.rate_hz)[0]


@cache
def diagnoser(nominal_hz=50.0, **limits):
    unit = UnitSettings(nominal_frequency_hz=nominal_hz, limits=FaultLimits(**limits))
    return load_diagnoser(unit)
