from collections import defaultdict

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from railwatch.processors.episodes.excerpt import cut_excerpt
from railwatch.processors.episodes.tracker import EpisodeTracker
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.errors import RailwatchError
from tests.episodes.scripts import HOUR_S, LABELS, LEVELS, feed, minutes, windows

QUICK = EpisodeSettings(
    lasting_s=2,
    recurrences=3,
    recurrence_s=12,
    clear_s=6,
    start_up_s=2,
    clear_windows=3,
    warm_up_windows=2,
    mute=[{"vehicles": ["T1"], "from": "2026-03-02T08:01:00Z", "until": "2026-03-02T08:02:30Z"}],
)


@st.composite
def histories(draw):
    """Stretches of both kinds of verdict, each window once, the stretches in any order."""
    stretches, at_s, at_minute = [], 0, 0
    symbols = st.sampled_from([*"....hhss", *LABELS]), st.sampled_from([*"..", *LEVELS])
    for label, level, count, flag in draw(
        st.lists(st.tuples(*symbols, st.integers(1, 14), st.booleans()), min_size=10, max_size=40)
    ):
        stretches.append(windows(label * count, at_s, commanded_on=flag or None))
        stretches.append(minutes(level * count, 60 * at_minute, late=flag))
        at_s, at_minute = at_s + count, at_minute + count
    if draw(st.booleans()):
        stretches = draw(st.permutations(stretches))
    return [result for stretch in stretches for result in stretch]


@given(histories(), st.data())
def test_a_restart_at_any_point_changes_nothing(results, data):
    cut = data.draw(st.integers(0, len(results)))
    whole, first = EpisodeTracker(QUICK), EpisodeTracker(QUICK)
    transitions = feed(first, results[:cut])
    second = EpisodeTracker(QUICK, first.snapshot())
    assert transitions + feed(second, results[cut:]) == feed(whole, results)
    assert second.snapshot() == whole.snapshot()


@settings(max_examples=150)
@given(histories())
def test_the_latest_transition_of_a_fault_tells_whether_it_is_open(results):
    by_id, by_fault = defaultdict(list), defaultdict(list)
    for transition in feed(EpisodeTracker(QUICK), results):
        by_id[transition.id].append(transition)
        by_fault[transition.kind, transition.fault].append(transition)
    for life in by_id.values():
        times_ns = [one.time_ns for one in life]
        assert times_ns == sorted(set(times_ns))
        assert life[0].state == "open"
        assert "closed" not in [one.state for one in life[:-1]]
        assert len({(one.fault, one.started_ns) for one in life}) == 1
    for transitions in by_fault.values():
        assert len({one.time_ns for one in transitions}) == len(transitions)
        still_open = {one.id for one in transitions if by_id[one.id][-1].state != "closed"}
        latest = max(transitions, key=lambda one: one.time_ns)
        assert still_open == (set() if latest.state == "closed" else {latest.id})


def fleet_of(count, results):
    return [replace(one, vehicle=f"T{number}") for number in range(count) for one in results]


def sweep_for_a_week(tracker):
    for hour in range(7 * 24):
        tracker.sweep(hour * HOUR_S)


def test_ten_open_episodes_outlive_a_week_of_silence_and_a_restart_without_a_new_notice():
    tracker = EpisodeTracker(EpisodeSettings())
    assert len(feed(tracker, fleet_of(5, windows("h" * 9) + minutes("ww")))) == 10
    sweep_for_a_week(tracker)
    assert len(tracker.snapshot()) < 10 * 400
    restored = EpisodeTracker(EpisodeSettings(), tracker.snapshot())
    later_s = 7 * 24 * HOUR_S
    assert feed(restored, fleet_of(5, windows("h" * 9, later_s) + minutes("ww", later_s))) == []


def test_all_else_is_forgotten():
    tracker = EpisodeTracker(QUICK)
    empty = tracker.snapshot()
    feed(tracker, windows("." * 9) + minutes("..oo"))
    assert tracker.snapshot() == empty
    feed(tracker, fleet_of(5, windows("hhh" + "." * 20 + "p__") + minutes("b")))
    tracker.sweep(0)
    tracker.sweep(10**9)  # one record with a wild stamp
    assert tracker.snapshot() != empty
    sweep_for_a_week(tracker)
    assert tracker.snapshot() == empty


def test_state_stays_bounded_however_long_a_unit_misbehaves():
    tracker = EpisodeTracker(QUICK)
    sizes = []
    for lap in range(2):
        feed(tracker, windows(("hhhPhPhPss" + "." * 15) * 100, lap * 2500))
        feed(tracker, windows("?" * 200, (lap + 1) * 10**6, every_s=20))
        sizes.append(len(tracker.snapshot()))
    assert sizes[1] < 1.1 * sizes[0] < 20_000


@pytest.mark.parametrize(
    ("snapshot", "cause"),
    [(msgspec.msgpack.encode([99, {}]), "format 99"), (b"\x92\x01", "damaged")],
)
def test_a_snapshot_that_cannot_be_read_is_refused(snapshot, cause):
    with pytest.raises(RailwatchError, match=cause):
        EpisodeTracker(QUICK, snapshot)


@pytest.mark.parametrize("rate_hz", [2000, 4096, 100_000])
@pytest.mark.parametrize("focus_s", [0.0, 0.4321, 0.9995])
@pytest.mark.parametrize("fault", ["pulse_transient", "sag"])
def test_an_excerpt_is_small_and_keeps_a_spike_of_one_sample(rate_hz, focus_s, fault):
    samples = np.tile(311 * np.sin(np.arange(rate_hz) * 100 * np.pi / rate_hz), (3, 1))
    samples[1, int(focus_s * rate_hz)] = -777
    (diagnosis,) = windows("p")
    diagnosis = replace(diagnosis, verdict=replace(diagnosis.verdict, focus_s=focus_s))
    excerpt = cut_excerpt(fault, diagnosis, samples, rate_hz, ("va", "vb", "vc"))
    assert len(msgspec.json.encode(excerpt)) < 7500
    start_s = (excerpt.time_ns - diagnosis.time_ns) / 1e9
    spike_s = start_s + excerpt.channels["vb"].index(-777) / excerpt.sample_rate_hz
    assert spike_s == pytest.approx(focus_s, abs=2.1 / excerpt.sample_rate_hz)
