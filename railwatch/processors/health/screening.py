"""Takes vehicles that are unlike their fleet out of a period that nobody has vouched for.

Limits fitted to a fleet with one hot axle box in it would call that temperature healthy.
"""

import numpy as np

from railwatch.schemas.stream import ReadingBatch

MIN_VEHICLES = 3
MIN_SAMPLES = 20
RANGE_QUANTILES = (0.025, 0.975)
FENCE = 9  # in median absolute deviations between vehicles; about 6 sigma


def without_unusual(batch: ReadingBatch) -> tuple[ReadingBatch, dict[str, str]]:
    """The rest of a batch in order of vehicle, and each vehicle left out with its odd index.

    A vehicle is unusual if an index's range reaches beyond the median vehicle's by more than that
    range's width, and by far more than vehicles differ. Half of a fleet can't be unusual.
    """
    vehicles = np.array(batch.vehicles, object)
    firsts = np.flatnonzero(np.r_[True, vehicles[1:] != vehicles[:-1]])
    names = vehicles[firsts]
    unusual: dict[str, str] = {}
    for code, column in zip(batch.codes, batch.values.T, strict=True):
        samples = [own[~np.isnan(own)] for own in np.split(column, firsts[1:])]
        known = [number for number, own in enumerate(samples) if len(own) >= MIN_SAMPLES]
        if len(known) < MIN_VEHICLES:
            continue
        outward = np.array([np.quantile(samples[n], RANGE_QUANTILES) for n in known]) * (-1, 1)
        excess = outward - np.median(outward, axis=0)
        fence = np.maximum(np.median(outward.sum(axis=1)), FENCE * np.median(abs(excess), axis=0))
        for name in names[known][(excess > fence).any(axis=1)].tolist():
            unusual.setdefault(name, code)
    if 2 * len(unusual) >= len(names):
        return batch, {}
    rows = np.flatnonzero([name not in unusual for name in batch.vehicles])
    rest = ReadingBatch(
        batch.offsets[rows],
        vehicles[rows].tolist(),
        [batch.drives[row] for row in rows.tolist()],
        batch.times_ns[rows],
        batch.codes,
        batch.values[rows],
    )
    return rest, unusual
