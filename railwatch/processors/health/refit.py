"""Fits a profile's entropy and grey weights to readings."""

from collections.abc import Callable

import numpy as np

from railwatch.processors.health.aggregation import normalise_all
from railwatch.processors.health.columns import counting_samples, latest_rows, source_numbers
from railwatch.processors.health.combination import Floats
from railwatch.processors.health.tables import profile_rules
from railwatch.processors.health.weights import entropy_weights, grey_weights
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.profile import Profile
from railwatch.schemas.stream import ReadingBatch

MIN_ROWS = 30  # with three rows of noise, a weight of 0.25 can come out anywhere up to 0.6


def refitted(profile: Profile, batch: ReadingBatch, note: Callable[[str], None]) -> Profile:
    """`profile` with new weights for each component that has enough complete rows in `batch`."""
    r = _normalised_rows(profile, batch)
    sizes = np.cumsum([len(part.indexes) for part in profile.components])
    parts, short = [], {}
    for part, block in zip(profile.components, np.split(r, sizes[:-1], axis=1), strict=True):
        complete = block[~np.isnan(block).any(axis=1)]
        if len(complete) < MIN_ROWS:
            short[part.name] = len(complete)
            parts.append(part)
            continue
        if not np.ptp(complete, axis=0).any():
            note(f"{part.name}: no index's health varies in these readings")
        fitted = zip(part.indexes, entropy_weights(complete), grey_weights(complete), strict=True)
        indexes = tuple(
            index.model_copy(
                update={"entropy_weight": round(float(e), 6), "grey_weight": round(float(g), 6)}
            )
            for index, e, g in fitted
        )
        parts.append(part.model_copy(update={"indexes": indexes}))
    counts = ", ".join(f"{name} has {count}" for name, count in short.items())
    need = f"a component's weights need {MIN_ROWS} rows with all of its indexes: {counts}"
    if len(short) == len(parts):
        raise RailwatchError(need)
    if short:
        note(f"Some weights are unchanged, since {need}")
    return profile.model_copy(update={"components": tuple(parts)})


def _normalised_rows(profile: Profile, batch: ReadingBatch) -> Floats:
    """Each row's r by index. A slower index's last sample stands in, up to its maximum age."""
    sources = source_numbers(batch)
    rules = profile_rules(profile, profile.readings)
    r = np.empty((len(sources), len(profile.indexes)), order="F")
    for column, index in enumerate(profile.indexes):
        samples = counting_samples(batch, index, sources)
        latest = latest_rows(samples)
        fresh = batch.times_ns - batch.times_ns[latest] <= rules["max_age_ns"][column]
        held = np.where(fresh & (sources[latest] == sources), samples[latest], np.nan)
        r[:, column] = normalise_all(held, rules[column : column + 1])
    return r
