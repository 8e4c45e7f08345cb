"""Forwards the records of all `[[sources]]` of one kind to one topic that is keyed by vehicle.

Each round's messages, dead letters and source offsets are one Kafka transaction, so a source record
takes effect exactly once. All forwarders of a kind share a transactional id: the latest to start
aborts what the one before left open, and shuts that one out should it still be alive.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from railwatch.connectors import kafka
from railwatch.connectors.forwarder_reader import MergedReader
from railwatch.connectors.forwarder_writer import TRANSACTION_S, Round, RoundWriter
from railwatch.connectors.kafka_probe import KafkaUnreachable
from railwatch.connectors.kafka_records import use_compiled_parser
from railwatch.connectors.source_mappers import DecoderUnavailable, SourceMappers
from railwatch.processors.mapping.mapped import MAX_FORWARDED_BYTES
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind

log = logging.getLogger(__name__)

ROUND_S = 0.2  # live, a round's records wait this long at most
DISCOVERY_S = 10.0
RETRY_S = 2.0
# Kafka forgets an offset a week after its last commit, and an idle topic would be read again.
RECOMMIT_S = 3600.0
SKIPPED_BEFORE_WARNING = 1000
MIN_RETENTION_MS = 7 * 24 * 3600 * 1000

_USERS_TO_FIX = (
    errors.AuthorizationError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.InvalidTopicError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)


def keyed_topic_configs(settings: Settings, kind: Kind) -> dict[str, str]:
    """What the keyed topic needs. Its records keep their stamps, so it must outlast its sources."""
    mappers = SourceMappers(settings, kind)
    retentions_ms = [MIN_RETENTION_MS]
    with (
        closing(kafka.admin(settings.kafka)) as admin,
        kafka.explained(settings.kafka, "describe the source topics"),
    ):
        topics = admin.list_topics()
        mappers.require_named(topics)
        resources = [
            ConfigResource(ConfigResourceType.TOPIC, topic, ["retention.ms"])
            for topic in topics
            if mappers.for_topic(topic)
        ]
        with suppress(errors.AuthorizationError):
            described = admin.describe_configs(resources, config_filter="all") if resources else {}
            for configs in described.get("topic", {}).values():
                if "retention.ms" in configs:
                    retentions_ms.append(int(configs["retention.ms"]["value"]))
    return {
        "cleanup.policy": "delete",
        "max.message.bytes": str(2 * MAX_FORWARDED_BYTES),
        "message.timestamp.type": "CreateTime",
        "retention.ms": str(-1 if min(retentions_ms) < 0 else max(retentions_ms)),
    }


class Forwarder:
    """Its counters are of source records since it was made, and any thread may read them."""

    def __init__(self, settings: Settings, kind: Kind) -> None:
        self.forwarded = 0
        self.rejected = 0
        self.skipped = 0  # meant for someone else, such as Telegraf's other measurements
        self.lag = 0
        self._settings = settings
        self._kind = kind
        self._name = f"{settings.kafka.group}.forwarder.{kind}"
        self._keyed_topic = settings.pipeline_topics()[kind]
        self._mappers = SourceMappers(settings, kind)
        self._started = False
        self._skipped_in_a_row: Counter[str] = Counter()

    def run(self, stop: threading.Event) -> None:
        """Forwards until `stop` is set. Raises RailwatchError only for what a retry can't cure."""
        while not stop.is_set():
            try:
                with kafka.explained(self._settings.kafka, f"forward {self._kind}"):
                    try:
                        self._forward(stop)
                    except _USERS_TO_FIX:
                        raise
                    except errors.KafkaError as error:
                        raise KafkaUnreachable(str(error).partition("\n")[0][:300]) from error
            except (KafkaUnreachable, DecoderUnavailable) as error:
                if not stop.is_set():
                    log.warning("Forwarding %s starts again from its commit: %s", self._kind, error)
                # Also time for a forwarder that was shut out to learn that it has been replaced.
                stop.wait(RETRY_S)

    def _forward(self, stop: threading.Event) -> None:
        """Runs on new clients until stopped, or until the set of source partitions changes."""
        with ExitStack() as clients:
            consumer = kafka.consumer(
                self._settings.kafka,
                group_id=self._name,
                auto_offset_reset="none",
                fetch_max_wait_ms=50,
                fetch_max_bytes=8 * 1024 * 1024,
                max_partition_fetch_bytes=512 * 1024,
                max_poll_records=2000,
                metrics_enabled=False,
            )
            use_compiled_parser(consumer)
            clients.callback(consumer.close, autocommit=False, timeout_ms=1000)
            while not (partitions := self._discover(consumer, stop)):
                if stop.wait(DISCOVERY_S):
                    return
            writer = RoundWriter(self._settings, self._keyed_topic, self._name)
            clients.callback(writer.close)
            _patiently(writer.take_over, stop)
            reader = MergedReader(consumer, partitions, self._mappers)

            discovered_s = committed_s = time.monotonic()
            while not stop.is_set():
                began_s = time.monotonic()
                if began_s - discovered_s > DISCOVERY_S:
                    discovered_s = began_s
                    if self._discover(consumer, stop) != partitions:
                        return
                try:
                    taken = reader.next_round()
                finally:  # so that a forwarder which is stuck sets off the lag alert
                    self.lag = reader.lag
                if taken or began_s - committed_s > RECOMMIT_S:
                    committed_s = began_s
                    offsets = reader.offsets()
                    _patiently(partial(writer.commit, taken, offsets), stop)
                    self._count(taken)
                self.lag = max(reader.lag - len(taken), 0)
                if not self.lag:
                    stop.wait(began_s + ROUND_S - time.monotonic())

    def _discover(self, consumer: KafkaConsumer, stop: threading.Event) -> list[TopicPartition]:
        topics = _patiently(consumer.topics, stop)
        if not self._started:
            self._mappers.require_named(topics)
            needed = [self._keyed_topic, self._settings.kafka.dead_letter_topic]
            kafka.partition_counts(self._settings.kafka, needed)
            self._started = True
        return sorted(
            TopicPartition(topic, number)
            for topic in topics
            if self._mappers.for_topic(topic)
            for number in consumer.partitions_for_topic(topic)
        )

    def _count(self, taken: Round) -> None:
        for (topic, _), mapped in taken:
            if mapped.rejected:
                self.rejected += 1
            elif mapped.messages:
                self.forwarded += 1
                self._skipped_in_a_row[topic] = 0
            else:
                self.skipped += 1
                self._skipped_in_a_row[topic] += 1
                if self._skipped_in_a_row[topic] == SKIPPED_BEFORE_WARNING:
                    log.warning(
                        "The last %d records of %s held no %s: `railwatch check` shows them",
                        *(SKIPPED_BEFORE_WARNING, topic, self._kind),
                    )


def _patiently(call: Callable[[], Any], stop: threading.Event) -> Any:
    """Calls a method of kafka-python that has no timeout, and would wait for a dead broker."""
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=attempt, name="forwarder-call", daemon=True)
    thread.start()
    deadline_s = time.monotonic() + TRANSACTION_S
    while time.monotonic() < deadline_s:
        stopping = stop.is_set()
        thread.join(2.0)  # once told to stop, it still gets this long to finish
        if outcome.done():
            return outcome.result()
        if stopping:
            break
    raise errors.KafkaTimeoutError("Kafka did not answer in time")
