"""A diagnosed recording, as an entry of a report: each kind of fault once, where it is worst."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path

from railwatch.processors.episodes.excerpt import cut_excerpt
from railwatch.processors.episodes.wording import ACTIONS, CLASS_ACTION, measurements
from railwatch.replay.diagnose_files import FileDiagnosis, FileWindow
from railwatch.report.charts import Axis, linear_axis
from railwatch.report.content import Entry, Finding, Priority, write_report
from railwatch.report.verdicts import labels_of, run_times, runs_of, severity_rank, spoken, tally
from railwatch.report.waveform_charts import (
    MAX_LANES,
    bands_chart,
    excerpt_charts,
    measurement_charts,
    verdicts_chart,
    verdicts_sketch,
)
from railwatch.report.wording import counted
from railwatch.schemas.diagnosis import OFF, UNKNOWN, Diagnosis, Verdict
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.stream import NS_PER_S

MAX_TIMES_NAMED = 8

# What makes one window of a fault worse than another. For the rest it is the model's confidence.
_SIZES: dict[str, Callable[[Verdict], float]] = {
    "interruption": lambda verdict: -(verdict.rms_min_pu or 0),
    "sag": lambda verdict: -(verdict.rms_min_pu or 0),
    "swell": lambda verdict: verdict.rms_max_pu or 0,
    "harmonics": lambda verdict: verdict.thd_pct or 0,
    "unbalance": lambda verdict: verdict.unbalance_pct or 0,
}


def write_diagnosis_report(path: Path, entries: Sequence[Entry], failures: Sequence[str]) -> None:
    folder = Path(commonpath([Path(entry.name).absolute().parent for entry in entries]))
    scope = f"{counted(len(entries), 'recording')} in {folder.name or folder}."
    entries = [replace(e, name=str(Path(e.name).absolute().relative_to(folder))) for e in entries]
    notes = [f"Left out: {failure}" for failure in failures]
    write_report(path, "Waveform report", scope, "Recording", entries, notes)


def recording_entry(result: FileDiagnosis, settings: EpisodeSettings) -> Entry:
    by_fault = defaultdict(list)
    for window in result.windows:
        for fault in window.verdict.faults or [UNKNOWN] * (window.verdict.label == UNKNOWN):
            by_fault[fault].append(window)
    faults = sorted(
        by_fault,
        key=lambda one: (_priority(one, settings), severity_rank(one), -len(by_fault[one])),
    )
    placed = [_placed(window) for window in result.windows]
    findings = [_fault(result, one, by_fault[one], placed, settings) for one in faults[:MAX_LANES]]

    priority, action = Priority.FINE, "No fault was found"
    if faults:
        priority, action = _priority(faults[0], settings), findings[0].action
    elif all(window.verdict.label == OFF for window in result.windows):
        priority, action = Priority.WATCH, "There is no output: record again with the unit running"
    reasons = [f"{spoken(one)} in {counted(len(by_fault[one]), 'window')}" for one in faults]
    faulty = sum(bool(window.verdict.faults) for window in result.windows)
    time = _time_axis(result)
    return Entry(
        str(result.recording.path),
        priority,
        action,
        reasons[:MAX_LANES] + result.notes,
        f"{faulty:,} of {len(result.windows):,}",
        verdicts_sketch(placed, time),
        [
            Finding("The recording", None, "", _facts(result), [verdicts_chart(placed, time)]),
            *findings,
        ],
        rank=severity_rank(faults[0]) - faulty / (len(placed) + 1) if faults else 0,
    )


def _priority(fault: str, settings: EpisodeSettings) -> Priority:
    if settings.is_critical(fault):
        return Priority.NOW
    return Priority.WATCH if fault == UNKNOWN else Priority.SOON


def _placed(window: FileWindow) -> Diagnosis:
    """With time counted from the file's start."""
    start_ns, duration_ns = round(window.start_s * NS_PER_S), round(window.duration_s * NS_PER_S)
    return Diagnosis("", "", start_ns, duration_ns, window.verdict, "", None)


def _time_axis(result: FileDiagnosis) -> Axis:
    axis = linear_axis("Seconds from the start", 0, result.recording.stretches[-1].end_s)
    ticks = [(at * NS_PER_S, text) for at, text in axis.ticks]
    return replace(axis, high=axis.high * NS_PER_S, ticks=ticks)


def _facts(result: FileDiagnosis) -> dict[str, str]:
    recording, unit = result.recording, result.unit
    verdicts = [window.verdict for window in result.windows]
    facts = {
        "Windows": tally(label for verdict in verdicts for label in labels_of(verdict)),
        "Channels": f"{', '.join(recording.channels)} at {recording.sample_rate_hz:,g} Hz",
    }
    if unit.model:
        facts["Model"] = str(unit.model)
    else:
        facts["Nominal"] = f"{unit.nominal_voltage_v:g} V, {unit.nominal_frequency_hz:g} Hz"
    if notes := dict.fromkeys([*result.notes, *(note for one in verdicts for note in one.notes)]):
        facts["Notes"] = "; ".join(notes)
    return facts


def _fault(
    result: FileDiagnosis,
    fault: str,
    windows: Sequence[FileWindow],
    placed: Sequence[Diagnosis],
    settings: EpisodeSettings,
) -> Finding:
    size = _SIZES.get(fault, lambda verdict: verdict.confidence)
    # A verdict's focus is on its first fault, so a window that this one leads shows it best.
    worst = max(windows, key=lambda one: (one.verdict.label == fault, size(one.verdict)))
    rate_hz, shown = worst.sample_rate_hz, _placed(worst)
    excerpt = cut_excerpt(fault, shown, result.samples(worst), rate_hz, result.recording.channels)
    runs = runs_of(windows, by_verdict=False)
    times = ", ".join(map(run_times, runs[:MAX_TIMES_NAMED])) + " s"
    if len(runs) > MAX_TIMES_NAMED:
        times += f", and {len(runs) - MAX_TIMES_NAMED:,} more times"
    return Finding(
        spoken(fault),
        _priority(fault, settings),
        settings.own_action(fault) or ACTIONS.get(fault, CLASS_ACTION),
        {
            "When": f"{times} ({counted(len(windows), 'window')})",
            "Drawn": f"{run_times([worst])} s: {measurements(worst.verdict)}",
        },
        [
            *excerpt_charts(excerpt, f"{excerpt.time_ns / NS_PER_S:,.3f} s", result.unit),
            bands_chart(shown, placed, rate_hz),
            *measurement_charts(fault, placed, result.unit, _time_axis(result)),
        ],
    )
