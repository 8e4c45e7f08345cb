"""Sends a simulated fleet to Kafka."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

from kafka import TopicPartition

from railwatch.connectors import kafka
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind
from railwatch.simulation.fleet import Fleet

_SIMULATED = "SIM"  # the command's default prefix
_ADVICE = "simulated faults would raise real alerts, so use settings with other topics"
_PATIENCE_MS = 10_000
_UNCONFIRMED_BYTES = 4 * 2**20  # the client's own buffer has no bound
_MAX_REQUEST_BYTES = 64 * 2**20  # so that the broker's limit is the one that counts


def create_topics(fleet: Fleet, settings: Settings, partitions: int | None = None) -> None:
    """Those that exist are left as they are. Those of a real fleet are refused."""
    if settings.sources:
        raise RailwatchError(
            f"the settings have [[sources]], so they are a real fleet's: {_ADVICE}"
        )
    for kind in fleet.kinds:
        topic = settings.native_topic(kind)
        kafka.ensure_topic(settings.kafka, topic, partitions)
        for name in _latest_vehicles(settings, topic):
            if not name.startswith((_SIMULATED, fleet.prefix)):
                raise RailwatchError(f"topic {topic} carries vehicle {name!r}: {_ADVICE}")


def _latest_vehicles(settings: Settings, topic: str) -> list[str]:
    """The key of each partition's last record."""
    count = kafka.partition_counts(settings.kafka, [topic])[topic]
    addresses = [TopicPartition(topic, number) for number in range(count)]
    keys: list[bytes | None] = []
    with (
        closing(kafka.consumer(settings.kafka)) as consumer,
        kafka.explained(settings.kafka, f"read topic {topic}"),
    ):
        starts, ends = consumer.beginning_offsets(addresses), consumer.end_offsets(addresses)
        if waiting := {address for address in addresses if ends[address] > starts[address]}:
            consumer.assign(list(waiting))
        for address in waiting:
            # A transaction's marker takes up the last offset.
            consumer.seek(address, max(starts[address], ends[address] - 2))
        while waiting and (batches := consumer.poll(timeout_ms=_PATIENCE_MS)):
            keys += [records[-1].key for records in batches.values()]
            waiting -= batches.keys()
    return [(key or b"").decode(errors="replace") for key in keys]


def publish(
    fleet: Fleet,
    settings: Settings,
    on_progress: Callable[[int], None] = lambda stamp_ms: None,
) -> Counter[Kind]:
    """Returns how many messages the broker confirmed.

    An endless fleet is sent at the pace of the wall clock once it has caught up with it.
    """
    topics = {kind: settings.native_topic(kind) for kind in fleet.kinds}
    producer = kafka.producer(settings.kafka, max_request_size=_MAX_REQUEST_BYTES)
    sent: Counter[Kind] = Counter()
    failures: list[Exception] = []

    def confirm() -> None:
        producer.flush()
        if failures:
            raise failures[0]

    try:
        with kafka.explained(settings.kafka, f"write to topic {' and '.join(topics.values())}"):
            unconfirmed = 0
            for message in fleet.messages():
                is_early = fleet.endless and message.timestamp / 1000 > time.time()
                if is_early or unconfirmed > _UNCONFIRMED_BYTES:
                    confirm()
                    on_progress(message.timestamp)
                    unconfirmed = 0
                if is_early:
                    time.sleep(max(message.timestamp / 1000 - time.time(), 0))
                topic = topics[message.kind]
                producer.send(
                    topic, message.value, message.key, timestamp_ms=message.timestamp
                ).add_errback(failures.append)
                unconfirmed += len(message.value)
                sent[message.kind] += 1
            confirm()
    finally:
        producer.close(timeout=2)
    return sent
