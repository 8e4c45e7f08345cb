"""Reads a period of readings from the fleet's own topics, as a table would hold them.

It needs no worker and no profile, so that a first profile can be made from what it finds.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl
from kafka import KafkaConsumer, TopicPartition

from railwatch.connectors import kafka
from railwatch.connectors.kafka_history import history_consumer, read_range
from railwatch.connectors.source_mappers import SourceMappers
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.mapping.mappers import map_records
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import NS_PER_MS, LocalRecord, ReadingBatch, Record
from railwatch.schemas.times import MAX_AHEAD_NS, format_time

MAX_RECORDS = 1_000_000
# A longer period is sampled in this many stretches: each fills whole windows, and together they
# see every time of day.
STRETCHES = 47
BATCH_RECORDS = 8000
_KEY = ("vehicle", "drive", "time")


class Period(NamedTuple):
    from_ns: int
    to_ns: int
    vehicles: Sequence[str] = ()  # all, if empty


class _Stretch(NamedTuple):
    partition: TopicPartition
    start: int
    end: int


def read_period(
    settings: Settings,
    period: Period,
    codes: Sequence[str],
    note: Callable[[str], None],
    progress: Callable[[float, float], None],
) -> ReadingBatch:
    """Readings of `codes` and of all that sources map, in order of vehicle, drive and time."""
    mapped = (code for source in settings.sources for code in source.values)
    decoder = ReadingDecoder(list(dict.fromkeys([*mapped, *codes])))
    mappers = SourceMappers(settings, "readings", decoder.codes)
    topics = _topics(settings, mappers)
    causes: Counter[str] = Counter()
    parts = [_rows(decoder, [], period)]
    with (
        closing(history_consumer(settings.kafka, BATCH_RECORDS)) as consumer,
        kafka.explained(settings.kafka, f"read {', '.join(topics)}"),
    ):
        partitions = [TopicPartition(topic, n) for topic in topics for n in range(topics[topic])]
        stretches = _stretches(consumer, partitions, period, note)
        done, total = 0, _size(stretches)
        for stretch in stretches:
            topic = stretch.partition.topic
            for records in read_range(consumer, *stretch):
                batch = map_records(mappers.for_topic(topic), topic, records)
                causes.update(one.rejected.cause for one in batch if one.rejected)
                messages = [
                    LocalRecord(one.record.offset, one.record.timestamp, None, message.value)
                    for one in batch
                    for message in one.messages
                ]
                parts.append(_rows(decoder, messages, period))
                progress(done := done + len(records), total)
    if causes:
        counts = ", ".join(f"{count:,} as {cause}" for cause, count in causes.most_common())
        note(f"Records rejected: {counts}.")
    rows = pl.concat(parts)
    if absent := [name for name in period.vehicles if name not in rows["vehicle"]]:
        raise RailwatchError(f"no readings of vehicle {absent[0]!r} in that period")
    if rows.is_empty():
        raise RailwatchError(
            f"no readings from {format_time(period.from_ns)} to {format_time(period.to_ns)} in "
            f"{', '.join(topics)}; indexes are those of [sources.values] and of the profile"
        )
    return _batch(rows, decoder.codes)


def _topics(settings: Settings, mappers: SourceMappers) -> dict[str, int]:
    """Each topic of readings, with its number of partitions."""
    with (
        closing(kafka.admin(settings.kafka)) as admin,
        kafka.explained(settings.kafka, "list topics"),
    ):
        existing = sorted(admin.list_topics())
    mappers.require_named(existing)
    if not (topics := list(filter(mappers.for_topic, existing))):
        raise RailwatchError("Kafka has no readings: check kafka.readings_topic and [[sources]]")
    return kafka.partition_counts(settings.kafka, topics)


def _stretches(
    consumer: KafkaConsumer,
    partitions: list[TopicPartition],
    period: Period,
    note: Callable[[str], None],
) -> list[_Stretch]:
    ends = consumer.end_offsets(partitions)

    def offsets_at(time_ns: int) -> dict[TopicPartition, int]:
        found = consumer.offsets_for_times(dict.fromkeys(partitions, max(0, time_ns // NS_PER_MS)))
        return {part: at.offset if (at := found[part]) else ends[part] for part in partitions}

    starts = offsets_at(period.from_ns - MAX_AHEAD_NS)
    # To each partition's end where we can afford it, since a late upload may lie anywhere.
    spans = [_Stretch(part, starts[part], ends[part]) for part in partitions]
    if _size(spans) > MAX_RECORDS:
        stops = offsets_at(period.to_ns)
        prompt = [span._replace(end=stops[span.partition]) for span in spans]
        spans = prompt if _size(prompt) else spans
    if (size := _size(spans)) <= MAX_RECORDS:
        return spans
    note(f"Reading {MAX_RECORDS:,} of {size:,} records, in {STRETCHES} even stretches.")
    return [stretch for span in spans for stretch in _sampled(span, MAX_RECORDS / size)]


def _sampled(span: _Stretch, share: float) -> Iterator[_Stretch]:
    step = (span.end - span.start) / STRETCHES
    for number in range(STRETCHES):
        start = span.start + number * step
        yield _Stretch(span.partition, round(start), round(start + share * step))


def _size(stretches: list[_Stretch]) -> int:
    return sum(stretch.end - stretch.start for stretch in stretches)


def _rows(decoder: ReadingDecoder, messages: Sequence[Record], period: Period) -> pl.DataFrame:
    """With a column "0", "1"... for each of the decoder's codes."""
    batch, _ = decoder.decode(messages, check_key=False)
    rows = pl.DataFrame(
        [
            pl.Series("vehicle", batch.vehicles, pl.String),
            pl.Series("drive", batch.drives, pl.String),
            pl.Series("time", batch.times_ns),
            *(pl.Series(str(n), each, nan_to_null=True) for n, each in enumerate(batch.values.T)),
        ]
    ).filter(pl.col("time").is_between(period.from_ns, period.to_ns, closed="left"))
    return rows.filter(pl.col("vehicle").is_in(period.vehicles)) if period.vehicles else rows


def _batch(rows: pl.DataFrame, codes: Sequence[str]) -> ReadingBatch:
    """As in the worker, a repeat counts once, and records of one drive and time are one reading."""
    supplied = {str(n): code for n, code in enumerate(codes) if rows[str(n)].count()}
    rows = rows.group_by(_KEY).agg(pl.col(list(supplied)).drop_nulls().first()).sort(_KEY)
    return ReadingBatch(
        offsets=np.arange(rows.height),
        vehicles=rows["vehicle"].to_list(),
        drives=rows["drive"].to_list(),
        times_ns=rows["time"].to_numpy(),
        codes=tuple(supplied.values()),
        values=rows.select(list(supplied)).to_numpy(order="c", writable=True),
    )
