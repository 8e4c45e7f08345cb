"""Whole columns of a table whose rows are in order of vehicle, drive and time."""

from typing import NamedTuple

import numpy as np

from railwatch.processors.health.combination import Floats
from railwatch.processors.health.patterns import distances
from railwatch.schemas.profile import MAX_LIMIT, Index
from railwatch.schemas.stream import ReadingBatch


class Series(NamedTuple):
    """The rows of one column that have a value."""

    values: Floats
    sources: np.ndarray
    windows: np.ndarray
    times_ns: np.ndarray

    def window_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.windows, prepend=-1)))

    def changes(self, column: np.ndarray) -> np.ndarray:
        """From each row to the next of the same source."""
        return np.diff(column)[np.diff(self.sources) == 0]


class Timeline:
    """Numbers each row's source and window; `by_time` lists the windows in order of time."""

    def __init__(self, batch: ReadingBatch, window_ns: int) -> None:
        self.times_ns, self.sources = batch.times_ns, source_numbers(batch)
        moved_on = (np.diff(self.sources) != 0) | (np.diff(self.times_ns // window_ns) != 0)
        self.windows = np.cumsum(np.r_[False, moved_on])
        self.by_time = np.argsort(self.times_ns[np.r_[True, moved_on]], kind="stable")

    def series(self, column: Floats) -> Series:
        has = ~np.isnan(column)
        return Series(column[has], self.sources[has], self.windows[has], self.times_ns[has])

    def extremes(self, series: Series, sustained: bool) -> Floats:
        """Each window's lowest value, negated, and its highest, in order of time."""
        outward = np.stack([-series.values, series.values])
        ends = np.r_[np.diff(series.windows) != 0, True]
        if sustained:
            samples = outward.copy()
            for lag in (1, 2):
                whole = series.sources[lag:] == series.sources[:-lag]
                np.minimum(outward[:, lag:], samples[:, :-lag], out=outward[:, lag:], where=whole)
            # A source's first two samples count only where the window has no more.
            outward[:, ~(np.r_[False, False, whole] | ends)] = -np.inf
        extremes = np.full((2, len(self.by_time)), np.nan)
        firsts = np.flatnonzero(np.r_[True, ends[:-1]])
        extremes[:, series.windows[firsts]] = np.maximum.reduceat(outward, firsts, axis=1)
        return extremes[:, self.by_time]


def source_numbers(batch: ReadingBatch) -> np.ndarray:
    """For each row, a number that rises by one with each new vehicle or drive."""
    vehicles, drives = np.array(batch.vehicles, object), np.array(batch.drives, object)
    return np.cumsum(np.r_[True, (vehicles[1:] != vehicles[:-1]) | (drives[1:] != drives[:-1])])


def latest_rows(column: Floats) -> np.ndarray:
    """For each row, the last one so far that has a value, or else row 0."""
    return np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))


def counting_samples(batch: ReadingBatch, index: Index, sources: np.ndarray) -> Floats:
    """The column of `index`, NaN where it has no sample or its condition is unmet."""
    samples = _column(batch, index.code)
    if pattern := index.pattern:
        samples = distances(
            np.stack([_column(batch, c) for c in pattern.readings], axis=1), pattern
        )
    if when := index.when:
        gate = _column(batch, when.reading)
        latest = latest_rows(gate)
        gate = np.where(sources[latest] == sources, gate[latest], np.nan)
        samples[(gate < when.bounds[0]) | (gate > when.bounds[1])] = np.nan
    return samples


def _column(batch: ReadingBatch, code: str) -> Floats:
    if code not in batch.codes:
        return np.full(len(batch.values), np.nan)
    values = batch.values[:, batch.codes.index(code)]
    # Some loggers write the largest float for a failed reading.
    return np.where(np.abs(values) < MAX_LIMIT, values, np.nan)
