"""Charts of an inverter's waveform, its band energies and its verdicts over time."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from railwatch.report.charts import SIZE, Axis, Chart, linear_axis, log_axis
from railwatch.report.verdicts import labels_of, severity_rank, spoken
from railwatch.schemas.diagnosis import NORMAL, OFF, UNKNOWN, Diagnosis
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.episodes import LOST_OUTPUT, Excerpt

MAX_LANES = 12

_LEAST_SHARE_PCT = 1e-6
_RMS_FIELDS = {"rms_min_pu": "lowest", "rms_max_pu": "highest"}
_LANE_PX = 34
_LANE_STYLES = {NORMAL: "bar calm", OFF: "bar idle", UNKNOWN: "bar idle"}


def excerpt_charts(excerpt: Excerpt, start: str, unit: UnitSettings) -> list[Chart]:
    """Phase voltages share a chart. A user's model may mix quantities, so each gets its own."""
    step_ms = 1000 / excerpt.sample_rate_hz
    length = max(map(len, excerpt.channels.values()))
    x = linear_axis(f"Milliseconds from {start}", 0, length * step_ms)
    names = list(excerpt.channels)
    peak_v = math.sqrt(2) * unit.nominal_voltage_v
    charts = []
    for group in [[name] for name in names] if unit.model else [names]:
        samples = np.concatenate([excerpt.channels[name] for name in group])
        if unit.model:
            y = linear_axis("As recorded", samples.min(), samples.max(), margin=0.05)
            chart = Chart(f"Waveform of {group[0]}", x, y, is_wide=True)
        else:
            reach_v = max(np.abs(samples).max(), peak_v)
            y = linear_axis("Voltage, V", -reach_v, reach_v, margin=0.05)
            chart = Chart("Waveform", x, y, height_px=180, is_wide=True)
            chart.levels((-peak_v, peak_v), "other", "nominal peak")
        for number, name in enumerate(group):
            values = excerpt.channels[name]
            label = "" if unit.model else name
            chart.line(np.arange(len(values)) * step_ms, values, f"line{number % 3} thin", label)
        charts.append(chart)
    return charts


def bands_chart(faulty: Diagnosis, others: Sequence[Diagnosis], rate_hz: float | None) -> Chart:
    """A window's band energies, against those of the nearest normal window among `others`."""
    shares = 100 * np.nan_to_num(faulty.verdict.band_energies)
    count = len(shares)
    normal = (one for one in others if one.verdict.label == NORMAL)
    nearest = min(normal, key=lambda one: abs(one.time_ns - faulty.time_ns), default=None)
    usual = 100 * np.nan_to_num(nearest.verdict.band_energies) if nearest else shares
    if rate_hz:
        ticks = [(at, f"{at * rate_hz / 2 / count:,.0f}") for at in range(0, count + 1, 2)]
        x = Axis("Frequency, Hz", 0, count, ticks)
    else:
        numbers = [(at + 0.5, str(at)) for at in range(count)]
        x = Axis("Band, from 0 Hz to half the sample rate", 0, count, numbers)
    least = max(min(shares.min(), usual.min()) / 2, _LEAST_SHARE_PCT)
    chart = Chart("Band energies", x, log_axis("Share of energy, %", least, 100))
    bars = ((at + 0.12, at + 0.88, 0, share) for at, share in enumerate(shares))
    chart.boxes(bars, "bar", "this window")
    if nearest:
        edges = np.repeat(np.arange(count + 1), 2)[1:-1]
        chart.line(edges, np.repeat(usual, 2), "usual", "a normal window")
    return chart


def measurement_charts(
    fault: str, windows: Sequence[Diagnosis], unit: UnitSettings, time: Axis
) -> list[Chart]:
    """The measurement that defines the fault, against its limits. A transient has none."""
    limits, hz = unit.limits, unit.nominal_frequency_hz
    drift_hz = hz * limits.frequency_pct / 100
    rms = "Rms voltage", "Per unit of nominal", _RMS_FIELDS, (limits.sag_pu, limits.swell_pu)
    measures: dict[str, tuple[str, str, dict[str, str], tuple[float, ...]]] = {
        **dict.fromkeys((LOST_OUTPUT, "interruption", "sag", "swell"), rms),
        "voltage_fluctuation": (*rms[:3], ()),
        "frequency_variation": (
            "Frequency",
            "Hz",
            {"frequency_hz": ""},
            (hz - drift_hz, hz + drift_hz),
        ),
        "harmonics": ("Harmonic distortion", "THD, %", {"thd_pct": ""}, (limits.thd_pct,)),
        "unbalance": ("Unbalance", "%", {"unbalance_pct": ""}, (limits.unbalance_pct,)),
    }
    if fault not in measures:
        return []
    title, label, fields, bounds = measures[fault]
    rows = np.array([[getattr(one.verdict, name) for one in windows] for name in fields], float)
    if not np.isfinite(rows).any():
        return []
    shown = [np.nanmin(rows), np.nanmax(rows), *bounds]
    chart = Chart(f"{title} over time", time, linear_axis(label, min(shown), max(shown), 0.1))
    chart.levels(bounds, "limit", "limit")
    middles_ns = [one.time_ns + one.duration_ns // 2 for one in windows]
    for row, name, style in zip(rows, fields.values(), ("line0", "other"), strict=False):
        chart.history(middles_ns, row, style, name)
    return [chart]


def verdicts_chart(windows: Sequence[Diagnosis], time: Axis) -> Chart:
    """A lane for each verdict, the most severe on top."""
    lanes = defaultdict(list)
    for window in windows:
        for label in labels_of(window.verdict):
            lanes[label].append(_span(window))
    labels = sorted(lanes, key=severity_rank)[:MAX_LANES]
    y = Axis("", 0, len(labels))
    chart = Chart("Verdicts over time", time, y, height_px=_LANE_PX * max(len(labels), 2))
    for lane, label in enumerate(reversed(labels)):
        boxes = ((*span, lane + 0.08, lane + 0.42) for span in _joined(lanes[label], time))
        chart.boxes(boxes, _LANE_STYLES.get(label, "bar alarm"))
        chart.captions.append((lane + 0.72, spoken(label)))
    return chart


def verdicts_sketch(windows: Sequence[Diagnosis], time: Axis) -> Chart:
    """Tall where there is a fault, low where there is none."""
    chart = Chart("Faults over time", time, Axis("", 0, 1))
    for is_faulty, height, style in ((False, 0.15, "bar idle"), (True, 1, "bar alarm")):
        spans = [_span(one) for one in windows if bool(one.verdict.faults) == is_faulty]
        chart.boxes(((*span, 0, height) for span in _joined(spans, time)), style)
    return chart


def _span(window: Diagnosis) -> tuple[int, int]:
    return window.time_ns, window.time_ns + window.duration_ns


def _joined(spans: Sequence[tuple[int, int]], time: Axis) -> list[list[int]]:
    """Spans in order, joined where the gap is too narrow to draw."""
    joined: list[list[int]] = []
    for start, end in spans:
        if joined and start - joined[-1][1] <= (time.high - time.low) / SIZE:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    return joined
