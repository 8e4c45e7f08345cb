"""Reads the fleet's state back from InfluxDB. Users' text travels only as bound parameters."""

from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import msgspec

from railwatch.connectors.influx import Influx
from railwatch.connectors.points import ABSENT, SEVERITY_NUMBERS
from railwatch.schemas.episodes import Episode, Excerpt
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.results import LIVE_RUN
from railwatch.schemas.stream import NS_PER_S

# How far back `status`, the dashboards and the alerts look for a source's last point. The cost
# of finding one grows with the weeks searched.
STATE_DAYS = 30
LISTED_DAYS = 90
EPISODE_DAYS = 400

# Vehicles rank by `deficit`. A warning episode ranks where `bad` begins, a critical one `worse`.
EPISODE_RANK_BASE = 37.5
EPISODE_RANK_STEP = 25

_DAY_NS = 86_400 * NS_PER_S
_HEALTH = '"level", "score", "action", "contributors"'

Row = dict[str, Any]


class VehicleStatus(msgspec.Struct, frozen=True):
    vehicle: str
    level: str | None  # the worst in 24 hours, else the latest; None without health results
    score: float | None
    latest_level: str | None  # the worst of the drives' latest
    action: str
    contributors: list[str]
    episodes: list[Episode]  # the latest transition of each open one, most severe first
    heard_ns: int  # when its newest window began
    silent: bool  # for 24 hours


def stored_runs(influx: Influx) -> list[str]:
    rows = influx.query(
        'SHOW TAG VALUES FROM "diagnosis", "gap", "health", "provisional" WITH KEY = "run" '
        "WHERE time > 0"  # InfluxDB 3 would look back only a day
    )
    return sorted({row["value"] for row in rows})


def require_runs(influx: Influx, *runs: str) -> None:
    stored = stored_runs(influx)
    for run in runs:
        if run not in stored:
            raise RailwatchError(
                f"InfluxDB has no results of run {run!r}; it has {', '.join(stored) or 'none yet'}"
            )


def fleet_status(influx: Influx, now_ns: int, run: str = LIVE_RUN) -> list[VehicleStatus]:
    """Every vehicle, worst first, as the fleet dashboard ranks them."""

    def select(columns: str, source: str, days: float, tags: str) -> dict[str, list[Row]]:
        return _by_vehicle(
            influx.query(
                f'SELECT {columns} FROM {source} WHERE "run" = $run AND "late" != \'true\' '
                f"AND time > {now_ns - round(days * _DAY_NS)} GROUP BY {tags}",
                {"run": run},
            )
        )

    last, drives = f'last("deficit") AS "rank", {_HEALTH}', '"vehicle", "drive"'
    day = select(f'max("deficit") AS "rank", {_HEALTH}', '"health"', 1, '"vehicle"')
    final = select(last, '"health"', STATE_DAYS, drives)
    provisional = select(last, '"provisional"', STATE_DAYS, f'{drives}, "kind"')
    seen = select('last("time_s")', '"seen", "provisional"', LISTED_DAYS, '"vehicle"')
    # `seen` has only a point a minute.
    streaming = select('last("concern")', '"diagnosis"', 1 / 24, '"vehicle"')
    faults = '"vehicle", "unit", "kind", "fault", "id"'
    transitions = _by_vehicle(
        influx.query(
            f'SELECT * FROM "episode" WHERE "run" = $run AND time > '
            f"{now_ns - EPISODE_DAYS * _DAY_NS} GROUP BY {faults} ORDER BY time DESC LIMIT 1",
            {"run": run},
        )
    )

    ranked = []
    for vehicle in sorted({*seen, *streaming, *transitions}, key=str.casefold):
        idle = [row for row in provisional[vehicle] if row["kind"] == "health"]
        latest = _newest([*final[vehicle], *idle], "drive")
        current = _newest(transitions[vehicle], "unit", "kind", "fault")
        episodes = [_episode(row) for row in current if row["open_severity"]]
        heard = [*seen[vehicle], *streaming[vehicle]]
        if heard or episodes:
            heard_ns = max(row["time"] for row in heard or current)
            silent = heard_ns <= now_ns - _DAY_NS
            ranked.append(_ranked(vehicle, day[vehicle], latest, episodes, heard_ns, silent))
    return [status for _, status in sorted(ranked, key=itemgetter(0), reverse=True)]


def fetch_episode(influx: Influx, episode_id: str, run: str = LIVE_RUN) -> list[Episode]:
    """An episode's transitions, oldest first, each with the excerpt that it carried."""
    names = {"run": run, "id": episode_id}
    where = 'WHERE "run" = $run AND "id" = $id'
    transitions = influx.query(f'SELECT * FROM "episode" {where}', names)
    if not transitions:
        raise RailwatchError(
            f"run {run!r} has no episode {episode_id!r}; `railwatch status` lists the open ones"
        )
    samples: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    groups = 'GROUP BY "transition", "channel"'
    for row in influx.query(f'SELECT "value" FROM "excerpt" {where} {groups}', names):
        samples[int(row["transition"])][row["channel"]].append(float(row["value"]))
    return [
        _episode(row, Excerpt(row["excerpt_ns"], float(row["excerpt_rate_hz"]), dict(channels)))
        if (channels := samples.get(row["time"]))
        else _episode(row)
        for row in transitions
    ]


def _by_vehicle(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["vehicle"]].append(row)
    return grouped


def _newest(rows: Iterable[Row], *identity: str) -> list[Row]:
    """The newest row of each identity. The first wins a tie, so final rows must come first."""
    newest: dict[object, Row] = {}
    for row in sorted(rows, key=itemgetter("time"), reverse=True):
        newest.setdefault(itemgetter(*identity)(row), row)
    return list(newest.values())


def _episode(row: Row, excerpt: Excerpt | None = None) -> Episode:
    named = row | {"unit": row.get("unit") or "", "time_ns": row["time"]}
    return msgspec.structs.replace(msgspec.convert(named, Episode), excerpt=excerpt)


def _ranked(
    vehicle: str,
    day: list[Row],
    latest: list[Row],
    episodes: list[Episode],
    heard_ns: int,
    silent: bool,
) -> tuple[float, VehicleStatus]:
    episodes.sort(key=lambda episode: (-SEVERITY_NUMBERS[episode.severity], episode.started_ns))
    by_rank = itemgetter("rank")
    worst = max([*day, *latest], key=by_rank, default=None)
    actions = [(worst["rank"], worst["action"])] if worst else []
    actions += [
        (EPISODE_RANK_BASE + EPISODE_RANK_STEP * SEVERITY_NUMBERS[episode.severity], episode.action)
        for episode in episodes
    ]
    rank, action = max(actions, key=itemgetter(0), default=(ABSENT - 1 - silent, ""))
    return rank, VehicleStatus(
        vehicle,
        level=worst["level"] if worst else None,
        score=float(worst["score"]) if worst and worst["score"] != ABSENT else None,
        latest_level=max(latest, key=by_rank)["level"] if latest else None,
        action=action,
        contributors=list(filter(None, worst["contributors"].split(","))) if worst else [],
        episodes=episodes,
        heard_ns=heard_ns,
        silent=silent,
    )
