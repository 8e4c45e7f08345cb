"""Readings for the tests, and short ways to assess them."""

from functools import cache

import numpy as np

from railwatch.connectors.profiles import load_assessors
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.profile import Profile
from railwatch.schemas.stream import NS_PER_S, ReadingBatch

START_NS = 1_799_971_200 * NS_PER_S  # a midnight
HOUR, DAY = 3600, 86_400

RUNNING = {
    **{"C11": 750, "C12": 200, "C13": 99, "C14": 30},
    **{"C21": 380, "C22": 200, "C23": 3, "C24": 1, "C25": 98, "C26": 50},
    **{"C31": 100, "C32": 100, "C33": 50},
    **{"C41": 2, "C42": 25, "C43": 120},
}
PARKED = RUNNING | dict.fromkeys(("C11", "C12", "C21", "C22", "C25", "C41", "C42"), 0)


@cache
def built_in():
    return load_assessors(HealthSettings())


def assessors_for(*components, **settings):
    """Assessors for a profile with one component for each list of indexes."""
    parts = [{"name": f"part{k}", "indexes": indexes} for k, indexes in enumerate(components)]
    profile = Profile.model_validate({"format": 1, "name": "test", "components": parts})
    return Assessors(HealthSettings(**settings), {None: profile})


def stretch(seconds, base=RUNNING, vehicle="A", drive="", **changes):
    """A reading (vehicle, drive, seconds from START_NS, values) at each of `seconds`."""
    return [(vehicle, drive, second, base | changes) for second in seconds]


def batch(readings, first_offset=0):
    codes = tuple(dict.fromkeys(code for *_, values in readings for code in values))
    values = [[values.get(code, np.nan) for code in codes] for *_, values in readings]
    return ReadingBatch(
        np.arange(len(readings)) + first_offset,
        [reading[0] for reading in readings],
        [reading[1] for reading in readings],
        np.array([START_NS + round(reading[2] * NS_PER_S) for reading in readings], np.int64),
        codes,
        np.array(values, float).reshape(len(readings), len(codes)),
    )


def run(readings, assessors=None):
    windows = ReadingWindows(assessors or built_in())
    results = windows.feed(batch(readings))
    results.extend(windows.finish())
    return results


def assess(readings, assessors=None):
    return run(readings, assessors).assessments


def levels(readings, assessors=None):
    return [assessment.level for assessment in assess(readings, assessors)]


def index(assessment, code):
    return next(each for each in assessment.indexes if each.code == code)


def second(assessment):
    return (assessment.time_ns - START_NS) / NS_PER_S
