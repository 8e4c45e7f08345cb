"""Unpacks fetched records with aiokafka's compiled parser, for both Kafka clients.

kafka-python's own parser is pure Python and costs more than the whole pipeline. Both clients also
copy each parsed record into a larger object, which costs more than decoding it.
"""

from itertools import islice
from typing import Any

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import KafkaError
from aiokafka.record.memory_records import MemoryRecords
from kafka import KafkaConsumer, errors

from railwatch.schemas.stream import Record


class BareRecords(PartitionRecords):
    """Yields the parser's own records: offset, timestamp, key, value and headers."""

    def _consumer_record(self, partition: Any, record: Record) -> Record:
        return record


class _CompiledRecords:
    """Stands in for the class with which kafka-python's fetcher walks one response."""

    leader_epoch = -1

    def __init__(
        self, offset: int, partition: Any, records: Any, aborted_transactions: Any, **_: Any
    ) -> None:
        aborted = [(one.producer_id, one.first_offset) for one in aborted_transactions or ()]
        parser = MemoryRecords(bytes(records._buffer))
        self._records = BareRecords(
            partition, parser, aborted, offset, None, None, True, READ_COMMITTED
        )
        self._drained = False
        self.topic_partition = partition

    def __bool__(self) -> bool:
        return not self._drained

    @property
    def next_fetch_offset(self) -> int:
        return self._records.next_fetch_offset

    def take(self, count: int) -> list[Record]:
        try:
            taken = list(islice(self._records._records_iterator, count))
        except KafkaError as error:
            raise errors.CorruptRecordError(str(error)) from error
        self._drained = len(taken) < count
        return taken

    def drain(self) -> None:
        self._drained = True


def use_compiled_parser(consumer: KafkaConsumer) -> KafkaConsumer:
    consumer._fetcher.PartitionRecords = _CompiledRecords
    return consumer
