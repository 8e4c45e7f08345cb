import base64
import json
import shutil
import tomllib
from datetime import UTC, datetime
from importlib.metadata import EntryPoints
from pathlib import Path
from types import SimpleNamespace

import fastavro
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwatch.connectors import source_mappers
from railwatch.connectors.influx import Influx
from railwatch.connectors.settings_file import validated
from railwatch.connectors.source_mappers import DecoderUnavailable, SourceMappers
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks
from railwatch.processors.mapping.formats import parse_telegraf
from railwatch.processors.mapping.mapped import MAX_FORWARDED_BYTES
from railwatch.processors.mapping.mappers import make_mapper, map_records
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_waveform
from railwatch.schemas.settings import Settings
from railwatch.schemas.sources import Source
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

EXAMPLE = Path(__file__).parents[2] / "examples" / "avro_decoder"
START_S = START_NS // 10**9


def mapped(payload, kind="readings", record=None, **keys):
    source = Source(**{"kind": kind, "topics": "t", "format": "json"} | keys)
    batch = [record] if record else records(payload)
    return map_records([make_mapper(source, CODES)], "t", batch)[0]


def readings_of(result):
    return [json.loads(message.value) for message in result.messages]


def chunks_of(result):
    chunks, rejected = decode_chunks(records(*(m.value for m in result.messages)), False)
    assert not rejected
    return chunks


def settings_with(*sources):
    return validated(Settings, {"sources": list(sources)}, "test")


def test_nested_renamed_and_scaled_values_with_the_vehicle_from_the_key():
    payload = {"at": START_MS, "data": {"motors": [{"t.f": "212"}], "ok": True, "gain": 2}}
    result = mapped(
        payload,
        vehicle={"path": "$key", "match": r"T(\d+)"},
        drive={"constant": "front"},
        time="at",
        values={
            "C11": {"path": r"data.motors.0.t\.f", "scale": 0.5, "offset": -6},
            "C12": {"path": "data.ok", "scale": "data.gain"},
            "C43": "data.motors.7.absent",
        },
    )
    values = {"C11": 100, "C12": 2}
    assert readings_of(result) == [reading(vehicle="1", drive="front", values=values)]


def test_names_come_from_headers_and_topics_and_time_from_kafka():
    record = SimpleNamespace(**msgspec.structs.asdict(records({"C11": 1.5})[0]))
    record.headers = [("car", b"0412")]
    keys = {"vehicle": "$headers.car", "drive": "$topic", "time": "$timestamp"}
    result = mapped(None, record=record, values_from="$root", **keys)
    assert readings_of(result) == [reading(vehicle="0412", drive="t")]


def test_a_record_of_many_signals_keeps_its_sound_items_and_reports_the_first_fault():
    signals = [("temp", 61), ("door", "open"), ("vib", "n/a"), ("vib", 2)]
    result = mapped(
        {"car": 412, "rows": [{"id": name, "v": v, "time": START_S} for name, v in signals]},
        each="rows",
        vehicle="$root.car",
        values={
            "C11": {"path": "v", "where": {"id": "temp"}},
            "C43": {"path": "v", "where": {"id": ["vib*", 7]}},
        },
    )
    assert readings_of(result) == [reading(vehicle="412", values={"C11": 61, "C43": 2})]
    assert (result.rejected.cause, result.rejected.detail) == (
        "bad_value",
        "C43 is 'n/a', not a number",
    )


@pytest.mark.parametrize("keys", [{}, {"values": {code: f"values.{code}" for code in CODES}}])
def test_a_blank_value_costs_only_itself(keys):
    result = mapped(reading(values={"C11": "61.5", "C12": "", "C43": None}), **keys)
    assert (readings_of(result), result.rejected) == ([reading(values={"C11": 61.5})], None)


def test_the_first_number_wins_among_items_of_one_time():
    first, second = {"C11": 1, "C12": "NaN"}, {"C11": 2, "C12": 3}
    result = mapped([reading(values=first), reading(values=second)])
    assert readings_of(result) == [reading(values={"C11": 1, "C12": 3})]


