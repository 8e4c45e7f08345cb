"""The worker's counters, for Prometheus and for its status points."""

import threading
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from railwatch.schemas.results import WorkerStatus

_OUTCOMES = {"used": "used", "duplicate": "duplicates", "rejected": "rejected"}
_COUNTERS = {
    "points_written": "Points that InfluxDB confirmed.",
    "points_dropped": "Points that InfluxDB refused, or that were beyond its retention.",
    "write_failures": "Attempts to write that failed and were repeated.",
    "records_expired": "Records that Kafka's retention removed before they were read.",
}


class Metrics:
    def __init__(self) -> None:
        self.lag_records = 0
        self.partitions = 0
        self._lock = threading.Lock()
        self._totals: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()
        self._longest_delay_s = 0.0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._delay = Histogram(
            "railwatch_delay_seconds",
            "From a batch's first Kafka stamp to its points being stored.",
            buckets=(0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 600, 3600),
            registry=self.registry,
        )

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._totals[name] += amount

    def observe_delay(self, delay_s: float) -> None:
        self._delay.observe(delay_s)
        self._longest_delay_s = max(self._longest_delay_s, delay_s)

    def status(self, worker: str, time_ns: int) -> WorkerStatus:
        """What happened since the previous call."""
        with self._lock:
            news, self._reported = self._totals - self._reported, self._totals.copy()
        delay_s, self._longest_delay_s = self._longest_delay_s, 0.0
        names = (*_OUTCOMES.values(), "points_written", "points_dropped", "write_failures")
        counts = {name: news[name] for name in names}
        return WorkerStatus(
            worker, time_ns, self.partitions, self.lag_records, delay_s=delay_s, **counts
        )

    def collect(self) -> Iterator[Metric]:
        records = CounterMetricFamily("railwatch_records", "Records read.", labels=["outcome"])
        for outcome, name in _OUTCOMES.items():
            records.add_metric([outcome], self._totals[name])
        yield records
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"railwatch_{name}", meaning, self._totals[name])
        yield GaugeMetricFamily("railwatch_lag_records", "Records not yet read.", self.lag_records)
        yield GaugeMetricFamily("railwatch_partitions", "Partitions held.", self.partitions)
