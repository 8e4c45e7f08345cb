"""Verdicts written as short scripts, one character a window."""

import numpy as np

from railwatch.processors.episodes.tracker import EpisodeTracker
from railwatch.schemas.diagnosis import Diagnosis, Verdict
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.health import Assessment, ComponentHealth, IndexHealth
from railwatch.schemas.stream import NS_PER_S

START_S = 1_772_438_400  # 2026-03-02 08:00 UTC
HOUR_S = 3600
SAMPLES = np.zeros((3, 512), dtype=np.float32)

LABELS = {
    ".": ("normal",),
    "_": ("off",),
    "?": ("unknown",),
    "s": ("sag",),
    "w": ("swell",),
    "i": ("interruption",),
    "u": ("unbalance",),
    "f": ("frequency_variation",),
    "h": ("harmonics",),
    "p": ("pulse_transient",),
    "o": ("oscillatory_transient",),
    "P": ("pulse_transient", "harmonics"),
    "F": ("frequency_variation", "harmonics"),
    "I": ("interruption", "harmonics"),
    "a": ("inner_race",),
    "b": ("ball",),
}
LEVELS = {".": "better", "o": "ordinary", "b": "bad", "w": "worse", "?": "unknown"}
SCORES = {"better": 100.0, "ordinary": 50.0, "bad": 25.0, "worse": 5.0, "unknown": None}


def windows(script, at_s=0, *, commanded_on=None, rms_v=None, window_s=1, every_s=None):
    diagnoses = []
    for number, symbol in enumerate(script):
        labels = LABELS[symbol]
        verdict = Verdict(
            label=labels[0],
            faults=() if symbol in "._?" else labels,
            confidence=0.9,
            rms_v=rms_v[number] if rms_v else 220.0,
            rms_min_pu=0.7,
            rms_max_pu=1.0,
            frequency_hz=50.0,
            thd_pct=None,
            unbalance_pct=None,
            band_energies=(1.0,) + (0.0,) * 7,
        )
        duration_ns = round(window_s * NS_PER_S)
        step_ns = every_s * NS_PER_S if every_s else duration_ns
        time_ns = (START_S + at_s) * NS_PER_S + number * step_ns
        diagnoses.append(Diagnosis("T1", "aux1", time_ns, duration_ns, verdict, "m", commanded_on))
    return diagnoses


def minutes(script, at_s=0, *, breaker=None, late=False, running=True, missing=()):
    """The motor's levels, and the breaker's if it is not `better` throughout."""
    assessments = []
    for number, symbols in enumerate(zip(script, breaker or "." * len(script), strict=True)):
        levels = dict(zip(["motor", "breaker"], map(LEVELS.get, symbols), strict=True))
        components = tuple(ComponentHealth(name, one, SCORES[one]) for name, one in levels.items())
        worst = min(components, key=lambda part: part.score or 60)
        indexes = tuple(
            IndexHealth(code, 7.0, (part.score or 100) / 100, 0, component=part.component)
            for code, part in zip(["C41", "C32"], components, strict=True)
        )
        assessments.append(
            Assessment(
                vehicle="T1",
                drive="1",
                time_ns=(START_S + at_s + 60 * number) * NS_PER_S,
                late=late,
                level=worst.level,
                score=worst.score,
                action="",
                incomplete=bool(missing),
                missing=missing,
                contributors=(),
                components=components,
                indexes=indexes,
                trends=(),
                published_level="better",
                model_id="m",
                running=running,
            )
        )
    return assessments


def feed(tracker, results):
    transitions = []
    for result in results:
        if isinstance(result, Assessment):
            transitions += tracker.observe_health(result)
        else:
            transitions += tracker.observe_window(result, SAMPLES, 512.0, ("va", "vb", "vc"))
    return transitions


def track(results, **settings):
    return feed(EpisodeTracker(EpisodeSettings(**settings)), results)


def story(transitions):
    """Each transition as (state, fault, seconds from the start)."""
    return [(one.state, one.fault, one.time_ns // NS_PER_S - START_S) for one in transitions]


def opened(transitions):
    return list({one.id: one.fault for one in transitions}.values())


def interleaved(backlog, live, speed=10):
    mixed = []
    for number, result in enumerate(live):
        mixed += [result, *backlog[number * speed : (number + 1) * speed]]
    return mixed + backlog[len(live) * speed :]
