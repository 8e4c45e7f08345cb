"""Our unpacking of fetch responses, on batches that a broker can't be made to send."""

import struct

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from crc32c import crc32c

from railwatch.connectors.kafka_records import CommittedRecords, _Response

ABORT, COMMIT = b"\0\0\0\0", b"\0\0\0\1"


def batch(first, count, producer=-1, marker=None):
    builder = DefaultRecordBatchBuilder(2, 0, producer >= 0, producer, 0, 0, 1 << 20)
    for number in range(count):
        builder.append(number, 0, marker, b"value", [])
    built = bytearray(builder.build())
    built[22] |= 0x20 * bool(marker)
    struct.pack_into(">q", built, 0, first)
    struct.pack_into(">I", built, 17, crc32c(built[21:]))
    return bytes(built)


def unpacked(payload, offset=0, aborted=(), count=100):
    records, offsets = CommittedRecords(None, _Response(payload), aborted, offset), []
    while records:
        taken = records.take(count)
        assert len(taken) <= count
        offsets += [record.offset for record in taken]
        assert not offsets or records.next_fetch_offset > offsets[-1]
    return offsets, records.next_fetch_offset


@pytest.mark.parametrize("count", [1, 2, 100])
def test_reading_starts_in_mid_batch_and_stops_before_one_that_is_cut_short(count):
    payload = batch(0, 5) + batch(5, 3) + batch(8, 3)[:-1]
    assert unpacked(payload, offset=3, count=count) == ([3, 4, 5, 6, 7], 8)


@pytest.mark.parametrize("count", [1, 100])
def test_markers_and_aborted_records_are_passed_over(count):
    payload = batch(0, 2, producer=7) + batch(2, 1, producer=8) + batch(3, 1, 7, ABORT)
    payload += batch(4, 2, producer=7) + batch(6, 1, 7, COMMIT) + batch(7, 1, 8, COMMIT)
    assert unpacked(payload, aborted=[(7, 0)], count=count) == ([2, 4, 5], 8)


def test_a_damaged_batch_is_refused():
    with pytest.raises(CorruptRecordException):
        unpacked(batch(0, 2) + batch(2, 2).replace(b"value", b"valve"))
