"""The one writer. It works through a bounded queue, so a slow database slows the reader."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from railwatch.agents.metrics import Metrics
from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.connectors.kafka_probe import KafkaUnreachable
from railwatch.connectors.snapshots import MAX_SNAPSHOT_BYTES
from railwatch.schemas.settings import Settings

MAX_QUEUED_BYTES = 16 << 20
MAX_QUEUED_JOBS = 2000
LINGER_S = 0.1  # a request costs as much as hundreds of points, so results wait for company
COMPLAINT_INTERVAL_S = 30

log = logging.getLogger(__name__)

# Sends one message with the given producer, and returns its future.
Send = Callable[[Any], Any]


def sending(**message: object) -> Send:
    return partial(lambda producer, **fields: producer.send(**fields), **message)


@dataclass(slots=True)
class Job:
    lines: list[str] = field(default_factory=list)
    messages: list[Send] = field(default_factory=list)
    snapshots: list[Send] = field(default_factory=list)
    size_bytes: int = 0
    stamp_ms: int | None = None  # Kafka's, of the first record behind it
    done: Callable[[], object] | None = None


class Sink:
    def __init__(self, settings: Settings, influx: Influx, metrics: Metrics) -> None:
        self._settings = settings
        self._influx = influx
        self._metrics = metrics
        self._producer = self._connect()
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._queued_bytes = 0
        self._complained_at = -float("inf")
        self.trouble = ""  # why the write in hand keeps failing

    @property
    def full(self) -> bool:
        return self._queued_bytes > MAX_QUEUED_BYTES or self._jobs.qsize() > MAX_QUEUED_JOBS

    def put(self, job: Job) -> None:
        with self._lock:
            self._queued_bytes += job.size_bytes
        self._jobs.put(job)

    def run(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            if not self.full:
                time.sleep(LINGER_S)
            jobs += [self._jobs.get() for _ in range(self._jobs.qsize())]
            self._store(jobs)
            with self._lock:
                self._queued_bytes -= sum(job.size_bytes for job in jobs)

    def _store(self, jobs: Sequence[Job]) -> None:
        # This order is the guarantee: no snapshot passes a result that is not yet confirmed.
        self._write([line for job in jobs for line in job.lines])
        self._produce([send for job in jobs for send in job.messages])
        self._produce([send for job in jobs for send in job.snapshots])
        for job in jobs:
            if job.stamp_ms is not None:
                self._metrics.observe_delay(time.time() - job.stamp_ms / 1000)
            if job.done:
                job.done()

    def _write(self, lines: list[str]) -> None:
        outcome = self._influx.write(lines, self._failed)
        self._recovered()
        self._metrics.count("points_written", outcome.stored)
        self._metrics.count("points_dropped", outcome.beyond_retention + len(outcome.refused))
        for line, cause in outcome.refused:
            log.error("InfluxDB refused a point (%s): %r", cause, line)

    def _produce(self, sends: list[Send]) -> None:
        while sends:
            try:
                with kafka.explained(self._settings.kafka, "write episodes, rejects or snapshots"):
                    self._confirm([send(self._producer) for send in sends])
            except KafkaUnreachable as error:
                self._failed(str(error))
                time.sleep(1)
            else:
                self._recovered()
                return

    def _confirm(self, futures: list[Any]) -> None:
        self._producer.flush()
        for future in futures:
            future.get()

    def _connect(self) -> Any:
        return kafka.producer(self._settings.kafka, max_request_size=MAX_SNAPSHOT_BYTES)

    def _failed(self, cause: str) -> None:
        self.trouble = cause
        self._metrics.count("write_failures")
        if time.monotonic() - self._complained_at > COMPLAINT_INTERVAL_S:
            self._complained_at = time.monotonic()
            log.warning("%s; retrying", cause)

    def _recovered(self) -> None:
        if self.trouble:
            log.info("writes succeed again")
            self.trouble = ""
