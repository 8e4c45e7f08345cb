"""A partition's offset and state, saved together: any snapshot is a correct place to start."""

from typing import NamedTuple

import msgspec

# Raise it, with a migration, when this or any of the states inside it changes shape.
SNAPSHOT_VERSION = 1


class MuteChange(NamedTuple):
    offset: int
    mutes: bytes  # as JSON


class Lineage(msgspec.Struct):
    """What a backfill must know to reproduce a live run."""

    first_offset: int | None = None  # where the fold began, with no state
    newest_ns: int = 0  # the latest time of any result so far
    fingerprint: str = ""  # of the models and settings
    changed_ns: int = 0  # results up to this time may come from other models or settings
    # Mutes change too often to bar a repair, so it applies each list from the offset that live did.
    mutes: tuple[MuteChange, ...] = ()


class Snapshot(msgspec.Struct):
    version: int
    offset: int  # of the next record to fold
    partitions: int  # of the topic; with another count, vehicles move between partitions
    lineage: Lineage
    clock: bytes
    windows: bytes
    episodes: bytes
