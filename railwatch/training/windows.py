"""How recordings are cut into windows, and dealt into folds for validation."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from railwatch.processors.diagnosis.learned_settings import find_carrier
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.trained_model import MAX_WINDOW_SAMPLES, MIN_WINDOW_SAMPLES
from railwatch.training.labelled import Example, LabelledSet

FOLDS = 3
NEVER_HELD_OUT = -1

_USUAL_WINDOW = 2048
_LONG_WINDOW = 32768


class Piece(NamedTuple):
    example: Example
    fold: int


def choose_window(data: LabelledSet) -> int:
    """A short recording is one event, and stays whole. A long one is a state, and is cut up."""
    lengths = sorted(example.samples.shape[1] for example in data.examples)
    short, rate = lengths[len(lengths) // 10], data.sample_rate_hz
    many = len(lengths) >= 8 * len(data.counts)
    if short <= _USUAL_WINDOW or (many and short <= min(max(2 * rate, 4096), _LONG_WINDOW)):
        return short
    if carrier := find_carrier(data.recordings, min(short, 4 * _LONG_WINDOW)):
        # A second shows slow modulation, such as a broken rotor bar's.
        wanted = max(min(rate, _LONG_WINDOW, 128 * carrier[1]), 10 * carrier[1])
        return round(min(wanted, max(short / 2, 10 * carrier[1]), short, MAX_WINDOW_SAMPLES))
    # About a sixth of a second holds several turns of a shaft.
    wanted = min(max(2 ** round(np.log2(rate / 6)), _USUAL_WINDOW), _LONG_WINDOW)
    return min(wanted, short // 2)


def check_window(data: LabelledSet, window: int) -> None:
    shortest = min(data.examples, key=lambda example: example.samples.shape[1])
    length = shortest.samples.shape[1]
    if length < MIN_WINDOW_SAMPLES:
        raise RailwatchError(
            f"{shortest.file} has {length} samples; training needs {MIN_WINDOW_SAMPLES}"
        )
    if not MIN_WINDOW_SAMPLES <= window <= MAX_WINDOW_SAMPLES:
        raise RailwatchError(
            f"--window-samples must be from {MIN_WINDOW_SAMPLES} to {MAX_WINDOW_SAMPLES}"
        )
    if 2 * length < window:
        raise RailwatchError(
            f"{shortest.file} has {length} samples, under half a window of {window}: "
            "remove it, or give a smaller --window-samples"
        )


def deal(examples: list[Example], window: int, rng: np.random.Generator) -> list[Piece]:
    """No recording is in two folds, unless it is the only one of its class: that is cut in time."""
    by_class = defaultdict(list)
    for example in examples:
        by_class[example.label].append(example)
    pieces: list[Piece] = []
    for first, alike in enumerate(by_class.values()):
        if len(alike) > 1:
            folds = (rng.permutation(len(alike)) + first) % FOLDS
            pieces += map(Piece, alike, folds.tolist())
        elif (count := min(FOLDS, alike[0].samples.shape[1] // window)) > 1:
            parts = np.array_split(alike[0].samples, count, axis=1)
            pieces += [Piece(alike[0]._replace(samples=part), i) for i, part in enumerate(parts)]
        else:
            pieces.append(Piece(alike[0], NEVER_HELD_OUT))
    return pieces
