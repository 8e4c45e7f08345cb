"""Sends a simulated fleet to Kafka."""

import time
from collections import Counter
from collections.abc import Callable

from railwatch.connectors import kafka
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind
from railwatch.simulation.fleet import Fleet

_UNCONFIRMED_BYTES = 4 * 2**20  # the client's own buffer has no bound
_MAX_REQUEST_BYTES = 64 * 2**20  # so that the broker's limit is the one that counts


def create_topics(fleet: Fleet, settings: Settings, partitions: int | None = None) -> None:
    """Those that exist are left as they are."""
    for kind in fleet.kinds:
        kafka.ensure_topic(settings.kafka, settings.native_topic(kind), partitions)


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
