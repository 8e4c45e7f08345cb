"""Turns a drive's assessments into episodes, one per failing component."""

from collections.abc import Sequence

from railwatch.processors.episodes.ledger import (
    Finding,
    Ledger,
    episode_track,
    forget,
    may_heal,
    new_track,
)
from railwatch.processors.episodes.state import CRITICAL, WARNING, Run, Source, Track
from railwatch.processors.episodes.wording import LEVEL_ACTIONS, health_evidence
from railwatch.schemas.episodes import Episode, EpisodeSettings
from railwatch.schemas.health import Assessment, ComponentHealth
from railwatch.schemas.stream import NS_PER_S

FAILING = {"bad": WARNING, "worse": CRITICAL}

# A component that hovers between `bad` and `ordinary` stays one episode.
_HEALING = {"better": 1.0, "good": 1.0, "ordinary": 0.01}
_NEAR_NS = 900 * NS_PER_S  # a late window this close to a closed episode was part of it
_REST_NS = 1800 * NS_PER_S
_BLAMED_BELOW = 0.625  # an index's rating


def _failing(assessment: Assessment) -> list[ComponentHealth]:
    found = [part for part in assessment.components if part.level in FAILING]
    if found or assessment.level not in FAILING:
        return found
    # Several mild declines can fail the system, and the weakest component answers for them.
    weakest = min(assessment.components, key=lambda part: 100 if part.score is None else part.score)
    return [ComponentHealth(weakest.component, assessment.level, assessment.score)]


class HealthRules:
    def __init__(self, settings: EpisodeSettings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger

    def observe(self, source: Source, assessment: Assessment) -> list[Episode]:
        transitions: list[Episode] = []
        for component in _failing(assessment):
            transitions += self._judge(source, component, assessment)
        # A parked drive cools down, and that is no repair.
        if assessment.running:
            for track in source.tracks:
                transitions += self._heal(source, track, assessment)
        return transitions + self._ledger.apply_mutes(source, assessment.time_ns)

    def _judge(
        self, source: Source, component: ComponentHealth, assessment: Assessment
    ) -> Sequence[Episode]:
        name, time_ns = component.component, assessment.time_ns
        pending = (track for track in source.tracks if track.fault == name and not track.episode)
        track = episode_track(source, name, time_ns, _NEAR_NS) or next(pending, None)
        track = track or new_track(source, name, time_ns)
        blamed = sorted(
            (one for one in assessment.indexes if one.component == name and one.r < _BLAMED_BELOW),
            key=lambda index: index.r,
        )
        if time_ns >= track.last_ns:
            track.is_late, track.blamed = assessment.late, tuple(index.code for index in blamed)
        track.cover(time_ns, time_ns + 1)

        episode, severity = track.episode, FAILING[component.level]
        is_graver = episode is not None and (episode.severity, severity) == (WARNING, CRITICAL)
        if episode and not self._ledger.has_news(source, track, time_ns, is_graver):
            return ()
        track.runs.append(Run(time_ns, time_ns, {component.level: 1}))
        worse = sum("worse" in run.faults for run in track.runs)
        if worse < self._settings.worse_windows and len(track.runs) < self._settings.bad_windows:
            return ()
        action = self._settings.own_action(name) or LEVEL_ACTIONS[component.level].format(name)
        evidence = health_evidence(component, blamed, assessment.late)
        times_ns = [run.start_ns for run in track.runs]
        finding = Finding(max(times_ns), severity, action, evidence, assessment.model_id)
        if not episode:
            return self._ledger.open(source, track, min(times_ns), finding)
        return (self._ledger.update(source, track, finding),)

    def _heal(self, source: Source, track: Track, assessment: Assessment) -> Sequence[Episode]:
        if not may_heal(source, track, assessment.time_ns):
            return ()
        # A late window holds only stragglers, and a lost sensor is rated as if it were ideal.
        if (assessment.late and not track.is_late) or set(track.blamed) & set(assessment.missing):
            return ()
        levels = {part.component: part.level for part in assessment.components}
        # Where a new profile has dropped the component, the system's level stands in for it.
        level = levels.get(track.fault, assessment.level)
        track.healthy += _HEALING.get(level, 0.0)
        # After a rest, an overheating part reads well until it has warmed up again.
        has_rested = track.is_open and assessment.time_ns - track.last_ns > _REST_NS
        settings = self._settings
        if track.healthy < settings.clear_windows + settings.warm_up_windows * has_rested:
            return ()
        if not track.episode:
            forget(source, track)
            return ()
        evidence = f"{track.fault} is {level} again, after {track.windows} failing windows"
        return self._ledger.close(track, assessment.time_ns, evidence, assessment.model_id)
