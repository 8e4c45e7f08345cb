"""Whether a snapshot still describes the partition that it was taken from."""

from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.snapshot import Snapshot


def check_resumable(snapshot: Snapshot, name: str, partitions: int, end_offset: int) -> None:
    if snapshot.partitions != partitions:
        raise RailwatchError(
            f"the topic of {name} went from {snapshot.partitions} to {partitions} partitions, "
            "so a vehicle's records now span several: list the topic under [[sources]], "
            "which merges them again"
        )
    if snapshot.offset > end_offset:
        raise RailwatchError(
            f"{name} ends at offset {end_offset}, before its checkpoint at {snapshot.offset}, so "
            "it was recreated or truncated: give kafka.group a new name to read it from the start"
        )
