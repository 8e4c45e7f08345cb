"""Labelled inverter voltages, from which the built-in model learns.

Each disturbance is drawn as a multiple of its default limit, on both sides of it, so that the
network learns where the limit lies and how measurements scatter around it. Voltages are per unit
of the nominal peak.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.diagnosis import FAULTS
from railwatch.schemas.diagnosis_settings import FaultLimits

Floats = NDArray[np.float64]
_LIMITS = FaultLimits()


@dataclass(frozen=True)
class LabelledWindow:
    samples: NDArray[np.float32]  # (phases, samples)
    sample_rate_hz: float
    nominal_frequency_hz: float
    faults: tuple[str, ...]


class _Supply:
    """A healthy supply, as parts that a disturbance can alter before they are rendered."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.nominal_hz = float(rng.choice([50, 60]))
        self.rate_hz = 2000 * 50 ** rng.beta(0.8, 2.8)
        cycles = self.nominal_hz if rng.random() < 0.6 else 5 * 24 ** rng.random()
        self.times_s = np.arange(np.ceil(cycles * self.rate_hz / self.nominal_hz)) / self.rate_hz
        self.phases = 3 if rng.random() < 0.6 else 1
        count = len(self.times_s)
        self.speed = np.full(count, 1 + rng.uniform(-0.01, 0.01))
        self.amplitude = np.ones((self.phases, count))
        self.drift = np.full(count, rng.uniform(-0.03, 0.03))
        if rng.random() < 0.5:
            self.drift[rng.integers(count) :] -= np.sign(self.drift[0]) * rng.uniform(0, 0.04)
        self.headroom = 1.0  # shrinks the drift where a steady fault would carry it past a limit
        self.angle = np.zeros((self.phases, count))
        self.extra = np.zeros((self.phases, count))
        self.thd = rng.uniform(0, 0.05)
        self.negative = rng.uniform(0, 0.01)
        self.taken = np.zeros(count, bool)
        self.lasting = False  # whether a change of level fills most or all of the window

    def stretch(self, least_s: float, most_s: float) -> Floats:
        """1 during an event and 0 elsewhere, with soft edges, if possible clear of other events."""
        for _ in range(20):
            length_s = least_s * (max(most_s, least_s) / least_s) ** self.rng.random()
            slack_s = max(self.times_s[-1] - length_s, 0)
            start_s = np.clip(self.rng.uniform(-0.1, 1.1), 0, 1) * slack_s
            inside_s = np.minimum(self.times_s - start_s, start_s + length_s - self.times_s)
            edge_s = 10 ** self.rng.uniform(-5, -1.5 if self.lasting else -2.7)
            weight = 0.5 + 0.5 * np.tanh(inside_s / edge_s + 2)
            if not self.taken[weight > 0.1].any():
                break
        self.taken |= weight > 0.1
        return weight

    def affected(self) -> Floats:
        """How strongly each phase is hit; one of them fully."""
        shares = self.rng.choice([0.0, 1.0, self.rng.random()], self.phases)
        shares[self.rng.integers(self.phases)] = 1
        return shares[:, None]

    def moment(self, length_s: float) -> Floats:
        """The time since a brief event began, which is negative before it."""
        start = self.stretch(length_s, length_s).argmax()
        return self.times_s - self.times_s[start]

    def render(self) -> NDArray[np.float32]:
        rng = self.rng
        turns = np.cumsum(self.speed) * self.nominal_hz / self.rate_hz + rng.random()
        lag = rng.choice([-1, 1]) * np.arange(self.phases)[:, None] / 3
        angle = (2 * np.pi * ((turns - lag) % 1) + self.angle).astype(np.float32)
        wave = np.cos(angle)
        if self.phases == 3:
            wave += self.negative * np.cos(angle + 4 * np.pi * lag + 2 * np.pi * rng.random())
        highest = min(int(0.42 * self.rate_hz / self.nominal_hz), 31)
        orders = np.unique(np.minimum(1 + 2 * rng.geometric(0.3, 4), highest))
        for order, share in zip(orders, rng.dirichlet(np.ones(len(orders))), strict=True):
            wave += self.thd * share**0.5 * np.cos(int(order) * angle + 2 * np.pi * rng.random())
        wave += rng.uniform(0, 0.02) * np.cos(2 * np.pi * rng.uniform(700, 9000) * self.times_s)
        volts = wave * self.amplitude * (1 + self.headroom * self.drift) + self.extra
        volts += rng.uniform(-0.01, 0.01, (self.phases, 1))
        deviation = 0.5**0.5 * 10 ** -rng.uniform(1.5, 4)
        return (volts + deviation * rng.standard_normal(volts.shape, np.float32)).astype(np.float32)


