"""What is remembered between windows. All of it goes into snapshots."""

import msgspec

from railwatch.schemas.episodes import Episode

OPEN, ESCALATED, CLOSED = "open", "escalated", "closed"
WARNING, CRITICAL = "warning", "critical"


class Run(msgspec.Struct, array_like=True, gc=False):
    """Adjacent faulty windows: one event. For health, a single window."""

    start_ns: int
    end_ns: int
    faults: dict[str, int]  # windows by label, or by level
    steady_ns: int = 0  # where the ramp that it began with ended
    rms_v: float = 0.0  # of its last window
    slope: int | None = 0  # the sign of that ramp; None once the run can't be one
    is_switching: bool = False  # part of a power-up or a shutdown
    is_fading: bool = False  # its last window could be the last of a shutdown


class Track(msgspec.Struct, array_like=True, gc=False):
    """One suspected or confirmed fault."""

    fault: str
    first_ns: int
    last_ns: int  # the end of its newest faulty window
    runs: list[Run] = []  # in time order: the evidence for its next transition
    windows: int = 0
    healthy: float = 0.0  # seen since `last_ns`: seconds, or windows for health
    episode: Episode | None = None  # the latest transition
    is_held: bool = False  # `episode` is not announced yet
    has_notified: bool = False
    is_recurring: bool = False
    is_side_label: bool = False
    is_late: bool = False  # its newest faulty window was a late assessment
    blamed: tuple[str, ...] = ()  # index codes

    @property
    def is_closed(self) -> bool:
        return self.episode is not None and self.episode.state == CLOSED

    @property
    def is_open(self) -> bool:
        return self.episode is not None and self.episode.state != CLOSED and not self.is_held

    def cover(self, start_ns: int, end_ns: int) -> None:
        """Takes in a faulty window. Only the newest one undoes healing."""
        self.windows += 1
        self.first_ns = min(self.first_ns, start_ns)
        if end_ns > self.last_ns:
            self.last_ns, self.healthy = end_ns, 0.0


class Source(msgspec.Struct, array_like=True, gc=False):
    """An inverter or a drive with something to remember. Healthy ones have no such state."""

    vehicle: str
    unit: str
    kind: str
    tracks: list[Track] = []
    is_off: bool = False
    off_until_ns: int = 0
    idle_sweeps: int = 0
    idle_since_s: float = 0.0
