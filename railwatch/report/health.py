"""A vehicle's health, as an entry of a report."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from railwatch.processors.health.assessors import Assessors
from railwatch.replay.assess_files_summary import VehicleSummary
from railwatch.report.charts import Axis, Chart, time_axis
from railwatch.report.content import MAX_DETAILED, Entry, Finding, Priority
from railwatch.report.health_charts import MAX_INDEX_CHARTS, index_chart, score_chart, score_sketch
from railwatch.report.health_history import Histories, History
from railwatch.report.wording import blamed_readings, counted, minute
from railwatch.schemas.health import EDGES, UNKNOWN_LEVEL, Assessment, ComponentHealth
from railwatch.schemas.profile import DAY_S, Profile
from railwatch.schemas.stream import NS_PER_S

MAX_MISSING_NAMED = 12

_PRIORITIES = {
    "worse": Priority.NOW,
    "bad": Priority.SOON,
    "ordinary": Priority.WATCH,
    UNKNOWN_LEVEL: Priority.WATCH,
    "good": Priority.FINE,
    "better": Priority.FINE,
}


def health_entries(
    summaries: Sequence[VehicleSummary], histories: Histories, assessors: Assessors
) -> list[Entry]:
    """Worst first. Only those that a report details have findings."""
    drives = [drive for own in histories.by_vehicle.values() for drive in own.values()]
    last_ns = _last_ns(drives)
    fleet_time = _time_axis(drives)
    entries: list[Entry] = []
    for summary in sorted(summaries, key=lambda one: (_priority(one), _rank(one.latest))):
        latest = summary.latest
        own, profile = histories.by_vehicle[latest.vehicle], assessors.profile(latest.vehicle)
        reasons = list(_reasons(summary, profile))
        if last_ns - _last_ns(own.values()) >= DAY_S * NS_PER_S:
            reasons.append(f"no readings since {minute(_last_ns(own.values()))}")
        history = own[_blamed_window(summary).drive]
        sketch = score_sketch(history.times_ns, history.scores, fleet_time)
        findings = [_finding(summary, own, profile)] if len(entries) < MAX_DETAILED else []
        priority, state = _priority(summary), _state(latest.level, latest.score)
        entries.append(
            Entry(
                latest.vehicle,
                priority,
                _action(summary),
                reasons,
                state,
                sketch,
                findings,
                _rank(latest),
            )
        )
    return entries


def _last_ns(drives: Collection[History]) -> int:
    return max(int(drive.times_ns[-1]) for drive in drives)


def _time_axis(drives: Collection[History]) -> Axis:
    return time_axis(min(int(drive.times_ns[0]) for drive in drives), _last_ns(drives))


def _has_recovered(summary: VehicleSummary) -> bool:
    lowest = summary.lowest
    return (
        lowest.score is not None and _PRIORITIES[lowest.level] < _PRIORITIES[summary.latest.level]
    )


def _priority(summary: VehicleSummary) -> Priority:
    """A dip that has passed, or a decline towards a limit, is worth watching."""
    is_doubtful = _has_recovered(summary) or any(drive.trends for drive in summary.drives)
    return min(_PRIORITIES[summary.latest.level], Priority.WATCH if is_doubtful else Priority.FINE)


def _rank(health: Assessment | ComponentHealth) -> float:
    """Knowing nothing ranks between `ordinary` and `good`."""
    return 100 * EDGES[2] if health.score is None else health.score


def _action(summary: VehicleSummary) -> str:
    if _priority(summary) == _PRIORITIES[summary.latest.level]:
        return summary.latest.action
    if _has_recovered(summary):
        return "Find the cause of the earlier dip"
    return "Plan maintenance before the limit is reached"


def _blamed_window(summary: VehicleSummary) -> Assessment:
    is_past = _has_recovered(summary) and not summary.latest.contributors
    return summary.lowest if is_past else summary.latest


def _state(level: str, score: float | None) -> str:
    return level if score is None else f"{level} ({score:.0f})"


def _of_drive(assessment: Assessment, text: str) -> str:
    return f"drive {assessment.drive}, {text}" if assessment.drive else text


def _reasons(summary: VehicleSummary, profile: Profile) -> Iterator[str]:
    latest, lowest = summary.latest, summary.lowest
    parts = {index.code: index.component for index in latest.indexes}
    for code, reading in zip(latest.contributors, blamed_readings(latest, profile), strict=True):
        yield _of_drive(latest, f"{parts[code]}: {reading}")
    if _has_recovered(summary):
        cause = "".join(f": {reading}" for reading in blamed_readings(lowest, profile)[:1])
        yield _of_drive(lowest, f"was {lowest.level} at {minute(lowest.time_ns)}{cause}")
    trends = [(drive, trend) for drive in summary.drives for trend in drive.trends]
    for drive, trend in sorted(trends, key=lambda pair: pair[1].days_to_limit)[:MAX_INDEX_CHARTS]:
        days = counted(round(trend.days_to_limit), "day")
        if round(trend.days_low) != round(trend.days_high):
            days += f" ({trend.days_low:.0f} to {trend.days_high:.0f})"
        yield _of_drive(drive, f"{trend.code} reaches its limit in about {days}")
    if latest.missing:
        yield _of_drive(latest, f"indexes without readings: {len(latest.missing)}")


def _finding(summary: VehicleSummary, drives: Mapping[str, History], profile: Profile) -> Finding:
    latest = summary.latest
    facts = {
        "Components": ", ".join(
            f"{part.component} {_state(part.level, part.score)}"
            for part in sorted(latest.components, key=_rank)
        )
    }
    if reasons := list(_reasons(summary, profile)):
        facts["To blame"] = "; ".join(reasons)
    if latest.missing:
        more = ", ..." * (len(latest.missing) > MAX_MISSING_NAMED)
        facts["Missing"] = ", ".join(latest.missing[:MAX_MISSING_NAMED]) + more
    if len(summary.drives) > 1:
        facts["Drives"] = "; ".join(
            _of_drive(drive, _state(drive.level, drive.score)) for drive in summary.drives
        )
    facts["As of"] = f"{minute(latest.time_ns)} UTC"
    if latest.time_ns < drives[latest.drive].times_ns[-1]:
        facts["As of"] += ", before it was parked"

    time = _time_axis(drives.values())
    scores = score_chart("Health over time", time)
    blamed = _blamed_window(summary).drive
    for number, name in enumerate(sorted(drives, key=lambda name: name == blamed)):
        label = f"drive {name}" if name == blamed else "other drives" * (number == 0)
        style = "line0" if name == blamed else "other"
        scores.history(drives[name].times_ns, drives[name].scores, style, label * (len(drives) > 1))
    return Finding(
        f"Health: {_state(latest.level, latest.score)}",
        _priority(summary),
        _action(summary),
        facts,
        [scores, *_index_charts(summary, drives, profile, time)],
    )


def _index_charts(
    summary: VehicleSummary, drives: Mapping[str, History], profile: Profile, time: Axis
) -> Iterator[Chart]:
    windows = [summary.latest, *[summary.lowest] * _has_recovered(summary)]
    wanted = [(window.drive, code) for window in windows for code in window.contributors]
    wanted += [(drive.drive, trend.code) for drive in summary.drives for trend in drive.trends]
    indexes = {index.code: index for index in profile.indexes}
    for drive, code in list(dict.fromkeys(wanted))[:MAX_INDEX_CHARTS]:
        values = drives[drive].values.get(code)
        if values is not None and np.isfinite(values).any():
            chart = index_chart(code, indexes[code], drives[drive].times_ns, values, time)
            chart.title += f", drive {drive}" * bool(drive)
            yield chart
