import json
import subprocess
import sys
import time
from contextlib import closing

import pytest
from kafka import TopicPartition
from typer.testing import CliRunner

from railwatch.cli.main import app
from railwatch.connectors import kafka
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.times import parse_time
from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet
from tests.servers import changed


def railwatch(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def read_topic(settings, topic, until):
    count = kafka.partition_counts(settings.kafka, [topic])[topic]
    records, deadline_s = [], time.monotonic() + 60
    with closing(kafka.consumer(settings.kafka)) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in range(count)])
        while not until(records):
            assert time.monotonic() < deadline_s
            for batch in consumer.poll(timeout_ms=200).values():
                records += batch
    return records


def test_a_fleet_reaches_new_topics_whole(settings, config_file):
    topics = {kind: f"{settings.kafka.group}.new.{kind}" for kind in ("waveforms", "readings")}
    settings = changed(settings, kafka={f"{kind}_topic": name for kind, name in topics.items()})
    options = "--vehicles 4 --duration 30s --start 2026-03-02T08:00Z --partitions 3"
    truth = railwatch("simulate", *options.split(), "-c", config_file(settings))

    fleet = Fleet(vehicles=4, duration_s=30, start_ns=DEFAULT_START_NS, prefix="SIM")
    assert [(row["vehicle"], row["fault"], parse_time(row["start"])) for row in truth] == [
        (fault.vehicle, fault.fault, fault.start_ns) for fault in fleet.truth
    ]
    for kind, topic in topics.items():
        records = read_topic(settings, topic, lambda records: len(records) >= 120)
        assert sorted((one.key, one.timestamp, one.value) for one in records) == sorted(
            (one.key, one.timestamp, one.value) for one in fleet.records(kind)
        )
        assert len({(one.key, one.partition) for one in records}) == 4


def test_a_real_fleets_topic_is_refused(settings, config_file):
    options = ["--vehicles", "1", "--duration", "5", "--only", "readings", "-c"]
    topic = settings.kafka.readings_topic
    railwatch("simulate", *options, config_file(settings))
    railwatch("simulate", "--prefix", "Tram", *options, config_file(settings))
    with pytest.raises(RailwatchError, match="carries vehicle 'Tram001'"):
        railwatch("simulate", *options, config_file(settings))
    assert len(read_topic(settings, topic, lambda records: len(records) >= 10)) == 10


def test_it_works_over_sasl_and_tls(secure_settings, config_file):
    options = "--vehicles 1 --duration 5 --only readings"
    railwatch("simulate", *options.split(), "-c", config_file(secure_settings))
    topic = secure_settings.kafka.readings_topic
    assert len(read_topic(secure_settings, topic, lambda records: len(records) >= 5)) == 5


def test_live_keeps_pace_with_the_clock_and_stops_cleanly(settings, config_file):
    options = "simulate --live --vehicles 1 --duration 5s --only readings --no-tunnels -c"
    command = [sys.executable, "-m", "railwatch", *options.split(), config_file(settings)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            records = read_topic(settings, settings.kafka.readings_topic, lambda got: len(got) > 7)
        finally:
            process.terminate()
    assert records[-1].timestamp <= time.time() * 1000
    assert process.returncode == 0


def test_a_message_that_the_broker_refuses_is_one_line(settings, config_file):
    options = "--vehicles 1 --duration 2 --chunk 2 --sample-rate 100000 --only waveforms"
    with pytest.raises(RailwatchError, match="cannot write to topic"):
        railwatch("simulate", *options.split(), "-c", config_file(settings))


def test_sample_files_show_what_they_say(tmp_path):
    truth = railwatch("simulate", "--files", tmp_path, "--duration", "10m")
    levels = {row["vehicle"]: row["level"] for row in railwatch("assess", tmp_path / "fleet.csv")}
    assert {row["vehicle"]: row["level"] for row in truth}.items() <= levels.items()
    healthy = {row["level"] for row in railwatch("assess", tmp_path / "healthy.csv")}
    assert healthy <= {"better", "good"}
    for path in [*tmp_path.glob("recordings/*.wav"), *tmp_path.glob("test/*/01.wav")]:
        name = path.stem if path.parent.name == "recordings" else path.parent.name
        assert {row["label"] for row in railwatch("diagnose", path)} | {"normal"} == {
            name,
            "normal",
        }


def test_sample_files_replace_nothing(tmp_path):
    (tmp_path / "healthy.csv").write_text("mine")
    with pytest.raises(RailwatchError, match=r"healthy\.csv exists"):
        railwatch("simulate", "--files", tmp_path, "--duration", "1m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--duration soon", "not a duration"),
        ("--start now", "ends in the future"),
        ("--start 1990-01-01", "must start between"),
        ("--prefix a\\,", "prefix can't be used"),
        ("--faulty 2", "faulty_share"),
        ("--files out --live", "neither --live"),
        ("--files out --duration 900d", "at most 2,000,000 rows"),
    ],
)
def test_wrong_options_name_their_cause(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RailwatchError, match=cause):
        railwatch("simulate", *options.split())
