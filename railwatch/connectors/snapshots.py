"""Keeps partitions' snapshots in Kafka.

`<group>.snapshots` is compacted and holds the latest of each. `<group>.history` keeps one for
every hour of data, from which a backfill starts. Each input partition has a partition of its own
in both, so that its latest snapshot is one record away.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

import msgspec
import zstandard
from kafka import KafkaConsumer, TopicPartition

from railwatch.connectors import kafka
from railwatch.connectors.kafka_history import read_range
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.servers import KafkaSettings
from railwatch.schemas.snapshot import SNAPSHOT_VERSION, Snapshot
from railwatch.schemas.stream import KINDS, Kind

MAX_SNAPSHOT_BYTES = 64 << 20

Shelf = Literal["snapshots", "history"]

_SIZE = {"max.message.bytes": str(MAX_SNAPSHOT_BYTES)}
_CONFIGS: dict[Shelf, dict[str, str]] = {
    # Only closed segments are compacted, so they must close often.
    "snapshots": _SIZE | {"cleanup.policy": "compact", "segment.ms": "600000"},
    # It should outlast the inputs, whose retention a worker may not be permitted to look up.
    "history": _SIZE | {"retention.ms": str(366 * 86_400_000), "retention.bytes": str(1 << 30)},
}


class Partition(NamedTuple):
    kind: Kind
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"

    @property
    def address(self) -> TopicPartition:
        return TopicPartition(self.topic, self.number)


class _Header(msgspec.Struct):
    version: int


class SnapshotStore:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._counts: dict[Shelf, int] = {}

    def create_topics(self, most_partitions: int) -> None:
        for shelf, config in _CONFIGS.items():
            self._counts[shelf] = kafka.ensure_topic(
                self._settings, self._topic(shelf), len(KINDS) * most_partitions, config
            )

    def message(self, shelf: Shelf, partition: Partition, snapshot: Snapshot) -> dict[str, object]:
        """Arguments of a producer's `send`."""
        topic, number = self._place(shelf, partition)
        value = encode_snapshot(snapshot)
        return {"topic": topic, "partition": number, "key": _key(partition), "value": value}

    def latest(self, partitions: Iterable[Partition]) -> dict[Partition, Snapshot]:
        found = {}
        with closing(kafka.consumer(self._settings, fetch_max_wait_ms=10)) as consumer:
            for partition in partitions:
                # The last record is another's only where input partitions have come to share one.
                for last_only in (True, False):
                    if last := deque(self._values(consumer, "snapshots", partition, last_only), 1):
                        found[partition] = decode_snapshot(str(partition), last[0])
                        break
        return found

    def history(self, partition: Partition) -> Iterator[Snapshot]:
        with closing(kafka.consumer(self._settings, fetch_max_wait_ms=10)) as consumer:
            for value in self._values(consumer, "history", partition, last_only=False):
                yield decode_snapshot(str(partition), value)

    def _values(
        self, consumer: KafkaConsumer, shelf: Shelf, partition: Partition, last_only: bool
    ) -> Iterator[bytes]:
        topic = self._topic(shelf)
        if shelf not in self._counts:
            if kafka.permitted_operations(self._settings, topic) is None:
                return  # no worker has run yet
            self._counts[shelf] = kafka.partition_counts(self._settings, [topic])[topic]
        place = self._place(shelf, partition)
        with kafka.explained(self._settings, f"read topic {topic}"):
            first = consumer.beginning_offsets([place])[place]
            end = consumer.end_offsets([place])[place]
            start = max(first, end - 1) if last_only else first
            for records in read_range(consumer, place, start, end):
                yield from (r.value for r in records if r.key == _key(partition) and r.value)

    def _topic(self, shelf: Shelf) -> str:
        return f"{self._settings.group}.{shelf}"

    def _place(self, shelf: Shelf, partition: Partition) -> TopicPartition:
        number = partition.number * len(KINDS) + KINDS.index(partition.kind)
        return TopicPartition(self._topic(shelf), number % self._counts[shelf])


def _key(partition: Partition) -> bytes:
    return f"{partition.topic}/{partition.number}".encode()


def encode_snapshot(snapshot: Snapshot) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(snapshot), 1)


def decode_snapshot(partition: str, value: bytes) -> Snapshot:
    try:
        packed = zstandard.decompress(value)
        version = msgspec.msgpack.decode(packed, type=_Header).version
        if version != SNAPSHOT_VERSION:
            raise RailwatchError(
                f"the snapshot of {partition} has format {version}, which only a newer "
                "railwatch reads: upgrade this one"
            )
        return msgspec.msgpack.decode(packed, type=Snapshot)
    except (zstandard.ZstdError, msgspec.MsgspecError) as error:
        raise RailwatchError(
            f"the snapshot of {partition} is damaged ({error}): "
            "give kafka.group a new name to rebuild the state from the topic"
        ) from None
