"""The three-phase output of one simulated auxiliary inverter, as a pure function of time."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.episodes import LOST_OUTPUT
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.faults import Planted
from railwatch.simulation.timetable import DAY_S, Seconds, Timetable

Samples = NDArray[np.float32]

CHANNELS = ("va", "vb", "vc")

_PHASE_SHIFTS = np.array([[0], [-math.tau / 3], [math.tau / 3]], dtype=np.float32)
_LOAD_STEPS = 32  # before they repeat
_EVENT_S = {"pulse_transient": 0.001, "oscillatory_transient": 0.06}
_DIP_S = 0.12
_LEVELS = {"sag": 0.7, "swell": 1.2, "interruption": 0.0, LOST_OUTPUT: 0.0}


def noise_bank(rng: np.random.Generator, sample_rate_hz: float) -> Samples:
    """Unit noise that a whole fleet slices, since drawing it afresh costs more than the signal."""
    return rng.standard_normal(2**18 + 3 * round(sample_rate_hz), dtype=np.float32)


@lru_cache(maxsize=4)
def _offsets_s(count: int, sample_rate_hz: float) -> Seconds:
    return np.arange(count, dtype=np.float64) / sample_rate_hz


class Inverter:
    """Mains with small errors, harmonics, load steps and noise, and at most one planted fault."""

    def __init__(
        self,
        rng: np.random.Generator,
        timetable: Timetable,
        vehicle: int,
        fault: Planted | None,
        start_ns: int,
        sample_rate_hz: float,
        noise: Samples,
        nominal_voltage_v: float,
        nominal_frequency_hz: float,
    ) -> None:
        self.block_samples = round(sample_rate_hz)
        self._sample_rate_hz = sample_rate_hz
        self._wake_s = float(timetable.wakes_s[vehicle])
        self._commanded_spans = timetable.commanded_spans(vehicle)
        self._output_knots = timetable.output_knots(vehicle)
        self._peak_v = math.sqrt(2) * nominal_voltage_v * rng.uniform(0.98, 1.02)
        self._balance = rng.uniform(0.996, 1.004, (3, 1)).astype(np.float32)
        self._frequency_hz = nominal_frequency_hz * rng.uniform(0.997, 1.003)
        self._harmonics = [
            (order, rng.uniform(0.003, 0.025), rng.uniform(0, 6)) for order in (5, 7)
        ]
        self._noise = noise
        self._noise_pu = 10 ** (-rng.uniform(35, 50) / 20) / math.sqrt(2)
        self._noise_offset = int(rng.integers(len(noise)))
        self._steps_s = np.cumsum(rng.uniform(3, 25, _LOAD_STEPS))
        self._loads = rng.uniform(0.982, 1.018, _LOAD_STEPS)

        self._fault = fault.fault if fault else None
        self._size = rng.uniform(0.85, 1.15)
        self._onset_s, self._end_s, self._every_s, self._event_s = math.inf, math.inf, None, None
        if fault:
            self._onset_s = (fault.start_ns - start_ns) / NS_PER_S
            self._end_s = (fault.end_ns - start_ns) / NS_PER_S if fault.end_ns else math.inf
            self._every_s = fault.every_s
            if fault.pattern != "lasting":
                self._event_s = _EVENT_S.get(fault.fault, _DIP_S)

    def is_commanded_on(self, from_s: float, to_s: float) -> bool:
        awake_s = (from_s - self._wake_s) % DAY_S
        until_s = awake_s + to_s - from_s
        return any(on_s <= awake_s and until_s <= off_s for on_s, off_s in self._commanded_spans)

    def block(self, number: int) -> Samples:
        """Volts, shape (3, block_samples): about the `number`th second of the run."""
        count = self.block_samples
        from_s = number * count / self._sample_rate_hz
        offsets_s = _offsets_s(count, self._sample_rate_hz)
        times_s = from_s + offsets_s
        cycles = self._frequency_hz * times_s
        if self._fault == "frequency_variation":
            elapsed_s = times_s.clip(self._onset_s, self._end_s) - self._onset_s
            cycles -= 0.045 * self._size * self._frequency_hz * elapsed_s
        angles = (math.tau * (cycles - math.floor(cycles[0]))).astype(np.float32) + _PHASE_SHIFTS

        wave = np.sin(angles)
        for order, size, shift in self._harmonics:
            wave += size * np.sin(order * angles + shift)
        if times_s[-1] >= self._onset_s and from_s < self._end_s:
            self._disturb(wave, angles, times_s)
        wave *= self._balance
        wave *= self._envelope(from_s, offsets_s)
        at = (self._noise_offset + number * 104_729) % (len(self._noise) - wave.size)
        wave += self._noise_pu * self._noise[at : at + wave.size].reshape(wave.shape)
        wave *= self._peak_v
        return wave

    def _envelope(self, from_s: float, offsets_s: Seconds) -> Samples:
        level = np.interp((from_s - self._wake_s) % DAY_S + offsets_s, *self._output_knots)
        cycle_s = from_s % self._steps_s[-1]
        step = self._steps_s.searchsorted(cycle_s, side="right")
        # Steps are further apart than a block is long, so only the next one can fall inside it.
        first = np.searchsorted(offsets_s, self._steps_s[step] - cycle_s)
        level[:first] *= self._loads[step]
        level[first:] *= self._loads[(step + 1) % _LOAD_STEPS]
        return level.astype(np.float32)

    def _disturb(self, wave: Samples, angles: Samples, times_s: Seconds) -> None:
        since_s = times_s - self._onset_s
        shows = (since_s >= 0) & (times_s < self._end_s)
        if self._every_s:
            since_s %= self._every_s
        if self._event_s:
            shows &= since_s < self._event_s
        size = self._size * shows
        if self._fault in _LEVELS:
            wave[:, shows] *= _LEVELS[self._fault]
        elif self._fault == "voltage_fluctuation":
            wave *= 1 + 0.055 * size * np.sin(math.tau * 8.8 * self._size * since_s)
        elif self._fault == "harmonics":
            wave += size * (0.13 * np.sin(5 * angles + 1) + 0.08 * np.sin(7 * angles + 2))
        elif self._fault == "unbalance":
            wave += 0.05 * size * np.sin(angles - 2 * _PHASE_SHIFTS)
        elif self._fault == "pulse_transient":
            wave[0] += 0.6 * size
        elif self._fault == "oscillatory_transient":
            ring = np.exp(-np.abs(since_s) / 0.008) * np.sin(math.tau * 650 * since_s)
            wave[1] += 0.55 * size * ring
