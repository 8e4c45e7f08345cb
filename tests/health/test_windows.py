"""The fold's guarantees: time, duplicates, limits, batching and restarts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railwatch.processors.health import routing, state
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.results import Results
from tests.health.support import (
    DAY,
    HOUR,
    PARKED,
    RUNNING,
    assess,
    assessors_for,
    batch,
    built_in,
    index,
    levels,
    run,
    second,
    stretch,
)

seeds = given(seed=st.integers(0, 2**32))


def noisy(seconds, seed=0, **changes):
    rng = np.random.default_rng(seed)
    return [
        reading
        for each in seconds
        for reading in stretch([each], C43=rng.uniform(150, 210), C41=rng.uniform(3, 6), **changes)
    ]


def expire(windows, clock_s):
    """Sweeps as a log would in which nothing arrives from `clock_s` for a quarter of an hour."""
    return [a for k in range(7) for a in windows.sweep(clock_s + 150 * k).assessments]


@pytest.fixture
def windows():
    return ReadingWindows(built_in())


def test_a_window_closes_a_grace_period_after_its_end(windows):
    assert not windows.feed(batch(stretch(range(30, 70)))).assessments
    assert [second(a) for a in windows.feed(batch(stretch([70]))).assessments] == [0]


def test_time_belongs_to_each_vehicle_and_drive():
    noon = noisy(range(6 * HOUR, 6 * HOUR + 300))
    morning = noisy(range(300), vehicle="B") + noisy(range(300), drive="2")
    assert set(assess(noon + morning)) == set(assess(noon) + assess(morning))
    assert not any(result.late for result in assess(noon + morning))


@seeds
def test_disorder_within_the_grace_period_changes_nothing(seed):
    readings = noisy(range(200), seed)
    delays = np.random.default_rng(seed).uniform(0, 10, 200)
    assert assess([readings[k] for k in np.argsort(np.arange(200) + delays)]) == assess(readings)


def test_any_order_within_an_open_window_changes_nothing():
    readings = noisy(range(60))
    shuffled = [readings[k] for k in np.random.default_rng(0).permutation(60)]
    assert assess(shuffled) == assess(readings[::-1]) == assess(readings)


@pytest.mark.parametrize("position", [0, 1, 30, 199])
def test_a_lone_jump_closes_nothing_and_never_becomes_current(position):
    readings = noisy(range(200))
    jump = stretch([HOUR], {"C43": 230}) + stretch([HOUR], {"C13": 1})  # one instant
    results = assess(readings[:position] + jump + readings[position:])
    assert results[:-1] == assess(readings)
    assert (second(results[-1]), results[-1].late) == (HOUR, True)


def test_two_jumps_with_good_readings_between_confirm_nothing():
    readings = noisy(range(200))
    mixed = readings[:30] + stretch([HOUR]) + readings[30:40] + stretch([HOUR + 10]) + readings[40:]
    assert assess(mixed)[:-1] == assess(readings)


def test_the_next_reading_confirms_a_jump(windows):
    assert not windows.feed(batch(stretch([0, 1, HOUR]))).assessments
    assert [second(a) for a in windows.feed(batch(stretch([HOUR + 1]))).assessments] == [0]


def test_a_jump_just_before_silence_closes_only_its_own_window(windows):
    windows.feed(batch(stretch([0, 1, HOUR])))
    assert [(second(a), a.late) for a in expire(windows, 0)] == [(0, False), (HOUR, False)]
    results = windows.feed(batch(stretch([1200, 1201, HOUR + 1]))).assessments
    results += windows.finish().assessments
    assert [(second(a), a.late) for a in results] == [(1200, False), (HOUR + 1, True)]


def test_slow_readings_are_never_late():
    results = assess(stretch(range(0, 100 * HOUR, HOUR)))
    assert [(second(a), a.late) for a in results] == [(k * HOUR, False) for k in range(100)]


def test_an_upload_in_order_after_a_break_gets_the_prompt_verdicts(windows):
    readings = noisy(range(400))
    results = windows.feed(batch(readings[:90])).assessments + expire(windows, 0)
    results += windows.feed(batch(readings[90:])).assessments + windows.finish().assessments
    assert [second(a) for a in results if a.late] == [90]
    assert [a for a in results if second(a) >= 120] == assess(readings)[2:]


@pytest.mark.parametrize("speed", [1, 30])
def test_a_backlog_between_live_readings_gives_whole_late_windows(speed):
    backlog, live = noisy(range(900), C13=70), noisy(range(6 * HOUR, 6 * HOUR + 902), seed=1)
    mixed = live[:2]
    for k, reading in enumerate(live[2:]):
        mixed += [*backlog[k * speed : (k + 1) * speed], reading]
    results = assess(mixed)
    assert [a for a in results if not a.late] == assess(live)
    late = [(a.time_ns, a.score, a.indexes) for a in results if a.late]
    assert late == [(a.time_ns, a.score, a.indexes) for a in assess(backlog)]


def test_live_readings_take_over_from_a_backlog_that_they_alternate_with():
    backlog, live = stretch(range(300), C43=230), stretch(range(HOUR, HOUR + 300))
    results = assess([reading for pair in zip(backlog, live, strict=True) for reading in pair])
    assert [second(a) for a in results if not a.late] == [0, *range(HOUR, HOUR + 300, 60)]
    assert [second(a) for a in results if a.late] == [3, 60, 120, 180, 240]


def test_a_late_window_closes_as_live_time_passes_and_knows_earlier_slow_values(windows):
    windows.feed(batch(stretch([0], C13=86) + stretch(range(HOUR, HOUR + 5), C13=np.nan)))
    windows.feed(batch(stretch([605], C13=np.nan)))
    results = windows.feed(batch(stretch(range(HOUR + 5, HOUR + 130), C13=np.nan))).assessments
    assert [(second(a), a.contributors) for a in results if a.late] == [(605, ("C13",))]


@pytest.mark.parametrize(("count", "jitter_s"), [(5000, 0), (500, 0.2)])
def test_a_repeated_upload_reopens_nothing(count, jitter_s):
    readings = stretch(np.arange(count) + np.random.default_rng(0).uniform(0, jitter_s, count))
    results = run(readings + readings)
    assert (results.used, results.duplicates) == (count, count)
    assert results.assessments == assess(readings)


def test_other_indexes_at_the_same_time_are_no_duplicate(windows):
    windows.feed(batch(stretch(range(200), {"C43": 120})))
    late = []
    for values in ({"C13": 70}, {"C14": 20}):
        assert windows.feed(batch(stretch([5, 5], values))).duplicates == 1
        late += [a for a in windows.finish().assessments if a.late]
    assert len({result.time_ns for result in late}) == 2


def test_idle_gives_a_quiet_drives_result_once_and_changes_nothing(windows):
    readings = noisy(range(65))
    windows.feed(batch(readings[:30] + stretch([HOUR]) + readings[30:]))
    before = windows.snapshot()
    assert [windows.idle() for _ in range(3)] == [[], assess(readings), []]
    assert windows.snapshot() == before
    assert ReadingWindows(built_in(), before).idle() == assess(readings)


def test_expiry_needs_both_time_and_sweeps(windows):
    windows.feed(batch(stretch([0])))
    other = ReadingWindows(built_in(), windows.snapshot())
    assert not any(windows.sweep(clock_s).assessments for clock_s in range(0, 600, 10))
    assert windows.sweep(600).assessments
    assert [len(other.sweep(k * HOUR).assessments) for k in range(7)] == [0, 0, 0, 0, 0, 1, 0]


def test_a_failure_outlasts_months_of_silence(windows):
    windows.feed(batch(stretch(range(5), C41=9)))
    expire(windows, 0)
    expire(windows, 200 * DAY)
    windows.feed(batch(stretch([200 * DAY], PARKED)))
    assert [result.level for result in windows.finish().assessments] == ["worse"]


def test_state_is_flat_over_a_week_of_vehicles_coming_and_going(windows):
    sizes = []
    for hour in range(7 * 24):
        seconds = range(hour * HOUR, hour * HOUR + 200, 10)
        windows.feed(batch(stretch(seconds) + stretch(seconds, {"C43": 120}, f"visitor{hour}")))
        expire(windows, hour * HOUR)
        held = windows._state
        sizes.append((len(held.sources), len(held.drives), len(held.rows), len(held.windows)))
    assert sizes[-1] == sizes[48]


def test_limits_refuse_with_the_cause_and_spare_the_rest(monkeypatch):
    def causes(readings):
        results = run(readings)
        assert results.used + len(results.rejected) == len(readings)
        return [(rejected.offset, rejected.cause) for rejected in results.rejected]

    flood = stretch(np.arange(routing.MAX_WINDOW_ROWS + 1) / 2000, {"C43": 120})
    assert causes(flood + stretch([60])) == [(routing.MAX_WINDOW_ROWS, "too_many_readings")]
    wild = [r for k in range(64) for r in stretch([k / 2, (k + 1) * HOUR])]
    assert causes(wild + stretch(range(32, 200))) == [(127, "too_many_windows")]
    assert causes(stretch([0, 100 * 365 * DAY, 1])) == [(1, "impossible_time")]
    monkeypatch.setattr(state, "MAX_DRIVES", 2)
    fleet = [r for vehicle in "ABCAB" for r in stretch([len(vehicle)], vehicle=vehicle)]
    assert causes(fleet[:3]) == [(2, "too_many_vehicles")]
    monkeypatch.setattr(state, "MAX_BUFFERED_VALUES", 16 * 69)
    assert causes(stretch(range(80))) == [(69, "too_many_readings"), (70, "too_many_readings")]


def troubled_log(rng):
    """Readings with gaps, jumps, backlogs, repeats and subsets; and sweeps, as their clocks."""
    log, now, clock_s = [], dict.fromkeys("ABC", 0.0), 0.0
    for _ in range(300):
        vehicle = str(rng.choice(list(now)))
        now[vehicle] += rng.choice([1, 7, 40, 900, DAY], p=[0.4, 0.4, 0.12, 0.03, 0.05])
        shift = rng.choice([0, -5, -100, -HOUR, 30, HOUR], p=[0.7, 0.1, 0.08, 0.05, 0.04, 0.03])
        base = (PARKED if rng.random() < 0.2 else RUNNING) | {"C43": rng.uniform(150, 210)}
        base["C13"] = 99 - now[vehicle] / DAY
        kept = list(base)[:: rng.choice([1, 1, 2, 5])]
        log += stretch([now[vehicle] + shift], {code: base[code] for code in kept}, vehicle)
        if rng.random() < 0.1:
            log.append(log[rng.integers(len(log))])
        if rng.random() < 0.05:
            for _ in range(rng.integers(1, 7)):
                clock_s += rng.choice([1, 300, DAY, 400 * DAY], p=[0.4, 0.4, 0.15, 0.05])
                log.append(clock_s)
    return log


def replay(log, cuts, restarts, assessors):
    windows, results, pending = ReadingWindows(assessors), Results(), []
    for position, entry in enumerate([*log, None]):
        if pending and (position in cuts or not isinstance(entry, tuple)):
            results.extend(windows.feed(batch(pending)))
            pending = []
            if position in restarts:
                windows.idle()
                windows = ReadingWindows(assessors, windows.snapshot())
                windows.idle()
        if isinstance(entry, tuple):
            pending.append(entry)
        else:
            results.extend(windows.finish() if entry is None else windows.sweep(entry))
    return results


@settings(max_examples=25)
@seeds
def test_batching_and_restarts_change_nothing(seed):
    rng = np.random.default_rng(seed)
    log = troubled_log(rng)
    cuts = np.flatnonzero(rng.random(len(log)) < rng.random() ** 2)
    expected = replay(log, (), (), built_in())
    assert replay(log, set(cuts), set(rng.permutation(cuts)[:10]), built_in()) == expected
    fates = expected.used + expected.duplicates + len(expected.rejected)
    assert fates == sum(isinstance(entry, tuple) for entry in log)


def test_a_new_profile_keeps_what_still_applies(windows):
    windows.feed(batch(stretch([0], C13=85) + stretch(range(60, 150), C13=np.nan, C43=140)))
    changed = assessors_for(
        [
            {"code": "new", "ideal_high": 0, "fail_high": 1},
            {"code": "C43", "ideal_high": 100, "fail_high": 150},
            {"code": "C13", "fail_low": 80, "ideal_low": 90},
        ]
    )
    [result] = ReadingWindows(changed, windows.snapshot()).finish().assessments
    assert (index(result, "C43").r, index(result, "C13").r, result.missing) == (0.2, 0.5, ("new",))
    assert result.model_id == changed.model_id != built_in().model_id


@pytest.mark.parametrize(
    ("window_s", "expected"), [(20, [(60, False), (80, False)]), (300, [(60, True)])]
)
def test_a_new_window_length_overwrites_no_stored_verdict(windows, window_s, expected):
    assert [second(a) for a in windows.feed(batch(stretch(range(100)))).assessments] == [0]
    changed = Assessors(HealthSettings(window_s=window_s), {None: built_in().profile("A")})
    results = ReadingWindows(changed, windows.snapshot()).finish().assessments
    assert [(second(a), a.late) for a in results] == expected


def test_a_foreign_or_damaged_snapshot_is_refused(windows):
    snapshot = windows.snapshot()
    assert ReadingWindows(built_in(), snapshot).finish() == Results()
    for damaged, cause in ((b"\x09" + snapshot[1:], "format 9"), (snapshot[:-3], "damaged")):
        with pytest.raises(RailwatchError, match=cause):
            ReadingWindows(built_in(), damaged)


def test_a_large_batch_gives_what_each_vehicle_would_alone():
    readings = [r for k in range(5000) for r in stretch([0], vehicle=f"{k:04}", C43=150 + k % 60)]
    alone = [levels(stretch([0], C43=150 + k))[0] for k in range(60)]
    assert levels(readings) == [alone[k % 60] for k in range(5000)]
