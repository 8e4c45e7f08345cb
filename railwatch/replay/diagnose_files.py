"""Diagnoses a recording, window by window, a block at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.connectors.recordings import Recording, Stretch
from railwatch.connectors.recordings.levels import channel_levels
from railwatch.connectors.recordings.voltages import phase_voltages, volts_per
from railwatch.connectors.tables.errors import naming
from railwatch.processors.diagnosis.diagnoser import Diagnoser
from railwatch.replay.diagnose_files_hints import nominal_hints
from railwatch.schemas.diagnosis import Verdict
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.errors import RailwatchError

MIN_CYCLES = 5
BLOCK_SAMPLES = 1 << 20
MAX_GAPS_NAMED = 5


@dataclass(frozen=True)
class FileWindow:
    start: int  # samples start to stop of the recording
    stop: int
    start_s: float  # from the file's start
    sample_rate_hz: float
    verdict: Verdict

    @property
    def duration_s(self) -> float:
        return (self.stop - self.start) / self.sample_rate_hz


@dataclass
class FileDiagnosis:
    recording: Recording  # narrowed to the channels that were diagnosed
    unit: UnitSettings  # with the nominal values that were used
    model_id: str
    gains: NDArray[np.float32]  # (channels, 1): from the recorded unit to volts
    windows: list[FileWindow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about the file as a whole

    def samples(self, window: FileWindow) -> NDArray[np.float32]:
        """What the model saw, as (channels, samples)."""
        return self.recording.read(window.start, window.stop) * self.gains


class FileDiagnoser:
    """Diagnoses recordings under the fleet's settings, loading each model once.

    A nominal value given here overrules the file's, which overrules the settings'.
    `nominal_voltage` is in the unit that the channels were recorded in.
    """

    def __init__(
        self,
        settings: UnitSettings,
        nominal_voltage: float | None = None,
        nominal_frequency_hz: float | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        for option, value in (("voltage", nominal_voltage), ("frequency", nominal_frequency_hz)):
            if value is not None and not 0 < value < math.inf:
                raise RailwatchError(f"--nominal-{option} must be above 0")
        self._settings = settings
        self._nominal_voltage = nominal_voltage
        self._nominal_frequency_hz = nominal_frequency_hz
        self._channels = channels
        self._load = cache(load_diagnoser)
        if settings.model:
            self._load(settings.model_copy(update={"channels": ()}))  # fail once, not for each file

    def diagnose(
        self, recording: Recording, progress: Callable[[float, float], None] | None = None
    ) -> FileDiagnosis:
        with naming(recording.path):
            named = self._named_channels(recording)
            if named:
                recording = recording.with_channels(named)
            elif not self._settings.model:
                recording = phase_voltages(recording)
            unit = self._unit(recording, chosen=bool(named) or not self._settings.model)
            model = self._load(unit)
            selected = model.select(recording.channels, recording.sample_rate_hz)
            recording = recording.with_channels([recording.channels[i] for i in selected])
            # A user's model learned its recordings in their own unit.
            gains = [[1.0 if unit.model else volts_per(name) or 1.0] for name in recording.units]
            result = FileDiagnosis(recording, unit, model.model_id, np.array(gains, np.float32))
            for stretch in recording.stretches:
                for done in _diagnose_stretch(result, stretch, model):
                    if progress:
                        progress(done, recording.length)
            if not result.windows:
                raise _too_short(recording, _shortest_s(unit, model))
        result.notes += [*recording.notes, *_gap_notes(result)]
        if not unit.model:
            by_rms = sorted(result.windows, key=lambda window: window.verdict.rms_v)
            typical = by_rms[len(by_rms) // 2]
            verdicts = [window.verdict for window in by_rms]
            result.notes += nominal_hints(
                unit, verdicts, result.samples(typical), typical.sample_rate_hz, gains[0][0]
            )
        return result

    def _named_channels(self, recording: Recording) -> Sequence[str]:
        """The fleet's names count only for a file that has them: a WAV file has none."""
        fleet = self._settings.channels
        return self._channels or (fleet if set(fleet) <= set(recording.channels) else ())

    def _unit(self, recording: Recording, chosen: bool) -> UnitSettings:
        changes: dict[str, object] = {"channels": recording.channels if chosen else ()}
        if not self._settings.model:
            if self._nominal_voltage:
                volts = volts_per(recording.units[0]) or 1.0
                changes["nominal_voltage_v"] = self._nominal_voltage * volts
            if frequency_hz := self._nominal_frequency_hz or recording.line_frequency_hz:
                changes["nominal_frequency_hz"] = frequency_hz
        return self._settings.model_copy(update=changes)