@pytest.mark.parametrize(
    ("time", "keys", "since_start_ns"),
    [
        (START_S, {}, 0),
        (START_S + 0.1, {}, 100_000_000),
        (f"{START_S}.123456789", {}, 123_456_789),
        (START_MS + 1, {}, 10**6),
        (START_NS // 1000 + 1, {}, 1000),
        (str(START_NS + 1), {}, 1),
        (START_MS + 0.5, {"time_format": "ms"}, 500_000),
        ("2026-01-01T01:00:00.000000001+01:00", {}, 1),
        ("2026-01-01 08:00:00.000000002", {"time_zone": "Asia/Shanghai"}, 2),
        ("01.01.2026 01:00", {"time_format": "%d.%m.%Y %H:%M", "time_zone": "Europe/Berlin"}, 0),
        (20260101000001, {"time_format": "%Y%m%d%H%M%S", "time_zone": "UTC"}, 10**9),
    ],
)
def test_time_formats_and_units(time, keys, since_start_ns):
    assert readings_of(mapped(reading(time=time), **keys))[0]["time"] == START_NS + since_start_ns


@pytest.mark.parametrize("utc_hour", [0, 1])
def test_the_hour_that_comes_twice_is_told_apart_by_the_kafka_timestamp(utc_hour):
    moment_ms = int(datetime(2026, 10, 25, utc_hour, 30, tzinfo=UTC).timestamp()) * 1000
    (record,) = records(reading(time="2026-10-25T02:30:00"), timestamp=moment_ms + 2000)
    result = mapped(None, record=record, time_zone="Europe/Berlin")
    assert result.messages[0].time_ns == moment_ms * 10**6


@pytest.mark.parametrize(
    ("payload", "keys", "cause", "mentions"),
    [
        (reading(time="2026-01-01T00:00:00"), {}, "bad_time", "time_zone"),
        (reading(time=START_MS), {"time_format": "s"}, "impossible_time", "after"),
        (reading(time=START_S + 86_400), {}, "impossible_time", "ahead"),
        (reading(time=5), {}, "impossible_time", "s, ms"),
        (reading(), {"time": "ts"}, "invalid", "ts"),
        (reading(), {"vehicle": "car.id"}, "invalid", "car.id"),
        (reading(), {"vehicle": {"path": "vehicle", "match": "^car"}}, "invalid", "match"),
        (reading(vehicle="a\nb"), {}, "bad_name", "control"),
        (reading(), {"values": {"C11": "elsewhere"}}, "no_known_index", "no value"),
        (reading(values={"C11": 1e300}), {}, "bad_value", "C11"),
        (reading(), {"each": "rows"}, "invalid", "rows"),
        (b"temp 61", {"format": "telegraf"}, "malformed", "line protocol"),
        ({"temp": 61}, {"format": "telegraf"}, "no_known_index", "no value"),
        (b"traction,host=a C11=1", {"format": "telegraf"}, "invalid", "tags.vehicle"),
        (None, {}, "empty", "no value"),
    ],
)
def test_what_cannot_be_mapped_is_rejected_with_its_cause(payload, keys, cause, mentions):
    result = mapped(payload, **keys)
    assert (result.messages, result.rejected.cause) == ([], cause)
    assert mentions in result.rejected.detail


def metric(name, **fields):
    return {"fields": fields, "name": name, "tags": {"vehicle": "A 3"}, "timestamp": START_S}


@pytest.mark.parametrize(
    "payload",
    [
        as_bytes(metric("traction", C11=61, C12=True, mode="run")) + b"\n",
        {"metrics": [metric("cpu", idle=9), metric("traction", C11=61, C12=1)]},
        b'traction,host=gw,vehicle=A\\ 3 C11=61i,C12=t,note="a, b\nc" %d\n' % START_NS,
        b"# batch\r\ncpu idle=9u\r\n\r\ntraction,vehicle=A\\ 3 C11=6.1e1,C12=1u %d\r\n" % START_NS,
        b"traction,vehicle=A\\ 3 C11=61,C12=1",
    ],
)
def test_telegraf_needs_no_mapping_where_fields_are_named_by_code(payload):
    result = mapped(payload, format="telegraf")
    assert readings_of(result) == [reading(vehicle="A 3", values={"C11": 61, "C12": 1})]
    assert not result.rejected


def test_telegraf_measurements_are_told_apart_and_the_others_are_skipped():
    values = {
        "C11": {"path": "fields.temp", "where": {"name": "motor"}},
        "C12": {"path": "fields.temp", "where": {"name": "bearing"}},
    }
    results = [
        mapped(metric(name, temp=61), format="telegraf", values=values)
        for name in ("motor", "bearing", "cpu")
    ]
    assert [[r["values"] for r in readings_of(x)] for x in results] == [
        [{"C11": 61}],
        [{"C12": 61}],
        [],
    ]
    assert not any(result.rejected for result in results)


def test_line_protocol_is_read_as_influxdb_reads_it(settings):
    lines = rb"""m\ 1\,x,a\ b=c\=d\,e,p=C:\dir,q="t" f\=1=-1.5e3,g=.5,h=-7i,s="a \"b\", c=\\" 1
        m=2,t=1 on=T,off=false,n=1.,s="two
lines # x",e="" 2"""
    with Influx(settings.influxdb) as influx:
        assert not influx.write([lines.decode()]).refused
        stored = influx.query("SELECT * FROM /m/", {})
    expected = [{key: v for key, v in row.items() if v is not None} for row in stored]
    metrics = parse_telegraf(lines)
    assert [m["tags"] | m["fields"] | {"time": m["timestamp"]} for m in metrics] == expected
    assert [m["name"] for m in metrics] == ["m 1,x", "m=2"]


def test_damaged_line_protocol_never_raises():
    line = b'traction,host=gw,vehicle=A\\ 3 C11=61i,C12=-1.5e3,note="a, \\"b" %d\n' % START_NS
    mapper = make_mapper(Source(kind="readings", topics="t", format="telegraf"), CODES)
    results = map_records([mapper], "t", records(*mutations([line, line * 2], 5000)))
    sent = [message.value for result in results for message in result.messages]
    assert len(sent) > 1000 < sum(bool(result.rejected) for result in results)
    assert not ReadingDecoder(CODES).decode(records(*sent), False)[1]


def packed(dtype):
    return base64.b64encode(np.array([2, -4], dtype).tobytes()).decode()


@pytest.mark.parametrize(
    ("found", "spec"),
    [
        ([2, -4], {"path": "x", "scale": 0.5}),
        ([[0, 3], [0, -3]], {"path": "x.*.1", "scale": "gain", "offset": -0.5}),
        ([{"v": 1}, {"v": -2}], "x.*.v"),
        (packed("<i2"), {"path": "x", "dtype": "int16", "scale": "gain"}),
        (packed(">i2"), {"path": "x", "dtype": "int16", "byte_order": "big", "scale": 0.5}),
        (packed("<f8"), {"path": "x", "dtype": "float64", "scale": 0.5}),
    ],
)
def test_the_layouts_of_samples(found, spec):
    payload = {"vehicle": "T1", "time": START_S, "x": found, "gain": 0.5, "khz": 4.096, "on": 1}
    keys = {"unit": {"constant": "aux"}, "sample_rate_hz": {"path": "khz", "scale": 1000}}
    (chunk,) = chunks_of(
        mapped(payload, "waveforms", channels={"va": spec}, commanded_on="on", **keys)
    )
    assert (chunk.unit, chunk.sample_rate_hz, chunk.commanded_on) == ("aux", 4096, True)
    assert samples_of(chunk).tolist() == [[1, -2]]


def test_a_chunk_too_large_for_a_broker_goes_on_in_pieces_with_exact_times():
    samples = np.random.default_rng(0).normal(0, 1, (3, 100_000)).astype("f4")
    payload = encode_waveform("T1", "aux", START_NS, 50_000, ["a", "b", "c"], samples)
    result = mapped(payload, "waveforms", format="railwatch")
    chunks = chunks_of(result)
    assert max(len(message.value) for message in result.messages) < MAX_FORWARDED_BYTES + 500
    np.testing.assert_array_equal(np.hstack([samples_of(chunk) for chunk in chunks]), samples)
    starts = np.cumsum([0] + [chunk.length for chunk in chunks[:-1]])
    assert [chunk.time_ns for chunk in chunks] == [START_NS + 20_000 * n for n in starts]


def test_our_own_readings_pass_unchanged_unless_too_large_for_a_broker():
    payload = as_bytes(reading(seq=4))
    assert [m.value for m in mapped(payload, format="railwatch").messages] == [payload]
    (bloated,) = mapped(reading(note="x" * 2_000_000), format="railwatch").messages
    assert json.loads(bloated.value)["values"] == {"C11": 1.5, "C12": None, "C43": None}


leaves = st.none() | st.booleans() | st.floats() | st.text(max_size=4) | st.binary(max_size=4)
leaves |= st.integers(-(2**63), 2**64 - 1) | st.sampled_from(["nan", "1e999", "9" * 30])
anything = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2), max_leaves=4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["readings", "waveforms"])
@given(anything)
def test_any_value_in_any_field_is_rejected_or_gives_a_message_that_decodes(kind, value):
    if kind == "readings":
        whole = reading(drive="d", x=1, gain=1)
        keys = {"values": {"C12": {"path": "x", "scale": "gain"}}, "values_from": "values"}
        decode = ReadingDecoder(CODES).decode
    else:
        whole = waveform(commanded_on=True, x=[1, 2], gain=1)
        channel = {"path": "x", "scale": "gain", "dtype": "int16"}
        keys = {"channels": {"vb": channel}, "channels_from": "channels"}
        decode = decode_chunks
    for field in whole:
        for inner in (value, {"C11": value, "va": value}):
            result = mapped(msgspec.msgpack.encode(whole | {field: inner}), kind, **keys)
            assert bool(result.messages) != bool(result.rejected)
            assert not decode(records(*(m.value for m in result.messages)), False)[1]


