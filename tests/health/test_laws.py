"""What must hold for any readings, on the built-in profile and on random ones."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.health.support import DAY, assess, assessors_for, built_in, levels, stretch

pytestmark = pytest.mark.parametrize("profile", [None, *range(5)])
seeds = given(seed=st.integers(0, 2**32))
quick = settings(max_examples=20)


@cache
def assessors_of(profile):
    if profile is None:
        return built_in()
    rng = np.random.default_rng(profile)

    def random_index(code):
        a, b, c, d = np.sort(rng.normal(0, 100, 4)).tolist()
        sides = [{"fail_low": a, "ideal_low": b}, {"ideal_high": c, "fail_high": d}]
        index = {"code": code, "weight": rng.lognormal()}
        index |= [*sides, sides[0] | sides[1]][rng.integers(3)]
        if rng.random() < 0.4 or code == "0.0":
            index["when"] = {"reading": "C22", "at_least": 10}
        if rng.random() < 0.2:
            index["aggregate"] = "minimum"
        return index

    sizes = rng.integers(1, 8, rng.integers(1, 5))
    return assessors_for(
        *([random_index(f"{p}.{k}") for k in range(n)] for p, n in enumerate(sizes))
    )


class Vehicle:
    """Turns values of r into readings. C22, which all conditions refer to, is held fixed."""

    def __init__(self, profile, seed):
        self.assessors, self.rng = assessors_of(profile), np.random.default_rng(seed)
        self.indexes = [i for i in self.assessors.profile("A").indexes if i.code != "C22"]
        self.ramps = [
            (i.ideal_low, i.fail_low)
            if i.fail_high is None or (i.fail_low is not None and self.rng.random() < 0.5)
            else (i.ideal_high, i.fail_high)
            for i in self.indexes
        ]

    def r(self, rows, least=0.0):
        return 1 - (1 - least) * self.rng.random((rows, len(self.indexes))) ** 4

    def readings(self, r, start_s=0, current=200):
        ideal, fail = np.array(self.ramps).T
        codes = [index.code for index in self.indexes]
        return [
            ("A", "", start_s + 10 * k, dict(zip(codes, row, strict=True)) | {"C22": current})
            for k, row in enumerate(fail + r * (ideal - fail))
        ]

    def parked(self, start_s, r=1.0):
        """Conditional indexes read anything at all."""
        conditional = [index.when is not None for index in self.indexes]
        r = np.where(conditional, self.rng.uniform(-3, 3, len(conditional)), r * np.ones((12, 1)))
        return self.readings(r, start_s, current=0)

    def scores(self, r):
        results = assess(self.readings(r), self.assessors)
        return np.array([result.score for result in results], float)


@quick
@seeds
def test_a_worse_reading_never_gives_a_better_score(profile, seed):
    vehicle = Vehicle(profile, seed)
    r = vehicle.r(30, least=vehicle.rng.random())
    r[1:][vehicle.rng.random(r[1:].shape) < vehicle.rng.random()] = np.nan
    worse = r - 0.5 * vehicle.rng.random(r.shape) * (vehicle.rng.random(r.shape) < 0.3)
    assert (vehicle.scores(worse) <= vehicle.scores(r) + 1e-9).all()


@quick
@seeds
def test_one_failed_index_gives_worse_and_is_blamed_first(profile, seed):
    vehicle = Vehicle(profile, seed)
    r, failed = vehicle.r(6, least=0.001), vehicle.rng.integers(len(vehicle.indexes))
    r[:, vehicle.rng.random(r.shape[1]) < 0.2] = np.nan
    r[:, failed] = 0
    [result] = assess(vehicle.readings(r), vehicle.assessors)
    assert (result.level, result.contributors[0]) == ("worse", vehicle.indexes[failed].code)


@quick
@seeds
def test_missing_data_never_gives_better(profile, seed):
    vehicle = Vehicle(profile, seed)
    r = vehicle.r(6, least=0.9)
    r[:, vehicle.rng.integers(r.shape[1], size=2)] = np.nan
    [result] = assess(vehicle.readings(r), vehicle.assessors)
    assert result.incomplete
    assert result.level in ("good", "unknown")


@quick
@seeds
def test_a_healthy_parked_vehicle_is_at_least_good(profile, seed):
    vehicle = Vehicle(profile, seed)
    ran = vehicle.readings(vehicle.r(vehicle.rng.integers(10), least=0.9))
    readings = ran + vehicle.parked(100) + vehicle.parked(30 * DAY)
    assert set(levels(readings, vehicle.assessors)) <= {"better", "good"}


@quick
@seeds
def test_a_vehicle_that_failed_and_parked_stays_worse(profile, seed):
    vehicle = Vehicle(profile, seed)
    r = vehicle.r(vehicle.rng.integers(6, 20), least=0.9)
    r[:, vehicle.rng.choice([k for k, index in enumerate(vehicle.indexes) if index.when])] = 0
    readings = vehicle.readings(r) + vehicle.parked(10 * len(r)) + vehicle.parked(100 * DAY)
    assert set(levels(readings, vehicle.assessors)) == {"worse"}


@quick
@seeds
def test_one_glitch_changes_no_level(profile, seed):
    vehicle = Vehicle(profile, seed)
    steady = vehicle.r(1, least=vehicle.rng.choice([-0.5, 0.6])).repeat(18, axis=0)
    readings = vehicle.readings(steady) + vehicle.parked(180, steady[0])
    expected = levels(readings, vehicle.assessors)
    codes = [index.code for index in vehicle.indexes if index.aggregate == "sustained"]
    for _ in range(10):
        glitched, row = list(readings), vehicle.rng.integers(len(readings))
        code = vehicle.rng.choice([*codes, *["C22"] * (profile is None)])
        glitch = {code: vehicle.rng.choice([-1e6, 0, 1, 200, 1e6])}
        glitched[row] = stretch([readings[row][2]], readings[row][3] | glitch)[0]
        assert levels(glitched, vehicle.assessors) == expected
