"""Each vehicle's state over a file, and the order in which the depot should look at them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from railwatch.processors.health.worst import worst_drives
from railwatch.replay.assess_files import VehicleWindow
from railwatch.schemas.health import EDGES, Assessment

# Above this a vehicle is `good`. Knowing nothing of it, or a dip that has passed, ranks here.
_DOUBT_SCORE = 100 * EDGES[2]


@dataclass(frozen=True)
class VehicleSummary:
    latest: Assessment  # the worst of `drives`
    lowest: Assessment  # the first window with the lowest score
    drives: tuple[Assessment, ...]  # each drive's last window, but for a recovery while parked
    windows: int


def summarise(windows: Iterable[VehicleWindow]) -> list[VehicleSummary]:
    """The worst first: those in trouble now, then those that were or are unknown, then the rest."""
    summaries = []
    for _, own in groupby(windows, key=lambda window: window.worst.vehicle):
        last: dict[str, Assessment] = {}
        count, lowest = 0, None
        for window in own:
            count += 1
            for drive in window.drives:
                # Cooling down in the depot is no repair.
                before = last.get(drive.drive)
                if drive.running or not (
                    before and _score(before) < min(_score(drive), _DOUBT_SCORE)
                ):
                    last[drive.drive] = drive
            if lowest is None or _score(window.worst) < _score(lowest):
                lowest = window.worst
        latest = min(worst_drives(last.values()), key=_score)
        summaries.append(VehicleSummary(latest, lowest or latest, tuple(last.values()), count))
    return sorted(summaries, key=_urgency)


def _score(assessment: Assessment) -> float:
    return _DOUBT_SCORE if assessment.score is None else assessment.score


def _urgency(summary: VehicleSummary) -> tuple[float, float]:
    latest, lowest = _score(summary.latest), _score(summary.lowest)
    return (min(latest, _DOUBT_SCORE) if lowest < _DOUBT_SCORE else latest), lowest
