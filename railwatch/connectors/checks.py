"""Tries everything that a worker needs, and writes nothing."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from math import isnan
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from kafka import TopicPartition, errors

from railwatch.connectors import kafka
from railwatch.connectors.dead_letters import excerpt
from railwatch.connectors.kafka_history import read_range
from railwatch.connectors.models import load_models
from railwatch.connectors.profiles import load_assessors
from railwatch.connectors.snapshots import Shelf
from railwatch.connectors.source_mappers import SourceMappers
from railwatch.processors.decoding import ReadingDecoder, decode_chunks
from railwatch.processors.mapping import map_records
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Chunk, Kind, LocalRecord, Record, Rejected
from railwatch.schemas.times import format_time

SAMPLED_RECORDS = 300  # a topic's latest, over all its partitions


class Finding(msgspec.Struct, frozen=True):
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    examples: Sequence[str] = ()


Check = Callable[[], Iterator[Finding]]


def run_checks(settings: Settings, examples: int) -> Iterator[Finding]:
    """One failure doesn't end the checks, apart from those that depend on it."""
    yield from _guarded("models", partial(_check_models, settings))
    yield from _guarded("kafka", partial(_check_kafka, settings, examples))
    yield from _guarded("influxdb", partial(_check_influxdb, settings))


def _guarded(subject: str, check: Check) -> Iterator[Finding]:
    try:
        yield from check()
    except RailwatchError as error:
        yield Finding(subject, "failed", str(error))


def _check_models(settings: Settings) -> Iterator[Finding]:
    load_models(settings)
    yield Finding("models", "ok", "diagnosis models and health profiles load")


def _check_influxdb(settings: Settings) -> Iterator[Finding]:
    from railwatch.connectors.influx import Influx  # half a second to import

    database = settings.influxdb.database
    with Influx(settings.influxdb) as influx:
        try:
            influx.check()
        except RailwatchError as error:
            if "database not found" not in str(error):
                raise
            detail = f"no database {database} yet: the worker creates it, if it is an administrator"
            yield Finding("influxdb", "warning", detail)
        else:
            yield Finding("influxdb", "ok", f"may write to {database}")


def _check_kafka(settings: Settings, examples: int) -> Iterator[Finding]:
    with (
        closing(kafka.admin(settings.kafka)) as admin,
        kafka.explained(settings.kafka, "list topics"),
    ):
        topics = sorted(admin.list_topics())
    yield Finding("kafka", "ok", f"connected to {settings.kafka.brokers}")

    groups = [settings.kafka.group]
    written = [settings.kafka.dead_letter_topic, settings.kafka.episodes_topic]
    written += [f"{settings.kafka.group}.{shelf}" for shelf in get_args(Shelf)]
    for kind, topic in settings.pipeline_topics().items():
        if settings.is_forwarded(kind):
            groups.append(f"{settings.kafka.group}.forwarder.{kind}")
            written.append(topic)
            yield from _guarded(
                "sources", partial(_check_sources, settings, kind, topics, examples)
            )
        else:
            yield from _guarded(topic, partial(_check_input, settings, kind, topic, None, examples))
    for topic in filter(None, written):
        yield from _guarded(topic, partial(_check_output, settings, topic))
    for group in groups:
        yield from _guarded(f"group {group}", partial(_check_group, settings, group))


def _check_sources(
    settings: Settings, kind: Kind, topics: list[str], examples: int
) -> Iterator[Finding]:
    mappers = SourceMappers(settings, kind)
    for topic in filter(mappers.for_topic, topics):
        yield from _guarded(topic, partial(_check_input, settings, kind, topic, mappers, examples))
    mappers.require_named(topics)
    for pattern in mappers.unmatched(topics):
        yield Finding(pattern, "warning", "no topic matches yet")


def _check_output(settings: Settings, topic: str) -> Iterator[Finding]:
    operations = kafka.permitted_operations(settings.kafka, topic)
    if operations is None:
        yield Finding(topic, "ok", "not there yet: the worker creates it, given permission")
    elif "WRITE" not in operations:
        raise RailwatchError("Kafka does not permit this client to write to it")
    else:
        yield Finding(topic, "ok", "may write")


def _check_group(settings: Settings, group: str) -> Iterator[Finding]:
    with (
        closing(kafka.admin(settings.kafka)) as admin,
        kafka.explained(settings.kafka, f"use group {group}"),
    ):
        admin.list_group_offsets(group)
        if group != settings.kafka.group:  # a forwarder's, which is also its transactional id
            with suppress(errors.TransactionalIdNotFoundError):
                admin.describe_transactions([group])
    yield Finding(f"group {group}", "ok", "may see its offsets")


