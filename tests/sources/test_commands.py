import json
import threading
from contextlib import closing
from pathlib import Path

import jsonschema
import msgspec
import pytest
from kafka import admin as acls
from typer.testing import CliRunner

from deploy.credentials import USER
from railwatch.cli.main import app
from railwatch.connectors import kafka
from railwatch.connectors.dead_letters import MAX_VALUE_BYTES, read_dead_letters, send_dead_letter
from railwatch.connectors.forwarder import Forwarder
from railwatch.connectors.influx import Influx
from railwatch.connectors.message_schemas import message_schemas
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_reading, encode_waveform
from railwatch.schemas.stream import LocalRecord, Rejected
from tests.servers import changed
from tests.sources.broker import keyed_topic, new_topic, produce
from tests.sources.samples import START_MS, START_NS, reading, waveform
from tests.workers import read_all

COMMITTED_SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def dead_letter(settings, *entries):
    with closing(kafka.producer(settings.kafka)) as producer:
        for record, cause, detail in entries:
            rejected = Rejected(record.offset, cause, detail)
            send_dead_letter(producer, settings, "tcms", 3, record, rejected).get()


def test_the_committed_schemas_are_current(tmp_path):
    assert run("schemas", "-o", tmp_path).exit_code == 0
    fresh, committed = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (tmp_path, COMMITTED_SCHEMAS)
    )
    assert fresh == committed, "run: railwatch schemas -o docs/schemas"
    assert run("schemas", "reading").stdout == fresh["reading.json"]


def test_the_schemas_accept_our_messages_and_refuse_others():
    schemas = message_schemas()
    chunk = ("T1", "aux", START_NS, 4096, ["va"], [[1.0, 2.0]])
    packed = msgspec.to_builtins(msgspec.msgpack.decode(encode_waveform(*chunk, encoding="int16")))
    for message in (json.loads(encode_waveform(*chunk, encoding="json")), packed):
        jsonschema.validate(message, schemas["waveform"])
    sent = encode_reading("T1", "2026-01-01T00:00:00Z", {"C11": 1, "C12": None}, "front")
    jsonschema.validate(json.loads(sent), schemas["reading"])
    for name, message in [("reading", reading(vehicle="")), ("waveform", waveform(channels={}))]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(message, schemas[name])


def test_rejected_counts_each_record_once_and_keeps_the_terminal_safe(settings, config_file):
    config = config_file(settings)
    assert run("rejected", "-c", config, "--json").stdout == ""
    broken = [
        (LocalRecord(n, START_MS, b"T1", b"\x1b[2J\xff%d" % n), "malformed", "bad \x1b")
        for n in range(3)
    ]
    tombstone = (LocalRecord(9, START_MS, None, None), "empty", "no value")
    dead_letter(settings, *broken, tombstone, *broken)
    produce(settings, [{"topic": settings.kafka.dead_letter_topic, "value": b"someone else's"}])

    malformed, empty = json_lines(run("rejected", "-c", config, "--json"))
    assert [(row["cause"], row["topic"], row["count"]) for row in (malformed, empty)] == [
        ("malformed", "tcms", 3),
        ("empty", "tcms", 1),
    ]
    assert [example["offset"] for example in malformed["examples"]] == [2, 1]
    assert empty["examples"][0]["size_bytes"] is None
    shown = run("rejected", "-c", config, "--cause", "malformed").stdout
    assert "partition 3, offset 2" in shown
    assert "\x1b" not in shown
    assert "empty" not in shown
    assert run("rejected", "-c", config, "--since", "+1h", "--json").stdout == ""


def test_a_record_at_the_brokers_size_limit_is_still_recorded(settings):
    topic, value = settings.kafka.readings_topic, bytes(1_048_576 - 4000)
    message = {"topic": topic, "key": b"k" * 3900, "value": value}
    produce(settings, [message], max_request_size=2 << 20)
    (record,) = read_all(settings, topic)
    dead_letter(settings, (record, "malformed", "\0" * 5000))
    (letter,) = read_dead_letters(settings)
    assert (letter.rejection.size_bytes, letter.value) == (len(value), value[:MAX_VALUE_BYTES])


