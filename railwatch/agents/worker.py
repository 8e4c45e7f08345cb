"""The live worker: feeds batches to their partitions' pipelines, and checkpoints them.

Each pipeline knows the offset that it needs next. A batch that does not follow on from it is
dropped and the consumer is sent back, so nothing that Faust does in a rebalance can lose a record.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from faust.types import TP

from railwatch.agents.faust_driver import Batch, BatchApp
from railwatch.agents.metrics import Metrics
from railwatch.agents.partition import LivePartition
from railwatch.agents.recovery import recover
from railwatch.agents.sink import Job, Sink
from railwatch.connectors.kafka_probe import KafkaUnreachable
from railwatch.connectors.snapshots import Partition, SnapshotStore
from railwatch.processors.models import Models
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.settings import Settings

# How long a rebalance or a shutdown waits for its checkpoint. Without it, work is only repeated.
HANDOVER_S = 10
STUCK_S = 300
# Checkpoints of a large state are spaced out to this share of the time.
CHECKPOINT_SHARE = 0.02

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self,
        app: BatchApp,
        settings: Settings,
        models: Models,
        store: SnapshotStore,
        sink: Sink,
        metrics: Metrics,
    ) -> None:
        self._app = app
        self._settings = settings
        self._models = models
        self._store = store
        self._sink = sink
        self._metrics = metrics
        self._kinds = {topic: kind for kind, topic in settings.pipeline_topics().items()}
        self.partitions: dict[TP, LivePartition] = {}
        # Offsets that were passed over: transaction markers, or records lost to retention.
        self.holes: deque[tuple[TP, int, int]] = deque(maxlen=10_000)
        self._revoked: dict[TP, LivePartition] = {}
        self._generation = 0
        self.kafka_trouble = ""
        self.assigned = False
        self._fed: set[TP] = set()
        self._sent_back: set[TP] = set()
        self._ticked_at = self._fed_at = self._idled_at = self._checkpoint_at = time.monotonic()

    async def process(self, batch: Batch) -> None:
        while self._sink.full:
            await asyncio.sleep(0.02)
        if not (live := self.partitions.get(batch.address)):
            return
        pipeline, records = live.pipeline, batch.records
        if batch.start > pipeline.position:
            if batch.address not in self._sent_back:
                self._seek(batch.address)
            return
        if records[0].offset < batch.start:
            raise RailwatchError(f"{live.partition} was recreated or truncated while being read")
        if pipeline.offset and records[0].offset > pipeline.offset:
            self.holes.append((batch.address, pipeline.offset, records[0].offset))
        self._sent_back.discard(batch.address)
        self._fed.add(batch.address)
        job = live.process(records)
        if job.lines or job.messages:
            self._sink.put(job)
        if pipeline.position > records[-1].offset + 1:
            self._seek(batch.address)

    async def assign(self, addresses: Iterable[TP]) -> None:
        self._generation += 1
        generation = self._generation
        wanted = [Partition(self._kinds[topic], topic, number) for topic, number in addresses]
        held = {live.partition: live for live in self._revoked.values()}
        in_hand = {partition: live.pipeline for partition, live in held.items()}
        while generation == self._generation:
            try:
                pipelines = await asyncio.to_thread(
                    recover, self._settings.kafka, self._store, self._models, wanted, in_hand
                )
                break
            except KafkaUnreachable as error:
                log.warning("%s; retrying", error)
                await asyncio.sleep(2)
        if generation != self._generation:
            return
        self._revoked = {}
        for partition, pipeline in pipelines.items():
            address = TP(partition.topic, partition.number)
            self.partitions[address] = (
                held[partition]
                if pipeline is in_hand.get(partition)
                else LivePartition(partition, pipeline, self._settings, self._metrics)
            )
            self._seek(address)
        self.assigned = True
        self._metrics.partitions = len(self.partitions)
        topics = groupby(sorted(wanted), attrgetter("topic"))
        listed = ", ".join(f"{topic}{[one.number for one in its]}" for topic, its in topics)
        log.info("reading %s", listed or "no partition, on standby")

    async def hand_over(self) -> None:
        """Stop reading, and save where we got to for whoever reads on."""
        self._generation += 1
        self.assigned = False
        saved = self._checkpoint()
        self._revoked |= self.partitions
        self.partitions = {}
        with suppress(TimeoutError):
            offsets = await asyncio.wait_for(saved, 0 if self._sink.trouble else HANDOVER_S)
            await self._app.consumer.commit_offsets(offsets)

    def tick(self) -> None:
        now = self._ticked_at = time.monotonic()
        if self._fed or self.readiness() or not self._metrics.lag_records:
            self._fed_at = now
        if self._sink.full:
            return
        for address, live in self.partitions.items():
            # Faust drops batches that are in flight during a rebalance, even a partition's last.
            fetched_to = self._app.consumer.fetched_to(address)
            if address not in self._fed and fetched_to != live.pipeline.position:
                self._seek(address)
        self._fed.clear()
        # A source counts as quiet after one whole interval, so it is reported within two.
        if now - self._idled_at >= self._settings.worker.idle_timeout_s / 2 - 1:
            self._idled_at = now
            for live in self.partitions.values():
                self._sink.put(live.idle())
        urgent = any(live.has_unsaved_episodes for live in self.partitions.values())
        if urgent or now >= self._checkpoint_at:
            self._checkpoint().add_done_callback(self._commit)

    def liveness(self) -> str:
        now = time.monotonic()
        if now - self._ticked_at > STUCK_S:
            return "the agents' event loop is blocked"
        return "records wait, but none arrives" if now - self._fed_at > STUCK_S else ""

    def readiness(self) -> str:
        waiting = "" if self.assigned else "waiting for partitions"
        return self._sink.trouble or self.kafka_trouble or waiting

    def offsets(self) -> dict[TP, int]:
        """How far each partition has been read, for measuring lag."""
        consumer, offsets = self._app.consumer, {}
        for address, live in list(self.partitions.items()):
            consumed_to, offsets[address] = consumer.consumed_to(address), live.pipeline.offset
            if consumed_to and consumer.fetched_to(address) == offsets[address]:
                offsets[address] = consumed_to
        return offsets

    def _seek(self, address: TP) -> None:
        self._sent_back.add(address)
        self._app.consumer.read_from(address, self.partitions[address].pipeline.position)

    def _checkpoint(self) -> "asyncio.Future[dict[TP, int]]":
        """Queue snapshots behind all results so far. Resolves to their offsets once stored."""
        started_at, loop, job = time.monotonic(), asyncio.get_running_loop(), Job()
        offsets = self.offsets()
        for live in self.partitions.values():
            sends, size_bytes = live.checkpoint(self._store)
            job.snapshots += sends
            job.size_bytes += size_bytes
        saved: asyncio.Future[dict[TP, int]] = loop.create_future()

        def resolve() -> None:
            if not saved.cancelled():
                saved.set_result(offsets)

        job.done = lambda: loop.call_soon_threadsafe(resolve)
        self._sink.put(job)
        spacing_s = (time.monotonic() - started_at) / CHECKPOINT_SHARE
        self._checkpoint_at = started_at + max(
            self._settings.worker.checkpoint_interval_s, spacing_s
        )
        return saved

    def _commit(self, saved: "asyncio.Future[dict[TP, int]]") -> None:
        self._app.add_future(self._app.consumer.commit_offsets(saved.result()))
