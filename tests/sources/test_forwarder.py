import json
import os
import random
import select
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition

from railwatch.connectors import forwarder, kafka
from railwatch.connectors.dead_letters import ORIGIN_HEADER, read_dead_letters
from railwatch.connectors.forwarder import Forwarder, keyed_topic_configs
from railwatch.connectors.kafka_batches import send_in_batches
from railwatch.connectors.source_mappers import DecoderUnavailable
from railwatch.processors.mapping.formats import PARSERS
from railwatch.schemas.errors import RailwatchError
from tests.servers import changed, temporary_settings
from tests.sources.broker import forwarding, keyed_topic, new_topic, produce
from tests.sources.samples import START_MS, START_NS, as_bytes, reading
from tests.workers import read_all, wait_for

VEHICLES = 5


def with_source(settings, topics, **keys):
    return changed(settings, sources=[{"kind": "readings", "topics": topics} | keys])


def scattered(places, numbers):
    """Numbered readings of a few vehicles, each in any of the (topic, partition) places."""
    for number in numbers:
        topic, partition = random.Random(number).choice(places)
        value = reading(vehicle=f"T{number % VEHICLES}", time=START_NS + number)
        yield {"topic": topic, "partition": partition, "value": value}


def assert_each_once_and_in_order(settings, numbers):
    found = defaultdict(list)
    for record in read_all(settings, settings.pipeline_topics()["readings"]):
        message = json.loads(record.value)
        assert record.key == message["vehicle"].encode()
        found[message["vehicle"]].append(message["time"] - START_NS)
    assert found == {f"T{v}": [n for n in numbers if n % VEHICLES == v] for v in range(VEHICLES)}


def test_vehicles_that_span_filled_topics_come_out_keyed_and_in_order(settings):
    wide, other = new_topic(settings, "tcms-a", 4), new_topic(settings, "tcms-b", 1)
    settings = with_source(settings, f"{settings.kafka.group}.tcms-*")
    keyed = keyed_topic(settings)
    native = settings.kafka.readings_topic
    places = [(wide, 0)] * 8 + [(wide, 1), (wide, 2), (other, 0), (native, 1)]  # two stay idle
    with closing(kafka.producer(settings.kafka, transactional_id=wide)) as aborting:
        aborting.init_transactions()
        aborting.begin_transaction()
        aborting.send(other, as_bytes(reading(vehicle="aborted"))).get()
        aborting.abort_transaction()
    # More than one partition's share of the merge, so that it takes several rounds.
    produce(settings, (m | {"timestamp_ms": START_MS} for m in scattered(places, range(12_000))))
    produce(settings, [{"topic": wide, "partition": 1, "key": b"gw", "value": b"{broken"}])

    with forwarding(settings) as done:
        counters = done(12_001)
        wait_for(lambda: counters.lag == 0)
    assert (counters.forwarded, counters.rejected, counters.skipped) == (12_000, 1, 0)
    assert_each_once_and_in_order(settings, range(12_000))

    sources = {
        f"{r.topic}/{r.partition}/{r.offset}".encode(): r.value for r in read_all(settings, other)
    }
    copies = {dict(r.headers)[ORIGIN_HEADER]: r for r in read_all(settings, keyed)}
    assert {origin: copies[origin].value for origin in sources} == sources
    assert {record.timestamp for record in copies.values()} == {START_MS}
    (letter,) = read_dead_letters(settings)
    assert (letter.rejection.topic, letter.rejection.partition) == (wide, 1)
    assert (letter.rejection.key, letter.value) == (b"gw", b"{broken")


def test_new_topics_and_partitions_are_noticed(settings, monkeypatch):
    monkeypatch.setattr(forwarder, "DISCOVERY_S", 0.2)
    settings = with_source(settings, f"{settings.kafka.group}.tcms-*")
    keyed_topic(settings)
    with forwarding(settings) as done:
        produce(settings, scattered([(settings.kafka.readings_topic, 0)], range(10)))
        done(10)
        topic = new_topic(settings, "tcms-new", 1)
        produce(settings, scattered([(topic, 0)], range(10, 20)))
        done(20)
        with closing(kafka.admin(settings.kafka)) as admin:
            admin.create_partitions({topic: 2})
        wait_for(lambda: kafka.partition_counts(settings.kafka, [topic])[topic] == 2)
        produce(settings, scattered([(topic, 1)], range(20, 30)))
        done(30)
    assert_each_once_and_in_order(settings, range(30))


def test_kills_and_a_zombie_neither_lose_nor_repeat_a_record(settings, config_file):
    topic = new_topic(settings, "tcms", 3)
    settings = with_source(settings, topic)
    keyed = keyed_topic(settings)
    places = [(topic, number) for number in range(3)]
    junk = {"topic": topic, "value": b"junk"}
    messages = list(scattered(places, range(1000)))
    produce(settings, [x for n, m in enumerate(messages) for x in [m, junk][: 1 + (n % 20 == 0)]])
    command = [sys.executable, "-m", "tests.sources.forwarder_process", config_file(settings)]

    killed = subprocess.run([*command, "send_offsets_to_transaction", "SIGKILL"], timeout=90)
    assert killed.returncode == -signal.SIGKILL
    frozen = [*command, "commit_transaction", "SIGSTOP"]
    with subprocess.Popen(frozen, stderr=subprocess.PIPE) as zombie:
        try:
            assert os.WIFSTOPPED(os.waitpid(zombie.pid, os.WUNTRACED)[1])
            with forwarding(settings) as done:
                done(1050 - 4 * 100)  # each of the two had committed two rounds
            # It wakes about to commit records that were forwarded meanwhile, and older offsets.
            zombie.send_signal(signal.SIGCONT)
            assert select.select([zombie.stderr], [], [], 60)[0]
            assert b"Fenced" in zombie.stderr.readline()
            produce(settings, scattered(places, range(1000, 1100)))
            wait_for(lambda: len(read_all(settings, keyed)) >= 1100)
        finally:
            zombie.kill()
    assert_each_once_and_in_order(settings, range(1100))
    assert len(read_all(settings, settings.kafka.dead_letter_topic)) == 50


