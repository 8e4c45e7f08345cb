"""Replays partitions through the pipeline, and writes the whole windows of the range."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.connectors.kafka_history import history_consumer, read_range
from railwatch.connectors.points import final_lines, provisional_lines
from railwatch.processors.models import Models
from railwatch.processors.pipeline import Pipeline
from railwatch.replay.backfill_plan import Replay
from railwatch.replay.backfill_progress import Progress
from railwatch.schemas.backfill import BackfillRequest, BackfillTally
from railwatch.schemas.results import Results
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import NS_PER_S

WRITE_LINES = 4000
SAVE_INTERVAL_S = 2
COMPLAINT_INTERVAL_S = 30


@dataclass
class Replayer:
    settings: Settings
    request: BackfillRequest
    progress: Progress
    records_per_s: float | None
    note: Callable[[str], None]
    _complained_at: float = -float("inf")
    _causes_noted: set[str] = field(default_factory=set)

    def run(self, models: Models, replay: Replay, reached: Callable[[int], None]) -> BackfillTally:
        partition, request, tally = replay.partition, self.request, BackfillTally()
        snapshot = self.progress.load(partition) or replay.snapshot
        pipeline = Pipeline(partition.kind, models, snapshot, replay.partitions, replay.mutes)
        keys = None
        if request.vehicles and replay.partitions > 1:  # only then is the key known to be right
            keys = {vehicle.encode() for vehicle in request.vehicles}
        lines: list[str] = []
        saved_at = time.monotonic()
        batch_records = max(1, int(min(8000, (self.records_per_s or 8000 * 4) / 4)))
        with (
            closing(history_consumer(self.settings.kafka, batch_records)) as consumer,
            Influx(self.settings.influxdb) as influx,
            kafka.explained(self.settings.kafka, f"read {partition}"),
        ):
            start, due_at = max(replay.start, pipeline.position), time.monotonic()
            for records in read_range(consumer, partition.address, start, replay.end):
                results = pipeline.feed(records, keys)
                tally += BackfillTally(results.used, results.duplicates, len(results.rejected))
                for rejected in results.rejected:
                    if rejected.cause not in self._causes_noted:
                        self._causes_noted.add(rejected.cause)
                        self.note(
                            f"rejected offset {rejected.offset} of {partition}: {rejected.detail}"
                        )
                lines += final_lines(self._in_range(results), request.run)
                save = time.monotonic() - saved_at > SAVE_INTERVAL_S
                if save or len(lines) >= WRITE_LINES:
                    tally += self._write(influx, lines)
                    lines = []
                if save:
                    self.progress.save(partition, pipeline.snapshot())
                    saved_at = time.monotonic()
                reached(pipeline.position)
                if self.records_per_s:
                    due_at = max(due_at + len(records) / self.records_per_s, time.monotonic())
                    time.sleep(max(0, due_at - time.monotonic()))
            # Windows still open at the log's end are no more final here than in the worker.
            pipeline.idle()
            lines += provisional_lines(self._in_range(pipeline.idle()), request.run)
            tally += self._write(influx, lines)
        self.progress.save(partition, pipeline.snapshot())
        reached(replay.end)
        return tally

    def _in_range(self, results: Results) -> Results:
        low, high, vehicles = self.request.from_ns, self.request.to_ns, set(self.request.vehicles)
        health_ns = round(self.settings.health.window_s * NS_PER_S)

        def wanted(vehicle: str, start_ns: int, duration_ns: int) -> bool:
            return low <= start_ns <= high - duration_ns and (not vehicles or vehicle in vehicles)

        return Results(
            [one for one in results.diagnoses if wanted(one.vehicle, one.time_ns, one.duration_ns)],
            [one for one in results.gaps if wanted(one.vehicle, one.time_ns, one.duration_ns)],
            [
                one
                for one in results.assessments
                if wanted(one.vehicle, one.time_ns - one.time_ns % health_ns, health_ns)
            ],
            [one for one in results.episodes if wanted(one.vehicle, one.time_ns, 1)],
        )

    def _write(self, influx: Influx, lines: list[str]) -> BackfillTally:
        outcome = influx.write(lines, self._complain)
        for line, cause in outcome.refused:
            self.note(f"InfluxDB refused a point ({cause}): {line}")
        dropped = outcome.beyond_retention + len(outcome.refused)
        return BackfillTally(points_written=outcome.stored, points_dropped=dropped)

    def _complain(self, cause: str) -> None:
        if time.monotonic() - self._complained_at > COMPLAINT_INTERVAL_S:
            self._complained_at = time.monotonic()
            self.note(f"{cause}; retrying")