def _level(supply: _Supply, level: float, cycles: float, shares: Floats | float) -> Floats:
    window_s = supply.times_s[-1]
    least_s, most_s = cycles / supply.nominal_hz, 0.45 * window_s
    if supply.lasting:  # an outage that filled the window would be `off`
        least_s, most_s = most_s, (1.3 if level > _LIMITS.interruption_pu else 0.995) * window_s
    weight = supply.stretch(least_s, most_s) * shares
    supply.amplitude *= 1 + (level - 1) * weight
    supply.drift *= 1 - np.atleast_2d(weight).max(axis=0)
    return weight


def _interruption(supply: _Supply, size: float) -> None:
    _level(supply, _LIMITS.interruption_pu * max(1 / size - 0.25, 0), 2, 1.0)


def _sag(supply: _Supply, size: float) -> None:
    weight = _level(supply, max(1 - (1 - _LIMITS.sag_pu) * size**1.2, 0.15), 1.5, supply.affected())
    supply.angle += weight * supply.rng.normal(0, 0.04 * size)


def _swell(supply: _Supply, size: float) -> None:
    _level(supply, 1 + (_LIMITS.swell_pu - 1) * size, 1.5, supply.affected())


def _fluctuation(supply: _Supply, size: float) -> None:
    hz = supply.rng.uniform(min(max(2, 1.8 / supply.times_s[-1]), 25), 25)
    depth = min(size * _LIMITS.fluctuation_pct / 100, 0.085)
    supply.amplitude *= 1 + depth * np.cos(2 * np.pi * (hz * supply.times_s + supply.rng.random()))
    supply.headroom = min(supply.headroom, 1 - depth / 0.085)


def _frequency(supply: _Supply, size: float) -> None:
    count = len(supply.speed)
    length = int(count * min(supply.rng.uniform(0.25, 1.5), 1))
    start = supply.rng.integers(count - length + 1)
    shift = supply.rng.choice([-1, 1]) * size * _LIMITS.frequency_pct / 100
    supply.speed[start : start + length] = 1 + shift


def _pulse(supply: _Supply, size: float) -> None:
    width_s = supply.rng.uniform(0.0002, 0.002)
    since = supply.moment(width_s) / width_s
    shape = ((since >= 0) & (since < 1)) * (1 - np.clip(since, 0, 1) * supply.rng.random())
    supply.extra += supply.rng.choice([-1, 1]) * size * _LIMITS.pulse_pu * shape * supply.affected()


def _ring(supply: _Supply, size: float) -> None:
    rng = supply.rng
    since_s = supply.moment(0.01)
    hz = 300 * (min(0.4 * supply.rate_hz, 8000) / 300) ** rng.random()
    decay = np.exp(-np.abs(since_s) / rng.uniform(0.003, 0.02)) * (since_s >= 0)
    ring = decay * np.cos(2 * np.pi * (hz * since_s + rng.random()))
    supply.extra += size * _LIMITS.oscillation_pu * ring * supply.affected()


def _harmonics(supply: _Supply, size: float) -> None:
    supply.thd = min(size**0.7 * _LIMITS.thd_pct / 100, 0.28)
    supply.headroom = min(supply.headroom, 1 - 2 * supply.thd)


def _unbalance(supply: _Supply, size: float) -> None:
    supply.negative = min(size * _LIMITS.unbalance_pct / 100, 0.08)
    supply.headroom = min(supply.headroom, 1 - supply.negative / 0.08)


_DISTURBANCES: dict[str, Callable[[_Supply, float], None]] = dict(
    zip(
        FAULTS,
        (
            _interruption,
            _sag,
            _swell,
            _fluctuation,
            _frequency,
            _pulse,
            _ring,
            _harmonics,
            _unbalance,
        ),
        strict=True,
    )
)


def labelled_window(rng: np.random.Generator) -> LabelledWindow:
    """A window of random rate, length and phases, with up to three disturbances."""
    supply, faults = _Supply(rng), []
    possible = [name for name in FAULTS if name != "unbalance" or supply.phases == 3]
    chosen = rng.choice(possible, rng.choice(4, p=[0.15, 0.45, 0.33, 0.07]), replace=False)
    # A lasting change of level would hide any fault but those of the whole wave.
    hidden = set(chosen) - {"harmonics", "frequency_variation"}
    if len(hidden) == 1 and hidden <= {"interruption", "sag", "swell"}:
        supply.lasting = rng.random() < (0.5 if len(chosen) == 1 else 0.2)
    for name in (name for name in FAULTS if name in chosen):
        harmless = name != "interruption" and rng.random() < 0.2
        size = rng.uniform(0.4, 0.98) if harmless else 1.02 * 6 ** rng.random()
        _DISTURBANCES[name](supply, size)
        if not harmless:
            faults.append(name)
    return LabelledWindow(supply.render(), supply.rate_hz, supply.nominal_hz, tuple(faults))
