"""One partition in the live worker: its pipeline, and the jobs that its results become."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import msgspec

from railwatch.agents.metrics import Metrics
from railwatch.agents.sink import Job, Send, sending
from railwatch.connectors.dead_letters import send_dead_letter
from railwatch.connectors.points import final_lines, provisional_lines
from railwatch.connectors.snapshots import Partition, SnapshotStore
from railwatch.processors.pipeline import Pipeline
from railwatch.schemas.results import LIVE_RUN
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import NS_PER_S, Record

HISTORY_INTERVAL_NS = 3600 * NS_PER_S
LINE_BYTES = 400  # about what a line takes in memory

log = logging.getLogger(__name__)


class LivePartition:
    def __init__(
        self, partition: Partition, pipeline: Pipeline, settings: Settings, metrics: Metrics
    ) -> None:
        self.partition = partition
        self.pipeline = pipeline
        self._settings = settings
        self._metrics = metrics
        self._saved_offset = pipeline.offset
        self._archived_hour = self._hour()
        self._causes_logged: set[str] = set()
        self._codes_logged: set[str] = set()
        # Episodes are announced again after a crash, unless a snapshot has followed them.
        self.has_unsaved_episodes = False

    def process(self, records: Sequence[Record]) -> Job:
        results = self.pipeline.feed(records)
        self._metrics.count("used", results.used)
        self._metrics.count("duplicates", results.duplicates)
        self._metrics.count("rejected", len(results.rejected))
        lines = final_lines(results, LIVE_RUN)
        stamp_ms = records[0].timestamp if lines else None
        job = Job(lines, size_bytes=LINE_BYTES * len(lines), stamp_ms=stamp_ms)
        for episode in results.episodes:
            if not episode.muted:
                self.has_unsaved_episodes = True
                value = msgspec.json.encode(episode)
                topic = self._settings.kafka.episodes_topic
                job.messages.append(sending(topic=topic, key=episode.id.encode(), value=value))
        for rejected in results.rejected:
            record = records[bisect_left(records, rejected.offset, key=attrgetter("offset"))]
            job.size_bytes += LINE_BYTES + len(record.value or b"")
            job.messages.append(
                partial(
                    send_dead_letter,
                    settings=self._settings,
                    topic=self.partition.topic,
                    partition=self.partition.number,
                    record=record,
                    rejected=rejected,
                )
            )
            if rejected.cause not in self._causes_logged:
                self._causes_logged.add(rejected.cause)
                log.warning(
                    "rejected offset %d of %s: %r; `railwatch rejected` lists any others",
                    rejected.offset,
                    self.partition,
                    rejected.detail,
                )
        return job

    def idle(self) -> Job:
        if unknown := self.pipeline.unknown_codes() - self._codes_logged:
            self._codes_logged |= unknown
            log.warning(
                "%s has readings that no profile names: %s", self.partition, sorted(unknown)
            )
        lines = provisional_lines(self.pipeline.idle(), LIVE_RUN)
        return Job(lines, size_bytes=LINE_BYTES * len(lines))

    def checkpoint(self, store: SnapshotStore) -> tuple[list[Send], int]:
        """The messages that save the state, if it has moved on, and their size in bytes."""
        if self.pipeline.offset == self._saved_offset:
            return [], 0
        snapshot = self.pipeline.snapshot()
        messages = [store.message("snapshots", self.partition, snapshot)]
        if self._hour() != self._archived_hour:
            messages.append(store.message("history", self.partition, snapshot))
        self._saved_offset, self._archived_hour = snapshot.offset, self._hour()
        self.has_unsaved_episodes = False
        return [sending(**message) for message in messages], len(snapshot.windows)

    def _hour(self) -> int:
        return self.pipeline.lineage.newest_ns // HISTORY_INTERVAL_NS