def window_edges(length: int, window_samples: float, shortest: int) -> list[int]:
    """Where windows start, and the last one stops. Too short a tail joins the window before."""
    starts = (round(n * window_samples) for n in range(math.ceil(length / window_samples)))
    return [*(start for start in starts if length - start >= shortest), length]


def _shortest_s(unit: UnitSettings, model: Diagnoser) -> float:
    if unit.model:
        return model.window_s / 2
    return min(MIN_CYCLES / unit.nominal_frequency_hz, model.window_s)


def _diagnose_stretch(result: FileDiagnosis, stretch: Stretch, model: Diagnoser) -> Iterator[int]:
    """Adds the stretch's windows to `result`, and yields the samples done after each block."""
    rate = stretch.sample_rate_hz
    try:
        model.select(result.recording.channels, rate)
    except RailwatchError as error:
        result.notes.append(f"from {stretch.start_s:g} s: {error}")
        return
    rounded = math.ceil if result.unit.model else math.floor
    shortest = max(1, rounded(round(_shortest_s(result.unit, model) * rate, 6)))
    edges = window_edges(stretch.stop - stretch.start, model.window_s * rate, shortest)
    count = max(1, int(BLOCK_SAMPLES / (model.window_s * rate * len(result.gains))))
    for at in range(0, len(edges) - 1, count):
        first, last = edges[at], edges[at : at + count + 1][-1]
        block = result.recording.read(stretch.start + first, stretch.start + last) * result.gains
        spans = list(pairwise(edge - first for edge in edges[at : at + count + 1]))
        if not np.isfinite(block).all():
            spans = [part for span in spans for part in _whole_parts(block, *span, shortest)]
        for _, group in groupby(spans, key=lambda span: span[1] - span[0]):
            alike = list(group)
            verdicts = model.diagnose(np.stack([block[:, a:b] for a, b in alike]), rate)
            for (a, b), verdict in zip(alike, verdicts, strict=True):
                start_s = round(stretch.start_s + (first + a) / rate, 9)
                origin = stretch.start + first
                result.windows.append(FileWindow(origin + a, origin + b, start_s, rate, verdict))
        yield stretch.start + last


def _whole_parts(block: NDArray, start: int, stop: int, shortest: int) -> list[tuple[int, int]]:
    """The parts of a window between its missing samples that are long enough to diagnose."""
    missing = start + np.flatnonzero(~np.isfinite(block[:, start:stop]).all(axis=0))
    bounds = pairwise([start - 1, *missing.tolist(), stop])
    return [(before + 1, after) for before, after in bounds if after - before > shortest]


def _too_short(recording: Recording, shortest_s: float) -> RailwatchError:
    longest_s = max(stretch.end_s - stretch.start_s for stretch in recording.stretches)
    if longest_s < shortest_s and len(recording.stretches) == 1:
        return RailwatchError(f"it lasts {longest_s:.3g} s; a diagnosis needs {shortest_s:.3g} s")
    for name, level in zip(recording.channels, channel_levels(recording), strict=True):
        if level.missing == recording.length:
            return RailwatchError(f"channel {name!r} is empty; name the others with --channels")
    return RailwatchError(
        f"samples are missing throughout; a diagnosis needs {shortest_s:.3g} s without a hole"
    )


def _gap_notes(result: FileDiagnosis) -> list[str]:
    """Says what lies in no window, so that a hole never passes for a healthy signal."""
    recording = result.recording
    ends = [(0, 0.0), *((w.stop, w.start_s + w.duration_s) for w in result.windows)]
    starts = [(w.start, w.start_s) for w in result.windows]
    starts.append((recording.length, recording.stretches[-1].end_s))
    jumps = {
        after.start
        for before, after in pairwise(recording.stretches)
        if before.sample_rate_hz == after.sample_rate_hz or after.start_s > before.end_s + 1e-9
    }
    gaps = [
        f"{end_s:.9g} to {start_s:.9g} s" if start_s > end_s + 1e-8 else f"{start_s:.9g} s"
        for (end, end_s), (start, start_s) in zip(ends, starts, strict=True)
        if start > end or start in jumps
    ]
    if len(gaps) > MAX_GAPS_NAMED:
        gaps[MAX_GAPS_NAMED:] = [f"and {len(gaps) - MAX_GAPS_NAMED} more"]
    return [f"samples are missing or time jumps, so no window spans {', '.join(gaps)}"] * bool(gaps)
