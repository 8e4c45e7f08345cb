"""Reads back the results around an episode. They may have expired before the episode has."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from railwatch.connectors.influx import Influx
from railwatch.connectors.points import ABSENT, BANDS
from railwatch.connectors.queries import Row
from railwatch.schemas.diagnosis import Diagnosis, Verdict
from railwatch.schemas.episodes import Episode
from railwatch.schemas.stream import NS_PER_S

WAVEFORM_MARGIN_NS = 60 * NS_PER_S
WAVEFORM_REACH_NS = 1800 * NS_PER_S  # before an excerpt
HEALTH_MARGIN_NS = 24 * 3600 * NS_PER_S
HEALTH_POINTS = 300

_MEASURED = ("rms_min_pu", "rms_max_pu", "frequency_hz", "thd_pct", "unbalance_pct")

Series = list[tuple[int, float]]  # times and values


class HealthTrace(NamedTuple):
    """Each point is the worst of its stretch of time."""

    scores: Series  # of the episode's component
    values: dict[str, Series]  # of the drive's indexes that declined, the worst first


def windows_around(influx: Influx, transitions: Sequence[Episode], run: str) -> list[Diagnosis]:
    """The unit's windows, in order, that led up to each transition with an excerpt."""
    first, rows = transitions[0], {}
    for transition in (one for one in transitions if one.excerpt):
        from_ns = max(first.started_ns, transition.time_ns - WAVEFORM_REACH_NS)
        for row in influx.query(
            'SELECT * FROM "diagnosis" WHERE "run" = $run AND "vehicle" = $vehicle '
            f'AND "unit" = $unit AND time >= {from_ns - WAVEFORM_MARGIN_NS} '
            f"AND time < {transition.time_ns + WAVEFORM_MARGIN_NS}",
            {"run": run, "vehicle": first.vehicle, "unit": first.unit},
        ):
            rows[row["time"]] = row
    return [_diagnosis(rows[time_ns], first) for time_ns in sorted(rows)]


def health_around(influx: Influx, transitions: Sequence[Episode], run: str) -> HealthTrace:
    """From a day before the episode until a day after it closed, or until the latest window."""
    latest = transitions[-1]
    names = {"run": run, "vehicle": latest.vehicle, "drive": latest.unit, "part": latest.fault}
    drive = '"run" = $run AND "vehicle" = $vehicle AND "drive" = $drive'
    scored = f'FROM "health_component" WHERE {drive} AND "component" = $part AND "score" >= 0'
    span = f"time >= {latest.started_ns - HEALTH_MARGIN_NS}"
    if latest.state == "closed":
        span += f" AND time <= {latest.time_ns + HEALTH_MARGIN_NS}"
    ends = [
        row["time"]
        for end in ("first", "last")
        for row in influx.query(f'SELECT {end}("score") {scored} AND {span}', names)
    ]
    if not ends:
        return HealthTrace([], {})
    step_s = (ends[-1] - ends[0]) // HEALTH_POINTS // NS_PER_S + 1
    steps = f"AND time >= {ends[0]} AND time <= {ends[-1]} GROUP BY time({step_s}s)"
    scores = influx.query(f'SELECT min("score") {scored} {steps} fill(none)', names)
    values: dict[str, Series] = defaultdict(list)
    ratings: dict[str, float] = defaultdict(lambda: 1.0)
    for row in influx.query(
        f'SELECT min("r"), "value" FROM "health_index" WHERE {drive} {steps}, "code" fill(none)',
        names,
    ):
        values[row["code"]].append((row["time"], row["value"]))
        ratings[row["code"]] = min(ratings[row["code"]], row["min"])
    declined = sorted((code for code in values if ratings[code] < 1), key=ratings.__getitem__)
    return HealthTrace(
        [(row["time"], row["min"]) for row in scores], {code: values[code] for code in declined}
    )


def _diagnosis(row: Row, episode: Episode) -> Diagnosis:
    measured: Row = {name: None if row[name] == ABSENT else row[name] for name in _MEASURED}
    verdict = Verdict(
        row["label"],
        tuple(filter(None, row["faults"].split(","))),
        row["confidence"],
        row["rms_v"],
        band_energies=tuple(max(row[f"band{band}_ppm"], 0) / 1e6 for band in range(BANDS)),
        **measured,
    )
    commanded_on = None if row["commanded_on"] == ABSENT else bool(row["commanded_on"])
    duration_ns = round(row["duration_s"] * NS_PER_S)
    source = episode.vehicle, episode.unit
    return Diagnosis(*source, row["time"], duration_ns, verdict, row["model_id"], commanded_on)
