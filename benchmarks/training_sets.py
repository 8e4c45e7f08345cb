"""Simulated labelled sets, on which the defaults of `railwatch train` were chosen.

    python benchmarks/training_sets.py OUT

writes OUT/<set>/{train,test}/<class>/*.wav, for benchmarks/training.py. Every recording has its
own load, speed, phase and noise, and the test recordings range wider than the three to train on.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

PHASES = np.arange(3)[:, None] * 2 * np.pi / 3


def winding(label, spread, rng):
    """Three motor currents. A shorted turn adds a negative sequence that points to its phase."""
    time = np.arange(5000) / 1000
    angle = 2 * np.pi * rng.normal(60, 0.03) * time + rng.uniform(0, 7)
    negative = complex(*rng.normal(0, 0.006 * spread, 2)) + 0.02
    if label != "healthy":
        negative += 0.03 * int(label[1]) * np.exp(1j * (0.6 + 2 * PHASES["ABC".index(label[0]), 0]))
    currents = np.cos(angle - PHASES) + (negative * np.exp(1j * (angle + PHASES))).real
    for order in (3, 5, 7):
        currents += rng.uniform(0.005, 0.04) * np.cos(order * (angle - PHASES) + rng.normal(0, 0.5))
    currents += rng.normal(0, rng.uniform(0.005, 0.03), currents.shape)
    return 1000, 3 * np.exp(rng.normal(0, 0.12 * spread)) * currents + rng.normal(0, 0.03, (3, 1))


def drive(label, spread, rng):
    """Three currents of a variable-speed drive, with faults in the level, spectrum or any phase."""
    time = np.arange(30000) / 10000
    hertz = 45 * np.exp(rng.uniform(-0.12, 0.12) * spread)
    angle = 2 * np.pi * hertz * time + rng.uniform(0, 7)
    currents = np.cos(angle - PHASES) + rng.uniform(0.01, 0.04) * np.cos(5 * (angle - PHASES))
    currents += 0.03 * np.sin(2 * np.pi * 2000 * time) * np.cos(2 * (angle - PHASES))
    phase = rng.integers(3)
    if label == "rotor_bar":
        currents *= 1 + rng.uniform(0.015, 0.03) * np.cos(angle * rng.uniform(0.04, 0.08))
    elif label == "eccentricity":
        currents *= 1 + rng.uniform(0.015, 0.03) * np.cos(angle * 0.485)
    elif label in ("upper_switch", "lower_switch"):
        lost = (np.maximum if label == "upper_switch" else np.minimum)(currents[phase], 0)
        currents += lost / 2
        currents[phase] -= 1.5 * lost
    elif label == "sensor_gain":
        currents[phase] *= rng.uniform(0.9, 0.95)
    currents += rng.normal(0, rng.uniform(0.005, 0.02), currents.shape)
    load = np.exp(rng.uniform(-0.1, 0.1) * spread) * (1.6 if label == "overload" else 1)
    return 10000, 40 * load * currents


def axle_box(label, spread, rng):
    """Two accelerometers. Impacts ring the same resonances, so it is their rate that tells."""
    time = np.arange(36000) / 12000
    turns = 29 * np.exp(rng.uniform(-0.025, 0.025) * spread) * time + rng.random()
    force = rng.normal(0, 0.06, (2, len(time)))
    if label != "healthy":
        place, size = label.split("_")
        order, depth = {"outer": (3.58, 0), "inner": (5.42, 0.7), "ball": (4.71, 0.5)}[place]
        hits = np.flatnonzero(np.diff(np.floor(order * turns)))
        weights = 1 + depth * np.cos(2 * np.pi * turns[hits] * (0.4 if place == "ball" else 1))
        weights *= rng.lognormal(0, 0.3, len(hits)) * (0.6 if size == "small" else 1.8)
        force[:, np.clip(hits + rng.integers(-2, 3, len(hits)), 0, len(time) - 1)] += weights
    shaken = np.zeros_like(force)
    for hertz in (900, 2700, 3600):
        mode = signal.iirpeak(hertz * rng.normal(1, 0.015 * spread), 12, fs=12000)
        shaken += signal.lfilter(*mode, force) * rng.lognormal(0, 0.15 * spread, (2, 1))
    for order in (1, 2, 19, 38):
        shaken += rng.uniform(0.002, 0.012) * np.sin(2 * np.pi * order * turns)
    shaken += rng.normal(0, 0.005, shaken.shape)
    return 12000, shaken * np.exp(rng.normal(0, 0.1 * spread))


def door(label, spread, rng):
    """A door motor's current over one stroke. A fault shows by where in the stroke it comes."""
    time = np.linspace(0, 1, 600) * rng.normal(1, 0.02 * spread)
    current = 2 * np.exp(-time / 0.04) + np.clip((0.92 - time) * 40, 0, 1)
    if label != "healthy":
        place = {"early_drag": 0.25, "middle_drag": 0.5, "late_drag": 0.75}[label]
        place += rng.normal(0, 0.02)
        current += rng.uniform(0.2, 0.5) * np.exp(-(((time - place) / 0.05) ** 2))
    current += rng.normal(0, rng.uniform(0.01, 0.04), len(time))
    return 200, 4 * np.exp(rng.normal(0, 0.05 * spread)) * current[None]


SETS = {
    winding: ["healthy", *(f"{phase}{size}" for phase in "ABC" for size in (1, 2, 3))],
    drive: [
        *("healthy", "overload", "rotor_bar", "eccentricity"),
        *("upper_switch", "lower_switch", "sensor_gain"),
    ],
    axle_box: [
        "healthy",
        *(f"{place}_{size}" for place in ("outer", "inner", "ball") for size in ("small", "large")),
    ],
    door: ["healthy", "early_drag", "middle_drag", "late_drag"],
}

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for make, labels in SETS.items():
        for part, count, spread in (("train", 3, 1.0), ("test", 12, 1.5)):
            for label in labels:
                folder = Path(sys.argv[1], make.__name__, part, label)
                folder.mkdir(parents=True, exist_ok=True)
                for number in range(count):
                    rate, samples = make(label, spread, rng)
                    wavfile.write(folder / f"{number}.wav", rate, samples.T.astype(np.float32))
