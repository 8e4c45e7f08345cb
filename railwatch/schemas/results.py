"""What one step of the pipeline yields."""

import msgspec

from railwatch.schemas.diagnosis import Diagnosis, WaveformGap
from railwatch.schemas.episodes import Episode
from railwatch.schemas.health import Assessment
from railwatch.schemas.stream import Rejected

LIVE_RUN = "live"


class Results(msgspec.Struct):
    """Results, and the fate of the records behind them: used, duplicate or rejected."""

    diagnoses: list[Diagnosis] = []
    gaps: list[WaveformGap] = []
    assessments: list[Assessment] = []
    episodes: list[Episode] = []
    rejected: list[Rejected] = []
    used: int = 0
    duplicates: int = 0

    def extend(self, other: "Results") -> None:
        self.diagnoses += other.diagnoses
        self.gaps += other.gaps
        self.assessments += other.assessments
        self.episodes += other.episodes
        self.rejected += other.rejected
        self.used += other.used
        self.duplicates += other.duplicates


class WorkerStatus(msgspec.Struct, frozen=True):
    """A worker's heartbeat. Counts are since its previous one, so they add up over restarts."""

    worker: str
    time_ns: int
    partitions: int
    lag_records: int
    used: int
    duplicates: int
    rejected: int
    points_written: int
    points_dropped: int  # refused by InfluxDB, or beyond its retention
    write_failures: int
    delay_s: float  # the longest from a record's Kafka stamp to its points being stored
