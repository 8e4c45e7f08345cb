"""Writes a round of mapped records, and the source offsets after it, as one Kafka transaction."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kafka import OffsetAndMetadata, TopicPartition, errors

from railwatch.connectors import kafka
from railwatch.connectors.dead_letters import ORIGIN_HEADER, position, send_dead_letter
from railwatch.connectors.kafka_batches import NewRecord, send_in_batches
from railwatch.processors.mapping.mapped import Mapped
from railwatch.processors.mapping.merge import in_vehicle_order
from railwatch.schemas.settings import Settings

TRANSACTION_S = 30.0
MAX_STAMP_AHEAD_MS = 55 * 60 * 1000  # a broker refuses a stamp an hour ahead of its clock

Round = Sequence[tuple[TopicPartition, Mapped]]


class RoundWriter:
    """`name` is both the transactional id and the group. After any error, make a new writer."""

    def __init__(self, settings: Settings, keyed_topic: str, name: str) -> None:
        self._settings = settings
        self._keyed_topic = keyed_topic
        self._name = name
        self._producer = kafka.producer(
            settings.kafka,
            transactional_id=name,
            transaction_timeout_ms=int(2 * TRANSACTION_S * 1000),
            linger_ms=50,
            max_block_ms=int(TRANSACTION_S * 1000),
            metrics_enabled=False,
        )

    def take_over(self) -> None:
        """Settles the last writer's transaction. Only then are the group's offsets final."""
        self._producer.init_transactions()

    def commit(self, taken: Round, offsets: dict[TopicPartition, int]) -> None:
        producer = self._producer
        producer.begin_transaction()
        sent = send_in_batches(producer, self._keyed_topic, _keyed_records(taken))
        sent += [
            send_dead_letter(
                producer, self._settings, topic, number, mapped.record, mapped.rejected
            )
            for (topic, number), mapped in taken
            if mapped.rejected
        ]
        producer.flush(TRANSACTION_S)
        for future in sent:
            future.get(TRANSACTION_S)
        positions = {part: OffsetAndMetadata(offset, "", -1) for part, offset in offsets.items()}
        producer.send_offsets_to_transaction(positions, self._name)
        producer.commit_transaction()

    def close(self) -> None:
        # An open transaction is aborted by the next writer, or by the broker's timeout.
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)


def _keyed_records(taken: Round) -> Iterator[NewRecord]:
    latest_ms = int(time.time() * 1000) + MAX_STAMP_AHEAD_MS
    messages = [(one, (part, mapped.record)) for part, mapped in taken for one in mapped.messages]
    for message, ((topic, number), record) in in_vehicle_order(messages):
        stamp_ms = record.timestamp or 0
        yield (
            min(stamp_ms, latest_ms) if stamp_ms > 0 else None,
            message.vehicle.encode(),
            message.value,
            [(ORIGIN_HEADER, position(topic, number, record.offset))],
        )
