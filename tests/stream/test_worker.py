"""The worker process, between real Kafka and real InfluxDB."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from kafka import TopicPartition

from deploy.server import free_ports
from deploy.stack import write_settings
from railwatch.connectors import kafka
from railwatch.connectors.dead_letters import read_dead_letters
from railwatch.connectors.influx import Influx
from railwatch.connectors.recordings import read_recording
from railwatch.schemas.messages import encode_reading, encode_waveform
from railwatch.schemas.stream import NS_PER_S
from railwatch.simulation.fleet import DEFAULT_START_NS, Fleet
from tests.servers import changed, temporary_settings
from tests.workers import (
    RAILWATCH,
    WorkerProcess,
    final_points,
    lag_meter,
    run_worker,
    running_worker,
    send,
    topic_values,
    wait_for,
    wait_until_committed,
)

MINUTE_NS = 60 * NS_PER_S


def query(settings, influxql):
    with Influx(settings.influxdb) as influx:
        return influx.query(influxql)


def readings(vehicle, start_ns, seconds, **values):
    return [
        (vehicle, encode_reading(vehicle, start_ns + second * NS_PER_S, values or {"C43": 120}))
        for second in seconds
    ]


def metric(port, name):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return float(re.search(rf"^{re.escape(name)} (.*)$", page.read().decode(), re.M)[1])


def failure(settings, folder):
    """The one line with which a worker refuses to run."""
    worker = WorkerProcess(settings, folder)
    try:
        assert worker.wait(120) == 1, worker.log
    finally:
        worker.kill()
    [line] = [line for line in worker.log.splitlines() if " INFO " not in line]
    return line


def test_planted_faults_and_health_levels_are_found_in_influxdb(live):
    planted = {fault.vehicle: fault for fault in live.fleet.truth}
    faulty = query(live.settings, "SELECT vehicle, label FROM diagnosis WHERE label != 'normal'")
    faulty = [row for row in faulty if row["label"] not in ("off", "interruption")]  # power cycles
    assert {(row["vehicle"], row["label"]) for row in faulty} == {
        (fault.vehicle, fault.fault) for fault in planted.values() if fault.kind == "waveform"
    }
    last = query(
        live.settings, "SELECT last(level) FROM health WHERE late='false' GROUP BY vehicle"
    )
    assert len(last) == 12
    for row in last:
        fault = planted.get(row["vehicle"])
        if fault and fault.kind == "health" and fault.pattern == "lasting":
            assert row["last"] == fault.level
        elif not fault:
            assert row["last"] in ("better", "good")


def test_each_episode_is_announced(live):
    announced = map(json.loads, topic_values(live.settings, live.settings.kafka.episodes_topic))
    assert Counter(episode["vehicle"] for episode in announced if episode["state"] == "open") == {
        fault.vehicle: 1 for fault in live.fleet.truth if fault.raises_episode
    }


def test_the_agents_start_with_faust_and_a_restart_announces_nothing_again(settings, tmp_path):
    fleet = [readings(f"V{n}", DEFAULT_START_NS, range(0, 600, 5), C43=230) for n in range(10)]
    topic = settings.kafka.readings_topic
    send(settings, topic, [message for vehicle in fleet for message in vehicle[:60]])
    faust = (sys.executable, "-m", "faust", "-A", "railwatch.agents.app", "worker")
    run_worker(settings, tmp_path, command=faust)
    assert len(topic_values(settings, settings.kafka.episodes_topic)) == 10
    send(settings, topic, [message for vehicle in fleet for message in vehicle[60:]])
    run_worker(settings, tmp_path)
    assert len(topic_values(settings, settings.kafka.episodes_topic)) == 10
    assert query(settings, "SELECT count(level) FROM health")[0]["count"] == 90


def test_silence_retention_integers_zeros_and_probes(stack, settings, tmp_path):
    [port] = free_ports(1)
    settings = changed(settings, worker={"idle_timeout_s": 3, "http_port": port})
    database = settings.influxdb.database
    stack.influx.execute(
        f'CREATE RETENTION POLICY w ON "{database}" DURATION 7d REPLICATION 1 DEFAULT'
    )
    now_ns = time.time_ns() // MINUTE_NS * MINUTE_NS - 10 * MINUTE_NS
    messages = readings("quiet", now_ns, [0], C43=230)
    messages += readings("old", now_ns - 30 * 1440 * MINUTE_NS, range(0, 80, 5))
    messages += readings("whole", now_ns, range(0, 60, 5), C43=61)
    messages += readings("whole", now_ns, range(60, 140, 5), C43=61.5)
    zeros = encode_waveform("dead", "aux", now_ns, 4096, ["v"], np.zeros(4096))
    with running_worker(settings, tmp_path) as worker:
        send(settings, settings.kafka.readings_topic, messages)
        send(settings, settings.kafka.waveforms_topic, [("dead", zeros)])
        quiet = "SELECT level FROM provisional WHERE vehicle = 'quiet'"
        assert wait_for(lambda: query(settings, quiet), worker)[0]["level"] == "worse"
        wait_until_committed(settings, worker)
        assert metric(port, "railwatch_points_dropped_total") > 0
        assert metric(port, 'railwatch_records_total{outcome="used"}') == len(messages) + 1
        for path in ("live", "ready"):
            assert urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}").status == 200
        wait_for(lambda: query(settings, "SELECT * FROM worker"), worker)
    values = query(settings, "SELECT value FROM health_index")
    assert [row["value"] for row in values] in ([61, 61], [61, 61.5])
    assert [row["label"] for row in query(settings, "SELECT label FROM diagnosis")] == ["off"]


def test_good_messages_survive_a_hundred_thousand_malformed_ones(settings, tmp_path):
    rng, expected = np.random.default_rng(0), Counter()
    fleet = Fleet(vehicles=4, duration_s=140, sample_rate_hz=2000, tunnels=False)
    for kind in fleet.kinds:
        good, messages = list(fleet.records(kind)), []
        for record in good:
            messages.append((record.key.decode(), record.value))
            for _ in range(-(-50_000 // len(good))):
                cut = record.value[: rng.integers(min(len(record.value), 300))]
                broken = [cut, rng.bytes(20), b"[" * 300, None, b'{"vehicle":7}', cut + b"\xff"]
                messages.append((record.key.decode(), broken[rng.integers(len(broken))]))
        send(settings, settings.native_topic(kind), messages)
        expected[settings.native_topic(kind)] = len(messages) - len(good)
    run_worker(settings, tmp_path)
    assert expected.total() >= 100_000
    assert Counter(letter.rejection.topic for letter in read_dead_letters(settings)) == expected
    measured = Counter(name for name, _, _ in final_points(settings))
    assert (measured["diagnosis"], measured["health"], measured["gap"]) == (4 * 140, 4 * 2, 0)


def test_sasl_over_tls_with_every_codec_and_only_committed_records(secure_settings, tmp_path):
    settings, topic = secure_settings, secure_settings.kafka.readings_topic
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec in codecs:
        messages = readings(codec, DEFAULT_START_NS, range(80))
        send(settings, topic, messages, compression_type=codec)
    with closing(kafka.producer(settings.kafka, transactional_id=topic)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for vehicle, value in readings("aborted", DEFAULT_START_NS, range(80)):
            producer.send(topic, value, vehicle.encode())
        producer.flush()
        producer.abort_transaction()
    run_worker(settings, tmp_path)
    assert sorted(row["vehicle"] for row in query(settings, "SELECT * FROM health")) == codecs

    config = write_settings(settings, tmp_path / "backfill.toml")
    arguments = ["backfill", "--from", "2020-01-01", "--run", "again", "--state-dir", tmp_path]
    subprocess.run([*RAILWATCH, *arguments, "--config", config], check=True)
    assert final_points(settings, "again") == final_points(settings)


@pytest.mark.parametrize("server", ["kafka", "influxdb"])
def test_a_wrong_password_gives_one_line_without_it(secure_settings, tmp_path, server):
    line = failure(changed(secure_settings, **{server: {"password": "hunter2"}}), tmp_path)
    assert f"{server}.password" in line
    assert "hunter2" not in line


def test_a_missing_topic_gives_one_line(settings, tmp_path):
    line = failure(changed(settings, kafka={"readings_topic": "absent"}), tmp_path)
    assert "no topic absent" in line


def test_retention_that_overtakes_is_reported_and_more_partitions_are_refused(settings, tmp_path):
    topic = settings.kafka.readings_topic
    send(settings, topic, readings("A", DEFAULT_START_NS, range(10)))
    run_worker(settings, tmp_path)
    send(settings, topic, readings("A", DEFAULT_START_NS, range(10, 40)))
    with closing(kafka.admin(settings.kafka)) as admin:
        with closing(kafka.consumer(settings.kafka)) as consumer:
            ends = consumer.end_offsets([TopicPartition(topic, number) for number in range(2)])
        admin.delete_records({part: 30 for part, end in ends.items() if end})
        with running_worker(settings, tmp_path) as worker:
            wait_for(lambda: "retention removed 20 records" in worker.log, worker)
        admin.create_partitions({topic: 3})
    assert "from 2 to 3 partitions" in failure(settings, tmp_path)


def test_nothing_is_committed_while_influxdb_is_down(own_stack, tmp_path):
    with temporary_settings(own_stack) as settings, lag_meter(settings) as lag:
        settings = changed(settings, worker={"checkpoint_interval_s": 0.2, "session_timeout_s": 6})
        topic = settings.kafka.readings_topic
        messages = readings("A", DEFAULT_START_NS, range(0, 9 * 60 + 20, 5))
        with running_worker(settings, tmp_path) as worker:
            send(settings, topic, messages[:55])
            wait_until_committed(settings, worker)
            own_stack.influx.kill()
            send(settings, topic, messages[55:])
            wait_for(lambda: "retrying" in worker.log, worker)
            time.sleep(2)
            assert lag() >= len(messages) - 62  # the fifth result needs the 63rd reading
            worker.kill()
        own_stack.influx.start()
        run_worker(settings, tmp_path)
        assert query(settings, "SELECT count(level) FROM health")[0]["count"] == 9


def test_measured_mains_is_normal_in_the_worker_and_from_files(reference_dir, settings, tmp_path):
    paths, messages, complete = sorted((reference_dir / "data/mains").glob("*.wav")), [], []
    for path in paths:
        recording = read_recording(path)
        rate = recording.sample_rate_hz
        complete += [(path.name, second) for second in range(int(recording.length / rate))]
        for first in range(0, recording.length, 1600):
            time_ns = DEFAULT_START_NS + round(first / rate * NS_PER_S)
            samples = recording.samples[:, first : first + 1600]
            value = encode_waveform(path.name, "aux", time_ns, rate, ["va"], samples)
            messages.append((path.name, value))
    send(settings, settings.kafka.waveforms_topic, messages)
    run_worker(settings, tmp_path)
    stored = {
        (row["vehicle"], (row["time"] - DEFAULT_START_NS) // NS_PER_S): row["label"]
        for row in query(settings, "SELECT vehicle, label FROM diagnosis")
    }
    output = subprocess.check_output([*RAILWATCH, "diagnose", "--json", *paths])
    from_files = {
        (row["file"].rpartition("/")[2], row["start_s"]): row["label"]
        for row in map(json.loads, output.splitlines())
    }
    assert stored == dict.fromkeys(complete, "normal")
    assert from_files.items() >= stored.items()
