"""Labelled inverter voltages for judging the built-in model, which never trains on them.

This shares no code with the training generator and is built differently. The supply is a
rotating space vector plus per-phase terms in volts, events are placed in cycles and
milliseconds, and sizes lie only where the answer is unambiguous, often on the very boundary.
"""

from dataclasses import dataclass

import numpy as np

FAULTS = (
    "interruption",
    "sag",
    "swell",
    "voltage_fluctuation",
    "frequency_variation",
    "pulse_transient",
    "oscillatory_transient",
    "harmonics",
    "unbalance",
)
NOMINAL_V = 220.0
PEAK_V = NOMINAL_V * 2**0.5


@dataclass
class Case:
    volts: np.ndarray  # (phases, samples)
    rate_hz: float
    nominal_hz: float
    faults: frozenset[str]
    details: dict


def conditions(rng, seconds=1.0):
    """A rate, nominal frequency, number of phases and length. Most rates are a fleet's."""
    rate = rng.choice([2000, 2500, 3200, 4096, 4096, 4096, 5000, 6400, 10_000, 12_800])
    if rng.random() < 0.04:
        rate = rng.choice([25_600, 44_100, 100_000])
    nominal_hz = rng.choice([50.0, 60.0])
    if seconds is None:
        seconds = np.exp(rng.uniform(np.log(5 / nominal_hz), np.log(0.6)))
    return float(rate), float(nominal_hz), int(rng.choice([1, 3, 3])), int(np.ceil(rate * seconds))


def pick_faults(rng, count, phases):
    return frozenset(rng.choice(FAULTS[: 9 if phases == 3 else 8], count, replace=False).tolist())


