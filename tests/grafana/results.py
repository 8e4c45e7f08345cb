"""Results made by hand, dated from the present, since queries look back from now."""

import time
from functools import cache

from railwatch.connectors.points import final_lines, provisional_lines, status_line
from railwatch.schemas.diagnosis import Diagnosis, Verdict, WaveformGap
from railwatch.schemas.episodes import Episode
from railwatch.schemas.health import Assessment, ComponentHealth, IndexHealth
from railwatch.schemas.results import Results, WorkerStatus
from railwatch.schemas.stream import NS_PER_S

MINUTE, HOUR, DAY = 60, 3600, 86_400
SCORES = {"better": 95.0, "good": 80.0, "ordinary": 50.0, "bad": 25.0, "worse": 0.0}
AWKWARD_NAMES = [
    'say "hi"',
    "o'clock'; DROP DATABASE x --",
    "a,b=c d",
    r"back\slash",
    r"both\/ways",
    "<script>alert(1)</script>",
    "=1+1",
    "$vehicle",
    "[red]x.*",
    "列车 ١٢ é",
    " padded ",
]


@cache  # cleared before each test
def this_minute():
    return int(time.time()) // MINUTE * MINUTE


def ago(seconds):
    return (this_minute() - seconds) * NS_PER_S


def assessment(vehicle, time_ns, level="better", drive="", late=False, **changes):
    score = SCORES.get(level)
    r = 1.0 if score is None else score / 100
    values = {
        "score": score,
        "action": f"act on {level}",
        "incomplete": score is None,
        "missing": (),
        "contributors": ("C41",) * (r < 0.9),
        "components": (ComponentHealth("motor", level, score),),
        "indexes": (
            IndexHealth(code="C41", value=7 - 4 * r, r=r, excursions=0, component="motor"),
        ),
        "trends": (),
        "published_level": "better",
        "model_id": "m",
    }
    return Assessment(vehicle, drive, time_ns, late, level, **values | changes)


def diagnosis(vehicle, time_ns, label="normal", unit="aux1", duration_s=1.0, **changes):
    values = {
        "faults": () if label in ("normal", "off", "unknown") else (label,),
        "confidence": 0.99,
        "rms_v": 220.0,
        "rms_min_pu": 0.99,
        "rms_max_pu": 1.01,
        "frequency_hz": 50.0,
        "thd_pct": 1.5,
        "unbalance_pct": None,
        "band_energies": (0.93, *[0.01] * 7),
    }
    verdict = Verdict(label, **values | changes)
    return Diagnosis(vehicle, unit, time_ns, round(duration_s * NS_PER_S), verdict, "m", None)


def gap(vehicle, time_ns):
    return WaveformGap(vehicle, "aux1", time_ns, NS_PER_S, "missing_samples", 0.5)


def episode(vehicle, time_ns, state="open", fault="sag", **changes):
    values = {
        "id": f"{vehicle}-{fault}",
        "unit": "aux1",
        "kind": "waveform",
        "started_ns": time_ns,
        "severity": "critical",
        "action": f"repair {fault}",
        "evidence": "seen",
        "muted": False,
        "model_id": "m",
    }
    return Episode(vehicle=vehicle, fault=fault, state=state, time_ns=time_ns, **values | changes)


def health_episode(vehicle, time_ns, state="open", **changes):
    return episode(vehicle, time_ns, state, "motor", **{"kind": "health", "unit": ""} | changes)


def heartbeat(worker, time_ns, lag_records=0, rejected=0):
    return WorkerStatus(worker, time_ns, 2, lag_records, 100, 0, rejected, 10, 0, 0, 0.5)


def as_results(found):
    kinds = (Diagnosis, WaveformGap, Assessment, Episode)
    return Results(*([item for item in found if isinstance(item, kind)] for kind in kinds))


def store(influx, found, run="live", provisional=False):
    lines = (provisional_lines if provisional else final_lines)(as_results(found), run)
    lines += [status_line(item) for item in found if isinstance(item, WorkerStatus)]
    assert influx.write(lines).stored == len(lines)
