import math
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwatch.connectors.influx import Influx
from railwatch.connectors.line_protocol import string, tags
from railwatch.processors.decoding.readings import MAX_UNKNOWN_CODES, ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.schemas.message_limits import MAX_MESSAGE_BYTES, MAX_NESTING, Refusal, check_name
from railwatch.schemas.messages import encode_reading, encode_waveform
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, format_time, parse_time
from tests.sources.samples import (
    CODES,
    START_MS,
    START_NS,
    as_bytes,
    mutations,
    reading,
    records,
    samples_of,
    waveform,
)

pack = msgspec.msgpack.encode
HOUR_NS = 3600 * 10**9


def decode_readings(batch, check_key=False):
    return ReadingDecoder(CODES).decode(batch, check_key)


def causes(decoded):
    return [rejected.cause for rejected in decoded[1]]


def nested(depth):
    return [nested(depth - 1)] if depth else 1


both_kinds = pytest.mark.parametrize(
    ("message", "decode"), [(reading, decode_readings), (waveform, decode_chunks)]
)


@pytest.mark.parametrize("encoding", ["json", "float32", "int16"])
def test_a_waveform_survives_each_encoding_with_its_channels_sorted(encoding):
    samples = np.random.default_rng(0).normal(0, 200, (3, 50))
    payload = encode_waveform(
        "T1", "aux", START_NS, 4096, ["vc", "va", "vb"], samples, encoding=encoding
    )
    (chunk,), rejected = decode_chunks(records(payload), check_key=True)
    assert not rejected
    assert (chunk.channels, chunk.length, chunk.time_ns) == (("va", "vb", "vc"), 50, START_NS)
    assert (chunk.scales is not None) == (encoding == "int16")
    np.testing.assert_allclose(samples_of(chunk), samples[[1, 2, 0]], atol=0.01)


def test_every_unambiguous_form_of_a_channel_is_read_also_in_one_message():
    counts, floats = np.array([2, -4], "<i2").tobytes(), np.array([1, -2], "<f4").tobytes()
    channels = {
        "a": {"dtype": "int16", "scale": 0.5, "data": counts},
        "b": {"scale": 0.5, "data": counts},
        "c": {"dtype": "float32", "data": floats},
        "d": {"data": floats, "unit": "V"},
        "e": floats,
        "f": [1, -2.0],
        "g": {"dtype": "float32", "scale": -1, "data": np.array([-1, 2], "<f4").tobytes()},
    }
    message = waveform(channels=channels, commanded_on=True)
    chunks, _ = decode_chunks(records(pack(message), msgspec.json.encode(message)), False)
    assert [samples_of(chunk).tolist() for chunk in chunks] == [[[1, -2]] * 7] * 2
    assert all(chunk.commanded_on for chunk in chunks)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"channels": {"va": [1, 2], "vb": [1]}}, "bad_samples"),
        ({"channels": {"va": []}}, "bad_samples"),
        ({"channels": {"va": {"scale": 1, "data": b""}}}, "bad_samples"),
        ({"channels": {"va": [1, math.nan]}}, "bad_samples"),
        ({"channels": {"va": [1, 1e20]}}, "bad_samples"),
        ({"channels": {"va": [1, 1e300]}}, "bad_samples"),
        ({"channels": {"va": np.array([0, -np.inf], "<f4").tobytes()}}, "bad_samples"),
        ({"channels": {"va": {"scale": 1, "data": b"odd"}}}, "bad_samples"),
        ({"channels": {"va": {"dtype": "int16", "data": b"four"}}}, "bad_samples"),
        ({"channels": {"va": {"scale": math.nan, "data": b"four"}}}, "invalid"),
        ({"channels": {"va": {"dtype": "int8", "data": b"four"}}}, "invalid"),
        ({"channels": {"va": [1, None]}}, "invalid"),
        ({"channels": {}}, "invalid"),
        ({"channels": {f"c{n}": [1] for n in range(65)}}, "invalid"),
        ({"channels": {"": [1]}}, "bad_name"),
        ({"unit": "a\nb"}, "bad_name"),
        ({"sample_rate_hz": 0}, "invalid"),
        ({"sample_rate_hz": math.nan}, "invalid"),
        ({"sample_rate_hz": 2e6}, "invalid"),
        ({"sample_rate_hz": 100, "channels": {"va": bytes(4 * 60_001)}}, "too_large"),
    ],
)
def test_a_faulty_waveform_is_rejected_and_its_neighbours_are_not(changes, cause):
    decoded = decode_chunks(records(waveform(), pack(waveform(**changes)), waveform()), False)
    assert [chunk.offset for chunk in decoded[0]] == [0, 2]
    assert causes(decoded) == [cause]


