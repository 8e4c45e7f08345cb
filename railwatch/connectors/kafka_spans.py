"""Reads fixed stretches of partitions."""

import time
from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

READ_PATIENCE_S = 30.0


def read_spans(consumer: Any, spans: dict[TopicPartition, tuple[int, int]]) -> Iterator[Any]:
    """The records from each partition's first offset up to, and without, its second."""
    ends = {part: end for part, (start, end) in spans.items() if start < end}
    consumer.assign(list(ends))
    for part in ends:
        consumer.seek(part, spans[part][0])
    deadline = time.monotonic() + READ_PATIENCE_S
    while ends:
        for part, records in consumer.poll(timeout_ms=100).items():
            yield from (record for record in records if record.offset < ends[part])
            deadline = time.monotonic() + READ_PATIENCE_S
        for part in [
            part for part, end in ends.items() if (consumer.position(part, 1000) or 0) >= end
        ]:
            consumer.pause(part)
            del ends[part]
        if time.monotonic() > deadline:
            raise KafkaTimeoutError(f"no record came for {READ_PATIENCE_S:g} s")
