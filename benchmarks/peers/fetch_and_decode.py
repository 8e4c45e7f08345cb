"""The limit of any system: the worker's fetching and decoding, with nothing done after it."""

import asyncio
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition

from railwatch.agents.startup import consumer_options
from railwatch.connectors.kafka_records import use_in_aiokafka
from railwatch.connectors.profiles import load_assessors
from railwatch.connectors.settings_file import load_settings
from railwatch.connectors.tuning import tune_process
from railwatch.processors.decoding.readings import ReadingDecoder
from railwatch.processors.decoding.waveforms import decode_chunks


async def read_all():
    settings = load_settings()
    [(kind, topic)] = settings.pipeline_topics().items()
    decode = decode_chunks
    if kind == "readings":
        decode = ReadingDecoder(load_assessors(settings.health).codes).decode
    use_in_aiokafka()
    tune_process()
    async with AIOKafkaConsumer(topic, **consumer_options(settings)) as consumer:
        parts = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        left = sum((await consumer.end_offsets(parts)).values())
        while left:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                _, rejected = decode(records, True)
                assert not rejected, rejected[0]
                left -= len(records)
    Path("done").touch()


asyncio.run(read_all())
