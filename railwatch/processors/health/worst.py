"""A vehicle is as healthy as its worst drive."""

from collections.abc import Iterable

from railwatch.schemas.health import EDGES, Assessment

# Knowing nothing of a drive is worse than `good`, but must not hide `ordinary` on another.
_UNKNOWN_RANK = (100 * EDGES[2], -1)


def worst_drives(assessments: Iterable[Assessment]) -> list[Assessment]:
    """The worst drive's assessment for each vehicle and window, in order of first appearance."""
    worst: dict[tuple[str, int, bool], Assessment] = {}
    for assessment in assessments:
        key = assessment.vehicle, assessment.time_ns, assessment.late
        if key not in worst or _rank(assessment) < _rank(worst[key]):
            worst[key] = assessment
    return list(worst.values())


def _rank(assessment: Assessment) -> tuple[tuple[float, int], str]:
    return _UNKNOWN_RANK if assessment.score is None else (assessment.score, 0), assessment.drive
