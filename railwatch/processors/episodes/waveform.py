"""Turns an inverter's diagnoses into episodes: one per physical fault, not one per label.

A fault near a limit flickers between kindred labels, so those share a track. Any other label that
shows beside an episode is taken for its side effect, unless it sets in later and then lasts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.episodes.excerpt import cut_excerpt
from railwatch.processors.episodes.ledger import (
    Finding,
    Ledger,
    episode_track,
    forget,
    may_heal,
    new_track,
)
from railwatch.processors.episodes.runs import Persistence, Proof
from railwatch.processors.episodes.state import CRITICAL, WARNING, Source, Track
from railwatch.processors.episodes.wording import ACTIONS, CLASS_ACTION, waveform_evidence
from railwatch.schemas.diagnosis import OFF, UNKNOWN, Diagnosis
from railwatch.schemas.episodes import LOST_OUTPUT, Episode, EpisodeSettings
from railwatch.schemas.stream import NS_PER_S

_KIN = (
    {"interruption", "sag", "unbalance", "voltage_fluctuation"},
    {"swell", "unbalance", "voltage_fluctuation"},
    {"pulse_transient", "oscillatory_transient"},
)


class Window(NamedTuple):
    diagnosis: Diagnosis
    samples: NDArray[np.floating]
    sample_rate_hz: float
    channels: Sequence[str]

    @property
    def end_ns(self) -> int:
        return self.diagnosis.time_ns + self.diagnosis.duration_ns


def _are_kin(one: str, other: str) -> bool:
    # The classes of a user's model exclude each other, so a change between them is a flicker.
    are_classes = one not in ACTIONS and other not in ACTIONS
    return one == other or are_classes or any(one in kin and other in kin for kin in _KIN)


class WaveformRules:
    def __init__(self, settings: EpisodeSettings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._persistence = Persistence(settings)
        self._near_ns = round(max(settings.clear_s, settings.recurrence_s) * NS_PER_S)

    def observe(self, source: Source, window: Window) -> list[Episode]:
        diagnosis, verdict = window.diagnosis, window.diagnosis.verdict
        is_off = verdict.label == OFF
        faults = verdict.faults or ((UNKNOWN,) if verdict.label == UNKNOWN else ())
        transitions: list[Episode] = []
        if diagnosis.commanded_on is False or (is_off and not diagnosis.commanded_on):
            self._persistence.note_off(source, diagnosis.time_ns, window.end_ns)
        else:
            self._persistence.note_running(source, diagnosis)
            shown = self._attribute(source, diagnosis, (LOST_OUTPUT,) if is_off else faults)
            for track in shown:
                transitions += self._judge(source, track, window)
            # Neither a dead output nor an unreadable one shows that another fault has gone.
            if not is_off and UNKNOWN not in faults:
                for track in source.tracks:
                    transitions += self._heal(source, track, window)
        return transitions + self._ledger.apply_mutes(source, window.end_ns)

    def _attribute(
        self, source: Source, diagnosis: Diagnosis, faults: Sequence[str]
    ) -> list[Track]:
        """Files the window under its tracks. Returns those that it may move on."""
        start_ns, end_ns = diagnosis.time_ns, diagnosis.time_ns + diagnosis.duration_ns
        tracks: dict[int, tuple[Track, list[str]]] = {}
        for fault in faults:
            track = self._track(source, fault, diagnosis)
            tracks.setdefault(id(track), (track, []))[1].append(fault)
        moved = []
        for track, labels in tracks.values():
            is_graver = any(self._is_graver(label, track) for label in labels)
            if not track.episode or self._ledger.has_news(source, track, end_ns, is_graver):
                self._persistence.record(track, diagnosis, labels, source.off_until_ns)
                moved.append(track)
            track.cover(start_ns, end_ns)
        return moved

    def _track(self, source: Source, fault: str, diagnosis: Diagnosis) -> Track:
        start_ns = diagnosis.time_ns
        if track := episode_track(source, fault, start_ns, self._near_ns):
            return track
        for track in sorted(source.tracks, key=lambda track: track.episode is None):
            if track.is_closed and start_ns > track.last_ns:
                continue
            if self._is_showing(track, diagnosis):
                if fault == UNKNOWN or _are_kin(fault, track.fault):
                    return track
            elif (track.is_recurring or not track.episode) and _are_kin(fault, track.fault):
                reach_ns = self._persistence.recurrence_ns
                is_next_look = start_ns >= track.last_ns and not track.healthy
                if is_next_look or track.first_ns - reach_ns < start_ns < track.last_ns + reach_ns:
                    return track
        return new_track(source, fault, start_ns)

    def _is_showing(self, track: Track, diagnosis: Diagnosis) -> bool:
        reach_ns = 2 * max(self._persistence.lasting_ns, diagnosis.duration_ns)
        return track.first_ns - reach_ns < diagnosis.time_ns < track.last_ns + reach_ns

    def _is_graver(self, fault: str, track: Track) -> bool:
        is_warning = track.episode is not None and track.episode.severity == WARNING
        return is_warning and self._settings.is_critical(fault)

    def _judge(self, source: Source, track: Track, window: Window) -> Sequence[Episode]:
        diagnosis = window.diagnosis
        is_starting_up = 0 < window.end_ns - source.off_until_ns < self._persistence.start_up_ns
        if is_starting_up or not (proof := self._persistence.proof(track, diagnosis)):
            return ()
        faults = proof.faults()
        if track.episode:
            fault = next((one for one in faults if self._is_graver(one, track)), track.fault)
            finding = self._finding(fault, proof, window)
            if track.episode.severity == CRITICAL:
                finding = finding._replace(severity=CRITICAL, action=track.episode.action)
            if not self._ledger.has_news(source, track, window.end_ns, fault != track.fault):
                return ()
            return (self._ledger.update(source, track, finding),)
        track.fault = faults[0]
        if host := self._host(source, track, proof, diagnosis):
            track.is_side_label = True
            if self._is_graver(track.fault, host) and self._ledger.has_news(
                source, host, window.end_ns, is_graver=True
            ):
                return (
                    self._ledger.update(source, host, self._finding(track.fault, proof, window)),
                )
            return ()
        track.is_recurring = not proof.is_lasting
        finding = self._finding(track.fault, proof, window)
        return self._ledger.open(source, track, proof.runs[0].start_ns, finding)

    def _host(
        self, source: Source, track: Track, proof: Proof, diagnosis: Diagnosis
    ) -> Track | None:
        """The episode of which this persistent label is a side effect."""
        onset_ns = proof.runs[0].start_ns
        sets_in_cleanly = proof.is_lasting and len(proof.runs) == 1 and not track.is_side_label
        for host in source.tracks:
            if host.episode and host.fault != track.fault and self._is_showing(host, diagnosis):
                gap_ns = abs(onset_ns - host.first_ns)
                if not (sets_in_cleanly and gap_ns > self._persistence.lasting_ns):
                    return host
        return None

    def _finding(self, fault: str, proof: Proof, window: Window) -> Finding:
        diagnosis = window.diagnosis
        return Finding(
            time_ns=max(window.end_ns, proof.runs[-1].end_ns),
            severity=CRITICAL if self._settings.is_critical(fault) else WARNING,
            action=self._settings.own_action(fault) or ACTIONS.get(fault, CLASS_ACTION),
            evidence=waveform_evidence(fault, proof, diagnosis.verdict),
            model_id=diagnosis.model_id,
            excerpt=cut_excerpt(fault, *window),
        )

    def _heal(self, source: Source, track: Track, window: Window) -> Sequence[Episode]:
        diagnosis, settings = window.diagnosis, self._settings
        if not may_heal(source, track, diagnosis.time_ns):
            return ()
        track.healthy += diagnosis.duration_ns / NS_PER_S
        if not track.episode:
            if track.healthy >= settings.recurrence_s:
                forget(source, track)
            return ()
        if track.healthy < max(settings.clear_s, settings.recurrence_s * track.is_recurring):
            return ()
        evidence = (
            f"clear for {track.healthy:.0f} s of running, after {track.windows} faulty windows"
        )
        return self._ledger.close(track, window.end_ns, evidence, diagnosis.model_id)
