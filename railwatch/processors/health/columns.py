"""Whole columns of a table whose rows are in order of vehicle, drive and time."""

import numpy as np

from railwatch.processors.health.combination import Floats
from railwatch.schemas.profile import Index
from railwatch.schemas.stream import ReadingBatch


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
    return np.where(np.isfinite(values), values, np.nan)
