"""An episode, as a finding of a report or as a page of its own."""

from collections.abc import Sequence
from pathlib import Path

from railwatch.connectors.queries_episodes import HealthTrace
from railwatch.report.charts import Chart, time_axis
from railwatch.report.content import Finding, Priority
from railwatch.report.health_charts import MAX_INDEX_CHARTS, index_chart, score_chart
from railwatch.report.page import write_page
from railwatch.report.verdicts import spoken
from railwatch.report.waveform_charts import (
    bands_chart,
    excerpt_charts,
    measurement_charts,
    verdicts_chart,
)
from railwatch.report.wording import second
from railwatch.schemas.diagnosis import Diagnosis
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.episodes import Episode
from railwatch.schemas.profile import Profile
from railwatch.schemas.times import format_time

MAX_EXCERPTS = 4


def source_name(episode: Episode) -> str:
    unit = f", drive {episode.unit}" if episode.kind == "health" else f", {episode.unit}"
    return episode.vehicle + unit * bool(episode.unit)


def episode_priority(episode: Episode) -> Priority:
    if episode.state == "closed":
        return Priority.FINE
    return Priority.NOW if episode.severity == "critical" else Priority.SOON


def episode_facts(transitions: Sequence[Episode]) -> dict[str, str]:
    latest = transitions[-1]
    state = f"closed {second(latest.time_ns)} UTC" if latest.state == "closed" else "still open"
    faulty = next((one for one in reversed(transitions) if one.state != "closed"), latest)
    return {
        "Episode": f"{latest.id}, {latest.severity}{', muted' * latest.muted}",
        "When": f"began {second(latest.started_ns)} UTC, {state}",
        "Evidence": faulty.evidence,
    }


def waveform_charts(
    transitions: Sequence[Episode],
    windows: Sequence[Diagnosis],
    unit: UnitSettings,
    sample_rate_hz: float | None = None,
) -> list[Chart]:
    """Each excerpt with the band energies of its window, then the verdicts among `windows`."""
    charts = []
    for excerpt in [one.excerpt for one in transitions if one.excerpt][:MAX_EXCERPTS]:
        start = format_time(excerpt.time_ns // 10**6 * 10**6)[11:-1]
        charts += excerpt_charts(excerpt, f"{start} UTC", unit)
        charts += [
            bands_chart(window, windows, sample_rate_hz)
            for window in windows
            if 0 <= excerpt.time_ns - window.time_ns < window.duration_ns
        ]
    if windows:
        time = time_axis(windows[0].time_ns, windows[-1].time_ns + windows[-1].duration_ns)
        charts += measurement_charts(transitions[0].fault, windows, unit, time)
        charts.append(verdicts_chart(windows, time))
    return charts


def health_charts(episode: Episode, trace: HealthTrace, profile: Profile) -> list[Chart]:
    """The component's score, and those of its indexes that declined most."""
    if not trace.scores:
        return []
    time = time_axis(trace.scores[0][0], trace.scores[-1][0])
    charts = [score_chart(f"Health of the {episode.fault}", time)]
    times_ns, scores = zip(*trace.scores, strict=True)
    charts[0].history(times_ns, scores)
    indexes = {index.code: index for index in profile.indexes}
    elsewhere = {
        index.code
        for part in profile.components
        for index in part.indexes
        if part.name != episode.fault
    }
    for code in [code for code in trace.values if code not in elsewhere][:MAX_INDEX_CHARTS]:
        times_ns, values = zip(*trace.values[code], strict=True)
        charts.append(index_chart(code, indexes.get(code), times_ns, values, time))
    for chart in charts:
        chart.moment(episode.started_ns, "moment", "episode began")
    return charts


def episode_title(episode: Episode) -> str:
    what = f"failing {episode.fault}" if episode.kind == "health" else spoken(episode.fault)
    return f"{source_name(episode)}: {what}"


def write_episode_report(
    path: Path, transitions: Sequence[Episode], charts: list[Chart], run: str
) -> None:
    latest = transitions[-1]
    is_closed = latest.state == "closed"
    finding = Finding(
        "The fault has cleared" if is_closed else "What to do",
        episode_priority(latest),
        f"While it was open: {latest.action}" if is_closed else latest.action,
        episode_facts(transitions),
        charts,
    )
    write_page(
        path,
        "episode.html",
        title=episode_title(latest),
        scope=f"Episode {latest.id} of run {run}",
        finding=finding,
        rows=transition_rows(transitions),
    )


def transition_rows(transitions: Sequence[Episode]) -> list[list[str]]:
    """The first is the header."""
    return [
        ["Time, UTC", "Change", "Evidence"],
        *(
            [
                second(one.time_ns),
                f"{one.state}, {one.severity}{', muted' * one.muted}",
                one.evidence,
            ]
            for one in transitions
        ),
    ]
