"""Tries everything that a worker needs, and writes nothing."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any, get_args

from kafka import TopicPartition, errors

from railwatch.connectors import kafka
from railwatch.connectors.checks_preview import Finding, Preview
from railwatch.connectors.kafka_history import read_range
from railwatch.connectors.models import load_models
from railwatch.connectors.snapshots import Shelf
from railwatch.connectors.source_mappers import SourceMappers
from railwatch.processors.mapping.mappers import map_records
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind

SAMPLED_RECORDS = 300  # a topic's latest, over all its partitions

# A new cluster has no coordinator until first asked for one. A refusal would come before these.
_NOT_USED_YET = (
    errors.CoordinatorNotAvailableError,
    errors.CoordinatorLoadInProgressError,
    errors.NotCoordinatorError,
    errors.TransactionalIdNotFoundError,
)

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
        with suppress(*_NOT_USED_YET):
            admin.list_group_offsets(group)
        if group != settings.kafka.group:  # a forwarder's, which is also its transactional id
            with suppress(*_NOT_USED_YET):
                admin.describe_transactions([group])
    yield Finding(f"group {group}", "ok", "may see its offsets")


def _check_input(
    settings: Settings, kind: Kind, topic: str, mappers: SourceMappers | None, examples: int
) -> Iterator[Finding]:
    count = kafka.partition_counts(settings.kafka, [topic])[topic]
    if "READ" not in (kafka.permitted_operations(settings.kafka, topic) or ()):
        raise RailwatchError("Kafka does not permit this client to read it")
    preview = Preview(settings, kind)
    for record in _latest_records(settings, topic, count):
        if mappers is None:
            preview.add_native(record, check_key=count > 1)
        else:
            preview.add_mapped(*map_records(mappers.for_topic(topic), topic, [record]))
    yield preview.finding(topic, f"{kind}, {count} partition{'s' * (count > 1)}", examples)
    for doubt in preview.doubts():
        yield Finding(topic, "warning", doubt)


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