def test_check_shows_records_as_decoded_and_writes_nothing(settings, config_file):
    topic = new_topic(settings, "telegraf", 2)
    source = {"kind": "readings", "topics": [topic, "later-*"], "format": "telegraf"}
    settings = changed(settings, sources=[source])
    lines = [b"traction,vehicle=T7 C43=121.5 %d" % START_NS, b"cpu idle=9"]
    chunk = waveform(channels={"va": [3, -3]})
    produce(
        settings,
        [{"topic": topic, "value": line} for line in lines]
        + [{"topic": settings.kafka.waveforms_topic, "key": b"T1", "value": chunk}],
    )

    def own_topics_and_groups():
        with closing(kafka.admin(settings.kafka)) as admin:
            names = admin.list_topics() + [group["group_id"] for group in admin.list_groups()]
        return {name for name in names if name.startswith(settings.kafka.group)}

    before = own_topics_and_groups()
    result = run("check", "-c", config_file(settings))
    assert result.exit_code == 0, result.stdout
    assert "T7 2026-01-01T00:00:00Z C43=121.5" in result.stdout
    assert "1 decode, 1 hold no readings" in result.stdout
    assert "T1 aux 2026-01-01T00:00:00Z 2 samples at 4096 Hz, rms va=3" in result.stdout
    assert "later-*: no topic matches yet" in result.stdout
    assert own_topics_and_groups() == before
    assert not read_all(settings, settings.kafka.dead_letter_topic)
    with Influx(settings.influxdb) as influx:
        assert not influx.query("SHOW MEASUREMENTS", {})


def test_check_doubts_a_mapping_in_the_wrong_unit(settings, config_file):
    topic = settings.kafka.readings_topic
    values = {"C43": {"path": "values.C43", "scale": 1000}, "C33": "values.C33"}
    source = {"kind": "readings", "topics": topic, "format": "json", "values": values}
    produce(settings, [{"topic": topic, "value": reading(values={"C43": 120, "C33": 55})}] * 3)
    result = run("check", "-c", config_file(changed(settings, sources=[source])))
    assert "3 of 3 values of C43 lie past a failure limit, around 120000" in result.stdout
    assert "values of C33" not in result.stdout


def test_check_says_when_the_model_would_refuse_the_waveforms(settings, config_file):
    topic = settings.kafka.waveforms_topic
    produce(
        settings,
        [{"topic": topic, "key": b"T1", "value": waveform(vehicle="T1", sample_rate_hz=200)}],
    )
    assert "200 samples a second are too few" in run("check", "-c", config_file(settings)).stdout


def test_check_names_every_fault_and_fails(settings, config_file):
    topic = settings.kafka.readings_topic
    produce(
        settings, [{"topic": topic, "key": b"gateway", "value": reading(values={"C11": 1, "x": 2})}]
    )
    faulty = changed(
        settings,
        kafka={"waveforms_topic": "no.such.topic"},
        influxdb={"url": f"{settings.influxdb.url}/elsewhere"},
        diagnosis={"model": "no-such-model"},
    )
    result = run("check", "-c", config_file(faulty), "--json")
    assert isinstance(result.exception, RailwatchError)
    findings = json_lines(result)
    failed = {f["subject"]: f for f in findings if f["status"] == "failed"}
    assert set(failed) == {"models", "no.such.topic", topic, "influxdb"}
    assert "[[sources]]" in failed[topic]["examples"][0]
    assert "no profile has these codes: x" in [finding["detail"] for finding in findings]


def test_check_and_the_forwarder_name_missing_permissions(secure_settings, config_file):
    group, topic = secure_settings.kafka.group, secure_settings.kafka.readings_topic
    owner = changed(
        secure_settings,
        sources=[{"kind": "readings", "topics": topic}],
        influxdb={"database": "not_there_yet"},
    )
    keyed = keyed_topic(owner)
    with closing(kafka.admin(owner.kafka)) as admin:
        for resource in (acls.ResourceType.TOPIC, acls.ResourceType.GROUP):
            pattern = acls.ResourcePattern(resource, group, acls.ACLResourcePatternType.PREFIXED)
            seeing = acls.ACLOperation.DESCRIBE, acls.ACLPermissionType.ALLOW
            admin.create_acls([acls.ACL(f"User:{USER}", "*", *seeing, pattern)])
    user = changed(owner, kafka={"username": USER})

    findings = json_lines(run("check", "-c", config_file(user), "--json"))
    failed = {f["subject"]: f["detail"] for f in findings if f["status"] == "failed"}
    assert "to read it" in failed[topic]
    assert "to write to it" in failed[keyed]
    assert "transactional id" in failed[f"group {group}.forwarder.readings"]
    assert f"group {group}" not in failed
    assert findings[-1]["status"] == "warning"  # the worker may create the database
    with pytest.raises(RailwatchError, match=f"not permit user {USER} to forward readings"):
        Forwarder(user, "readings").run(threading.Event())
