"""Simulated wear, to measure forecasts against the truth."""

from typing import NamedTuple

import numpy as np

from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.stream import NS_PER_S, ReadingBatch
from tests.health.support import DAY, RUNNING, START_NS, built_in

CODES = tuple(RUNNING)
WEARING = ("C13", "C14", "C26", "C32", "C41", "C42", "C43")


class Outcome(NamedTuple):
    """Shares of vehicles: with any forecast; and, of those, whose first and last one were right."""

    forecast: float
    first_covers: float
    last_covers: float
    last_width: float  # of the interval, over the days that were left: the median


def simulate(vehicles, wear, persistence=0.0, per_day=6, days=45, seed=0):
    """`wear` is "none", "linear", or "onset" for a decline that begins part of the way through.

    Noise is 2 to 10% of each ramp, with a daily cycle, a day-to-day part of which `persistence`
    carries over, and one wild sample in a thousand.
    """
    rng, assessors = np.random.default_rng(seed), built_in()
    limits = np.array([index.limits for index in assessors.profile("").indexes])
    high = np.isfinite(limits[:, 3])
    fail = np.where(high, limits[:, 3], limits[:, 0])
    ramps = np.abs(fail - np.where(high, limits[:, 2], limits[:, 1]))
    day = (np.arange(days * per_day) + 0.5) / per_day
    base = np.array(list(RUNNING.values()), float)

    firsts, lasts, widths = [], [], []
    for _ in range(vehicles):
        daily = rng.normal(size=(days, len(CODES)))
        for k in range(1, days):
            daily[k] = persistence * daily[k - 1] + np.sqrt(1 - persistence**2) * daily[k]
        noise = rng.normal(size=(len(day), len(CODES))) + 0.5 * daily.repeat(per_day, axis=0)
        noise += np.sin(2 * np.pi * day)[:, None] + 100 * (rng.random(noise.shape) < 0.001)
        values = base + noise * ramps * rng.uniform(0.02, 0.1)
        column, limit_day = CODES.index(rng.choice(WEARING)), days + rng.uniform(5, 90)
        if wear != "none":
            onset = rng.uniform(5, days - 20) if wear == "onset" else 0
            worn = np.maximum(day - onset, 0) / (limit_day - onset)
            values[:, column] += worn * (fail - base)[column]

        times_ns = START_NS + (day * DAY).astype(np.int64) * NS_PER_S
        names = ["A"] * len(day), [""] * len(day)
        windows = ReadingWindows(assessors)
        results = windows.feed(ReadingBatch(np.arange(len(day)), *names, times_ns, CODES, values))
        forecasts = [
            np.array([trend.days_low, trend.days_high]) / (limit_day - day[k])
            for k, result in enumerate(results.assessments)
            for trend in result.trends
            if wear == "none" or trend.code == CODES[column]
        ]
        covers = [low <= 1 <= high for low, high in forecasts]
        firsts += covers[:1]
        lasts += covers[-1:]
        widths += [high - low for low, high in forecasts[-1:]]
    count = max(len(firsts), 1)
    shares = len(firsts) / vehicles, sum(firsts) / count, sum(lasts) / count
    return Outcome(*shares, np.median(widths or [0]))
