"""Features of a carrier's typical cycle, envelope and transients."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.diagnosis.learned_cycles import BLOCKS_PER_CYCLE, Cycles, Floats
from railwatch.processors.diagnosis.network import affine

Array = NDArray[np.floating]

_HARMONICS = 13


def carrier_features(cycles: Cycles, levels: Array, floor: float) -> Iterator[tuple[str, Array]]:
    """`cycles` is of signals scaled to an rms of 1, and `levels` is the log of their true rms."""
    yield "cycle", _cycle(cycles.typical, floor)
    envelope = np.abs(cycles.envelope)
    ranked = _quantiles(envelope, [0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
    yield "level", np.log(ranked + 0.05) + levels[:, None]
    yield "envelope", _envelope(envelope, ranked, floor)
    # Transients are sized against the carrier where it is strong, not against a sagged mean.
    top = ranked[:, -3:-2] + 0.05
    for energies in (cycles.slow, cycles.fast):
        yield "transients", _bursts(np.sqrt(energies) / top, floor)
    drift = np.abs(cycles.phase[:, BLOCKS_PER_CYCLE:] - cycles.phase[:, :-BLOCKS_PER_CYCLE])
    for wander in (np.abs(cycles.phase), drift):
        yield "frequency", np.log(_quantiles(wander, [0.5, 0.8, 1]) + floor)


def fundamentals(cycles: Cycles) -> NDArray[np.complex128]:
    """The phasor of each signal's fundamental, with its mean size."""
    cosines, sines = _harmonics(cycles.typical)
    size = cycles.envelope.mean(axis=1)
    return cosines[:, 0] * size - 1j * (sines[:, 0] * size)


@lru_cache(maxsize=8)
def _tones(points: int) -> NDArray[np.float64]:
    turns = 2 * np.pi * np.outer(np.arange(points) / points, np.arange(1, _HARMONICS + 1))
    return np.hstack([np.cos(turns), np.sin(turns)]) * np.sqrt(2)


def _harmonics(typical: Floats) -> tuple[Array, Array]:
    points = typical.shape[1]
    parts = affine(typical.astype(float), _tones(points), np.zeros(2 * _HARMONICS)) / points
    return parts[:, :_HARMONICS], parts[:, _HARMONICS:]


def _quantiles(values: Array, shares: list[float]) -> Array:
    places = np.rint(np.array(shares) * (values.shape[1] - 1)).astype(int)
    return np.sort(values).take(places, axis=1)


def _signed_log(values: Array, floor: float) -> Array:
    return np.arcsinh(values / floor)


def _cycle(typical: Floats, floor: float) -> Array:
    points = typical.shape[1]
    cosines, sines = _harmonics(typical)
    powers = cosines**2 + sines**2
    totals = [powers[:, 1::2].sum(axis=1), powers[:, 2::2].sum(axis=1), 1 - powers.sum(axis=1)]
    sizes = np.sqrt(np.abs(np.column_stack([powers, *totals, 1 - powers[:, 0]])))
    # Each harmonic's angle from the fundamental's is the same wherever the window starts.
    angles = np.arctan2(sines[:, :5], cosines[:, :5])
    angles = angles[:, 1:] - np.arange(2, 6) * angles[:, :1]
    tones = _tones(points).astype("f")
    fundamental = cosines[:, :1].astype("f") * tones[:, 0]
    fundamental += sines[:, :1].astype("f") * tones[:, _HARMONICS]
    distortion = typical - fundamental
    # Notches point towards zero and spikes away from it, in either half cycle.
    outward = distortion * np.clip(4 * fundamental, -1, 1)
    square = sizes[:, -1] ** 2 + floor**2
    steps = np.abs(distortion - np.roll(distortion, max(1, points // 50), axis=1))
    mirrored = np.abs(typical + np.roll(typical, points // 2, axis=1))
    return np.column_stack(
        [
            np.log(sizes[:, 1:] + floor),
            sizes[:, 1:5] * np.cos(angles),
            sizes[:, 1:5] * np.sin(angles),
            _signed_log(_quantiles(distortion, [0, 0.05, 0.95, 1]), 5 * floor),
            _signed_log(_quantiles(outward, [0, 0.05, 0.95, 1]), 5 * floor),
            np.log(_quantiles(steps, [0.5, 0.9, 1]) + 2 * floor),
            np.log(_quantiles(mirrored, [0.5, 0.9, 1]) + 2 * floor),
            np.arcsinh((distortion * distortion * distortion).mean(axis=1) / square**1.5),
            np.arcsinh((distortion * distortion * outward).mean(axis=1) / square**1.5),
            np.log(((distortion * distortion) ** 2).mean(axis=1) / square**2 + 1),
        ]
    )


def _envelope(envelope: Floats, ranked: Array, floor: float) -> Array:
    blocks = envelope.shape[1]
    low, middle, high = ranked[:, :1], ranked[:, 4:5], ranked[:, -1:] + 1e-6
    # An event usually lies inside its window, so the ends show the level without it.
    first, last = envelope[:, 1:2], envelope[:, -2:-1]
    ends = np.hstack([np.minimum(first, last), np.maximum(first, last), middle])
    span = high - low + floor * high
    columns = [
        ranked / high,
        (ranked[:, 1:-1] - low) / span,
        (ends - low) / span,
        np.log((high - ends) / high + 2 * floor),
        np.log((ends - low) / high + 2 * floor),
        np.log(np.hstack([span, ranked[:, 5:6] - ranked[:, 3:4] + floor * high]) / high),
        np.log(np.hstack([low, ranked[:, 1:3]]) / high + 0.03),
    ]
    # Modulation changes the envelope all the time, and a sag or swell only twice.
    for cycles in (0.5, 1, 2, 4, 8):
        lag = min(int(cycles * BLOCKS_PER_CYCLE), blocks // 2)
        changes = _quantiles(np.abs(envelope[:, lag:] - envelope[:, :-lag]), [0.3, 0.6, 1])
        columns += [np.log(changes / high + floor / 2), changes / span]
    return np.hstack(columns)


def _bursts(sizes: Array, floor: float) -> Array:
    """The largest blocks, in order: a step or spike fills one or two, a ring many."""
    blocks = sizes.shape[1]
    ranks = [min(rank, blocks // 2) for rank in (0, 1, 2, 3, 5, 8, 16)]
    ranks += [blocks // 2, blocks * 3 // 4]
    ranked = np.sort(sizes).take(blocks - 1 - np.array(ranks), axis=1)
    above = np.maximum(ranked[:, :-2] - ranked[:, -2:-1], 0)
    logs = np.log(ranked + floor)
    return np.hstack([logs, np.log(above + 2 * floor), logs[:, :-2] - logs[:, -2:-1]])