@pytest.mark.parametrize(
    ("keys", "mentions"),
    [
        ({"vehicle": "car"}, "needs a format"),
        ({"format": "json", "unit": "u"}, "unit applies only"),
        ({"format": "json", "time": "a..b"}, "sources.0.time"),
        ({"format": "json", "time": "$.ts"}, "leave out"),
        ({"format": "json", "time_format": "seconds"}, "sources.0.time_format"),
        ({"format": "json", "time_format": "%d.%m.%Y %H:%m"}, "sources.0.time_format"),
        ({"format": "json", "time_zone": "Mars/Olympus"}, "sources.0.time_zone"),
        ({"format": "json", "vehicle": {"path": "a", "match": "("}}, "sources.0.vehicle.match"),
        ({"format": "json", "values": {"C11": {"scale": 2}}}, "path or constant"),
        ({"format": "json", "values": {"C99": "x"}}, "no profile has the index C99"),
        ({"format": "jsno"}, "no decoder 'jsno'"),
        ({"topics": "fleet.rejected"}, "railwatch itself writes"),
    ],
)
def test_a_wrong_source_is_named(keys, mentions):
    with pytest.raises(RailwatchError, match=mentions):
        SourceMappers(settings_with({"kind": "readings", "topics": "t"} | keys), "readings")


