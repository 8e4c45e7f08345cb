"""Unpacks fetched records a batch at a time with aiokafka's compiled parser, for both clients.

kafka-python's own parser is pure Python and costs more than the whole pipeline. Both clients copy
each parsed record into a larger object, and aiokafka computes checksums without the processor's
instruction for them. Either costs more than decoding the record.
"""

import struct
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException, KafkaError
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords
from crc32c import crc32c
from kafka import KafkaConsumer, errors

from railwatch.schemas.stream import Record

# Of a record batch: its length after the first 12 bytes, its format, and the checksum of the rest.
_HEADER = struct.Struct(">8xi4xbI")
_KEEP_GIL = 0  # handing it to another thread and back takes longer than a checksum


class _Response:
    """One partition's part of a fetch response. Its last batch may be cut short."""

    def __init__(self, payload: bytes) -> None:
        self._batches = MemoryRecords(payload)
        self._view = memoryview(payload)
        self._start = 0
        self.has_next = self._batches.has_next
        self.size_in_bytes = self._batches.size_in_bytes

    def next_batch(self) -> Any:
        batch, start = self._batches.next_batch(), self._start
        length, version, checksum = _HEADER.unpack_from(self._view, start)
        self._start += 12 + length
        if version < 2:  # written before Kafka 0.11
            intact = batch.validate_crc()
        else:
            found = crc32c(self._view[start + _HEADER.size : self._start], 0, _KEEP_GIL)
            intact = found == checksum
        if not intact:
            raise CorruptRecordException("a batch of records fails its checksum")
        return batch


class CommittedRecords:
    """A response's records from `offset` on, less transaction markers and aborted records.

    `aborted` gives the producer and first offset of each aborted transaction.
    """

    def __init__(
        self, _: Any, response: _Response, aborted: Iterable[Sequence[int]], offset: int, *__: Any
    ) -> None:
        self.next_fetch_offset = self._unpacked_to = offset
        self._response = response
        self._aborted = sorted([(first, who) for who, first in aborted or ()], reverse=True)
        self._aborting: set[int] = set()
        self._held: list[Record] = []

    def __bool__(self) -> bool:
        return bool(self._held) or self._response.has_next()

    def take(self, count: int) -> list[Record]:
        """Unpacks no more than it must, since a compressed response can grow a thousandfold."""
        held, response = self._held, self._response
        while len(held) < count and response.has_next():
            batch = response.next_batch()
            if not ((batch.is_transactional and self._is_aborted(batch)) or batch.is_control_batch):
                if self._unpacked_to == self.next_fetch_offset:  # it may begin before the offset
                    held += [record for record in batch if record.offset >= self._unpacked_to]
                else:
                    held += batch
            self._unpacked_to = max(self._unpacked_to, batch.next_offset)
        taken, self._held = held[:count], held[count:]
        self.next_fetch_offset = self._held[0].offset if self._held else self._unpacked_to
        return taken

    def _is_aborted(self, batch: Any) -> bool:
        while self._aborted and self._aborted[-1][0] <= batch.base_offset:
            self._aborting.add(self._aborted.pop()[1])
        markers = batch if batch.is_control_batch else ()
        if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in markers):
            self._aborting.discard(batch.producer_id)
        return batch.producer_id in self._aborting


class _AiokafkaResult(fetcher.FetchResult):
    _partition_records: Any

    def getall(self, max_records: int | None = None) -> list[Record]:
        if not self.check_assignment(self._topic_partition) or not self.has_more():
            return []
        taken = self._partition_records.take(max_records or sys.maxsize)
        self._update_position()
        self._partition_records = self._partition_records or None
        return taken


class _KafkaPythonRecords(CommittedRecords):
    leader_epoch = -1

    def __init__(
        self, offset: int, partition: Any, records: Any, aborted_transactions: Any, **_: Any
    ) -> None:
        aborted = [(one.producer_id, one.first_offset) for one in aborted_transactions or ()]
        super().__init__(partition, _Response(bytes(records._buffer)), aborted, offset)
        self.topic_partition = partition

    def take(self, count: int) -> list[Record]:
        try:
            return super().take(count)
        except KafkaError as error:
            raise errors.CorruptRecordError(str(error)) from error

    def drain(self) -> None:
        self._held, self._response = [], _Response(b"")


def use_in_aiokafka() -> None:
    """For every consumer of this process, which must read with `getmany`."""
    classes = {
        "MemoryRecords": _Response,
        "PartitionRecords": CommittedRecords,
        "FetchResult": _AiokafkaResult,
    }
    vars(fetcher).update(classes)


def use_compiled_parser(consumer: KafkaConsumer) -> KafkaConsumer:
    consumer._fetcher.PartitionRecords = _KafkaPythonRecords
    return consumer
