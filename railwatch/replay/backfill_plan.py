"""Chooses where each partition's replay starts, and refuses one that would falsify a run."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from kafka import KafkaConsumer

from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.connectors.snapshots import Partition, SnapshotStore
from railwatch.processors.models import Models
from railwatch.processors.pipeline import Pipeline
from railwatch.processors.resuming import check_resumable
from railwatch.schemas.backfill import BackfillRequest
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.results import LIVE_RUN
from railwatch.schemas.settings import Settings
from railwatch.schemas.snapshot import MuteChange, Snapshot
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S, Kind
from railwatch.schemas.times import format_time

# Re-scored waveforms start this long before the range: an hour for episodes to settle, and an
# hour by which a valid time may lead its record's stamp. Readings start at the log's beginning,
# since slow indexes last for months.
WARM_UP_NS = 2 * 3600 * NS_PER_S

_NAME_A_RUN = "name a new run with --run, so that the stored verdicts stay"


class Replay(NamedTuple):
    """One partition's share of a backfill."""

    partition: Partition
    partitions: int
    start: int
    end: int  # the log's, since a late upload may lie anywhere
    snapshot: Snapshot | None
    mutes: Sequence[MuteChange]  # as the live run had them, where it is being repaired


def plan_backfill(
    settings: Settings, models: Models, request: BackfillRequest, note: Callable[[str], None]
) -> list[Replay]:
    topics = settings.pipeline_topics()
    for kind, topic in topics.items():
        if settings.is_forwarded(kind) and not kafka.permitted_operations(settings.kafka, topic):
            raise RailwatchError(f"[[sources]] are read from {topic}: run a worker to fill it")
    counts = kafka.partition_counts(settings.kafka, topics.values())
    number, shards = request.shard
    partitions = [
        Partition(kind, topic, n) for kind, topic in topics.items() for n in range(counts[topic])
    ][number - 1 :: shards]
    store = SnapshotStore(settings.kafka)
    latest = store.latest(partitions)
    if request.run != LIVE_RUN or not latest:
        _check_stored_models(settings, models, request)
    with (
        closing(kafka.consumer(settings.kafka)) as consumer,
        kafka.explained(settings.kafka, "list offsets"),
    ):
        planner = _Planner(consumer, store, models, request, note)
        return [planner.plan(part, counts[part.topic], latest.get(part)) for part in partitions]


class _Planner(NamedTuple):
    consumer: KafkaConsumer
    store: SnapshotStore
    models: Models
    request: BackfillRequest
    note: Callable[[str], None]

    def plan(self, partition: Partition, count: int, live: Snapshot | None) -> Replay:
        address, from_ns = partition.address, self.request.from_ns
        first = self.consumer.beginning_offsets([address])[address]
        end = self.consumer.end_offsets([address])[address]
        as_live = live and live.lineage.fingerprint == self.models.fingerprint(partition.kind)
        repairs_live = live and self.request.run == LIVE_RUN
        if live and repairs_live:
            check_resumable(live, str(partition), count, end)
            if not as_live:
                raise RailwatchError(
                    f"the live {partition.kind} results come from another model or other "
                    f"settings: {_NAME_A_RUN}"
                )
            if from_ns <= live.lineage.changed_ns:
                raise RailwatchError(
                    f"the live {partition.kind} results up to "
                    f"{format_time(live.lineage.changed_ns)} come from another model or other "
                    f"settings: start after that, or {_NAME_A_RUN}"
                )
        mutes = live.lineage.mutes if live and repairs_live else ()
        if live and as_live and (found := self._before_range(partition, count, live, first)):
            return Replay(partition, count, found[0], end, found[1], mutes)
        self._note_retention(partition, first)
        if live and repairs_live and (live.lineage.changed_ns or first > _origin(live)):
            raise RailwatchError(
                f"the state of {partition} at the range's start has passed out of Kafka's "
                f"retention: start later, or {_NAME_A_RUN}"
            )
        if live and not as_live and partition.kind == "waveforms":
            stamp_ms = max(0, (from_ns - WARM_UP_NS) // NS_PER_MS)
            if warm := self.consumer.offsets_for_times({address: stamp_ms})[address]:
                first = warm.offset
        return Replay(partition, count, first, end, None, mutes)

    def _before_range(
        self, partition: Partition, count: int, live: Snapshot, first: int
    ) -> tuple[int, Snapshot] | None:
        """The last live snapshot from before the range, if Kafka has all that followed it."""
        earlier = (
            snapshot
            for snapshot in chain(self.store.history(partition), [live])
            if snapshot.lineage.newest_ns < self.request.from_ns
            and snapshot.lineage.fingerprint == live.lineage.fingerprint
            and snapshot.lineage.changed_ns == live.lineage.changed_ns
            and snapshot.partitions == count
        )
        if best := max(earlier, key=lambda snapshot: snapshot.offset, default=None):
            start = Pipeline(partition.kind, self.models, best, count).position
            if start >= first:
                return start, best
        return None

    def _note_retention(self, partition: Partition, first: int) -> None:
        if not first:
            return
        oldest = self.consumer.offsets_for_times({partition.address: 0})[partition.address]
        if oldest is None:
            self.note(f"retention has cut the range: {partition} is empty")
        elif oldest.timestamp * NS_PER_MS > self.request.from_ns:
            begins = format_time(oldest.timestamp * NS_PER_MS)
            self.note(f"retention has cut the range: {partition} now begins at {begins}")


def _origin(live: Snapshot) -> int:
    return live.lineage.first_offset or 0


def _check_stored_models(settings: Settings, models: Models, request: BackfillRequest) -> None:
    """Where no snapshot tells what a run was made with, its points at each end of the range do."""
    measurements: dict[Kind, str] = {"waveforms": "diagnosis", "readings": "health"}
    values = {"run": request.run, "low": request.from_ns, "high": request.to_ns}
    with Influx(settings.influxdb) as influx:
        for kind in settings.pipeline_topics():
            for end in ("first", "last"):
                for row in influx.query(
                    f'SELECT {end}("model_id") AS "id" FROM "{measurements[kind]}" '
                    'WHERE "run" = $run AND time >= $low AND time < $high',
                    values,
                ):
                    if row["id"] not in models.result_ids(kind):
                        raise RailwatchError(
                            f"run {request.run} holds {kind} results from another model or "
                            f"other settings in this range: {_NAME_A_RUN}"
                        )
