"""Hands a transactional kafka-python producer whole batches, built by aiokafka's compiled builder.

The producer's own `send` costs twice as much as mapping a record. Sequence numbers, retries and
the transaction are still the producer's.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from kafka import KafkaProducer, TopicPartition
from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

_FORMAT = 2

# Its timestamp in milliseconds, key, value and headers.
NewRecord = tuple[int | None, bytes, bytes, list[tuple[str, bytes]]]


class _Builder(DefaultRecordBatchBuilder):
    def set_producer_state(self, who: int, epoch: int, sequence: int, _transactional: bool) -> None:
        super().set_producer_state(who, epoch, sequence)


def send_in_batches(producer: KafkaProducer, topic: str, records: Iterable[NewRecord]) -> list[Any]:
    """As `send` for each record, but with a future for each batch. Call it within a transaction."""
    # A batch that was split would report the fate of its first half alone.
    producer._sender._can_split = lambda *_: False
    count = len(producer.partitions_for(topic))
    partition_of = cache(lambda key: (murmur2(key) & 0x7FFFFFFF) % count)
    by_partition: dict[int, list[NewRecord]] = defaultdict(list)
    for record in records:
        by_partition[partition_of(record[1])].append(record)

    futures, accumulator = [], producer._accumulator
    for number, waiting in by_partition.items():
        partition = TopicPartition(topic, number)
        producer._transaction_manager.maybe_add_partition_to_transaction(partition)
        while waiting:
            batch, future = _first_batch(partition, waiting, producer.config["batch_size"])
            futures.append(future)
            del waiting[: batch.record_count]
            with accumulator._tp_lock(partition):
                accumulator._incomplete.add(batch)
                accumulator._batches[partition].append(batch)
    producer._sender.wakeup()
    return futures


def _first_batch(
    partition: TopicPartition, records: list[NewRecord], size_bytes: int
) -> tuple[ProducerBatch, Any]:
    """A batch of as many records as fit, at least one, and its future."""
    contents = MemoryRecordsBuilder(_FORMAT, 0, size_bytes)
    # Uncompressed and transactional. The producer fills in its id, epoch and sequence as it sends.
    contents._builder = builder = _Builder(_FORMAT, 0, True, -1, -1, -1, size_bytes)
    batch = ProducerBatch(partition, contents)
    future, count = batch.try_append(*records[0]), 1
    while count < len(records) and builder.append(count, *records[count]):
        count += 1
    contents.skip(count - 1)  # the records that it did not see pass
    return batch, future
