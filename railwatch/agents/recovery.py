"""Rebuilds the pipelines of newly assigned partitions from their snapshots."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing

from railwatch.connectors import kafka
from railwatch.connectors.snapshots import Partition, SnapshotStore
from railwatch.processors.models import Models
from railwatch.processors.pipeline import Pipeline
from railwatch.processors.resuming import check_resumable
from railwatch.schemas.servers import KafkaSettings

log = logging.getLogger(__name__)


def recover(
    settings: KafkaSettings,
    store: SnapshotStore,
    models: Models,
    partitions: Sequence[Partition],
    in_hand: Mapping[Partition, Pipeline],
) -> dict[Partition, Pipeline]:
    """A pipeline for each partition: the one in hand, unless another worker got further."""
    counts = kafka.partition_counts(settings, {partition.topic for partition in partitions})
    snapshots = store.latest(partitions)
    with closing(kafka.consumer(settings)) as consumer, kafka.explained(settings, "list offsets"):
        ends = consumer.end_offsets([partition.address for partition in partitions])
    pipelines = {}
    for partition in partitions:
        snapshot, held = snapshots.get(partition), in_hand.get(partition)
        if snapshot:
            check_resumable(
                snapshot, str(partition), counts[partition.topic], ends[partition.address]
            )
        if held and (not snapshot or held.offset >= snapshot.offset):
            pipelines[partition] = held
            continue
        if snapshot and snapshot.lineage.fingerprint != models.fingerprint(partition.kind):
            log.info("%s goes on from offset %d with new settings", partition, snapshot.offset)
        pipelines[partition] = Pipeline(partition.kind, models, snapshot, counts[partition.topic])
    return pipelines
