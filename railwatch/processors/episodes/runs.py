"""Persistence of waveform faults: whether a track's faulty windows last, or recur."""

import bisect
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from railwatch.processors.episodes.state import Run, Source, Track
from railwatch.schemas.diagnosis import OFF, UNKNOWN, Diagnosis
from railwatch.schemas.episodes import LOST_OUTPUT, EpisodeSettings
from railwatch.schemas.stream import NS_PER_S

MAX_RUNS = 128  # above the most recurrences that can be set

_RAMP_PER_S = 0.02  # of the rms; a slower change is no power-up or shutdown
_SETTLED_NS = 2 * NS_PER_S
_LOW_OUTPUT = frozenset({"interruption", "sag"})


class Proof(NamedTuple):
    """The runs that make a fault persistent."""

    runs: list[Run]
    is_lasting: bool

    def faults(self) -> list[str]:
        """The commonest label first, but `unknown` last."""
        counts = sum((Counter(run.faults) for run in self.runs), Counter())
        return sorted(counts, key=lambda fault: (fault == UNKNOWN, -counts[fault]))


class Persistence:
    def __init__(self, settings: EpisodeSettings) -> None:
        self.lasting_ns = round(settings.lasting_s * NS_PER_S)
        self.recurrence_ns = round(settings.recurrence_s * NS_PER_S)
        self.start_up_ns = round(settings.start_up_s * NS_PER_S)
        self._recurrences = settings.recurrences

    def record(
        self, track: Track, diagnosis: Diagnosis, faults: Sequence[str], off_until_ns: int
    ) -> None:
        """Adds a window to the track's runs. Call it before `track.cover`."""
        start_ns, runs = diagnosis.time_ns, track.runs
        end_ns, slack_ns = start_ns + diagnosis.duration_ns, diagnosis.duration_ns // 2
        # A unit that is recorded only now and then keeps its runs while every look is faulty.
        if track.healthy or not (runs and runs[-1].end_ns == track.last_ns < end_ns):
            runs[:] = [run for run in runs if _distance_ns(run, start_ns) < self.recurrence_ns]
        rms_v = 0.0 if diagnosis.verdict.label == OFF else diagnosis.verdict.rms_v
        at = bisect.bisect(runs, start_ns, key=attrgetter("start_ns"))
        if at and start_ns - runs[at - 1].end_ns <= slack_ns:
            at -= 1
            _follow_ramp(runs[at], diagnosis, rms_v)
        else:
            is_switching = 0 <= start_ns - off_until_ns < self.start_up_ns
            runs.insert(at, Run(start_ns, end_ns, {}, start_ns, rms_v, 0, is_switching))
        run = runs[at]
        run.end_ns, run.rms_v = max(run.end_ns, end_ns), rms_v
        run.is_fading = not diagnosis.commanded_on and ("interruption" in faults or run.slope == -1)
        added = Counter(faults)
        if at + 1 < len(runs) and runs[at + 1].start_ns - end_ns <= slack_ns:
            following = runs.pop(at + 1)
            run.end_ns, run.rms_v = following.end_ns, following.rms_v
            added += following.faults
        run.faults = dict(Counter(run.faults) + added)
        del runs[:-MAX_RUNS]

    def note_off(self, source: Source, from_ns: int, until_ns: int) -> None:
        """Excuses the events just before this time, and those that will come just after it."""
        source.is_off, source.off_until_ns = True, until_ns
        for track in source.tracks:
            for run in track.runs:
                run.is_switching |= 0 <= from_ns - run.end_ns < self.start_up_ns

    def note_running(self, source: Source, diagnosis: Diagnosis) -> None:
        """Many gateways go silent with their inverter, so that silence is time spent off."""
        start_ns = diagnosis.time_ns
        if not _LOW_OUTPUT.isdisjoint(diagnosis.verdict.faults):
            for track in source.tracks:
                has_faded = track.runs and track.runs[-1].is_fading and not track.healthy
                if has_faded and start_ns - track.last_ns >= diagnosis.duration_ns:
                    self.note_off(source, track.last_ns, start_ns)
        if source.is_off:
            source.is_off, source.off_until_ns = False, max(source.off_until_ns, start_ns)

    def proof(self, track: Track, diagnosis: Diagnosis) -> Proof | None:
        # A start command comes some seconds before the output does.
        needed_ns = max(self.lasting_ns, self.start_up_ns * (track.fault == LOST_OUTPUT))
        needed_ns = max(needed_ns, 2 * diagnosis.duration_ns)
        # Half the windows of twice the time will do, since a marginal fault flickers.
        from_ns = diagnosis.time_ns + diagnosis.duration_ns - 2 * needed_ns
        to_ns = diagnosis.time_ns + 2 * needed_ns
        near = [run for run in track.runs if run.end_ns > from_ns and run.start_ns < to_ns]
        shown_ns = sum(max(min(run.end_ns, to_ns) - max(run.steady_ns, from_ns), 0) for run in near)
        if shown_ns >= needed_ns - diagnosis.duration_ns // 1000:  # windows may be cut to the ns
            return Proof(near, is_lasting=True)
        events = [run for run in track.runs if not run.is_switching]
        proof = Proof(events, is_lasting=False)
        # An odd window now and then is a fact of life, and names nothing to repair.
        is_persistent = len(events) >= self._recurrences and proof.faults()[0] != UNKNOWN
        return proof if is_persistent else None


def _distance_ns(run: Run, time_ns: int) -> int:
    return max(run.start_ns - time_ns, time_ns - run.end_ns)


def _follow_ramp(run: Run, diagnosis: Diagnosis, rms_v: float) -> None:
    """Keeps a steady rise or fall at the start of a run from counting as its length."""
    if run.slope is None:
        return
    step_v = rms_v - run.rms_v
    if diagnosis.time_ns - run.steady_ns > max(_SETTLED_NS, diagnosis.duration_ns):
        run.slope = None
    elif abs(step_v) > _RAMP_PER_S * diagnosis.duration_ns / NS_PER_S * max(rms_v, run.rms_v):
        slope = 1 if step_v > 0 else -1
        is_collapse = slope < 0 and diagnosis.commanded_on
        if is_collapse or slope == -run.slope:
            run.slope = None
        else:
            run.slope, run.steady_ns = slope, diagnosis.time_ns
