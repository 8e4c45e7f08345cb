"""Makes Faust deliver one event per fetched partition batch, from offsets that we choose.

Faust's own acks lose records when a sink fails, and it spends four tasks on each message.
All use of Faust's private API is in this module.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import aiokafka
import faust
from aiokafka import errors
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from railwatch.connectors.kafka_records import use_in_aiokafka
from railwatch.schemas.stream import Record

# Otherwise the subclasses here would log Faust's steps under our name.
FAUST_LOGGER = logging.getLogger("faust.railwatch")


class Batch(NamedTuple):
    """All of a partition's committed records from offset `start` up to the last one here."""

    address: TP
    start: int
    records: Sequence[Record]


class BatchSchema(faust.Schema):
    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Batch:
        return message.value


class _Task:
    """Stands in for the thread that would run a service."""

    def __init__(self, service: Any) -> None:
        self._service = service

    def start(self) -> None:
        self._task = asyncio.ensure_future(self._service._serve())

    def stop(self) -> None:
        """The task ends with its service."""


class _Thread(driver.AIOKafkaConsumerThread):
    """Faust's consumer thread, run on the agents' own event loop.

    Two threads would pass the GIL back and forth at every read, for a sixth of all CPU time.
    A batch takes milliseconds, so heartbeats are not held up.
    """

    logger = FAUST_LOGGER
    Worker: Any = _Task

    async def _gather_remaining_tasks(self) -> None:
        """Would cancel every task of the loop."""

    async def _keepalive2(self) -> None:
        """Would take any pause of the process for a stuck thread."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Where the next batch of each partition starts. Partitions wait, paused, for a seek.
        self.starts: dict[TP, int] = {}

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        # Faust's own reads uncommitted records, and can't wait for a batch to fill.
        return aiokafka.AIOKafkaConsumer(**transport.app.consumer_options)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.starts.clear()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.starts.clear()
        self._ensure_consumer().pause(*map(driver.ensure_aiokafka_TP, assigned))
        await super().on_partitions_assigned(assigned, generation_id)

    def read_from(self, address: TP, offset: int) -> None:
        consumer, partition = self._ensure_consumer(), driver.ensure_aiokafka_TP(address)
        if partition in consumer.assignment():
            consumer.seek(partition, offset)
            consumer.resume(partition)
            self.starts[address] = offset

    async def _fetch_records(self, *args: Any, **kwargs: Any) -> Any:
        batches = {}
        for partition, records in (await super()._fetch_records(*args, **kwargs)).items():
            if (start := self.starts.get(partition)) is not None:
                batches[TP(*partition)] = [Batch(TP(*partition), start, records)]
                self.starts[partition] = records[-1].offset + 1
        return batches

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        # Group offsets serve only lag tools, so a failure costs nothing; Faust would crash.
        consumer = self._ensure_consumer()
        ours = {tp: offsets[tp] for tp in consumer.assignment() if tp in offsets}
        with suppress(errors.KafkaError, TimeoutError):
            if ours:
                await asyncio.wait_for(consumer.commit(ours), timeout=3)
        return True


class BatchConsumer(driver.Consumer):
    logger = FAUST_LOGGER
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    def read_from(self, address: TP, offset: int) -> None:
        self._thread.read_from(address, offset)

    def fetched_to(self, address: TP) -> int | None:
        return self._thread.starts.get(address)

    def consumed_to(self, address: TP) -> int | None:
        """Like `fetched_to`, but past any transaction markers and aborted records that follow."""
        with suppress(AssertionError, AttributeError):  # raised in the midst of a rebalance
            assignment = self._thread._ensure_consumer()._subscription.subscription.assignment
            return assignment.state_value(address).position
        return None

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        await self._thread.commit(offsets)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        # At offset 0 always, or Faust would drop what follows a seek back.
        return ConsumerMessage(
            tp.topic,
            tp.partition,
            0,
            0.0,
            0,
            None,
            None,
            record,
            None,
            tp=tp,
            generation_id=self.app.consumer_generation_id,
        )

    async def perform_seek(self) -> None:
        """Snapshots, not group offsets, say where to read."""

    def on_buffer_full(self, tp: TP) -> None:
        """A full stream already blocks the fetcher; pausing too would cost a second each time."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust takes a paused or waiting partition for a stuck one."""


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class BatchApp(faust.App):
    BootStrategy = _ConsumerOnly
    consumer: BatchConsumer

    def __init__(self, name: str, consumer_options: Callable[[], dict[str, Any]], **options: Any):
        super().__init__(name, **options)
        self._consumer_options = consumer_options
        use_in_aiokafka()

    @property
    def consumer_options(self) -> dict[str, Any]:
        return self._consumer_options()

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def batch_topic(self, name: str) -> Any:
        return self.topic(name, schema=BatchSchema(), acks=False, internal=False)
