"""`railwatch status`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from railwatch.cli.options import Config, Json
from railwatch.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from railwatch.connectors.queries import VehicleStatus

_HEADERS = ("vehicle", "worst in 24 h", "score", "latest", "action", "to blame", "last data")
_EPISODE_HEADERS = ("vehicle", "unit", "fault", "severity", "began", "action", "episode")


def command(
    run: Annotated[str, typer.Option(help="The run to read.")] = "live",
    config: Config = None,
    as_json: Json = False,
) -> None:
    """List the fleet worst first, from InfluxDB, with open episodes and the age of its data."""
    from railwatch.connectors.influx import Influx
    from railwatch.connectors.queries import LISTED_DAYS, fleet_status, require_runs
    from railwatch.connectors.settings_file import load_settings
    from railwatch.schemas.results import LIVE_RUN

    now_ns = time.time_ns()
    with Influx(load_settings(config).influxdb) as influx:
        fleet = fleet_status(influx, now_ns, run)
        if not fleet and run != LIVE_RUN:
            require_runs(influx, run)
    if not fleet:
        note(f"InfluxDB has no results of run {run!r} in the last {LISTED_DAYS} days.")
    elif as_json:
        print_json(_record(status, now_ns) for status in fleet)
    else:
        _print_tables(fleet, now_ns)


def _record(status: "VehicleStatus", now_ns: int) -> dict[str, object]:
    from railwatch.schemas.times import format_time

    names = ("vehicle", "level", "score", "latest_level", "action", "contributors", "silent")
    episode_names = ("id", "unit", "kind", "fault", "severity", "muted", "action", "evidence")
    return {name: getattr(status, name) for name in names} | {
        "last_data": format_time(status.heard_ns),
        "age_s": round((now_ns - status.heard_ns) / 1e9),
        "episodes": [
            {name: getattr(episode, name) for name in episode_names}
            | {"started": format_time(episode.started_ns)}
            for episode in status.episodes
        ],
    }


def _print_tables(fleet: "list[VehicleStatus]", now_ns: int) -> None:
    vehicles = (
        (
            status.vehicle,
            "silent" if status.silent else status.level,
            None if status.score is None else f"{status.score:.1f}",
            status.latest_level,
            status.action,
            ", ".join(dict.fromkeys([*(e.fault for e in status.episodes), *status.contributors])),
            _ago(now_ns - status.heard_ns),
        )
        for status in fleet
    )
    print_table(_HEADERS, vehicles, "Fleet, worst first")
    episodes = [
        (
            episode.vehicle,
            episode.unit,
            episode.fault,
            episode.severity + " (muted)" * episode.muted,
            _ago(now_ns - episode.started_ns),
            episode.action,
            episode.id,
        )
        for status in fleet
        for episode in status.episodes
    ]
    if episodes:
        print_table(_EPISODE_HEADERS, episodes, "Open episodes")


def _ago(age_ns: int) -> str:
    seconds = abs(age_ns) // 10**9
    units = (("d", 86_400), ("h", 3600), ("min", 60))
    unit, size = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds // size} {unit} {'ahead' if age_ns < 0 else 'ago'}"
