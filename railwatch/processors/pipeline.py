"""One partition as a deterministic fold over its records, for live, backfill and file mode.

The same records give the same results however they are batched, and wherever the fold
is saved and restored. Records before `position` are ignored, so redelivery does no harm.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Container, Sequence
from operator import attrgetter

import msgspec
from pydantic import TypeAdapter

from railwatch.processors.episodes.tracker import EpisodeTracker
from railwatch.processors.log_clock import LogClock
from railwatch.processors.models import Models
from railwatch.processors.pipeline_stages import ReadingStage, WaveformStage
from railwatch.schemas.episodes import Mute
from railwatch.schemas.results import Results
from railwatch.schemas.snapshot import SNAPSHOT_VERSION, Lineage, MuteChange, Snapshot
from railwatch.schemas.stream import Kind, Record

# While refilling, a seek is cheaper than reading this many unwanted records.
SKIP_RECORDS = 2000

_MUTES = TypeAdapter(tuple[Mute, ...])
_offset = attrgetter("offset")
_time_ns = attrgetter("time_ns")


class Pipeline:
    """Feed it the records from `position` on, in order.

    After a restore, `position` first goes back to the chunks of the windows that were open.
    `partitions` is the topic's count: with several, each record must be keyed by its vehicle.
    `mutes` is a live run's record of them, to follow in place of the settings'.
    """

    def __init__(
        self,
        kind: Kind,
        models: Models,
        snapshot: Snapshot | None = None,
        partitions: int = 1,
        mutes: Sequence[MuteChange] = (),
    ) -> None:
        self._partitions = partitions
        self._episodes = EpisodeTracker(models.episodes, snapshot.episodes if snapshot else None)
        stage = WaveformStage if kind == "waveforms" else ReadingStage
        self._stage: WaveformStage | ReadingStage = stage(
            models, self._episodes, partitions > 1, snapshot.windows if snapshot else None
        )
        self._clock = LogClock()
        self.lineage = Lineage()
        self.offset = 0  # of the next record to fold
        if snapshot:
            self._clock = msgspec.msgpack.decode(snapshot.clock, type=LogClock)
            self.lineage = msgspec.structs.replace(snapshot.lineage)
            self.offset = snapshot.offset
        if self.lineage.fingerprint != models.fingerprint(kind):
            self.lineage.fingerprint = models.fingerprint(kind)
            self.lineage.changed_ns = self.lineage.newest_ns
        self._mutes_due = deque(mutes)
        present = _MUTES.dump_json(models.episodes.mute)
        if not self.lineage.mutes or self.lineage.mutes[-1].mutes != present:
            self.lineage.mutes += (MuteChange(self.offset, present),)
        self._wanted = self._stage.wanted_offsets()
        self.position = self._wanted[0] if self._wanted else self.offset

    def feed(self, records: Sequence[Record], only_keys: Container[bytes] | None = None) -> Results:
        """Fold `records`. With `only_keys`, the other records only move the log's clock."""
        results = Results()
        while records and self._mutes_due and self._mutes_due[0].offset <= records[-1].offset:
            change = self._mutes_due.popleft()
            cut = bisect_left(records, change.offset, key=_offset)
            self._fold(records[:cut], only_keys, results)
            self._episodes.set_mutes(_MUTES.validate_json(change.mutes))
            records = records[cut:]
        self._fold(records, only_keys, results)
        return results

    def _fold(
        self, records: Sequence[Record], only_keys: Container[bytes] | None, results: Results
    ) -> None:
        if not records:
            return
        if self.lineage.first_offset is None:
            self.lineage.first_offset = records[0].offset
        new_from = bisect_left(records, self.offset, key=_offset)
        if self._wanted:
            self._stage.refill(records[:new_from])
            del self._wanted[: bisect_left(self._wanted, records[-1].offset + 1)]
        for sweep, stretch in self._clock.stretches(records[new_from:]):
            if sweep:
                results.extend(self._stage.sweep(self._clock.clock_s))
                self._episodes.sweep(self._clock.clock_s)
            if only_keys is not None:
                stretch = [record for record in stretch if record.key in only_keys]
            results.extend(self._stage.feed(stretch))
        self.position = max(self.position, records[-1].offset + 1)
        self.offset = max(self.offset, self.position)
        needed = self._wanted[0] if self._wanted else self.offset
        if needed - self.position > SKIP_RECORDS:
            self.position = needed
        for timed in (results.diagnoses, results.gaps, results.assessments, results.episodes):
            if timed:
                self.lineage.newest_ns = max(self.lineage.newest_ns, max(map(_time_ns, timed)))

    def idle(self) -> Results:
        """Provisional results of sources that have been quiet since the previous call."""
        return Results() if self._wanted else self._stage.idle()

    def finish(self) -> Results:
        """End every open window, where the input itself has ended."""
        return self._stage.finish()

    def unknown_codes(self) -> set[str]:
        """Names among the readings that match no index."""
        return self._stage.decoder.unknown_codes if isinstance(self._stage, ReadingStage) else set()

    def snapshot(self) -> Snapshot:
        return Snapshot(
            SNAPSHOT_VERSION,
            self.offset,
            self._partitions,
            msgspec.structs.replace(self.lineage),
            msgspec.msgpack.encode(self._clock),
            self._stage.windows.snapshot(),
            self._episodes.snapshot(),
        )
