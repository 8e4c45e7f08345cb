"""Follows every source's verdicts, and reports each fault as one episode.

Only event time counts. A source has state only while it has something to remember, so a healthy
fleet costs one dictionary look-up a window. Open episodes are never forgotten.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from railwatch.processors.episodes.health import FAILING, HealthRules
from railwatch.processors.episodes.ledger import Ledger
from railwatch.processors.episodes.state import Source
from railwatch.processors.episodes.waveform import WaveformRules, Window
from railwatch.schemas.diagnosis import OFF, UNKNOWN, Diagnosis
from railwatch.schemas.episodes import Episode, EpisodeSettings, Mute
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.health import Assessment

SNAPSHOT_VERSION = 1

# A source that has been quiet for both loses all but its open episodes.
FORGET_AFTER_SWEEPS = 5
FORGET_AFTER_S = 36 * 3600

_NOT_HEALTHY = frozenset({OFF, UNKNOWN})
_Sources = dict[tuple[str, str], Source]


class EpisodeTracker:
    def __init__(self, settings: EpisodeSettings, snapshot: bytes | None = None) -> None:
        ledger = self._ledger = Ledger(settings)
        self._waveform_rules = WaveformRules(settings, ledger)
        self._health_rules = HealthRules(settings, ledger)
        self._inverters: _Sources = {}
        self._drives: _Sources = {}
        for source in _restored(snapshot) if snapshot else ():
            sources = self._drives if source.kind == "health" else self._inverters
            sources[source.vehicle, source.unit] = source

    def set_mutes(self, mutes: tuple[Mute, ...]) -> None:
        self._ledger.mutes = mutes

    def observe_window(
        self,
        diagnosis: Diagnosis,
        samples: NDArray[np.floating],
        sample_rate_hz: float,
        channels: Sequence[str],
    ) -> Sequence[Episode]:
        """The transitions that a window causes. `samples` has shape (channels, n)."""
        key = diagnosis.vehicle, diagnosis.unit
        source, verdict = self._inverters.get(key), diagnosis.verdict
        if not (verdict.faults or verdict.label in _NOT_HEALTHY or (source and _is_busy(source))):
            return ()
        source = source or self._inverters.setdefault(key, Source(*key, "waveform"))
        source.idle_sweeps = 0
        window = Window(diagnosis, samples, sample_rate_hz, channels)
        return self._waveform_rules.observe(source, window)

    def observe_health(self, assessment: Assessment) -> Sequence[Episode]:
        key = assessment.vehicle, assessment.drive
        source = self._drives.get(key)
        if not (assessment.level in FAILING or (source and _is_busy(source))):
            return ()
        source = source or self._drives.setdefault(key, Source(*key, "health"))
        source.idle_sweeps = 0
        return self._health_rules.observe(source, assessment)

    def sweep(self, clock_s: float) -> None:
        """Forgets what is stale by the log's clock. It never opens or closes an episode."""
        for sources in (self._inverters, self._drives):
            for key, source in list(sources.items()):
                if not source.idle_sweeps:
                    source.idle_since_s = clock_s
                source.idle_sweeps = min(source.idle_sweeps + 1, FORGET_AFTER_SWEEPS)
                is_stale = clock_s - source.idle_since_s >= FORGET_AFTER_S
                if is_stale and source.idle_sweeps == FORGET_AFTER_SWEEPS:
                    source.tracks = [track for track in source.tracks if track.is_open]
                    if not source.tracks:
                        del sources[key]

    def snapshot(self) -> bytes:
        sources = [*self._inverters.values(), *self._drives.values()]
        return msgspec.msgpack.encode((SNAPSHOT_VERSION, sources))


def _is_busy(source: Source) -> bool:
    """Whether a healthy window could change anything."""
    for track in source.tracks:
        if not track.is_closed:
            return True
    return source.is_off


def _restored(snapshot: bytes) -> list[Source]:
    try:
        version, sources = msgspec.msgpack.decode(snapshot, type=tuple[int, msgspec.Raw])
        if version != SNAPSHOT_VERSION:
            raise RailwatchError(
                f"the stored episodes have format {version}, "
                f"and this version of railwatch reads {SNAPSHOT_VERSION}"
            )
        return msgspec.msgpack.decode(sources, type=list[Source])
    except msgspec.DecodeError as error:
        raise RailwatchError(f"the stored episodes are damaged: {error}") from None
