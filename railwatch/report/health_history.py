"""Keeps enough of each drive's windows to draw them, in memory that doesn't grow with time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from railwatch.replay.assess_files import VehicleWindow
from railwatch.schemas.health import Assessment

MAX_POINTS = 300


@dataclass(frozen=True)
class History:
    """One drive. Each point is the worst window of its stretch of time, so no dip is lost."""

    times_ns: NDArray[np.int64]
    scores: NDArray[np.float64]  # NaN where unknown
    values: dict[str, NDArray[np.float64]]  # of the indexes that declined, NaN where missing


class Histories:
    def __init__(self) -> None:
        self.by_vehicle: dict[str, dict[str, History]] = {}  # then by drive

    def follow(self, windows: Iterable[VehicleWindow]) -> Iterator[VehicleWindow]:
        """Passes on windows that are in order of vehicle and time."""
        for vehicle, own in groupby(windows, key=lambda window: window.worst.vehicle):
            drives: dict[str, _Thinned] = defaultdict(_Thinned)
            for window in own:
                for assessment in window.drives:
                    drives[assessment.drive].add(assessment)
                yield window
            self.by_vehicle[vehicle] = {name: kept.history() for name, kept in drives.items()}


class _Thinned:
    """The worst of every `_stride` windows, a number that doubles whenever too many are kept."""

    def __init__(self) -> None:
        self._kept: list[Assessment] = []
        self._stride = 1
        self._count = 0

    def add(self, assessment: Assessment) -> None:
        kept = self._kept
        if self._count % self._stride == 0:
            if len(kept) == MAX_POINTS:
                kept[:] = [min(kept[at : at + 2], key=_score) for at in range(0, len(kept), 2)]
                self._stride *= 2
            kept.append(assessment)
        elif _score(assessment) < _score(kept[-1]):
            kept[-1] = assessment
        self._count += 1
        self._last = assessment

    def history(self) -> History:
        kept = self._kept + [self._last] * (self._last is not self._kept[-1])
        codes = {index.code for one in kept for index in one.indexes if index.r < 1}
        codes.update(trend.code for trend in self._last.trends)
        values = {code: np.full(len(kept), np.nan) for code in codes}
        for at, one in enumerate(kept if codes else ()):
            for index in one.indexes:
                if index.code in codes:
                    values[index.code][at] = index.value
        times_ns = np.array([one.time_ns for one in kept])
        return History(times_ns, np.array([one.score for one in kept], float), values)


def _score(assessment: Assessment) -> float:
    return np.inf if assessment.score is None else assessment.score
