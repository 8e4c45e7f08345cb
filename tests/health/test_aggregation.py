import numpy as np
import pytest

from railwatch.processors.health.worst import worst_drives
from tests.health.support import (
    DAY,
    HOUR,
    PARKED,
    RUNNING,
    assess,
    assessors_for,
    index,
    levels,
    stretch,
)


def one_window(code, samples):
    readings = [r for k, x in enumerate(samples) for r in stretch([k / 10], **{code: x})]
    [result] = assess(readings)
    return index(result, code)


def test_a_sustained_excursion_is_not_averaged_away():
    assert one_window("C43", [120] * 300 + [230] * 30 + [120] * 270).r == 0
    assert one_window("C11", ([450] * 10 + [1050] * 10) * 30).r == 0


@pytest.mark.parametrize("position", [0, 1, 300, 599])
def test_one_wild_sample_is_only_counted(position):
    result = one_window("C43", [120] * position + [999] + [120] * (599 - position))
    assert (result.r, result.value, result.excursions) == (1, 120, 1)


def test_one_bad_depot_measurement_counts():
    assert one_window("C13", [99, 70, 99]).r == 0


def test_runs_span_window_edges():
    def slow(*samples):
        return levels([r for k, x in enumerate(samples) for r in stretch([60 * k], C43=x)])

    assert slow(120, 999, 120) == ["better"] * 3
    assert slow(120, 230, 230, 230) == ["better"] * 3 + ["worse"]
    assert slow(230, 120) == ["worse", "better"]  # the best so far


def test_a_value_lasts_for_its_own_maximum_age():
    readings = stretch(range(3), C43=182, C13=89)
    for second in (540, 720, 179 * DAY, 181 * DAY):
        readings += stretch([second], C43=np.nan, C13=np.nan)
    missing = [result.missing for result in assess(readings)]
    assert missing == [(), (), ("C43",), ("C43",), ("C13", "C43")]
    assert levels(readings) == ["ordinary", "ordinary", "good", "good", "good"]


def test_a_recovery_carries_forward_but_a_last_glitch_does_not():
    failing, silent = stretch(range(10), C43=230), stretch([60], C43=np.nan)
    assert levels(failing + stretch(range(10, 13)) + silent) == ["worse", "better"]
    assert levels(failing + stretch([10]) + silent) == ["worse", "worse"]


def test_a_failed_bearing_stays_failed_while_parked_until_it_runs_well():
    readings = stretch(range(110), C41=9) + stretch(range(110, 118), C41=1)  # slowing down
    readings += stretch(range(118, 300), PARKED) + stretch([9 * HOUR], PARKED)
    readings += stretch([10 * HOUR], {"C13": 99}) + stretch([11 * HOUR], C41=np.nan)
    results = assess(readings + stretch(range(DAY, DAY + 120)))
    assert [result.level for result in results] == ["worse"] * 8 + ["better"] * 2
    assert [result.running for result in results[:4]] == [True, True, False, False]
    assert {result.contributors for result in results[:8]} == {("C41",)}


def test_a_sensor_that_dies_while_running_goes_missing():
    results = assess(stretch(range(3)) + stretch(range(60, 900, 10), C41=np.nan))
    assert (results[5].missing, results[-1].missing) == ((), ("C41",))


def test_an_index_counts_where_its_condition_is_not_supplied():
    assert levels(stretch([0], C22=np.nan, C41=9)) == ["worse"]
    gone_stale = stretch([0], PARKED) + stretch(range(HOUR, HOUR + 3), C22=np.nan, C41=9)
    assert levels(gone_stale) == ["good", "worse"]


def test_one_message_or_one_for_each_index_gives_the_same_result():
    whole = stretch(range(70), C41=5) + stretch(range(70, 130), PARKED)
    split = [(v, d, s, {code: x}) for v, d, s, values in whole for code, x in values.items()]
    assert assess(split) == assess(whole)


def test_a_vehicle_is_as_healthy_as_its_worst_drive():
    def worst(**drives):
        readings = [r for drive, base in drives.items() for r in stretch([0], base, drive=drive)]
        [result] = worst_drives(assess(readings))
        return result.drive, result.level

    assert worst(a=RUNNING, b=RUNNING | {"C43": 230}, c=RUNNING) == ("b", "worse")
    assert worst(a=RUNNING | {"C13": 89}, b={"C13": 99}) == ("b", "unknown")
    assert worst(a={"C13": 99}, b=RUNNING | {"C43": 182}) == ("b", "ordinary")


def test_a_pattern_measures_each_instant_against_the_nearest_state():
    states = [{"share": 0.5, "centre": (x, x), "spread": (1, 1)} for x in (0, 100)]
    pattern = {"readings": ("x", "y"), "states": states}
    assessors = assessors_for([{"code": "p", "ideal_high": 3, "fail_high": 9, "pattern": pattern}])

    def distance(*messages):
        [result] = assess([("A", "", 0, values) for values in messages], assessors)
        return index(result, "p").value

    assert distance({"x": 103, "y": 96}) == distance({"x": 103}, {"y": 96}) == 5
    assert distance({"x": 0, "y": 100, "p": 0}) == 100
    assert distance({"y": 98}) == 2