def test_readings_become_columns_and_null_is_not_supplied():
    rows, rejected = decode_readings(
        records(
            reading(values={"C43": 61, "C11": None}),
            pack(reading(values={"C12": 61.5, "C11": math.nan}, drive="front")),
            encode_reading("T2", "2026-01-01T00:00:00.000000001Z", {"C11": np.float32(2)}),
        )
    )
    assert not rejected
    nan = math.nan
    np.testing.assert_array_equal(rows.values, [[nan, nan, 61], [nan, 61.5, nan], [2, nan, nan]])
    assert (rows.vehicles, rows.drives) == (["T1", "T1", "T2"], ["", "front", ""])
    assert rows.times_ns.tolist() == [START_NS, START_NS, START_NS + 1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"values": {}}, "no_known_index"),
        ({"values": {"C11": None}}, "no_known_index"),
        ({"values": {"speed": 3}}, "no_known_index"),
        ({"values": {"C11": "hot"}}, "invalid"),
        ({"values": {"C11": math.inf}}, "bad_value"),
        ({"values": {"C11": 1, "C43": -3.4e38}}, "bad_value"),
        ({"values": [1]}, "invalid"),
        ({"drive": "a\tb"}, "bad_name"),
    ],
)
def test_a_faulty_reading_is_rejected_and_its_neighbours_are_not(changes, cause):
    decoded = decode_readings(records(reading(), pack(reading(**changes)), reading()))
    assert decoded[0].offsets.tolist() == [0, 2]
    assert causes(decoded) == [cause]


def test_a_nan_in_json_is_rejected_with_the_remedy():
    (rejected,) = decode_readings(records(reading(values={"C11": math.nan})))[1]
    assert "send null" in rejected.detail


def test_unknown_codes_are_collected_within_a_bound_and_spoil_nothing():
    decoder = ReadingDecoder(CODES)
    rows, _ = decoder.decode(records(reading(values={"C11": 1, "mode": "run"})), False)
    assert (rows.values[0, 0], decoder.unknown_codes) == (1, {"mode"})
    decoder.decode(records(*(reading(values={f"x{n}": 1}) for n in range(300))), False)
    assert len(decoder.unknown_codes) == MAX_UNKNOWN_CODES


def test_a_reading_does_not_depend_on_the_unknown_codes_seen_before_it():
    later = [
        reading(values={"C11": 1, "mode": 2}),
        reading(values={"mode": 2}),
        reading(values={"C11": 1, "mode": nested(MAX_NESTING)}),
        reading(values={"C11": 1, "mode": 1e300}, seq=nested(MAX_NESTING)),
        reading(values={"C11": 1, "mode": 1e300}, seq=4),
    ]
    seasoned = ReadingDecoder(CODES)
    seasoned.decode(records(reading(values={"C11": 1, "mode": "run"}, seq=1)), False)
    rows, rejected = seasoned.decode(records(*later), False)
    assert rejected == [r for x in records(*later) for r in decode_readings([x])[1]]
    assert rows.offsets.tolist() == [0, 4]


@both_kinds
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"time": 0}, "impossible_time"),
        ({"time": START_NS // 10**9}, "impossible_time"),
        ({"time": EARLIEST_NS}, None),
        ({"time": START_NS - 6 * HOUR_NS}, None),
        ({"time": START_NS + HOUR_NS}, None),
        ({"time": START_NS + HOUR_NS + 1}, "impossible_time"),
        ({"time": 10**400}, "impossible_time"),
        ({"time": -(2**63)}, "impossible_time"),
        ({"time": float(START_NS)}, None),
        ({"time": "9999-12-31T23:59:59Z"}, "impossible_time"),
        ({"time": "0001-01-01T00:00:00+14:00"}, "impossible_time"),
        ({"time": "2026-01-01T00:00:00"}, "bad_time"),
        ({"time": "2026-02-30T00:00:00Z"}, "bad_time"),
        ({"time": None}, "invalid"),
        ({"vehicle": ""}, "bad_name"),
        ({"vehicle": "x" * 129}, "bad_name"),
        ({"vehicle": "a\x1b[2J"}, "bad_name"),
        ({"vehicle": "a\\"}, "bad_name"),
        ({"vehicle": "\ud800"}, "malformed"),
        ({"vehicle": '列车 A/3, "x"=1\\a'}, None),
        ({"vehicle": 12}, "invalid"),
        ({"extra": nested(MAX_NESTING - 1)}, None),
        ({"extra": nested(MAX_NESTING)}, "too_deep"),
    ],
)
def test_times_names_and_nesting(message, decode, changes, cause):
    assert causes(decode(records(message(**changes)), False)) == [cause] * bool(cause)


