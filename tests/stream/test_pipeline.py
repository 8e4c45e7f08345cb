"""Laws of the pure pipeline, with the real models."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from railwatch.connectors.models import load_models
from railwatch.connectors.points import final_lines
from railwatch.connectors.snapshots import decode_snapshot, encode_snapshot
from railwatch.processors import log_clock
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_reading, encode_waveform
from railwatch.schemas.results import Results
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import KINDS, NS_PER_MS, NS_PER_S, LocalRecord
from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet

FLEETS = {
    "waveforms": Fleet(vehicles=4, duration_s=40, chunk_s=0.3, faulty_share=0.75, kinds=KINDS[:1]),
    "readings": Fleet(vehicles=6, duration_s=600, reading_period_s=2, kinds=KINDS[1:]),
}
HOUR_NS = 3600 * NS_PER_S
NOON_NS = DEFAULT_START_NS + 4 * HOUR_NS


@cache
def models():
    return load_models(Settings())


@cache
def fleet_records(fleet):
    return list(fleet.records(fleet.kinds[0]))


def numbered(records):
    return [msgspec.structs.replace(record, offset=at) for at, record in enumerate(records)]


def fold(kind, records):
    pipeline = Pipeline(kind, models())
    results = pipeline.feed(numbered(records))
    results.extend(pipeline.finish())
    assert results.used + results.duplicates + len(results.rejected) == len(records)
    return results


def points(results):
    return set(final_lines(results, "live"))


def reading(vehicle, time_ns, stamp_ns=None, **values):
    value = encode_reading(vehicle, time_ns, values or {"C43": 120.0})
    return LocalRecord(0, (stamp_ns or time_ns) // NS_PER_MS, vehicle.encode(), value)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_any_batching_and_any_crash_give_the_same_points(kind, seed):
    rng = np.random.default_rng(seed)
    # Some records are lost, some repeated, and one vehicle falls silent in mid-window.
    records = [
        record
        for at, record in enumerate(fleet_records(FLEETS[kind]))
        for _ in range(rng.choice(3, p=[0.01, 0.96, 0.03]))
        if record.key != b"T002" or at < 150
    ]
    records = numbered(records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_clock, "SWEEP_RECORDS", 16)
        for record in records:
            record.timestamp += 2000 * record.offset  # long enough for the silent one to expire
        expected = points(fold(kind, records))
        stored, saved = set(), None
        pipeline = Pipeline(kind, models())
        while pipeline.position < len(records):
            start = max(0, pipeline.position - rng.integers(3))
            stored |= points(pipeline.feed(records[start : start + rng.integers(1, 60)]))
            pipeline.idle()
            if rng.random() < 0.4:
                saved = encode_snapshot(pipeline.snapshot())
            if saved and rng.random() < 0.3:
                pipeline = Pipeline(kind, models(), decode_snapshot("it", saved))
        assert stored | points(pipeline.finish()) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_redelivered_records_change_nothing(kind):
    records = fleet_records(FLEETS[kind])
    again = [one for at in range(0, len(records), 50) for one in records[at : at + 50] * 2]
    once, twice = fold(kind, records), fold(kind, again)
    assert once.episodes
    assert points(twice) == points(once)
    assert twice.duplicates == len(records)


@pytest.mark.parametrize("chunk_s", [0.02, 0.25, 1, 1.7])
def test_any_chunking_gives_the_same_points(chunk_s):
    fleet = replace(FLEETS["waveforms"], tunnels=False)
    expected = fold("waveforms", fleet_records(fleet)).diagnoses
    found = fold("waveforms", fleet_records(replace(fleet, chunk_s=chunk_s))).diagnoses
    assert len(expected) >= 120
    assert points(Results(found)) == points(Results(expected))


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.floats(-1e-4, 1e-4), st.sampled_from([300, 1024, 4096]))
def test_jittered_and_drifting_stamps_raise_no_fault_or_gap(seed, drift, length):
    rng, rate, records = np.random.default_rng(seed), 4096, []
    for first in range(0, 30 * rate, length):
        turns = 50 * np.arange(first, first + length) / rate - np.arange(3)[:, None] / 3
        volts = 311 * np.sin(2 * np.pi * turns) + rng.normal(0, 1, turns.shape)
        time_ns = NOON_NS + round(first / rate * (1 + drift) * 1e9 + rng.uniform(-2e6, 2e6))
        value = encode_waveform("A", "aux", time_ns, rate, ["va", "vb", "vc"], volts)
        records.append(LocalRecord(0, time_ns // NS_PER_MS, b"A", value))
    results = fold("waveforms", records)
    assert [diagnosis.verdict.label for diagnosis in results.diagnoses] == ["normal"] * 30
    assert [gap for gap in results.gaps if gap.time_ns < NOON_NS + 30 * NS_PER_S] == []


def test_a_vehicle_that_uploads_six_hours_late_is_scored_as_if_prompt():
    seconds = range(0, 300 * NS_PER_S, NS_PER_S)
    prompt = [reading("A", NOON_NS + at) for at in seconds]
    late = [
        reading("B", NOON_NS - 6 * HOUR_NS + at, NOON_NS + HOUR_NS, C43=190.0) for at in seconds
    ]
    together = [one for one in fold("readings", prompt + late).assessments if one.vehicle == "B"]
    assert together == fold("readings", late).assessments
    assert [(one.level, one.late) for one in together] == [("bad", False)] * 5


def test_impossible_times_are_rejected_and_the_rest_are_unaffected():
    good = [reading("A", NOON_NS + second * NS_PER_S) for second in range(200)]
    wrong = [reading("A", time_ns, NOON_NS) for time_ns in (NOON_NS + 24 * HOUR_NS, NS_PER_S)]
    results = fold("readings", good[:50] + wrong + good[50:])
    assert [(one.offset, one.cause) for one in results.rejected] == [
        (50, "impossible_time"),
        (51, "impossible_time"),
    ]
    assert points(results) == points(fold("readings", good))


def test_a_lone_wrong_kafka_stamp_does_not_move_the_logs_clock():
    clock = log_clock.LogClock()
    stamps_s = [1000, 1001, 10**9, 1002]
    records = [LocalRecord(2000 * at, 1000 * s, None, None) for at, s in enumerate(stamps_s)]
    assert [clock.clock_s for _ in clock.stretches(records)] == [1000, 1000, 1001, 1002]


def test_other_settings_are_recorded_in_the_lineage():
    pipeline = Pipeline("waveforms", models())
    pipeline.feed(fleet_records(FLEETS["waveforms"])[:100])
    snapshot = pipeline.snapshot()
    other = load_models(Settings(diagnosis={"nominal_voltage_v": 230}))
    assert Pipeline("waveforms", models(), snapshot).lineage.changed_ns == 0
    assert Pipeline("waveforms", other, snapshot).lineage.changed_ns > DEFAULT_START_NS


def test_a_newer_or_damaged_snapshot_is_refused():
    snapshot = Pipeline("readings", models()).snapshot()
    with pytest.raises(RailwatchError, match="damaged"):
        decode_snapshot("it", encode_snapshot(snapshot)[:-3])
    snapshot.version += 1
    with pytest.raises(RailwatchError, match="newer"):
        decode_snapshot("it", encode_snapshot(snapshot))


def test_fresh_and_cached_machine_code_give_the_same_points(tmp_path):
    program = (
        "from tests.stream.test_pipeline import FLEETS, fleet_records, fold;"
        "print(fold('waveforms', fleet_records(FLEETS['waveforms'])).diagnoses)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
        for _ in range(2)
    )
    assert (b"compiling" in fresh.stderr, b"compiling" in cached.stderr) == (True, False)
    assert b"thd_pct" in fresh.stdout
    assert fresh.stdout == cached.stdout
