"""Results as InfluxDB points, in line protocol with nanosecond times (docs/measurements.md).

A final point is a pure function of its result, so writing it again changes nothing. Tags hold
only identity. Each field has one type and is always written, as ABSENT where it has no value.
This is a hot path: whatever repeats from window to window is formatted once and cached.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import isfinite

from railwatch.connectors.line_protocol import string, tags
from railwatch.schemas.diagnosis import NORMAL, OFF, Diagnosis, WaveformGap
from railwatch.schemas.episodes import Episode
from railwatch.schemas.health import LEVELS, Assessment
from railwatch.schemas.results import LIVE_RUN, Results, WorkerStatus
from railwatch.schemas.stream import NS_PER_S

FORMAT = 1
ABSENT = -1
BANDS = 8
# All other measurements are final.
PROVISIONAL = "provisional"
STATUS = "worker"

LEVEL_NUMBERS = {level: number for number, level in enumerate(LEVELS, 1)}
SEVERITY_NUMBERS = {"warning": 1, "critical": 2}
# Orders waveform verdicts, so that a query over many windows can keep the worst.
CONCERN_OFF, CONCERN_NORMAL, CONCERN_UNKNOWN, CONCERN_FAULT = range(4)

_SEEN_EVERY_NS = 60 * NS_PER_S
_CACHED_SOURCES = 8192
_VERSION = f"format={FORMAT}i"
# As integers, the bands take a quarter of the disk space that they would as floats.
_DIAGNOSIS = (
    "diagnosis%s %s,confidence=%.6g,rms_v=%.6g,rms_min_pu=%.6g,rms_max_pu=%.6g,"
    "frequency_hz=%.6g,thd_pct=%.6g,unbalance_pct=%.6g,"
    + ",".join(f"band{band}_ppm=%di" for band in range(BANDS))
    + " %d"
)
_NO_HEALTH = (
    'level="unknown",level_number=0i,action="",incomplete=true,missing="",contributors="",'
    f'published_level="unknown",model_id="",{_VERSION},score={ABSENT},deficit={ABSENT}'
)


def final_lines(results: Results, run: str) -> list[str]:
    lines: list[str] = []
    for diagnosis in results.diagnoses:
        _add_diagnosis(lines, diagnosis, run)
    for gap in results.gaps:
        series = _unit_tags(run, gap.vehicle, gap.unit)
        lines.append(
            f"gap{series} cause={string(gap.cause)},coverage={_number(gap.coverage)},"
            f"duration_s={gap.duration_ns / NS_PER_S},{_VERSION} {gap.time_ns}"
        )
        _add_seen(lines, series, gap)
    for assessment in results.assessments:
        _add_assessment(lines, assessment, run)
    for episode in results.episodes:
        lines += _episode_lines(episode, run)
    return lines


def provisional_lines(results: Results, run: str) -> list[str]:
    """One point for each open window of a quiet source, at the time its final point will have."""

    def waveform(window: Diagnosis | WaveformGap, label: str, coverage: float) -> str:
        series = tags(kind="waveform", run=run, unit=window.unit, vehicle=window.vehicle)
        return (
            f"{PROVISIONAL}{series} {_NO_HEALTH},time_s={window.time_ns // NS_PER_S}i,"
            f"label={string(label)},coverage={_number(coverage)} {window.time_ns}"
        )

    def health(result: Assessment) -> str:
        late = _boolean(result.late)
        series = tags(drive=result.drive, kind="health", late=late, run=run, vehicle=result.vehicle)
        fields = f'{_health_fields(result)},label="",coverage={ABSENT}'
        return f"{PROVISIONAL}{series} {fields} {result.time_ns}"

    return [
        *(waveform(found, found.verdict.label, 1.0) for found in results.diagnoses),
        *(waveform(gap, gap.cause, gap.coverage) for gap in results.gaps),
        *map(health, results.assessments),
    ]


def status_line(status: WorkerStatus) -> str:
    return (
        f"{STATUS}{tags(run=LIVE_RUN, worker=status.worker)} partitions={status.partitions}i,"
        f"lag_records={status.lag_records}i,used={status.used}i,duplicates={status.duplicates}i,"
        f"rejected={status.rejected}i,points_written={status.points_written}i,"
        f"points_dropped={status.points_dropped}i,write_failures={status.write_failures}i,"
        f"delay_s={_number(status.delay_s)},time_s={status.time_ns // NS_PER_S}i,"
        f"{_VERSION} {status.time_ns}"
    )


def _finite(value: float | None) -> float:
    return value if value is not None and isfinite(value) else ABSENT


def _number(value: float | None) -> str:
    return f"{_finite(value):.9g}"


def _boolean(value: bool) -> str:
    return "true" if value else "false"


@lru_cache(maxsize=_CACHED_SOURCES)
def _unit_tags(run: str, vehicle: str, unit: str) -> str:
    return tags(run=run, unit=unit, vehicle=vehicle)


@lru_cache(maxsize=1024)
def _verdict_fields(
    label: str, faults: tuple[str, ...], commanded_on: bool | None, model_id: str, duration_ns: int
) -> tuple[str, bool]:
    """The fields that most windows share, and whether such a window is an event."""
    is_event = bool(faults) or (label == OFF and commanded_on is True)
    usual = {OFF: CONCERN_OFF, NORMAL: CONCERN_NORMAL}.get(label, CONCERN_UNKNOWN)
    fields = (
        f"label={string(label)},faults={string(','.join(faults))},"
        f"concern={CONCERN_FAULT if is_event else usual}i,"
        f"commanded_on={ABSENT if commanded_on is None else int(commanded_on)}i,"
        f"duration_s={duration_ns / NS_PER_S},model_id={string(model_id)},{_VERSION}"
    )
    return fields, is_event


def _add_diagnosis(lines: list[str], found: Diagnosis, run: str) -> None:
    verdict = found.verdict
    series = _unit_tags(run, found.vehicle, found.unit)
    shared, is_event = _verdict_fields(
        verdict.label, verdict.faults, found.commanded_on, found.model_id, found.duration_ns
    )
    measured = (
        verdict.confidence,
        verdict.rms_v,
        verdict.rms_min_pu,
        verdict.rms_max_pu,
        verdict.frequency_hz,
        verdict.thd_pct,
        verdict.unbalance_pct,
    )
    numbers = [x if x is not None and isfinite(x) else ABSENT for x in measured]
    bands = [share * 1e6 + 0.5 if isfinite(share) else ABSENT for share in verdict.band_energies]
    lines.append(_DIAGNOSIS % (series, shared, *numbers, *bands, found.time_ns))
    if is_event:
        lines.append(f"event{series} {shared},confidence={numbers[0]:.6g} {found.time_ns}")
    _add_seen(lines, series, found)


def _add_seen(lines: list[str], series: str, window: Diagnosis | WaveformGap) -> None:
    """A sign of life once a minute, so that no fleet query reads per-second points."""
    if window.time_ns % _SEEN_EVERY_NS < window.duration_ns:
        lines.append(f"seen{series} time_s={window.time_ns // NS_PER_S}i {window.time_ns}")


@lru_cache(maxsize=_CACHED_SOURCES)
def _drive_tags(run: str, vehicle: str, drive: str, late: bool) -> str:
    return tags(drive=drive, late=_boolean(late), run=run, vehicle=vehicle)


@lru_cache(maxsize=4096)
def _prefix(measurement: str, key: str, value: str) -> str:
    return measurement + tags(**{key: value})


@lru_cache(maxsize=64)
def _level_fields(level: str) -> str:
    return f"level={string(level)},level_number={LEVEL_NUMBERS.get(level, 0)}i"


@lru_cache(maxsize=256)  # most indexes are ideal
def _index_fields(r: float, excursions: int) -> str:
    return f"r={r:.6g},excursions={excursions}i"


def _health_fields(result: Assessment) -> str:
    score = _finite(result.score)
    # Unlike the lowest score, the highest deficit needs no filter to skip unknown windows.
    deficit = ABSENT if score == ABSENT else 100 - score
    return (
        f"{_level_fields(result.level)},action={string(result.action)},"
        f"incomplete={_boolean(result.incomplete)},missing={string(','.join(result.missing))},"
        f"contributors={string(','.join(result.contributors))},"
        f"published_level={string(result.published_level)},model_id={string(result.model_id)},"
        f"{_VERSION},score={score:.9g},deficit={deficit:.9g},time_s={result.time_ns // NS_PER_S}i"
    )


def _add_assessment(lines: list[str], result: Assessment, run: str) -> None:
    series = _drive_tags(run, result.vehicle, result.drive, result.late)
    time = str(result.time_ns)
    lines.append(f"health{series} {_health_fields(result)} {time}")
    if not result.late:
        lines.append(f"seen{series} time_s={result.time_ns // NS_PER_S}i {time}")
    lines += [
        f"{_prefix('health_component', 'component', part.component)}{series} "
        f"{_level_fields(part.level)},score={_finite(part.score):.9g} {time}"
        for part in result.components
    ]
    lines += [
        f"{_prefix('health_index', 'code', index.code)}{series} value={index.value:.9g},"
        f"{_index_fields(index.r, index.excursions)} {time}"
        for index in result.indexes
        if isfinite(index.value + index.r)
    ]
    lines += [
        f"{_prefix('trend', 'code', trend.code)}{series} "
        f"slope_per_day={_number(trend.slope_per_day)},"
        f"days_to_limit={_number(trend.days_to_limit)},days_low={_number(trend.days_low)},"
        f"days_high={_number(trend.days_high)} {time}"
        for trend in result.trends
    ]


def _episode_lines(episode: Episode, run: str) -> Iterator[str]:
    identity = {"id": episode.id, "run": run, "unit": episode.unit, "vehicle": episode.vehicle}
    open_severity = 0 if episode.state == "closed" else SEVERITY_NUMBERS[episode.severity]
    excerpt = episode.excerpt
    yield (
        f"episode{tags(fault=episode.fault, kind=episode.kind, **identity)} "
        f"state={string(episode.state)},severity={string(episode.severity)},"
        f"open_severity={open_severity}i,muted={_boolean(episode.muted)},"
        f"alert_severity={0 if episode.muted else open_severity}i,"
        f"started_ns={episode.started_ns}i,action={string(episode.action)},"
        f"evidence={string(episode.evidence)},model_id={string(episode.model_id)},"
        f"excerpt_ns={excerpt.time_ns if excerpt else ABSENT}i,"
        f"excerpt_rate_hz={excerpt.sample_rate_hz if excerpt else ABSENT},"
        f"{_VERSION} {episode.time_ns}"
    )
    if excerpt is None:
        return
    for channel, samples in excerpt.channels.items():
        series = tags(channel=channel, transition=str(episode.time_ns), **identity)
        for number, value in enumerate(samples):
            offset_s = number / excerpt.sample_rate_hz
            if isfinite(value):
                yield (
                    f"excerpt{series} value={value},offset_ms={offset_s * 1000:.9g} "
                    f"{excerpt.time_ns + round(offset_s * NS_PER_S)}"
                )
