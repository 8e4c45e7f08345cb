"""The life of an episode, whatever kind of window shows it: opening, news, muting and closing.

Invariants, for one source and one fault:

- At most one episode is open, and it is the newest in event time.
- Each transition has a time of its own, and the latest of them tells the present state.
- A fault found behind a newer episode is held back. If the backlog shows that it cleared first,
  it is announced open and closed together. If not, it was the beginning of the newer one.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from railwatch.processors.episodes.state import CLOSED, ESCALATED, OPEN, Source, Track
from railwatch.schemas.episodes import Episode, EpisodeSettings, Excerpt

MAX_TRACKS = 24  # a source's, not counting open episodes


def episode_track(source: Source, fault: str, start_ns: int, near_ns: int) -> Track | None:
    """The episode that a window showing `fault` belongs to. Silence doesn't end an open one."""
    begun = [track for track in _episodes(source, fault) if track.first_ns - near_ns <= start_ns]
    track = max(begun, key=lambda track: track.first_ns, default=None)
    if track and track.episode and track.is_closed:
        return track if start_ns < min(track.episode.time_ns, track.last_ns + near_ns) else None
    return track


def new_track(source: Source, fault: str, start_ns: int) -> Track:
    spare = [track for track in source.tracks if not track.is_open]
    if len(spare) >= MAX_TRACKS:
        forget(source, min(spare, key=lambda track: track.last_ns))
    source.tracks.append(Track(fault, start_ns, start_ns))
    return source.tracks[-1]


def forget(source: Source, track: Track) -> None:
    # A new list, since callers loop over the old one.
    source.tracks = [other for other in source.tracks if other is not track]


def may_heal(source: Source, track: Track, start_ns: int) -> bool:
    """Whether a healthy window at this time says anything about the track."""
    if track.is_closed or start_ns < track.last_ns:
        return False
    if not (track.episode and track.is_held):
        return True
    return all(
        start_ns < other.first_ns
        for other in _episodes(source, track.fault)
        if other.episode and other.episode.started_ns > track.episode.started_ns
    )


def _episodes(source: Source, fault: str) -> list[Track]:
    return [track for track in source.tracks if track.episode and track.fault == fault]


class Finding(NamedTuple):
    """What a window has to say in a transition."""

    time_ns: int
    severity: str
    action: str
    evidence: str
    model_id: str
    excerpt: Excerpt | None = None


class Ledger:
    """Writes transitions."""

    def __init__(self, settings: EpisodeSettings) -> None:
        self.mutes = settings.mute

    def is_muted(self, source: Source, time_ns: int) -> bool:
        return any(mute.covers(source.vehicle, time_ns) for mute in self.mutes)

    def open(
        self, source: Source, track: Track, started_ns: int, finding: Finding
    ) -> Sequence[Episode]:
        track.first_ns, track.runs = started_ns, []
        others = _episodes(source, track.fault)
        older = [other for other in others if other.first_ns <= started_ns]
        if any(not other.is_closed for other in older):
            forget(source, track)  # other labels led to a fault that already has its episode
            return ()
        is_held = len(older) < len(others)
        # Live windows may have closed the one before at a later time than this backlog's.
        after_ns = [other.episode.time_ns + 1 for other in older if other.episode and not is_held]
        identity = "\0".join([source.vehicle, source.unit, source.kind, track.fault])
        digest = hashlib.blake2b(f"{identity}\0{started_ns}".encode(), digest_size=6)
        episode = Episode(
            id=digest.hexdigest(),
            vehicle=source.vehicle,
            unit=source.unit,
            kind=source.kind,
            fault=track.fault,
            state=OPEN,
            time_ns=max([finding.time_ns, *after_ns]),
            started_ns=started_ns,
            severity=finding.severity,
            action=finding.action,
            evidence=finding.evidence,
            muted=self.is_muted(source, finding.time_ns),
            model_id=finding.model_id,
            excerpt=finding.excerpt,
        )
        if is_held:
            track.episode, track.is_held = episode, True
            return ()
        return (_announce(track, episode),)

    def has_news(self, source: Source, track: Track, time_ns: int, is_graver: bool) -> bool:
        """Whether a faulty window argues for another transition of an open episode."""
        episode = track.episode
        if not (episode and track.is_open and time_ns > episode.time_ns):
            return False
        return is_graver or (episode.muted and not self.is_muted(source, time_ns))

    def update(self, source: Source, track: Track, finding: Finding) -> Episode:
        """An escalation, or the notice of a fault that has outlasted its mute."""
        assert track.episode
        track.runs = []
        muted = self.is_muted(source, finding.time_ns)
        is_first_notice = track.episode.muted and not muted
        episode = replace(
            track.episode,
            state=OPEN if is_first_notice else ESCALATED,
            time_ns=finding.time_ns,
            severity=finding.severity,
            action=finding.action,
            evidence=finding.evidence,
            muted=muted,
            model_id=finding.model_id,
            excerpt=finding.excerpt,
        )
        return _announce(track, episode)

    def apply_mutes(self, source: Source, time_ns: int) -> list[Episode]:
        """Quiets the open episodes of a vehicle that has gone into the workshop."""
        if not (self.mutes and source.tracks and self.is_muted(source, time_ns)):
            return []
        return [
            _announce(track, replace(episode, state=OPEN, time_ns=time_ns, muted=True))
            for track in source.tracks
            if (episode := track.episode) and track.is_open
            if not episode.muted and time_ns > episode.time_ns
        ]

    def close(self, track: Track, time_ns: int, evidence: str, model_id: str) -> list[Episode]:
        assert track.episode
        transitions = [_announce(track, track.episode)] if track.is_held else []
        closing = replace(
            track.episode,
            state=CLOSED,
            time_ns=max(time_ns, track.episode.time_ns + 1),
            evidence=evidence,
            # Whoever heard of it hears of its end, in the workshop too.
            muted=not track.has_notified,
            model_id=model_id,
        )
        track.runs = []
        return [*transitions, _announce(track, closing)]


def _announce(track: Track, episode: Episode) -> Episode:
    track.episode, track.is_held = replace(episode, excerpt=None), False
    track.has_notified |= not episode.muted
    return episode