def make(rng, faults, rate_hz, nominal_hz, phases, samples):
    t = np.arange(samples) / rate_hz
    length_s, cycle_s = samples / rate_hz, 1 / nominal_hz
    details = {}
    harsh = rng.random() < 0.3  # every nuisance at its worst at once

    def nuisance(most):
        return most * (1.0 if harsh else rng.random())

    def size(name, least, most):
        details[name] = least if rng.random() < 0.25 else rng.uniform(least, most)
        return details[name]

    def sign():
        return rng.choice([-1.0, 1.0])

    def some_phases():
        chosen = np.ones(phases, bool) if rng.random() < 0.5 else rng.random(phases) < 0.4
        chosen[rng.integers(phases)] = True
        return chosen[:, None]

    def place(duration_s, low=0.0, high=length_s):
        """A start time, one time in five against an edge."""
        if rng.random() < 0.2:
            return rng.choice([low, high - duration_s])
        return rng.uniform(low, max(high - duration_s, low))

    # Frequency and phase.
    hz = np.full(samples, nominal_hz * (1 + sign() * nuisance(0.01)))
    if "frequency_variation" in faults:
        shift, share = sign() * size("shift", 0.03, 0.1), min(size("share", 0.25, 1.4), 1.0)
        share = 1.0 if "interruption" in faults else share  # which could hide all of it
        start = place(share * length_s)
        away = np.maximum(start - t, t - start - share * length_s)
        glide = np.clip(1 - away / rng.choice([1e-6, 0.05, 0.2]), 0, 1)
        hz += (nominal_hz * (1 + shift) - hz) * glide
    theta = 2 * np.pi * (np.cumsum(hz) / rate_hz + rng.random())
    spacing = sign() * 2 * np.pi / 3 * np.arange(phases)[:, None]

    # Level: a base, load steps, then the events that each have a stretch of the window.
    negative = size("negative", 0.035, 0.07) if "unbalance" in faults else nuisance(0.01)
    negative *= phases == 3
    depth = size("depth", 0.03, 0.08) if "voltage_fluctuation" in faults else 0.0
    thd = size("thd", 0.1, 0.25) if "harmonics" in faults else nuisance(0.05)
    room = np.clip(0.075 - negative - depth - thd**2 / 2, 0, 0.05)
    level = np.full(samples, 1 + sign() * nuisance(room))
    for _ in range(rng.choice([0, 1, 1, 2])):
        step = min(nuisance(0.04), 2 * room) * (-1 if level[-1] > 1 else 1)
        level[rng.integers(samples) :] += step
    gain = np.tile(np.clip(level, 1 - room, 1 + room), (phases, 1))
    shifted = np.zeros((phases, samples))
    events = [name for name in ("interruption", "sag", "swell") if name in faults]
    for slot, name in enumerate(rng.permutation(events)):
        low, high = slot * length_s / len(events), (slot + 1) * length_s / len(events)
        if len(events) > 1:
            low, high = low + slot * cycle_s, high - (1 - slot) * cycle_s
        shortest = (2 if name == "interruption" else 1.5) * cycle_s
        duration = size(f"{name}_s", shortest, max(0.6 * (high - low), shortest))
        if len(faults) == 1 and rng.random() < 0.3:  # one that lasts, and could hide a second fault
            spared_s = cycle_s if name == "interruption" else 0
            duration = min(rng.uniform(0.6, 1.3) * length_s, length_s - spared_s)
        start = details[f"{name}_at"] = place(duration, low, high)
        away = np.maximum(start - t, t - start - duration)
        edge_s = details["edge_s"] = rng.choice([1e-6, 1e-6, 0.001, 0.004, 0.012])
        inside = np.clip(1 - away / edge_s, 0, 1)
        if name == "interruption":
            target = rng.choice([0, rng.uniform(0, 0.05), 0.05])
        else:
            target = 1 - size(name, 0.15, 0.8) if name == "sag" else 1 + size(name, 0.15, 0.6)
            inside = inside * some_phases()
            if rng.random() < 0.35:
                details["jump"] = np.radians(rng.uniform(-40, 40))
                shifted += details["jump"] * inside
            # The level is the worst phase's, at the worst of any modulation.
            target /= (1 + np.sign(1 - target) * (negative + depth)) * np.sqrt(1 + thd**2)
        gain += (target - gain) * inside
    if depth:
        slowest = max(2.0, 2 / length_s)
        flicker_hz = details["flicker_hz"] = rng.choice(
            [slowest, 25.0, *rng.uniform(slowest, 25, 6)]
        )
        gain *= 1 + depth * np.sin(2 * np.pi * flicker_hz * t + rng.uniform(0, 7))

    # The wave.
    own = theta + shifted - spacing
    wave = np.sin(own) + negative * np.sin(theta + shifted + spacing + rng.uniform(0, 7))
    orders = [
        h for h in (2, 3, 4, 5, 7, 9, 11, 13, 17, 19, 23, 25) if h * hz.max() < 0.47 * rate_hz
    ]
    orders = rng.choice(orders, rng.integers(1, 6), replace=False)
    weights = rng.uniform(0.2, 1, len(orders)) / orders ** rng.choice([0, 1])
    aligned = rng.random() < 0.3
    overtones = sum(
        weight * np.sin(h * own + (0 if aligned else rng.uniform(0, 7)))
        for h, weight in zip(orders, thd * weights / np.linalg.norm(weights), strict=True)
    )
    # Harmonics come from the inverter and follow its level, or from a load and do not.
    follow = "interruption" in faults or rng.random() < 0.8
    volts = PEAK_V * (gain * wave + (gain if follow else 1) * overtones)
    details |= {"orders": orders.tolist(), "follow": follow, "harsh": harsh}

    # Transients, kept out of interruptions and off each other.
    free = gain.max(axis=0) > 0.15
    if "pulse_transient" in faults:
        height, shape = sign() * size("pulse", 0.3, 1.2), rng.integers(3)
        width = details["width"] = max(int(rng.uniform(0.1e-3, 2e-3) * rate_hz), 1)
        u = (np.arange(width) + 0.5) / width
        form = (np.ones(width), np.sin(np.pi * u), np.exp(-3 * u))[shape]
        first = details["pulse_at"] = _free_start(rng, free, width)
        volts[:, first : first + width] += PEAK_V * height * some_phases() * form / form.max()
        free[max(first - int(0.06 * rate_hz), 0) : first + int(0.01 * rate_hz)] = False
    if "oscillatory_transient" in faults:
        ring_hz = size("ring_hz", 300, min(0.4 * rate_hz, 5000))
        first = details["ring_at"] = _free_start(rng, free, int(0.008 * rate_hz))
        age = t[first:] - t[first]
        ring = np.exp(-age / size("tau_s", 0.003, 0.02)) * np.sin(2 * np.pi * ring_hz * age)
        volts[:, first:] += PEAK_V * sign() * size("ring", 0.3, 1.0) * some_phases() * ring

    # The measuring chain: ripple that may alias, offset, noise, a 12-bit converter.
    ripple_hz = rng.uniform(900, 12_000)
    if abs(abs(ripple_hz - round(ripple_hz / rate_hz) * rate_hz) - hz[0]) < 2 / length_s:
        ripple_hz += 3 * nominal_hz  # on the fundamental it would be part of the supply
    ripple = np.sin(2 * np.pi * ripple_hz * t + rng.uniform(0, 7, (phases, 1)))
    volts += PEAK_V * nuisance(0.02) * ripple * np.minimum(gain, 1)
    volts += PEAK_V * nuisance(0.01) * rng.choice([-1, 1], (phases, 1))
    snr_db = 60 - nuisance(30)
    volts += NOMINAL_V * 10 ** (-snr_db / 20) * rng.standard_normal(volts.shape, np.float32)
    if harsh or rng.random() < 0.5:
        volts = np.round(volts / (PEAK_V / 1024)) * (PEAK_V / 1024)
    return Case(volts.astype(np.float32), rate_hz, nominal_hz, frozenset(faults), details)


def _free_start(rng, free, width):
    starts = np.flatnonzero(free[: len(free) - width + 1] & free[width - 1 :])
    if not len(starts):
        return int(rng.integers(len(free) - width + 1))
    return int(rng.choice(starts[[0, -1]] if rng.random() < 0.15 else starts))


def cases(seed, fault_count, count, seconds=1.0):
    """`seconds=None` gives recordings from five cycles to 0.6 s."""
    for number in range(count):
        rng = np.random.default_rng([seed, fault_count, number])
        rate_hz, nominal_hz, phases, samples = conditions(rng, seconds)
        yield make(rng, pick_faults(rng, fault_count, phases), rate_hz, nominal_hz, phases, samples)
