"""Assessed files, as JSON Lines and as tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec.structs import asdict

from railwatch.cli.output import plain, print_json, print_table
from railwatch.replay.assess_files import FileAssessment, VehicleWindow
from railwatch.replay.assess_files_summary import VehicleSummary
from railwatch.report.wording import blamed_readings, minute, profile_notes
from railwatch.schemas.health import ACTIONS, LEVELS, UNKNOWN_LEVEL, Assessment
from railwatch.schemas.profile import Profile
from railwatch.schemas.times import format_time

MAX_ROWS = 40

_JSON_BATCH = 256
_time = lru_cache(maxsize=1 << 20)(format_time)  # vehicles share their windows


def assessment_lines(file: str, windows: Iterable[VehicleWindow]) -> Iterator[dict[str, object]]:
    for window in windows:
        worst = window.worst
        yield {
            "file": file,
            "vehicle": worst.vehicle,
            "time": _time(worst.time_ns),
            "level": worst.level,
            "score": worst.score,
            "action": worst.action,
            "incomplete": worst.incomplete,
            "missing": worst.missing,
            "components": {
                part.component: {"level": part.level, "score": part.score}
                for part in worst.components
            },
            "contributors": worst.contributors,
            "declined": {index.code: index.value for index in worst.indexes if index.r < 1},
            "excursions": {i.code: i.excursions for i in worst.indexes if i.excursions},
            "trends": [
                {"drive": drive.drive, **asdict(trend)}
                for drive in window.drives
                for trend in drive.trends
            ],
            "drive": worst.drive,
            "drives": {drive.drive: drive.level for drive in window.drives if drive.drive},
            "published_level": worst.published_level,
            "model_id": worst.model_id,
        }


def printed_as_json(file: str, windows: Iterator[VehicleWindow]) -> Iterator[VehicleWindow]:
    """Passes the windows on, once they are printed."""
    while batch := list(islice(windows, _JSON_BATCH)):
        print_json(assessment_lines(file, batch))
        yield from batch


def print_assessment(result: FileAssessment, summaries: Sequence[VehicleSummary]) -> None:
    """A row for each vehicle as of its last window, then the clear declines."""
    profile_of = result.assessors.profile
    shown = summaries[:MAX_ROWS]
    print_table(
        ["Vehicle", "Level", "Score", "To blame", "Lowest before", "Published model*"],
        (_row(summary, profile_of(summary.latest.vehicle)) for summary in shown),
        title=str(result.path),
    )
    _print_trends(summaries)
    counts = Counter(summary.latest.level for summary in summaries)
    for level in (*reversed(LEVELS), UNKNOWN_LEVEL):
        if counts[level]:
            print(f"{counts[level]:>6,} {level:<9} {ACTIONS[level]}")
    times = result.readings.times_ns
    print(
        f"\n{sum(summary.windows for summary in summaries):,} windows, "
        f"{minute(int(times.min()))} to {minute(int(times.max()))} UTC; "
        "each level is the vehicle's last, unless it only recovered while parked."
    )
    if len(summaries) > len(shown):
        print(f"These are the worst {len(shown)} of {len(summaries):,}; --json lists them all.")
    if missing := Counter(code for summary in summaries for code in summary.latest.missing):
        codes = ", ".join(sorted(missing)[:20]) + ", ..." * (len(missing) > 20)
        print(plain(f"Incomplete, and so at best good, for want of {codes}."))
    print("* For comparison only: it can rate a vehicle with a failed component better.")
    for note in profile_notes(profile_of(summary.latest.vehicle) for summary in shown):
        print(plain(note))


def _row(summary: VehicleSummary, profile: Profile) -> list[object]:
    latest, lowest = summary.latest, summary.lowest
    before = ""
    if lowest.level != latest.level:
        before = f"{lowest.level}, {minute(lowest.time_ns)}"
        before += f" ({lowest.contributors[0]})" if lowest.contributors else ""
    return [
        _source(latest),
        latest.level + " (incomplete)" * (latest.incomplete and latest.score is not None),
        None if latest.score is None else f"{latest.score:.1f}",
        "; ".join(blamed_readings(latest, profile)),
        before,
        latest.published_level,
    ]


def _print_trends(summaries: Sequence[VehicleSummary]) -> None:
    trends = [(drive, t) for summary in summaries for drive in summary.drives for t in drive.trends]
    if not trends:
        return
    trends.sort(key=lambda item: item[1].days_to_limit)
    print_table(
        ["Vehicle", "Index", "Change a day", "Days to its limit", "Interval"],
        (
            (
                _source(drive),
                trend.code,
                f"{trend.slope_per_day:+.3g}",
                f"{trend.days_to_limit:.0f}",
                f"{trend.days_low:.0f} to {trend.days_high:.0f}",
            )
            for drive, trend in trends[:MAX_ROWS]
        ),
        title="Declining" + f": the first {MAX_ROWS} of {len(trends):,}" * (len(trends) > MAX_ROWS),
    )


def _source(assessment: Assessment) -> str:
    return assessment.vehicle + (f", drive {assessment.drive}" if assessment.drive else "")
