"""Measures lag, notices records lost to retention, and writes the worker's status point."""

import logging
import socket
import time
from collections.abc import Sequence

from kafka import TopicPartition

from railwatch.agents.forwarding import Forwarding
from railwatch.agents.metrics import Metrics
from railwatch.agents.sink import Job, Sink
from railwatch.agents.worker import Worker
from railwatch.connectors import kafka
from railwatch.connectors.kafka_probe import KafkaUnreachable
from railwatch.connectors.points import status_line
from railwatch.schemas.servers import KafkaSettings

INTERVAL_S = 5

log = logging.getLogger(__name__)


def beat(
    settings: KafkaSettings,
    worker: Worker,
    forwardings: Sequence[Forwarding],
    sink: Sink,
    metrics: Metrics,
) -> None:
    consumer, name = kafka.consumer(settings, metrics_enabled=False), socket.gethostname()
    while True:
        time.sleep(INTERVAL_S)
        holes = [worker.holes.popleft() for _ in range(len(worker.holes))]
        offsets = worker.offsets()
        addresses = [TopicPartition(*address) for address in offsets]
        try:
            with kafka.explained(settings, "list offsets"):
                starts = consumer.beginning_offsets(addresses, 10_000) if addresses else {}
                ends = consumer.end_offsets(addresses, 10_000) if addresses else {}
        except KafkaUnreachable as error:
            # No status either, so that the alert for a dead worker covers this too.
            worker.kafka_trouble = str(error)
            worker.holes.extend(holes)
            continue
        worker.kafka_trouble = ""
        for address, first, after in holes:
            if (lost := min(starts.get(address, 0), after) - first) > 0:
                metrics.count("records_expired", lost)
                log.error(
                    "retention removed %d records of %s[%d], from offset %d, before they were read",
                    *(lost, *address, first),
                )
        metrics.lag_records = sum(forwarding.lag_records for forwarding in forwardings) + sum(
            max(0, ends[address] - max(offset, starts[address]))
            for address, offset in offsets.items()
        )
        if not sink.trouble:
            sink.put(Job([status_line(metrics.status(name, time.time_ns()))]))
