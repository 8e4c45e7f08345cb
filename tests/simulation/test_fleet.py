import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S
from railwatch.simulation.fleet import Fleet
from railwatch.simulation.readings import CODES

SMALL = Fleet(vehicles=4, duration_s=20)


def chunks_of(fleet):
    chunks, rejected = decode_chunks(list(fleet.records("waveforms")), True)
    assert rejected == []
    return chunks


def readings_of(fleet):
    """Rows of (vehicle, drive, time, values...), in order of arrival."""
    return [
        (vehicle, drive, time_ns, *values)
        for batch in fleet.reading_batches()
        for vehicle, drive, time_ns, values in zip(
            batch.vehicles, batch.drives, batch.times_ns, batch.values.tolist(), strict=True
        )
    ]


def test_the_seed_decides_every_byte():
    assert list(SMALL.messages()) == list(replace(SMALL).messages())
    assert next(SMALL.messages()) != next(replace(SMALL, seed=1).messages())


def test_messages_come_in_order_of_arrival_and_within_the_run():
    messages = list(SMALL.messages())
    stamps_ms = [message.timestamp - SMALL.start_ns // NS_PER_MS for message in messages]
    assert stamps_ms == sorted(stamps_ms)
    assert (stamps_ms[0], stamps_ms[-1]) == (0, 20_000)
    assert Counter(message.kind for message in messages) == {"waveforms": 80, "readings": 80}


@pytest.mark.parametrize("chunk_s", [0.05, 0.37, 3])
def test_any_chunk_length_gives_the_same_samples(chunk_s):
    def signals(fleet):
        joined = defaultdict(bytes)
        for chunk in sorted(chunks_of(fleet), key=lambda chunk: chunk.time_ns):
            joined[chunk.vehicle] += chunk.data[0]
        return joined

    assert signals(replace(SMALL, chunk_s=chunk_s)) == signals(SMALL)


@pytest.mark.parametrize("encoding", ["float32", "json"])
def test_other_encodings_and_supplies(encoding):
    fleet = Fleet(
        vehicles=1,
        duration_s=1,
        faulty_share=0,
        encoding=encoding,
        sample_rate_hz=6000,
        nominal_voltage_v=120,
        nominal_frequency_hz=60,
    )
    (chunk,) = chunks_of(fleet)
    samples = np.frombuffer(chunk.data[0], "<f4")
    assert samples.std() == pytest.approx(120, rel=0.05)
    assert np.abs(np.fft.rfft(samples)).argmax() == 60


def test_columns_equal_the_decoded_messages():
    fleet = replace(SMALL, drives=2, duration_s=200)
    decoded, rejected = ReadingDecoder(CODES).decode(list(fleet.records("readings")), True)
    (batch,) = fleet.reading_batches()
    assert rejected == []
    assert (list(decoded.vehicles), list(decoded.drives)) == (batch.vehicles, batch.drives)
    np.testing.assert_array_equal(decoded.times_ns, batch.times_ns)
    np.testing.assert_array_equal(decoded.values, batch.values)


def test_tunnels_delay_readings_but_lose_and_repeat_none():
    fleet = Fleet(vehicles=100, duration_s=4000, reading_period_s=7, kinds=["readings"])
    delayed, prompt = readings_of(fleet), readings_of(replace(fleet, tunnels=False))
    assert sorted(delayed) == sorted(prompt)
    times_ns = defaultdict(list)
    for vehicle, _, time_ns, *_ in delayed:
        times_ns[vehicle].append(time_ns)
    in_order = [times_ns[name] == sorted(times_ns[name]) for name in fleet.names]
    assert all(in_order[::2])
    assert not any(in_order[1::2])


def test_a_day_holds_service_parking_and_a_silent_night():
    fleet = Fleet(vehicles=1, duration_s=86_400, reading_period_s=30, faulty_share=0)
    rows = readings_of(fleet)
    assert 4 * 3600 < np.diff([row[2] for row in rows]).max() / NS_PER_S < 7 * 3600
    is_parked = [row[3 + CODES.index("C22")] < 10 for row in rows]
    assert max(len(list(run)) for parked, run in itertools.groupby(is_parked) if parked) > 60


def test_an_endless_fleet_goes_on_past_its_duration():
    fleet = replace(SMALL, kinds=["readings"], endless=True)
    message = next(itertools.islice(fleet.messages(), 30_000, None))
    assert message.timestamp > fleet.start_ns // NS_PER_MS + 7_000_000


def test_faults_go_only_where_they_can_be_seen():
    assert replace(SMALL, faulty_share=0).truth == []
    for kind, planted in [("waveforms", "waveform"), ("readings", "health")]:
        fleet = replace(SMALL, kinds=[kind])
        assert {message.kind for message in fleet.messages()} == {kind}
        assert [fault.kind for fault in fleet.truth] == [planted] * 2
    fleet = Fleet(vehicles=10, duration_s=2, waveform_vehicles=1, faulty_share=1)
    assert {chunk.vehicle for chunk in chunks_of(fleet)} == {"T001"}
    assert [fault.vehicle for fault in fleet.truth if fault.kind == "waveform"] == ["T001"]


@pytest.mark.parametrize("field", ["vehicles", "duration_s", "reading_period_s", "chunk_s"])
def test_an_impossible_fleet_is_refused(field):
    with pytest.raises(RailwatchError, match=field):
        Fleet(**{field: 0})
