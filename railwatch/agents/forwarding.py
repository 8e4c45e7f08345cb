"""Runs each kind's forwarder in the one worker that holds the first partition of its topic."""

import threading
from collections.abc import Container

from railwatch.agents.metrics import Metrics
from railwatch.agents.threads import start_thread
from railwatch.connectors.forwarder import Forwarder
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import Kind


class Forwarding:
    def __init__(self, settings: Settings, kind: Kind, metrics: Metrics) -> None:
        self._first_partition = (settings.pipeline_topics()[kind], 0)
        self._forwarder = Forwarder(settings, kind)
        self._metrics = metrics
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        self._rejected = 0

    @property
    def lag_records(self) -> int:
        return self._forwarder.lag if self._thread else 0

    def follow(self, partitions: Container[tuple[str, int]]) -> None:
        if self._thread and not self._thread.is_alive():
            self._thread = None
        if self._first_partition not in partitions:
            self._stop.set()
        elif not self._thread:
            self._stop.clear()
            self._thread = start_thread(self._forwarder.run, self._stop)
        rejected = self._forwarder.rejected
        self._metrics.count("rejected", rejected - self._rejected)
        self._rejected = rejected

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join(timeout=3)