@both_kinds
def test_payloads_that_are_no_message(message, decode):
    good = as_bytes(message())
    payloads = {
        None: "empty",
        b"": "empty",
        b"null": "invalid",
        b"\xff\xfe": "malformed",
        b"\x81\x80\x01": "malformed",
        good[:-1]: "malformed",
        good + good: "malformed",
        good.replace(b"T1", b"T\xff"): "malformed",
        good + b" " * MAX_MESSAGE_BYTES: "too_large",
        b'{"x":' + b"[" * 100_000: "too_deep",
    }
    assert causes(decode(records(*payloads), False)) == list(payloads.values())
    assert not causes(decode(records(b"\xef\xbb\xbf" + good + b"\r\n"), False))


@both_kinds
@pytest.mark.parametrize("stamp", [None, -1, 0])
def test_without_a_kafka_timestamp_only_the_fixed_dates_judge(message, decode, stamp):
    batch = records(message(time=LATEST_NS), message(time=LATEST_NS + 1), timestamp=stamp)
    assert [rejected.offset for rejected in decode(batch, False)[1]] == [1]


@both_kinds
@pytest.mark.parametrize("key", [None, b"gateway-3"])
def test_a_record_not_keyed_by_its_vehicle_points_to_sources(message, decode, key):
    assert not causes(decode(records(message(), key=key), False))
    (rejected,) = decode(records(message(), key=key), True)[1]
    assert rejected.cause == "wrong_key"
    assert "[[sources]]" in rejected.detail


@pytest.mark.parametrize(
    ("text", "since_start_ns"),
    [
        ("2026-01-01T00:00:00.123456789Z", 123_456_789),
        ("2026-01-01t00:00:00.5z", 500_000_000),
        ("2026-01-01 08:00:00.0000000019+08:00", 1),
        ("2025-12-31T18:30:00-0530", 0),
        ("2025-12-31T23:59:60Z", 0),
    ],
)
def test_rfc_3339(text, since_start_ns):
    assert parse_time(text) == START_NS + since_start_ns


@given(st.integers(EARLIEST_NS, LATEST_NS))
def test_a_time_keeps_all_its_digits(time_ns):
    assert parse_time(format_time(time_ns)) == time_ns


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["readings", "waveforms"])
def test_each_damaged_record_has_one_fate_whatever_the_batching(kind):
    packed = {"va": {"scale": 0.1, "data": b"abcd"}, "vb": b"abcdefgh"}
    stamp = msgspec.msgpack.Ext(-1, bytes(12))
    originals = [reading(), reading(time=format_time(START_NS), values={"C11": 1, "x": 2}, seq=1)]
    originals += [waveform(), waveform(channels=packed, time=format_time(START_NS))]
    encoded = [encode(x) for x in originals for encode in (pack, msgspec.json.encode)]
    batch = records(*mutations([*encoded, pack(reading(at=stamp))], 6000))

    def fates(size):
        decoder, found = ReadingDecoder(CODES), {}
        for start in range(0, len(batch), size):
            if kind == "waveforms":
                chunks, rejected = decode_chunks(batch[start : start + size], True)
                used = [(chunk.offset, chunk) for chunk in chunks]
            else:
                rows, rejected = decoder.decode(batch[start : start + size], True)
                cells = zip(rows.vehicles, rows.times_ns, map(bytes, rows.values), strict=True)
                used = list(zip(rows.offsets.tolist(), cells, strict=True))
            assert len(used) + len(rejected) == len(batch[start : start + size])
            found |= dict(used) | {r.offset: r for r in rejected}
        return found

    whole = fates(len(batch))
    assert whole == fates(7)
    assert sorted(whole) == list(range(len(batch)))


def test_the_costliest_payloads_stay_within_a_cap_on_memory_and_time():
    result = subprocess.run(
        [sys.executable, "-m", "tests.sources.costly_payloads"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_influxdb_gives_back_exactly_the_names_that_are_accepted(settings):
    marks = ["\\", ",", "=", " ", '"', "'", "n", "#", "é"]
    ends = [a + b + c for a in marks for b in ["", *marks] for c in ["", "x"]]
    accepted = set()
    for name in {*ends, *("x" + end for end in ends)}:
        try:
            check_name(name, "vehicle")
        except Refusal:
            assert "\\" in name or not name.strip()
        else:
            accepted.add(name)
    lines = [f"names{tags(vehicle=n)} text={string(n)} {START_MS}" for n in accepted]
    with Influx(settings.influxdb) as influx:
        assert influx.write(lines).stored == len(accepted)
        rows = influx.query('SELECT "text" FROM "names" GROUP BY "vehicle"', {})
    assert {(row["vehicle"], row["text"]) for row in rows} == {(n, n) for n in accepted}
