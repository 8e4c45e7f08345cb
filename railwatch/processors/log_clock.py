"""How far a partition's log has run, which decides when silent sources expire.

Sweeps fall at fixed offsets, so they do not depend on how records were batched.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

import msgspec

from railwatch.schemas.stream import Record

SWEEP_RECORDS = 2000
# Both must pass, so neither a burst of records nor one producer's clock expires anything.
EXPIRY_SWEEPS = 5
EXPIRY_S = 600
FORGET_S = 86_400


class LogClock(msgspec.Struct):
    next_sweep_offset: int = 0
    clock_s: int = 0
    sample_s: int | None = None

    def stretches(self, records: Sequence[Record]) -> Iterator[tuple[bool, Sequence[Record]]]:
        """`records` cut at the sweeps, each part with whether a sweep comes before it."""
        start = 0
        while start < len(records):
            first = records[start]
            sweep = first.offset >= self.next_sweep_offset
            if sweep:
                self._advance(first)
            end = bisect_left(records, self.next_sweep_offset, start, key=attrgetter("offset"))
            yield sweep, records[start:end]
            start = end

    def _advance(self, record: Record) -> None:
        sample_s = record.timestamp // 1000
        # Two samples must agree, so that a lone wrong stamp does not move the clock.
        agreed_s = sample_s if self.sample_s is None else min(sample_s, self.sample_s)
        self.clock_s = max(self.clock_s, agreed_s)
        self.sample_s = sample_s
        self.next_sweep_offset = (record.offset // SWEEP_RECORDS + 1) * SWEEP_RECORDS
