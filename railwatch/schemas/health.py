"""Results of health assessment."""

import msgspec

# Healthiest first. A level's number is its position plus one; `unknown` is 0.
LEVELS = ("better", "good", "ordinary", "bad", "worse")
UNKNOWN_LEVEL = "unknown"
# Level k has the scores from EDGES[k + 1] up to EDGES[k], as shares of 100.
EDGES = (1.0, 0.875, 0.625, 0.375, 0.125, 0.0)
ACTIONS = {
    "better": "The maintenance interval may be lengthened",
    "good": "Keep to the maintenance schedule",
    "ordinary": "Move up the maintenance queue",
    "bad": "Maintain at the earliest opportunity",
    "worse": "Repair or replace now",
    UNKNOWN_LEVEL: "Restore the missing readings",
}


class ComponentHealth(msgspec.Struct, frozen=True, gc=False):
    component: str
    level: str
    score: float | None  # 0 to 100; None where the level is unknown


class IndexHealth(msgspec.Struct, frozen=True, gc=False):
    code: str
    value: float  # the reading behind `r`, in the index's own unit
    r: float  # 1 is ideal, 0 is at or past the failure limit
    excursions: int  # samples in the window that reached r = 0
    component: str = ""


class Trend(msgspec.Struct, frozen=True, gc=False):
    """A clear decline of one index."""

    code: str
    slope_per_day: float  # in the index's own unit
    days_to_limit: float
    days_low: float
    days_high: float


class Assessment(msgspec.Struct, frozen=True, gc=False):
    """The health of one drive over one window."""

    vehicle: str
    drive: str
    time_ns: int  # the window's start; for a late window, its first reading's time
    late: bool
    level: str
    score: float | None
    action: str
    incomplete: bool
    missing: tuple[str, ...]
    contributors: tuple[str, ...]  # index codes, the most to blame first
    components: tuple[ComponentHealth, ...]
    indexes: tuple[IndexHealth, ...]  # only those that have a value
    trends: tuple[Trend, ...]
    published_level: str  # the published model's, for comparison only
    model_id: str  # of the profile and the settings behind the verdict
    running: bool = True  # False where the profile has conditions and none was met: parked