def _check_input(
    settings: Settings, kind: Kind, topic: str, mappers: SourceMappers | None, examples: int
) -> Iterator[Finding]:
    count = kafka.partition_counts(settings.kafka, [topic])[topic]
    if "READ" not in (kafka.permitted_operations(settings.kafka, topic) or ()):
        raise RailwatchError("Kafka does not permit this client to read it")
    preview = _Preview(kind, load_assessors(settings.health).codes if kind == "readings" else ())
    for record in _latest_records(settings, topic, count):
        if mappers is None:
            preview.add_native(record, check_key=count > 1)
            continue
        (mapped,) = map_records(mappers.for_topic(topic), topic, [record])
        if mapped.rejected:
            preview.add_rejected(record, mapped.rejected)
        elif mapped.messages:
            value = mapped.messages[0].value
            preview.add_native(LocalRecord(record.offset, record.timestamp, None, value), False)
        else:
            preview.shown["skipped"].append(f"skipped: {excerpt(record.value or b'')}")
    yield preview.finding(topic, f"{kind}, {count} partition{'s' * (count > 1)}", examples)
    if unknown := sorted(preview.readings.unknown_codes):
        yield Finding(topic, "warning", f"no profile has these codes: {', '.join(unknown)}")


def _latest_records(settings: Settings, topic: str, count: int) -> list[Any]:
    partitions = [TopicPartition(topic, number) for number in range(count)]
    each = max(SAMPLED_RECORDS // count, 10)
    with (
        closing(kafka.consumer(settings.kafka, fetch_max_wait_ms=50)) as consumer,
        kafka.explained(settings.kafka, f"read topic {topic}"),
    ):
        firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        records = [
            record
            for part, end in ends.items()
            for batch in read_range(consumer, part, max(firsts[part], end - each), end)
            for record in batch
        ]
    return sorted(records, key=lambda record: record.timestamp or 0)


class _Preview:
    """A topic's records, each as one line that says what the worker would make of it."""

    def __init__(self, kind: Kind, codes: Sequence[str]) -> None:
        self.readings = ReadingDecoder(codes)
        self.shown: dict[str, list[str]] = {"decoded": [], "rejected": [], "skipped": []}
        self._kind = kind
        self._causes: Counter[str] = Counter()

    def add_rejected(self, record: Record, rejected: Rejected) -> None:
        self._causes[rejected.cause] += 1
        self.shown["rejected"].append(
            f"rejected, {rejected.cause}: {rejected.detail}: {excerpt(record.value or b'')}"
        )

    def add_native(self, record: Record, check_key: bool) -> None:
        if self._kind == "waveforms":
            chunks, rejected = decode_chunks([record], check_key)
            lines = [
                f"{chunk.vehicle} {chunk.unit} {format_time(chunk.time_ns)} {chunk.length} samples "
                f"at {chunk.sample_rate_hz:g} Hz, rms "
                + ", ".join(f"{name}={rms:.4g}" for name, rms in _channel_rms(chunk))
                for chunk in chunks
            ]
        else:
            rows, rejected = self.readings.decode([record], check_key)
            lines = [
                " ".join(
                    [vehicle, *[drive] * bool(drive), format_time(int(time_ns))]
                    + [f"{c}={v:g}" for c, v in zip(rows.codes, row, strict=True) if not isnan(v)]
                )
                for vehicle, drive, time_ns, row in zip(
                    rows.vehicles, rows.drives, rows.times_ns, rows.values, strict=True
                )
            ]
        self.shown["decoded"] += lines
        for rejection in rejected:
            self.add_rejected(record, rejection)

    def finding(self, topic: str, about: str, examples: int) -> Finding:
        decoded, rejected, skipped = map(len, self.shown.values())
        total = decoded + rejected + skipped
        if not total:
            return Finding(topic, "warning", f"{about}; no records to try")
        detail = f"{about}; of the last {total} records {decoded} decode"
        detail += f", {skipped} hold no {self._kind}" * bool(skipped)
        detail += "".join(f", {n} rejected as {cause}" for cause, n in self._causes.most_common())
        kinds = ["decoded", "rejected"] if decoded else ["rejected", "skipped"]
        lines = [line for name in kinds for line in self.shown[name][::-1][:examples]]
        if decoded <= rejected:
            return Finding(topic, "failed", detail, lines)
        return Finding(topic, "warning" if rejected else "ok", detail, lines)


def _channel_rms(chunk: Chunk) -> Iterator[tuple[str, float]]:
    for row, name in enumerate(chunk.channels):
        samples = np.frombuffer(chunk.data[row], "<i2" if chunk.scales else "<f4").astype(float)
        yield name, np.sqrt(np.mean(samples**2)) * (abs(chunk.scales[row]) if chunk.scales else 1)
