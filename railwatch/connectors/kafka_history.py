"""Reads a finite stretch of one partition."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from kafka import KafkaConsumer, TopicPartition, errors

from railwatch.connectors import kafka
from railwatch.connectors.kafka_records import use_compiled_parser
from railwatch.schemas.servers import KafkaSettings
from railwatch.schemas.stream import Record

PATIENCE_S = 120


def history_consumer(settings: KafkaSettings, batch_records: int) -> KafkaConsumer:
    """For long reads. It fails, and does not skip ahead, where retention overtakes it."""
    consumer = kafka.consumer(
        settings,
        auto_offset_reset="none",
        fetch_max_wait_ms=10,
        max_partition_fetch_bytes=4 << 20,
        max_poll_records=batch_records,
        metrics_enabled=False,
    )
    return use_compiled_parser(consumer)


def read_range(
    consumer: KafkaConsumer, partition: TopicPartition, start: int, end: int
) -> Iterator[Sequence[Record]]:
    """Batches of the committed records at offsets in [start, end)."""
    if start >= end:
        return
    consumer.assign([partition])
    consumer.seek(partition, start)
    position, moved_at = start, time.monotonic()
    while position < end:
        records = consumer.poll(timeout_ms=1000).get(partition, [])
        if records := records[: bisect_left(records, end, key=attrgetter("offset"))]:
            yield records
        if (reached := consumer.position(partition)) != position:
            position, moved_at = reached, time.monotonic()
        elif time.monotonic() - moved_at > PATIENCE_S:
            raise errors.KafkaTimeoutError(f"no answer for {PATIENCE_S} s")