def test_a_broker_that_dies_in_mid_transaction_is_ridden_out(own_stack, monkeypatch):
    with temporary_settings(own_stack) as settings:
        topic = settings.kafka.readings_topic
        settings = with_source(settings, topic)
        keyed = keyed_topic(settings)
        places, commit = [(topic, 0), (topic, 1)], KafkaProducer.commit_transaction
        killed = threading.Event()

        def commit_to_a_dead_broker(producer):
            if not killed.is_set():
                own_stack.kafka.kill()
                killed.set()
            commit(producer)

        produce(settings, scattered(places, range(100)))
        monkeypatch.setattr(KafkaProducer, "commit_transaction", commit_to_a_dead_broker)
        with forwarding(settings):
            assert killed.wait(60)
            own_stack.kafka.start()
            produce(settings, scattered(places, range(100, 200)))
            wait_for(lambda: len(read_all(settings, keyed)) >= 200)
        assert_each_once_and_in_order(settings, range(200))


def test_records_deleted_before_they_were_forwarded_are_reported(settings, caplog):
    topic = settings.kafka.readings_topic
    settings = with_source(settings, topic)
    keyed_topic(settings)
    produce(settings, scattered([(topic, 0)], range(10)))
    with forwarding(settings) as done:
        done(10)
    produce(settings, scattered([(topic, 0)], range(10, 30)))
    with closing(kafka.admin(settings.kafka)) as admin:
        admin.delete_records({TopicPartition(topic, 0): 20})
    with forwarding(settings) as done:
        done(10)
    assert_each_once_and_in_order(settings, [*range(10), *range(20, 30)])
    assert "no longer holds offset 10" in caplog.text


def test_whole_batches_hold_what_single_sends_would(settings):
    batched, single = new_topic(settings, "batched", 3), new_topic(settings, "single", 3)
    rng = random.Random(0)
    records = [
        (START_MS + rng.randrange(999), f"T{n % 7}é".encode(), rng.randbytes(size), [("n", b"1")])
        for n, size in enumerate(rng.choices([1, 300, 5000], k=200))
    ]
    with closing(kafka.producer(settings.kafka, transactional_id=batched, batch_size=4096)) as both:
        both.init_transactions()
        for part, end in (
            (records[:9], both.abort_transaction),
            (records, both.commit_transaction),
        ):
            both.begin_transaction()
            sent = send_in_batches(both, batched, part)
            sent += [both.send(single, v, k, h, timestamp_ms=ms) for ms, k, v, h in part]
            for future in sent:
                future.get(60)
            end()

    def contents(topic):
        wait_for(lambda: len(read_all(settings, topic)) >= len(records))
        found = [
            (r.partition, r.offset, r.timestamp, r.key, r.value, r.headers)
            for r in read_all(settings, topic)
        ]
        return sorted(found)

    assert contents(batched) == contents(single)


def test_a_round_that_the_broker_refuses_is_named_and_commits_nothing(settings):
    topic = settings.kafka.readings_topic
    settings = with_source(settings, topic)
    keyed = settings.pipeline_topics()["readings"]
    kafka.ensure_topic(settings.kafka, keyed, 1, {"max.message.bytes": "2000"})
    large = {"topic": topic, "partition": 0, "value": reading(vehicle="T0", note="x" * 3000)}
    produce(settings, [*scattered([(topic, 0)], range(5)), large])
    with pytest.raises(RailwatchError, match="TooLarge"):
        Forwarder(settings, "readings").run(threading.Event())
    with closing(kafka.admin(settings.kafka)) as admin:
        name = f"{settings.kafka.group}.forwarder.readings"
        assert admin.list_group_offsets(name) == {name: {}}
    assert not read_all(settings, keyed)


def test_a_forwarder_whose_decoder_must_wait_shows_its_lag_and_catches_up(settings, monkeypatch):
    registry_is_up = threading.Event()

    def parse(payload):
        if not registry_is_up.is_set():
            raise DecoderUnavailable("no registry")
        return json.loads(payload)

    monkeypatch.setitem(PARSERS, "json", parse)
    monkeypatch.setattr(forwarder, "RETRY_S", 0.1)
    topic = settings.kafka.readings_topic
    settings = with_source(settings, topic, format="json")
    keyed_topic(settings)
    produce(settings, scattered([(topic, 0), (topic, 1)], range(30)))
    with forwarding(settings) as done:
        wait_for(lambda: done(0).lag == 30, timeout_s=30)
        registry_is_up.set()
        wait_for(lambda: done(30).lag == 0)
    assert_each_once_and_in_order(settings, range(30))


def test_a_missing_source_topic_is_named(settings):
    settings = with_source(settings, "no.such.topic")
    with pytest.raises(RailwatchError, match=r"no topic no\.such\.topic"):
        Forwarder(settings, "readings").run(threading.Event())


def test_the_keyed_topic_outlasts_its_sources(settings):
    month_ms, topic = str(30 * 86_400_000), f"{settings.kafka.group}.month"
    kafka.ensure_topic(settings.kafka, topic, 1, {"retention.ms": month_ms})
    settings = with_source(settings, topic)
    assert keyed_topic_configs(settings, "readings")["retention.ms"] == "-1"  # the native topic's
    alone = changed(settings, kafka={"readings_topic": ""})
    assert keyed_topic_configs(alone, "readings")["retention.ms"] == month_ms
