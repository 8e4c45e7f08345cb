"""Fills real Kafka topics for the benchmarks, many times faster than a producer per message."""

import asyncio
import logging
import zlib
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

from railwatch.schemas.settings import Settings
from railwatch.simulation.fleet import Message


def fill(settings: Settings, topic: str, messages: Iterable[Message]) -> int:
    logging.getLogger("aiokafka").setLevel(logging.ERROR)  # a new topic takes a retry or two
    return asyncio.run(_fill(settings, topic, messages))


async def _fill(settings: Settings, topic: str, messages: Iterable[Message]) -> int:
    brokers, count = settings.kafka.brokers, 0
    async with AIOKafkaProducer(bootstrap_servers=brokers, max_batch_size=64 << 10) as producer:
        batches = [producer.create_batch() for _ in await producer.partitions_for(topic)]

        async def send(number: int) -> None:
            await producer.send_batch(batches[number], topic, partition=number)
            batches[number] = producer.create_batch()

        for message in messages:
            number = zlib.crc32(message.key) % len(batches)
            fields = {"key": message.key, "value": message.value, "timestamp": message.timestamp}
            while batches[number].append(**fields) is None:
                await send(number)
            count += 1
        for number, batch in enumerate(batches):
            if batch.record_count():
                await send(number)
    return count
