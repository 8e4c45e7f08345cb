"""The dead-letter topic: each record that was set aside, with its origin and cause.

A dead letter's value is the original's bytes, so that standard tools can show or resend it. All
else is in a header. Its key is the origin's position, however often the record is rejected.
"""

import heapq
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import msgspec
from kafka import TopicPartition

from railwatch.connectors import kafka
from railwatch.connectors.kafka_history import read_range
from railwatch.connectors.kafka_records import use_compiled_parser
from railwatch.schemas.message_limits import MAX_DETAIL_LENGTH
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Record, Rejected

FORMAT_VERSION = 1
HEADER = "railwatch.rejected"
ORIGIN_HEADER = "railwatch.origin"  # on a forwarded message: topic/partition/offset
# With its header, this fits a broker's default limit of 1 MiB.
MAX_VALUE_BYTES = 1_000_000
MAX_KEY_BYTES = 1024
EXCERPT_BYTES = 240
# A record is rejected again only by the replay after a restart, so its letters lie close together.
REMEMBERED_LETTERS = 200_000


class Rejection(msgspec.Struct, frozen=True, omit_defaults=True):
    """The JSON in a dead letter's header."""

    version: int
    topic: str
    partition: int
    offset: int
    timestamp_ms: int | None  # the original's Kafka timestamp
    key: bytes | None  # the original's
    size_bytes: int | None  # of the original's value, None for a tombstone
    cause: str
    detail: str
    forwarded_from: str | None = None


class DeadLetter(msgspec.Struct, frozen=True):
    rejection: Rejection
    value: bytes
    rejected_ms: int


def position(topic: str, partition: int, offset: int) -> bytes:
    return f"{topic}/{partition}/{offset}".encode()


def send_dead_letter(
    producer: Any,
    settings: Settings,
    topic: str,
    partition: int,
    record: Record,
    rejected: Rejected,
) -> Any:
    """Returns what the producer's `send` does. The caller must see that it succeeds."""
    origin = dict(getattr(record, "headers", ())).get(ORIGIN_HEADER)
    rejection = Rejection(
        FORMAT_VERSION,
        topic,
        partition,
        record.offset,
        record.timestamp,
        record.key and record.key[:MAX_KEY_BYTES],
        None if record.value is None else len(record.value),
        rejected.cause,
        rejected.detail[:MAX_DETAIL_LENGTH],
        origin[:MAX_KEY_BYTES].decode(errors="replace") if origin else None,
    )
    # Stamped now: under the original's stamp, retention might delete it at once.
    return producer.send(
        settings.kafka.dead_letter_topic,
        key=position(topic, partition, record.offset),
        value=(record.value or b"")[:MAX_VALUE_BYTES],
        headers=[(HEADER, msgspec.json.encode(rejection))],
    )


def read_dead_letters(settings: Settings, since_ms: int = 0) -> Iterator[DeadLetter]:
    """Each record rejected from `since_ms` until now, once. Others' records are passed over."""
    decode = msgspec.json.Decoder(Rejection).decode
    seen: OrderedDict[object, None] = OrderedDict()
    for record in _records(settings, since_ms):
        try:
            rejection = decode(dict(record.headers).get(HEADER) or b"")
        except (ValueError, RecursionError):
            continue
        # The stamp tells apart the records of a topic that was deleted and made again.
        identity = rejection.topic, rejection.partition, rejection.offset, rejection.timestamp_ms
        if identity not in seen:
            seen[identity] = None
            if len(seen) > REMEMBERED_LETTERS:
                seen.popitem(last=False)
            yield DeadLetter(rejection, record.value or b"", record.timestamp)


def _records(settings: Settings, since_ms: int) -> Iterator[Any]:
    topic = settings.kafka.dead_letter_topic
    if kafka.permitted_operations(settings.kafka, topic) is None:
        return
    with (
        closing(kafka.consumer(settings.kafka, fetch_max_wait_ms=50)) as consumer,
        kafka.explained(settings.kafka, f"read topic {topic}"),
    ):
        use_compiled_parser(consumer)
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        starts = consumer.offsets_for_times(dict.fromkeys(partitions, max(since_ms, 0)))
        ends = consumer.end_offsets(partitions)
        for part, start in starts.items():
            for records in read_range(consumer, part, start.offset, ends[part]) if start else ():
                yield from records


class CauseSummary(msgspec.Struct):
    cause: str
    topic: str
    count: int
    first_ms: int
    last_ms: int
    examples: list[DeadLetter]  # the latest first


def summarise(letters: Iterable[DeadLetter], examples: int) -> list[CauseSummary]:
    """One summary for each cause and topic, the most frequent first."""
    groups: dict[tuple[str, str], CauseSummary] = {}
    latest: dict[tuple[str, str], list[tuple[int, int, DeadLetter]]] = defaultdict(list)
    for letter in letters:
        key, at_ms = (letter.rejection.cause, letter.rejection.topic), letter.rejected_ms
        group = groups.setdefault(key, CauseSummary(*key, 0, at_ms, at_ms, []))
        group.count += 1
        group.first_ms, group.last_ms = min(group.first_ms, at_ms), max(group.last_ms, at_ms)
        keep = heapq.heappush if len(latest[key]) < examples else heapq.heappushpop
        keep(latest[key], (at_ms, group.count, letter))
    for key, group in groups.items():
        group.examples = [letter for *_, letter in sorted(latest[key], reverse=True)]
    return sorted(groups.values(), key=lambda group: (-group.count, group.cause, group.topic))


def excerpt(payload: bytes) -> str:
    """The start of a payload, as text."""
    text = payload[:EXCERPT_BYTES].decode(errors="backslashreplace")
    return text + "..." * (len(payload) > EXCERPT_BYTES)
