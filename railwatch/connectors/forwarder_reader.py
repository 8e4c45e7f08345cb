"""Reads the partitions of all source topics as one stream of mapped records, in rounds."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from railwatch.connectors.source_mappers import SourceMappers
from railwatch.processors.mapping.mapped import Mapped
from railwatch.processors.mapping.mappers import map_records
from railwatch.processors.mapping.merge import Merger

log = logging.getLogger(__name__)

REQUEST_TIMEOUT_MS = 10_000
POLL_MS = 100
ROUND_RECORDS = 5000
SLICE_BYTES = 64 * 1024  # of records mapped at a time
MAX_EMPTY_POLLS = 300


class MergedReader:
    """Starts at the group's committed offsets. After any error, make a new one."""

    def __init__(
        self, consumer: KafkaConsumer, partitions: Sequence[TopicPartition], mappers: SourceMappers
    ) -> None:
        self.lag = 0
        self._consumer = consumer
        self._mappers = {topic: mappers.for_topic(topic) for topic, _ in partitions}
        self._merger = Merger(partitions)
        self._fetched: dict[TopicPartition, deque[Any]] = {part: deque() for part in partitions}
        self._empty_polls = 0
        consumer.assign(list(partitions))
        firsts = consumer.beginning_offsets(list(partitions), timeout_ms=REQUEST_TIMEOUT_MS)
        for part in partitions:
            committed = consumer.committed(part, timeout_ms=REQUEST_TIMEOUT_MS)
            consumer.seek(part, firsts[part] if committed is None else committed)

    def next_round(self) -> list[tuple[TopicPartition, Mapped]]:
        """The next records in order. Waits a moment at most, so it is often empty."""
        # Only what lies before one cut across all partitions is merged. Otherwise a record could
        # overtake an earlier one that is in another partition but not fetched yet.
        ends = self._consumer.end_offsets(list(self._fetched), timeout_ms=REQUEST_TIMEOUT_MS)
        self.lag = sum(max(ends[part] - offset, 0) for part, offset in self.offsets().items())
        lagging = self._fill(ends)
        if any(self._unmerged(part) > end for part, end in ends.items()):
            self._poll()  # the broker says so if the topic was made anew and is shorter
        while any(map(self._merger.has_room, lagging)):
            if not self._poll():
                return []
            lagging = self._fill(ends)
        self._empty_polls = 0
        return self._merger.take(lagging, ROUND_RECORDS)

    def offsets(self) -> dict[TopicPartition, int]:
        """For each partition, the first offset that no round has returned."""
        return {
            part: self._unmerged(part)
            if (first := self._merger.first_offset(part)) is None
            else first
            for part in self._fetched
        }

    def _unmerged(self, part: TopicPartition) -> int:
        if fetched := self._fetched[part]:
            return fetched[0].offset
        position = self._consumer.position(part, timeout_ms=REQUEST_TIMEOUT_MS)
        if position is None:
            raise KafkaTimeoutError(f"no position in {part.topic}")
        return position

    def _fill(self, ends: dict[TopicPartition, int]) -> list[TopicPartition]:
        """Maps fetched records into the merger, and returns the partitions short of their end."""
        for part, fetched in self._fetched.items():
            while fetched and fetched[0].offset < ends[part] and self._merger.has_room(part):
                records, size = [], 0
                while fetched and fetched[0].offset < ends[part] and size < SLICE_BYTES:
                    records.append(fetched.popleft())
                    size += len(records[-1].value or b"") + 100
                self._merger.add(part, map_records(self._mappers[part.topic], part.topic, records))
        return [part for part, end in ends.items() if self._unmerged(part) < end]

    def _poll(self) -> bool:
        self._consumer.pause(*(part for part, fetched in self._fetched.items() if fetched))
        self._consumer.resume(*(part for part, fetched in self._fetched.items() if not fetched))
        try:
            polled = self._consumer.poll(timeout_ms=POLL_MS)
        except OffsetOutOfRangeError as error:
            for part, offset in error.args[0].items():
                self._start_over(part, offset)
            return True
        for part, records in polled.items():
            self._fetched[part].extend(records)
        self._empty_polls = 0 if polled else self._empty_polls + 1
        if self._empty_polls > MAX_EMPTY_POLLS:
            raise KafkaTimeoutError("a partition has records, but gives none")
        return bool(polled)

    def _start_over(self, part: TopicPartition, offset: int) -> None:
        first = self._consumer.beginning_offsets([part], timeout_ms=REQUEST_TIMEOUT_MS)[part]
        log.warning(
            "%s partition %d no longer holds offset %d: records were deleted before they were "
            "forwarded. Going on from offset %d",
            *(part.topic, part.partition, offset, first),
        )
        self._consumer.seek(part, first)
