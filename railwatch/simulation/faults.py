"""Which vehicle gets which fault, and when: the ground truth of a simulated fleet."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from railwatch.schemas.episodes import LOST_OUTPUT
from railwatch.schemas.stream import NS_PER_S

Pattern = Literal["lasting", "recurring", "isolated", "wear"]

UNIT = "aux1"

# In the order they are dealt out: the fault, its pattern, and whether it clears by itself.
_WAVEFORM_FAULTS: tuple[tuple[str, Pattern, bool], ...] = (
    ("voltage_fluctuation", "lasting", False),
    ("pulse_transient", "recurring", False),
    ("sag", "isolated", False),
    ("frequency_variation", "lasting", True),
    (LOST_OUTPUT, "lasting", False),
    ("harmonics", "lasting", False),
    ("sag", "lasting", True),
    ("oscillatory_transient", "recurring", False),
    ("unbalance", "lasting", False),
    ("interruption", "recurring", True),
    ("swell", "lasting", False),
    ("pulse_transient", "isolated", False),
    ("sag", "recurring", False),
)
# The index, its pattern, and the level that it brings its component to.
_HEALTH_FAULTS: tuple[tuple[str, Pattern, str], ...] = (
    ("C41", "lasting", "worse"),
    ("C26", "lasting", "bad"),
    ("C13", "wear", "ordinary"),
    ("C32", "lasting", "bad"),
    ("C43", "isolated", "better"),
    ("C14", "lasting", "worse"),
    ("C43", "lasting", "bad"),
    ("C42", "wear", "ordinary"),
)
_COMPONENTS = {"C1": "supercapacitor", "C2": "inverter", "C3": "breaker", "C4": "motor"}
_LATEST_ONSET_S = 4 * 3600  # while every vehicle is still in service


class Planted(msgspec.Struct, frozen=True, omit_defaults=True):
    """One fault. `kind`, `unit` and `fault` are those that its episode would have."""

    vehicle: str
    unit: str
    kind: Literal["waveform", "health"]
    fault: str
    pattern: Pattern
    start_ns: int
    end_ns: int | None  # None if it never clears
    raises_episode: bool  # within the run, under the default settings
    every_s: float | None = None  # between the events of a recurring fault
    index: str | None = None
    level: str | None = None
    growth_s: float | None = None  # how long a health fault takes to reach its level


def waveform_faults(
    rng: np.random.Generator, vehicles: Sequence[str], start_ns: int, duration_s: float
) -> Iterator[Planted]:
    for vehicle, (fault, pattern, clears) in zip(vehicles, itertools.cycle(_WAVEFORM_FAULTS)):
        onset_s = _onset_s(rng, duration_s)
        length_s = None
        if pattern == "isolated":
            length_s = 1.0
        elif clears:
            length_s = max(40.0, onset_s / 2)
        every_s = None
        if pattern == "recurring":
            every_s = float(np.clip(duration_s / 40, 3, 15) * rng.uniform(1, 1.3))
        shown_s = min(duration_s - onset_s, length_s or duration_s)
        onset_ns = start_ns + round(onset_s * NS_PER_S)
        yield Planted(
            vehicle,
            UNIT,
            "waveform",
            fault,
            pattern,
            onset_ns,
            onset_ns + round(length_s * NS_PER_S) if length_s else None,
            raises_episode=shown_s >= (4 * every_s + 1 if every_s else 7),
            every_s=every_s,
        )


def health_faults(
    rng: np.random.Generator,
    vehicles: Sequence[str],
    drives: Sequence[str],
    start_ns: int,
    duration_s: float,
    reading_period_s: float,
) -> Iterator[Planted]:
    # `bad` takes two windows to become an episode, which a short run doesn't have.
    is_short = duration_s < 180 + 10 * reading_period_s
    for vehicle, (index, pattern, level) in zip(vehicles, itertools.cycle(_HEALTH_FAULTS)):
        from_the_start = pattern == "wear" or (is_short and pattern == "lasting")
        onset_ns = start_ns + (0 if from_the_start else round(_onset_s(rng, duration_s) * NS_PER_S))
        yield Planted(
            vehicle,
            drives[int(rng.integers(len(drives)))],
            "health",
            _COMPONENTS[index[:2]],
            pattern,
            onset_ns,
            onset_ns + round(reading_period_s * NS_PER_S) if pattern == "isolated" else None,
            raises_episode=pattern == "lasting",
            index=index,
            level="worse" if is_short and level == "bad" else level,
        )


def _onset_s(rng: np.random.Generator, duration_s: float) -> float:
    return round(rng.uniform(0.35, 1) * min(0.35 * duration_s, _LATEST_ONSET_S), 3)
