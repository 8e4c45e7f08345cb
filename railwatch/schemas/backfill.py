"""What a backfill is asked to do, and what it did."""

import msgspec


class BackfillRequest(msgspec.Struct, frozen=True):
    from_ns: int
    to_ns: int
    run: str
    vehicles: tuple[str, ...] = ()  # all, if empty
    shard: tuple[int, int] = (1, 1)  # this machine's number, and how many share the work


class BackfillTally(msgspec.Struct):
    used: int = 0
    duplicates: int = 0
    rejected: int = 0
    points_written: int = 0
    points_dropped: int = 0  # refused by InfluxDB, or beyond its retention

    def __add__(self, other: "BackfillTally") -> "BackfillTally":
        astuple = msgspec.structs.astuple
        return BackfillTally(*map(sum, zip(astuple(self), astuple(other), strict=True)))