def test_a_pattern_leaves_our_own_topics_alone_and_no_topic_is_read_twice():
    everything = {"kind": "readings", "topics": "*"}
    mappers = SourceMappers(settings_with(everything, everything), "readings")
    own = ["keyed.readings", "keyed.waveforms", "snapshots", "history"]
    unread = ["fleet.waveforms", "fleet.rejected", "fleet.episodes", "__consumer_offsets"]
    assert not any(map(mappers.for_topic, unread + [f"railwatch.{name}" for name in own]))
    assert [len(mappers.for_topic(topic)) for topic in ("fleet.readings", "depot")] == [1, 1]


def test_the_example_decoder_reads_avro_through_its_entry_point(tmp_path, monkeypatch):
    # What installing the example leaves on the path.
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    info = tmp_path / "railwatch_avro-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\navro = {points['avro']}\n")
    shutil.copy(EXAMPLE / "railwatch_avro.py", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    types = {"car": "string", "at": {"type": "long", "logicalType": "timestamp-millis"}}
    fields = [{"name": n, "type": t} for n, t in (types | {"temp": ["null", "float"]}).items()]
    schema = {"type": "record", "name": "Tcms", "fields": fields}
    (tmp_path / "tcms.avsc").write_text(json.dumps(schema))
    with (tmp_path / "record").open("wb") as file:
        file.write(b"\0\0\0\0\7")
        fastavro.schemaless_writer(file, schema, {"car": "T1", "at": START_MS, "temp": 1.5})
    payload = (tmp_path / "record").read_bytes()

    source = {"kind": "readings", "topics": "t", "format": "avro", "vehicle": "car", "time": "at"}
    source["values"] = {"C11": "temp"}
    with pytest.raises(RailwatchError, match=r"avro can't start: .*schema"):
        SourceMappers(settings_with(source), "readings")
    source["options"] = {"schema": str(tmp_path / "tcms.avsc"), "schema_id": 7}
    mappers = SourceMappers(settings_with(source), "readings").for_topic("t")
    good, *bad = map_records(mappers, "t", records(payload, payload[:-2], payload[1:]))
    assert readings_of(good) == [reading()]
    assert [result.rejected.cause for result in bad] == ["malformed"] * 2


def decoder_without_its_registry():
    def decode(payload):
        raise ConnectionRefusedError("the registry is down")

    return decode


def test_a_decoder_that_cannot_connect_rejects_no_record(monkeypatch):
    point = SimpleNamespace(name="registry", load=lambda: decoder_without_its_registry)
    point.matches = lambda name: name == point.name
    monkeypatch.setattr(source_mappers, "entry_points", lambda group: EntryPoints([point]))
    source = {"kind": "readings", "topics": "t", "format": "registry"}
    mappers = SourceMappers(settings_with(source), "readings").for_topic("t")
    with pytest.raises(DecoderUnavailable, match="registry is down"):
        map_records(mappers, "t", records(b"x"))
