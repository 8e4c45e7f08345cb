"""The built-in diagnosis of an inverter's output voltage.

Band energies and measurements go through PCA to the wavelet network, whose outputs are read
independently. The limits then bound what it may say:

- Past a limit, a window is never `normal`.
- Just past one, the network may drop a fault as the side effect of another that stays.
- Just short of one, it may add a fault that it is sure of, as sampling can miss a peak.
"""

import hashlib
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import kernel
from railwatch.processors.diagnosis.builtin_features import features, limit_values
from railwatch.processors.diagnosis.channels import phase_channels
from railwatch.processors.diagnosis.measuring import layout as at
from railwatch.processors.diagnosis.measuring.arrays import Values
from railwatch.processors.diagnosis.measuring.fluctuation import CLEAR_PERIODS, SLOWEST_HZ
from railwatch.processors.diagnosis.measuring.harmonics import HIGHEST_ORDER, highest_order
from railwatch.processors.diagnosis.measuring.layout import Measurements
from railwatch.processors.diagnosis.measuring.window import measure
from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.schemas.diagnosis import FAULTS, NORMAL, OFF, UNKNOWN, Verdict
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError

LEAST_CYCLE_SAMPLES = 16
# For each fault, the sizes between which the network has a say, and how sure it must be.
_ADD_FROM = np.array([1, 1, 1, 0.9, 1, 0.9, 0.9, 1, 1])  # the others are read exactly
_DROP_BELOW = np.array([1, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2, 1.2])
_SURE = 0.9
_NO_FAULTS: tuple[str, ...] = ()

# Confidence and reason, by state.
_UNKNOWNS = {
    at.ODD: (0.5, "unlike any known fault: loud noise, an offset, a phase jump or a wide glitch"),
    at.STUCK: (1.0, "a channel is stuck, or far from the nominal frequency"),
    at.CLIPPED: (1.0, "a channel is clipped"),
    at.NOISE_ONLY: (1.0, "a channel holds no wave near the nominal frequency"),
    at.IN_PHASE: (1.0, "the three channels are in phase, so they are not a three-phase supply"),
    at.OUT_OF_RANGE: (1.0, "samples are not finite, or over a million times nominal"),
    at.TOO_SHORT: (0.0, f"under {at.LEAST_CYCLES} cycles are too few to diagnose"),
}


class BuiltinDiagnoser:
    """A Diagnoser for one to three phase voltages, at any rate and length."""

    def __init__(self, network: FrozenNetwork, digest: str, unit: UnitSettings) -> None:
        self._network, self._unit, self._limits = network, unit, limit_values(unit.limits)
        self.window_s = unit.window_s
        settings = unit.model_dump_json(include=set(UnitSettings.model_fields))
        self.model_id = hashlib.sha256((digest + settings).encode()).hexdigest()[:12]

    def select(self, channels: tuple[str, ...], sample_rate_hz: float) -> tuple[int, ...]:
        self._check_rate(sample_rate_hz)
        return phase_channels(channels, self._unit.channels)

    def examine(
        self, windows: NDArray[np.float32], sample_rate_hz: float
    ) -> tuple[Measurements, NDArray[np.float64]]:
        """The measurements, and the network's output for each of FAULTS before any limit check."""
        self._check_rate(sample_rate_hz)
        volts, hz = self._unit.nominal_voltage_v, self._unit.nominal_frequency_hz
        found = measure(windows, sample_rate_hz, volts, hz, self._limits)
        rows = features(found, sample_rate_hz / hz, windows.shape[2])
        return found, self._network.probabilities(rows)

    def diagnose(self, windows: NDArray[np.float32], sample_rate_hz: float) -> list[Verdict]:
        found, outputs = self.examine(windows, sample_rate_hz)
        codes, confidences = _decide(found.sizes, outputs)
        notes = _notes(sample_rate_hz, self._unit.nominal_frequency_hz, *windows.shape[1:])
        verdicts = []
        for row, (state, code, confidence, readings, shares) in enumerate(
            zip(
                found.states.tolist(),
                codes.tolist(),
                confidences.tolist(),
                found.readings.tolist(),
                found.bands[:, 0].tolist(),
                strict=True,
            )
        ):
            rms_v, low, high, hz, thd, unbalance, _ = readings
            label, faults, focus_s, said = NORMAL, _NO_FAULTS, 0.0, notes
            if code and state < at.OFF:
                faults = _faults(code)
                label = faults[0]
                focus_s = float(found.places[row, FAULTS.index(label)]) / sample_rate_hz
            elif state == at.OFF:
                label, confidence, thd, said = OFF, 1.0, -1.0, ()
            elif state != at.MEASURED:
                confidence, reason = _UNKNOWNS[state]
                label, said = UNKNOWN, (reason,)
            verdicts.append(
                Verdict(
                    label,
                    faults,
                    confidence,
                    rms_v,
                    low if low >= 0 else None,
                    high if high >= 0 else None,
                    hz if hz >= 0 else None,
                    thd if thd >= 0 else None,
                    unbalance if unbalance >= 0 else None,
                    tuple(shares),
                    focus_s,
                    said,
                )
            )
        return verdicts

    def _check_rate(self, sample_rate_hz: float) -> None:
        least_hz = LEAST_CYCLE_SAMPLES * self._unit.nominal_frequency_hz
        if not sample_rate_hz >= least_hz:
            raise RailwatchError(
                f"{sample_rate_hz:g} samples a second are too few for a supply of "
                f"{self._unit.nominal_frequency_hz:g} Hz: the built-in model needs {least_hz:g}"
            )


@kernel
def _decide(sizes: Values, outputs: Values) -> tuple[NDArray[np.int64], Values]:
    """Each window's faults as bits, and the confidence in the most doubtful yes or no."""
    codes, confidences = np.empty(len(sizes), np.int64), np.empty(len(sizes))
    for row in range(len(sizes)):
        past = firm = added = 0
        for k in range(len(_ADD_FROM)):
            size, output = sizes[row, k], outputs[row, k]
            past |= (size >= 1) << k
            firm |= (size >= 1 and (size >= _DROP_BELOW[k] or output > 1 - _SURE)) << k
            added |= (size >= _ADD_FROM[k] and output > _SURE) << k
        codes[row], confidences[row] = (firm or past) | added, 1.0
        for k in range(len(_ADD_FROM)):
            # Half its limit away from that limit, a measurement leaves no doubt.
            margin, output = 2 * (sizes[row, k] - 1), outputs[row, k]
            support = max(output, margin) if codes[row] >> k & 1 else max(1 - output, -margin)
            confidences[row] = min(confidences[row], support)
    return codes, confidences


@cache
def _faults(code: int) -> tuple[str, ...]:
    return tuple(fault for bit, fault in enumerate(FAULTS) if code >> bit & 1)


@lru_cache(maxsize=1024)
def _notes(rate_hz: float, nominal_hz: float, channels: int, samples: int) -> tuple[str, ...]:
    """What a window of this shape can't show."""
    notes = []
    if channels < 3:
        notes.append("unbalance needs three phases")
    if (order := highest_order(rate_hz / nominal_hz)) < HIGHEST_ORDER:
        notes.append(f"this rate shows harmonics only up to order {order}")
    if rate_hz < 4000:
        notes.append(
            f"this rate can miss pulses under {1000 / rate_hz:.2g} ms "
            f"and rings above {0.4 * rate_hz:.0f} Hz"
        )
    if samples and (slowest_hz := CLEAR_PERIODS * rate_hz / samples) > SLOWEST_HZ:
        notes.append(f"this length can miss fluctuation slower than {slowest_hz:.2g} Hz")
    return tuple(notes)
